"""A campaign's report, made from its saved results alone: HTML, JUnit XML, Markdown and SARIF."""

from pathlib import Path

from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.campaign.operators import Overview
from strideproof.verify.report import junit, markdown, overview, page, sarif
from strideproof.verify.report.content import Report, read_proofs

__all__ = ["write", "write_overview"]

_FILES = {
    "report.html": page.render,
    "junit.xml": junit.render,
    "summary.md": markdown.render,
    "report.sarif": sarif.render,
}


def write(campaign: Campaign, proofs: str | Path | None = None) -> list[Path]:
    """Write the files into the campaign's folder, the page first.

    `proofs` is the output of `prove --json`; by default `proofs.json` in the folder, if any.
    """
    report = Report(campaign, *read_proofs(campaign.folder, proofs))
    for name, render in _FILES.items():
        write_atomic(campaign.folder / name, render(report))
    return [campaign.folder / name for name in _FILES]


def write_overview(many: Overview) -> list[Path]:
    """The same files for a campaign over many operators, and each operator's own."""
    for campaign in many.campaigns.values():
        write(campaign)
    forms = (overview.as_page, overview.as_junit, overview.as_markdown, overview.as_sarif)
    for name, render in zip(_FILES, forms, strict=True):
        write_atomic(many.folder / name, render(many))
    return [many.folder / name for name in _FILES]
