"""`triton:FILE.py:FUNC` outside its runner: what a call is told, and which configurations run."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from itertools import count
from typing import Any, NamedTuple
from zlib import crc32

from strideproof.models.ir.case import Case
from strideproof.models.ir.ops import BUILT_IN_OPS, NamedOp
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.strategies.traits import has_duplicates
from strideproof.verify.huge.growth import Growth
from strideproof.verify.targets import torch_function
from strideproof.verify.targets.call_context import SEARCHED
from strideproof.verify.targets.isolated import Describe
from strideproof.verify.targets.protocol import Target, TargetOptions
from strideproof.verify.targets.runner import Backend

TUNED = "autotuned: "
NO_MORE = "no autotuner has that many configurations"


class TritonCall(NamedTuple):
    """`roles` has each operand's name, and whether it may be changed. With `collisions` the op
    lets stores meet. A `choice` that is made `in_turn` is declined once all have been tried."""

    call: torch_function.TensorCall
    roles: list[tuple[str, bool]]
    collisions: bool
    choice: int
    in_turn: bool

    def grown(self, growth: Growth) -> "TritonCall":
        return self._replace(call=self.call.grown(growth))


def load(*args: Any) -> Backend:
    return import_module("strideproof.verify.targets.triton_function").load(*args)  # type: ignore[no-any-return,unused-ignore]


def describe(
    options: TargetOptions, named: NamedOp, choice: int | None, case: Case
) -> tuple[Case, TritonCall]:
    """Without a `choice`, the case's own shapes and values make one."""
    case, call = torch_function.describe(options, named, case)
    (node,) = case.nodes
    names = dict(zip(node.args, node.roles, strict=True))
    written = call.call.updated.values()
    roles = [(names.get(arg or "", ""), arg in written) for arg in node.places]
    stores = call.call.overwrites and bool(node.written or node.op not in BUILT_IN_OPS)
    own = crc32(
        repr([(t.shape, t.storage()[:16].tobytes()) for t in case.inputs.values()]).encode()
    )
    return case, TritonCall(
        call,
        roles,
        stores and has_duplicates(case, node),
        own if choice is None else choice,
        choice is not None,
    )


class EveryConfiguration:
    """A case runs under each autotuner configuration. In a search it takes one of them, so
    whatever a search met shows again when the case runs on its own."""

    def __init__(
        self,
        options: TargetOptions,
        named: NamedOp,
        start: Callable[[Describe], Target],
    ) -> None:
        self._choice: int | None = None
        self._inner = start(lambda case: describe(options, named, self._choice, case))
        self.name = self._inner.name

    def close(self) -> None:
        self._inner.close()

    def run(self, cases: Sequence[Case]) -> Iterator[Sequence[Run]]:
        if SEARCHED.get() is None:
            return map(self._under_each, cases)
        self._choice = None
        return iter(self._inner.run(cases))

    def _under_each(self, case: Case) -> list[Run]:
        runs: list[Run] = []
        for self._choice in count():
            (more,) = self._inner.run([case])
            last = more[-1].result
            if isinstance(last, Declined) and last.reason == NO_MORE:
                break
            runs += more
            if isinstance(last, Finding | Declined) or TUNED not in more[0].remark:
                break
        return runs
