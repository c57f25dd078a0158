"""A call that never returns is never a pass, whenever it comes. A slow one is no failure."""

import shlex
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from strideproof.models.ir.casefile import read_case
from strideproof.verify.api import Failure, fuzz
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.pytest_tasks import PytestTasks
from strideproof.verify.targets import overtime
from support.campaigns import SMALL, cases_done, fuzz_words, start, until
from support.cli import cli

LATE = ("--time", 0.5, "--timeout", 600)
# Declines its first cases, and then stalls.
PROGRAM = r"""
import sys, time
read, runs = sys.stdin.buffer, 0
print("strideproof 1", flush=True)
while line := read.readline():
    if line.startswith(b"input"):
        read.read(int(line.rpartition(b"=")[2]))
    if line.startswith(b"run"):
        time.sleep(10**6 if (runs := runs + 1) > 5 else 0)
        print("declined", flush=True)
"""
STALLS_FIRST = """
import os, time
import numpy as np

def kernel(x, index, axis):
    try:
        os.mkdir("stalled")
    except FileExistsError:
        time.sleep(0.005)
        return np.take(x, index.astype(np.int64), axis)
    time.sleep(10**6)
"""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(overtime, "PATIENCE_S", 1.0)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_a_stall_that_outlasts_the_budget_is_saved_and_stays_undecided(jobs):
    ran = cli(*fuzz_words("hangs_late", *LATE, "--jobs", jobs))
    assert (ran.status, ran.json["findings"]) == (3, []) and ran.json["cases"]
    saved = folder.case_files(Path("out/unfinished"))
    assert saved and all(str(path) in ran.err for path in saved)
    assert "in hangs_late" in read_case(saved[0]).finding.message
    again = cli("fuzz", "--resume", "--out", "out")
    assert again.status == 3 and "may hang" in again.err and "No findings" not in again.out
    for path in saved:
        path.unlink()
    assert cli("fuzz", "--resume", "--out", "out").status == 0


def test_so_is_that_of_a_program_beside_a_target_that_passes():
    program = "exec:" + shlex.join([sys.executable, "-S", "-c", PROGRAM])
    ran = cli(*fuzz_words("right", "--target", program, *LATE))
    (saved,) = folder.case_files(Path("out/unfinished"))
    assert ran.status == 3 and read_case(saved).finding.target == program


def test_a_timeout_that_no_rerun_shows_is_undecided():
    ran = cli(*fuzz_words("hangs_late", "--cases", 25, "--timeout", 0.3))
    assert ran.status == 3 and "may hang" in ran.err
    assert [(one["kind"], one["status"]) for one in ran.json["findings"]] == [("hang", "flaky")]


def test_a_slow_call_may_end_after_the_budget_and_earns_the_next_more_time():
    ran = cli(*fuzz_words("slows_down", *LATE, "--no-feedback"))
    assert ran.status == 0 and ran.json["seconds"] > 2.2, ran.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_stall_that_is_interrupted_runs_again_though_the_time_is_spent(number):
    """One worker stalls on its first case, while the other spends the budget."""
    Path("first.py").write_text(STALLS_FIRST)
    words = ["fuzz", "--target", "first.py:kernel", *SMALL, "--out", "out", *map(str, LATE)]
    with start([*words, "--jobs", "2"]) as process:
        until(lambda: cases_done("out") or process.poll() is not None)
        process.send_signal(number)
        process.communicate()
    assert process.returncode in (3, -signal.SIGKILL)
    Path("stalled").rmdir()
    ran = cli(*words, "--resume")
    assert ran.status == 3 and "may hang" in ran.err


@pytest.mark.parametrize("budget", [{"time": 0.5, "timeout": 600}, {"cases": 25, "timeout": 0.3}])
def test_the_api_raises_the_case_in_hand(budget):
    with pytest.raises(Failure, match="no result after") as raised:
        fuzz("kernels.py:hangs_late", "take", max_elements=64, **budget)
    assert raised.value.case.finding.kind == "hang"


@pytest.mark.filterwarnings("ignore:flaky")
def test_a_shard_under_pytest_fails_on_a_timeout_that_no_rerun_shows():
    given = {"targets": ["kernels.py:hangs_late"], "op": "take", "seed": 0, "timeout_s": 0.3}
    Path("strideproof.toml").write_text("max_elements = 64")
    with closing(PytestTasks(given)) as tasks, pytest.raises(Failure, match="no result after"):
        tasks.search(0)
