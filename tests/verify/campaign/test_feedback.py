"""A target's own branches and comparisons steer the search."""

import shutil
from pathlib import Path

import pytest

from strideproof.models.ir.casefile import read_case
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.plan import learned, shard_plan
from strideproof.verify.campaign.settings import DEFAULT_BUDGET
from support.campaigns import hashes
from support.cli import cli
from support.extras import need, need_program

NARROW = Path(__file__).parents[3] / "benchmarks" / "bugs" / "narrow"
TARGETS = """
import functools, itertools, os
import numpy as np

def right(x, index, axis):
    return np.take(x, index.astype(np.int64), axis)

def wrong_if(condition, y):
    return np.append(y, 0) if condition else y

CALLS = itertools.count()
KILLS = {9: functools.partial(os.system, "rm armed 2>/dev/null && kill -9 $PPID")}

def killed_once(x, index, axis):
    KILLS.get(next(CALLS), int)()  # with no branch of its own to report
    return right(x, index, axis) if x.size % 5 else right(x.copy(), index, axis)

def on_a_stride(x, index, axis):
    return wrong_if(x.ndim == 2 and x.strides[0] == 1112 and len(x) > 1, right(x, index, axis))

def on_an_offset(x, index, axis):
    skipped = (x.ctypes.data - x.base.ctypes.data) // x.itemsize
    return wrong_if(x.size and skipped == 777, right(x, index, axis))

def on_an_index(x, index, axis):
    return wrong_if((index == 4321).any(), right(x, index, axis))

def with_no_branch(x, index, axis):
    return wrong_if((x.shape[axis] == 901) & (index.size == 333), right(x, index, axis))

@functools.cache
def tile(dtype):
    return 96 if dtype.itemsize > 2 else 160

def with_a_cache(x, index, axis):
    if index.size % tile(x.dtype) == 17 and x.shape[axis] > 300:
        x = x.copy()
    return right(x, index, axis)

def deep(x, index, axis):
    if x.shape[axis] == 901 and index.size == 333:
        open("reached", "w").close()
    return right(x, index, axis)

def reads_its_code(x, index, axis):
    assert "_strideproof_note" not in reads_its_code.__code__.co_names
    return right(x, index, axis)

SEEN = set()

def wrong_at_first(x, index, axis):
    first = x.dtype == np.float32 and not SEEN
    SEEN.update([1] * first)
    return wrong_if(first, right(x, index, axis))
"""


def fuzz(function, *words, out="out", op="take"):
    Path("targets.py").write_text(TARGETS)
    target = function if ":" in function else f"targets.py:{function}"
    return cli("fuzz", "--target", target, "--op", op, "--seed", 1, "--out", out, "--json", *words)


@pytest.mark.parametrize("name", ["on_a_stride", "on_an_offset", "on_an_index", "with_no_branch"])
def test_a_compared_constant_is_hit(name):
    assert fuzz(name, "--cases", 3000, "--stop-after", 1).status == 1


def test_a_narrow_fault_needs_feedback():
    words = (f"{NARROW}/faulty.py:in_python", "--cases", 1200, "--stop-after", 1)
    ran = fuzz(*words)
    x, index = read_case(ran.json["findings"][0]["path"]).inputs.values()
    assert ran.status == 1 and index.size > 32 and x.size * x.storage().itemsize >= 6144
    blind = fuzz(*words, "--no-feedback", out="blind")
    assert blind.status == 0 and "--no-feedback" in folder.read_state(Path("blind")).command


@pytest.mark.slow
@pytest.mark.parametrize("name", ["in_triton", "in_triton_constexpr"])
def test_so_does_its_twin_in_triton(name):
    need("triton")
    words = ("--cases", 800, "--stop-after", 1, "--dtypes", "float32", "--no-huge")
    ran = fuzz(f"triton:{NARROW}/faulty_triton.py:{name}", *words, op="embedding")
    assert [one["kind"] for one in ran.json["findings"]] == ["unwritten"]


@pytest.mark.slow
def test_so_does_its_twin_in_ascend_c():
    need_program("g++")
    words = ("--cases", 2000, "--stop-after", 1, "--dtypes", "float32", "--index-dtypes", "int32")
    ran = fuzz(f"{NARROW}/faulty.py:in_ascend_c", *words, "--contiguous", op="embedding")
    assert [one["kind"] for one in ran.json["findings"]] == ["unwritten"]


@pytest.mark.slow
def test_the_cases_depend_on_no_worker_and_no_pause():
    words = ("with_a_cache", "--max-elements", 4096)
    assert fuzz(*words, "--cases", 700, out="one").status == 0
    fuzz(*words, "--cases", 100, "--jobs", 2, out="two")
    cli("fuzz", "--resume", "--out", "two", "--cases", 700, "--jobs", 2)
    assert len(hashes("one")) > 600 and hashes("one") == hashes("two")


def test_a_target_that_is_killed_from_outside_changes_no_later_case():
    fuzz("killed_once", "--cases", 60, out="calm")
    Path("armed").touch()
    fuzz("killed_once", "--cases", 60, out="killed")
    assert not Path("armed").exists() and hashes("calm") == hashes("killed")


@pytest.mark.slow
def test_the_next_campaign_starts_where_this_one_ended():
    Path("corpus").mkdir()
    fuzz("deep", "--cases", 700, "--corpus", "corpus")
    assert Path("reached").exists() and not list(Path("corpus").iterdir())
    cli("fuzz", "--resume", "--out", "out", "--time", "1ms")
    kept = list(Path("corpus/.learned").glob("*/*.json"))
    assert kept and cli("corpus", "list", "corpus", "--json").json == {"cases": []}
    (kept[0].parent / "damaged.json").write_text("{")
    for corpus, reached in ((("--corpus", "corpus"), True), ((), False)):
        Path("reached").unlink()
        shutil.rmtree("out")
        assert fuzz("deep", "--cases", len(kept), *corpus).status == 0
        assert Path("reached").exists() == reached


def test_a_damaged_hint_is_mended_in_a_corpus_and_named_in_a_campaign():
    Path("corpus").mkdir()
    fuzz("deep", "--cases", 8, "--corpus", "corpus")
    state = folder.read_state(root := Path("out"))
    state.budget = DEFAULT_BUDGET
    learned.keep(root, state)
    kept = list(Path("corpus/.learned").glob("*/*.json"))
    kept[0].write_text("{")
    shutil.copytree(kept[0].parent, root / "learned")
    learned.keep(root, state)
    assert all(map(read_case, kept))
    assert folder.load(root).damage == (f"learned/{kept[0].name} is unreadable",)


def test_an_exemplars_binary_file_is_listed_in_a_corpus_and_named_when_lost(monkeypatch):
    monkeypatch.setattr(shard_plan, "_MOST_LISTED_ELEMS", 0)
    Path("corpus").mkdir()
    fuzz("deep", "--cases", 8, "--corpus", "corpus")
    state = folder.read_state(root := Path("out"))
    state.budget = DEFAULT_BUDGET
    learned.keep(root, state)
    assert {path.suffix for path in Path("corpus/.learned").glob("*/*")} == {".json"}
    for path in (lost := list(root.glob("exemplars/*.bin"))):
        path.unlink()
    damage = set(folder.load(root).damage)
    assert damage and damage <= {f"exemplars/{path.name} is missing" for path in lost}


def test_code_that_cannot_bear_watching_raises_no_alarm():
    ran = fuzz("reads_its_code", "--cases", 60)
    assert (ran.status, ran.json["findings"]) == (0, [])


def test_a_repeat_hides_no_failure_of_the_first_call():
    ran = fuzz("wrong_at_first", "--cases", 60)
    assert [one["status"] for one in ran.json["findings"]] == ["flaky"]
