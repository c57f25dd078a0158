"""The Python API and the pytest plugin."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import loads, write_case
from strideproof.verify.api import Failure, fuzz
from support.campaigns import GBK
from support.cases import index, single, tensor


def take_clipped_at(low):
    return lambda x, index, axis: np.take(x, np.maximum(index.astype(np.int64), low), axis)


def test_a_failing_closure_raises_its_minimized_repro():
    with pytest.raises(Failure, match="mismatch in") as raised:
        fuzz(take_clipped_at(0), "take")
    case = raised.value.case
    assert case.elements <= 4 and case.inputs["index"].view().min() < 0
    assert loads(str(raised.value).split("\n", 2)[2]).digest() == case.digest()


def test_narrowing_keeps_the_search_where_the_function_is_right():
    passed = fuzz(take_clipped_at(0), "take", cases=100, negative_indices=False, max_elements=64)
    assert (passed.cases, passed.declines) == (100, {})


def test_comparing_nothing_is_no_pass():
    with pytest.raises(AssertionError, match=r"compared no case.*not today"):
        fuzz("kernels.py:declines", "take", cases=5, max_elements=16)


def test_the_plugin_runs_a_corpus_and_shards_under_xdist(project, monkeypatch):
    def case(at, known=None):
        plain = single("take", tensor([1, 2, 3]), index([at]), axis=0)
        return replace(plain, finding=Record(kind="mismatch", known=known))

    write_case(case(0), "corpus/passes.json")
    write_case(case(1, f"OLD {GBK}"), f"corpus/{GBK}/fixed{GBK}.json")
    write_case(case(-1, "TICKET"), "corpus/known.json")
    write_case(case(-2), "corpus/regressed.json")
    write_case(single("neg", tensor([1])), "corpus/other_op.json")
    lost = single("neg", tensor([2]))
    write_case(replace(lost, finding=Record("kernels.py:two_bugs")), "corpus/lost.json")
    (project / "strideproof.toml").write_text('max_elements = 16\ndtypes = ["bool", "float32"]')
    (project / "pytest.ini").write_text(
        "[pytest]\nstrideproof_corpus = corpus\nstrideproof_op = take\n"
        "strideproof_target = kernels.py:two_bugs\nstrideproof_shards = 1\n"
    )
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    plugins = ["-pxdist", "-pstrideproof.verify.pytest_plugin"]
    command = [sys.executable, "-m", "pytest", *plugins, "-n2", "-q", "--junitxml=junit.xml"]
    out = subprocess.run(command, capture_output=True, text=True).stdout
    assert "3 failed, 1 passed, 1 skipped, 1 xfailed, 1 xpassed" in out, out
    assert "FAILED corpus/regressed.json" in out and "FAILED strideproof::shard[0]" in out
    assert "FAILED corpus/lost.json" in out and "now declines it" in out
    assert r"fixed\xcb\xe3" in (project / "junit.xml").read_text("utf-8")
    assert '"dtype": "bool"' in out  # the shard looked past the known bug


def test_the_plugin_loads_nothing_until_it_is_used():
    probe = "import sys, strideproof.verify.pytest_plugin; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
