"""The cases of a campaign, in numbered batches. No clock and no global state decides any of them.

Time is shared out by a cost model: every size class gets a fixed share of the work, so a class
comes up the less often the more it costs. A batch is a few rounds, and each round switches some
features off (swarm testing), since one feature can mask the bug that another would show.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random
from typing import Any, Literal, NamedTuple

from strideproof.models.ir.case import Case, computes
from strideproof.models.ir.dtypes import INEXACT, REALS, itemsize
from strideproof.models.ir.errors import ReferenceRefuses
from strideproof.strategies import weights
from strideproof.strategies.choose import Choose, Packed, Seeded, seed_of
from strideproof.strategies.domain import EVERYTHING, Domain, EmptyDomain
from strideproof.strategies.draw import machines, one_op, op_shapes
from strideproof.strategies.draw.op_shapes import ShapeDraw
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.weights import Entry, TargetKind

Engine = Literal["hypothesis", "random"]


@dataclass(frozen=True, slots=True)
class Source:
    """All that the stream depends on.

    `audience` says what the targets are: the built-in models, functions of one op, or programs
    that take whole graphs. `steering` weighs coverage tags, 1 being neutral. `fills` is for a
    target that compiles: it gets that many cases in a row of each structure.
    """

    seed: int
    domain: Domain = EVERYTHING
    audience: TargetKind = "op"
    steering: Mapping[str, float] = field(default_factory=dict)
    fills: int | None = None
    engine: Engine = "hypothesis"
    small: bool = False


class SizeClass(NamedTuple):
    """Each draw of extents gives `structures` structures, and each of those `fills` cases."""

    most_elems: int
    share: float
    first_batch: int
    structures: int
    fills: int = 1


# Each bound lies half an octave above a power of two, so that the class can cross it.
SIZE_CLASSES = (
    SizeClass(48, 0.06, 0, 2),
    SizeClass(192, 0.11, 0, 2),
    SizeClass(1536, 0.21, 0, 2),
    SizeClass(6144, 0.16, 0, 2),
    SizeClass(24_576, 0.11, 1, 2),
    SizeClass(98_304, 0.15, 1, 2),
    SizeClass(393_216, 0.14, 2, 1),
    SizeClass(1_572_864, 0.06, 6, 1),
)
# Costs count elements. Running a case at all costs as much as this many.
_CASE_COST = 30_000
_COMPILE_COST = 2_000_000
_BATCH_COST = {"op": 5_000_000, "graphs": 4_000_000, "models": 2_000_000}
_ROUND_DRAWS = 6
_MOST_IDLE_ROUNDS = 60
# Now and then one tensor is longer than a float32 can count.
_FAR_ELEMS, _FAR_EVERY_BATCHES = 3 << 23, 64
_ENTROPY_BYTES = 8192


class _Order(NamedTuple):
    entry: Entry
    size: SizeClass


def cases(source: Source, start: int = 0) -> Iterator[Case]:
    """Every batch from `start` on, without end."""
    for number in count(start):
        yield from batch(source, number)


def batch(source: Source, number: int) -> Iterator[Case]:
    """The cases of one batch. Raises `EmptyDomain` if no case fits the domain."""
    choose = Seeded(source.seed, number)
    entries = weights.entries(source.domain, source.audience, source.steering)
    classes = _size_classes(source, number)
    engine = _by_hypothesis() if source.engine == "hypothesis" else _by_prng
    budget, spent, idle = _BATCH_COST[source.audience], 0, 0
    while spent < budget:
        domain = swarm(choose, source.domain, source.steering) if idle % 2 == 0 else source.domain
        orders = [
            _Order(choose.weighted(entries), choose.weighted(classes))
            for _ in range(1 if source.fills else _ROUND_DRAWS)
        ]
        drawn = engine([_job(domain, order) for order in orders], choose.integer(0, 1 << 62))
        idle += 1
        for order, one in zip(orders, drawn, strict=False):
            if isinstance(one, EmptyDomain):
                if idle > _MOST_IDLE_ROUNDS:
                    raise one
                continue
            try:
                for case in _built(choose, source, domain, order.size, one):
                    spent, idle = spent + _CASE_COST + case.elements, 0
                    yield case
            except (EmptyDomain, ReferenceRefuses):  # this structure has no valid values
                if idle > _MOST_IDLE_ROUNDS:
                    raise
        if idle > 2 * _MOST_IDLE_ROUNDS:
            raise EmptyDomain("domain", "admits no case that can be built; widen it")
        if source.fills and not idle:
            spent += _BATCH_COST[source.audience] // 4
    if number % _FAR_EVERY_BATCHES == _FAR_EVERY_BATCHES // 2 and source.audience != "models":
        yield from _far(choose, source.domain)


def small_cases(source: Source, number: int) -> Iterator[Case]:
    """Cases that are cheap to run and unlike each other, without end."""
    source = replace(source, seed=seed_of(source.seed, number), engine="random", small=True)
    return cases(source)


def swarm(choose: Choose, domain: Domain, steering: Mapping[str, float]) -> Domain:
    """The domain with some features off. Those that steering favours stay on more often."""

    def some(feature: str, options: Sequence[Any]) -> tuple[Any, ...]:
        if not choose.chance(0.6 if steering else 0.3):
            return tuple(options)
        odds = [steering.get(f"{feature}:{option}", 1.0) ** 2 for option in options]
        kept = [o for o, w in zip(options, odds, strict=True) if choose.chance(w / (w + 1))]
        return tuple(kept or options)

    # Most kernels take no other index, so a round without these would be declined whole.
    usual = [dtype for dtype in domain.index_dtypes if dtype in ("int32", "int64")]
    return replace(
        domain,
        dtypes=some("dtype", domain.dtypes),
        index_dtypes=(*some("index_dtype", domain.index_dtypes), *choose.shuffled(usual)[:1]),
        ranks=some("rank", domain.ranks),
        layouts=some("layout", domain.layouts),
        negative_indices=domain.negative_indices and choose.chance(0.8),
        duplicate_indices=domain.duplicate_indices and choose.chance(0.92),
        special_values=domain.special_values and choose.chance(0.8),
        partial_index=domain.partial_index and choose.chance(0.85),
    )


def _size_classes(source: Source, number: int) -> list[tuple[SizeClass, float]]:
    """Each class with its odds. Early batches are small, so that easy bugs come first."""
    domain = source.domain
    classes = list(SIZE_CLASSES)
    if domain.tiles:  # room for a few of the kernel's own tiles on each of its cores
        reach = 4 * max(domain.tiles) * max(domain.cores, default=1)
        classes.append(SizeClass(min(reach, classes[-1].most_elems * 4), 0.2, 1, 2))
    if source.small:
        classes = [size._replace(structures=1) for size in classes[:3]]
    weighted = []
    for size in classes:
        if size.first_batch <= number:
            size = size._replace(most_elems=min(size.most_elems, domain.max_elements))
            if source.fills:
                size = size._replace(structures=1, fills=source.fills)
            elif source.audience == "models":  # their paths hang on structure, and runs are dear
                size = size._replace(structures=1)
            cost = size.structures * size.fills * (_CASE_COST + size.most_elems)
            weighted.append((size, size.share / (cost + (_COMPILE_COST if source.fills else 0))))
    return weighted


_Draft = ShapeDraw | Case | EmptyDomain
_Job = Callable[[Choose], _Draft]


def _job(domain: Domain, order: _Order) -> _Job:
    (op, generator), most_elems = order.entry, order.size.most_elems

    def job(choose: Choose) -> _Draft:
        try:
            if generator is not None:
                floor = min(domain.min_size ** max(1, min(domain.ranks)), domain.max_elements)
                room, reals = max(most_elems, floor), domain.dtypes_among(REALS)
                return generator(choose, replace(domain, max_elements=room, dtypes=reals))
            assert op is not None
            return op_shapes.family(choose, domain, op, most_elems)
        except EmptyDomain as error:
            return error

    return job


def _by_prng(jobs: Sequence[_Job], seed: int) -> list[_Draft]:
    choose = Seeded(seed)
    return [job(choose) for job in jobs]


def _by_hypothesis() -> Callable[[Sequence[_Job], int], list[_Draft]]:
    """Hypothesis draws through `fuzz_one_input`, from bytes that the seed gives.

    Its own search is no function of the seed alone: it mixes in constants from whichever modules
    happen to be imported.
    """
    from hypothesis import given, settings, strategies

    pending: list[_Job] = []
    drafts: list[_Draft] = []

    @strategies.composite
    def round_of_drafts(draw: strategies.DrawFn) -> None:
        choose = Packed(draw)
        for job in pending:
            drafts.append(job(choose))

    @settings(database=None, deadline=None)
    @given(round_of_drafts())
    def collect(_: None) -> None:
        """The strategy has done the work."""

    fuzz_one_input = collect.hypothesis.fuzz_one_input  # type: ignore[attr-defined]

    def engine(jobs: Sequence[_Job], seed: int) -> list[_Draft]:
        pending[:], drafts[:] = jobs, ()
        fuzz_one_input(Random(seed_of(seed)).randbytes(_ENTROPY_BYTES))
        return drafts.copy()

    return engine


def _built(
    choose: Choose, source: Source, domain: Domain, size: SizeClass, draft: ShapeDraw | Case
) -> Iterator[Case]:
    """The cases that come of one draw, those of one structure in a row."""
    if isinstance(draft, Case):
        if not source.domain.admits(draft):
            return
        draft = replace(draft, machine=machines.roomy(draft.machine, draft.elements))
        yield draft
        for _ in range(size.structures * size.fills - 1):
            case = refill(choose, domain, draft)
            if source.domain.admits(case):
                yield case
        return
    for _ in range(size.structures):
        blank = one_op.with_layouts(choose, domain, draft(choose), size.most_elems)
        if source.audience == "models":
            blank = replace(blank, machine=machines.machine(choose, domain, blank.elements))
        for _ in range(size.fills):
            yield refill(choose, domain, blank)


def _far(choose: Choose, domain: Domain) -> Iterator[Case]:
    """A few indices into one very long tensor, of the narrowest dtype allowed."""
    narrowest = min(map(itemsize, domain.dtypes))
    dtypes = tuple(dtype for dtype in domain.dtypes if itemsize(dtype) == narrowest)
    domain = replace(domain, dtypes=dtypes, layouts=("contiguous",))
    most_elems = min(_FAR_ELEMS, domain.max_elements)
    try:
        domain = replace(domain, index_dtypes=domain.index_dtypes_among(("int32", "int64")))
        near = op_shapes.problem(choose, domain, choose.pick(domain.ops), 16)
        far = op_shapes.lengthened(domain, near, choose.integer(most_elems * 3 // 4, most_elems))
        blank = one_op.with_layouts(choose, domain, far)
        too_dear_to_judge = computes(blank.nodes[0]) and blank.types["y"].dtype in INEXACT
        if not too_dear_to_judge:
            yield refill(choose, domain, blank)
    except (EmptyDomain, ReferenceRefuses):
        return
