"""Ranks and sizes that sit where kernels change path.

A kernel sees a problem as a few extents (rows, row length, index count) and branches on each:
below or above a vector, a tile, the core count or an integer's range, with or without a tail.
So one or two extents are put on such an edge and the others stay small, which keeps cases cheap.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

from strideproof.models.ir.limits import MAX_RANK
from strideproof.models.ir.tensor import Shape
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain

_RANK_WEIGHTS = {0: 1.0, 1: 6.0, 2: 9.0, 3: 6.0, 4: 3.0, 5: 1.6, 6: 1.0}
_HIGH_RANK_WEIGHT = 0.6
_LEAST_SIZES = (1, 2, 1, 2, 1, 3)
# What the axes that do not grow are drawn from, with the odds in a small and in a large case.
_SMALL_SIZES = (
    ((2, 3, 1, 4, 2, 3, 5, 1, 6, 7, 8, 4), 5, 2),
    ((2, 3, 2, 4, 3, 2, 5), 4, 2),  # no axis can be squeezed away
    (_LEAST_SIZES, 2, 4),
    ((8, 4, 16, 2, 32, 64), 1, 1.5),  # every axis is aligned, as in most real models
    ((3, 5, 7, 9, 13, 17, 33), 0.7, 0.7),
    ((1,), 1.5, 2),  # all the room goes to the grown axes
)
_LARGE_ELEMS = 10_000
_SMALL_BUDGETS_ELEMS = (32, 128, 128, 512, 512, 2048)
_ANCHORS = (("power", 9), ("multiple", 5), ("anywhere", 5), ("decimal", 1))
_NUDGES = (("on", 7), ("next", 5), ("previous", 3), ("tail", 4), ("short", 1))
_GROWN_COUNTS = (((1, 11), (2, 7), (3, 1)), ((1, 9), (2, 9), (3, 2)))  # small, large

Axes = Sequence[int]


def rank(
    choose: Choose, domain: Domain, least: int = 0, most: int = MAX_RANK, *, elements: int = 0
) -> int:
    """For a case of many `elements` mostly a low rank, as tuned kernels merge the other axes."""
    return choose.weighted(_rank_odds(domain, least, most, elements > _LARGE_ELEMS))


@lru_cache(maxsize=16)
def _rank_odds(domain: Domain, least: int, most: int, large: bool) -> list[tuple[int, float]]:
    odds = [
        (r, _RANK_WEIGHTS.get(r, _HIGH_RANK_WEIGHT) * (0.3 if large and not 1 <= r <= 3 else 1))
        for r in domain.ranks_within(least, most)
        if domain.min_size**r <= domain.max_elements
    ]
    if not odds:
        raise EmptyDomain("max_elements", "is below the smallest tensor allowed; raise it")
    return odds


def written_axis(choose: Choose, domain: Domain, axis: int, rank: int) -> int:
    """The axis as a case spells it: at times counted from the end."""
    return axis - rank if domain.negative_axes and choose.chance(0.3) else axis


def budget(choose: Choose, domain: Domain) -> int:
    """An element count for a case that is cheap on any target."""
    return min(domain.max_elements, choose.pick(_SMALL_BUDGETS_ELEMS))


def size(choose: Choose, domain: Domain, most: int | None = None, least: int = 1) -> int:
    """One size from `least` to `most`: a small one, or else one on an edge."""
    least = max(least, domain.min_size)
    most = max(least, min(budget(choose, domain) if most is None else most, domain.max_size))
    if most <= 8 or not choose.chance(0.6):
        return choose.integer(least, max(least, min(most, 8)))
    return edge(choose, domain, least, most)


def edge(choose: Choose, domain: Domain, least: int, most: int, *, top: bool = False) -> int:
    """A number on or beside a likely threshold. Octaves are equally likely, or the `top` two."""
    highest = max(most, 1).bit_length() - 1
    lowest = min(highest, max(2, least.bit_length() - 1, highest - 1 if top else 0))
    power = 1 << choose.integer(lowest, highest)
    own = [unit for unit in _own_units(domain) if unit <= most]
    kind = "own" if own and choose.chance(0.5) else choose.weighted(_ANCHORS)
    if kind == "own":
        unit = choose.pick(own)
        anchor = unit * choose.integer(1, min(most // unit, choose.pick((2, 4, 9))))
    elif kind == "power":
        anchor = power
    elif kind == "multiple":  # such as 24, 40, 48, 56 or 768: core counts and model widths
        anchor = power + (power >> 3) * choose.pick((4, 2, 4, 6, 1, 3, 5, 7))
    elif kind == "decimal":
        anchor = 10 ** (len(str(power)) - 1) * choose.pick((1, 2, 5))
    else:
        anchor = choose.integer(power, 2 * power - 1)
    number = anchor + _nudge(choose, anchor)
    if number > most:
        number = power + 1 if power < most else most
    return max(least, number)


def between(choose: Choose, low: int, high: int, reach: int | None = None) -> int:
    """A number of this range: mostly near 0, and never further from there than `reach`."""
    centre = min(max(0, low), high)
    far = choose.pick((4, 4, 64, high - low if reach is None else reach))
    low, high = max(low, centre - far), min(high, centre + far)
    return choose.pick((choose.integer(low, high), choose.integer(low, high), low, high))


def _own_units(domain: Domain) -> list[int]:
    waves = [tile * cores for tile in domain.tiles for cores in domain.cores]
    return [*domain.tiles, *domain.cores, *waves]


def _nudge(choose: Choose, anchor: int) -> int:
    kind = choose.weighted(_NUDGES)
    if kind in ("tail", "short"):
        distance = choose.integer(2, max(2, min(anchor // 2, choose.pick((7, 63)))))
        return distance if kind == "tail" else -distance
    return {"on": 0, "next": 1, "previous": -1}[kind]


def shape(
    choose: Choose, domain: Domain, rank: int, most_elems: int | None = None, least: int = 1
) -> Shape:
    """A shape of at most `most_elems` elements, unless sizes of `least` already make more."""
    axes = range(rank)
    groups = [[axis] for axis in axes] + [list(axes)]
    return tuple(extents(choose, domain, rank, [axes], groups, most_elems, least=least))


def extents(
    choose: Choose,
    domain: Domain,
    count: int,
    tensors: Sequence[Axes],
    groups: Sequence[Axes],
    most_elems: int | None = None,
    *,
    least: int = 1,
    twins: Axes = (),
    lone: bool = False,
) -> list[int]:
    """Sizes for `count` axes, none of them empty.

    Each of `tensors` lists the axes whose product must stay within `most_elems`. Each of `groups`
    lists axes that a kernel would merge into one extent. `twins` are two axes worth making equal.
    With `lone`, one group takes all the room, and the other axes are as short as can be.
    """
    least = max(least, domain.min_size, 1)
    if any(max(domain.min_size, 1) ** len(axes) > domain.max_elements for axes in tensors):
        raise EmptyDomain("max_elements", "is below the smallest case allowed; raise it")
    most_elems = min(domain.max_elements, most_elems or budget(choose, domain))
    sizes = [least] * count

    def room(axes: Axes) -> int:
        """The greatest product that these axes may have, with the others as they are."""
        holders = (tensor for tensor in tensors if any(axis in tensor for axis in axes))
        others = (prod(sizes[a] for a in tensor if a not in axes) for tensor in holders)
        return most_elems // max(others, default=1)

    def offer(axis: int, wanted: int) -> None:
        if least <= wanted <= min(domain.max_size, room((axis,))):
            sizes[axis] = wanted

    large = most_elems > _LARGE_ELEMS
    small = choose.weighted((pool, odds[large]) for pool, *odds in _SMALL_SIZES)
    small = _LEAST_SIZES if lone else small
    start = choose.integer(0, max(count - 1, 0))
    for axis in range(count):
        offer((start + axis) % count, least - 1 + choose.pick(small))
    grows = choose.chance(_growth(most_elems) + (small == (1,)) / 2)
    grown = 1 if lone else choose.weighted(_GROWN_COUNTS[large]) if grows else 0
    chosen = _apart(choose, groups, grown)
    balanced = len(chosen) > 1 and choose.chance(0.8 if large else 0.5)
    for at, axes in enumerate(chosen):
        if len(axes) > 1 and (least > 1 or choose.chance(0.4)):
            axes = (choose.pick(axes),)
        most, later = min(room(axes), domain.max_size), chosen[at + 1 :]
        rivals = sum(any(axes[0] in t and other[0] in t for t in tensors) for other in later)
        if balanced and rivals:  # leave the others their part: many rows, and long ones
            most = min(most, 3 << choose.integer(*_share_of_octaves(most, 1 + rivals)))
        if most > max(least, 4):
            top = balanced or lone or (not later and choose.chance(0.9 if large else 0.3))
            total = edge(choose, domain, least, most, top=top)
            for axis, part in zip(axes, _factors(choose, total, len(axes)), strict=True):
                sizes[axis] = part
    if (
        count > 1 and not lone and choose.chance(0.2)
    ):  # equal sizes pass checks that were meant for one axis
        one, other = twins if twins and choose.chance(0.6) else choose.shuffled(range(count))[:2]
        offer(other, sizes[one])
        offer(one, sizes[other])
    return sizes


def _apart(choose: Choose, groups: Sequence[Axes], count: int) -> list[Axes]:
    """Up to `count` of the groups, of which no two share an axis."""
    chosen: list[Axes] = []
    groups = [group for group in groups if group]
    while groups and len(chosen) < count:
        chosen.append(choose.pick(groups))
        groups = [group for group in groups if not set(group) & set(chosen[-1])]
    return chosen


def _share_of_octaves(most: int, sharers: int) -> tuple[int, int]:
    even = most.bit_length() // sharers
    return even * 2 // 3, even * 4 // 3


def rounded_down(choose: Choose, size: int) -> int:
    """A size of the same order on another edge: one less, aligned, or one past aligned."""
    unit = 1 << choose.integer(2, max(2, size.bit_length() - 1))
    aligned = size // unit * unit
    return min(size, choose.pick((aligned, aligned, aligned + 1, aligned - 1, size - 1)))


def _growth(most_elems: int) -> float:
    """How likely any extent is to grow. A large budget was granted in order to be used."""
    return 0.45 if most_elems <= 256 else 0.85 if most_elems <= 2048 else 1.0


def _factors(choose: Choose, total: int, parts: int) -> list[int]:
    """`parts` numbers with this product, so that only the merged extent is on the edge."""
    factors = [1] * parts
    if parts > 1:
        for prime in (2, 3, 5, 7, 11, 13):
            while total % prime == 0:
                total //= prime
                factors[choose.integer(0, parts - 1)] *= prime
    factors[choose.integer(0, parts - 1)] *= total
    return factors
