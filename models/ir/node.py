"""One step of a graph, and the types of its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from strideproof.models.ir import limits
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import CaseError, suggest
from strideproof.models.ir.form.declaration import IndexedOp, Op, RuleOp
from strideproof.models.ir.form.named_axes import NamedAxes, match
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.results import result_types
from strideproof.models.ir.ops import OPS, unknown_op
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Tensor, check_shape


@dataclass(frozen=True, slots=True)
class Node:
    """`attrs` is completed with the op's defaults. Negative axes stay as written.

    `out` is the first result and `more_outs` the others. `args` lists the operands that are given,
    and `absent` names the optional ones that are not.
    """

    op: str
    args: tuple[str, ...]
    out: str
    attrs: Mapping[str, Any] = field(default_factory=dict)
    more_outs: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        op = OPS.get(self.op)
        if op is None:
            raise CaseError("op", unknown_op(self.op))
        for name in self.attrs:
            if name not in op.attrs:
                fix = suggest(name, [*op.attrs, "op", "args", "out"])
                raise CaseError(name, f"unknown key for {self.op}; {fix}")
        attrs = {}
        for name, attribute in op.attrs.items():
            value = attribute.checked(name, self.attrs.get(name, attribute.default))
            if not attribute.extension or value != attribute.default:
                attrs[name] = value
        roles = _roles(op, len(self.args), tuple(self.absent))
        object.__setattr__(self, "absent", tuple([r for r in op.args if r not in roles]))
        object.__setattr__(self, "args", tuple(self.args))
        object.__setattr__(self, "more_outs", tuple(self.more_outs))
        object.__setattr__(self, "attrs", attrs)

    @property
    def family(self) -> str:
        return OPS[self.op].family

    @property
    def outs(self) -> tuple[str, ...]:
        return (self.out, *self.more_outs)

    @property
    def roles(self) -> tuple[str, ...]:
        """The op's name for each argument."""
        return _roles(OPS[self.op], len(self.args), self.absent)

    @property
    def index_args(self) -> tuple[str, ...]:
        """The arguments that steer the op, such as indices, lengths and masks: all but its data."""
        return tuple([self.args[at] for at in _steering(OPS[self.op], len(self.args), self.absent)])

    @property
    def places(self) -> list[str | None]:
        """`args`, with None in the place of each absent operand."""
        places: list[str | None] = list(self.args)
        for role in self.absent:
            places.insert(OPS[self.op].args.index(role), None)
        return places

    @property
    def written(self) -> dict[str, str]:
        """For each result that is an updated operand, that operand."""
        op = OPS[self.op]
        roles = op.written if isinstance(op, IndexedOp) else ()
        given = dict(zip(self.roles, self.args, strict=True))
        return {out: given[role] for out, role in zip(self.outs, roles, strict=False)}


@lru_cache(maxsize=1024)
def _roles(op: Op, count: int, absent: tuple[str, ...]) -> tuple[str, ...]:
    """Optional operands at the end may be left out unsaid."""
    for role in absent:
        if role not in op.optional:
            raise CaseError("args", f"{role} of {op.name} is not optional; name a tensor")
    roles = [role for role in op.args if role not in absent]
    while len(roles) > count and roles[-1] in op.optional:
        roles.pop()
    if len(roles) > count or (len(roles) < count and not op.variadic):
        wanted = ", ".join(op.args) + (", ..." if op.variadic else "")
        raise CaseError("args", f"has {count + len(absent)} entries; give {op.name}({wanted})")
    return (*roles, *roles[-1:] * (count - len(roles)))


@lru_cache(maxsize=1024)
def _steering(op: Op, count: int, absent: tuple[str, ...]) -> tuple[int, ...]:
    if not isinstance(op, IndexedOp):
        return ()
    operands = (op.signature.operands[role] for role in _roles(op, count, absent))
    return tuple(at for at, operand in enumerate(operands) if not isinstance(operand, Data))


def computes(node: Node) -> bool:
    """Whether the node may do arithmetic, rather than only moving data."""
    op = OPS[node.op]
    if isinstance(op, IndexedOp):
        return op.combines(node.attrs) != "none"
    return node.family != "layout" and node.op != "where"


def overwrites(node: Node) -> bool:
    """Whether the op may make plain stores, which are allowed to collide."""
    op = OPS[node.op]
    if not isinstance(op, IndexedOp):
        return False
    how = op.combines(node.attrs)
    return how is None or (how == "none" and bool(op.written))


def infer(
    node: Node, types: Mapping[str, Type], inputs: Mapping[str, Tensor]
) -> tuple[Sequence[Type], NamedAxes | None]:
    """The types of the node's results, however many it names, and for an indexed op its axes."""
    op, args = OPS[node.op], [types[arg] for arg in node.args]
    results: Sequence[Type]
    if isinstance(op, RuleOp):
        op.check_dtypes(args)
        results, axes = [op.rule(args, node.attrs)], None
    else:
        assert isinstance(op, IndexedOp)
        axes = match(op.signature, node.roles, [arg.shape for arg in args], node.attrs)
        results = result_types(op, axes, args, node.attrs, partial(_values, node, inputs))
    for result in results:
        check_shape(result.shape, "out")
    return results, axes


def _values(node: Node, inputs: Mapping[str, Tensor], at: int) -> Array:
    tensor, role = inputs.get(node.args[at]), node.roles[at]
    if tensor is None:
        raise CaseError("args", f"the values of {role} decide a size; make it an input of the case")
    if max(tensor.size, tensor.storage_elems) > limits.MAX_ARITHMETIC_ELEMS:
        raise CaseError("args", f"the values of {role} decide a size; use at most 2^27 of them")
    return tensor.view()
