"""examples/slurm on a real one-node Slurm. `./dev test-slurm` runs it in namespaces with only a loopback."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=ALL Default=NO
"""


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def wait_until(ready):
    deadline = time.monotonic() + 180
    while not ready():
        assert time.monotonic() < deadline, output("squeue", "--long")
        time.sleep(0.2)


@pytest.fixture
def cluster(monkeypatch):
    assert not output("ip", "-oneline", "address", "show", "scope", "global"), "use ./dev test-slurm"
    # pytest's own folders are too deep for the name of a socket.
    folder = Path(tempfile.mkdtemp(prefix="slurm-"))
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    monkeypatch.setenv("WARPSIFT", str(ROOT / "build/bin/warpsift"))
    monkeypatch.setenv("SHARD_RESOURCES", "--time=10 --partition all")

    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    daemons = [
        subprocess.Popen(["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files])
    ]
    try:
        wait_until((folder / "munge.socket").exists)
        daemons += [subprocess.Popen([name, "-D"]) for name in ("slurmctld", "slurmd")]
        wait_until(lambda: output("sinfo", "--noheader", "--format=%T") == "idle")
        yield folder
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()
        shutil.rmtree(folder)


def submit(shared, shards, time):
    flags = [
        "--target=fault:greedy-tie",
        "--op=sampler.sample",
        "--device=cpu",
        "--jobs=1",
        "--max-elements=256",
    ]
    return Path(output(ROOT / "examples/slurm/submit-night", shared, str(shards), f"--time={time}", *flags))


def findings_in(folder):
    file = folder / "report.json"
    return (
        {f["id"]: f.get("status") for f in json.loads(file.read_text())["findings"]} if file.exists() else {}
    )


def morning(night):
    wait_until(lambda: not output("squeue", "--noheader"))
    return json.loads((night / "report.json").read_text())


def test_two_nights_with_a_requeued_shard_and_a_lost_one(cluster):
    shared = cluster / "the team's folder"
    night = submit(shared, 3, "1h")
    job = night.name
    output("scancel", f"{job}_3")

    def stop(shard):
        """As before the time limit."""
        output("scancel", "--batch", "--signal=TERM", f"{job}_{shard}")

    wait_until(lambda: findings_in(night / "shard-1"))
    before = findings_in(night / "shard-1")
    output("scontrol", "requeue", f"{job}_1")
    wait_until(lambda: findings_in(night / "shard-2"))
    (night / "shard-1/report.json").unlink()
    # Slurm would hold a requeued job for two minutes. In the second of the requeue, its node refuses it.
    output("scontrol", "update", f"JobId={job}_1", "StartTime=now+5")
    stop(2)
    wait_until(lambda: findings_in(night / "shard-1"))
    assert "Restarts=1" in output("scontrol", "show", "job", f"{job}_1")
    stop(1)

    report = morning(night)
    assert [shard["index"] for shard in report["shards"]] == [1, 2]
    assert report["missing_shards"] == [3]
    # A shard may be stopped while it still retests the open finding.
    errors = [error for error in report["errors"] if not re.search("no case ran|ran no case", error)]
    assert errors == ["missing: no report of shard 3 of 3"]
    found = findings_in(night)
    assert set(before) <= set(found)
    assert set(found.values()) == {"new"}

    second = submit(shared, 1, "1s")
    assert "missing_shards" not in morning(second)
    assert {findings_in(second)[each] for each in found} == {"known"}
