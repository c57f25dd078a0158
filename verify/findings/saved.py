"""A finding is a case file. What the campaign knows of it is in the file's `finding.found`."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import msgspec

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import dumps, loads
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.outcome import Conflict
from strideproof.models.ir.text import escaped
from strideproof.models.ir.textfile import read_text
from strideproof.verify.findings.evidence import Excerpt
from strideproof.verify.findings.evidence import Wrong as Wrong
from strideproof.verify.findings.grouping import Cause
from strideproof.verify.results import Signature
from strideproof.verify.targets.conditions import as_it_failed, recorded
from strideproof.verify.targets.protocol import TargetOptions

Status = Literal["new", "regressed", "flaky", "apart", "known", "fixed"]
STATUSES: tuple[Status, ...] = get_args(Status)  # the most urgent first
FINDINGS, FIXED, PENDING = "findings", "fixed", "pending"  # in a campaign's folder
_MOST_SHOWN_CHARS = 4000
# Release 0.1.0 wrote a byte that is not UTF-8 as half of a surrogate pair.
_ODD_BYTE = re.compile(r"(?<!\\ud[89ab]..)(?<!\\)\\udc(?=[89a-f][0-9a-f])")


class Found(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`command` runs the search up to the first failure, which came after `seconds` of search.

    `corpus` is the file that was replayed, if the search did not find it. Once `examined`, the
    case was rerun and, if the search found it, minimized. `needs` to `rough` are its
    `Cause`, and `flaky` says how often it fails, if not always. `apart` says why it is listed so.
    `wrong` to `source` are its `Evidence`.
    """

    status: Status
    versions: dict[str, str] = {}
    seed: int = 0
    command: str = ""
    at: str = ""
    seconds: float = 0.0
    corpus: str | None = None
    examined: bool = False
    flaky: str = ""
    apart: str = ""
    needs: tuple[str, ...] | None = None
    cures: tuple[str, ...] | None = None
    spares: tuple[str, ...] = ()
    rough: bool = False
    wrong: Wrong | None = None
    conflict: Conflict | None = None
    source: tuple[Excerpt, ...] = ()


@dataclass(frozen=True)
class SavedFinding:
    path: Path
    case: Case
    record: Record
    found: Found

    @classmethod
    def read(cls, path: Path) -> "SavedFinding":
        text = _ODD_BYTE.sub(r"\\\\x", read_text(path))
        try:
            case = loads(text, runnable=False, folder=path.parent)
            record = case.finding or Record()
            return cls(path, case, record, msgspec.convert(dict(record.found), Found))
        except CaseError as error:
            raise InputError(f"{path}: {error}") from None
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: finding.found: {error}") from None

    @classmethod
    def of(cls, path: Path, case: Case, found: Found) -> "SavedFinding":
        record = replace(case.finding or Record(), found=msgspec.to_builtins(found))
        return cls(path, replace(case, finding=record), record, found)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def status(self) -> Status:
        """A `known` mark that was added to the file afterwards counts too."""
        return "known" if self.record.known and self.found.status != "fixed" else self.found.status

    @property
    def fails_run(self) -> bool:
        return self.status in ("new", "regressed")

    @property
    def signature(self) -> Signature:
        return Signature(self.record.target or "", self.record.kind or "", self.record.site or "")

    @cached_property
    def cause(self) -> Cause | None:
        """Release 0.1.0 noted no cures, and only coarse needs."""
        if self.found.needs is not None and self.found.cures is None:
            whole = Cause.unexamined(self.case, self.signature)
            return replace(whole, needs=whole.needs.intersection(self.found.needs))
        return Cause.noted_in(self.case, self.signature)


class Failure(AssertionError):
    """Fails a test. `case` is the minimized repro, and `case.finding` says how it fails."""

    def __init__(self, case: Case, path: str | Path | None = None) -> None:
        super().__init__(case, path)
        self.case = for_corpus(case)
        self.path = path

    def __str__(self) -> str:
        record = self.case.finding or Record()
        text = dumps(replace(self.case, finding=None))
        if len(text) > _MOST_SHOWN_CHARS:
            text = text[:_MOST_SHOWN_CHARS] + "\n... (the whole is in this exception's `case`)"
        where = (
            escaped(f"is in {self.path}") if self.path else "is a case file for `strideproof check`"
        )
        return f"{record.kind} in {record.target}: {record.message}\nThe repro {where}:\n{text}"


def noted(
    case: Case, signature: Signature, message: str, options: TargetOptions, known: str | None = None
) -> Case:
    """The case with a record of how it fails."""
    target, kind, site = signature
    record = replace(
        options.noted_for(target), kind=kind or None, site=site, message=message, known=known
    )
    threads = case.finding.threads if case.finding else None  # a case of the corpus keeps its own
    spec = replace(options.spec(target), threads=threads)
    return as_it_failed(replace(case, finding=recorded(record, spec)), message)


def for_corpus(case: Case) -> Case:
    """The case without the notes that only its campaign needs."""
    if case.finding is None or "status" not in case.finding.found:
        return case
    return replace(case, finding=replace(case.finding, found=case.finding.provenance))
