"""The form of a task, and how one ends."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign.work.open_targets import OpenTargets


class Task(Protocol):
    """Plain data that pickles, and what to do with it."""

    @property
    def shard(self) -> int | None:
        """A worker that has this shard open saves drawing it again."""

    def run(self, targets: OpenTargets) -> Any: ...


@dataclass(frozen=True, slots=True)
class Lost:
    """A task ended without a result: its worker died, or strideproof itself went wrong."""

    reason: str


def perform(task: Task, targets: OpenTargets) -> Any:
    """The task's result, the user's mistake as an `InputError`, or `Lost`."""
    try:
        return task.run(targets)
    except InputError as error:
        return InputError(str(error))
    except Exception as error:
        return Lost(describe(error))


def describe(error: Exception) -> str:
    """A fault of strideproof's own, on one line. It must not end a night's run."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"internal error: {type(error).__name__} at {place}: {str(error)[:200]}"
