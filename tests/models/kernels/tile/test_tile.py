from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from strideproof.models.address import paging, tile
from strideproof.models.catalog import run_model
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.settings import PRESETS, Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels.tile import VARIANTS, switches, tasks
from strideproof.strategies.aimed.tile import boxed
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify.proofs.theorem import Mutation
from support.cases import index, run_on, single, tensor, view

SMALL = Machine(cores=2, ub_bytes=128)
FORMS = [(p, q, axis) for p, q in product(range(1, 5), (1, 2)) for axis in range(p)]


def boxed_take(p, q, axis):
    """A ragged box that starts inside its raw tensor on every axis."""
    raw = np.arange(np.prod((4, 5, 5, 13)[-p:]), dtype=np.float32).reshape((4, 5, 5, 13)[-p:])
    box, strides = raw[(slice(1, -1),) * p], [stride // 4 for stride in raw.strides]
    x = view(raw.ravel(), box.shape, strides, sum(strides))
    picks = view([9, 9, 9, 9, 9, 1, 0, 1, 9, 0, 0, 1], (2, 3)[-q:], (4, 1)[-q:], 5, "int32")
    return replace(single("take", x, picks, axis=axis), machine=SMALL)


def paged(dtype="float16"):
    cache = Tensor.filled(dtype, (40, 70), Fill(1, 0, 100))
    tokens = index([*range(39, 2, -1)], "int32")
    table = index([3, 0, 4, 1, 2], "int32")
    return single("paged_gather", cache, tokens, table, block_size=8, col_offset=3, cols=67)


@pytest.mark.parametrize(("p", "q", "axis"), FORMS)
def test_each_form_runs_in_place_on_both_paths(p, q, axis):
    result = run_on(boxed_take(p, q, axis), "simd")
    assert result.status == "pass"
    assert {f"tile_form:{p}d/{q}d/{axis}", "tile_view:start"} <= result.reached
    assert not any(tag.startswith("tile_host") for tag in result.reached)


def test_the_worked_examples():
    assert tile.layout_order(3, 1, 2) == [0, 2, 3, 1, 4]
    assert tile.legacy_axes(["a", "c"], 1, 1, 1) == [1, 1, "a", 1, "c"]
    cache = tensor([[row] for row in range(6)])
    case = single("paged_gather", cache, index([0, 4, 3]), index([0, 2, 1]), block_size=2, cols=1)
    assert [run.result["y"].ravel().tolist() for run in run_model("simd", case)] == [[0, 2, 5]] * 4


def test_generated_cases_all_pass_and_reach_every_variant():
    reached, variants = set(), set()
    domain = Domain(batch_dims=True)
    for seed, op, draw in product(range(60), ("take", "paged_gather"), (one_op.single, boxed)):
        case = draw(Seeded(seed), domain, op)
        result = run_on(case, "simd")
        assert result.status == "pass", (seed, op, result.message, result.reason)
        reached |= result.reached
        if seed < 5:
            variants |= {r.variant for r in run_model("simd", case) if isinstance(r.result, dict)}
    wanted = {"tile_cut:tail", "tile_cut:reused", "tile_view:start"}
    steps = ("copy", "words", "index", "wrap", "batch", "merge", "flatten")
    wanted |= {f"tile_host:{step}" for step in steps}
    for path in ("layout", "legacy"):
        wanted |= {f"tile_unit:{path}/{unit}" for unit in ("slab", "row", "element")}
        wanted |= {f"tile_l1:{path}/bursts", f"tile_l1:{path}/nd2nz"}
    assert wanted <= reached
    assert set(VARIANTS) <= variants


def test_the_plan_says_what_the_host_did():
    x = view(range(6), (3, 2), (1, 3), dtype="float64")
    plan = run_model("simd", single("take", x, index([-1], "int8"), axis=0))[0].plan
    assert [line for line in plan if line.startswith("host:")] == [
        "host: negative indices are wrapped",
        "host: index is copied to packed int64",
        "host: x is copied, and each float64 moves as two 32-bit words",
    ]


def test_what_the_gather_into_ub_refuses_goes_into_l1():
    far = index([1 << 33]), index([0, 0, 0], "uint8")
    for case in (
        paged("int8"),
        single("paged_gather", tensor([[5]]), *far, block_size=1 << 32, cols=1),
    ):
        ran = [run.variant for run in run_model("simd", case) if isinstance(run.result, dict)]
        assert ran == ["paged_l1/layout", "paged_l1/legacy"]
        assert run_on(case, "simd").status == "pass"


@pytest.mark.parametrize(
    ("shape", "picks", "switch", "kind"),
    [
        ((2,), 65535, switches.SHORT_COUNTERS, None),
        ((2,), 65536, switches.SHORT_COUNTERS, "hang"),
        ((1, 4095, 8), 1, switches.BURSTS_UNSPLIT, None),
        ((1, 4096, 8), 1, switches.BURSTS_UNSPLIT, "crash"),
    ],
)
def test_a_narrow_field_fails_exactly_at_its_limit(shape, picks, switch, kind):
    x = Tensor.filled("int8", shape, Fill(1, 0, 9))
    case = single("take", x, Tensor.filled("int32", (picks,), Fill(2, 0, shape[0])))
    case = replace(case, machine=replace(PRESETS["950"], cores=1))
    assert run_on(case, "simd").status == "pass"
    assert run_on(case, "simd", switch).kind == kind


def test_the_legacy_start_wraps_in_a_tensor_of_over_four_billion_elements():
    x = Tensor("float32", (1, 8), (65536, 1), 65536 * 65536, Fill(1, 0, 1))
    case = single("take", x, index([0]))  # the machine computes such a fill load by load
    right = x.source.at(np.arange(8) + x.offset, "float32").tolist()
    for faults, wrong in (((), []), ((switches.START_WRAPS,), ["tile_gather/legacy"])):
        runs = run_model("simd", case, frozenset(faults))
        assert [run.variant for run in runs if run.result["y"][0].tolist() != right] == wrong


def test_a_source_of_rank_one_was_once_declined():
    assert run_on(boxed_take(1, 1, 0), "simd", switches.NO_RANK_ONE).status == "declined"


@pytest.mark.parametrize(
    ("bug", "case", "kind"),
    [
        (Mutation(tile.tile_count, "cdiv", "div"), paged(), "unwritten"),
        (Mutation(tile.valid_extent, "size - start", "size"), paged(), "out_of_bounds"),
        (Mutation(tile.tile_start, "* tile", "* (tile - 1)"), paged(), "race"),
        (Mutation(paging.nz_offset, "* height", "* (height - 1)"), paged(), "uninitialized"),
        (Mutation(tile.burst_source, "cols + ", ""), boxed_take(3, 1, 0), "mismatch"),
        (Mutation(tile.layout_order, "axis != 0", "False"), boxed_take(3, 1, 1), "out_of_bounds"),
    ],
    ids=lambda value: value.function.__name__ if isinstance(value, Mutation) else "",
)
def test_a_bug_planted_in_a_formula_is_caught(bug, case, kind):
    case = replace(case, machine=Machine(cores=2, ub_bytes=1024))
    assert run_on(case, "simd").status == "pass"
    with bug.planted():
        assert run_on(case, "simd").kind == kind


@pytest.mark.parametrize(
    ("bug", "op", "kind"),
    [
        # Only the last tile has a count of rows that 16 does not divide.
        (
            Mutation(paging.legacy_height, "round_up(valid_rows,", "-round_up(-valid_rows,"),
            "paged",
            "mismatch",
        ),
        (Mutation(paging.nz_offset, "+ row)", "+ (row ^ (row < 2)))"), "paged", "mismatch"),
        (Mutation(paging.nz_offset, "* height", "* (height + 1)"), "paged", "uninitialized"),
        (Mutation(tile.tile_gap_blocks, "div(", "cdiv("), "take", "out_of_bounds"),
        (Mutation(tile.burst_blocks, "cdiv(", "div("), "take", "uninitialized"),
    ],
)
def test_a_bug_in_the_passage_shows_as_if_no_tile_could_skip_it(monkeypatch, bug, op, kind):
    slabs = single("take", Tensor.filled("float32", (2, 30, 21), Fill(1, 0, 99)), index([1, 0, 1]))
    case = replace(paged() if op == "paged" else slabs, machine=Machine(cores=2))
    with bug.planted():
        message = run_on(case, "simd").message
    monkeypatch.setattr(tasks, "LEAST_DIRECT_ELEMS", 1)
    assert run_on(case, "simd").status == "pass"
    with bug.planted():
        found = run_on(case, "simd")
    assert (found.kind, found.message) == (kind, message)


def test_tiles_fit_their_room_and_feed_every_core():
    assert tasks.choose_tile((100, 23), (1, 8), 1 << 20, 1) == (100, 24)
    assert tasks.choose_tile((100, 23), (1, 8), 1 << 20, 4) == (25, 24)
    assert tasks.choose_tile((100, 23), (1, 8), 8, 1) == (1, 8)
