"""One runnable problem: an immutable, validated graph with its inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import prod
from operator import attrgetter
from typing import Any

from strideproof.models.ir import digest, dynamic, limits
from strideproof.models.ir.dtypes import INEXACT, Array
from strideproof.models.ir.errors import CaseError, suggest
from strideproof.models.ir.facts import Facts, fact
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.node import Node as Node
from strideproof.models.ir.node import computes as computes
from strideproof.models.ir.node import infer
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.settings import Alignment, Machine
from strideproof.models.ir.shapes import Type, normal_axes
from strideproof.models.ir.tensor import Tensor

MODELS = ("simd", "simt", "sk")
GROWTH_KEYS = ("huge", "grown")  # among the options of a record: that it grew, and in which way


@dataclass(frozen=True, slots=True)
class Record:
    """What a campaign or a person noted about a failing case.

    `target`, `faults`, `kind` and `site` say how it fails. `known` holds a reason or ticket
    while the failure is accepted. `found` says how to find it again: versions, seed, command.
    `threads` is how many the target ran on, which the failure may need.
    """

    target: str | None = None
    faults: tuple[str, ...] = ()
    kind: str | None = None
    site: str | None = None
    message: str | None = None
    known: str | None = None
    found: Mapping[str, Any] = field(default_factory=dict)
    op: str | None = None  # as given to --op, which decides how a function is called
    options: Mapping[str, Any] = field(default_factory=dict)  # other target options, if given
    threads: int | None = None
    may_decline: bool = False  # else a corpus case that `target` declines leaves a run undecided

    @property
    def device(self) -> str | None:
        """As given to --device, unless that was the default."""
        return str(self.options["device"]) if "device" in self.options else None

    @property
    def huge(self) -> bool:
        """Whether the case is also run with its sizes grown past 32 bits."""
        return self.options.get("huge") is True

    @property
    def provenance(self) -> dict[str, Any]:
        """The part of `found` that outlives its campaign."""
        lasting = ("versions", "seed", "command", "needs", "cures", "spares", "rough")
        return {key: self.found[key] for key in lasting if key in self.found}


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """`types` has the dtype and shape of every input and every node's result.

    `expect` holds values that the oracle must accept; `expect_index_error` says instead that an
    index is out of range. `templates` names the models that must accept the case.
    """

    inputs: Mapping[str, Tensor]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    machine: Machine = field(default_factory=Machine)
    alignment: Alignment | None = None
    expect: Mapping[str, Array] = field(default_factory=dict)
    expect_index_error: bool = False
    templates: tuple[str, ...] | None = None
    title: str | None = None
    origin: str | None = None
    finding: Record | None = None
    types: Mapping[str, Type] = field(init=False, repr=False)
    _axes: dict[str, NamedAxes] = field(init=False, repr=False)
    facts: Facts = field(init=False, repr=False)
    _elements: int | None = field(init=False, repr=False, default=None)
    _digest: bytes | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        for name, count, most in (
            ("inputs", len(self.inputs), limits.MAX_INPUTS),
            ("nodes", len(self.nodes), limits.MAX_NODES),
        ):
            if count > most:
                raise CaseError(name, f"{count} are over the limit of {most}; split the case")
        types, axes = infer_graph(self.inputs, self.nodes)
        object.__setattr__(self, "types", types)
        object.__setattr__(self, "_axes", axes)
        object.__setattr__(self, "facts", {})
        self._check_outputs()
        for model in self.templates or ():
            if model not in MODELS:
                raise CaseError("templates", f"unknown model {model!r}; {suggest(model, MODELS)}")
        if self.alignment is not None:
            self._check_alignment(self.alignment)

    @classmethod
    def single(
        cls, op: str, inputs: Mapping[str, Tensor], attrs: Mapping[str, Any], **rest: Any
    ) -> "Case":
        """One op on the inputs in their order, with the outputs `y`, `y1` and so on."""
        node = with_results(Node(op, tuple(inputs), result_name(inputs), attrs), inputs)
        return cls(inputs, (node,), node.outs, **rest)

    def __reduce__(self) -> tuple[Any, ...]:
        # It is not checked again, so that a process which lacks a user's op can hold the case.
        return _restored, ([{} if n in ("_axes", "facts") else getattr(self, n) for n in _FIELDS],)

    def with_values(self, inputs: Mapping[str, Tensor]) -> "Case":
        """The bare problem, on inputs that differ only in values which decide no size."""
        return _restored([*_structure_of(self), *_BARE.values(), inputs])

    def axes(self, node: Node) -> NamedAxes:
        """The named axes of an indexed node."""
        if not self._axes:
            self._axes.update(infer_graph(self.inputs, self.nodes)[1])
        return self._axes[node.out]

    def _check_outputs(self) -> None:
        if not self.outputs:
            raise CaseError("outputs", "is empty; name at least one result")
        if len(set(self.outputs)) != len(self.outputs):
            raise CaseError("outputs", "names a result twice; name each once")
        for name in self.outputs:
            if name not in self.types:
                raise CaseError("outputs", f"{name!r} is not defined; {suggest(name, self.types)}")
        for name, values in self.expect.items():
            if name not in self.outputs:
                raise CaseError(f"expect.{name}", f"is no output; {suggest(name, self.outputs)}")
            if values.shape != self.types[name].shape:
                raise CaseError(
                    f"expect.{name}.shape",
                    f"is {list(values.shape)}; the graph gives {list(self.types[name].shape)}",
                )

    def _check_alignment(self, alignment: Alignment) -> None:
        for name, strides in alignment.output_strides.items():
            where = f"alignment.output_strides.{name}"
            if name not in self.outputs:
                raise CaseError(where, f"is no output; {suggest(name, self.outputs)}")
            rank = len(self.types[name].shape)
            if len(strides) != rank or not all(0 <= s < limits.MAX_EXTENT for s in strides):
                raise CaseError(where, f"needs {rank} strides, each from 0 to 2^48")
        if alignment.vectorized is not None:
            rank = max(len(one.shape) for one in self.types.values())
            normal_axes(alignment.vectorized, rank, "alignment.vectorized")

    @property
    @fact
    def only_node(self) -> Node | None:
        """The node, if the case is one op whose results are the outputs."""
        if len(self.nodes) == 1 and self.outputs == self.nodes[0].outs:
            return self.nodes[0]
        return None

    @property
    def symbols(self) -> dict[str, int]:
        """The run-time value of each symbolic size."""
        return dynamic.symbols_of(self.extents())

    def extents(self) -> Iterator[int]:
        """Every number that may be a formula."""
        for tensor in self.inputs.values():
            yield from tensor.shape + tensor.strides
        for node in self.nodes:
            yield from node.attrs["shape"] if node.op == "broadcast" else ()

    @property
    def elements(self) -> int:
        """The stored and computed elements: the cost of running the case."""
        count = self._elements
        if count is None:
            count = self._all_work_elems() + sum([t.storage_elems for t in self.inputs.values()])
            object.__setattr__(self, "_elements", count)
        return count

    @fact
    def _all_work_elems(self) -> int:
        made = (n for n in self.nodes if n.op != "broadcast" or n.out in self.outputs)
        return sum(map(self._work_elems, made))

    def _work_elems(self, node: Node) -> int:
        result = sum(prod(self.types[out].shape) for out in node.outs)
        if node.family == "indexed":
            axes = self.axes(node)
            return max(
                [result, *(prod(map(axes.sizes.__getitem__, t)) for t in axes.frame.touched)]
            )
        if node.family == "reduce":
            return max(result, prod(self.types[node.args[0]].shape))
        return result

    def check_runnable(self) -> None:
        """Refuse a case that is too large to run, before anything is allocated."""

        def within(where: str, count: int, most: int) -> None:
            if count > most:
                raise CaseError(
                    where,
                    f"{count:,} elements are over the limit of {most:,}; "
                    "use smaller sizes, or `prove --case`, which allocates nothing",
                )

        for name, tensor in self.inputs.items():
            within(
                f"inputs.{name}", max(tensor.size, tensor.storage_elems), limits.MAX_TENSOR_ELEMS
            )
        for at, node in enumerate(self.nodes):
            rounds = self.types[node.out].dtype in INEXACT and computes(node)
            most = limits.MAX_ARITHMETIC_ELEMS if rounds else limits.MAX_TENSOR_ELEMS
            within(f"nodes[{at}]", self._work_elems(node), most)
        within("inputs and nodes", self.elements, limits.MAX_CASE_ELEMS)

    def digest(self) -> bytes:
        """Equal for cases that pose the same problem, whatever their titles and notes."""
        if (known := self._digest) is None:
            object.__setattr__(self, "_digest", known := digest.digest(self))
        return known


_BARE = {"expect": {}, "expect_index_error": False} | dict.fromkeys(
    ("templates", "title", "origin", "finding", "_elements", "_digest")
)
_STRUCTURE = [one.name for one in fields(Case) if one.name not in (*_BARE, "inputs")]
_FIELDS = (*_STRUCTURE, *_BARE, "inputs")
_structure_of = attrgetter(*_STRUCTURE)
_SETTERS = [getattr(Case, name).__set__ for name in _FIELDS]


def _restored(values: Sequence[Any]) -> Case:
    case = object.__new__(Case)
    for setter, value in zip(_SETTERS, values, strict=True):
        setter(case, value)
    return case


def result_name(taken: Iterable[str]) -> str:
    """`y`, unless an operand is called that, or that with a number."""
    stems, name = {one.rstrip("0123456789") for one in taken}, "y"
    while name in stems:
        name += "_"
    return name


def with_results(node: Node, inputs: Mapping[str, Tensor]) -> Node:
    """A node on inputs alone, with a name for each of its op's further results."""
    op = OPS[node.op]
    if not isinstance(op, IndexedOp):
        return node
    count = len(op.written) + len(op.signature.returns)
    if not count:
        types = {name: Type(tensor.dtype, tensor.shape) for name, tensor in inputs.items()}
        count = len(infer(node, types, inputs)[0])
    more = tuple(f"{node.out}{at}" for at in range(1, count))
    return node if more == node.more_outs else replace(node, more_outs=more)


def infer_graph(
    inputs: Mapping[str, Tensor], nodes: Sequence[Node]
) -> tuple[dict[str, Type], dict[str, NamedAxes]]:
    """The type of every value, and the named axes of each indexed node by its first result."""
    types = {name: Type(tensor.dtype, tensor.shape) for name, tensor in inputs.items()}
    named = {}
    for at, node in enumerate(nodes):
        try:
            for arg in node.args:
                if arg not in types:
                    raise CaseError("args", f"{arg!r} is not defined above; {suggest(arg, types)}")
            results, axes = infer(node, types, inputs)
            if len(results) != len(node.outs):
                raise CaseError(
                    "out", f"{node.op} has {len(results)} results; name each, in a list"
                )
            for out, result in zip(node.outs, results, strict=True):
                if out in types:
                    raise CaseError("out", f"{out!r} is already defined; pick another name")
                types[out] = result
            if axes is not None:
                named[node.out] = axes
        except CaseError as error:
            raise error.within(f"nodes[{at}]") from None
    return types, named
