"""What an op is, and `@op`, which declares one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from strideproof.models.ir.dtypes import COMPLEX, DTYPES, FLOATS, REALS
from strideproof.models.ir.errors import CaseError, InputError, suggest
from strideproof.models.ir.form import patterns
from strideproof.models.ir.form.attributes import REDUCES, Attribute, Reduce, Scalar
from strideproof.models.ir.form.foreign import Foreign
from strideproof.models.ir.form.named_axes import parameters
from strideproof.models.ir.form.operands import Data, Index, Operand
from strideproof.models.ir.form.signature import OpSignature
from strideproof.models.ir.shapes import Attrs, Type

Family = Literal["indexed", "elementwise", "layout", "reduce"]
Function = Callable[..., Any]
Spelling = str | Function | None

_DTYPES_BY_REDUCE = {
    "add": (*REALS, *COMPLEX),
    "mul": (*REALS, *COMPLEX),
    "max": REALS,
    "min": REALS,
    "mean": FLOATS,
}
_NODE_KEYS = ("op", "args", "out")


@dataclass(frozen=True, eq=False, kw_only=True)
class Op:
    """`args` names the operands. With `variadic`, the last may repeat. `dtypes` is for its data."""

    name: str
    family: Family
    args: tuple[str, ...]
    attrs: Mapping[str, Attribute] = field(default_factory=dict)
    variadic: bool = False
    dtypes: tuple[str, ...] = tuple(DTYPES)

    def dtypes_for(self, attrs: Attrs) -> tuple[str, ...]:
        return self.dtypes

    @cached_property
    def optional(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleOp(Op):
    """An op without an index. `rule` checks the operands and gives the result's type."""

    rule: Callable[[Sequence[Type], Attrs], Type]

    def check_dtypes(self, args: Sequence[Type]) -> None:
        if (dtype := args[-1].dtype) not in self.dtypes:
            floats = self.dtypes == FLOATS
            problem = f"takes floats only, not {dtype}" if floats else f"has no meaning on {dtype}"
            raise CaseError("args", f"{problem}; cast the operand")


@dataclass(frozen=True)
class Alias:
    """Another name, for the op with some attributes `fixed` and the domain's keys `narrowed`."""

    fixed: Mapping[str, Scalar] = field(default_factory=dict)
    narrowed: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexedOp(Op):
    """An op that `@op` declared, which documents the fields."""

    signature: OpSignature
    reference: Function
    combine: str | None
    valid: Function | None
    sizes: Mapping[str, Function]
    edges: tuple[str, ...]
    odds: float
    ramp: Function | None
    numpy: Spelling
    torch: Spelling
    torch_wraps: bool
    onnx: Spelling
    aliases: Mapping[str, Alias]
    imports: tuple[Foreign, ...]

    @cached_property
    def takes_ref(self) -> bool:
        """Whether the reference is written with the oracle's kit, and not on plain arrays."""
        return parameters(self.reference)[:1] == ("ref",)

    @cached_property
    def written(self) -> tuple[str, ...]:
        operands = self.signature.operands.items()
        return tuple(role for role, one in operands if isinstance(one, Data) and one.written)

    @cached_property
    def optional(self) -> tuple[str, ...]:
        return tuple(role for role, one in self.signature.operands.items() if one.optional)

    @cached_property
    def partly_used(self) -> tuple[str, ...]:
        operands = self.signature.operands.items()
        return tuple(role for role, one in operands if isinstance(one, Index) and one.used)

    @cached_property
    def constrained(self) -> bool:
        """Whether a valid input takes more than indices in range."""
        operands = self.signature.operands.values()
        return self.valid is not None or any(one.constrained for one in operands)

    @cached_property
    def reduce(self) -> tuple[str, Reduce] | None:
        """The attribute that says how terms combine, with its name."""
        return next(((k, v) for k, v in self.attrs.items() if isinstance(v, Reduce)), None)

    @cached_property
    def sized_by_values(self) -> tuple[str, ...]:
        """The operands whose values decide a result's type."""
        if self.typed_by_reference:
            return self.args
        asked = {name for function in self.sizes.values() for name in parameters(function)}
        return tuple(role for role in self.args if role in asked)

    @cached_property
    def open_sizes(self) -> frozenset[str]:
        """The sizes of results that neither an operand's shape nor `sizes` gives."""
        named = (patterns.names_of(patterns.parse(r.pattern)) for r in self.signature.returns)
        return frozenset().union(*named) - self.signature.names - self.sizes.keys()

    @cached_property
    def typed_by_reference(self) -> bool:
        """Whether only running the reference tells what the results are."""
        return bool(self.open_sizes) or not (self.signature.returns or self.written)

    def combines(self, attrs: Attrs) -> str | None:
        """How the op combines terms under these attributes. None if it does not say."""
        return self.combine if self.reduce is None else self.reduce[1].ways[attrs[self.reduce[0]]]

    def dtypes_for(self, attrs: Attrs) -> tuple[str, ...]:
        return self.dtypes_under(self.combines(attrs))

    def dtypes_under(self, combine: str | None) -> tuple[str, ...]:
        able = _DTYPES_BY_REDUCE.get(combine or "")
        return self.dtypes if able is None else tuple(d for d in self.dtypes if d in able)


OPS: dict[str, Op] = {}
_SEALED: set[str] = set()


def register(declared: Op) -> None:
    """A user's op replaces an earlier one of its name, as when a notebook's cell runs again."""
    if declared.name in _SEALED:
        raise InputError(f"{declared.name} is a built-in op; give yours another name")
    OPS[declared.name] = declared


def seal() -> tuple[str, ...]:
    """Make the ops so far the built-in ones."""
    _SEALED.update(OPS)
    return tuple(OPS)


def op(
    *,
    returns: str | Operand | Sequence[str | Operand] = (),
    dtypes: Sequence[str] = tuple(DTYPES),
    requires: str | Sequence[str] = (),
    valid: Function | None = None,
    sizes: Mapping[str, Function] | None = None,
    combine: str | None = None,
    edges: Sequence[str] = (),
    odds: float = 1.0,
    ramp: Function | None = None,
    numpy: Spelling = None,
    torch: Spelling = None,
    torch_wraps: bool = False,
    onnx: Spelling = None,
    aliases: Mapping[str, Alias] | None = None,
    imports: str | Foreign | Sequence[str | Foreign] = (),
    **parts: str | Operand | Attribute,
) -> Callable[[Function], IndexedOp]:
    """Declare the op that the decorated reference computes, under the reference's name.

    `parts` are the operands, in order, and the attributes; a bare pattern is `Data`. The results
    are the written operands, then `returns`. docs/ops.md describes the rest.
    """

    def declare(reference: Function) -> IndexedOp:
        name = reference.__name__
        try:
            for key, value in dict(
                sizes=sizes, edges=edges, valid=valid, odds=odds, dtypes=dtypes, combine=combine
            ).items():
                if isinstance(value, Operand | Attribute):
                    raise InputError(f"{key} is a keyword of @op; give the operand another name")
            operands = {k: _operand(k, v) for k, v in parts.items() if not isinstance(v, Attribute)}
            attrs = {k: v for k, v in parts.items() if isinstance(v, Attribute)}
            results = [returns] if isinstance(returns, str | Operand) else returns
            signature = OpSignature(
                operands,
                attrs,
                [_operand("returns", result) for result in results],
                [requires] if isinstance(requires, str) else requires,
            )
            declared = IndexedOp(
                name=name,
                family="indexed",
                args=tuple(operands),
                attrs=attrs,
                variadic=any(isinstance(one, Index) and one.variadic for one in operands.values()),
                dtypes=(dtypes,) if isinstance(dtypes, str) else tuple(dtypes),
                signature=signature,
                reference=reference,
                combine=combine or ("none" if parameters(reference)[:1] == ("ref",) else None),
                valid=valid,
                sizes=sizes or {},
                edges=tuple(edges),
                odds=odds,
                ramp=ramp,
                numpy=numpy,
                torch=torch,
                torch_wraps=torch_wraps,
                onnx=onnx,
                aliases=aliases or {},
                imports=tuple(
                    map(_foreign, imports if isinstance(imports, list | tuple) else [imports])
                ),
            )
            _check(declared)
        except InputError as error:
            raise InputError(f"op {name}: {error}") from None
        register(declared)
        return declared

    return declare


def _operand(name: str, part: object) -> Operand:
    if isinstance(part, str):
        return Data(part)
    if not isinstance(part, Operand):
        raise InputError(f"{name} is {part!r}; give a pattern, an operand or an attribute")
    return part


def _foreign(part: object) -> Foreign:
    if not isinstance(part, str | Foreign):
        raise InputError(f"imports has {part!r}; give FORMAT:NAME or a Foreign")
    return Foreign(part) if isinstance(part, str) else part


def _check(declared: IndexedOp) -> None:
    wanted = [*declared.args, *declared.attrs]
    given = parameters(declared.reference)[declared.takes_ref :]
    if given[: len(declared.args)] != declared.args or set(given) != set(wanted):
        raise InputError(
            f"the reference takes ({', '.join(given)}); make it take ({', '.join(wanted)})"
        )
    for name in declared.attrs.keys() & _NODE_KEYS:
        raise InputError(f"a case file uses the key {name!r}; give the attribute another name")
    for known, names in ((DTYPES, declared.dtypes), (REDUCES, [declared.combine or "none"])):
        for name in names:
            if name not in known:
                raise InputError(f"{name!r} is unknown; {suggest(str(name), known)}")
    for name in patterns.names_of(patterns.parse(" ".join(declared.edges))):
        if name not in declared.signature.names:
            raise InputError(f"edges: no axis is named {name!r}")
    for how in declared.imports:
        for name in (*how.fixed, *how.renames):
            if name not in declared.attrs:
                raise InputError(
                    f"imports: {name!r} is no attribute; {suggest(name, declared.attrs)}"
                )
        for role in declared.args if how.tensors and not how.adapt else ():
            if role not in (*str(how.tensors).replace("?", "").split(), *declared.optional):
                raise InputError(f"imports: {how.tensors!r} leaves out {role}; add it")
    if declared.takes_ref and declared.typed_by_reference:
        missing = ", ".join(sorted(declared.open_sizes))
        raise InputError(f"give {missing} in `sizes`" if missing else "say what it `returns`")
