"""One runnable problem: an immutable, validated graph with its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from math import prod
from typing import Any

from strideproof.models.ir import dynamic, limits
from strideproof.models.ir.dtypes import FLOATS, Array, bits
from strideproof.models.ir.errors import CaseError, suggest
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.ops import OPS, Attribute, is_index_arg
from strideproof.models.ir.settings import Alignment, Machine
from strideproof.models.ir.shapes import Type, normal_axes
from strideproof.models.ir.tensor import Tensor, check_shape

MODELS = ("simd", "simt", "sk")
_KINDS = {"int": "an integer", "ints": "a list of integers", "bool": "true or false", "str": "text"}


@dataclass(frozen=True, slots=True)
class Node:
    """`attrs` is completed with the table's defaults. Negative axes stay as written."""

    op: str
    args: tuple[str, ...]
    out: str
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        op = OPS.get(self.op)
        if op is None:
            raise CaseError("op", f"unknown op {self.op!r}; {suggest(self.op, OPS)}")
        if len(self.args) < len(op.args) or (len(self.args) > len(op.args) and not op.variadic):
            wanted = ", ".join(op.args) + (", ..." if op.variadic else "")
            raise CaseError("args", f"has {len(self.args)} entries; give {self.op}({wanted})")
        for name in self.attrs:
            if name not in op.attrs:
                fix = suggest(name, [*op.attrs, "op", "args", "out"])
                raise CaseError(name, f"unknown key for {self.op}; {fix}")
        attrs = {}
        for name, attribute in op.attrs.items():
            value = _checked(name, attribute, self.attrs.get(name, attribute.default))
            if not attribute.extension or value != attribute.default:
                attrs[name] = value
        object.__setattr__(self, "args", tuple(self.args))
        object.__setattr__(self, "attrs", attrs)

    @property
    def family(self) -> str:
        return OPS[self.op].family

    @property
    def index_args(self) -> tuple[str, ...]:
        """The arguments whose values are used as addresses."""
        return tuple(arg for at, arg in enumerate(self.args) if is_index_arg(self.op, at))


def _is_int(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _checked(name: str, attribute: Attribute, value: Any) -> Any:
    kind = attribute.kind
    if kind == "ints" and isinstance(value, list | tuple) and all(map(_is_int, value)):
        return tuple(value)
    if kind == "int" and _is_int(value):
        if abs(value) > limits.MAX_EXTENT:
            raise CaseError(name, "is over the limit of 2^48; use a smaller value")
        return value
    if (kind, type(value)) in (("bool", bool), ("str", str)):
        return value
    problem = "is missing" if value is None else f"is {str(value)[:40]!r}"
    raise CaseError(name, f"{problem}; give {_KINDS[kind]}")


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

    def __post_init__(self) -> None:
        for name, count, most in (
            ("inputs", len(self.inputs), limits.MAX_INPUTS),
            ("nodes", len(self.nodes), limits.MAX_NODES),
        ):
            if count > most:
                raise CaseError(name, f"{count} are over the limit of {most}; split the case")
        object.__setattr__(self, "types", infer_types(self.inputs, self.nodes))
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
        """One op on the inputs in their order, with the output `y`."""
        return cls(inputs, (Node(op, tuple(inputs), "y", attrs),), ("y",), **rest)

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
    def only_node(self) -> Node | None:
        """The node, if the case is one op whose result is the one output."""
        if len(self.nodes) == 1 and self.outputs == (self.nodes[0].out,):
            return self.nodes[0]
        return None

    @property
    def symbols(self) -> dict[str, int]:
        """The run-time value of each symbolic size."""
        return dynamic.symbols_of(self._extents())

    def _extents(self) -> Iterator[int]:
        for tensor in self.inputs.values():
            yield from tensor.shape + tensor.strides
        for node in self.nodes:
            yield from node.attrs.get("shape", ())

    @property
    def elements(self) -> int:
        """The stored and computed elements: the cost of running the case."""
        stored = sum(tensor.storage_elems for tensor in self.inputs.values())
        made = (n for n in self.nodes if n.op != "broadcast" or n.out in self.outputs)
        return stored + sum(self._work_elems(node) for node in made)

    def _work_elems(self, node: Node) -> int:
        result = prod(self.types[node.out].shape)
        if node.op == "index_put":
            x, _, *indices = (self.types[arg] for arg in node.args)
            return max(result, prod(OPS["index"].rule([x, *indices], node.attrs).shape))
        if node.op == "scatter_elements":
            return max(result, prod(self.types[node.args[1]].shape))
        if node.family == "reduce" or node.op == "segment_sum":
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
            rounds = self.types[node.out].dtype in FLOATS and computes(node)
            most = limits.MAX_ARITHMETIC_ELEMS if rounds else limits.MAX_TENSOR_ELEMS
            within(f"nodes[{at}]", self._work_elems(node), most)
        within("inputs and nodes", self.elements, limits.MAX_CASE_ELEMS)

    def digest(self) -> bytes:
        """Equal for cases that pose the same problem, whatever their titles and notes."""
        state = (
            sha256()
        )  # the fastest of the standard hashes, where the CPU has instructions for it
        for name, tensor in self.inputs.items():
            source = tensor.source
            state.update(
                repr((name, tensor.dtype, tensor.shape, tensor.strides, tensor.offset)).encode()
            )
            state.update(
                repr(source).encode() if isinstance(source, Fill) else bits(tensor.storage()).data
            )
        formulas = [n.text for n in self._extents() if isinstance(n, dynamic.Dynamic)]
        state.update(
            repr((self.nodes, self.outputs, self.machine, self.alignment, formulas)).encode()
        )
        return state.digest()[:16]


def computes(node: Node) -> bool:
    """Whether the node does arithmetic, rather than only moving data."""
    if node.family == "indexed":
        combines = node.attrs.get("reduce", "none") != "none" or node.attrs.get("accumulate", False)
        return combines or node.op == "segment_sum"
    return node.family != "layout" and node.op != "where"


def infer_types(inputs: Mapping[str, Tensor], nodes: Sequence[Node]) -> dict[str, Type]:
    types = {name: Type(tensor.dtype, tensor.shape) for name, tensor in inputs.items()}
    for at, node in enumerate(nodes):
        try:
            for arg in node.args:
                if arg not in types:
                    raise CaseError("args", f"{arg!r} is not defined above; {suggest(arg, types)}")
            if node.out in types:
                raise CaseError("out", f"{node.out!r} is already defined; pick another name")
            types[node.out] = OPS[node.op].rule([types[arg] for arg in node.args], node.attrs)
            check_shape(types[node.out].shape, "out")
        except CaseError as error:
            raise error.within(f"nodes[{at}]") from None
    return types
