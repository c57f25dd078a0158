"""What follows the gather: the rules on its reduce and its Stores."""

from dataclasses import dataclass
from itertools import groupby

from strideproof.models.ir.case import Node
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import row_major
from strideproof.models.passes.templates.graph import GatherGraph
from strideproof.models.passes.templates.operands import is_symbolic


@dataclass(frozen=True, slots=True)
class TailReduce:
    """The reduce after the gather, then the Casts between it and its Store.

    `pattern` has a letter per axis: R is reduced, A is kept, and `-` has size 1.
    """

    node: Node
    axes: tuple[int, ...]
    pattern: str
    casts: tuple[Node, ...]
    output: str

    @property
    def source(self) -> str:
        return self.node.args[0]

    def is_simple_from(self, axis: int) -> bool:
        """Whether the axes from this one on hold an R, and change letter at most once."""
        letters = [letter for letter, _ in groupby(self.pattern[axis:].replace("-", ""))]
        return "R" in letters and len(letters) <= 2


def find_reduce(graph: GatherGraph, faults: frozenset[str]) -> TailReduce | None:
    """The reduce after the gather, if any. What this declines, no template takes."""
    found = [n for n in graph.nodes if n.family == "reduce" and n.out in graph.after]
    if not found:
        return None
    if len(found) > 1:
        raise Declined("two or more reduces follow the gather")
    node = last = found[0]
    chain: list[Node] = []
    while graph.fan_out(last.out) == 1 and graph.users[last.out]:
        last = graph.users[last.out][0]
        chain.append(last)
    unchecked = "any_op_after_reduce" in faults and all(
        one.family == "elementwise" and len(one.args) == 1 for one in chain
    )
    if graph.fan_out(last.out) > 1 or not (unchecked or [n.op for n in chain] in ([], ["cast"])):
        raise Declined("only one Cast and one Store may follow the reduce")
    shape = graph.types[node.args[0]].shape
    axes = tuple(sorted(axis % len(shape) for axis in node.attrs["axes"]))
    pattern = "".join(
        "-" if size == 1 and not is_symbolic(size) else "R" if d in axes else "A"
        for d, size in enumerate(shape)
    )
    return TailReduce(node, axes, pattern, tuple(n for n in chain if n.op == "cast"), last.out)


def stored_outputs(graph: GatherGraph, reduce: TailReduce | None) -> tuple[str, ...]:
    """The outputs that SIMD and SIMT store at the gather's own positions.

    Both run all but the reduce in the gather's loop, so it must all fit that loop.
    """
    fused = reduce.node if reduce else None
    if any(node.family == "reduce" and node is not fused for node in graph.nodes):
        raise Declined("a reduce does not follow the gather")
    stores = tuple(name for name in graph.case.outputs if not reduce or name != reduce.output)
    if any(graph.types[name].shape != graph.sizes for name in sinks(stores, reduce)):
        raise Declined("a result does not have the gather's shape")
    if reduce:
        pairs = zip(reduce.pattern, row_major(graph.sizes), strict=True)
        if any(letter != "-" and is_symbolic(stride) for letter, stride in pairs):
            raise Declined("a stride under the reduce is not provably nonzero")
    return stores


def sinks(stores: tuple[str, ...], reduce: TailReduce | None) -> tuple[str, ...]:
    """The values that leave the gather's loop."""
    return (*stores, reduce.source) if reduce else stores


def forks(graph: GatherGraph) -> bool:
    """Whether a walk from the gather meets two consumers before a reduce or the Store."""
    name = graph.gather.out
    while graph.fan_out(name) == 1:
        if not graph.users[name] or graph.users[name][0].family == "reduce":
            return False
        name = graph.users[name][0].out
    return True


def main_sink(graph: GatherGraph, reduce: TailReduce | None) -> str:
    """The reduce's input, or else the first output met breadth-first."""
    if reduce:
        return reduce.source
    queue = [graph.gather.out]
    for name in queue:
        if name in graph.case.outputs:
            break
        queue += [node.out for node in graph.users[name] if node.out not in queue]
    return name
