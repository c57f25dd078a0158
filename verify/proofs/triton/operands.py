"""Any valid call of one form, from the op's declaration: symbolic operands and attributes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from math import prod
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from strideproof.models.address.domain import Bool, Int, both, either, implies, select
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import INTEGERS
from strideproof.models.ir.form import attributes, patterns
from strideproof.models.ir.form.named_axes import NamedAxes, ask
from strideproof.models.ir.form.operands import Index, Integers, Lengths, Offsets
from strideproof.models.ir.form.results import own_dtypes
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.limits import MAX_EXTENT
from strideproof.verify.proofs.triton import views
from strideproof.verify.proofs.triton.forms import CallForm, ClaimScope
from strideproof.verify.proofs.triton.functions import FACTORIES, FUNCTIONS
from strideproof.verify.proofs.triton.kinds import OpenDtype, WholeNumbers, fits
from strideproof.verify.proofs.triton.regions import (
    Guard,
    Ints,
    Region,
    RegionView,
    is_dense,
    is_packed,
    packed_region,
)
from strideproof.verify.proofs.triton.run import WrapperPath
from strideproof.verify.proofs.triton.stand_ins import Fraction, unwrapped, wrapped


class ReadEntry(NamedTuple):
    coordinates: Ints
    guard: Guard
    value: Int


@dataclass
class SymbolicCall:
    """The operands and attributes of one path. With `pinned`, its sizes are that case's.

    `reads` has the entries of each operand that the path has looked at.
    """

    path: WrapperPath
    scope: ClaimScope
    form: CallForm
    pinned: Case | None = None
    operands: list[RegionView] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    reads: list[list[ReadEntry]] = field(default_factory=list)
    _dtypes: dict[str | None, OpenDtype] = field(default_factory=dict)

    def __post_init__(self) -> None:
        op, frame, path = self.scope.op, self.form.frame, self.path
        self.axes = NamedAxes(frame, self._sizes())
        self.attrs = dict(self.form.attrs)
        shapes = [self._shape(at, one) for at, one in enumerate(frame.arguments)]
        for relation in op.signature.relations:
            path.assume(self.axes.holds(relation))
        for name, one in op.attrs.items():
            if name not in self.attrs:
                self.attrs[name] = self._attribute(name, one, shapes)
            if one.extension and self.attrs[name] == one.default:
                del self.attrs[name]
        for at, (argument, shape) in enumerate(zip(frame.arguments, shapes, strict=True)):
            self.reads.append([])
            self.operands.append(RegionView.whole(self._region(at, shape), self._dtype(at)))
            operand = argument.operand
            if isinstance(operand, Index) and operand.padding is None and operand.used is None:
                places = both(*(limit > 0 for limit in self._limits(argument)))
                path.assume(either(places, *(size == 0 for size in shape)))
        for dims in frame.results:
            if all(name in self.axes.sizes for name in patterns.names_in(dims)):
                path.extents.append(prod(self.axes.shape(dims)) <= self.scope.max_elements)

    def _sizes(self) -> dict[str, Int]:
        """Either no size is 0, or one is the first that is."""
        scope, stated = (
            self.scope,
            {a.of: (k, a) for k, a in self.scope.op.signature.stated.items()},
        )
        dims = [dim for one in self.form.frame.arguments for dim in (*one.dims, *one.into)]
        names = list(dict.fromkeys([*patterns.names_in(tuple(dims)), *stated]))
        own = {dim.name for one in self.form.frame.arguments for dim in one.dims}
        fixed, most = dict(scope.domain.fixed), min(scope.max_size, scope.max_elements)
        sizes, least = {}, {}
        for name in names:
            key, attribute = stated.get(name, ("", None))
            least[name] = max(
                attribute.least if attribute else 0, scope.domain.min_size * (name in own)
            )
            if key in fixed:
                sizes[name] = fixed[key]
            elif self.pinned:
                size = self.pinned.axes(self.pinned.nodes[0]).sizes[name]
                sizes[name] = size and self.path.input("size", (size, size))
        zero = self.path.among([None, *(n for n in names if n not in sizes and not least[n])])
        for at, name in enumerate(names):
            if name not in sizes:
                low = least[name] if zero and at > names.index(zero) else max(least[name], 1)
                high = most if name in own else MAX_EXTENT
                sizes[name] = 0 if name == zero else self.path.input("size", (low, high))
        return sizes

    def _given(self, at: int) -> Any:
        return self.pinned and self.pinned.inputs[self.pinned.nodes[0].args[at]]

    def _shape(self, at: int, argument: Argument) -> Ints:
        path, scope, given = self.path, self.scope, self._given(at)
        shape, most = list(self.axes.shape(argument.dims)), min(scope.max_size, scope.max_elements)
        if stretches := argument.operand.broadcasts:
            spare = stretches == "assigned"
            rank = len(given.shape) if given else path.among(range(len(shape) + spare, -1, -1))
            shape = [1] * (rank - len(shape)) + shape[max(0, len(shape) - rank) :]
        for d, full in enumerate(shape):
            dim = argument.dims[d - len(shape)] if len(shape) - d <= len(argument.dims) else None
            larger = dim is not None and not argument.larger.isdisjoint(dim.names)
            if larger and not scope.domain.partial_index and self._is_partial_index(dim):
                continue
            if larger or (stretches and (full == 1) is not True):
                low = max(path.interval(full)[0], scope.domain.min_size)
                bounds = (given.shape[d],) * 2 if given else (low if larger else min(low, 1), most)
                shape[d] = size = path.input("size", bounds)
                path.assume(size >= full if larger else either(size == full, size == 1))
                if dim and larger and dim.name is None and dim.names[0] in argument.larger:
                    more = self.axes.sizes[dim.names[0]] + 1  # the name counts the whole blocks
                    beyond = dim.size(self.axes.sizes | {dim.names[0]: more})
                    path.assume(either(size < beyond, beyond == full))
        return tuple(shape)

    def _is_partial_index(self, dim: Any) -> bool:
        indices = (one for one in self.form.frame.arguments if isinstance(one.operand, Index))
        return any(dim in one.dims for one in indices)

    def _attribute(self, name: str, one: attributes.Attribute, shapes: list[Ints]) -> Any:
        path, fixed, sizes = self.path, dict(self.scope.domain.fixed), self.axes.sizes
        if isinstance(one, attributes.Size):
            return sizes[one.of]
        if self.pinned:
            fixed = {name: one.default, **self.pinned.nodes[0].attrs}
        if isinstance(one, attributes.Number):
            if name in fixed or one.kind == "float":
                return fixed.get(name, Fraction(path))
            return path.input("number", (one.low, one.high))
        is_place = isinstance(one, attributes.Place)
        value: Any
        if name in fixed:
            value = fixed[name]
        else:
            value = (
                None if is_place and path.among([0, 1]) else path.input("number", (0, MAX_EXTENT))
            )
        if is_place and value is not None:
            path.assume(value < sizes[one.of])
        dim = patterns.Dim((one.of,))
        for argument, shape in zip(self.form.frame.arguments, shapes, strict=True):
            if not is_place and one.of in argument.larger:
                path.assume(value + sizes[one.of] <= shape[argument.dims.index(dim)])
        return value

    def _dtype(self, at: int) -> OpenDtype:
        scope, (role, operand, *_) = self.scope, self.form.frame.arguments[at]
        own = own_dtypes(operand)
        if own is None:
            able = scope.op.dtypes_for(self.attrs)
            key, options = operand.dtype, [name for name in scope.dtypes if name in able]
        else:
            key, options = f"{role} {at}", list(own)
            if own == INTEGERS:
                options = list(scope.domain.index_dtypes)
        if key not in self._dtypes:
            given = self._given(at)
            self._dtypes[str(key) if key else None] = OpenDtype(
                self.path, [given.dtype] if given else options
            )
        return self._dtypes.setdefault(role, self._dtypes[str(key) if key else None])

    def _region(self, at: int, shape: Ints) -> Region:
        path, scope, given = self.path, self.scope, self._given(at)
        argument, layouts = self.form.frame.arguments[at], self.scope.domain.layouts
        path.extents.append(prod(shape) <= scope.max_elements)
        if (scope.is_packed and not given) or (prod(shape) == 0) is True:
            region = packed_region(path, argument.role, shape)
        else:
            bounds = (
                [(s, s) for s in given.strides]
                if given
                else [(0, scope.max_elements - 1)] * len(shape)
            )
            strides = tuple(path.input("stride", one) for one in bounds)
            reach = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
            spanned = both(sum(reach) < scope.max_elements, *(one >= 0 for one in reach))
            path.extents.append(implies(prod(shape) > 0, spanned))
            dense = set(layouts) <= {"contiguous", "offset", "reversed", "permuted"}
            if dense:
                path.assume(is_dense(shape, strides))
            elif "broadcast" not in layouts or (
                scope.domain.in_place and argument.role in scope.op.written
            ):
                path.assume(
                    both(*(either(n <= 1, s > 0) for n, s in zip(shape, strides, strict=True)))
                )
            packed = is_packed(shape, strides)
            gapless = dense or (is_dense(shape, strides) if len(shape) <= 3 else packed)
            region = Region(path, argument.role, shape, strides, packed, gapless)
        if not scope.domain.contiguous:
            region.start = given.offset if given else path.input("offset", (0, scope.max_elements))
        if isinstance(argument.operand, Index | Offsets | Lengths | Integers):
            region.element = partial(self._entry, at)
            special = argument.has_coordinates or isinstance(argument.operand, Offsets)
            region.is_positional = special or bool(scope.op.partly_used)
        return region

    def _blocked_axis(self, argument: Argument) -> tuple[patterns.Dim, Int] | None:
        """An axis of blocks that the argument names and whose last may be short, with its size."""
        name = argument.into[0].name if argument.into else None
        for other, view in zip(self.form.frame.arguments, self.operands, strict=False):
            for dim, size in zip(other.dims, view.shape, strict=False):
                if name in other.larger and name in dim.names and dim.name is None:
                    return dim, size
        return None

    def _limits(self, argument: Argument) -> list[Int]:
        limits = list(self.axes.limits(argument))
        if blocked := self._blocked_axis(argument):
            return [limits[0] + select(blocked[1] > blocked[0].size(self.axes.sizes), 1, 0)]
        return limits

    def _rows_exist(self, argument: Argument, coordinates: Ints, value: Int) -> Iterator[Bool]:
        """A table of blocks, and an index through it, never lead past the end of a short block."""
        blocked = self._blocked_axis(argument)
        if blocked is None or len(argument.dims) != 1 or len(blocked[0].names) != 2:
            return
        factor = blocked[0].names[1]
        through, size = patterns.Dim((*argument.dims[0].names, factor)), self.axes.sizes[factor]
        for other, reads in zip(self.form.frame.arguments, self.reads, strict=True):
            for read in reads if other.into == (through,) else ():
                page, row = self.path.divide_by_nonzero(read.value, size)
                named = both(*read.guard, read.value >= 0, size > 0, page == coordinates[0])
                yield implies(named, value * size + row < blocked[1])

    def _entry(self, at: int, coordinates: Ints, guard: Guard) -> Int:
        path, view = self.path, self.operands[at]
        positional = view.region.is_positional
        guard = guard if positional else (view.numel > 0,)
        key = ("entry", at, *map(path.lift, coordinates), *map(id, guard))
        return path.once(key, partial(self._new_entry, at, coordinates, guard))

    def _new_entry(self, at: int, coordinates: Ints, guard: Guard) -> Int:
        path, view, argument = self.path, self.operands[at], self.form.frame.arguments[at]
        operand, limits = argument.operand, self._limits(argument)
        limit = limits[-1] if limits else None
        for d, one in enumerate(limits[:-1]):
            limit = select(coordinates[-1] == d, one, limit)
        used = self._is_used(argument, coordinates, guard)
        low, high = self._range(operand, limit)
        free = used is not True or getattr(operand, "padding", None) == "outside"
        bounds = (
            -(1 << 63) if free or low is None else max(-MAX_EXTENT, min(0, path.interval(low)[0])),
            (1 << 64) - 1
            if free or high is None
            else min(MAX_EXTENT, max(0, path.interval(high)[1])),
        )
        value, atom = path.atom("entry", bounds)
        valid = both(low is None or value >= low, high is None or value <= high)
        if isinstance(operand, Index):
            if isinstance(operand.padding, int):
                valid = both(valid, either(value >= 0, value == operand.padding))
            if used is not True and not self.scope.domain.negative_indices:
                atom.facts.append(value >= 0)
        facts = [implies(used, valid), fits(value, view.dtype.kinds)]
        facts += self._rows_exist(argument, coordinates, value)
        if isinstance(operand, Offsets):
            last = coordinates[-1]
            facts += [
                implies(last == 0, value == 0),
                implies(last == view.shape[-1] - 1, value == limit),
            ]
        for other in self.reads[at] if view.region.is_positional else ():
            same = [a == b for a, b in zip(coordinates, other.coordinates, strict=True)]
            facts.append(implies(both(*other.guard, *same), value == other.value))
            if isinstance(operand, Offsets):
                earlier = other.coordinates[-1] <= coordinates[-1]
                ordered = select(earlier, other.value <= value, other.value >= value)
                facts.append(implies(both(*other.guard, *same[:-1]), ordered))
        atom.facts.append(implies(both(*guard), both(*facts)))
        self.reads[at].append(ReadEntry(coordinates, guard, value))
        path.looked_at[tuple(map(path.lift, view.shape))].append((coordinates, guard))
        return value

    def _range(self, operand: Any, limit: Int) -> tuple[Int | None, Int | None]:
        signs = self.scope.domain.negative_indices
        if isinstance(operand, Integers):
            return operand.low, operand.high
        if not isinstance(operand, Index):
            return 0, limit
        high = None if operand.padding == "outside" else limit - 1
        if not signs or operand.padding is None:
            return -limit if signs and operand.wraps and self.scope.wraps else 0, high
        return operand.padding if isinstance(operand.padding, int) else None, high

    def _is_used(self, argument: Argument, coordinates: Ints, guard: Guard) -> Bool:
        """The declaration's `used`, run on the symbolic operands with a stand-in for NumPy."""
        used = getattr(argument.operand, "used", None)
        if used is None:
            return True
        whole = WholeNumbers(self.path)
        numpy = SimpleNamespace(
            arange=lambda *ends: wrapped(
                FACTORIES["arange"](self.path, *unwrapped(ends), dtype=whole)
            ),
            isin=lambda *pair: wrapped(FUNCTIONS["isin"](*unwrapped(pair))),
        )
        scope = used.__globals__ | {"np": numpy, "numpy": numpy}
        own = FunctionType(used.__code__, scope, closure=used.__closure__)
        plain = [RegionView.whole(view.region, whole) for view in self.operands]
        known = {**self.axes.by_name(), **self.attrs, **self.axes.by_role(plain)}
        try:
            mask = self.path.once(
                used, lambda: unwrapped(ask(own, {k: wrapped(v) for k, v in known.items()}))
            )
            found = views.expand(mask, self.axes.shape(argument.dims)).at(coordinates, guard)
        except (AttributeError, TypeError):
            found = None
        if found is None:
            self.path.refuse(f"which entries of {argument.role} are used")
        return found
