"""Keeping a corpus small: taking findings in, and pruning what adds nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import write_case
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.campaign.work.open_targets import Job, OpenTargets
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import Cause
from strideproof.verify.findings.saved import for_corpus
from strideproof.verify.findings.triage import Replay
from strideproof.verify.minimize.order import complexity


def incoming(source: Path) -> list[Case]:
    """The cases of a file or a folder; of a campaign, the findings of its search."""
    if (source / folder.STATE).is_file():
        findings = folder.load(source).findings
        return [for_corpus(one.case) for one in findings if not one.found.corpus]
    return [for_corpus(case) for _, case in corpus.cases(source, runnable=False)]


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


def prune(corpus_dir: Path, settings: Settings | None) -> list[Change]:
    """Duplicates go. Given targets to run, so do stale marks, and larger repros of a known bug."""
    held = sorted(
        corpus.cases(corpus_dir, runnable=settings is not None),
        key=lambda entry: (not _known(entry[1]), complexity(entry[1]), entry[0]),
    )
    changes = []
    kept: dict[tuple[object, ...], tuple[Path, Case]] = {}
    for path, case in held:
        stated = [(name, values.tobytes()) for name, values in case.expect.items()]
        key = (corpus.identity(case), case.templates, case.expect_index_error, *stated)
        if (first := kept.setdefault(key, (path, case))[0]) != path:
            changes.append(Change(path, f"the same case as {first.name}"))
    if settings is not None:
        changes += _by_running(list(kept.values()), settings)
    return changes


def _by_running(held: Sequence[tuple[Path, Case]], settings: Settings) -> Iterator[Change]:
    smallest: dict[tuple[Cause | None, str | None], Path] = {}
    with closing(OpenTargets(Job(settings, settings.specs))) as targets:
        for path, case in held:
            outcomes = Replay(path, case).run(targets) if _known(case) else []
            marked = [one for one in outcomes if one.known]
            if marked and all(one.status == "fixed" for one in marked):
                reason = "passes now, so it guards against a regression"
                yield Change(path, reason, corpus.marked(case, None))
            elif len(marked) == 1:  # two tickets are two bugs, whatever the cases look like
                first = smallest.setdefault((marked[0].cause, marked[0].known), path)
                if first != path:
                    yield Change(path, f"the same known failure as the simpler {first.name}")


def _known(case: Case) -> bool:
    return bool((case.finding or Record()).known)
