"""A run imports its target's libraries once, and each worker still behaves like a new process."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

LOG = """
import os

def log(name, value=None):
    with open(name, "a") as file:
        print(os.getpid() if value is None else value, file=file)
"""
TARGET = """
import os, random, signal, sys, time
from log import log
import library
import warpsift

log("loads")
{setup}

@warpsift.target("sampler.filter", arrays="numpy")
def kernel(logits):
    {statement}
    if logits.shape[1] >= 5:
        print("the last words", file=sys.stderr)
        os.abort()
    return logits
"""
FLAGS = ("check", "--target=mine.py", f"--python={sys.executable}", "--max-elements=100")


def write(team, library="", setup="", statement=""):
    (team.folder / "log.py").write_text(LOG)
    (team.folder / "library.py").write_text(
        f"import numpy.random\nfrom log import log\nlog('imports')\n{library}\n"
    )
    (team.folder / "mine.py").write_text(TARGET.format(setup=setup, statement=statement))


def logged(team, name):
    return (team.folder / name).read_text().split()


def test_libraries_are_imported_once_and_a_crash_keeps_its_signal_and_output(team):
    write(team, "open_log = open('messages', 'a')")
    finding = team.run(*FLAGS, "--cases=30", "--jobs=2").finding("process-died")
    assert finding["minimised"]
    assert "SIGABRT" in finding["summary"]
    assert "the last words" in finding["actual"]
    assert len(logged(team, "imports")) == 1
    assert len(set(logged(team, "loads"))) > 5


def test_a_forked_worker_keeps_its_exit_status(team):
    write(team, statement="len(open('loads').readlines()) > 1 and os._exit(7)")
    assert "exited with status 7" in team.run(*FLAGS).finding("process-died")["summary"]


@pytest.mark.parametrize(
    "library",
    [
        "import threading, time\nthreading.Thread(target=time.sleep, args=(1e6,), daemon=True).start()",
        "file = open('log.py')",
        "import fcntl\nfile = open('lock', 'a')\nfcntl.flock(file, fcntl.LOCK_SH)",
        "import mmap\nmemory = mmap.mmap(-1, 4096)",
        "import subprocess\nchild = subprocess.Popen(['sleep', '1000'])",
    ],
    ids=["thread", "open file", "lock", "shared memory", "child"],
)
def test_an_import_that_a_fork_would_lose_or_share_runs_in_each_worker(team, library):
    write(team, library)
    assert team.run(*FLAGS, "--cases=4", "--shrink-time=1ms").exit_code == 1
    assert logged(team, "imports") == logged(team, "loads")
    assert len(logged(team, "loads")) > 1


def test_forking_can_be_turned_off(team, monkeypatch):
    monkeypatch.setenv("WARPSIFT_NO_FORK", "1")
    write(team)
    assert team.run(*FLAGS, "--cases=4", "--shrink-time=1ms").exit_code == 1
    assert logged(team, "imports") == logged(team, "loads")


@pytest.mark.parametrize("seeded", [False, True])
def test_random_generators_differ_between_workers_unless_the_target_seeded_them(team, seeded):
    seeding = "import random\nrandom.seed(1)\nnumpy.random.seed(1)" if seeded else ""
    write(team, seeding, "log('python', random.random()); log('numpy', library.numpy.random.random())")
    team.run(*FLAGS, "--cases=4")
    for name in ("python", "numpy"):
        draws = logged(team, name)
        assert len(draws) > 2
        assert len(set(draws)) == (1 if seeded else len(draws))


def test_the_run_goes_on_if_its_fork_server_is_killed(team):
    write(team, setup="if len(open('loads').readlines()) == 3: os.kill(os.getppid(), signal.SIGKILL)")
    assert team.run(*FLAGS).finding("process-died")["minimised"]
    assert len(logged(team, "imports")) == 2


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_no_process_outlives_a_killed_supervisor(team):
    write(team, statement="log('family', f'{os.getpid()} {os.getppid()}'); time.sleep(1e6)")
    (team.folder / "family").touch()
    supervisor = team.start(*FLAGS, "--jobs=2", "--timeout=1h")
    while len(set(logged(team, "family"))) < 4:
        assert supervisor.poll() is None
        time.sleep(0.01)
    os.kill(supervisor.pid, signal.SIGKILL)
    supervisor.communicate()
    for _ in range(3000):
        if not any(map(is_running, logged(team, "family"))):
            return
        time.sleep(0.01)
    pytest.fail("a worker or the fork server is still running")
