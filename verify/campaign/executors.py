"""Where tasks run: in this process, or in supervised local ones. `cluster` adds Dask."""

from contextlib import closing
from functools import partial
from typing import Any, Protocol

from strideproof.verify.campaign.work.open_targets import CampaignJob, OpenTargets
from strideproof.verify.campaign.work.tasks import Task, perform
from strideproof.verify.campaign.worker import result, serve
from strideproof.verify.process.child import Child, ready, stop

Done = tuple[Task, Any]  # a task, and what `perform` made of it or `Lost`


class Executor(Protocol):
    """`slice_s` is how long a shard may run before it reports back."""

    slice_s: float

    @property
    def slots(self) -> int:
        """How many tasks may be out at once."""

    def submit(self, task: Task) -> None: ...

    def collect(self, timeout_s: float) -> list[Done]:
        """The tasks that have ended, waiting up to `timeout_s` for the first."""

    def close(self) -> None:
        """Drop what still runs, and leave no process behind."""


class Inline:
    """For tests that fuzz. Foreign targets still run in a process of their own."""

    slice_s = 1.0
    slots = 1

    def __init__(self, job: CampaignJob) -> None:
        self._bench = OpenTargets(job)
        self._tasks: list[Task] = []

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def collect(self, timeout_s: float) -> list[Done]:
        tasks, self._tasks = self._tasks, []
        return [(task, perform(task, self._bench)) for task in tasks]

    def close(self) -> None:
        self._bench.close()


class Pool:
    """Local workers. One that dies is replaced, and only its own task is lost."""

    slice_s = 1.0

    def __init__(self, job: CampaignJob, slots: int) -> None:
        self.slots = slots
        self._job = job
        self._busy: dict[Child, Task] = {}
        self._idle: dict[Child, int | None] = {}  # and the shard that it has open

    def submit(self, task: Task) -> None:
        self._stop([worker for worker in self._idle if not worker.alive])
        if self._idle:
            worker = max(self._idle, key=lambda one: self._idle[one] == task.shard)
            del self._idle[worker]
        else:
            worker = Child.fork(partial(serve, lambda: closing(OpenTargets(self._job)), None))
        self._busy[worker] = task
        worker.send(task)

    def collect(self, timeout_s: float) -> list[Done]:
        done = []
        for worker in ready(self._busy, timeout_s):
            task = self._busy[worker]
            done.append((task, result(worker)))
            del self._busy[worker]
            self._idle[worker] = task.shard
        return done

    def close(self) -> None:
        self._stop([*self._busy, *self._idle])

    def _stop(self, workers: list[Child]) -> None:
        stop(workers)
        for worker in workers:
            self._busy.pop(worker, None)
            self._idle.pop(worker, None)
