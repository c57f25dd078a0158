"""Where a target promises to leave its results: in its operands, or in tensors of their own."""

from collections.abc import Sequence

from strideproof.models.ir.case import Case
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.strategies.traits import updatable
from strideproof.verify.targets.protocol import TargetOptions


def updated(options: TargetOptions, case: Case) -> dict[str, str]:
    """For each output that is left in an input, that input. Raises `Declined` if none can be."""
    if not options.in_place:
        return {}
    written = case.only_node.written if case.only_node else {}
    if not written:
        raise Declined("in place, a case is one op that writes to an operand")
    if not all(updatable(case, name) for name in written.values()):
        raise Declined("in place, a written operand shares no address, with itself or another")
    return written


def must_be_fresh(options: TargetOptions, case: Case) -> frozenset[str]:
    """The outputs of indexed ops. Any other op may well give a view."""
    if not options.fresh_result:
        return frozenset()
    made = {out for node in case.nodes if node.family == "indexed" for out in node.outs}
    return frozenset(made.intersection(case.outputs).difference(updated(options, case)))


def check_fresh(
    name: str, shared: Sequence[str], shape: Sequence[int], got: Sequence[int], right: Sequence[int]
) -> None:
    """`shared` has the inputs in whose memory the result lies. The strides count elements."""
    if shared:
        message = f"{name} is a view of the input {shared[0]}, and not a fresh tensor"
        raise Finding("mismatch", message, "result is a view")
    if any(size > 1 and a != b for size, a, b in zip(shape, got, right, strict=False)):
        message = f"{name} has strides {list(got)}, expected {list(right)}"
        raise Finding("mismatch", message, "result strides")
