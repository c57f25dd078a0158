"""The cases of a campaign, in numbered batches. No clock and no global state decides any of them.

Time is shared out by a cost model: every size class gets a fixed share of the work, so a class
comes up the less often the more it costs. A batch is a few rounds, and each round switches some
features off (swarm testing), since one feature can mask the bug that another would show.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from typing import Any, Literal, NamedTuple

from strideproof.models.ir.case import Case, computes
from strideproof.models.ir.dtypes import INEXACT, REALS, itemsize
from strideproof.models.ir.errors import CaseError, ReferenceRefuses
from strideproof.strategies import nearby, weights
from strideproof.strategies.choose import Choose, Seeded, seed_of
from strideproof.strategies.domain import EVERYTHING, Domain, EmptyDomain
from strideproof.strategies.draw import machines, one_op, op_shapes
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.weights import DrawKind, TargetKind

Engine = Literal["hypothesis", "random"]


@dataclass(frozen=True, slots=True)
class Source:
    """All that the stream depends on.

    `audience` says what the targets are: the built-in models, functions of one op, or programs
    that take whole graphs. `steering` weighs coverage tags, 1 being neutral. `fills` is for a
    target that compiles: it gets that many cases in a row of each structure. A small case is
    followed by up to so many with its values in other `layouts`.
    """

    seed: int
    domain: Domain = EVERYTHING
    audience: TargetKind = "op"
    steering: Mapping[str, float] = field(default_factory=dict)
    fills: int | None = None
    engine: Engine = "hypothesis"
    layouts: int = 0
    small: bool = False


class SizeClass(NamedTuple):
    """Each draw gives `structures` structures, two for each set of extents, and each of those
    `fills` cases. A draw of an `aimed` generator only gets other values."""

    most_elems: int
    share: float
    first_batch: int
    structures: int
    fills: int = 1
    aimed: bool = False


# Each bound lies half an octave above a power of two, so that the class can cross it.
SIZE_CLASSES = (
    SizeClass(48, 0.06, 0, 8),
    SizeClass(192, 0.11, 0, 8),
    SizeClass(1536, 0.21, 0, 8),
    SizeClass(6144, 0.16, 0, 8),
    SizeClass(24_576, 0.11, 1, 6),
    SizeClass(98_304, 0.15, 1, 4),
    SizeClass(393_216, 0.14, 2, 2),
    SizeClass(1_572_864, 0.06, 6, 1),
)
# Costs count elements. Running a case at all costs as much as this many.
_CASE_COST = 30_000
_COMPILE_COST = 2_000_000
_BATCH_COST = {"op": 5_000_000, "graphs": 4_000_000, "models": 2_000_000}
BATCH_CASES = 256
_ROUND_DRAWS = 5
_CHEAP_ELEMS, _MOST_RELAID_ELEMS = 2048, 8192
_MOST_IDLE_ROUNDS = 60
# Now and then one tensor is longer than a float32 can count.
_FAR_ELEMS, _FAR_EVERY_BATCHES = 3 << 23, 64


def cases(source: Source, start: int = 0) -> Iterator[Case]:
    """Every batch from `start` on, without end."""
    for number in count(start):
        yield from batch(source, number)


def batch(source: Source, number: int) -> Iterator[Case]:
    """The cases of one batch. Raises `EmptyDomain` if no case fits the domain."""
    choose = Seeded(source.seed, number)
    yield from islice(_rounds(choose, source, number), BATCH_CASES - 1)
    if number % _FAR_EVERY_BATCHES == _FAR_EVERY_BATCHES // 2 and source.audience != "models":
        yield from _far(choose, source.domain)


def _rounds(choose: Choose, source: Source, number: int) -> Iterator[Case]:
    entries = weights.entries(source.domain, source.audience, source.steering)
    classes = _size_classes(source, number)
    engine = _by_hypothesis if source.engine == "hypothesis" else _by_prng
    generator = partial(_draft, entries, classes, source.audience == "models")
    budget, spent, idle = _BATCH_COST[source.audience], 0, 0
    made = 0
    while spent < budget and made < BATCH_CASES // 2:  # else much of a round would be cut off
        domain = swarm(choose, source.domain, source.steering) if idle % 2 == 0 else source.domain
        draws = 1 if source.fills else 2 if source.layouts else _ROUND_DRAWS
        idle += 1
        for size, drawn in engine(generator, domain, draws, choose.integer(0, 1 << 62)):
            if isinstance(drawn, CaseError):
                if idle > _MOST_IDLE_ROUNDS:
                    raise drawn
                continue
            for case in _varied(choose, source, domain, size, drawn):
                spent, idle = spent + _CASE_COST + case.elements, 0
                others = list(nearby.in_other_layouts(choose, domain, case, _relaid(source, case)))
                made += len(others)
                yield from (case, *others)
        if idle > 2 * _MOST_IDLE_ROUNDS:
            raise EmptyDomain("domain", "admits no case that can be built; widen it")
        if source.fills and not idle:
            spent += _BATCH_COST[source.audience] // 4


def _relaid(source: Source, case: Case) -> int:
    """In how many other layouts the case runs: the fewer, the more its elements cost a target."""
    elems = max(case.elements, _CHEAP_ELEMS, *(one.size for one in case.inputs.values()))
    return source.layouts * _CHEAP_ELEMS // elems if elems <= _MOST_RELAID_ELEMS else 0


def small_cases(source: Source, number: int) -> Iterator[Case]:
    """Cases that are cheap to run and unlike each other, without end."""
    source = replace(
        source, seed=seed_of(source.seed, number), engine="random", layouts=0, small=True
    )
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


_Draft = tuple[SizeClass, Case | CaseError]
_Generator = Callable[[Choose, Domain], _Draft]


def _draft(
    entries: Sequence[tuple[DrawKind, float]],
    classes: Sequence[tuple[SizeClass, float]],
    on_machine: bool,
    choose: Choose,
    domain: Domain,
) -> _Draft:
    """A case from one of the generators behind the public strategies."""
    (op, generator), size = choose.weighted(entries), choose.weighted(classes)
    try:
        if generator is None:
            assert op is not None
            return size, one_op.single(choose, domain, op, size.most_elems, on_machine)
        floor = min(domain.min_size ** max(1, min(domain.ranks)), domain.max_elements)
        room, reals = max(size.most_elems, floor), domain.dtypes_among(REALS)
        case = generator(choose, replace(domain, max_elements=room, dtypes=reals))
        return size._replace(aimed=True), case
    except (EmptyDomain, ReferenceRefuses) as error:
        return size, error


def _by_prng(generator: _Generator, domain: Domain, count: int, seed: int) -> Iterator[_Draft]:
    choose = Seeded(seed)
    return (generator(choose, domain) for _ in range(count))


def _by_hypothesis(generator: _Generator, domain: Domain, count: int, seed: int) -> list[_Draft]:
    """One short run of `@given`. Its first example is always the simplest, and is passed over."""
    import hypothesis

    from strideproof.strategies.public import drawn_by

    drafts: list[_Draft | None] = []

    def unless_simplest(choose: Choose, domain: Domain) -> _Draft | None:
        return generator(choose, domain) if choose.seed() else None

    def collect(draft: _Draft | None) -> None:
        drafts.append(draft)

    settings = hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count + 1,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
        derandomize=False,
    )
    # Not as decorators, since each run parses the test's source.
    test = hypothesis.given(drawn_by(unless_simplest, domain))(collect)
    hypothesis.seed(seed)(settings(test))()
    return list(filter(None, drafts))


def _varied(
    choose: Choose, source: Source, domain: Domain, size: SizeClass, drawn: Case
) -> Iterator[Case]:
    """The cases that come of one draw, those of one structure in a row."""
    if size.aimed:
        drawn = replace(drawn, machine=machines.roomy(drawn.machine, drawn.elements))
        if not source.domain.admits(drawn):
            return
    yield drawn
    reshapes = not size.aimed and drawn.nodes[0].family == "indexed" and size.fills == 1
    case = drawn
    for turn in range(1, size.structures if reshapes else size.fills * min(2, size.structures)):
        with suppress(EmptyDomain, ReferenceRefuses):  # a structure may have no valid values
            blank = _reshaped(choose, domain, case, size.most_elems, turn) if reshapes else case
            case = refill(choose, domain, blank)
            if not size.aimed or source.domain.admits(case):
                yield case


def _reshaped(choose: Choose, domain: Domain, case: Case, most_elems: int, turn: int) -> Case:
    """Other dtypes, layouts and options. By turns also other extents, or other ranks and axes."""
    (node,) = case.nodes
    if turn % 2 and len(case.inputs) == len(node.args):
        problem = op_shapes.sibling(choose, domain, node, case.axes(node))
    elif choose.chance(0.35):
        problem = op_shapes.other_extents(choose, domain, node, case.axes(node), most_elems)
    else:
        problem = op_shapes.problem(choose, domain, node.op, most_elems)
    return one_op.with_layouts(choose, domain, problem, most_elems)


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
