"""Inside a shard: which failures are a finding already made, and which need a closer look."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from strideproof.models.ir.case import Case
from strideproof.verify.campaign.counts.tally import Tally, add_counts
from strideproof.verify.campaign.work.open_targets import OpenTargets
from strideproof.verify.findings.grouping import Cause, explains, unexplained
from strideproof.verify.results import Result, Signature, Verdict

_MOST_NEW_FAILURES = 2  # for each signature, in one report
_PROBING_SHARE = 0.15  # of a worker's time, at most
_MOST_PROBED_ELEMS = 1 << 16


@dataclass(frozen=True, slots=True)
class Causes:
    """What a campaign has found so far.

    `names` gives each cause's finding, and `known` has those that the corpus accepts. `seen` has
    the signatures of all failures, also those with no cause yet.
    """

    names: Mapping[Cause, str]
    known: tuple[Cause, ...] = ()
    seen: frozenset[Signature] = frozenset()

    def explaining(self, case: Case, signature: Signature) -> str | None:
        cause = explains(list(self.names), case, signature)
        return None if cause is None else self.names[cause]


@dataclass(frozen=True, slots=True)
class NewFailure:
    """A failing case that no cause explains, from the case at `position` of the sequence."""

    case: Case
    signature: Signature
    message: str
    position: int


class Screen:
    """Its work is bounded, so a target that fails on most cases hardly slows the search."""

    def __init__(self, targets: OpenTargets, causes: Causes, tally: Tally) -> None:
        self._targets, self._causes, self._tally = targets, causes, tally
        self._looked_at: Counter[Signature] = Counter()
        self.new_failures: list[NewFailure] = []

    @property
    def has_news(self) -> bool:
        return any(failure.signature not in self._causes.seen for failure in self.new_failures)

    def sift(self, verdict: Verdict, position: int) -> None:
        case = verdict.case
        for name, result in zip(self._targets.settings.names, verdict.results, strict=True):
            if result.status != "fail":
                continue
            if finding := self._causes.explaining(case, result.signature):
                add_counts(self._tally.hits, {finding: 1})
                if variant := self._probe(case, result, name):
                    self._keep(variant, result, name, position)
            else:
                self._keep(case, result, name, position)

    def _keep(self, case: Case, result: Result, name: str, position: int) -> None:
        self._looked_at[result.signature] += 1
        if self._looked_at[result.signature] > _MOST_NEW_FAILURES:
            self._tally.untriaged += 1
            return
        if result.kind != "hang":  # alone, a case meets both guard pages, and may fail otherwise
            alone = self._targets.rerun(case, name)
            result = alone if alone.status == "fail" else result
        if finding := self._causes.explaining(case, result.signature):
            add_counts(self._tally.hits, {finding: 1})
        else:
            self.new_failures.append(NewFailure(case, result.signature, result.message, position))

    def _probe(self, case: Case, result: Result, name: str) -> Case | None:
        """A second bug may need all that the first one does, but for one trait. Try without."""
        targets, began = self._targets, time.monotonic()
        if began < targets.probe_at or case.elements > _MOST_PROBED_ELEMS:
            return None
        settings = targets.settings
        causes = list(self._causes.names)
        variant = unexplained(causes, case, result, targets.target(name), settings.tolerance)
        targets.probe_at = began + (time.monotonic() - began) / _PROBING_SHARE
        return variant if variant and settings.domain.admits(variant) else None
