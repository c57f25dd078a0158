"""One campaign over many operator folders. Each has a campaign of its own inside the folder.

operators.json   what was asked, and how each operator has fared
NAME/            that operator's campaign
"""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import read_bytes
from strideproof.verify.campaign import folder, summary
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.campaign.settings import DEFAULT_BUDGET, CampaignBudget

STATE = "operators.json"


class OperatorEntry(msgspec.Struct, kw_only=True):
    """`problem` says why it has no campaign. `gain` is its last turn's new code a second."""

    target: str
    problem: str = ""
    gain: float = 0.0


class OperatorsState(msgspec.Struct, kw_only=True):
    """`asked` has the command's options, for the operators that a resume has yet to start."""

    format: int = 1
    seed: int
    asked: dict[str, Any]
    budget: CampaignBudget
    entries: dict[str, OperatorEntry]
    way_back: str | None = None  # see `origin`


@dataclass(frozen=True, slots=True)
class Overview:
    """`campaigns` has those that have started, by the operator's name."""

    folder: Path
    state: OperatorsState
    campaigns: dict[str, Campaign]

    def doubts(self) -> Iterator[str]:
        for name, entry in self.state.entries.items():
            if name in self.campaigns:
                yield from (f"{name}: {doubt}" for doubt in summary.doubts(self.campaigns[name]))
            else:
                yield f"{name}: {entry.problem or 'it has not started; --resume does that'}"

    def warnings(self) -> Iterator[str]:
        """What weakens a result without putting it in doubt, as that values were not compared."""
        for name, campaign in self.campaigns.items():
            yield from (f"{name}: {warning}" for warning in summary.warnings(campaign))

    def document(self) -> dict[str, Any]:
        each = {name: summary.document(one) for name, one in self.campaigns.items()}
        totals = {
            key: sum(one[key] for one in each.values()) for key in ("cases", "distinct", "seconds")
        }
        lists = {
            key: [x for one in each.values() for x in one[key]] for key in ("findings", "apart")
        }
        coverage = {
            key: [sum(one["coverage"][key][at] for one in each.values()) for at in (0, 1)]
            for key in ("keys", "lines")
        }
        rows = [
            {"name": name, "target": entry.target, "problem": entry.problem, **each.get(name, {})}
            for name, entry in self.state.entries.items()
        ]
        warnings = [*self.doubts(), *self.warnings()]
        notes = {"out": str(self.folder), "seed": self.state.seed, "warnings": warnings}
        return {**totals, **lists, "coverage": coverage, **notes, "operators": rows}


def holds_operators(root: Path) -> bool:
    return (root / STATE).is_file()


def begin(targets: Sequence[str], asked: dict[str, Any], budget: CampaignBudget) -> OperatorsState:
    entries: dict[str, OperatorEntry] = {}
    for target in targets:
        name = stem = Path(target.partition(":")[2]).resolve().stem
        while name in entries:
            name = f"{stem}-{len(entries)}{name.removeprefix(stem)}"
        entries[name] = OperatorEntry(target=target)
    seed = secrets.randbelow(10**9) if asked.get("seed") is None else asked["seed"]
    return OperatorsState(
        seed=seed, asked=asked, budget=budget.over(DEFAULT_BUDGET), entries=entries
    )


def load(root: Path) -> Overview:
    try:
        state = msgspec.json.decode(read_bytes(root / STATE), type=OperatorsState)
    except msgspec.MsgspecError as error:
        raise InputError(f"{root / STATE}: is damaged ({error}); restore it") from None
    started = (name for name in state.entries if folder.holds_campaign(root / name))
    return Overview(root, state, {name: _loaded(root / name) for name in started})


def _loaded(root: Path) -> folder.Campaign:
    folder.read_state(root, load_its_ops=True)
    return folder.load(root)
