"""What every form of the report says."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.text import escaped
from strideproof.models.ir.textfile import read_text
from strideproof.verify.campaign import summary
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.findings import corpus
from strideproof.verify.findings.saved import STATUSES, SavedFinding

PROOFS = "proofs.json"
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


class ProofResult(msgspec.Struct, frozen=True):
    name: str
    status: str
    scope: str = ""
    seconds: float = 0.0
    expected: str = "proved"
    counterexample: Any = None

    @property
    def as_expected(self) -> bool:
        return self.status == self.expected


class _Proofs(msgspec.Struct):
    results: list[ProofResult]


def read_proofs(root: Path, given: str | Path | None) -> tuple[tuple[ProofResult, ...], str]:
    """The results, unexpected ones first, and a warning if the folder's own file is unreadable.

    A prover that died must not cost the night's report; a file that was asked for must be right.
    """
    path = Path(given) if given else root / PROOFS
    if not given and not path.is_file():
        return (), ""
    try:
        results = msgspec.convert(json.loads(read_text(path)), _Proofs).results
    except (msgspec.MsgspecError, ValueError, RecursionError, InputError) as error:
        cause = str(error).removeprefix(f"{path}: ")
        problem = f"{path}: is not the output of `strideproof prove --json` ({cause})"
        if given:
            raise InputError(problem) from None
        return (), problem
    return tuple(sorted(results, key=lambda proof: proof.as_expected)), ""


@dataclass(frozen=True, slots=True)
class Report:
    campaign: Campaign
    proofs: tuple[ProofResult, ...]
    proofs_problem: str

    @property
    def counts(self) -> dict[str, int]:
        seen = Counter(finding.status for finding in self.campaign.findings)
        return {status: seen[status] for status in STATUSES}

    @property
    def doubts(self) -> list[str]:
        return [*summary.doubts(self.campaign), *filter(None, [self.proofs_problem])]

    @property
    def warnings(self) -> list[str]:
        return [*self.doubts, *summary.warnings(self.campaign)]

    @property
    def surprises(self) -> int:
        return sum(not proof.as_expected for proof in self.proofs)

    @property
    def failed(self) -> bool:
        return summary.failed(self.campaign) or bool(self.surprises)

    @property
    def headline(self) -> str:
        counts = self.counts
        urgent = [f"{counts[s]} {s}" for s in ("new", "regressed", "flaky") if counts[s]]
        if self.surprises:
            urgent.append(f"{plural(self.surprises, 'proof')} not as expected")
        return ", ".join(urgent) or ("Undecided" if self.doubts else "Nothing new")

    @property
    def effort(self) -> str:
        state = self.campaign.state
        about = "" if state.distinct_exact else "about "
        return (
            f"{plural(state.tally.cases, 'case')} compared ({about}{state.distinct:,} distinct) "
            f"in {duration(state.seconds)}, seed {state.settings.seed}"
        )

    def declines(self) -> list[tuple[str, str, int]]:
        """Target, reason and count, the commonest first."""
        tallies = summary.tallies(self.campaign).items()
        rows = [(name, *entry) for name, tally in tallies for entry in tally.declines.items()]
        return sorted(rows, key=lambda row: -row[2])


def caption(finding: SavedFinding) -> str:
    return f"{finding.record.kind} in {finding.record.target}, {corpus.main_op(finding.case)}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds // 3600:.0f} h {seconds % 3600 // 60:.0f} min"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.{int(seconds < 10)}f} s"


def legible(text: str) -> str:
    """With the characters that XML and HTML forbid spelled out."""
    return _NOT_TEXT.sub(lambda match: ascii(match[0])[1:-1], escaped(text))
