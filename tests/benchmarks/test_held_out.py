"""Each held-out fault is real. Nothing here searches for one: only the witnesses run."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from strideproof.models.ir.casefile import read_case
from strideproof.verify import compare, oracle

BUGS = Path(__file__).parents[2] / "benchmarks" / "bugs"
FOLDERS = ("held_out", "hard")
HELD_OUT = [
    pytest.param(BUGS / folder, bug, id=bug["name"])
    for folder in FOLDERS
    for bug in json.loads((BUGS / folder / "index.json").read_text())
]
RAISED = r"work group|expand|reshape|launch|misaligned|past the array"


def is_right(function, case):
    node = case.only_node
    args = [case.inputs[name].view_of(case.inputs[name].storage().copy()) for name in node.args]
    got, expected = np.asarray(function(*args, **node.attrs)), oracle.evaluate(case)[node.out]
    assert not compare.wrong_form({"y": expected}, {"y": got})
    return compare.accepted(expected, got).all()


@pytest.mark.parametrize(("folder", "bug"), HELD_OUT)
def test_a_witness_tells_the_fault_from_its_twin(monkeypatch, folder, bug):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # faulty.py adds to it
    faults = runpy.run_path(str(folder / "faulty.py"))
    case = read_case(folder / "witnesses" / f"{bug['name']}.json")
    assert is_right(getattr(faults["correct"], bug["op"]), case)
    if bug["symptom"] == "raises":
        with pytest.raises((IndexError, RuntimeError, ValueError), match=RAISED):
            is_right(faults[bug["name"]], case)
    else:
        assert not is_right(faults[bug["name"]], case)


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_source_is_shared_with_another_fault(folder):
    everywhere = "".join(path.read_text() for path in BUGS.rglob("index.json"))
    for bug in json.loads((BUGS / folder / "index.json").read_text()):
        assert everywhere.count(json.dumps(bug["source"])) == 1
