"""`prove --target triton:...`. Loading a kernel patches Triton, so each proof has a process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import support
from support.cli import cli
from support.extras import need
from support.triton_faults import EXAMPLES

need("torch")
need("triton")

SCRIPT = Path(next(iter(support.__path__)), "triton_proofs.py")


def command(*words):
    words = [sys.executable, "-m", "strideproof", *map(str, words), "--json"]
    ran = subprocess.run(words, capture_output=True, text=True, check=False)
    return ran.returncode, json.loads(ran.stdout)["results"]


def script(*words):
    ran = subprocess.run([sys.executable, SCRIPT, *words], capture_output=True, check=True)
    return [json.loads(line) for line in ran.stdout.splitlines()]


@pytest.mark.slow
def test_an_ignored_stride_is_refuted_with_a_case_that_fails(tmp_path):
    path = tmp_path / "kernels.py"
    path.write_text(Path(EXAMPLES).read_text().replace("cols * col_stride", "cols"))
    target = ["--target", f"triton:{path}:embedding", "--op", "embedding"]
    status, (result,) = command("prove", *target, "--rank", 2, "--out", tmp_path)
    assert (status, result["status"]) == (1, "refuted")
    assert result["counterexample"]["x"]["strides"][1] != 1
    status, results = command("check", result["case"], *target)
    assert (status, results[-1]["kind"]) == (1, "out_of_bounds")


@pytest.mark.slow
def test_flags_narrow_the_claim(tmp_path):
    path = tmp_path / "kernels.py"
    text = Path(EXAMPLES).read_text().replace("cols * col_stride", "cols")
    path.write_text(text.replace(".to(tl.int64)", ""))
    words = ["prove", "--target", f"triton:{path}:embedding", "--op", "embedding", "--rank", 2]
    status, (result,) = command(*words, "--contiguous", "--max-elements", 2**30, "--index-ranks", 1)
    assert (status, result["status"]) == (0, "proved")
    assert "1,073,741,824 elements" in result["scope"]
    assert "Also proved: that no two programs of gather_rows" in result["scope"]


@pytest.mark.slow
def test_sound_kernels_are_proved_and_their_slips_refuted():
    lines = script("verdicts")
    assert len(lines) > 20
    for line in lines:
        assert line["status"] == ("refuted" if line["slip"] else "proved"), line


@pytest.mark.slow
def test_no_mutant_that_is_proved_strays_when_it_runs():
    lines = script("mutants", "0", "6")
    assert {"proved", "refuted"} <= {line["status"] for line in lines}
    assert not [line for line in lines if line["wrong"]]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--target triton:k.py:f --op take", "--rank"),
        ("--target triton:k.py:f --rank 2", "--op"),
        ("--target torch:k.py:f --op take --rank 2", "only Triton"),
        ("--target triton:k.py:f --op embedding --rank 3", "has rank 2"),
        ("--target triton:k.py:f --op add --rank 1", "indexed"),
        ("--target triton:k.py:f --op take --rank 1 --max-elements 0", "--max-elements"),
        ("--target triton:k.py:f --op take --rank 1 --classifier r.py:f", "excludes"),
        ("--contiguous", "--target"),
    ],
)
def test_bad_usage_names_its_cause(words, complaint):
    ran = cli("prove", *words.split())
    assert ran.status == 2
    assert complaint in ran.err
