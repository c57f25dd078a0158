"""The combinations of modes in which a tiling has asked its kernel to work.

One key often stands for many ways through a kernel, since the entry also branches on dtypes and on
small numbers in the tiling's record: whether to sort, or which cast to make. A *switch* is a field
of the record that has held only small numbers, and the same ones whenever the same lines of the
tiling ran. The kernel should see each setting of the switches, with each set of dtypes.
"""

from collections import Counter
from collections.abc import Hashable, Iterable

from strideproof.verify.campaign.plan.probes import Probe
from strideproof.verify.targets.reach import MOST_SWITCH, field_of

_FEW = 8
_Values = frozenset[tuple[int, int]]  # fields, each with a number other than 0


class Switches:
    """Keeps the cheapest probe for each setting with each set of dtypes."""

    def __init__(self) -> None:
        self._large: set[int] = set()
        self._unsteady: set[int] = set()
        self._by_lines: dict[int, _Values] = {}
        self._cheapest: dict[tuple[Hashable, Hashable], tuple[Probe, _Values]] = {}
        self._ran: dict[tuple[Hashable, Hashable], tuple[Probe, _Values]] = {}

    def add(self, probes: Iterable[Probe]) -> None:
        for probe in (one for one in probes if one.paths):
            values = self._values(probe)
            lines = hash(tuple(path for path in probe.paths if isinstance(path, str)))
            before = self._by_lines.setdefault(lines, values)
            self._unsteady.update(field for field, _ in before ^ values)
            self._keep(probe, values)

    def is_small(self, sign: int) -> bool:
        """Whether its field has held only small numbers, as one for a rank does."""
        return sign >= 0 and field_of(sign)[0] not in self._large

    def ran(self, probe: Probe) -> None:
        values = self._values(probe)
        self._ran[self._named(probe, values)] = probe, values

    def parents(self) -> list[tuple[Probe, float]]:
        """The odds of being varied, which are best for a setting that few dtypes have had."""
        typed = Counter(setting for setting, _ in self._cheapest)
        return [(one, typed[name[0]] ** -2) for name, (one, _) in self._cheapest.items()]

    def unrun(self) -> list[Probe]:
        """Those of the settings that have run with the fewest dtypes come first."""
        held, self._cheapest = self._cheapest, {}
        for probe, values in held.values():  # some fields have proved to be no switches
            self._keep(probe, values)
        self._ran = {self._named(*one): one for one in self._ran.values()}
        runs, ranked = Counter(setting for setting, _ in self._ran), []
        for name, (probe, _) in sorted(self._cheapest.items(), key=lambda one: one[1][0].cost):
            if name not in self._ran:
                ranked.append((runs[name[0]], probe))
                runs[name[0]] += 1
        for name in list(self._ran)[:_FEW] if len(ranked) < _FEW else ():
            del self._ran[name]  # the oldest get another turn: their kernel may have been unbuilt
        return [probe for _, probe in sorted(ranked, key=lambda one: one[0])]

    def _values(self, probe: Probe) -> _Values:
        pairs = [one for one in map(field_of, probe.signs) if one[1] and one[0] not in self._large]
        self._large.update(field for field, trait in pairs if trait > MOST_SWITCH)
        return frozenset(pairs)

    def _keep(self, probe: Probe, values: _Values) -> None:
        name = self._named(probe, values)
        if name not in self._cheapest or probe.cost < self._cheapest[name][0].cost:
            self._cheapest[name] = probe, values

    def _named(self, probe: Probe, values: _Values) -> tuple[Hashable, Hashable]:
        others = self._large, self._unsteady
        setting = frozenset(one for one in values if not any(one[0] in some for some in others))
        return (probe.keys, setting), tuple(one.dtype for one in probe.case.inputs.values())
