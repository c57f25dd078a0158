"""SARIF 2.1.0, with which code scanning puts each finding on its line of a pull request."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.text import unescaped
from strideproof.models.ir.textfile import read_text
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.findings.saved import SavedFinding
from strideproof.verify.report.content import Report, caption, legible
from strideproof.verify.targets.abilities import split_prefix
from strideproof.verify.targets.folder_options import PREFIX

_LEVELS = {"new": "error", "regressed": "error", "known": "note"}
_RULES = {
    "mismatch": "A result has a wrong value, shape or dtype",
    "out_of_bounds": "An access lies outside its buffer",
    "uninitialized": "A value that nothing wrote is used",
    "unwritten": "An element of a result is never written",
    "race": "Unordered accesses to one address can change the result",
    "input_modified": "An input is changed",
    "invariant": "A compiler pass breaks one of its properties",
    "sync": "Two pipelines touch a place in no order, or a flag or queue is misused",
    "misaligned": "An operand or a transfer breaks the chip's rules of alignment or range",
    "crash": "The target raises an exception, or dies",
    "hang": "The target gives no answer in time",
}


def render(report: Report) -> str:
    return of_reports([report])


def of_reports(reports: Iterable[Report], problems: Iterable[str] = ()) -> str:
    """One run. It counts as successful only if nothing stayed undecided."""
    results, doubts = [], list(problems)
    for report in reports:
        open_ones = (one for one in report.campaign.findings if one.status != "fixed")
        results += [_result(report.campaign, one) for one in open_ones]
        doubts += report.doubts
    rules = [
        {"id": kind, "shortDescription": {"text": _RULES.get(kind, "The target fails")}}
        for kind in sorted({one["ruleId"] for one in results})
    ]
    notes = [{"level": "warning", "message": _message(doubt)} for doubt in doubts]
    run = {
        "tool": {
            "driver": {"name": "strideproof", "version": version("strideproof"), "rules": rules}
        },
        "invocations": [{"executionSuccessful": not doubts, "toolExecutionNotifications": notes}],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[words](address)` would be a link."""
    return {"text": legible(text).replace("](", "] (")}


def _result(campaign: Campaign, finding: SavedFinding) -> dict[str, Any]:
    record = finding.record
    places = [(Path(unescaped(one.path)), one.line) for one in finding.found.source]
    first, *others = places or [next(_entries(finding), (finding.path, 1))]
    text = f"{caption(finding)}: {record.message}\nTo see it: {campaign.command(finding)}"
    result = {
        "ruleId": record.kind or "failure",
        "level": _LEVELS.get(finding.status, "warning"),
        "message": _message(text),
        "locations": [_location(*first)],
        "relatedLocations": [{"id": at, **_location(*one)} for at, one in enumerate(others, 1)],
        "partialFingerprints": {"strideproofFinding/v1": legible(finding.path.stem)},
    }
    if finding.status == "known":
        reason = legible(record.known or "known")
        result["suppressions"] = [{"kind": "external", "justification": reason}]
    return result


def _entries(finding: SavedFinding) -> Iterator[tuple[Path, int]]:
    """A wrong value names no line, so it lands where the target's function or kernel begins."""
    target = unescaped(finding.record.target or "")
    file, _, function = split_prefix(target)[1].rpartition(":")
    if target.startswith(PREFIX):
        files = sorted(Path(target.removeprefix(PREFIX)).glob("op_kernel/*.cpp"))
        pattern = r"\b__global__\b"
    else:
        files = [Path(file)] if file.endswith(".py") else []
        name = re.escape(function.partition(".")[0])
        pattern = rf"(?m)^(?:def |class )?{name}\b"
    for path in files:
        with suppress(InputError):
            text = read_text(path)
            if begins := re.search(pattern, text):
                yield path, text.count("\n", 0, begins.start()) + 1


def _location(path: Path, line: int) -> dict[str, Any]:
    """From the top of the file's git checkout, which is how code scanning knows it."""
    whole = path.resolve()
    tops = (folder for folder in whole.parents if (folder / ".git").exists())
    top = next(tops, Path.cwd().resolve())
    inside = whole.is_relative_to(top)
    uri = quote(bytes(whole.relative_to(top))) if inside else whole.as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}
