from dataclasses import replace

import numpy as np
import pytest

from strideproof.models.ir.settings import Alignment
from strideproof.models.kernels import aligned
from strideproof.models.kernels.aligned import SWITCHES
from strideproof.strategies.aimed.alignment import fused_graph
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from support.cases import graph, node, run_on, tensor, view

GRAPHS = [fused_graph(Seeded(seed), Domain()) for seed in range(200)]
ROWS = {"x": tensor([[1, 2, 3], [4, 5, 6]])}


def test_generated_graphs_pass_and_reach_every_state_and_node():
    reached = set()
    for seed, case in enumerate(GRAPHS):
        result = run_on(case, "simd")
        assert result.status == "pass", (seed, result.message, result.reason)
        reached |= result.reached
    ops = ["load", "store", "elementwise", "broadcast", "reduce", "concat", "transpose"]
    ops += ["reshape", "pad", "remove_pad"]
    wanted = {"align_width:32", "align_width:64", "align_state:unaligned/slab"}
    for strategy in ("aligned", "unaligned"):
        wanted |= {f"align_state:{strategy}/{state}" for state in "NADF"}
        wanted |= {f"align_node:{strategy}/{op}" for op in ops}
    assert wanted <= reached


@pytest.mark.parametrize("switch", SWITCHES, ids=lambda switch: switch.name)
def test_the_data_alone_shows_each_fault(switch, monkeypatch):
    monkeypatch.setattr(aligned, "violations", lambda result: ())
    results = (run_on(case, "simd", switch.name) for case in GRAPHS)
    first = next(result for result in results if result.status == "fail")
    assert first.kind in ("uninitialized", "mismatch", "out_of_bounds")


def test_a_case_that_names_no_strategy_runs_under_both():
    case = graph(ROWS, node("reduce_sum", "x", "y", axes=[1]))
    runs = aligned.KERNELS[0].run(case, frozenset())
    assert [run.variant for run in runs] == ["alignment/aligned", "alignment/unaligned"]
    for run in runs:
        assert run.result["y"].tolist() == [6, 15]
        assert "x = load(x.data): [2, 3] aligned, UB strides [8, 1]" in run.plan


@pytest.mark.parametrize(
    ("alignment", "reason"),
    [
        (Alignment(output_strides={"y": (1, 1)}), "the output strides overlap"),
        (Alignment(output_strides={"y": (1 << 40, 1)}), "the output strides span too much memory"),
        (Alignment(vectorized=()), "no axis is vectorized"),
    ],
)
def test_a_schedule_that_cannot_run_is_declined(alignment, reason):
    case = replace(graph(ROWS, node("abs", "x", "y")), alignment=alignment)
    assert run_on(case, "simd").reason == reason


@pytest.mark.parametrize(
    "x",
    [
        view(range(6), (2, 3), (-3, 1), 3),
        view(range(3), (2, 3), (0, 1)),
        view([7], (), ()),
        tensor(np.zeros((0, 3))),
    ],
    ids=["reversed", "expanded", "scalar", "empty"],
)
def test_any_view_can_be_loaded_and_stored(x):
    case = graph({"x": x}, node("add", "x x", "y"), outputs=["y", "x"])
    assert run_on(case, "simd").status == "pass"
