"""Sharing one budget among many operators' campaigns."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from threading import Event

import msgspec

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.campaign import folder, launch
from strideproof.verify.campaign.coordinator import Watcher
from strideproof.verify.campaign.executors import Executor
from strideproof.verify.campaign.operators import STATE, OperatorsState, Overview, load
from strideproof.verify.campaign.settings import CampaignBudget, Settings
from strideproof.verify.campaign.work.open_targets import CampaignJob

_FIRST_SHARE = 0.5  # of the time goes to all alike
_SHORTEST_TURN_S, _LONGEST_TURN_S = 5.0, 300.0  # each turn starts its workers anew


@dataclass(frozen=True)
class Turns:
    """Each operator has a first turn. The next goes to the one that is reaching most new code."""

    root: Path
    state: OperatorsState
    settings_for: Callable[[str, Path], Settings]
    workers: Callable[[CampaignJob], Executor]
    watcher: Watcher
    stop: Event
    announce: Callable[[str, str], None]

    def run(self) -> Overview:
        state, budget = self.state, self.state.budget
        with folder.locked(self.root):
            self._save()
            campaigns = load(self.root).campaigns
            count = max(len(state.entries), 1)
            share_s = None if budget.time_s is None else budget.time_s / count
            if share_s and budget.cases is None and share_s > 2 * _SHORTEST_TURN_S:
                share_s *= _FIRST_SHARE
            for at, name in enumerate(state.entries):
                cases = None if budget.cases is None else (budget.cases + at) // count
                self._turn(name, share_s, cases, campaigns)
            turn_s = min(max((share_s or 0) / 2, _SHORTEST_TURN_S), _LONGEST_TURN_S)
            while budget.cases is None and (keenest := self._keenest(campaigns)):
                left_s = (budget.time_s or 0) - sum(c.state.seconds for c in campaigns.values())
                if left_s < _SHORTEST_TURN_S / 5:
                    break
                self._turn(
                    keenest, campaigns[keenest].state.seconds + min(turn_s, left_s), None, campaigns
                )
        return load(self.root)

    def _findings_left(self, campaigns: dict[str, folder.Campaign]) -> float:
        found = sum(one.fails_run for campaign in campaigns.values() for one in campaign.findings)
        return (self.state.budget.stop_after or inf) - found

    def _keenest(self, campaigns: dict[str, folder.Campaign]) -> str | None:
        """Among those that gain nothing, the one that has had least."""
        if self.stop.is_set() or self._findings_left(campaigns) <= 0:
            return None
        entries = self.state.entries
        able = [
            name
            for name, one in campaigns.items()
            if one.state.tally.cases and not entries[name].problem
        ]
        return max(able, key=lambda n: (entries[n].gain, -campaigns[n].state.seconds), default=None)

    def _turn(
        self,
        name: str,
        time_s: float | None,
        cases: int | None,
        campaigns: dict[str, folder.Campaign],
    ) -> None:
        """The budget is that of the operator's whole campaign."""
        entry, root, before = self.state.entries[name], self.root / name, campaigns.get(name)
        left = self._findings_left(campaigns)
        if self.stop.is_set() or left <= 0:
            return
        if before and before.state.ending not in ("running", "interrupted"):
            spent = before.state.seconds >= (time_s or inf)
            if spent or before.state.tally.cases >= (inf if cases is None else cases):
                return
        own = sum(one.fails_run for one in before.findings) if before else 0
        stop_after = None if left == inf else int(left) + own
        budget = CampaignBudget(time_s=time_s, cases=cases, stop_after=stop_after)
        try:
            settings = before.state.settings if before else self.settings_for(entry.target, root)
            job = CampaignJob(settings, settings.specs)
            after = campaigns[name] = launch.run(
                root, job, budget, self.workers, resume=True, watcher=self.watcher, stop=self.stop
            )
        except InputError as error:
            entry.problem = str(error).removeprefix(f"target {entry.target}: ")
            self.announce(name, entry.problem)
        else:
            seconds = after.state.seconds - (before.state.seconds if before else 0)
            entry.problem = ""
            entry.gain = (_reached(after) - (_reached(before) if before else 0)) / max(seconds, 1)
            if before is None:
                self.announce(name, f"{after.state.tally.cases:,} cases in its first turn")
        self._save()

    def _save(self) -> None:
        write_atomic(self.root / STATE, msgspec.json.format(msgspec.json.encode(self.state)))


def _reached(campaign: folder.Campaign) -> int:
    code = campaign.code
    return code.key_counts[0] + code.line_counts[0] if code else 0
