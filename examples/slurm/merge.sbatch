#!/usr/bin/env bash
# Joins a night's shards: merge.sbatch SHARED NIGHT. submit-night submits it to run once they have all ended.
#SBATCH --job-name=warpsift-merge
#SBATCH --nodes=1
#SBATCH --time=30
set -euo pipefail

exec "${WARPSIFT:-warpsift}" merge "$1/nights/$2" --corpus "$1/corpus" --out "$1/nights/$2"
