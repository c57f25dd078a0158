"""One finding for one bug, and a known mark for no other bug than its own."""

import json
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.strategies import stream
from strideproof.strategies.domain import Domain
from strideproof.verify.findings.grouping import Cause, same_bug
from strideproof.verify.findings.traits import REPEATS, dtypes, traits
from strideproof.verify.findings.variants import changed, changes, other_dtypes
from strideproof.verify.results import Signature
from support.campaigns import SMALL
from support.cases import index, single, tensor, view
from support.cli import cli

PLANTED = """
import os, runpy
import numpy as np

def steps(x):
    return [stride for stride, size in zip(x.strides, x.shape) if size > 1 and x.size]

BUGS = {
    "reversed": lambda x, index: any(step < 0 for step in steps(x)),
    "expanded": lambda x, index: 0 in steps(x),
    "strided": lambda x, index: not x.flags.c_contiguous,
    "index_reversed": lambda x, index: any(step < 0 for step in steps(index)),
    "float16": lambda x, index: x.dtype == "float16",
    "int8": lambda x, index: x.dtype == "int8",
    "not_4_bytes": lambda x, index: x.itemsize != 4,
    "repeats": lambda x, index: len(np.unique(index)) < index.size,
    "long": lambda x, index: index.size > 20,
    "any": lambda x, index: True,
}

def staged(x, index, axis):
    y = np.array(np.take(x, index.astype(np.int64), axis))
    if any(BUGS[name](x, index) for name in open("bugs").read().split()):
        if os.path.exists("raises"):
            raise RuntimeError("the launch failed")
        y.reshape(-1)[:1] = y.reshape(-1)[:1] == 0
    return y

def generated(x, index, axis, count=iter(range(10**9))):
    name = f"kernel_{os.getpid()}_{next(count)}.py"
    with open(name, "w") as file:
        file.write("\\n" * x.ndim + "def run(index):\\n    assert (index >= 0).all()\\n")
    runpy.run_path(name)["run"](index)
    return np.take(x, index.astype(np.int64), axis)
"""
STAGED = ("--target", "planted.py:staged")


@pytest.fixture(autouse=True)
def planted():
    Path("planted.py").write_text(PLANTED)


def night(bugs, out, *words):
    Path("bugs").write_text(bugs)
    ran = cli("fuzz", *STAGED, *SMALL, "--cases", 250, "--out", out, "--json", *words)
    return ran.status, [one["status"] for one in ran.json["findings"]]


def accept(bug):
    assert night(bug, "first") == (1, ["new"])
    assert cli("corpus", "add", "corpus", "first", "--known", "T-1").status == 0


@pytest.mark.parametrize(
    ("known", "second", "raises"),
    [
        ("reversed", "expanded", False),
        ("reversed", "expanded", True),
        ("float16", "int8", False),
        ("repeats", "index_reversed", False),
        ("long", "expanded", False),
    ],
)
@pytest.mark.slow
def test_a_mark_hides_no_second_bug(known, second, raises):
    if raises:
        Path("raises").touch()
    accept(known)
    assert night(f"{known} {second}", "second", "--corpus", "corpus") == (1, ["new", "known"])


@pytest.mark.parametrize("bug", ["strided", "not_4_bytes", "repeats", "long"])
@pytest.mark.slow
def test_a_mark_covers_the_other_cases_of_its_bug(bug):
    accept(bug)
    assert night(bug, "second", "--corpus", "corpus", "--seed", 2) == (0, ["known"])


def test_replay_sees_a_bug_that_has_come_under_a_mark():
    accept("reversed")
    assert cli("replay", "corpus", *STAGED, "--op", "take").status == 0
    Path("bugs").write_text("any")
    ran = cli("replay", "corpus", *STAGED, "--op", "take")
    assert ran.status == 1 and "another bug" in ran.out


def test_a_mark_written_by_hand_covers_only_what_its_case_has():
    case = single("take", view([1, 2], (2,), (-1,), 1), index(0), axis=0)
    write_case(replace(case, finding=Record(known="T-1")), "corpus/mine.json")
    assert night("reversed", "1", "--corpus", "corpus") == (0, ["known"])
    assert night("reversed expanded", "2", "--corpus", "corpus") == (1, ["new", "known"])


def test_one_mistake_on_many_source_lines_is_one_finding():
    lines = ["import numpy as np", "def kernel(x, index, axis):"]
    for dtype in ("float32", "float16", "float64", "int8", "int32", "int64"):
        for test in ("index.ndim < 2", "True"):
            lines += [
                f"    if x.dtype == '{dtype}' and {test}:",
                "        assert (index >= 0).all()",
            ]
    lines.append("    return np.take(x, index.astype(np.int64), axis)")
    Path("lines.py").write_text("\n".join(lines))
    ran = cli("fuzz", "--target", "lines.py:kernel", *SMALL, "--cases", 300, "--json")
    (finding,) = ran.json["findings"]
    assert finding["hits"] > 12 and not ran.json["pending"]


def test_a_crash_in_a_generated_file_is_one_minimal_finding():
    ran = cli("fuzz", "--target", "planted.py:generated", *SMALL, "--cases", 60, "--json")
    (finding,) = ran.json["findings"]
    assert read_case(finding["path"]).elements <= 3
    assert (
        "index: negative"
        in json.loads(Path(finding["path"]).read_text())["finding"]["found"]["needs"]
    )


def test_two_mistakes_on_two_lines_are_two_bugs():
    def crash(line, cure):
        signature = Signature("k.py:f", "crash", f"IndexError at k.py:{line} in f")
        return Cause(signature, frozenset([cure]), frozenset([cure]))

    assert same_bug(crash(3, "index: negative"), crash(9, "index: negative"))
    assert not same_bug(crash(3, "index: negative"), crash(9, "x: reversed"))


@pytest.mark.parametrize("audience", ["op", "graphs"])
def test_any_drawn_case_can_be_examined(audience):
    domain = Domain(max_elements=24, graphs=audience == "graphs")
    taken_away = Counter()
    for case in islice(
        stream.cases(stream.Source(1, domain, audience=audience, engine="random")), 150
    ):
        for trait, change in changes(case).items():
            variant = changed(case, change)
            taken_away[trait] += variant is not None and trait not in traits(variant)
        for dtype, variant in other_dtypes(case, "data"):
            assert f"data: {dtype}" in dtypes(variant)
    assert all(taken_away[trait] for trait in ("index: negative", "x: a view", "data: narrow"))


def test_an_overlapping_view_may_have_gaps_and_be_permuted_too():
    case = single("take", view(range(11), (3, 2), (2, 4)), index(0), axis=0)
    assert {"x: overlapping", "x: gapped", "x: permuted"} <= traits(case)


def test_repeats_go_and_nothing_else_does():
    case = single("take", tensor([7]), view([-1, -1, 0], (3,), (-1,), 2, "int32"), axis=0)
    variant = changed(case, changes(case)[REPEATS])
    assert traits(case) - traits(variant) == {REPEATS}
    assert variant.inputs["a1"].view().tolist() == [0, -2, -1]
