"""The coordinator's book of findings. Every change is on disk before it is in memory.

The first failure of a signature is a finding for sure, and is saved as one at once. Later ones
wait in `pending/` until they are examined, so no file in `findings/` is ever taken back.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as amend

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import write_case
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.counts.tally import add_counts
from strideproof.verify.campaign.state import State, now
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import Cause
from strideproof.verify.findings.saved import Found, SavedFinding, Status, noted
from strideproof.verify.findings.screen import Causes, NewFailure
from strideproof.verify.findings.triage import Examined, Replayed
from strideproof.verify.results import Signature

_MOST_FLUKES = 2
MOST_PENDING = 4  # for each signature
MOST_FINDINGS = 12  # for each signature, not counting those of the corpus


class FindingLog:
    """`announce` hears of each finding once it is examined."""

    def __init__(
        self,
        root: Path,
        state: State,
        versions: dict[str, str],
        announce: Callable[[SavedFinding], None],
    ) -> None:
        self._root = root
        self._state = state
        self._versions = versions
        self._announce = announce
        self.findings = {one.name: one for one in folder.read_findings(root / folder.FINDINGS)}
        self.pending = {one.name: one for one in folder.read_findings(root / folder.PENDING)}
        for name in self.findings.keys() & self.pending.keys():  # killed in the middle of a move
            self._drop(name)
        self._promote()

    @property
    def failing(self) -> int:
        return sum(finding.fails_run for finding in self.findings.values())

    @property
    def full(self) -> bool:
        limit = self._state.budget.stop_after
        return limit is not None and self.failing >= limit

    @property
    def causes(self) -> Causes:
        held = list(self.findings.values())
        return Causes(
            {one.cause: one.name for one in held if one.cause},
            tuple(one.cause for one in held if one.cause and not one.fails_run),
            frozenset(one.signature for one in [*held, *self.pending.values()]),
        )

    def peers(self, signature: Signature) -> list[SavedFinding]:
        return [one for one in self.findings.values() if one.signature == signature]

    def note(self, failure: NewFailure) -> None:
        """A failure of the search that no cause explains."""
        signature = failure.signature
        command = f"{self._state.command} --cases {failure.position + 1}"
        found = self._found("new", command=command)
        finding = self._draft(failure.case, signature, failure.message, found)
        if finding.name in self.findings or finding.name in self.pending:
            return  # its shard ran again after a kill
        if self._explained(finding):  # by a cause that is younger than the shard
            return
        peers = self.peers(signature)
        waiting = sum(one.signature == signature for one in self.pending.values())
        if not peers and not waiting and not self.full:
            self._save(finding, folder.FINDINGS)
        elif waiting < MOST_PENDING and sum(not p.found.corpus for p in peers) < MOST_FINDINGS:
            self._save(finding, folder.PENDING)
        else:
            self._state.tally.untriaged += 1

    def note_replay(self, path: Path, case: Case, replayed: Replayed) -> None:
        if replayed.status == "pass" or replayed.status == "declined":
            return
        found = self._found(replayed.status, corpus=str(path), examined=True)
        found = amend(
            found, flaky=replayed.flaky, needs=_needs(replayed.cause), wrong=replayed.wrong
        )
        finding = self._draft(case, replayed.signature, replayed.message, found, replayed.known)
        if finding.name not in self.findings:
            where = folder.FIXED if replayed.status == "fixed" else folder.FINDINGS
            self._announce(self._save(finding, where))

    def settle(self, name: str, examined: Examined) -> None:
        """Rewrite a finding as its minimal case; or make a pending case a finding, or drop it."""
        finding = self.findings.get(name) or self.pending.get(name)
        if finding is None:
            return
        same_as = examined.same_as
        if finding.name in self.pending:
            if examined.cause is None and same_as is None:  # nothing tells it from its peers
                peers = (one for one in self.peers(finding.signature) if one.cause is None)
                same_as = next(
                    (one.name for one in peers if one.fails_run or not examined.recurs), None
                )
            if same_as is not None:
                add_counts(self._state.tally.hits, {same_as: 1})
                self._escalate(self.findings[same_as])
                self._drop(finding.name)
                return
            if self.full:
                return
        found = amend(
            finding.found,
            status="new" if examined.recurs else "flaky",
            examined=True,
            flaky=examined.flaky,
            needs=_needs(examined.cause),
            wrong=examined.wrong,
        )
        record = replace(finding.record, message=examined.message or finding.record.message)
        minimal = replace(examined.case or finding.case, finding=record)
        saved = self._save(SavedFinding.of(finding.path, minimal, found), folder.FINDINGS)
        if finding.name in self.pending:
            self._drop(finding.name)
        self._announce(saved)
        for other in list(self.pending.values()):
            if other.signature == saved.signature and self._explained(other):
                self._drop(other.name)

    def _escalate(self, finding: SavedFinding) -> None:
        """What the search meets again and again is a bug, though it needs earlier calls to show."""
        if finding.status == "flaky" and self._state.tally.hits[finding.name] >= _MOST_FLUKES:
            note = f"{finding.found.flaky}, but the search keeps meeting it"
            found = amend(finding.found, status="new", flaky=note)
            escalated = SavedFinding.of(finding.path, finding.case, found)
            self._announce(self._save(escalated, folder.FINDINGS))

    def _explained(self, failure: SavedFinding) -> bool:
        """Whether a finding's cause explains the failure, which then counts as its hit."""
        name = self.causes.explaining(failure.case, failure.signature)
        add_counts(self._state.tally.hits, {name: 1} if name else {})
        return name is not None

    def _promote(self) -> None:
        """A case that `--stop-after` held back may be the first of its signature."""
        for finding in list(self.pending.values()):
            if not self.full and not self.peers(finding.signature):
                self._save(finding, folder.FINDINGS)
                self._drop(finding.name)

    def _found(self, status: Status, **notes: object) -> Found:
        state = self._state
        found = Found(
            status=status,
            versions=self._versions,
            seed=state.settings.seed,
            command=state.command,
            at=now(),
            seconds=round(state.seconds, 2),
        )
        return amend(found, **notes)

    def _draft(
        self, case: Case, signature: Signature, message: str, found: Found, known: str | None = None
    ) -> SavedFinding:
        case = noted(case, signature, message, self._state.settings, known)
        return SavedFinding.of(Path(corpus.name_of(case)), case, found)

    def _save(self, finding: SavedFinding, where: str) -> SavedFinding:
        finding = replace(finding, path=self._root / where / finding.name)
        write_case(finding.case, finding.path)
        if where != folder.FIXED:
            (self.findings if where == folder.FINDINGS else self.pending)[finding.name] = finding
        return finding

    def _drop(self, name: str) -> None:
        self.pending.pop(name).path.unlink(missing_ok=True)


def _needs(cause: Cause | None) -> tuple[str, ...] | None:
    return None if cause is None else tuple(sorted(cause.needs))
