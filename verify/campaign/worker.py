"""A worker's life: it opens the targets once, then does the tasks that its parent sends."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection
from typing import Any

from strideproof.verify.campaign.work.open_targets import OpenTargets
from strideproof.verify.campaign.work.tasks import Lost, perform
from strideproof.verify.process.child import Child, Died, ending


def serve(
    opened: Callable[[], AbstractContextManager[OpenTargets]],
    idle_s: float | None,
    line: Connection,
) -> None:
    """It ends with its parent, or after `idle_s` without a task."""
    with opened() as targets:
        while line.poll(idle_s):
            line.send(perform(line.recv(), targets))


def result(worker: Child) -> Any:
    reply = worker.receive()
    return Lost(f"a worker died ({ending(reply.status)})") if isinstance(reply, Died) else reply
