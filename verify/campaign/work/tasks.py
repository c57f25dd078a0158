"""The form of a task, and how one ends."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign.work.open_targets import OpenTargets, Stall
from strideproof.verify.targets.overtime import Unanswered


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


@dataclass(frozen=True, slots=True)
class Stalled:
    """A task's result, and the cases that got no answer on the way."""

    result: Any
    stalls: list[Stall]


def perform(task: Task, targets: OpenTargets) -> Any:
    """The task's result, the user's mistake as an `InputError`, or `Lost`; perhaps `Stalled`."""
    targets.stalls.clear()
    try:
        result = task.run(targets)
    except InputError as error:
        result = InputError(str(error))
    except Unanswered as given_up:
        result = Lost(str(given_up))
    except Exception as error:
        result = Lost(describe(error))
    return Stalled(result, list(targets.stalls)) if targets.stalls else result


def describe(error: Exception) -> str:
    """A fault of strideproof's own, on one line. It must not end a night's run."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"internal error: {type(error).__name__} at {place}: {str(error)[:200]}"
