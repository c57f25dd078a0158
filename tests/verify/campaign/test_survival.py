"""Kills and failed writes. Whatever happens, a resume ends as the undisturbed campaign did."""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from random import Random
from time import sleep

import psutil
import pytest

from strideproof.verify.campaign import folder
from strideproof.verify.campaign.work import shard
from support.campaigns import KERNELS, cases_done, fuzz_words, hashes, running, start, until
from support.cli import cli
from support.extras import need

pytestmark = pytest.mark.slow

CASES = 600
WORDS = fuzz_words("slow", "--cases", CASES)


def outcome(root="out"):
    """The cases, and the bugs. A target that is killed from outside also leaves a flaky crash."""
    campaign = folder.load(root)
    assert campaign.state.tally.cases == CASES
    bugs = [one for one in campaign.findings if one.status != "flaky"]
    return hashes(root), sorted(one.case.inputs["x"].dtype == "bool" for one in bugs)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("undisturbed"))
        Path("kernels.py").write_text(KERNELS)
        assert cli(*WORDS).status == 1
        cases, bugs = outcome()
    assert bugs == [False, True]
    return cases, bugs


def test_kills_at_random_moments_lose_and_double_nothing(undisturbed):
    random = Random(7)
    names = set()
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before = cases_done("out")
        with start([*WORDS, "--resume", "--jobs", "2"]) as process:
            until(lambda: cases_done("out") > before or process.poll() is not None)  # noqa: B023
            sleep(random.uniform(0, 0.05))
            family = psutil.Process(process.pid).children(True) if process.poll() is None else []
            process.send_signal(number)
            printed = process.communicate()[0]
        if number == signal.SIGINT:
            assert json.loads(printed)["cases"] == cases_done("out")
        until(lambda: not running(family), patience_s=20)  # noqa: B023
        held = {one.name for one in folder.load("out").findings}
        assert names <= held
        names = held
    assert cli(*WORDS, "--resume").status == 1
    assert outcome() == undisturbed
    assert names <= {one.name for one in folder.load("out").findings}


def test_a_killed_worker_and_a_killed_target_are_replaced(undisturbed):
    random = Random(8)
    with start(WORDS) as process:
        campaign = psutil.Process(process.pid)
        until(lambda: cases_done("out"))
        second = cli(*WORDS, "--resume")
        assert second.status == 2 and "a campaign is running here" in second.err
        for victim in (0, -1):  # the worker is the first descendant, and the target the last
            before = cases_done("out")
            until(lambda: cases_done("out") > before)  # noqa: B023
            sleep(random.uniform(0, 0.05))
            family = campaign.children(recursive=True)
            family[victim].kill()
        assert process.wait() == 1
    assert outcome() == undisturbed
    assert not running(family)


def test_a_full_disk_at_any_write_leaves_a_folder_that_resumes(undisturbed, monkeypatch):
    fsync = os.fsync
    for writes in (2, 3, 4):

        def filling(descriptor, left=iter(range(writes))):  # noqa: B008
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", filling)
        ran = cli(*WORDS, "--resume")
        assert ran.status == 2 and "No space left" in ran.err
        folder.load("out")
    monkeypatch.setattr(os, "fsync", fsync)
    assert cli(*WORDS, "--resume").status == 1
    assert outcome() == undisturbed


def test_a_finding_is_on_disk_before_it_is_minimized(monkeypatch):
    def dies(*_):
        (raw,) = folder.load("out").findings
        Path("seen").write_text(f"{raw.name} {raw.found.examined}")
        os._exit(9)

    monkeypatch.setattr("strideproof.verify.findings.triage.Examine.run", dies)
    ran = cli(*fuzz_words("clamps", "--stop-after", 1))
    (finding,) = ran.json["findings"]
    assert Path("seen").read_text() == f"{Path(finding['path']).name} False"
    assert ran.status == 1 and "was not minimized" in ran.err


def test_a_case_that_kills_every_worker_is_skipped(monkeypatch):
    run = shard.Shard.run

    def deadly(task, targets):
        return os._exit(9) if task.span.start <= 2 < task.span.stop else run(task, targets)

    monkeypatch.setattr(shard.Shard, "run", deadly)
    ran = cli("fuzz", "--op", "gather_elements", "--max-size", 2, "--cases", 8, "--json")
    assert (ran.status, ran.json["cases"]) == (3, 8) and "a case was skipped" in ran.err


CLUSTER = """
import sys
from distributed import LocalCluster
from strideproof.verify.campaign.cluster import loopback_options

if __name__ == "__main__":
    with LocalCluster(processes=True, **loopback_options(2)) as cluster:
        print(cluster.scheduler_address, *(n.pid for n in cluster.workers.values()), flush=True)
        for _ in sys.stdin:
            cluster.scale(0)
"""
# Every Python process of the test loads this first, and fails before it could leave loopback.
LOOPBACK_ONLY = """
import os, sys

def check(event, args):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(args[1], tuple):
        if args[1][0] != "127.0.0.1":
            with open(os.environ["OUTSIDE"], "a") as file:
                print(event, args[1], file=file)
            raise PermissionError(f"{args[1]} is not loopback")

sys.addaudithook(check)
"""


@pytest.fixture
def fenced(project):
    """An environment in which touching another address than loopback fails the test."""
    need("distributed")
    (project / ".fence").mkdir()
    (project / ".fence/sitecustomize.py").write_text(LOOPBACK_ONLY)
    path = os.pathsep.join(filter(None, [str(project / ".fence"), os.environ.get("PYTHONPATH")]))
    yield os.environ | {"PYTHONPATH": path, "OUTSIDE": str(project / "outside")}
    assert not (project / "outside").exists(), (project / "outside").read_text()


@contextmanager
def cluster_at(project, env):
    """Yields its address, its workers' pids, and its process."""
    elsewhere = project / ".cluster"
    elsewhere.mkdir()
    (elsewhere / "cluster.py").write_text(CLUSTER)
    options = {"cwd": elsewhere, "env": env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "cluster.py"], text=True, **options) as cluster:
        address, *workers = cluster.stdout.readline().split()
        yield address, workers, cluster


def test_a_dask_cluster_gets_the_target_and_loses_a_worker(undisturbed, fenced, project):
    with cluster_at(project, fenced) as (address, workers, _):
        assert len(workers) == 2
        with start([*WORDS, "--scheduler", address], env=fenced) as process:
            until(lambda: cases_done("out") or process.poll() is not None)
            Path("kernels.py").unlink()  # the workers have their own copy
            family = [p for pid in workers for p in psutil.Process(int(pid)).children(True)]
            os.kill(int(workers[0]), signal.SIGKILL)
            assert family and cases_done("out") < CASES
            assert process.wait() == 1
        until(lambda: not running(family), patience_s=20)
    assert outcome() == undisturbed


def test_scheduler_local_starts_its_own_cluster(fenced):
    with start(fuzz_words("right", "--cases", 30, "--scheduler", "local"), env=fenced) as process:
        assert json.loads(process.communicate()[0])["cases"] == 30
    assert process.returncode == 0


def test_dask_refuses_other_versions_and_gives_up_without_workers(fenced, project):
    other = project / ".other/hypothesis-0.1.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: hypothesis\nVersion: 0.1\n")
    odd = fenced | {"PYTHONPATH": f"{other.parent}{os.pathsep}{fenced['PYTHONPATH']}"}
    hasty = fenced | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    with cluster_at(project, fenced) as (address, _, cluster):
        words = fuzz_words("right", "--time", 600, "--scheduler", address)
        with start(words, env=odd, stderr=subprocess.PIPE) as process:
            assert ", not 0.1; install the same versions" in process.communicate()[1]
        assert process.returncode == 2
        with start(words, env=hasty, stderr=subprocess.PIPE) as process:
            until(lambda: cases_done("out") or process.poll() is not None)
            print("retire the workers", file=cluster.stdin, flush=True)
            assert "has had no worker" in process.communicate(timeout=60)[1]
        assert process.returncode == 2 and cases_done("out")
        with start([*words, "--resume"], env=hasty, stderr=subprocess.PIPE) as process:
            assert "has had no worker" in process.communicate(timeout=60)[1]
