"""The next shapes to ask a tiling about."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from strideproof.models.ir.case import Case
from strideproof.models.ir.form.attributes import Choice
from strideproof.models.ir.ops import OPS
from strideproof.strategies import thresholds
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op, sizes
from strideproof.verify.campaign.plan.chip_sizes import drawn_machine
from strideproof.verify.campaign.plan.probes import Probe, Probes, has_views
from strideproof.verify.huge import growth
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.growing import MOST_PLANNED_ELEMS
from strideproof.verify.targets.reach import TILE

_FIRST_ELEMS = (32, 256, 256, 2048, 2048, 1 << 14)
_WAYS = (
    *(("aimed", 11), ("anywhere", 2), ("alone", 2), ("machine", 2.5)),
    *(("dtypes", 2.5), ("call", 2.5), ("small", 1), ("views", 1), ("empty", 0.2)),
    *(("grown", 2), ("single", 1.5), ("negative", 1.5)),
)
_WAYS_OF_SETTINGS = (
    *(("dtypes", 6), ("aimed", 3), ("smaller", 4)),
    *(("grown", 2), ("single", 1), ("negative", 1)),
)
_SMALL_ELEMS = 1 << 11


@lru_cache(maxsize=64)
def plain(domain: Domain) -> Domain:
    """Without what the layer above may filter out, since a failure on that counts for less."""
    least = max(1, domain.min_size)
    return replace(domain, layouts=("contiguous",), negative_axes=False, min_size=least)


@dataclass(frozen=True, slots=True)
class ProbeVariants:
    """Fresh ones lie in the `usual` part of the domain. `aimed` counts the tries at each place.

    Both ways to draw may raise `CaseError`.
    """

    choose: Choose
    domain: Domain
    usual: Domain
    chip: FolderOptions
    probes: Probes
    aimed: Counter[int]
    grows: bool

    def fresh(self) -> Case:
        choose, domain = self.choose, plain(self.usual)
        case = one_op.structure(choose, domain, choose.pick(domain.ops), choose.pick(_FIRST_ELEMS))
        return replace(case, machine=drawn_machine(choose, self.chip))

    def varied(self, parent: Probe, for_its_setting: bool = False) -> Case:
        """A setting of the tiling's switches is mostly kept, and tried in other forms."""
        choose, form = self.choose, parent.form
        able = {
            "grown": self.grows and parent.case.elements <= MOST_PLANNED_ELEMS,
            "single": self.chip.singles,
            "negative": self.chip.minds_signs and self.domain.negative_indices,
            "machine": not form.grown,
            "smaller": parent.elements > _SMALL_ELEMS,
        }
        odds = _WAYS_OF_SETTINGS if for_its_setting else _WAYS
        way = choose.weighted([one for one in odds if able.get(one[0], True)])
        if way == "machine" or not thresholds.free_sizes(parent.case):
            return form._replace(machine=drawn_machine(choose, self.chip)).given(
                parent.case, self.chip
            )
        if way == "grown":
            return form._replace(grown=self._way_to_grow(parent.case)).given(parent.case, self.chip)
        if way == "single":
            form = form._replace(single=not form.single)
        elif way == "negative":
            form = form._replace(negative=not form.negative)
        made = self._resized(parent, way)
        if form.grown and form.grown not in (
            one.label for one in growth.ways(made, self.chip.singles)
        ):
            form = form._replace(grown=self._way_to_grow(made))
        return form.given(made, self.chip)

    def grown(self, parent: Probe) -> list[Case]:
        """In each kind of way. A view first gets gaps, since only those grow by a stride."""
        case = parent.case
        if has_views(case, self.chip) and "gapped" in self.domain.layouts:
            longer = {name: max(2, size) for name, size in thresholds.free_sizes(case).items()}
            gapped = replace(plain(self.domain), layouts=("gapped",))
            case = thresholds.resized(self.choose, gapped, case, longer)
        limit = self.choose.pick(growth.LIMITS[:2])
        labels = {one.label for one in growth.ways(case, self.chip.singles) if one.limit == limit}
        return [parent.form._replace(grown=one).given(case, self.chip) for one in sorted(labels)]

    def _way_to_grow(self, case: Case) -> str | None:
        """Each kind of growth is as likely, and mostly goes past a limit in elements."""
        ways = list(growth.ways(case, self.chip.singles))
        if not ways:
            return None
        how = self.choose.pick(sorted({one.how for one in ways}))
        return self.choose.weighted(
            [(one.label, 4 if one.limit[1] == "elements" else 1) for one in ways if one.how == how]
        )

    def _resized(self, parent: Probe, way: str) -> Case:
        choose, domain, case = self.choose, plain(self.domain), parent.case
        free = thresholds.free_sizes(case)
        if way == "views" or has_views(case, self.chip):
            domain = replace(domain, layouts=self.domain.layouts)
        moved: dict[str, int] = {}
        if way == "call":
            case, moved = self._other_call(case, list(free.values()))
        elif way == "small":  # such thresholds are not reported, since most are ranks
            moved = {choose.pick(list(free)): choose.integer(1, 8)}
        elif way == "smaller":
            names = [name for name, size in free.items() if size > 1]
            by = choose.pick((2, 4, 16, 256))
            some = choose.shuffled(names)[: choose.integer(1, 2)]
            moved = {name: max(1, free[name] // by) for name in some}
        elif way == "empty":
            moved = {choose.pick(list(free)): self.domain.min_size}
        elif way == "aimed" and (aim := self._aim(parent)):
            moved = thresholds.onto(choose, case, *aim)
        elif way not in ("dtypes", "single", "negative") and (
            way != "views" or domain == plain(domain)
        ):
            name = choose.pick(list(free))
            most = max(2048, choose.pick((4, 4, 64)) * free[name])
            moved = {name: sizes.edge(choose, domain, 1, most)}
        if way == "alone":
            moved = {name: choose.pick((1, 1, 1, 1, 2)) for name in free} | moved
        elif moved and way != "call" and choose.chance(0.2):  # which makes room
            moved = {choose.pick(list(free)): choose.pick((1, 2, 2, 3))} | moved
        return thresholds.resized(choose, domain, case, moved, way == "dtypes")

    def _other_call(self, case: Case, lengths: list[int]) -> tuple[Case, dict[str, int]]:
        """With other options, or else of any rank and axis. It keeps the sizes that it can."""
        other, old = self.fresh(), thresholds.free_sizes(case)
        (node,), (drawn,) = case.nodes, other.nodes
        options = [k for k, one in OPS[node.op].attrs.items() if isinstance(one, Choice)]
        attrs = {**node.attrs, **{k: drawn.attrs[k] for k in options if k in drawn.attrs}}
        if drawn.op == node.op and attrs != node.attrs and self.choose.chance(0.5):
            return replace(case, nodes=(replace(node, attrs=attrs),)), {}
        spare = [size for name, size in old.items() if name not in thresholds.free_sizes(other)]
        spare = sorted(spare if drawn.op == node.op else lengths)
        return other, {
            name: old[name] if name in old and drawn.op == node.op else (spare or [2]).pop()
            for name in self.choose.shuffled(thresholds.free_sizes(other))
        }

    def _aim(self, parent: Probe) -> tuple[int, int] | None:
        """A number that the tiling had, and what to make of it. Constants are seldom tried."""
        choose, aims = self.choose, []
        tiles = [length for place, _, length in parent.compared if place == TILE]
        if tiles and choose.chance(0.2):
            return 0, choose.pick(tiles)
        for place, had, other in parent.compared:
            if place != TILE:
                odds = 1 / (2 + self.probes.count((place, had > other))) / (2 + self.aimed[place])
                sides = zip(self.probes.operands[place], ((had, other), (other, had)), strict=True)
                aims += [((place, pair), odds * min(len(seen) - 0.98, 2)) for seen, pair in sides]
        if not aims:
            return None
        place, pair = choose.weighted(aims)
        self.aimed[place] += 1
        return pair
