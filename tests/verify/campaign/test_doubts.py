"""A run that proves little does not exit 0, and odd text does not end one."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from strideproof.models.ir.casefile import write_case
from strideproof.verify.campaign.pytest_tasks import PytestTasks
from support.campaigns import GBK, SMALL, fuzz_words
from support.cases import graph, node, tensor
from support.cli import cli

ODD = f"""
import numpy as np
from strideproof.models.ir.outcome import CannotCheck

def serves_floats(x, index, axis, refusal):
    if x.dtype != "float32":
        raise refusal({"no stand-in in " + GBK!r})
    return np.take(x, index.astype(np.int64), axis)

def our_gap(x, index, axis):
    return serves_floats(x, index, axis, CannotCheck)

def own_decline(x, index, axis):
    return serves_floats(x, index, axis, NotImplementedError)

def crashes(x, index, axis):
    return serves_floats(x, index, axis, RuntimeError)
"""
DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:50]),
    "no finding": lambda path: write_case(graph({"x": tensor(1)}, node("neg", "x", "y")), path),
    "no folder": lambda path: shutil.rmtree(path.parent),
}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_folder_that_lost_a_finding_says_so(how):
    first, *rest = cli(*fuzz_words("two_bugs", "--cases", 60, "--dtypes", "bool,int8")).json[
        "findings"
    ]
    assert rest
    DAMAGE[how](Path(first["path"]))
    for words, status in [
        (("fuzz", "--resume", "--out", "out"), 2),
        (("report", "out"), 3),
        (("corpus", "add", "corpus", "out"), 2),
        (("replay", "out"), 2),
    ]:
        ran = cli(*words)
        assert ran.status == status and "damaged" in ran.err, words
        assert Path(first["path"]).name in ran.err
    assert "damaged" in ElementTree.parse("out/junit.xml").find(".//error").get("message")


def test_a_folder_that_lost_its_state_is_not_started_afresh():
    cli(*fuzz_words("right", "--cases", 5))
    Path("out/campaign.json").unlink()
    ran = cli(*fuzz_words("right", "--cases", 5, "--resume"))
    assert ran.status == 2 and "damaged" in ran.err


def test_our_gaps_leave_a_run_undecided_and_a_users_declines_only_warn():
    Path("odd.py").write_text(ODD)
    ours, theirs = (
        cli("fuzz", "--target", f"odd.py:{name}", *SMALL, "--cases", 80, "--out", name)
        for name in ("our_gap", "own_decline")
    )
    assert ours.status == 3 and "could not check" in ours.err and "No findings" not in ours.out
    assert theirs.status == 0 and "narrow the domain" in theirs.err


def test_our_gaps_fail_a_shard_under_pytest():
    Path("odd.py").write_text(ODD)
    Path("strideproof.toml").write_text("max_elements = 16")
    tasks = PytestTasks({"targets": ["odd.py:our_gap"], "op": "take", "seed": 1})
    with pytest.raises(AssertionError, match="could not check"):
        tasks.search(0)
    tasks.close()


def test_a_case_with_no_single_right_answer_is_not_compared():
    cast = node("cast", "x", "y", dtype="int8")
    write_case(graph({"x": tensor([float("nan")])}, cast), "corpus/nan.json")
    Path("any.py").write_text(
        "def f(case, inputs):\n    return {'y': inputs['x'].view('int8')[:1]}"
    )
    for words in ((), ("--target", "any.py:f")):
        assert cli("check", "corpus/nan.json", *words).status == 3
    ran = cli("fuzz", "--target", "any.py:f", "--corpus", "corpus", "--cases", 0, "--json")
    assert (ran.status, ran.json["replayed"]) == (3, 0)


def test_names_and_messages_that_are_not_unicode_end_nothing():
    Path(GBK).mkdir()
    Path(GBK, f"{GBK}.py").write_text(ODD)
    target = ("--target", f"{GBK}/{GBK}.py:crashes")
    out, corpus = f"{GBK}/out{GBK}", f"{GBK}/corpus{GBK}"
    ran = cli("fuzz", *target, *SMALL, "--cases", 20, "--out", out, "--json")
    finding = ran.json["findings"][0]
    assert ran.status == 1 and r"\xcb\xe3" in finding["message"]
    assert cli("fuzz", "--resume", "--out", out, "--cases", 30).status == 1
    assert cli("report", out).status == 0
    assert r"\xcb\xe3" in ElementTree.parse(f"{out}/junit.xml").find(".//failure").text
    assert r"\xcb\xe3" in Path(out, "report.html").read_text("utf-8")
    assert cli("export", finding["path"], "--to", "numpy", "--out", f"{GBK}.py").status == 0
    script = subprocess.run([sys.executable, f"{GBK}.py"], capture_output=True)
    assert b"RuntimeError: no stand-in" in script.stderr
    assert cli("corpus", "add", corpus, out, "--known", GBK).status == 0
    next(Path(corpus).iterdir()).rename(f"{corpus}/{GBK}.json")
    assert cli("corpus", "list", corpus).status == 0
    assert cli("replay", corpus, *target, "--op", "take").status == 0
    assert cli("fuzz", *target, *SMALL, "--cases", 20, "--corpus", corpus).status == 0
