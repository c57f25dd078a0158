"""Which cases a target is meant to serve. Generators build inside it; minimizers stay inside it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from math import prod
from typing import Any

from strideproof.models.ir import limits
from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, INTEGERS, REALS
from strideproof.models.ir.errors import CaseError, suggest
from strideproof.models.ir.form.attributes import REDUCES, Scalar
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.patterns import groups_of
from strideproof.models.ir.form.results import own_dtypes
from strideproof.models.ir.ops import DEFAULT_OPS, OPS, find_op, indexed_op, unknown_op
from strideproof.strategies.traits import (
    LAYOUTS,
    axes_of,
    has_duplicates,
    has_negatives,
    has_partial_index,
    has_specials,
    index_sources,
    layout_kinds,
    updatable,
)

_CHOICES: dict[str, Iterable[str]] = {
    "ops": OPS,  # which grows by a user's
    "dtypes": DTYPES,
    "index_dtypes": INTEGERS,
    "layouts": LAYOUTS,
    "reduces": REDUCES,
}
# What the default ops get. These very objects mean "not given", so that other ops can get all.
_USUAL = {"ops": (*DEFAULT_OPS,), "dtypes": (*REALS,), "reduces": REDUCES[:3]}
_BOUNDS = {
    "ranks": (0, limits.MAX_RANK),
    "index_ranks": (0, limits.MAX_RANK),
    "min_size": (0, 1 << 20),
    "max_size": (1, limits.MAX_ARITHMETIC_ELEMS),
    "max_elements": (1, limits.MAX_ARITHMETIC_ELEMS),
    "tiles": (1, 1 << 24),
    "cores": (1, limits.MAX_CORES),
}
_MAY_BE_EMPTY = ("tiles", "cores")


class EmptyDomain(CaseError):
    """A generator can build nothing inside the domain that it was given."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Domain:
    """The default is what a target for the first seven indexed ops can be expected to serve.

    With any other indexed op among `ops`, the default `dtypes` and `reduces` are all there are.

    `ops` are the ops that cases are built around; with `graphs`, elementwise, layout and reduce
    nodes may surround them. `ranks` holds for the indexed tensor, and `index_ranks` for an index
    whose rank the op leaves free. Sizes hold for each axis of each input, and `max_elements` for
    each tensor, result and storage. A contiguous tensor is always allowed, whatever `layouts`
    adds. `tiles` and `cores` exclude nothing: they are the kernel's own thresholds, and sizes
    gather around them. `fixed` gives attributes one value. With `in_place`, an operand that is
    written shares no address, and with `stray_indices` some indices are out of range.
    """

    ops: tuple[str, ...] = _USUAL["ops"]
    graphs: bool = True
    dtypes: tuple[str, ...] = _USUAL["dtypes"]
    index_dtypes: tuple[str, ...] = INTEGERS
    ranks: tuple[int, ...] = tuple(range(9))
    index_ranks: tuple[int, ...] = tuple(range(5))
    min_size: int = 0
    max_size: int = 1 << 25
    max_elements: int = 1 << 25
    layouts: tuple[str, ...] = LAYOUTS
    negative_indices: bool = True
    duplicate_indices: bool = True
    negative_axes: bool = True
    partial_index: bool = True  # off the axis, an index smaller than x or than its updates
    special_values: bool = True  # NaN and the infinities
    reduces: tuple[str, ...] = _USUAL["reduces"]
    batch_dims: bool = False
    tiles: tuple[int, ...] = ()
    cores: tuple[int, ...] = ()
    fixed: tuple[tuple[str, Scalar], ...] = ()
    in_place: bool = False
    stray_indices: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not field.default:
                if field.name == "fixed":
                    value = _checked_fixed(value, self.ops)
                else:
                    value = _checked(field.name, value, type(field.default))
                object.__setattr__(self, field.name, value)
        if any(op not in DEFAULT_OPS and OPS[op].family == "indexed" for op in self.ops):
            for name in ("dtypes", "reduces"):
                if self.is_default(name):
                    object.__setattr__(self, name, tuple(_CHOICES[name]))
        if self.min_size > self.max_size:
            raise CaseError("min_size", f"is above max_size, {self.max_size}; lower it")

    def around(self, op: str) -> "Domain":
        """The domain of one op. Another name for it narrows whatever was left at its default."""
        named = find_op(op)
        if named is None:
            raise CaseError("op", unknown_op(op))
        unsaid = {one.name for one in fields(self) if getattr(self, one.name) is one.default}
        narrowed = {key: value for key, value in named.alias.narrowed.items() if key in unsaid}
        fixed = {**dict(self.fixed), **named.alias.fixed}
        return replace(self, ops=(named.op.name,), fixed=tuple(fixed.items()), **narrowed)

    def is_default(self, key: str) -> bool:
        """Whether `ops`, `dtypes` or `reduces` was left unsaid."""
        return getattr(self, key) is _USUAL[key]

    def ways(self, op: IndexedOp) -> list[Any]:
        """The values of the op's `Reduce` attribute that fit. Raises `EmptyDomain` if none does."""
        name, reduce = op.reduce or ("", None)
        ways: Mapping[Any, str | None] = {None: op.combine} if reduce is None else reduce.ways
        fixed = dict(self.fixed)
        if name in fixed:
            ways = {fixed[name]: ways[fixed[name]]}
        elif reduce is not None:
            allowed = _among("reduces", dict.fromkeys(reduce.ways.values()), self.reduces)
            ways = {word: way for word, way in ways.items() if way in allowed}
        if any(
            own_dtypes(one) is None and isinstance(one, Data)
            for one in op.signature.operands.values()
        ):
            able = {word: op.dtypes_under(way) for word, way in ways.items()}
            self.dtypes_among(dict.fromkeys(dtype for some in able.values() for dtype in some))
            return [word for word, some in able.items() if not set(some).isdisjoint(self.dtypes)]
        return list(ways)

    @property
    def contiguous(self) -> bool:
        """Whether every input is packed, in row-major order, from the start of its storage."""
        return self.layouts == ("contiguous",)

    def dtypes_among(self, wanted: Iterable[str]) -> tuple[str, ...]:
        """Those of `wanted` that data may have. Raises `EmptyDomain` if there is none."""
        return _among("dtypes", wanted, self.dtypes)

    def index_dtypes_among(self, wanted: Iterable[str]) -> tuple[str, ...]:
        return _among("index_dtypes", wanted, self.index_dtypes)

    def ranks_within(self, least: int, most: int = limits.MAX_RANK) -> tuple[int, ...]:
        """The allowed ranks in this range. Raises `EmptyDomain` if there is none."""
        ranks = tuple(rank for rank in self.ranks if least <= rank <= most)
        if not ranks:
            raise EmptyDomain("ranks", f"has none from {least} to {most}; add one")
        return ranks

    def allows_accumulate(self, accumulate: bool) -> bool:
        """Whether `reduces` has plain stores, or with `accumulate` sums."""
        return ("add" if accumulate else "none") in self.reduces

    def admits(self, case: Case) -> bool:
        return self.objection(case) is None

    def objection(self, case: Case) -> str | None:
        """The first field that shuts the case out, if any does.

        The values of an index that the graph computes are not looked at.
        """
        return next(self._objections(case), None)

    def _objections(self, case: Case) -> Iterator[str]:
        if not self.graphs and (case.only_node is None or case.nodes[0].op not in self.ops):
            yield "graphs" if case.only_node is None else "ops"
        addresses, counted = index_sources(case), dict[str, set[int]]()
        for node in case.nodes:
            if node.family == "indexed":
                addresses.update(_own_dtype(case, node))
                for name, one in zip(node.args, case.axes(node).arguments, strict=True):
                    if fixed := {d for d, dim in enumerate(one.dims) if not dim.names}:
                        counted[name] = fixed
        for name, (dtype, shape) in case.types.items():
            mask = dtype == "bool" and _is_mask(case, name)
            if name not in addresses and not mask and dtype not in self.dtypes:
                yield "dtypes"
            if prod(shape) > self.max_elements:
                yield "max_elements"
        for name, tensor in case.inputs.items():
            free = (n for d, n in enumerate(tensor.shape) if d not in counted.get(name, ()))
            if min(free, default=self.min_size) < self.min_size:
                yield "min_size"
            if max(tensor.shape, default=0) > self.max_size:
                yield "max_size"
            if tensor.storage_elems > self.max_elements:
                yield "max_elements"
            if self.layouts != LAYOUTS and not layout_kinds(tensor) <= set(self.layouts):
                yield "layouts"
            if not self.special_values and has_specials(tensor):
                yield "special_values"
        for node in case.nodes:
            if not self.negative_axes and min(axes_of(node), default=0) < 0:
                yield "negative_axes"
            if node.family == "indexed":
                yield from self._indexed_objections(case, node)
            elif node is case.only_node and _main_rank(case, node) not in self.ranks:
                yield "ranks"

    def _indexed_objections(self, case: Case, node: Node) -> Iterator[str]:
        if node.op not in self.ops:
            yield "ops"
        if _main_rank(case, node) not in self.ranks:
            yield "ranks"
        op, fixed = indexed_op(node.op), dict(self.fixed)
        for name, one in zip(node.args, case.axes(node).arguments, strict=True):
            (dtype, shape), given = case.types[name], case.inputs.get(name)
            if own_dtypes(one.operand) == INTEGERS and dtype not in self.index_dtypes:
                yield "index_dtypes"
            if one.role in free_indices(op) and len(shape) not in self.index_ranks:
                yield "index_ranks"
            if given is None:
                continue
            signs = self.negative_indices or self.stray_indices
            if isinstance(one.operand, Index) and not signs and has_negatives(given):
                yield "negative_indices"
            if self.in_place and one.role in op.written and not updatable(case, name):
                yield "in_place"
        if op.reduce and op.reduce[0] not in fixed and op.combines(node.attrs) not in self.reduces:
            yield "reduces"
        if any(
            node.attrs.get(k, op.attrs[k].default) != v for k, v in fixed.items() if k in op.attrs
        ):
            yield "fixed"
        if not self.batch_dims and any(
            op.attrs[k].extension and k not in fixed for k in node.attrs
        ):
            yield "batch_dims"
        if not self.partial_index and has_partial_index(case, node):
            yield "partial_index"
        if not self.duplicate_indices and has_duplicates(case, node):
            yield "duplicate_indices"


@lru_cache(maxsize=256)
def free_indices(op: IndexedOp) -> tuple[str, ...]:
    """The indices whose rank the first operand's does not decide."""
    patterns = op.signature.patterns
    main = set(groups_of(patterns[op.args[0]]))
    indices = (role for role, one in op.signature.operands.items() if isinstance(one, Index))
    return tuple(role for role in indices if set(groups_of(patterns[role])) not in (set(), main))


def _own_dtype(case: Case, node: Node) -> Iterator[str]:
    """The operands and results whose dtype is the op's to say, and not the domain's."""
    op = indexed_op(node.op)
    results = node.outs[len(op.written) :]
    operands = [one.operand for one in case.axes(node).arguments]
    for name, one in zip((*node.args, *results), (*operands, *op.signature.returns), strict=False):
        if one.dtype is not None or not isinstance(one, Data):
            yield name
    yield from (out for out, arg in node.written.items() if operands[node.args.index(arg)].dtype)
    yield from results if op.typed_by_reference else ()


def _main_rank(case: Case, node: Node) -> int:
    args = node.args if node.family == "elementwise" else node.args[:1]
    return max(len(case.types[arg].shape) for arg in args)


def _is_mask(case: Case, name: str) -> bool:
    """Whether a bool is a condition or a comparison's result, and so not data."""
    return any(
        (node.op == "where" and node.args[0] == name)
        or (node.out == name and node.op in ("eq", "ne", "lt", "le", "gt", "ge"))
        for node in case.nodes
    )


def _among(field: str, wanted: Iterable[str], allowed: Sequence[str]) -> tuple[str, ...]:
    wanted = tuple(wanted)
    both = tuple(name for name in wanted if name in allowed)
    if not both:
        raise EmptyDomain(field, f"has none that fits; add one of {', '.join(wanted)}")
    return both


def _checked(field: str, value: object, kind: type) -> object:
    """The value in its one canonical form, so that equal domains give equal streams."""
    if kind is bool:
        if not isinstance(value, bool):
            raise CaseError(field, f"is {value!r}; give true or false")
        return value
    if kind is int:
        return _checked_int(field, value)
    if isinstance(value, str | int):
        value = (value,)
    if not isinstance(value, Iterable) or isinstance(value, dict):
        raise CaseError(field, f"is {value!r}; give a list")
    items = list(value)
    if not items and field not in _MAY_BE_EMPTY:
        raise CaseError(field, "is empty; name at least one")
    if field not in _CHOICES:
        return tuple(sorted({_checked_int(field, item) for item in items}))
    choices = tuple(_CHOICES[field])
    for item in items:
        if item not in choices and field == "ops":
            raise CaseError(field, unknown_op(str(item)))
        if item not in choices:
            raise CaseError(field, f"{item!r} is unknown; {suggest(str(item), choices)}")
    return tuple(name for name in choices if name in items or name == "contiguous")


def _checked_fixed(value: Any, ops: Sequence[str]) -> tuple[tuple[str, Scalar], ...]:
    try:
        given = dict(value.items() if isinstance(value, Mapping) else value)
    except (TypeError, ValueError):
        raise CaseError("fixed", f"is {value!r}; give attributes with their values") from None
    known = {name: one for op in ops for name, one in OPS[op].attrs.items() if one.kind != "ints"}
    for name in given:
        if name not in known:
            raise CaseError(
                "fixed", f"no op here has the attribute {name!r}; {suggest(str(name), known)}"
            )
        try:
            given[name] = known[name].checked(name, given[name])
        except CaseError as error:
            raise CaseError("fixed", str(error)) from None
    return tuple(sorted(given.items()))


def _checked_int(field: str, value: object) -> int:
    least, most = _BOUNDS[field]
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise CaseError(field, f"has {value!r}; use an integer from {least} to {most}")
    return int(value)


EVERYTHING = Domain()
