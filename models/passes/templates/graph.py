"""A case as the templates see it: one gather, what feeds it, and what follows it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Shape

GATHER = "gather_elements"


@dataclass(frozen=True, slots=True, eq=False)
class GatherGraph:
    """`nodes` are those that reach an output, in order, after any rewriting.

    `users` names each value's consumers once each. `after` holds the gather's result and every
    value computed from it.
    """

    case: Case
    nodes: tuple[Node, ...]
    types: Mapping[str, Type]
    gather: Node = field(init=False)
    producers: Mapping[str, Node] = field(init=False)
    users: Mapping[str, Sequence[Node]] = field(init=False)
    after: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        gathers = [node for node in self.nodes if node.op == GATHER]
        if len(gathers) != 1:
            raise Declined("two or more gathers" if gathers else "the gather reaches no output")
        users: dict[str, list[Node]] = {name: [] for name in self.types}
        after = {gathers[0].out}
        for node in self.nodes:
            for arg in dict.fromkeys(node.args):
                users[arg].append(node)
            if not after.isdisjoint(node.args):
                after.add(node.out)
        object.__setattr__(self, "gather", gathers[0])
        object.__setattr__(self, "producers", {node.out: node for node in self.nodes})
        object.__setattr__(self, "users", users)
        object.__setattr__(self, "after", frozenset(after))

    @property
    def sizes(self) -> Shape:
        """The shape of the index, and of the gather's result."""
        return self.types[self.gather.out].shape

    @property
    def axis(self) -> int:
        return int(self.gather.attrs["axis"]) % len(self.sizes)

    def fan_out(self, name: str) -> int:
        """How many consumers a value has. The Store of an output is one."""
        return len(self.users[name]) + (name in self.case.outputs)

    def cone(self, names: Iterable[str], stop: Collection[str] = ()) -> tuple[Node, ...]:
        """The nodes that compute these values, given the inputs and the values in `stop`."""
        return _cone(self.nodes, names, stop)

    def loads(self, names: Iterable[str], stop: Collection[str] = ()) -> tuple[str, ...]:
        """The inputs that these values are computed from, in the order of their first use."""
        names = tuple(names)
        used = [arg for node in self.cone(names, stop) for arg in node.args] + list(names)
        return tuple(name for name in dict.fromkeys(used) if name in self.case.inputs)

    def unary_chain(self, name: str) -> list[Node]:
        """The run of one-input elementwise ops and Broadcasts that ends in a value, last first."""
        chain = []
        while (node := self.producers.get(name)) and is_pointwise(node) and len(node.args) == 1:
            chain.append(node)
            name = node.args[0]
        return chain


def is_pointwise(node: Node) -> bool:
    return node.family == "elementwise" or node.op == "broadcast"


def _cone(nodes: Sequence[Node], names: Iterable[str], stop: Collection[str]) -> tuple[Node, ...]:
    needed, found = set(names), []
    for node in reversed(nodes):
        if node.out in needed and node.out not in stop:
            found.append(node)
            needed.update(node.args)
    return tuple(reversed(found))


def match(case: Case) -> GatherGraph:
    """Merge consecutive Broadcasts and drop dead nodes. Declines what no template takes."""
    origins: dict[str, str] = {}
    nodes = []
    for node in case.nodes:
        if node.op == "broadcast":
            if node.args[0] in origins:
                node = replace(node, args=(origins[node.args[0]],))
            origins[node.out] = node.args[0]
        nodes.append(node)
    graph = GatherGraph(case, _cone(nodes, case.outputs, ()), case.types)
    for node in graph.nodes:
        if node is not graph.gather and not is_pointwise(node) and node.family != "reduce":
            raise Declined(f"{node.op} is not fused with a gather")
        if any(0 in graph.types[name].shape for name in (*node.args, node.out)):
            raise Declined("an empty tensor")
    for name in graph.loads(case.outputs):
        if case.inputs[name].size == 0:
            raise Declined("an empty tensor")
        if min(case.inputs[name].strides, default=0) < 0:
            raise Declined("a Load has a negative stride")
    return graph


def sink(graph: GatherGraph, chain: Sequence[Node]) -> GatherGraph:
    """Move a run of one-input ops, given last first, from just before x to after the gather.

    A Broadcast in the run is dropped: the operand's zero strides stand for it.
    """
    if not chain:
        return graph
    gather, types = graph.gather, dict(graph.types)
    source = chain[-1].args[0]
    moved = [replace(gather, args=(source, gather.args[1]))]
    dtypes = [types[source].dtype]
    for node in reversed(chain):
        if node.op != "broadcast":
            between = gather.out + "'"
            while between in types:
                between += "'"
            types[between] = Type(dtypes[-1], graph.sizes)
            moved[-1] = replace(moved[-1], out=between)
            moved.append(replace(node, args=(between,), out=gather.out))
            dtypes.append(types[node.out].dtype)
    gone = {node.out for node in chain}
    nodes: list[Node] = []
    for node in graph.nodes:
        nodes += moved if node is gather else [] if node.out in gone else [node]
    return GatherGraph(graph.case, tuple(nodes), types)
