"""How campaigns scale.

python benchmarks/campaign.py jobs [SECONDS]      cases with two jobs against one
python benchmarks/campaign.py shards [COUNT]      the coordinator's cost per shard, local and Dask
python benchmarks/campaign.py memory [MINUTES]    resident memory over a long run

`jobs` needs two idle cores. The others use CPU time and memory, and bear a busy machine.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from math import inf
from pathlib import Path
from statistics import mean, median
from types import SimpleNamespace

import psutil

from strideproof.verify.campaign import folder, launch
from strideproof.verify.campaign.cluster import loopback_options
from strideproof.verify.campaign.executors import Done, Executor
from strideproof.verify.campaign.plan.schedule import SHARD_CASES, ShardSpan
from strideproof.verify.campaign.plan.shard_plan import ShardPlan
from strideproof.verify.campaign.settings import CampaignBudget, Settings
from strideproof.verify.campaign.work.open_targets import CampaignJob, OpenTargets
from strideproof.verify.campaign.work.shard import Open, Shard, ShardResult
from strideproof.verify.campaign.work.tasks import Task
from strideproof.verify.findings.grouping import Causes

BUGS = Path(__file__).parent / "bugs"
FUNCTION = f"{BUGS / 'correct.py'}:gather_elements"
FAULTY = f"{BUGS / 'faulty.py'}:gather_mask_times_inf"
WORKLOADS = {"models": [], "function": ["--target", FUNCTION, "--op", "gather_elements"]}


def fuzz_command(out: str, *words: object) -> list[str]:
    return [sys.executable, "-m", "strideproof", "fuzz", "--json", "--out", out, *map(str, words)]


def jobs(seconds: float = 20) -> None:
    def cases(words: list[str], count: int, seed: int) -> int:
        with tempfile.TemporaryDirectory() as out:
            command = fuzz_command(out, *words, "--time", seconds, "--jobs", count, "--seed", seed)
            return int(json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["cases"])

    for name, words in WORKLOADS.items():
        pairs = [(cases(words, 1, seed), cases(words, 2, seed)) for seed in range(3)]
        ratio = median(two / one for one, two in pairs)
        print(f"{name}: two jobs give {ratio:.2f}x the cases of one (median of {pairs})")


class Instant:
    """Sends real tasks and real results over a real executor, but runs no case.

    So the coordinator is as busy as a large cluster would make it, and none of its time is idle.
    """

    def __init__(self, inner: Executor, outcomes: list[ShardResult]) -> None:
        self._inner, self._outcomes = inner, cycle(outcomes)
        self.slice_s, self.close = inner.slice_s, inner.close
        self.marks_s: list[float] = []  # this process's CPU time at each result

    @property
    def slots(self) -> int:
        return self._inner.slots

    def submit(self, task: Task) -> None:
        run = task.run
        if isinstance(task, Shard):
            real = next(self._outcomes)
            hashes = bytearray(os.urandom(len(real.hashes)))
            outcome = replace(real, count=task.span.size, hashes=hashes, firsts={})
            run = partial(next, iter([outcome]))  # any worker can unpickle this
        self._inner.submit(SimpleNamespace(task=task, shard=task.shard, run=run))

    def collect(self, timeout_s: float) -> list[Done]:
        done = [(sent.task, result) for sent, result in self._inner.collect(timeout_s)]
        self.marks_s += [time.process_time()] * len(done)
        return done


def shards(count: float = 600) -> None:
    """The coordinator is one thread, so it is the limit at (a worker's cost / its own) workers."""
    from distributed import LocalCluster

    def coordinator_s(
        job: CampaignJob, outcomes: list[ShardResult], workers: launch.Workers
    ) -> float:
        instant = Instant(workers(job), outcomes)
        cases = int(count * mean(outcome.tally.cases for outcome in outcomes))
        with tempfile.TemporaryDirectory() as out:
            launch.run(Path(out), job, CampaignBudget(cases=cases), lambda _: instant)
        steady = instant.marks_s[len(instant.marks_s) // 5 :]
        return (steady[-1] - steady[0]) / (len(steady) - 1)

    for name, settings in {
        "models": Settings(seed=0),
        "function": Settings(seed=0, targets=(FUNCTION,), op="gather_elements"),
    }.items():
        job = CampaignJob(settings, settings.specs)
        outcomes, worker_s = real_shards(job)
        print(f"{name}: a shard costs a worker {worker_s * 1000:.0f} ms of CPU")
        costs_s = {"local": coordinator_s(job, outcomes, launch.Workers(4))}
        with LocalCluster(processes=True, **loopback_options(2)) as cluster:  # scheduler: here
            on_dask = launch.Workers(scheduler=cluster.scheduler_address)
            costs_s["Dask, with its scheduler"] = coordinator_s(job, outcomes, on_dask)
        for where, cost_s in costs_s.items():
            limit = worker_s / cost_s
            print(f"  coordinator ({where}): {cost_s * 1000:.1f} ms; limit {limit:.0f} workers")


def real_shards(job: CampaignJob, count: int = 6) -> tuple[list[ShardResult], float]:
    """Whole shards, and the mean CPU time of one, the target's process included."""

    def used_s() -> float:
        ours = psutil.Process()
        return sum(sum(one.cpu_times()[:2]) for one in [ours, *ours.children(recursive=True)])

    with closing(OpenTargets(job)) as targets:
        Open().run(targets)
        began_s = used_s()
        spans = [ShardSpan(at * SHARD_CASES, (at + 1) * SHARD_CASES) for at in range(8, 8 + count)]
        tasks = [
            Shard(one, ShardPlan(one.shard, {}), inf, Causes({}), frozenset()) for one in spans
        ]
        return [task.run(targets) for task in tasks], (used_s() - began_s) / count


def memory(minutes: float = 30) -> None:
    """A function with a bug, so failures are sifted too. Large cases make the workers swing."""
    words = ["--target", FAULTY, "--op", "gather_elements", "--time", f"{minutes}m", "--seed", 0]
    print("minute      cases  coordinator MiB  workers and target MiB (median)")
    with tempfile.TemporaryDirectory() as out:
        process = psutil.Popen(fuzz_command(out, *words), stdout=subprocess.DEVNULL)
        for tenth in range(1, 11):
            samples = []
            until = time.monotonic() + minutes * 6
            while time.monotonic() < until and process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    rest = sum(child.memory_info().rss for child in process.children(True))
                    samples.append((process.memory_info().rss, rest))
                time.sleep(0.5)
            own, rest = (median(column) / 2**20 for column in zip(*samples, strict=True))
            cases = folder.read_state(Path(out)).tally.cases
            print(f"{tenth * minutes / 10:6.1f} {cases:10,} {own:16.1f} {rest:23.1f}", flush=True)
        process.wait()


if __name__ == "__main__":
    modes: dict[str, Callable[..., None]] = {"jobs": jobs, "shards": shards, "memory": memory}
    if len(sys.argv) < 2 or sys.argv[1] not in modes:
        sys.exit(__doc__)
    modes[sys.argv[1]](*map(float, sys.argv[2:3]))
