"""`strideproof prove`: its JSON, its exit status, and what it does with bad input."""

from dataclasses import replace

import pytest

from strideproof.verify.proofs import library, runner
from support import rules
from support.cli import cli

THEOREMS = '''
import os
from strideproof.proofs import theorem
print("noise at import")

@theorem
def true(p):
    """Größe: every n."""
    print("noise in a proof")
    p.claim(p.integer("n") >= 0)

@theorem
def false(p):
    p.fits(p.integer("n") * 4, 32)

@theorem
def dies(p):
    os._exit(1)

@theorem
def stubborn(p):
    import signal
    signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
    while True:
        pass
'''


def test_built_in_theorems(tmp_path):
    ran = cli("prove", "T1", "magic-full-range", "--json", "--smtlib", tmp_path)
    proved, refuted = ran.json["results"]
    assert ran.status == 0
    assert set(proved) == {"name", "status", "scope", "seconds", "expected"}
    assert (refuted["status"], refuted["expected"]) == ("refuted", "refuted")
    assert refuted["counterexample"]["n"] > 2**31
    assert "(check-sat)" in (tmp_path / "layout-T1-no-overlap.001.smt2").read_text()


def test_an_unexpected_verdict_is_a_finding(monkeypatch):
    known, name = library.builtin_theorems(), "layout-T7-flag"
    monkeypatch.setitem(known, name, replace(known[name], expected="refuted"))
    ran = cli("prove", name)
    assert ran.status == 1
    assert "but expected to be refuted" in ran.out


def test_a_counterexample_is_written_as_a_case_that_check_fails_on(tmp_path):
    ran = cli("prove", "indirect-repack-unneeded", "--out", tmp_path)
    assert cli(*ran.out.split("run it: strideproof ")[1].split()).status == 1


@pytest.mark.parametrize(("rule", "status"), [("span_style", 0), ("off_by_one", 1)])
def test_a_classifier(rule, status):
    ran = cli("prove", "--classifier", f"{rules.__file__}:{rule}", "--rank", 3, "--json")
    (result,) = ran.json["results"]
    assert ran.status == status
    assert "expected" not in result
    assert ({"shape", "strides"} <= set(result.get("counterexample", {}))) == bool(status)


def test_a_verdict_names_what_it_exempts_and_shows_what_it_accepts():
    words = ("prove", "--classifier", f"{rules.__file__}:span_style", "--rank", 2)
    text = " ".join(cli(*words).out.split())
    assert "an axis of stride 0 may repeat" in text and "for example: shape [" in text
    ran = cli(*words, "--claim", "injective", "--json")
    assert ran.status == 1 and 0 in ran.json["results"][0]["counterexample"]["strides"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_theorems(encoding, tmp_path):
    path = tmp_path / "my theorems.py"
    path.write_text(THEOREMS, encoding=encoding, newline="\r\n")
    ran = cli("prove", path, "true", "false", "--json")
    true, false = ran.json["results"]
    assert (ran.status, true["status"], true["scope"]) == (1, "proved", "Größe: every n.")
    assert false["counterexample"] == {"n": 2**29}


@pytest.mark.parametrize(("name", "seconds"), [("dies", 60), ("stubborn", 0.2)])
def test_a_theorem_that_dies_or_hangs_is_unknown(name, seconds, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_GRACE_S", 0)
    path = tmp_path / "theorems.py"
    path.write_text(THEOREMS)
    ran = cli("prove", path, name, "--timeout", seconds, "--json")
    assert (ran.status, ran.json["results"][0]["status"]) == (3, "unknown")


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("", "magic-exakt", "did you mean 'magic-exact'"),
        ("", "FILE", "declares no theorem"),
        ("", "absent.py", "check the path"),
        ("def f(:", "FILE", "line 1"),
        ("\n1 / 0", "FILE", "line 2: importing it raises ZeroDivisionError"),
        ("def rule(a, b): ...", "--classifier FILE:rulr --rank 2", "did you mean 'rule'"),
        ("def rule(a): ...", "--classifier FILE:rule --rank 2", "rule(shape, strides)"),
        ("", "--classifier FILE --rank 2", "FILE.py:FUNC"),
        ("", "--classifier FILE:rule", "--rank"),
        ("", "--classifier FILE:rule --rank 0", "1 to 16"),
        ("", "--classifier FILE:rule --rank 2 --claim injectve", "did you mean 'injective'"),
        ("", "--classifier FILE:a --rank 2 --claim dense --same-as FILE:b", "exclude each other"),
        ("", "T1 --claim dense", "add --classifier"),
        ("", "T1 --case FILE", "exclude each other"),
        ("", "--fault F1", "--case"),
        ("", "T1 --timeout nan", "--timeout"),
    ],
)
def test_bad_input(text, words, message, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(text)
    ran = cli("prove", *(word.replace("FILE", str(path)) for word in words.split()))
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
