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
from strideproof.verify.campaign.plan.probes import Probe, Probes
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.reach import TILE

_FIRST_ELEMS = (32, 256, 256, 2048, 2048, 1 << 14)
_WAYS = (
    *(("aimed", 11), ("anywhere", 2), ("alone", 2), ("machine", 2.5)),
    *(("dtypes", 2.5), ("call", 2.5), ("small", 1), ("views", 1), ("empty", 0.2)),
)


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

    def fresh(self) -> Case:
        choose, domain = self.choose, plain(self.usual)
        case = one_op.structure(choose, domain, choose.pick(domain.ops), choose.pick(_FIRST_ELEMS))
        return replace(case, machine=drawn_machine(choose, self.chip))

    def varied(self, parent: Probe) -> Case:
        choose, domain, case = self.choose, plain(self.domain), parent.case
        free = thresholds.free_sizes(case)
        way = choose.weighted(_WAYS) if free else "machine"
        if way == "machine":
            return replace(case, machine=drawn_machine(choose, self.chip))
        if way == "views" or not all(one.is_row_major for one in case.inputs.values()):
            domain = replace(domain, layouts=self.domain.layouts)
        moved: dict[str, int] = {}
        if way == "call":
            case, moved = self._other_call(case, list(free.values()))
        elif way == "small":  # such thresholds are not reported, since most are ranks
            moved = {choose.pick(list(free)): choose.integer(1, 8)}
        elif way == "empty":
            moved = {choose.pick(list(free)): self.domain.min_size}
        elif way == "aimed" and (aim := self._aim(parent)):
            moved = thresholds.onto(choose, case, *aim)
        elif way != "dtypes" and (way != "views" or domain == plain(domain)):
            name = choose.pick(list(free))
            most = max(2048, choose.pick((4, 4, 64)) * free[name])
            moved = {name: sizes.edge(choose, domain, 1, most)}
        if way == "alone":
            moved = {name: choose.pick((1, 1, 1, 1, 2)) for name in free} | moved
        elif moved and way != "call" and choose.chance(0.2):  # which makes room
            moved = {choose.pick(list(free)): choose.pick((1, 2, 2, 3))} | moved
        made = thresholds.resized(choose, domain, case, moved, way == "dtypes")
        return replace(made, machine=parent.case.machine)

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
