"""Captured calls on the targets, and the first that differs as a small repro."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.verify import replay
from strideproof.verify.capture.keeper import Entry
from strideproof.verify.check import judge
from strideproof.verify.findings import corpus
from strideproof.verify.findings.saved import FINDINGS
from strideproof.verify.formats.reading import save
from strideproof.verify.minimize import Budget, Minimized
from strideproof.verify.selection import Selection


@dataclass(frozen=True, slots=True)
class Repro:
    """`whole` is the file of the call as it was made, and `path` that of the minimized case."""

    entry: Entry
    whole: Path
    path: Path
    before: Case
    small: Minimized


@dataclass(slots=True)
class Hunt:
    """By target: how many cases it compared, and why it declined the others."""

    compared: Counter[str] = field(default_factory=Counter)
    declined: Counter[tuple[str, str]] = field(default_factory=Counter)
    repro: Repro | None = None


def hunt(entries: Sequence[Entry], selection: Selection, out: Path, budget: Budget) -> Hunt:
    """Calls come in the script's order. A graph counts only where every call alone is right."""
    done = Hunt()
    with replay.opened(selection.specs, selection.tolerance) as subjects:
        targets = [one.target for one in subjects]
        done.compared.update(dict.fromkeys((one.name for one in targets), 0))
        for entry in sorted(entries, key=lambda one: (one.sort == "graph", one.site.row)):
            if not entry.path:
                continue
            (verdict,) = judge([read_case(entry.path)], targets, selection.tolerance)
            for result in verdict.results:
                if result.status == "declined":
                    done.declined[result.target, result.reason] += 1
                else:
                    done.compared[result.target] += 1
            failed = [at for at, one in enumerate(verdict.results) if one.status == "fail"]
            if failed:
                case, whole = verdict.case, save(verdict.case, out)
                del verdict  # its outputs may be large
                small = replay.shrunk(case, selection.specs[failed[0]], subjects[failed[0]], budget)
                path = out / FINDINGS / corpus.name_of(small.case)
                write_case(small.case, path)
                done.repro = Repro(entry, whole, path, case, small)
                break
    return done
