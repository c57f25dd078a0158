"""What code inside a runner may know of the call that it serves."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal, NamedTuple

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Finding
from strideproof.verify.targets.guards import Side
from strideproof.verify.targets.shared_batch import SharedBatch

if TYPE_CHECKING:
    from strideproof.strategies.domain import Domain

COMPILE_TIMEOUT_S = 600.0


class Call(NamedTuple):
    """Whether the op lets plain stores collide, and the inputs that the function may only read."""

    overwrites: bool
    arrays: tuple[Array, ...]


CALL: ContextVar[Call | None] = ContextVar("call", default=None)
GUARD: ContextVar[Side] = ContextVar("guard", default="end")
REMARK: ContextVar[str] = ContextVar(
    "remark", default=""
)  # joins the message, should the call fail
THEN_SITE = "\x1f"  # in a remark: what follows is the site, should the outputs be wrong
MARKS: ContextVar[bytes] = ContextVar("marks", default=b"")  # what it reached: see `reach`
# A fault after which this process can run nothing more, so that its runner is replaced.
FATAL: ContextVar[Finding | None] = ContextVar("fatal", default=None)
SERVING: list[SharedBatch] = []  # the runner's mailbox, in a runner

# What becomes of a case whose kernel is not built yet. Unless it waits, it is declined as PUT_OFF.
Unbuilt = Literal["wait", "build later", "skip"]
UNBUILT: ContextVar[Unbuilt] = ContextVar("unbuilt", default="wait")
PUT_OFF = "its kernel is not built yet"
# Asks an operator folder only what its tiling does with a case's shapes.
ONLY_TILING: ContextVar[bool] = ContextVar("only_tiling", default=False)
# The domain, while a search runs new cases. Each then gets a share of the checks, and no reruns do.
SEARCHED: ContextVar["Domain | None"] = ContextVar("searched", default=None)
WATCHED: ContextVar[bool] = ContextVar("watched", default=False)  # calls report their decisions


@contextmanager
def searching(domain: "Domain", watched: bool = False) -> Iterator[None]:
    tokens = SEARCHED.set(domain), WATCHED.set(watched)
    try:
        yield
    finally:
        SEARCHED.reset(tokens[0])
        WATCHED.reset(tokens[1])


@contextmanager
def if_unbuilt(way: Unbuilt) -> Iterator[None]:
    token = UNBUILT.set(way)
    try:
        yield
    finally:
        UNBUILT.reset(token)


@contextmanager
def off_the_clock(limit_s: float = COMPILE_TIMEOUT_S) -> Iterator[None]:
    """Give a compile its own time limit. The case's limit starts again afterwards.

    Outside a runner, and beside its calls, this does nothing.
    """
    if not SERVING or threading.current_thread() is not threading.main_thread():
        yield
        return
    mailbox = SERVING[0]
    job, step, before_s = mailbox.progress()
    mailbox.set_progress(job, step + 1, limit_s)
    try:
        yield
    finally:
        mailbox.set_progress(job, mailbox.progress()[1] + 1, before_s)
