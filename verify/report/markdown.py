"""A summary in Markdown, for the page of a CI job."""

import re
from collections.abc import Iterable, Sequence

from strideproof.verify.campaign import summary
from strideproof.verify.report.content import Report, legible

_MOST_ROWS = 30
_MOST_CELL_CHARS = 200


def _text(value: object) -> str:
    """Character references for all that Markdown, HTML or a table could act on."""
    if isinstance(value, int):
        return f"{value:,}"
    words = " ".join(legible(str(value)).split())
    words = words if len(words) <= _MOST_CELL_CHARS else words[:_MOST_CELL_CHARS] + "…"
    active = r"[\\`*<>&\[\]|~$@#]|:(?!\s)|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(active, lambda match: f"&#{ord(match[0])};", words)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    body = [f"| {' | '.join(map(_text, row))} |" for row in rows]
    if not body:
        return []
    more = ["", f"{len(body) - _MOST_ROWS} more are in report.html."] * (len(body) > _MOST_ROWS)
    return [
        "",
        f"| {' | '.join(header)} |",
        "|" + " --- |" * len(header),
        *body[:_MOST_ROWS],
        *more,
    ]


def render(report: Report) -> str:
    campaign = report.campaign
    counts = ", ".join(f"{count} {status}" for status, count in report.counts.items())
    lines = [f"## strideproof: {report.headline}", "", f"{report.effort}. Findings: {counts}."]
    for warning in report.warnings:
        lines += ["", f"> **Warning:** {_text(warning)}"]
    lines += table(
        ("status", "target", "kind", "what happened", "repro"),
        (
            (one.status, one.record.target, one.record.kind, one.record.message, one.name)
            for one in campaign.findings
        ),
    )
    lines += table(
        ("target", "compared", "failed", "declined"),
        ((n, t.compared, t.failed, t.declined) for n, t in summary.tallies(campaign).items()),
    )
    if code := campaign.code:
        keys, lines_reached = (f"{a:,} of {b:,}" for a, b in (code.key_counts, code.line_counts))
        lines += ["", f"Reached {keys} tiling keys and {lines_reached} lines."]
    if holes := campaign.coverage.holes:
        lines += ["", f"Never exercised: {', '.join(map(_text, holes))}."]
    if report.proofs:
        good = len(report.proofs) - report.surprises
        lines += ["", f"Proofs: {good} of {len(report.proofs)} gave the expected verdict."]
        lines += table(
            ("theorem", "verdict", "expected", "scope"),
            ((p.name, p.status, p.expected, p.scope) for p in report.proofs if not p.as_expected),
        )
    return "\n".join(lines) + "\n"
