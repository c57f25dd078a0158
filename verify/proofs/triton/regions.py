"""The memory behind a tensor: which offsets lie in it, and what is known of its contents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import permutations
from math import prod
from typing import Any, NamedTuple

from strideproof.models.address.domain import Bool, Int, both, either, implies, maximum
from strideproof.verify.proofs.symbolic.hints import atoms_of, divided
from strideproof.verify.proofs.triton.kinds import OpenDtype
from strideproof.verify.proofs.triton.run import WrapperPath

Ints = tuple[Int, ...]
Guard = tuple[Bool, ...]
# The element at coordinates that are in range wherever the guard holds. None if it is not known.
Element = Callable[[Ints, Guard], Any]


def packed_strides(shape: Sequence[Int]) -> Ints:
    """As in PyTorch, where an empty axis counts as 1."""
    return tuple(prod(maximum(n, 1) for n in shape[d + 1 :]) for d in range(len(shape)))


def is_packed(shape: Sequence[Int], strides: Sequence[Int]) -> Bool:
    steps = zip(shape, strides, packed_strides(shape), strict=True)
    in_order = both(*(either(size == 1, stride == wanted) for size, stride, wanted in steps))
    return either(in_order, *(size == 0 for size in shape))


def is_dense(shape: Sequence[Int], strides: Sequence[Int]) -> Bool:
    """Whether it is packed once its axes are reordered."""
    orders = permutations(range(len(shape)))
    return either(*(is_packed([shape[d] for d in o], [strides[d] for d in o]) for o in orders))


def unravelled(path: WrapperPath, flat: Int, shape: Sequence[Int]) -> Ints:
    coordinates = []
    for size in reversed(shape[1:]):
        flat, rest = path.divide_by_nonzero(flat, size)
        coordinates.append(rest)
    return (flat, *reversed(coordinates))[: len(shape)]


@dataclass(eq=False)
class Contents:
    """Shared by all that may be one storage. Once it `is_changed`, nothing is known of it."""

    is_changed: bool = False
    is_read: bool = False


class Explanation(NamedTuple):
    """Where `condition` holds, an offset is that of an element, which is at `coordinates()`."""

    condition: Bool
    coordinates: Callable[[], Ints] | None


@dataclass(eq=False)
class Region:
    """The elements of an operand, or of a tensor that the wrapper made. Offsets count from the
    first. Each stride is an atom of its own, unless all are `packed_strides`.

    Where `dense` holds it has no gaps, and where `packed` does it is row-major too. What `element`
    gives hangs on the coordinates only if it `is_positional`. `start` is its place in its storage.
    """

    path: WrapperPath
    name: str
    shape: Ints
    strides: Ints
    packed: Bool
    dense: Bool
    element: Element | None = None
    is_positional: bool = False
    contents: Contents = field(default_factory=Contents)
    start: Int = 0

    @property
    def has_own_strides(self) -> bool:
        pairs = zip(self.strides, packed_strides(self.shape), strict=True)
        return any((a == b) is not True for a, b in pairs)

    def _within(self, coordinates: Sequence[Int], axes: Sequence[int]) -> Bool:
        return both(*(both(coordinates[d] >= 0, coordinates[d] < self.shape[d]) for d in axes))

    def _coefficients(self, offset: Int) -> tuple[list[Int], Int]:
        """The offset as a multiple of each stride, and the rest."""
        rest, found = self.path.lift(offset), []
        for stride in self.strides:
            whole, rest = divided(rest, self.path.lift(stride))
            found.append(self.path.term(whole))
        return found, self.path.term(rest)

    def explanations(self, offset: Int) -> Iterator[Explanation]:
        """Ways to show that an offset is an element's, the likeliest first."""
        rank, flat = len(self.shape), both(offset >= 0, offset < prod(self.shape))
        if not self.has_own_strides:
            yield Explanation(flat, lambda: unravelled(self.path, offset, self.shape))
            return
        found, rest = self._coefficients(offset)
        named = [d for d in range(rank) if (found[d] == 0) is not True]
        first = rank if (rest == 0) is True else max(named, default=-1) + 1
        for lead in (first, *(d for d in range(rank, -1, -1) if d != first)):
            yield self._with_packed_tail(found, rest, lead)
        for axis in range(rank - 1):
            moved = (*found[:axis], found[axis] + rest, *found[axis + 1 :])
            condition = both(self.strides[axis] == 1, self._within(moved, range(rank)))
            yield Explanation(condition, partial(tuple, moved))
        yield Explanation(both(self.dense, flat), None)

    def _with_packed_tail(self, found: Sequence[Int], rest: Int, lead: int) -> Explanation:
        """The first `lead` axes are reached by their strides, and the others as one packed axis."""
        shape, strides = self.shape[lead:], self.strides[lead:]
        steps = list(zip(found[lead:], strides, packed_strides(shape), strict=True))
        inner = rest + sum(times * wanted for times, _, wanted in steps)
        condition = both(
            self._within(found, range(lead)),
            either(self.packed, is_packed(shape, strides)),
            *(either(times == 0, stride == wanted) for times, stride, wanted in steps),
            inner >= 0,
            inner < prod(shape),
        )
        return Explanation(condition, lambda: (*found[:lead], *unravelled(self.path, inner, shape)))

    def read(self, offset: Int, guard: Guard) -> Any:
        """The element at an offset that is in bounds wherever the guard holds, if it is known."""
        if self.element is None or self.contents.is_changed:
            return None
        path, element = self.path, self.element
        self.contents.is_read = True
        if self.is_positional and (found := self._coordinates(offset, guard)) is not None:
            return element(found, guard)
        somewhere = path.once(
            (self, path.lift(offset)), lambda: tuple(path.below("at", n) for n in self.shape)
        )
        return element(somewhere, (prod(self.shape) > 0,))

    def _coordinates(self, offset: Int, guard: Guard) -> Ints | None:
        found, rest = self._coefficients(offset)
        if not self.has_own_strides or self.packed is True:
            found, rest = self._by_sizes(found, rest)
        if self.path.holds(guard, both(rest == 0, self._within(found, range(len(found))))):
            return tuple(found)
        for condition, coordinates in self.explanations(offset):
            if coordinates and self.path.holds(guard, condition):
                return coordinates()
        return None

    def _by_sizes(self, found: list[Int], rest: Int) -> tuple[list[Int], Int]:
        """In a packed region, what is left of an offset may be a multiple of the sizes."""
        left = self.path.lift(rest)
        for d, stride in enumerate(packed_strides(self.shape)):
            whole, left = divided(left, self.path.lift(stride))
            found[d] += self.path.term(whole)
        return found, self.path.term(left)


def packed_region(path: WrapperPath, name: str, shape: Sequence[Int], **rest: Any) -> Region:
    return Region(path, name, tuple(shape), packed_strides(shape), True, True, **rest)


def open_region(
    path: WrapperPath, name: str, shape: Sequence[Int], packed: Bool, dense: Bool, **rest: Any
) -> Region:
    """One whose strides PyTorch chooses. Even in a packed one, an axis of size 1 may have any."""
    strides = []
    for size, wanted in zip(shape, packed_strides(shape), strict=True):
        stride, atom = path.atom("stride", (0, (1 << 48) - 1))
        real = both(size > 1, prod(shape) > 0, prod(shape) <= 1 << 48, wanted < 1 << 48)
        atom.facts.append(implies(both(real, packed), stride == wanted))
        if packed is not True:
            bounded = both(stride >= 1, stride * size <= prod(shape))
            atom.facts.append(implies(both(real, dense), bounded))
        strides.append(stride)
    return Region(path, name, tuple(shape), tuple(strides), packed, dense, **rest)


@dataclass(frozen=True, eq=False)
class RegionView:
    """A tensor: `offset` counts from the first element of its region."""

    region: Region
    dtype: OpenDtype
    shape: Ints
    strides: Ints
    offset: Int = 0

    @classmethod
    def whole(cls, region: Region, dtype: OpenDtype) -> "RegionView":
        return cls(region, dtype, region.shape, region.strides)

    @property
    def path(self) -> WrapperPath:
        return self.region.path

    @property
    def numel(self) -> Int:
        return prod(self.shape)

    @property
    def is_whole(self) -> bool:
        mine = (*self.shape, *self.strides, self.offset)
        its = (*self.region.shape, *self.region.strides, 0)
        return list(map(self.path.lift, mine)) == list(map(self.path.lift, its))

    @property
    def is_packed(self) -> Bool:
        if self.is_whole and self.region.packed is True:
            return True
        return is_packed(self.shape, self.strides)

    @property
    def has_plain_strides(self) -> bool:
        """Whether its strides follow from its sizes, and are not atoms of their own."""
        used = {atom for stride in self.strides for atom in atoms_of(self.path.lift(stride))}
        return not any(self.path.atoms[atom].name.startswith("stride") for atom in used)

    def at(self, coordinates: Ints, guard: Guard) -> Any:
        steps = (c * stride for c, stride in zip(coordinates, self.strides, strict=True))
        region = self.region
        if self.is_whole and region.element and not region.contents.is_changed:
            region.contents.is_read = True
            return region.element(coordinates, guard)
        return region.read(self.offset + sum(steps), guard)
