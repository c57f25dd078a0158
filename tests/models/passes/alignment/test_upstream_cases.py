"""The strides that upstream's own unit tests assert."""

import json
from pathlib import Path

import pytest

from strideproof.models.passes.alignment import (
    REPAIRED,
    UPSTREAM,
    Rules,
    Vertex,
    VertexGraph,
    align,
)
from strideproof.models.passes.alignment.rules import FLOOD_SIBLING

CASES = json.loads(Path(__file__).with_name("upstream_cases.json").read_text())


def graph_of(case):
    vertices = {}
    for node in case["graph"]:
        shape, inputs = tuple(node.get("sizes", ())), tuple(node["inputs"])
        ids = node.get("axes", range(len(shape)))
        held = tuple(ids.index(axis) for axis in node.get("vectorized", ()))
        axis = 0
        if node["op"] == "concat":
            axis = next(d for d, size in enumerate(vertices[inputs[0]].shape) if size != shape[d])
        strides = tuple(node.get("strides", ()))
        vertices[node["name"]] = Vertex(
            node["name"], node["op"], inputs, node["dtype"], shape, strides, held, axis=axis
        )
    return VertexGraph(vertices.values())


def outcome(case, rules):
    result = align(graph_of(case), case["strategy"], rules)
    strides = {}
    for key in case["expect"]["vectorized_strides"]:
        name, _, operand = key.partition(".")
        strides[key] = list(
            result.placed[result.graph[name].inputs[0] if operand else name].strides
        )
    inserted = [
        {"op": op, "after": vertex.inputs[0]}
        for op in ("remove_pad", "pad")
        for vertex in result.graph.vertices
        if vertex.op == op
    ]
    return {"vectorized_strides": strides, "inserted": inserted}


@pytest.mark.parametrize("rules", [UPSTREAM, REPAIRED], ids=["upstream", "repaired"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["origin"].partition(".")[2])
def test_both_sets_of_rules_give_upstreams_strides(case, rules):
    assert outcome(case, rules) == case["expect"]


def test_two_of_the_fifteen_cases_catch_the_flood_into_sibling_reduces():
    mutant = Rules(repaired=False, faults=frozenset({FLOOD_SIBLING}))
    assert len(CASES) == 15
    assert sum(outcome(case, mutant) != case["expect"] for case in CASES) == 2
