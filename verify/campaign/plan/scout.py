"""A search on an operator's tiling alone, for the cases that are worth a run of its kernel.

A tiling needs shapes and no values, so a probe of any size costs a fraction of a small case. Each
generation varies the probes that took rare paths, mostly so as to turn a comparison that has gone
one way so far. The kernel then gets one cheap probe for each path, and for each kind of plan.
A few more lie on the edges of a path, or are long enough for a core to use its buffers again.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.settings import Machine
from strideproof.strategies import thresholds
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw.refill import refill
from strideproof.verify.campaign.plan import edges
from strideproof.verify.campaign.plan.probe_variants import ProbeVariants, plain
from strideproof.verify.campaign.plan.probes import Probe, Probes, Takers, Tiling, largest
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.reach import CODE_TAGS, KEY

_GENERATIONS, _DEAR_GENERATIONS, _PROBES = 16, 3, 24
_FRESH_SHARE = 0.08
_MOST_CASES = 96
_USUAL_ELEMS = 1 << 15  # larger cases run the less often the more they cost
_NEWS_ELEMS = 3 << 20  # in all, for those that reach new code
_NEWS_WEIGHT, _KEY_WEIGHT = 4, 4
_LONG_PROBES, _LONG_CASES, _MOST_LONG_ELEMS = 32, 5, 1 << 20
_EDGE_SEARCHES, _EDGE_ELEMS = 16, 1 << 20


class Scout:
    """It keeps what it has learned from one call of `cases` to the next."""

    def __init__(self, tiling: Tiling, domain: Domain, chip: FolderOptions) -> None:
        self._tiling, self._domain, self._chip = tiling, domain, chip
        self._is_dear = any(indexed_op(op).typed_by_reference for op in domain.ops)  # probes run it
        self._probes = Probes()
        self._known: set[str] = set()
        self._aimed: Counter[int] = Counter()
        self._offered: Counter[Hashable] = Counter()

    def learn(self, reached: Iterable[str]) -> None:
        """The tags that cases have reached with the kernel."""
        self._known.update(tag for tag in reached if tag.startswith(CODE_TAGS))

    def cases(self, choose: Choose, parents: Sequence[Case], usual: Domain) -> Iterator[Case]:
        """The most promising come first. Only for a new key does one leave the `usual` domain."""
        variants = ProbeVariants(choose, self._domain, usual, self._chip, self._probes, self._aimed)
        drafts = [one for one in parents if one.only_node and one.only_node.family == "indexed"]
        for _ in range(_DEAR_GENERATIONS if self._is_dear else _GENERATIONS):
            rare = self._rare()
            for _ in range(_PROBES):
                with suppress(CaseError, BrokenReference):
                    if rare and not choose.chance(_FRESH_SHARE):
                        drafts.append(variants.varied(choose.weighted(rare).cheap(choose, 2)))
                    else:
                        drafts.append(variants.fresh())
            self._probes.ask(choose, self._tiling, drafts)
            drafts = []
        on_edges = [] if self._is_dear else self._on_edges(choose, usual)
        chosen = [self._widened(choose, one) for one in self._chosen(choose, usual)]
        news = max(_LONG_CASES, sum(map(self._is_new_key, self._probes.paths)))
        chosen[news:news] = [*self._long(choose, usual), *on_edges]
        for case in chosen:
            with suppress(CaseError, BrokenReference):
                made = refill(choose, self._domain, case)
                if any(case is one for one in on_edges):
                    made = edges.at_the_ends(self._domain, made)
                yield from [made] * self._domain.admits(made)

    def _is_news(self, path: Hashable) -> bool:
        if isinstance(path, int):
            return self._offered[path] < 2
        return isinstance(path, str) and path not in self._known

    def _is_new_key(self, path: Hashable) -> bool:
        return _is_key(path) and path not in self._known

    def _rare(self) -> list[tuple[Takers, float]]:
        """The odds of being varied. Paths that the same probes took count as one."""
        odds: dict[tuple[Probe, int], tuple[Takers, float]] = {}
        for path, takers in self._probes.paths.items():
            weight = _NEWS_WEIGHT ** self._is_news(path) * _KEY_WEIGHT ** _is_key(path)
            alike, entry = (takers.smallest, takers.count), (takers, weight / takers.count)
            odds[alike] = max(entry, odds.get(alike, entry), key=lambda one: one[1])
        return list(odds.values())

    def _on_edges(self, choose: Choose, usual: Domain) -> list[Case]:
        """Keys and branches take turns, the keys first and most often, each with all its axes."""
        most = self._domain.max_elements if choose.chance(0.15) else _EDGE_ELEMS
        domain = replace(plain(self._domain), max_elements=min(self._domain.max_elements, most))
        searches: list[edges.Search] = []

        def turn(path: Hashable) -> tuple[float, int]:
            done = self._offered["edges", path]
            return done / _KEY_WEIGHT ** _is_key(path) - _is_key(path) / 2, self._probes.count(path)

        branches = (one for one in self._probes.paths if _is_key(one) or isinstance(one, tuple))
        for path in sorted(branches, key=turn):
            probe = self._probes.paths[path].cheap(choose, 2)
            if len(searches) >= _EDGE_SEARCHES:
                break
            if _is_typed_as(usual, probe.case) and probe.is_plain:
                self._offered["edges", path] += 1
                sizes = choose.shuffled(thresholds.free_sizes(probe.case).items())
                searches += [
                    edges.edge(domain, probe, path, name, upward)
                    for name, size in sizes[: _EDGE_SEARCHES // 4]
                    for upward in (True, False)[: 1 + (size > 1)]
                ]
        found = edges.side_by_side(searches, partial(self._probes.ask, choose, self._tiling))
        cases, room = [], _EDGE_ELEMS
        for probe in choose.shuffled(dict.fromkeys(found)):
            if choose.chance(room / (probe.elements + 1)):
                cases.append(probe.case)
                room -= probe.elements
        return cases

    def _widened(self, choose: Choose, probe: Probe) -> Case:
        """A dear path is seldom run twice, and an axis of size 1 would hide its wrong offsets."""
        case, domain = probe.case, plain(self._domain)
        sizes = thresholds.free_sizes(case) if probe.elements > _USUAL_ELEMS else {}
        for name in (name for name, size in sizes.items() if size == 1):
            with suppress(CaseError, BrokenReference):
                wider = thresholds.resized(choose, domain, case, {name: 3})
                wider = replace(wider, machine=case.machine)
                if largest(wider) <= probe.elements:
                    before, after = self._tiling([case, wider])
                    case = wider if before.reached <= after.reached else case
        return case

    def _long(self, choose: Choose, usual: Domain) -> list[Case]:
        """Each with other keys or another long axis. Few cores and a small UB keep them cheap."""
        chip, rare, drafts = self._chip, self._rare(), []
        domain = replace(plain(usual), max_elements=min(usual.max_elements, _MOST_LONG_ELEMS))
        for _ in range(_LONG_PROBES if rare else 0):
            case = choose.weighted(rare).cheap(choose, 2).case
            roomy = min(chip.least_ub_bytes + (32 << 10), chip.ub_bytes)
            machine = Machine(choose.pick((1, 2)), choose.pick((roomy, chip.ub_bytes)))
            size_bytes = machine.cores * machine.ub_bytes * choose.pick((2, 3, 4)) // 2
            for name in choose.shuffled(thresholds.free_sizes(case))[:1]:
                with suppress(CaseError, BrokenReference):
                    moved = thresholds.filling(choose, case, name, size_bytes)
                    made = thresholds.resized(choose, domain, case, moved)
                    drafts.append((name.partition(".")[0], replace(made, machine=machine)))
        probes = self._probes.ask(choose, self._tiling, [case for _, case in drafts])
        kinds = {
            (name, *filter(_is_key, probe.paths)): case
            for (name, case), probe in zip(drafts, probes, strict=True)
            if probe.paths
        }
        return choose.shuffled(kinds.values())[:_LONG_CASES]

    def _rank(self, path: Hashable) -> tuple[bool, bool, bool, int, int]:
        """What is suspect, then new keys, then other new code, and the rarer the sooner."""
        return (
            not self._is_news(path),
            not isinstance(path, int),
            not _is_key(path),
            self._offered[path],
            self._probes.count(path),
        )

    def _chosen(self, choose: Choose, usual: Domain) -> Iterator[Probe]:
        probes, offered = self._probes, self._offered
        wanted = [(path, probes.paths[path]) for path in sorted(probes.paths, key=self._rank)]
        wanted += [(("failure", site), takers) for site, takers in probes.failures.items()]
        plans = [(("plan", sign), takers) for sign, takers in choose.shuffled(probes.plans.items())]
        wanted += sorted(plans, key=lambda one: offered[one[0]])
        taken: set[Probe] = set()
        covered: set[Hashable] = set()
        room = _NEWS_ELEMS
        for path, takers in wanted:
            if len(taken) == _MOST_CASES:
                return
            if path in covered or not taken.isdisjoint(takers.held):
                continue
            is_news = self._is_news(path)
            some = [takers.cheap(choose, 8 if is_news else 3), *takers.held]
            typed = (one for one in some if _is_typed_as(usual, one.case))
            probe = next(typed, some[0] if self._is_new_key(path) else None)
            if probe is None or probe in taken:
                continue
            is_first = is_news and not (offered[path] or room < _NEWS_ELEMS)
            is_worth = is_news and (is_first or probe.elements * (1 + offered[path]) <= room)
            if is_worth or choose.chance(_USUAL_ELEMS / (probe.elements + 1)):
                room -= probe.elements * (probe.elements > _USUAL_ELEMS)
                taken.add(probe)
                covered.update(probe.paths)
                offered[path] += 1
                yield probe


def _is_key(path: Hashable) -> bool:
    return isinstance(path, str) and path.startswith(KEY)


def _is_typed_as(domain: Domain, case: Case) -> bool:
    known = {*domain.dtypes, *domain.index_dtypes, "bool"}
    return all(one.dtype in known for one in case.inputs.values())
