"""The report of a campaign over many operators: a row for each, which leads to its own report."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from strideproof.verify.campaign import summary
from strideproof.verify.campaign.operators import Overview
from strideproof.verify.report import content, junit, markdown, page, sarif
from strideproof.verify.report.content import Report

COLUMNS = ("operator", "reference", "compared", "keys", "lines", "findings", "apart", "seconds")


class OperatorRow(NamedTuple):
    """`mood` is bad, unsure or good. `doubts` say why it is not good."""

    cells: tuple[str | int, ...]
    mood: str
    doubts: list[str]
    started: bool = True


def rows(overview: Overview) -> Iterator[OperatorRow]:
    """Those with findings first."""
    made = [_row(overview, name) for name in overview.state.entries]
    return iter(sorted(made, key=lambda row: ("bad", "unsure", "good").index(row.mood)))


def _row(overview: Overview, name: str) -> OperatorRow:
    campaign = overview.campaigns.get(name)
    if campaign is None or campaign.code is None:
        problem = overview.state.entries[name].problem or "it has not started"
        return OperatorRow(
            (name, "did not run", 0, "", "", 0, 0, 0), "unsure", [problem], started=False
        )
    state, code, doubts = campaign.state, campaign.code, list(summary.doubts(campaign))
    reference = "none" if state.settings.ascend.warnings else state.settings.op or "golden script"
    shares = (f"{reached:,}/{every:,}" for reached, every in (code.key_counts, code.line_counts))
    failing = sum(one.fails_run for one in campaign.findings)
    apart = sum(one.status == "apart" for one in campaign.findings)
    cells: tuple[str | int, ...] = (
        name,
        reference,
        state.tally.cases,
        *shares,
        failing,
        apart,
        round(state.seconds),
    )
    return OperatorRow(cells, "bad" if failing else "unsure" if doubts else "good", doubts)


def _headline(overview: Overview) -> str:
    moods = [row.mood for row in rows(overview)]
    operators = content.plural(len(moods), "operator")
    return f"{operators}: {moods.count('bad')} with findings, {moods.count('unsure')} undecided"


def as_page(overview: Overview) -> str:
    template = page.environment().get_template("operators.html")
    text = template.render(
        headline=_headline(overview), columns=COLUMNS, rows=list(rows(overview)), overview=overview
    )
    return content.legible(text)


def as_markdown(overview: Overview) -> str:
    table = markdown.table(COLUMNS, (row.cells for row in rows(overview)))
    return "\n".join([f"## strideproof: {_headline(overview)}", *table]) + "\n"


def as_sarif(overview: Overview) -> str:
    reports = (Report(one, (), "") for one in overview.campaigns.values())
    idle = (f"{row.cells[0]}: {row.doubts[0]}" for row in rows(overview) if not row.started)
    return sarif.of_reports(reports, idle)


def as_junit(overview: Overview) -> str:
    suites = ElementTree.Element("testsuites")
    for name, entry in overview.state.entries.items():
        if name in overview.campaigns:
            junit.add_suite(suites, name, Report(overview.campaigns[name], (), ""))
        else:
            suite = ElementTree.SubElement(suites, "testsuite", name=name, tests="1", errors="1")
            junit.add_test(suite, "search", name, "error", entry.problem or "it has not started")
    return junit.text_of(suites)
