#!/usr/bin/env bash
# One shard of a night: shard.sbatch SHARED SHARDS [FLAGS OF warpsift fuzz]. submit-night submits it as an array.
#SBATCH --job-name=warpsift
#SBATCH --nodes=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@120
set -euo pipefail

# With exec, the signal before the time limit reaches warpsift, which then writes its report.
exec "${WARPSIFT:-warpsift}" fuzz --shard "$SLURM_ARRAY_TASK_ID/$2" --night "$SLURM_ARRAY_JOB_ID" \
  --corpus "$1/corpus" --out "$1/nights/$SLURM_ARRAY_JOB_ID/shard-$SLURM_ARRAY_TASK_ID" "${@:3}"
