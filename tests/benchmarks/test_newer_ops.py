"""The faults on the newer ops are real, and their twins are correct."""

import json
from pathlib import Path

import pytest

from support.cli import cli

BUGS = Path(__file__).parents[2] / "benchmarks" / "bugs" / "newer_ops"


@pytest.mark.parametrize(
    "bug", json.loads((BUGS / "index.json").read_text()), ids=lambda b: b["name"]
)
def test_a_witness_tells_the_fault_from_its_twin(bug):
    in_place = bug.get("in_place", False)
    twin, fault = f"correct.py:{bug['op']}{'_' * in_place}", f"faulty.py:{bug['name']}"
    flags = ["--op", bug["op"], "--target", BUGS / twin, "--target", BUGS / fault, "--json"]
    ran = cli(
        "check", BUGS / "witnesses" / f"{bug['name']}.json", *flags, *["--in-place"] * in_place
    )
    assert [one["status"] for one in ran.json["results"]] == ["pass", "pass", "fail"]
