"""Upstream's defects on their smallest graphs, and what the repaired rules make of them."""

from dataclasses import replace

import pytest

from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.outcome import Declined
from strideproof.models.passes.alignment import (
    REPAIRED,
    UPSTREAM,
    Lowering,
    Vertex,
    VertexGraph,
    after_gather,
    align,
    violations,
)
from strideproof.strategies.aimed.alignment import fused_graph
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from support.cases import graph, index, node, tensor

# A word is an op, with the shape and the GM strides of its result.
WORDS = {
    "load": ("load", (2, 3), (3, 1)),
    "load*": ("load", (2, 3), (6, 2)),
    "store": ("store", (2, 3), (3, 1)),
    "store*": ("store", (2, 3), (6, 2)),
    "store_column": ("store", (2, 1), (5, 0)),
    "map": ("elementwise", (2, 3), (3, 1)),
    "reduce": ("reduce", (2, 1), (1, 0)),
    "concat": ("concat", (2, 3), (3, 1)),
}


def program(text, dtype="float32"):
    """Statements of the form `name word inputs...`."""
    vertices = [Vertex("data", "data", (), dtype)]
    for name, word, *inputs in map(str.split, text.split(";")):
        op, shape, strides = WORDS[word]
        inputs = tuple(inputs or ["data"])
        vertices.append(Vertex(name, op, inputs, dtype, shape, strides, (0, 1), axis=1))
    return VertexGraph(vertices)


def sites(result):
    return [finding.site for finding in violations(result)]


DEFECTS = [
    ("aligned", "b load*; r reduce b; x map b", "G2 elementwise", "x", (3, 1)),
    ("aligned", "a load*; s store* a", "G4 gapped store", "s", (8, 1)),
    ("unaligned", "a load; c concat a; s store* c", "G4 gapped store", "s", (8, 1)),
    ("aligned", "a load; s store* a; r reduce a", "G4 gapped store", "a", (8, 1)),
    ("unaligned", "a load; s store* a; r reduce a", "G4 gapped store", "a", (8, 1)),
    ("unaligned", "a load; r reduce a; s store* a", "G3 reduce input", "a", (24, 8)),
]


@pytest.mark.parametrize(("strategy", "text", "site", "name", "strides"), DEFECTS)
def test_upstream_breaks_a_property_that_the_repair_keeps(strategy, text, site, name, strides):
    broken = align(program(text), strategy, UPSTREAM)
    assert (sites(broken), broken.placed[name].strides) == ([site], strides)
    assert sites(align(program(text), strategy, REPAIRED)) == []


def test_a_tail_reduce_stays_packed_and_its_store_gets_a_pad():
    source = program("a load; r reduce a; s store_column r")
    broken, repaired = (align(source, "aligned", rules) for rules in (UPSTREAM, REPAIRED))
    assert (sites(broken), broken.placed["r"].strides) == (["G5 reduce output"], (8, 0))
    assert (repaired.placed["r"].strides, repaired.placed["s"].strides) == ((1, 0), (8, 0))


def test_a_gapped_load_with_no_remove_pad_is_demoted_upstream():
    source = program("a load*; r reduce a", "int64")
    assert align(source, "aligned", UPSTREAM).placed["a"].strides == (4, 1)
    assert align(source, "aligned", REPAIRED).placed["a"].strides == (12, 4)


def test_a_pin_goes_back_one_level():
    result = align(program("a load; x map a; b load*; s map x b; r reduce a"), "aligned", UPSTREAM)
    assert result.placed["a"].strides == (8, 1)
    assert [v.inputs for v in result.graph.vertices if v.op == "pad"] == [("x",)]


def test_upstream_has_no_pad_for_bfloat16():
    source = program("a load*; r reduce a", "bfloat16")
    with pytest.raises(Declined, match="no Pad"):
        align(source, "aligned", UPSTREAM)
    assert sites(align(source, "aligned", REPAIRED)) == []


def test_a_symbolic_outer_stride_loses_its_pad_upstream():
    vertices = list(program("a load*; x map a; r reduce x").vertices)
    assert sites(align(VertexGraph(vertices), "aligned", UPSTREAM)) == []
    vertices[2] = replace(vertices[2], strides=(Dynamic("n", {"n": 3}), 1))
    assert sites(align(VertexGraph(vertices), "aligned", UPSTREAM)) == ["G2 elementwise"]
    assert sites(align(VertexGraph(vertices), "aligned", REPAIRED)) == []


def test_a_vectorized_axis_that_the_tensor_lacks_is_refused():
    with pytest.raises(ValueError, match="every vectorized axis"):
        Vertex("a", "load", (), "float32", (2, 1), (1, 0), (0, 1, 2))


@pytest.mark.parametrize(("split", "strides"), [((1,), (3, 1)), ((0, 1), (8, 1))])
def test_an_unaligned_store_pads_only_across_two_split_axes(split, strides):
    data, load, store = program("a load; s store a").vertices
    source = VertexGraph([data, replace(load, split=split), replace(store, strides=(5, 1))])
    assert align(source, "unaligned", UPSTREAM).placed["a"].strides == strides


def test_a_transpose_pads_contiguous_slabs_on_the_unaligned_strategy():
    data = Vertex("data", "data", (), "float32")
    load = Vertex("a", "load", ("data",), "float32", (2, 3, 5), (20, 5, 1), (0, 1, 2))
    turned = Vertex("t", "transpose", ("a",), "float32", (3, 2, 5), (10, 5, 1), (0, 1, 2))
    store = replace(turned, name="s", op="store", inputs=("t",))
    placed = align(VertexGraph([data, load, turned, store]), "unaligned", UPSTREAM).placed
    assert (placed["a"].strides, placed["t"].strides) == ((16, 5, 1), (10, 5, 1))


def test_g1_notices_a_rewired_graph_and_missing_strides():
    result = align(program("a load; b load; s store a"), "aligned")
    rewired = replace(result, graph=program("a load; b load; s store b"))
    assert sites(rewired) == sites(replace(result, placed={})) == ["G1 graph"]


def test_generated_graphs_keep_every_property_only_under_the_repaired_rules():
    broken = set()
    for seed in range(200):
        case = fused_graph(Seeded(seed), Domain(dtypes=("float32", "int16")))
        source = Lowering(case, case.alignment.vectorized).graph
        for strategy in ("aligned", "unaligned"):
            assert sites(align(source, strategy, REPAIRED)) == [], seed
            broken.update(site[:2] for site in sites(align(source, strategy, UPSTREAM)))
    assert broken == {"G2", "G3", "G4", "G5"}


@pytest.mark.parametrize(("last", "strides"), [("abs", (0, 3, 1)), ("reduce_sum", (0, 8, 1))])
def test_a_gathers_result_is_padded_when_a_reduce_follows(last, strides):
    inputs = {"x": tensor([[[1, 2, 3]] * 2] * 2), "i": index([[[0, 1, 0]] * 2] * 2)}
    case = graph(
        inputs,
        node("gather_elements", "x i", "g", axis=1),
        node("neg", "g", "n"),
        node(last, "n", "y", **({"axes": [2]} if last == "reduce_sum" else {})),
    )
    layouts = after_gather(case, "g", 2)
    assert layouts["g"].strides == layouts["n"].strides == strides
    assert "x" not in layouts
