"""A worker's life: it opens the targets once, then does the tasks that its parent sends."""

import gc
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection
from typing import Any

from platformdirs import user_cache_dir

from strideproof.verify.campaign.work.open_targets import OpenTargets
from strideproof.verify.campaign.work.tasks import Lost, perform
from strideproof.verify.process.child import Child, Died, ending

_COLLECT_EVERY = 10_000  # new objects. At Python's own 700, that takes a tenth of a steered search


def serve(
    opened: Callable[[], AbstractContextManager[OpenTargets]],
    idle_s: float | None,
    line: Connection,
) -> None:
    """It ends with its parent, or after `idle_s` without a task."""
    # Hypothesis keeps notes on the modules that it has read, by default in the current folder.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", user_cache_dir("strideproof-hypothesis"))
    gc.set_threshold(_COLLECT_EVERY)
    with opened() as targets:
        while line.poll(idle_s):
            line.send(perform(line.recv(), targets))


def result(worker: Child) -> Any:
    reply = worker.receive()
    return Lost(f"a worker died ({ending(reply.status)})") if isinstance(reply, Died) else reply
