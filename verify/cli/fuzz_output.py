"""What `fuzz` shows: live progress on a terminal, findings as they come, and the summary."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from strideproof.verify.campaign import summary
from strideproof.verify.campaign.counts.code import CodeCoverage
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.campaign.state import CampaignState
from strideproof.verify.cli.output import say, table, warn
from strideproof.verify.cli.skips import show_declines
from strideproof.verify.findings.saved import SavedFinding
from strideproof.verify.targets.conditions import found_with

if TYPE_CHECKING:
    from rich.progress import Progress

_COLORS = {
    "new": "red",
    "regressed": "red",
    "flaky": "yellow",
    "apart": "yellow",
    "known": None,
    "fixed": "green",
}
_REDRAW_S = 0.2
_LOG_EVERY_S = 300.0  # off a terminal: enough to show a CI log that the run is alive
_MOST_FILES = 3
_MOST_HOLES = 8


class Display:
    def __init__(self, bar: "Progress | None", quiet: bool) -> None:
        self._bar = bar
        self._quiet = quiet
        self._due = 0.0 if bar else time.monotonic() + _LOG_EVERY_S

    def tick(self, state: CampaignState, findings: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (_REDRAW_S if self._bar else _LOG_EVERY_S)
        cases, budget = state.tally.cases, state.budget
        line = (
            f"{state.seconds:.0f} s, {_count(cases, 'case')}, "
            f"{cases / max(state.seconds, 0.1):,.0f}/s, {_count(findings, 'finding')}"
        )
        if self._bar is None:
            warn(line)
            return
        shares = [(state.seconds, budget.time_s), (cases, budget.cases)]
        done = max((used / total for used, total in shares if total), default=0)
        self._bar.update(self._bar.task_ids[0], completed=done, description=line, refresh=True)

    def found(self, finding: SavedFinding) -> None:
        if self._quiet:
            return
        if self._bar:
            self._bar.stop()
        say(_headline(finding), _COLORS[finding.status])
        if self._bar:
            self._bar.start()


@contextmanager
def watching(root: Path, settings: Settings, quiet: bool) -> Iterator[Display]:
    if not quiet:
        names = ", ".join(settings.names)
        what = names if settings.targets else f"the built-in models ({names})"
        faults = f" with {', '.join(settings.faults)}" if settings.faults else ""
        say(f"Fuzzing {what}{faults}; seed {settings.seed}; folder {root}")
        for note in settings.ascend.notes:
            say(note)
    if not sys.stderr.isatty():
        yield Display(None, quiet)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    # Redrawn from the campaign's loop: a thread of its own would make forking workers unsafe.
    with Progress(
        BarColumn(24),
        TextColumn("{task.description}"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        bar.add_task("starting", total=1)
        yield Display(bar, quiet)


def conclude(campaign: Campaign, all_reasons: bool = False) -> None:
    state = campaign.state
    tallies = summary.tallies(campaign)
    say()
    table(
        ["target", "compared", "failed", "declined"],
        [(name, one.compared, one.failed, one.declined) for name, one in tallies.items()],
    )
    reasons = {(name, why): n for name, one in tallies.items() for why, n in one.declines.items()}
    show_declines(Counter(reasons), len(tallies) > 1, all_reasons)
    for finding in campaign.findings:
        say()
        _describe(campaign, finding)
    say()
    if code := campaign.code:
        _reached(code)
    if holes := campaign.coverage.holes:
        say(f"Never compared: {_some(holes)}")
    if uncompared := sum(tally.uncompared for tally in tallies.values()):
        say(f"Not compared: {_count(uncompared, 'element')} with no single right answer")
    if state.replayed:
        say(f"Replayed {_count(state.replayed, 'case')} of {state.settings.corpus}")
    statuses = Counter(finding.status for finding in campaign.findings)
    found = ", ".join(f"{count} {status}" for status, count in statuses.items())
    undecided = not summary.failed(campaign) and any(summary.doubts(campaign))
    verdict = f"Findings: {found}. " * bool(found) + "Undecided." * undecided or "No findings."
    about = "" if state.distinct_exact else "about "
    say(
        f"{_count(state.tally.cases, 'case')} ({about}{state.distinct:,} distinct) "
        f"in {state.seconds:.1f} s. {verdict.strip()}",
        "red" if summary.failed(campaign) else None,
    )


def _reached(code: CodeCoverage) -> None:
    (keys, all_keys), (lines, all_lines) = code.key_counts, code.line_counts
    say(
        f"Reached {keys:,} of {_count(all_keys, 'tiling key')} and {lines:,} of {all_lines:,} lines"
    )
    if missed := code.missed_keys:
        say(f"Keys never reached: {_some(map(str, missed))}")
    by_file = {file: code.counts_in(file) for file in code.missed_lines}
    worst = sorted(by_file, key=lambda file: by_file[file][0] - by_file[file][1])
    if worst:
        named = (f"{by_file[file][1] - by_file[file][0]:,} in {Path(file).name}" for file in worst)
        say(f"Lines never reached: {_some(named, _MOST_FILES)}; the report lists them")


def _some(words: Iterable[str], most: int = _MOST_HOLES) -> str:
    every = list(words)
    return ", ".join(every[:most]) + f" and {len(every) - most} more" * (len(every) > most)


def _describe(campaign: Campaign, finding: SavedFinding) -> None:
    say(_headline(finding), _COLORS[finding.status])
    case, found = finding.case, finding.found
    inputs = ", ".join(f"{n}: {t.dtype}{list(t.shape)}" for n, t in case.inputs.items())
    hits = campaign.hits(finding)
    lines = [
        finding.status != "fixed" and finding.record.message,
        f"{' > '.join(node.op for node in case.nodes)} on {inputs}",
        finding.record.known and f"marked as known: {finding.record.known}",
        found.corpus and f"from {found.corpus}",
        found.flaky,
        finding.status == "apart" and found.apart,
        (conditions := found_with(finding.record)) and f"found with {conditions}",
        found.needs and f"needs: {'; '.join(found.needs)}",
        not found.examined and "not minimized yet; --resume does that",
        hits > 1 and f"explains {hits:,} failing cases",
        campaign.command(finding),
    ]
    for line in lines:
        if line:
            say(f"  {_one_line(line)}")


def _headline(finding: SavedFinding) -> str:
    target, kind, site = finding.signature
    where = f" ({_one_line(site)})" if site else ""
    return f"{finding.status}: {kind or 'failure'} in {target}{where}"


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
