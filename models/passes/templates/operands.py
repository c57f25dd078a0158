"""The view of x or of the index that a template classifies and then reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from strideproof.models.address.layout import ClassifiedLayout, classify
from strideproof.models.address.symbols import Formula
from strideproof.models.ir.dynamic import Dynamic, spell
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.passes.templates.graph import GatherGraph

VALUE_DTYPES = ("int16", "uint16", "int32", "uint32", "float16", "bfloat16", "float32")
INDEX_DTYPES = ("int32", "int64")


@dataclass(frozen=True, slots=True)
class GatherOperand:
    """`sizes` are those after broadcasting; `broadcast` says that the view is through one."""

    sizes: Shape
    strides: Shape
    layout: ClassifiedLayout
    broadcast: bool

    def __str__(self) -> str:
        through = ", through a Broadcast" if self.broadcast else ""
        return f"{spelled(self.sizes)} / {spelled(self.strides)}, {self.layout.kind}{through}"


def spelled(numbers: Sequence[int]) -> str:
    return f"[{', '.join(str(spell(number)) for number in numbers)}]"


def is_symbolic(*numbers: int) -> bool:
    return any(isinstance(number, Dynamic) for number in numbers)


def planned(*numbers: int) -> Sequence[Any]:
    """The numbers as a planner has them: where one is a symbol, a comparison means "provably"."""
    if not is_symbolic(*numbers):
        return numbers
    return [Formula(number) for number in numbers]


def stretched(shape: Shape, strides: Shape, sizes: Shape) -> Shape:
    """The strides of a view once it is broadcast to `sizes`."""
    added = len(sizes) - len(shape)
    result = [0] * added
    for have, stride, want in zip(shape, strides, sizes[added:], strict=True):
        if have != want and is_symbolic(have):
            raise Declined("a symbolic size is broadcast")
        grows = have == 1 and not is_symbolic(have) and (want != 1 or is_symbolic(want))
        result.append(0 if grows else stride)
    return tuple(result)


def load_strides(graph: GatherGraph, name: str, sizes: Shape) -> Shape:
    """How an input is read at the coordinates of a tensor of these sizes."""
    tensor = graph.case.inputs[name]
    return stretched(tensor.shape, tensor.strides, sizes)


def _own_strides(graph: GatherGraph, name: str) -> Shape:
    """One-input elementwise ops pass on the view of a Load. Any other result is packed."""
    chain = graph.unary_chain(name)
    root = chain[-1].args[0] if chain else name
    if root in graph.case.inputs and all(node.op != "broadcast" for node in chain):
        return graph.case.inputs[root].strides
    return row_major(graph.types[name].shape)


def operand(
    graph: GatherGraph,
    role: str,
    *,
    search: bool,
    zero_gap: bool = False,
    dynamic_compact: bool = True,
) -> GatherOperand:
    """Classify `x` or `index`.

    With `search` the nearest Broadcast above one-input ops counts, and else only one that feeds the
    gather. With `zero_gap` a view through a Broadcast may have both a zero stride and a gap.
    """
    name = graph.gather.args[role == "index"]
    sizes, chain = graph.types[name].shape, graph.unary_chain(name)
    found = next((node for node in chain[: None if search else 1] if node.op == "broadcast"), None)
    source = found.args[0] if found else name
    strides = stretched(graph.types[source].shape, _own_strides(graph, source), sizes)
    layout = classify(sizes, strides, zero_gap and bool(found), dynamic_compact=dynamic_compact)
    if not layout.accepted:
        raise Declined(f"the layout of {role} is unsupported")
    return GatherOperand(sizes, strides, layout, bool(found))


def check_dtypes(graph: GatherGraph) -> None:
    """To be called after sinking, which gives the gather the dtype from before the moved ops."""
    value, index = (graph.types[arg].dtype for arg in graph.gather.args)
    if value not in VALUE_DTYPES:
        raise Declined("the gather takes 16- and 32-bit values only")
    if index not in INDEX_DTYPES:
        raise Declined("the gather takes int32 and int64 indices only")


def check_unshared_broadcast(graph: GatherGraph, role: str) -> None:
    """A template that removes an operand's Broadcast must be the only one to need it."""
    chain = graph.unary_chain(graph.gather.args[role == "index"])
    for at, node in enumerate(chain):
        if node.op == "broadcast" and any(graph.fan_out(n.out) > 1 for n in chain[: at + 1]):
            raise Declined(f"the Broadcast of {role} has another user")
