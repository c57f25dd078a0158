"""Cases that a target never answered, but that are no `hang`. Each leaves the run undecided."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.campaign.work.open_targets import Stall
from strideproof.verify.findings import corpus
from strideproof.verify.findings.saved import SavedFinding, noted
from strideproof.verify.results import Signature

FOLDER = "unfinished"


def as_case(stall: Stall, settings: Settings) -> Case:
    return noted(stall.case, Signature(stall.target, "hang", "timeout"), stall.message, settings)


def save(
    root: Path, settings: Settings, stalls: Iterable[Stall], findings: Iterable[SavedFinding]
) -> None:
    """A timeout is left to the findings, if they hold a hang of its target."""
    hanging = {one.record.target for one in findings if _is_hang(one)}
    for stall in stalls:
        if not (stall.timed_out and stall.target in hanging):
            case = as_case(stall, settings)
            write_case(case, root / FOLDER / corpus.name_of(case))


def cases(campaign: folder.Campaign) -> Iterator[tuple[Path, Case]]:
    """Those saved here, and the hangs that no rerun showed again."""
    for path in folder.case_files(campaign.folder / FOLDER):
        yield path, read_case(path, runnable=False)
    for one in campaign.findings:
        if _is_hang(one) and one.status == "flaky":
            yield one.path, one.case


def doubts(campaign: folder.Campaign) -> Iterator[str]:
    flags = campaign.state.settings.judging_flags()
    for path, case in cases(campaign):
        record = case.finding or Record()
        if path.parent.name == FOLDER:
            command = ["strideproof", "check", str(path), "--target", record.target or "", *flags]
            advice = (
                f"try `{shlex.join(command)}`. If that passes, the call was slow or depends on "
                "earlier calls. Delete the file once that is settled"
            )
        else:
            advice = f"it answers {path} when run alone, so look for state that calls share"
        yield f"{record.target} may hang: {record.message}. The case is saved; {advice}"


def _is_hang(finding: SavedFinding) -> bool:
    return finding.record.kind == "hang" and finding.status != "fixed"
