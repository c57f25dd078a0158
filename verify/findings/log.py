"""A campaign's findings as they come. Every change is on disk before it is in memory.

The first failure of a family of signatures is a finding for sure, and is saved as one at once.
Later ones wait in `pending/` until they are examined, so no file in `findings/` is taken back.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import cast

from msgspec.structs import asdict
from msgspec.structs import replace as amend

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import write_case
from strideproof.models.ir.text import escaped
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import Cause, Causes, family, same_bug
from strideproof.verify.findings.saved import (
    FINDINGS,
    FIXED,
    PENDING,
    Found,
    SavedFinding,
    Status,
    noted,
)
from strideproof.verify.findings.screen import FailureCounts, NewFailure
from strideproof.verify.findings.triage import Examined, Replayed
from strideproof.verify.results import Signature
from strideproof.verify.targets.protocol import TargetOptions

_MOST_FLUKES = 2
_ACCEPTED = ("known", "flaky", "fixed")
MOST_PENDING = 4  # for each signature. Failures that resemble a known one get half of the places
MOST_FINDINGS = 12  # for each signature, not counting those of the corpus


@dataclass(frozen=True, slots=True)
class Search:
    """What the log knows of its campaign.

    `stamp` gives the notes of a finding made now, and `announce` hears of each once it is examined.
    """

    options: TargetOptions
    stop_after: int | None
    counts: FailureCounts
    stamp: Callable[[Status], Found]
    announce: Callable[[SavedFinding], None]


class FindingLog:
    def __init__(self, root: Path, search: Search, held: Iterable[SavedFinding]) -> None:
        self._root, self._search = root, search
        self.findings: dict[str, SavedFinding] = {}
        self.pending: dict[str, SavedFinding] = {}
        self._fixed: dict[str, SavedFinding] = {}
        self._shelves = {FINDINGS: self.findings, PENDING: self.pending, FIXED: self._fixed}
        self._elsewhere: dict[Cause, str] = {}  # findings, as they show on other source lines
        self._dropped: set[str] = set()
        for one in held:
            self._shelves[one.path.relative_to(root).parts[0]][one.name] = one
        for name in self.findings.keys() & self.pending.keys():  # killed in the middle of a move
            self._drop(name)
        self._promote()

    @property
    def files(self) -> list[str]:
        """What the folder must hold, for the campaign's state."""
        return [f"{where}/{name}" for where, shelf in self._shelves.items() for name in shelf]

    def sweep(self) -> None:
        """Delete the pending cases that are settled, once no saved state lists them."""
        for name in self._dropped - self.pending.keys():
            (self._root / PENDING / name).unlink(missing_ok=True)
        self._dropped.clear()

    @property
    def failing(self) -> int:
        return sum(finding.fails_run for finding in self.findings.values())

    @property
    def full(self) -> bool:
        limit = self._search.stop_after
        return limit is not None and self.failing >= limit

    @property
    def causes(self) -> Causes:
        held = list(self.findings.values())
        names = self._elsewhere | {one.cause: one.name for one in held if one.cause}
        signatures = [one.signature for one in [*held, *self.pending.values()]]
        return Causes(
            names,
            tuple(
                cause for cause, name in names.items() if self.findings[name].status in _ACCEPTED
            ),
            frozenset([*signatures, *(cause.signature for cause in names)]),
            tuple(
                one.cause.needs
                for one in held
                if one.status == "apart" and one.signature.kind == "hang" and one.cause
            ),
        )

    def peers(self, signature: Signature) -> list[SavedFinding]:
        """The findings that have been seen to fail in this way."""
        moved = {name for cause, name in self._elsewhere.items() if cause.signature == signature}
        held = self.findings.values()
        return [one for one in held if one.signature == signature or one.name in moved]

    def note(self, failure: NewFailure) -> None:
        """A failure that no cause explains."""
        signature, counts = failure.signature, self._search.counts
        found = self._search.stamp("new")
        found = amend(found, command=f"{found.command} --cases {failure.position + 1}")
        finding = self._draft(failure.case, signature, failure.message, found)
        if finding.name in self.findings or finding.name in self.pending:
            return  # its shard ran again after a kill
        waiting = sum(one.signature == signature for one in self.pending.values())
        causes = self.causes
        searched = sum(not peer.found.corpus for peer in self.peers(signature))
        if failure.resembles and (2 * waiting >= MOST_PENDING or searched >= MOST_FINDINGS):
            counts.hit(failure.resembles)
        elif not failure.resembles and (cause := causes.resembled(failure.case, signature)):
            counts.hit(causes.names[cause])  # the cause is younger than the shard
        elif not self.full and not _related(signature, causes.seen):
            self._save(finding, FINDINGS)
        elif waiting < MOST_PENDING and searched < MOST_FINDINGS:
            self._save(finding, PENDING)
        else:
            counts.untriaged += 1

    def note_replay(self, path: Path, case: Case, replayed: Replayed) -> None:
        if replayed.status in ("pass", "declined", "undecided"):
            return
        found = amend(
            self._search.stamp(cast(Status, replayed.status)),
            corpus=escaped(str(path)),
            examined=True,
            flaky=replayed.flaky,
            **asdict(replayed.evidence),
            **(replayed.cause.notes if replayed.cause else {}),
        )
        finding = self._draft(case, replayed.signature, replayed.message, found, replayed.known)
        twin = self.findings.get(finding.name)
        if twin and twin.found.corpus != found.corpus and twin.status != finding.status:
            suffix = blake2b(os.fsencode(path), digest_size=2).hexdigest()
            finding = replace(finding, path=finding.path.with_stem(f"{finding.path.stem}-{suffix}"))
        if finding.name not in self.findings:
            where = FIXED if replayed.status == "fixed" else FINDINGS
            self._search.announce(self._save(finding, where))
        if replayed.second:
            self.note(replayed.second)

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
                self._search.counts.hit(same_as)
                if examined.cause and self.findings[same_as].signature != finding.signature:
                    self._elsewhere[examined.cause] = same_as
                    if self.findings[same_as].fails_run:
                        self._drop_repeats(examined.cause, same_as, but=name)
                self._escalate(self.findings[same_as])
                self._drop(finding.name)
                return
            if self.full:
                return
        found = amend(
            finding.found,
            status="apart" if examined.apart else "new" if examined.recurs else "flaky",
            apart=examined.apart,
            examined=True,
            flaky=examined.flaky,
            **asdict(examined.evidence),
            **(examined.cause.notes if examined.cause else {}),
        )
        record = replace(finding.record, message=examined.message or finding.record.message)
        minimal = replace(examined.case or finding.case, finding=record)
        saved = self._save(SavedFinding.of(finding.path, minimal, found), FINDINGS)
        if finding.name in self.pending:
            self._drop(finding.name)
        self._search.announce(saved)
        if saved.cause and saved.fails_run:
            self._drop_repeats(saved.cause, name, but=name)

    def _drop_repeats(self, cause: Cause, finding: str, but: str) -> None:
        for other in list(self.pending.values()):
            if other.name != but and same_bug(cause, Cause.unexamined(other.case, other.signature)):
                self._search.counts.hit(finding)
                self._drop(other.name)

    def _escalate(self, finding: SavedFinding) -> None:
        """What the search meets again and again is a bug, though it needs earlier calls to show."""
        if finding.status == "flaky" and self._search.counts.hits[finding.name] >= _MOST_FLUKES:
            note = f"{finding.found.flaky}, but the search keeps meeting it"
            found = amend(finding.found, status="new", flaky=note)
            escalated = SavedFinding.of(finding.path, finding.case, found)
            self._search.announce(self._save(escalated, FINDINGS))

    def _promote(self) -> None:
        """A case that `--stop-after` held back may be the first of its family."""
        for finding in list(self.pending.values()):
            held = (one.signature for one in self.findings.values())
            if not self.full and not _related(finding.signature, held):
                self._save(finding, FINDINGS)
                self._drop(finding.name)

    def _draft(
        self, case: Case, signature: Signature, message: str, found: Found, known: str | None = None
    ) -> SavedFinding:
        case = noted(case, signature, message, self._search.options, known)
        return SavedFinding.of(Path(corpus.name_of(case)), case, found)

    def _save(self, finding: SavedFinding, where: str) -> SavedFinding:
        finding = replace(finding, path=self._root / where / finding.name)
        write_case(finding.case, finding.path)
        self._shelves[where][finding.name] = finding
        return finding

    def _drop(self, name: str) -> None:
        del self.pending[name]
        self._dropped.add(name)


def _related(signature: Signature, others: Iterable[Signature]) -> bool:
    return family(signature) in map(family, others)
