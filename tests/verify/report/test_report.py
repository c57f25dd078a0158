import html
import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import loads, write_case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import Conflict, Touch
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.campaign.folder import load
from strideproof.verify.findings.evidence import Excerpt, ShownRow, window
from strideproof.verify.findings.saved import STATUSES, Found, SavedFinding, Wrong
from strideproof.verify.report import drawings, explain
from support.cases import graph, index, node, view
from support.cli import cli
from support.extras import need_program

HOSTILE = (
    "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
    "|\x1b]]>```[a](b)"
)
PADDED = view(range(7), [2, 3], [4, 1])


def add_findings(folder, count, text="y[1] is 9.0, expected 6.0"):
    case = graph(
        {text[:70]: PADDED, "idx": index([[1, 0, 0], [0, 1, 1]])},
        replace(node("gather_elements", "x idx", "g"), args=(text[:70], "idx")),
        node("reduce_sum", "g", "y", axes=[1]),
        title=text,
    )
    for at in range(count):
        status = STATUSES[at % len(STATUSES)]
        path = folder / ("fixed" if status == "fixed" else "findings") / f"{at}.json"
        record = Record("simd", (), "mismatch", text, text, text if status == "known" else None)
        found = Found(
            status=status,
            seconds=at / count,
            examined=True,
            wrong=Wrong("y", (2,), (1,), 1, (ShownRow(0, ("1.0", text), ("1.0", "6.0"), (1,)),)),
            conflict=Conflict(text, Touch(text, text, text), Touch("core 1", "reads"), text),
            source=(Excerpt(text, 2, 1, ("int x;", text * 3)),),
        )
        write_case(SavedFinding.of(path, replace(case, finding=record), found).case, path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign") / "night"
    assert cli("fuzz", "--op", "take", "--cases", 5, "--seed", 1, "--out", folder).status == 0
    return folder


@pytest.fixture
def night(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "night")


def test_a_clean_night_says_so_and_shows_its_holes(night):
    assert cli("report", night).status == 0
    assert "Nothing new" in (night / "report.html").read_text()
    assert "Never exercised: " in (night / "summary.md").read_text()
    assert ElementTree.parse(night / "junit.xml").find("testsuite").get("failures") == "0"


def test_findings_and_proofs_reach_every_form(night):
    add_findings(night, len(STATUSES), HOSTILE)
    results = [
        {"name": "a", "status": "refuted", "expected": "refuted", "scope": "rank 2"},
        {"name": "b", "status": "unknown", "scope": HOSTILE},
    ]
    (night / "proofs.json").write_text(json.dumps({"results": results}), "utf-16")
    assert cli("report", night).status == 0
    page, summary = ((night / name).read_text() for name in ("report.html", "summary.md"))
    assert re.findall(r'<summary><span class="badge (\w+)', page) == list(STATUSES)
    assert "1 new, 1 regressed, 1 flaky, 1 proof not as expected" in summary
    assert not re.search(r"<script>doc|<img|\x1b", page + summary)
    assert not re.search(r"(src|href)=\"(?!#|data:)|url\(|@import", page)
    assert {row.count("|") for row in summary.splitlines() if "| mismatch" in row} == {6}
    suite = ElementTree.parse(night / "junit.xml").find("testsuite")
    # Skipped: the known, flaky and apart findings, and the two models that have no `take`.
    assert [suite.get(key) for key in ("failures", "errors", "skipped")] == ["2", "1", "5"]
    (run,) = json.loads((night / "report.sarif").read_text())["runs"]
    assert [one["level"] for one in run["results"]] == ["error"] * 2 + ["warning"] * 2 + ["note"]
    assert not any("](" in one["message"]["text"] for one in run["results"])


def test_a_broken_proofs_file_warns_unless_it_was_asked_for(night):
    (night / "proofs.json").write_text("")
    assert cli("report", night).status == 0
    assert "is not the output of" in (night / "report.html").read_text()
    assert cli("report", night, "--proofs", night / "proofs.json").status == 2


def test_a_folder_without_a_campaign_is_refused(tmp_path):
    ran = cli("report", tmp_path)
    assert (ran.status, "holds no campaign" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("tensor", "styles"),
    [
        (PADDED, "used used used gap used used used"),
        (view(range(2), [3, 2], [0, 1]), "repeat repeat"),
        (view(range(4), [2, 2], [1, 1], 1), "gap used overlap used"),
    ],
)
def test_address_maps_show_gaps_and_overlaps(tensor, styles):
    assert [style for style, _ in drawings.address_map(tensor).cells] == styles.split()


KERNEL = """import numpy as np

def wrong(x, index, axis):
    return np.take(x, np.where(index < 0, 0, index).astype(int), axis)

def raises(x, index, axis):
    if x.size > 1:
        raise ValueError("<b>no</b>")  # the <i>line</i>
    return np.take(x, index.astype(int), axis)
"""


def test_a_finding_is_explained_and_lands_on_its_line(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels" / "k 1.py").write_text(KERNEL)
    monkeypatch.chdir(tmp_path / "my kernels")
    targets = ("--target", "k 1.py:wrong", "--target", "k 1.py:raises")
    flags = ("--op", "take", "--cases", 60, "--seed", 1, "--out", "night")
    assert cli("fuzz", *targets, *flags).status == 1
    campaign = load("night")
    by_kind = {one.record.kind: one for one in campaign.findings}
    report = explain.bug_report(campaign, by_kind["mismatch"])
    assert re.search(r"Expected y:\n2.0\*\n\nGot y \(\* is wrong\):\n1.0\*\n", report)
    assert "numpy " in report.partition("## Versions")[2]
    case = loads(report.partition("```json\n")[2].partition("```")[0])
    assert case.digest() == by_kind["mismatch"].case.digest()
    page = Path("night/report.html").read_text()
    assert '<td class="right">2.0</td>' in page and '<td class="wrong">1.0</td>' in page
    assert "<td>-1</td>" in page
    assert re.search(r'"named"> +raise ValueError.*?# the &lt;i&gt;line', page)
    (run,) = json.loads(Path("night/report.sarif").read_text())["runs"]
    places = {one["ruleId"]: one["locations"][0]["physicalLocation"] for one in run["results"]}
    assert {kind: one["region"]["startLine"] for kind, one in places.items()} == {
        "mismatch": 3,
        "crash": 8,
    }
    assert {one["artifactLocation"]["uri"] for one in places.values()} == {"my%20kernels/k%201.py"}


@pytest.mark.parametrize(("shape", "at"), [((), 0), ((5,), 4), ((999,), 998), ((3, 40, 50), 4321)])
def test_the_window_holds_the_first_wrong_element(shape, at):
    shown = [position for run in window(shape, at) for position in run]
    assert at in shown and len(shown) <= 64 and max(shown) < math.prod(shape)


def test_inputs_show_their_values_through_strides_and_fills():
    filled = Tensor("int32", (2, 1 << 30), (-1, 1 << 10), 1, Fill(3, 0, 99))
    assert [[text for text, _ in row.cells] for row in explain.input_rows(PADDED)] == [
        ["0.0", "1.0", "2.0"],
        ["4.0", "5.0", "6.0"],
    ]
    assert explain.input_rows(filled)[1].cells[0][0] == str(filled.source.storage(1, "int32")[0])


# It drives the page's own script, and leaves what it saw on the body.
PROBE = """<script>const seen = document.body.dataset, box = document.getElementById("filter");
Object.defineProperty(navigator, "clipboard", {value: {writeText: (text) => seen.copied = text}});
document.querySelector(".ready button")?.click();
for (const card of [...document.querySelectorAll("details")].slice(0, 9)) card.open = true;
seen.spills = document.documentElement.scrollWidth > innerWidth;
seen.lanes = [...document.querySelectorAll(".finding[open] .lane")].some((one) => one.offsetWidth);
if (box) { box.value = "regressed"; box.dispatchEvent(new Event("input")); }
seen.shown = [...document.querySelectorAll(".finding")].filter((card) => card.offsetHeight).length;
</script>"""


@pytest.mark.parametrize(
    ("count", "shown", "title"),
    [
        pytest.param(0, 0, "Nothing new", marks=pytest.mark.slow),
        (1, 1, "1 new"),
        pytest.param(500, 84, "84 new, 84 regressed, 83 flaky", marks=pytest.mark.slow),
    ],
)
def test_the_page_opens_in_chromium_and_text_stays_text(night, tmp_path, count, shown, title):
    browser = need_program("chromium", "chromium-browser", "google-chrome")
    add_findings(night, count, HOSTILE)
    cli("report", night)
    page = night / "report.html"
    page.write_text(page.read_text().replace("</body>", PROBE + "</body>"))
    quiet = "gpu quic background-networking component-update sync"
    flags = ["--headless", "--no-first-run", *(f"--disable-{word}" for word in quiet.split())]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    assert f"<title>strideproof: {title}</title>" in dom
    seen = dict(re.findall(r' data-(copied|spills|lanes|shown)="([^"]*)"', dom))
    copied = html.unescape(seen.pop("copied", ""))
    assert seen == {"spills": "false", "lanes": str(count > 0).lower(), "shown": str(shown)}
    assert dom.count('class="finding"') == count
    assert (copied.startswith("## Cause\n\n````\n") and "<script>doc" in copied) == (count > 0)
