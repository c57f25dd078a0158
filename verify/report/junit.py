"""JUnit XML: a test for each finding, each target's search, and each proof."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from strideproof.verify.campaign import summary
from strideproof.verify.report.content import Report, caption, legible


def add_test(
    suite: Element, group: str, name: str, outcome: str | None, why: str, text: str = ""
) -> None:
    test = SubElement(suite, "testcase", classname=f"strideproof.{group}", name=legible(name))
    if outcome:
        SubElement(test, outcome, message=legible(why)).text = legible(text)


def render(report: Report) -> str:
    suites = Element("testsuites")
    add_suite(suites, "strideproof", report)
    return text_of(suites)


def add_suite(suites: Element, title: str, report: Report) -> None:
    campaign = report.campaign
    suite = SubElement(
        suites, "testsuite", name=legible(title), time=f"{campaign.state.seconds:.3f}"
    )
    for finding in campaign.findings:
        outcome = {"known": "skipped", "flaky": "skipped", "apart": "skipped", "fixed": None}.get(
            finding.status, "failure"
        )
        why = f"{finding.status}: {finding.record.known or caption(finding)}"
        text = f"{finding.record.message}\n{campaign.command(finding)}"
        add_test(suite, "findings", finding.name, outcome, why, text)
    for name, tally in summary.tallies(campaign).items():
        add_test(suite, "search", name, None if tally.compared else "skipped", "compared no case")
    add_test(
        suite, "search", "complete", "error" if report.doubts else None, "; ".join(report.doubts)
    )
    for proof in report.proofs:
        outcome = None if proof.as_expected else "error" if proof.status == "unknown" else "failure"
        why = f"{proof.status}, expected {proof.expected}"
        add_test(suite, "proofs", proof.name, outcome, why, proof.scope)
    suite.set("tests", str(len(suite)))
    for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(key, str(len(suite.findall(f"*/{tag}"))))


def text_of(suites: Element) -> str:
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode", xml_declaration=True) + "\n"
