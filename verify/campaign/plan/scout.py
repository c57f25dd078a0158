"""A search on an operator's tiling alone, for the cases that are worth a run of its kernel.

A tiling needs shapes and no values, so a probe of any size costs a fraction of a small case. Each
generation varies the probes that took rare paths, mostly so as to turn a comparison that has gone
one way so far. Some are grown past 32 bits. The kernel then gets one cheap probe for each path, for
each setting of the tiling's switches, and for each kind of plan. A few more lie on the edges of a
path, or are long enough for a core to use its buffers again.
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
from strideproof.verify.campaign.plan.probe_form import ProbeForm
from strideproof.verify.campaign.plan.probe_variants import ProbeVariants, plain
from strideproof.verify.campaign.plan.probes import Probe, Probes, Takers, Tiling, largest
from strideproof.verify.campaign.plan.switches import Switches
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.growing import is_bounded
from strideproof.verify.targets.reach import CODE_TAGS, KEY
from strideproof.verify.targets.single_values import without_single

_GENERATIONS, _DEAR_GENERATIONS, _PROBES = 16, 3, 24
_FRESH_SHARE, _SETTINGS_SHARE = 0.08, 0.4
_MOST_CASES, _MOST_SETTINGS, _MOST_SMALL_FIELDS, _MOST_GROWN = 144, 48, 24, 8
_GROWN_KEYS = 10
_SIGN_TRIES = 12
_USUAL_ELEMS = 1 << 15  # larger cases run the less often the more they cost
_NEWS_ELEMS = 3 << 20  # in all, for those that reach new code
_NEWS_WEIGHT, _KEY_WEIGHT = 4, 4
_LONG_PROBES, _LONG_CASES, _MOST_LONG_ELEMS = 32, 5, 1 << 20
_EDGE_SEARCHES, _EDGE_ELEMS = 16, 1 << 20


class Scout:
    """It keeps what it has learned from one call of `cases` to the next."""

    def __init__(
        self, tiling: Tiling, domain: Domain, chip: FolderOptions, grows: bool = False
    ) -> None:
        self._tiling, self._domain, self._chip = tiling, domain, chip
        self._is_dear = any(indexed_op(op).typed_by_reference for op in domain.ops)  # probes run it
        self._grows = grows and not self._is_dear and not is_bounded(domain, chip.served)
        self._probes, self._switches = Probes(chip), Switches()
        self._known: set[str] = set()
        self._is_kept = False
        self._aimed: Counter[int] = Counter()
        self._offered: Counter[Hashable] = Counter()

    def learn(self, reached: Iterable[str]) -> None:
        """The tags that cases have reached with the kernel."""
        self._known.update(tag for tag in reached if tag.startswith(CODE_TAGS))

    def cases(self, choose: Choose, parents: Sequence[Case], usual: Domain) -> Iterator[Case]:
        """The most promising come first. Only for a new key does one leave the `usual` domain."""
        variants = ProbeVariants(
            choose, self._domain, usual, self._chip, self._probes, self._aimed, self._grows
        )
        drafts = [one for one in parents if one.only_node and one.only_node.family == "indexed"]
        drafts = [one if self._grows else replace(one, origin=None) for one in drafts]
        for generation in range(_DEAR_GENERATIONS if self._is_dear else _GENERATIONS):
            if self._grows and generation == _GENERATIONS // 2:
                drafts += self._grown(choose, variants)
            rare, settings = self._rare(), self._switches.parents()
            for _ in range(_PROBES):
                with suppress(CaseError, BrokenReference):
                    if settings and choose.chance(_SETTINGS_SHARE):
                        drafts.append(variants.varied(choose.weighted(settings), True))
                    elif rare and not choose.chance(_FRESH_SHARE):
                        drafts.append(variants.varied(choose.weighted(rare).cheap(choose, 2)))
                    else:
                        drafts.append(variants.fresh())
            self._switches.add(self._probes.ask(choose, self._tiling, drafts))
            drafts = []
        on_edges = [] if self._is_dear else self._on_edges(choose, usual)
        chosen = [self._widened(choose, one) for one in self._chosen(choose, usual)]
        self._is_kept = True
        news = max(_LONG_CASES, sum(map(self._is_new_key, self._probes.paths)))
        chosen[news:news] = [*self._long(choose, usual), *on_edges]
        for case in chosen:
            with suppress(CaseError, BrokenReference):
                made = self._filled(choose, case)
                if any(case is one for one in on_edges):
                    made = edges.at_the_ends(self._domain, made)
                if self._domain.admits(without_single(made, self._chip.singles)):
                    yield replace(made, origin=case.origin)

    def _grown(self, choose: Choose, variants: ProbeVariants) -> Iterator[Case]:
        """The keys take turns, since many have a twin for 64-bit offsets."""
        paths = self._probes.paths
        keys = (path for path in paths if _is_key(path) and not paths[path].smallest.form.grown)
        for key in sorted(keys, key=lambda one: self._offered["grown", one])[:_GROWN_KEYS]:
            self._offered["grown", key] += 1
            with suppress(CaseError, BrokenReference):
                yield from variants.grown(paths[key].cheap(choose, 2))

    def _filled(self, choose: Choose, case: Case) -> Case:
        """With negative indices just if the probe had them, where the tiling is told of those."""
        domain, negative = self._domain, ProbeForm.of(case, self._chip).negative
        if self._chip.minds_signs and not negative:
            domain = replace(domain, negative_indices=False)
        for _ in range(_SIGN_TRIES):
            made = refill(choose, domain, case)
            if ProbeForm.of(made, self._chip).negative == negative:
                break
        return made

    def _is_news(self, path: Hashable) -> bool:
        match path:
            case int():
                return self._offered[path] < 2
            case Probe():  # it stands for a setting that has not run
                return True
            case ("plan", int(sign)):
                return not self._offered[path] and self._switches.is_small(sign)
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
            if _is_typed_as(usual, probe.case) and not any(probe.drawbacks):
                self._offered["edges", path] += 1
                sizes = choose.shuffled(thresholds.free_sizes(probe.case).items())
                searches += [
                    edges.edge(domain, self._chip, probe, path, name, upward)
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
                wider = probe.form.given(wider, self._chip)
                if largest(wider) <= probe.elements:
                    before, after = self._tiling([case, wider])
                    case = wider if before.reached <= after.reached else case
        return case

    def _long(self, choose: Choose, usual: Domain) -> list[Case]:
        """Each with other keys or another long axis. Few cores and a small UB keep them cheap."""
        chip, rare, drafts = self._chip, self._rare(), []
        domain = replace(plain(usual), max_elements=min(usual.max_elements, _MOST_LONG_ELEMS))
        for _ in range(_LONG_PROBES if rare else 0):
            probe = choose.weighted(rare).cheap(choose, 2)
            case = probe.case
            roomy = min(chip.least_ub_bytes + (32 << 10), chip.ub_bytes)
            machine = Machine(choose.pick((1, 2)), choose.pick((roomy, chip.ub_bytes)))
            size_bytes = machine.cores * machine.ub_bytes * choose.pick((2, 3, 4)) // 2
            for name in choose.shuffled(thresholds.free_sizes(case))[:1]:
                with suppress(CaseError, BrokenReference):
                    moved = thresholds.filling(choose, case, name, size_bytes)
                    made = thresholds.resized(choose, domain, case, moved)
                    form = probe.form._replace(machine=machine, grown=None)
                    drafts.append((name.partition(".")[0], form.given(made, chip)))
        probes = self._probes.ask(choose, self._tiling, [case for _, case in drafts])
        kinds = {
            (name, *probe.keys): case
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

    def _wanted(self, choose: Choose, usual: Domain) -> Iterator[tuple[Hashable, Takers]]:
        """New paths, new settings, and then what has been offered least."""
        probes = self._probes
        paths = [(path, probes.paths[path]) for path in sorted(probes.paths, key=self._rank)]
        yield from (one for one in paths if self._is_news(one[0]))
        unrun = [one for one in self._switches.unrun() if _is_typed_as(usual, one.case)]
        small, grown = ([one for one in unrun if bool(one.form.grown) == so] for so in (0, 1))
        for probe in (*grown[:_MOST_GROWN], *small[:_MOST_SETTINGS]):
            yield probe, Takers(probe)
        yield from ((("failure", site), takers) for site, takers in probes.failures.items())
        plans = [(("plan", sign), takers) for sign, takers in choose.shuffled(probes.plans.items())]
        plans.sort(key=lambda one: self._offered[one[0]])
        yield from [one for one in plans if self._is_news(one[0])][:_MOST_SMALL_FIELDS]
        yield from (one for one in paths if not self._is_news(one[0]))
        yield from plans

    def _chosen(self, choose: Choose, usual: Domain) -> Iterator[Probe]:
        offered = self._offered
        taken: set[Probe] = set()
        covered: set[Hashable] = set()
        room, grown = _NEWS_ELEMS, 0
        for path, takers in self._wanted(choose, usual):
            if len(taken) == _MOST_CASES:
                return
            if path in covered or not taken.isdisjoint(takers.held):
                continue
            is_news = self._is_news(path)
            some = [takers.cheap(choose, 8 if is_news else 3), *takers.held]
            if takers.smallest.form.grown:  # a way that was dropped will be dropped again
                some.sort(key=lambda one: offered[path, one.form.grown])
            typed = (one for one in some if _is_typed_as(usual, one.case))
            probe = next(typed, some[0] if self._is_new_key(path) else None)
            if probe is None or probe in taken:
                continue
            if probe.form.grown:  # if it stays news, its runs are being dropped
                is_due = (is_news or not probe.paths) and choose.chance(0.8 ** offered[path])
                if not is_due or grown >= _MOST_GROWN * (1 + _is_key(path)):
                    continue
                grown += 1
                offered.update([(path, probe.form.grown)] * (path is not probe))
            # All is new to a scout that is not kept, so only code is worth a dear case to it.
            is_news &= self._is_kept or isinstance(path, str | int)
            is_first = is_news and not (offered[path] or room < _NEWS_ELEMS)
            is_worth = is_news and (is_first or probe.elements * (1 + offered[path]) <= room)
            if is_worth or choose.chance(_USUAL_ELEMS / (probe.elements + 1)):
                room -= probe.elements * (probe.elements > _USUAL_ELEMS)
                taken.add(probe)
                plans = {("plan", sign) for sign in probe.signs if not probe.form.grown}
                covered.update(probe.paths, plans)
                offered.update({path, *plans} - {probe})
                self._switches.ran(probe)
                yield probe


def _is_key(path: Hashable) -> bool:
    return isinstance(path, str) and path.startswith(KEY)


def _is_typed_as(domain: Domain, case: Case) -> bool:
    known = {*domain.dtypes, *domain.index_dtypes, "bool"}
    return all(one.dtype in known for one in case.inputs.values())
