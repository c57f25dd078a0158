import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import write_case
from strideproof.verify.findings.saved import STATUSES, Found, SavedFinding, Wrong
from strideproof.verify.report import drawings
from support.cases import graph, index, node, view
from support.cli import cli
from support.extras import need_program

HOSTILE = (
    "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">|\x1b]]>"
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
        status = STATUSES[-1 - at % len(STATUSES)]
        path = folder / ("fixed" if status == "fixed" else "findings") / f"{at}.json"
        record = Record("simd", (), "mismatch", text, text, text if status == "known" else None)
        found = Found(
            status=status, seconds=at / count, examined=True, wrong=Wrong("y", (2,), (1,), 1)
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


def test_findings_and_proofs_reach_all_three_forms(night):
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


def test_the_page_opens_in_chromium_and_text_stays_text(night, tmp_path):
    browser = need_program("chromium", "chromium-browser", "google-chrome")
    add_findings(night, 240, HOSTILE)
    cli("report", night)
    page = night / "report.html"
    # Drive the page's own script: filter, then record how many findings are left.
    probe = """<script>const box = document.getElementById("filter");
    box.value = "regressed"; box.dispatchEvent(new Event("input"));
    const shown = [...document.querySelectorAll(".finding")].filter((card) => card.offsetHeight);
    document.body.dataset.shown = shown.length;
    document.body.dataset.drawn = document.querySelector(".graph rect").getBBox !== undefined;
    </script>"""
    page.write_text(page.read_text().replace("</body>", probe + "</body>"))
    quiet = "gpu quic background-networking component-update sync"
    flags = ["--headless", "--no-first-run", *(f"--disable-{word}" for word in quiet.split())]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    assert "<title>strideproof: 40 new, 40 regressed, 40 flaky</title>" in dom
    assert 'data-shown="40" data-drawn="true"' in dom
    assert "&lt;script&gt;document.title" in dom
    assert dom.count('class="finding"') == 240
