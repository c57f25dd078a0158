"""Keeping a corpus small, by pruning what adds nothing."""

from dataclasses import dataclass
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import write_case
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import same_bug
from strideproof.verify.findings.subject import Subjects
from strideproof.verify.findings.triage import Replay, Replayed
from strideproof.verify.minimize.order import complexity


@dataclass(frozen=True, slots=True)
class Change:
    """A file to remove or, given `rewritten`, to write anew."""

    path: Path
    reason: str
    rewritten: Case | None = None

    def apply(self) -> None:
        if self.rewritten is None:
            self.path.unlink()
        else:
            write_case(self.rewritten, self.path)


def prune(corpus_dir: Path, targets: Subjects | None) -> tuple[list[Change], list[str]]:
    """Duplicates go. Given targets to run, so do stale marks, and larger repros of a known bug.

    The second list names the marked cases that went untested, and so stay as they are.
    """
    held = sorted(
        corpus.cases(corpus_dir, runnable=targets is not None),
        key=lambda entry: (not _known(entry[1]), complexity(entry[1]), entry[0]),
    )
    changes, doubts = [], []
    firsts: dict[str, Path] = {}
    simplest: list[tuple[Path, Replayed]] = []
    for path, case in held:
        if (first := firsts.setdefault(corpus.content(case), path)) != path:
            changes.append(Change(path, f"the same case as {first.name}"))
            continue
        outcomes = Replay(path, case).run(targets) if targets and _known(case) else []
        doubts += [one.doubt(path) for one in outcomes if one.status == "undecided"]
        marked = [one for one in outcomes if one.known]
        if marked and all(one.status == "fixed" for one in marked):
            reason = "passes now, so it guards against a regression"
            changes.append(Change(path, reason, corpus.marked(case, None)))
        elif len(marked) == 1:
            if twin := next((at for at, one in simplest if _repeats(one, marked[0])), None):
                changes.append(Change(path, f"the same known failure as the simpler {twin.name}"))
            else:
                simplest.append((path, marked[0]))
    return changes, doubts


def _repeats(simpler: Replayed, other: Replayed) -> bool:
    """Two tickets are two bugs, whatever the cases look like."""
    if simpler.known != other.known or simpler.cause is None or other.cause is None:
        return False
    return same_bug(simpler.cause, other.cause)


def _known(case: Case) -> bool:
    return bool((case.finding or Record()).known)
