"""The form of `campaign.json`: all that a resume needs, apart from the findings."""

from datetime import datetime, timezone
from typing import Literal

from msgspec import Struct, field

from strideproof.verify.campaign.counts.tally import Tally
from strideproof.verify.campaign.plan.schedule import Progress
from strideproof.verify.campaign.settings import CampaignBudget, Settings

FORMAT = 1
# `running` also stands for a campaign that was killed outright.
Ending = Literal["running", "time", "cases", "findings", "declined", "interrupted"]


class CampaignState(Struct, kw_only=True):
    """Counters and `progress` are saved together, so no case is ever counted twice.

    `command` starts this sequence of cases again. `universe` has the tags that the domain can
    reach. `exemplars` gives, for each tag of a kernel, the first position that reached it.
    `hashes_bytes` is how much of `distinct.bin` belongs to this state. `files` lists the findings
    and `parents` counts the parents that the folder must hold. `undecided` says, for people, which
    cases of the corpus went untested. `reachable` has a tag for each key and line of an operator
    folder.
    """

    format: int = FORMAT
    settings: Settings
    budget: CampaignBudget
    command: str
    versions: dict[str, str]
    started: str
    way_back: str | None = None  # see `origin`
    updated: str = ""
    ending: Ending = "running"
    seconds: float = 0.0
    replayed: int | None = None  # corpus cases that ran, once all of them are done
    unreplayed: int = 0  # corpus cases that every target declined, and none had to run
    tally: Tally = field(default_factory=Tally)
    distinct: int = 0
    distinct_exact: bool = True
    hashes_bytes: int = 0
    universe: tuple[str, ...] = ()
    exemplars: dict[str, int] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    parents: int = 0
    undecided: list[str] = field(default_factory=list)
    reachable: list[str] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")
