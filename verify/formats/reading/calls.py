"""From a table's row to a case, by what the ops declare in `imports`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from strideproof.models.ir.case import Case, Node, with_results
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form import patterns
from strideproof.models.ir.form.attributes import Attribute, Axes, Axis, Choice, Reduce
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.foreign import (
    Foreign,
    Skip,
    TableRow,
    TableTensor,
    boolean,
    number,
)
from strideproof.models.ir.form.named_axes import NamedAxes, ask, match
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.validity import IndexOutOfRange, prepared
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw.refill import filled
from strideproof.strategies.draw.steering import steered
from strideproof.verify.formats.claims import Claim
from strideproof.verify.formats.reading import tensors
from strideproof.verify.formats.reading.cells import shape_of

REDUCE_WORDS = {
    **dict.fromkeys(("", "none", "update", "0"), "none"),
    **dict.fromkeys(("add", "sum", "1"), "add"),
    **dict.fromkeys(("mul", "multiply", "prod", "2"), "mul"),
    **dict.fromkeys(("max", "amax", "3"), "max"),
    **dict.fromkeys(("min", "amin", "4"), "min"),
    "mean": "mean",
}
# An op may lack these only while the row leaves them at this value. Any other is passed over.
_NEUTRAL = {"include_self": True, "batch_dims": 0}
_DOMAIN = Domain(negative_indices=False, special_values=False)


class RowCase(NamedTuple):
    """`given` has the row's tensor behind each input of the op."""

    case: Case
    given: Mapping[str, TableTensor]


def build(
    row: TableRow,
    claims: Sequence[Claim],
    seed: int,
    otherwise: str,
    read: Callable[[IndexedOp, Foreign, TableRow, int], RowCase] | None = None,
) -> RowCase:
    """As the first op that can express the row. `otherwise` is the reason if none claims it."""
    reason = otherwise
    for op, how in claims:
        if how.when is None or how.when(row):
            try:
                return (read or _as)(op, how, row, seed)
            except (Skip, CaseError) as error:
                reason = str(error)
    raise Skip(reason)


def _as(op: IndexedOp, how: Foreign, row: TableRow, seed: int) -> RowCase:
    if row.unnamed is not None:
        names = how.attrs.split()
        if "axis" in names[len(row.unnamed) :]:
            raise Skip("the attribute dim is missing")
        row = replace(row, attrs={**row.attrs, **dict(zip(names, row.unnamed, strict=False))})
    return from_named(op, how, row, _named(op, how, row), seed)


def from_named(
    op: IndexedOp, how: Foreign, row: TableRow, named: dict[str, Any], seed: int
) -> RowCase:
    """`named` has the row's tensors under the words of `how.tensors`."""
    parts = {word: one for word, one in named.items() if word not in op.attrs}
    parts |= {"declared": row.declared, **_attributes(op, how, row, named)}
    if how.adapt is not None:
        defaults = {name: one.default for name, one in op.attrs.items()}
        parts |= ask(how.adapt, {**defaults, **parts, "row": row})
    given = dict(_arguments(op, parts))
    attrs = {name: parts[name] for name in op.attrs if name in parts}
    for name, attribute in op.attrs.items():
        if isinstance(attribute, Axes):  # by default the leading ones
            attrs.setdefault(name, tuple(range(len(given) - len(op.args) + 1)))
    absent = tuple(role for role in op.optional if parts.get(role) is None)
    node = Node(op.name, tuple(given), "y", attrs, absent=absent)
    axes = match(op.signature, node.roles, [one.shape for one in given.values()], node.attrs)
    values = tensors.operand_values(list(given.values()), axes, how, seed)
    inputs = dict(zip(given, values, strict=True))
    if op.constrained and not all(one.real for one in given.values()):
        inputs = _made_valid(op, node, axes, inputs, seed)
    node = with_results(node, inputs)
    case = Case(inputs, (node,), node.outs)
    if not op.sized_by_values:
        _check_declared(parts["declared"], case.types["y"].shape)
    return RowCase(_with_factor(case, given, seed), given)


def _named(op: IndexedOp, how: Foreign, row: TableRow) -> dict[str, Any]:
    """The row's tensors under the words of `how.tensors`."""
    words, rest = (how.tensors or " ".join(op.args)).split(), list(row.tensors)
    needed = [word for word in words if not _is_optional(op, word)]
    named: dict[str, Any] = {}
    for word in words:
        while rest[:1] == [None] and word in needed:
            del rest[0]
        if not rest and word in needed:
            count = sum(one is not None for one in row.tensors)
            raise Skip(f"has {count} tensors, and {row.name[:40]} takes {len(needed)}")
        if op.variadic and word == op.args[-1]:
            named[word], rest = [one for one in rest if one is not None], []
        else:
            named[word.removesuffix("?")] = rest.pop(0) if rest else None
    return named


def _is_optional(op: IndexedOp, word: str) -> bool:
    return word.endswith("?") or word in op.optional or word in op.attrs


def _attributes(
    op: IndexedOp, how: Foreign, row: TableRow, named: dict[str, Any]
) -> dict[str, Any]:
    """The op's attributes that the row gives, by name or in a tensor."""
    for name, neutral in _NEUTRAL.items():
        if name not in op.attrs and row.integer(name, neutral) != neutral:
            raise Skip(f"{name}={row.attrs[name]} has no counterpart in {op.name}")
    attrs = {}
    for name, attribute in op.attrs.items():
        keys = [how.renames.get(name, name), name, name.lower()]
        keys += ["axis", "dim"] * isinstance(attribute, Axis)
        keys += ["reduce", "reduction"] * isinstance(attribute, Reduce)
        key = next((key for key in keys if key in row.attrs), None)
        carrier: TableTensor | None = named.get(name)
        if name in how.fixed:
            attrs[name] = how.fixed[name]
        elif key is not None:
            attrs[name] = _converted(op, attribute, key, row)
        elif carrier is not None and carrier.values is not None:
            carried = replace(row, attrs={name: carrier.values.reshape(-1).tolist()})
            attrs[name] = _converted(op, attribute, name, carried)
        elif carrier is not None and carrier.name is not None:
            raise Skip(f"its {name} is not a constant")
        elif (
            carrier is not None
            and attribute.required
            and carrier.span
            and len({*carrier.span}) == 1
        ):
            attrs[name] = _converted(
                op, attribute, name, replace(row, attrs={name: carrier.span.low})
            )
    return attrs


def _converted(op: IndexedOp, attribute: Attribute, key: str, row: TableRow) -> Any:
    value = row.attrs[key]
    if isinstance(attribute, Reduce) and (attribute.kind != "bool" or key not in op.attrs):
        word = str(value or "").strip().lower().removesuffix(".0")
        own = (k for k, way in attribute.ways.items() if word == k or way == REDUCE_WORDS.get(word))
        if (found := next(own, None)) is None:
            raise Skip(f"reduction {word[:30]!r} has no counterpart in {op.name}")
        return found
    if value is None and attribute.nullable:
        return None
    if attribute.kind == "int":
        return row.integer(key)
    if attribute.kind == "bool":
        return boolean(value, key)
    if attribute.kind == "float":
        return number(value[0] if isinstance(value, list) and len(value) == 1 else value, key)
    options = attribute.options if isinstance(attribute, Choice) else ()
    return next((one for one in options if str(one).lower() == str(value).lower()), value)


def _arguments(op: IndexedOp, parts: Mapping[str, Any]) -> Iterator[tuple[str, TableTensor]]:
    """Frameworks index a scalar as if it had one axis, and kernels take a scalar with one."""
    for role, operand in op.signature.operands.items():
        one, pattern = parts.get(role), op.signature.patterns[role]
        if one is None:
            if not operand.optional:
                raise Skip(f"it has no tensor for {role} of {op.name}")
        elif isinstance(one, list):
            yield from ((f"{role}{at}", member) for at, member in enumerate(one))
        elif not one.shape and patterns.fixed_rank(pattern):
            yield role, one.shaped(1)
        else:
            shape = () if not pattern and one.shape == (1,) else shape_of(one.shape)
            yield role, one.shaped(*shape)


def _made_valid(
    op: IndexedOp, node: Node, axes: NamedAxes, inputs: dict[str, Tensor], seed: int
) -> dict[str, Tensor]:
    """Where ranges give no valid input, the operands at fault are drawn, and failing that all."""
    blank = {k: Tensor.filled(one.dtype, one.shape, Fill(0, 0, 1)) for k, one in inputs.items()}
    Case(blank, (), tuple(blank)).check_runnable()

    def holds(tried: dict[str, Tensor]) -> bool:
        try:
            prepared(op, axes, [one.view() for one in tried.values()], node.attrs)
        except IndexOutOfRange:
            return False
        return True

    if holds(inputs):
        return inputs
    pairs = zip(node.args, axes.arguments, strict=True)
    bound = [k for k, one in pairs if one.operand.constrained and not isinstance(one.operand, Data)]
    try:
        drawn = steered(Seeded(seed), _DOMAIN, node, axes, blank)
        for tried in (inputs | {name: drawn[name] for name in bound}, inputs | drawn):
            if holds(tried):
                return tried
        return filled(Seeded(seed), _DOMAIN, node, axes, blank)
    except EmptyDomain:
        raise Skip(f"no valid input of {op.name} has these dtypes, shapes and attributes") from None


def _check_declared(declared: Shape | None, shape: Shape) -> None:
    if declared is not None and (declared or (1,)) != (shape or (1,)):
        raise Skip(f"declares an output of {list(declared)}, but its op gives {list(shape)}")


def _with_factor(case: Case, given: Mapping[str, TableTensor], seed: int) -> Case:
    for name, one in given.items():
        if one.factor is not None:
            (node,) = case.nodes
            args = tuple("scaled" if arg == name else arg for arg in node.args)
            nodes = (Node("mul", (name, "alpha"), "scaled"), replace(node, args=args))
            inputs = {**case.inputs, "alpha": tensors.data(one.factor, seed + 3)}
            return replace(case, inputs=inputs, nodes=nodes)
    return case
