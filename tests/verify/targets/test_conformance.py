"""One suite for every form of `--target`."""

import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from strideproof.models.ir.case import MODELS
from strideproof.verify.check import judge
from strideproof.verify.targets.abilities import FRAMEWORKS, abilities
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import callable_spec, open_target
from support.cases import index, single, tensor, view
from support.extras import need, need_program

EXAMPLE = Path(__file__).parents[3] / "examples" / "exec" / "gather.cpp"
OP = "gather_elements"
FUNCTIONS = """
import numpy as np

def gather(x, index, axis):
    corner = [slice(size) for size in index.shape]
    corner[axis] = slice(None)
    return np.take_along_axis(x[tuple(corner)], index.astype(np.int64), axis)

def graph(case, inputs):
    (node,) = case["nodes"]
    assert node["op"] == case.nodes[0].op
    return {node["out"]: gather(*(inputs[name] for name in node["args"]), node["axis"])}
"""
FORMS = [*MODELS, *FRAMEWORKS, "file", "module", "graph", "callable", "exec"]

GRID = [[1, 2, 3], [4, float("nan"), -0.0]]
# The first two share a structure, so a target that compiles must still see the new values.
PLAIN = [single(OP, tensor(GRID), index(i), axis=1) for i in ([[2, 0], [1, 2]], [[0, 0], [2, 1]])]
AWKWARD = {
    "strided, with negative indices": single(
        OP,
        view(range(12), [2, 3], [1, 4], offset=1, dtype="bfloat16"),
        view([-1, 9, 0], [2, 2], [0, 2], dtype="int64"),
        axis=-1,
    ),
    "reversed, with a narrow index": single(
        OP, view([1, 2, 3], [3], [-1], offset=2, dtype="int16"), index([-3, 2], "int8")
    ),
    "empty": single(OP, tensor(GRID), index(np.zeros((2, 0))), axis=1),
}


def build_example(folder, *flags):
    compiler, program = need_program("c++", "g++", "clang++"), folder / "gather"
    subprocess.run([compiler, "-std=c++17", *flags, "-o", program, EXAMPLE], check=True)
    return TargetSpec(f"exec:{program}")


def spec_of(form, folder):
    (folder / "conforming.py").write_text(FUNCTIONS)
    for module in abilities(form).packages:
        need(module)
    if form == "callable":
        exec(FUNCTIONS, scope := {})
        return callable_spec(scope["gather"], OP)
    if form == "exec":
        return build_example(folder)
    return {
        "file": TargetSpec(f"{folder}/conforming.py:gather", OP),
        "module": TargetSpec("conforming:gather", OP),
        "graph": TargetSpec(f"{folder}/conforming.py:graph"),
    }.get(form, TargetSpec(form))


@pytest.mark.parametrize("form", FORMS)
def test_conformance(form, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    spec = spec_of(form, tmp_path)
    with closing(open_target(spec)) as target:
        assert target.name == spec.text
        assert list(target.run([])) == []
        cases = {"first": PLAIN[0], **AWKWARD, "refilled": PLAIN[1]}
        for title, verdict in zip(cases, judge(list(cases.values()), [target]), strict=True):
            (result,) = verdict.results
            may_decline = form in MODELS and result.reason
            assert result.status == ("declined" if may_decline else "pass"), (title, result)
        next(iter(target.run(PLAIN)))  # a batch that is given up must not leak into the next
        assert not judge(PLAIN[::-1], [target])[0].failures
    target.close()


def test_the_examples_planted_bug_is_caught_and_other_ops_are_declined(tmp_path):
    cases = [single(OP, tensor([1, 2, 3]), index(i)) for i in ([0, 2], [-1, 0], [-3])]
    cases.append(single("take", tensor([1]), index([0])))
    with closing(open_target(build_example(tmp_path, "-DPLANT_BUG"))) as target:
        results = [verdict.results[0] for verdict in judge(cases, [target])]
    assert [(result.status, result.kind) for result in results] == [
        ("pass", None),
        ("fail", "mismatch"),
        ("fail", "crash"),
        ("declined", None),
    ]
