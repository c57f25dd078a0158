"""A call's shapes matched against its op's patterns: the shape rule of every declared op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, TypeVar

from strideproof.models.ir.errors import CaseError, InputError, suggest
from strideproof.models.ir.form import patterns
from strideproof.models.ir.form.attributes import Start
from strideproof.models.ir.form.patterns import Dim, Dims
from strideproof.models.ir.form.signature import Argument, Frame, OpSignature, Relation
from strideproof.models.ir.shapes import Attrs, broadcast_shapes, stretches
from strideproof.models.ir.tensor import Shape

T = TypeVar("T")


class NamedAxes(NamedTuple):
    """The axes of one call, with the number behind each name.

    A name in `partial` is a factor of an axis that it does not divide: one more is begun.
    """

    frame: Frame
    sizes: dict[str, int]
    partial: frozenset[str] = frozenset()

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.frame.arguments

    def shape(self, dims: Dims) -> Shape:
        sizes = self.sizes
        return tuple([dim.size(sizes) for dim in dims])

    def limits(self, argument: Argument) -> Shape:
        """What bounds the argument's values: the number of places, for each coordinate."""
        return self.shape(argument.into)

    def count(self, text: str) -> int:
        """The number of elements of a pattern."""
        return prod(self.shape(patterns.expand(patterns.parse(text), self.frame.ranks)))

    def holds(self, relation: Relation) -> bool:
        return self.count(relation.less) + relation.margin <= self.count(relation.more)

    def by_name(self) -> dict[str, Any]:
        """Each size under its name, and each group as a shape."""
        ranks = self.frame.ranks
        groups = {g: tuple(self.sizes[n] for n in patterns.members(g, ranks)) for g in ranks}
        return {**self.sizes, **groups}

    def by_role(self, values: Sequence[T]) -> dict[str, T | list[T]]:
        """One value for each argument, under its operand's name. A variadic operand has a list."""
        found: dict[str, Any] = {}
        for argument, value in zip(self.arguments, values, strict=True):
            if getattr(argument.operand, "variadic", False):
                found.setdefault(argument.role, []).append(value)
            else:
                found[argument.role] = value
        return found


@lru_cache(maxsize=1024)
def parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def ask(function: Callable[..., T], known: Mapping[str, Any]) -> T:
    """Call a function of a declaration with what its parameters name."""
    for name in parameters(function):
        if name not in known:
            fix = suggest(name, [key for key in known if "." not in key])
            raise InputError(f"{function.__qualname__} asks for {name!r}, which is unknown; {fix}")
    return function(*(known[name] for name in parameters(function)))


def match(
    signature: OpSignature, roles: tuple[str, ...], shapes: Sequence[Shape], attrs: Attrs
) -> NamedAxes:
    """Raises `CaseError` where the shapes do not fit the patterns."""
    lasts = [(s or (0,))[-1] for r, s in zip(roles, shapes, strict=True) if r in signature.counted]
    placed = [attrs.get(name, one.default) for name, one in signature.placing.items()]
    frame = signature.frame_for(roles, tuple(map(len, shapes)), tuple(lasts), tuple(placed))
    sizes: dict[str, int] = {}
    for name, attribute in signature.stated.items():
        if attrs[name] < attribute.least:
            raise CaseError(name, f"is {attrs[name]}; use {attribute.least} or more")
        sizes[attribute.of] = attrs[name]
    later, stretched = [], []
    for argument, shape in zip(frame.arguments, shapes, strict=True):
        if argument.operand.broadcasts:
            stretched.append((argument, shape))
            continue
        for d, (dim, size) in enumerate(zip(argument.dims, shape, strict=True)):
            if (own := dim.name) is None or own in argument.larger:
                later.append((argument, d, size))
            elif sizes.setdefault(own, size) != size:
                raise _misfit(argument, d, size, str(sizes[own]))
    partial = [_settle(argument, d, size, sizes) for argument, d, size in later]
    if stretched:
        _stretch(stretched, sizes)
    axes = NamedAxes(frame, sizes, frozenset(filter(None, partial)))
    _check_rest(signature, axes, shapes, attrs)
    return axes


def _misfit(argument: Argument, axis: int, size: int, wanted: str) -> CaseError:
    dim = str(argument.dims[axis]).partition(".")[0]
    return CaseError(
        "args",
        f"{argument.role} has size {size} on axis {axis}, which is {dim!r} in "
        f"{argument.operand.pattern!r}; make it {wanted}, or change the other operands",
    )


def _settle(argument: Argument, axis: int, size: int, sizes: dict[str, int]) -> str | None:
    """Check an axis that is a formula or may be larger. Returns a factor that is left partial."""
    dim = argument.dims[axis]
    if sizes.get(dim.name or "") == size:
        return None
    may_exceed = not argument.larger.isdisjoint(dim.names)
    unknown = [name for name in dim.names if name not in sizes]
    if len(unknown) > 1:
        raise InputError(f"nothing gives the factors of {dim}; give all but one an axis or a Size")
    if unknown:
        others = dim.times * prod(sizes[name] for name in dim.names if name in sizes)
        sizes[unknown[0]] = size if dim.name else max(size - dim.plus, 0) // max(others, 1)
    wanted = dim.size(sizes)
    if size < wanted or (size > wanted and not may_exceed):
        raise _misfit(argument, axis, size, f"{wanted} or more" if may_exceed else str(wanted))
    return unknown[0] if unknown and size > wanted else None


def _stretch(stretched: Sequence[tuple[Argument, Shape]], sizes: dict[str, int]) -> None:
    """Sizes that no other operand gives are those to which these broadcast together."""
    own: dict[str, list[Shape]] = {}
    for argument, shape in stretched:
        if any(name not in sizes for name in patterns.names_in(argument.dims)):
            own.setdefault(argument.role, []).append(shape)
    for argument, _ in sorted(stretched, key=lambda pair: pair[0].operand.broadcasts == "assigned"):
        if argument.role in own:
            whole = broadcast_shapes([(1,) * len(argument.dims), *own[argument.role]])
            for dim, size in zip(argument.dims[::-1], whole[::-1], strict=False):
                if dim.name:
                    sizes.setdefault(dim.name, size)
    for argument, shape in stretched:
        whole = tuple(dim.size(sizes) for dim in argument.dims)
        spare = len(shape) - len(whole) if argument.operand.broadcasts == "assigned" else 0
        if not stretches(shape, (1,) * spare + whole):
            raise CaseError(
                "args",
                f"{argument.role} {list(shape)} does not broadcast to {list(whole)}; reshape it",
            )


def _check_rest(
    signature: OpSignature, axes: NamedAxes, shapes: Sequence[Shape], attrs: Attrs
) -> None:
    for name, attribute in signature.bounded.items():
        if attrs[name] is not None:
            last = spare(axes, shapes, attribute.of)
            last = last if isinstance(attribute, Start) else axes.sizes[attribute.of] - 1
            if not 0 <= attrs[name] <= last:
                raise CaseError(name, f"is {attrs[name]}; stay within 0 to {last}")
    for relation in signature.relations:
        if not axes.holds(relation):
            sides = f"{axes.count(relation.less)} and {axes.count(relation.more)}"
            raise CaseError("args", f"the op needs {relation.text}, and they are {sides}")


def spare(axes: NamedAxes, shapes: Sequence[Shape], name: str) -> int:
    """By how much the operands that may be larger than a size exceed it."""
    dim = Dim((name,))
    pairs = zip(axes.arguments, shapes, strict=True)
    longer = (shape[one.dims.index(dim)] for one, shape in pairs if name in one.larger)
    return min(longer, default=axes.sizes[name]) - axes.sizes[name]
