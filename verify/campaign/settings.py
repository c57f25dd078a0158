"""What a campaign is asked to do."""

import re
from dataclasses import dataclass
from math import isfinite
from typing import Literal

from msgspec import Struct

from strideproof.models.ir.case import MODELS
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.text import escaped
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.compare import DERIVED_BOUND, Tolerance
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.protocol import TargetOptions, TargetSpec

DEFAULT_TIME_S = 30.0
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_TERM = r"(\d+\.?\d*|\.\d+)\s*(ms|min|s|m|h|d)\s*"


@dataclass(frozen=True, kw_only=True)
class Settings(TargetOptions):
    """All that decides which cases run and how they are judged. A resume cannot change it.

    Without `targets` the built-in models run. `corpus` is replayed first, and mutated now and then.
    With `vary`, every case is a neighbour of one in that folder.
    """

    seed: int
    targets: tuple[str, ...] = ()
    domain: Domain = EVERYTHING
    tolerance: Tolerance = DERIVED_BOUND
    engine: Literal["hypothesis", "random"] = "hypothesis"
    feedback: bool = True
    corpus: str | None = None
    vary: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """What results and findings call the targets."""
        return tuple(map(escaped, self.targets)) or MODELS

    @property
    def specs(self) -> tuple[TargetSpec, ...]:
        return tuple(map(self.spec, self.targets or MODELS))

    @property
    def fills(self) -> int | None:
        """Cases per drawn structure, if some target compiles each structure."""
        return max(abilities(name).fills_per_compile for name in self.names) or None

    def judging_flags(self) -> list[str]:
        """The options that `fuzz` and `check` share, where they are not the default."""
        widened = (("--rtol", self.tolerance.rtol), ("--atol", self.tolerance.atol))
        return self.flags() + [word for flag, by in widened if by for word in (flag, str(by))]


class CampaignBudget(Struct, frozen=True, kw_only=True):
    """Totals for the whole campaign. The first to run out ends it.

    `cases` counts compared cases, and `stop_after` the new and regressed findings.
    """

    time_s: float | None = None
    cases: int | None = None
    stop_after: int | None = None

    def over(self, earlier: "CampaignBudget") -> "CampaignBudget":
        """This budget if it bounds the search, or else the earlier one's bounds."""
        if self.time_s is not None or self.cases is not None:
            return self
        stop_after = self.stop_after or earlier.stop_after
        return CampaignBudget(time_s=earlier.time_s, cases=earlier.cases, stop_after=stop_after)


DEFAULT_BUDGET = CampaignBudget(time_s=DEFAULT_TIME_S)


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `30s`, `10m` or `1h30m`."""
    spelled = text.strip().lower()
    spelled += "s" if re.fullmatch(r"[\d.]+", spelled) else ""
    if re.fullmatch(f"(?:{_TERM})+", spelled):
        seconds = sum(float(n) * _UNITS_S[unit] for n, unit in re.findall(_TERM, spelled))
        if isfinite(seconds):
            return seconds
    raise InputError(f"--time: {text!r} is not a duration; write it as 30s, 10m or 1h30m")
