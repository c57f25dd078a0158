"""The classic vector calls against NumPy, on both chips, and the faults that they must report."""

import operator
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo
from numpy.testing import assert_allclose, assert_array_equal

from strideproof import native
from support.native import Modes, finding

X = np.random.default_rng(0).integers(-40, 40, 512).astype(np.float32) / 4
X[X == 0] = 1
A, B, C = X[:64], X[64:128], X[128:192]
INTS = np.random.default_rng(1).integers(-(2**31), 2**31, 128).astype(np.int32)
OLD = -77


class Calls(Modes):
    def __init__(self, chip):
        super().__init__(Path(__file__).parent / "kernels" / "tensor_calls.cpp", chip=chip)
        self.is_950 = chip == "ascend950"

    def run(self, mode, count, n=0, given=X, dtype=np.float32, old=False, **options):
        """With `old`, the destination holds OLD before the calls."""
        out = np.full(count, OLD, dtype) if old else native.empty(count, dtype)
        self(mode, given, out, n, given.nbytes, out.nbytes, old, **options)
        return np.asarray(out)

    def check(self, mode, parts, n=0, **options):
        expected = np.concatenate([np.ravel(part) for part in parts])
        assert_array_equal(self.run(mode, expected.size, n, **options), expected)

    def fault(self, *arguments, **options):
        return finding(self.run, *arguments, **options)


@pytest.fixture(scope="module", params=["ascend950", "ascend910b"])
def calls(request):
    return Calls(request.param)


def old(count):
    return np.full(count, OLD, np.float32)


def as_floats(integers):
    return np.asarray(integers, np.int32).view(np.float32)


def with_offsets(offsets):
    given = X.copy()
    given[: len(offsets)] = as_floats(offsets)
    return given


def test_arithmetic(calls):
    pairs = [A + B, A - B, A * B, A / B, np.maximum(A, B), np.minimum(A, B)]
    calls.check("arithmetic", [*pairs, abs(A), np.maximum(A, 0), 1 / A])
    calls.check("scalars", [A - 2, 2 - A, A - X[3], X[3] - A, np.where(A > 0, A, A / 2)])
    calls.check("fused", [C + 3 * A, A * B + C, A * C + B, np.maximum(A + B, 0)])


@pytest.mark.parametrize("mask", [0, 5, 8, 21, 64, 1000])
def test_strides_place_blocks_and_masked_lanes_keep_their_values(calls, mask):
    expected = old(384)
    for repeat, lane in np.ndindex(3, min(mask, 64)):
        block, place = divmod(lane, 8)
        second = X[256 + 8 * repeat + place]
        expected[128 * repeat + 16 * block + place] = X[64 * repeat + lane] + second
    calls.check("strides", [expected], mask, old=True)


def test_calls_through_pointers_of_the_vendors_types(calls):
    calls.check("pointers", [A + B, A - B, 2 * A, abs(A[:8])])


def test_numeric_limits(calls):
    floats = [
        [of.max, of.min, of.smallest_normal, of.smallest_subnormal, np.inf, -np.inf, np.nan, np.nan]
        for of in map(finfo, (np.float32, np.float16, bfloat16))
    ]
    calls.check("limits", [np.array(floats, np.float32), [-(2**31)] * 8])


def test_mask_words_preset_masks_and_counter_mode(calls):
    lane = np.arange(128)
    last = lane < 3 if calls.is_950 else lane % 64 < 3
    masks = [lane % 2 == 0, lane % 64 < 5, lane < 70, last]
    calls.check("masks", [np.where(mask, X[:128] + 1, OLD) for mask in masks], old=True)


def test_a_repeat_count_of_256_is_zero(calls):
    calls.check("wrapped_repeats", [A + 1], 255, old=True)
    calls.check("wrapped_repeats", [old(64)], 256, old=True)


def test_repeats_accumulate_through_the_second_source_only(calls):
    calls.check("accumulate", [X[:256].reshape(4, 64).sum(0)])
    found = calls.fault("accumulate", 64, 1)
    assert (found.kind, found.site) == ("misaligned", calls.site("accumulate"))


@pytest.mark.parametrize("by", [0, 5, 31, 32])
def test_shifts(calls, by):
    wide = INTS[:64].astype(np.int64)
    shifted = [wide << by, wide >> by, (wide & 0xFFFFFFFF) >> by, (wide + (1 << by >> 1)) >> by]
    calls.check("shifts", [part.astype(np.int32) for part in shifted], by, given=INTS, dtype="i4")


def test_bitwise_calls_and_long_products(calls):
    a, b = INTS[:64], INTS[64:]
    parts = [a & b, a | b, a ^ b, ~a, a * b, a.astype(np.int64) * b >> 32]
    calls.check("bitwise", parts, given=INTS, dtype=np.int32)


def test_the_defined_bytes_of_a_lane_survive_integer_sums_and_logic(calls):
    given = np.arange(3, dtype=np.int16)
    calls.check("partial_lane", [given], 0, given=given, dtype=np.int16)
    calls.check("partial_lane", [~given], 1, given=given, dtype=np.int16)
    assert calls.fault("partial_lane", 3, 2, given, np.int16).kind == "uninitialized"


def test_casts(calls):
    halves = np.concatenate([A, np.floor(A) / 2]).astype(np.float16).view(np.int32)
    calls.check("casts", [np.floor(A), np.rint(A), halves], dtype=np.int32)
    given = X.astype(np.float16)
    calls.check("cast_strided", [X[:192]], 4, given=given)
    calls.check("cast_strided", [X[:384].reshape(3, 128)[:, :64]], 8, given=given)


def test_a_widening_cast_in_place_must_stay_behind_its_source(calls):
    given = X.astype(np.float16)
    calls.check("cast_in_place", [given[256:]], 256, given=given, dtype=np.float16)
    found = calls.fault("cast_in_place", 256, 0, given, np.float16)
    assert (found.kind, found.site) == ("misaligned", calls.site("cast_in_place"))
    assert "repeat 1 reads what repeat 0 has written" in found.message


@pytest.mark.parametrize("mode", range(6))
def test_compare_gives_a_bit_a_lane_and_select_reads_them(calls, mode):
    holds = getattr(operator, ["lt", "gt", "eq", "le", "ge", "ne"][mode])
    a, b = X[:128], X[128:256]
    out = calls.run("compare_select", 144, mode, old=True)
    bits = np.unpackbits(out[:16].view(np.uint8), bitorder="little")
    assert_array_equal([bits[:128], bits[256:384]], [holds(a, b), holds(a, 1)])
    assert_array_equal(out[16:], np.where(holds(a, b), a, b))


def test_only_an_ascend_950_compares_a_partial_repeat(calls):
    expected = np.where(A > 0, A, -1)[:13]
    calls.check("compare_tail", [expected], 64, given=A[:13])
    assert calls.fault("compare_tail", 17, 64, A[:13]).kind == "uninitialized"
    if calls.is_950:
        calls.check("compare_tail", [expected], 13)
    else:
        assert calls.fault("compare_tail", 13, 13).kind == "uninitialized"


def test_an_ascend_910b_compares_int32_for_equality_only(calls):
    calls.check("compare_ints", [[0] * 8], 2, given=INTS, dtype=np.uint8)
    if not calls.is_950:
        assert calls.fault("compare_ints", 8, 0, INTS, np.uint8).kind == "misaligned"


def test_select_by_the_first_repeat_and_by_the_register(calls):
    reused = np.where(np.tile(A > 0, 2), X[:128], X[128:256])
    calls.check("select_modes", [reused, np.minimum(A, C), np.where(X[:128] > 0, X[:128], X[8])])


@pytest.mark.parametrize("pattern", range(8))
def test_gather_mask_packs_and_counts(calls, pattern):
    start, step = [(0, 1), (0, 2), (1, 2), (0, 4), (1, 4), (2, 4), (3, 4), (0, 1)][pattern]
    kept = X[start:128:step] if pattern else X[:100][X[:100] > 0]
    calls.check("pack", [[kept.size] * 8, kept], pattern)
    assert calls.fault("pack", 9 + kept.size, pattern).kind == "uninitialized"


def test_fills_and_copies(calls):
    counted = [np.arange(72) + 5, np.arange(56) / 2 + 1]
    calls.check("fills", [*counted, X[:16].repeat(8), [X[5]] * 8, [7, OLD] * 32], old=True)
    blocks = X.reshape(-1, 8)
    calls.check("copy_counted", [blocks[0:20:2], blocks[1:21:2]])


def test_gather_and_scatter_count_bytes(calls):
    places = np.r_[np.random.default_rng(2).permutation(40), 40:64]
    calls.check("gather", [X[66 + places]], 8, given=with_offsets(places * 4))
    expected = old(66)
    expected[2 + places] = B
    calls.check("scatter", [expected], 8, given=with_offsets(places * 4), old=True)
    blocks = X[64:].reshape(-1, 8)
    calls.check("gather_blocks", [blocks[places[:16]]], given=with_offsets(places[:16] * 32))


@pytest.mark.parametrize(
    ("offset", "base", "kind"),
    [(2, 0, "misaligned"), (0, 2, "misaligned"), (3840, 0, "out_of_bounds")],
)
def test_bad_gather_offsets(calls, offset, base, kind):
    found = calls.fault("gather", 64, base, with_offsets([0] * 63 + [offset]))
    assert (found.kind, found.site) == (kind, calls.site("gather"))


def test_an_ascend_950_has_16_bits_for_the_offset_of_a_byte(calls):
    found = calls.fault("gather_bytes", 1, 0, with_offsets([1 << 16]), np.uint8)
    assert found.kind == ("misaligned" if calls.is_950 else "out_of_bounds")


def test_scatter_demands_its_offsets(calls):
    found = calls.fault("scatter_unknown", 8, old=True)
    assert (found.kind, found.site) == ("uninitialized", calls.site("scatter_unknown"))


@pytest.mark.parametrize("count", [1, 13, 64, 300])
def test_whole_reductions(calls, count):
    x, even = X[:count], X[:128:2]
    most, least = [x.max(), *as_floats([x.argmax()])], [even.min(), *as_floats([2 * even.argmin()])]
    calls.check("reduce", [[x.sum()] * 2, most, least], count)


def test_reductions_by_repeat_block_and_pair(calls):
    rows = X[:256].reshape(4, 64)
    winners = np.stack([rows.max(1), as_floats(rows.argmax(1))], 1)
    blocks = [A[:32].reshape(4, 8).min(1), [np.inf if calls.is_950 else OLD] * 4]
    parts = [rows[:, :20].sum(1), old(4), winners, *blocks, A[::2] + A[1::2]]
    calls.check("reduce_groups", parts, old=True)


@pytest.mark.parametrize("columns", [16, 12])
def test_matrix_reductions(calls, columns):
    pitch = columns if calls.is_950 else 16
    rows = X[: 5 * pitch].reshape(5, pitch)[:, :columns]
    parts = [rows.sum(1), old(3), rows.max(0), old(16 - columns), rows.mean(1), old(3)]
    calls.check("reduce_matrix", [*parts, X[:80].reshape(5, 16)[:, :3].sum(1)], columns, old=True)


def test_a_sum_of_no_lanes_is_zero_on_an_ascend_950(calls):
    calls.check("empty_sum", [[0 if calls.is_950 else OLD]], old=True)


def test_running_sums(calls):
    across, down = A.reshape(4, 16).cumsum(1), A.reshape(4, 16).cumsum(0)
    calls.check("running_sums", [across, across[:, -1], old(4), down, down[-1]], old=True)


def test_layouts(calls):
    h = np.arange(256, dtype=np.float16)
    turned = [h.reshape(16, 16).T, h[:192].reshape(2, 3, 32).transpose(0, 2, 1)]
    calls.check("transposes", turned, given=h, dtype=np.float16)
    calls.check("blocks_float", [X[:256].reshape(16, 16).T])
    rows = INTS.view(np.int8).reshape(16, 32)
    expected = np.hstack([rows[:, 16:].T, np.full((16, 16), OLD)])
    calls.check("blocks_bytes", [expected], given=INTS, dtype=np.int8, old=True)
    spread = [X[:3].repeat(8), np.tile(X[:8], 3), X[:8].reshape(2, 1, 4).repeat(3, 1)]
    calls.check("broadcasts", spread)
    calls.check("zips", [X[:32].reshape(2, 16).T, X[:32].reshape(16, 2).T])


def test_sorts_are_stable(calls):
    order = np.argsort(-A, kind="stable")
    calls.check("sort_keys", [A[order], as_floats(order), as_floats(np.sort(A.view(np.int32)))])
    order = np.argsort(-X[:96], kind="stable")
    calls.check("sort_records", [X[order], as_floats(order)] * 2)


def test_a_merge_stops_when_a_list_runs_out(calls):
    given = np.r_[np.arange(32) + 10.5, np.arange(32)].astype(np.float32)
    calls.check("merge_until_empty", [[32, 21]], given=given, dtype=np.uint32)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_leaves_out_the_padding(calls, largest):
    rows = A.reshape(2, 32)[:, :20]
    order = np.argsort(-rows if largest else rows, 1, kind="stable")[:, :8]
    calls.check("top", [np.take_along_axis(rows, order, 1), as_floats(order)], largest)


def test_the_math_library(calls):
    rounded = [np.floor(A), np.ceil(A), np.sign(A)]
    others = [np.tanh(A), A**2, np.fmod(A, B), np.minimum(A, 1), 1 / (1 + np.exp(-A))]
    assert_allclose(calls.run("math", 512), np.concatenate(rounded + others), rtol=1e-6)


@pytest.mark.parametrize("chain", range(7))
def test_padding_moves_freely_and_stays_undefined(calls, chain):
    assert calls.run("padding", 13, chain, X[:13]).size == 13
    assert calls.fault("padding", 14, chain, X[:13]).kind == "uninitialized"


@pytest.mark.parametrize("which", range(4))
def test_unaligned_operands(calls, which):
    found = calls.fault("unaligned", 16, which, old=True)
    assert (found.kind, found.site) == ("misaligned", calls.site(f"unaligned{which}"))
    assert (calls.run("unaligned", 16, which, old=True, ignore=["misaligned"]) != OLD).any()


@pytest.mark.parametrize("shift", [-256, 0, 64])
def test_operands_may_coincide_or_be_read_before_they_are_written(calls, shift):
    given = np.tile(X, 2)
    calls.check("overlap", [given[256 + shift :][:256] + 1], shift, given=given)


@pytest.mark.parametrize("shift", [-64, -8, 8])
def test_partly_overlapping_operands(calls, shift):
    found = calls.fault("overlap", 256, shift, np.tile(X, 2))
    assert (found.kind, found.site) == ("misaligned", calls.site("overlap"))


def test_a_destination_block_stride_of_zero_serves_one_block_only(calls):
    calls.check("zero_stride", [np.ones(8)], 8)
    assert calls.fault("zero_stride", 8, 9).kind == "misaligned"


@pytest.mark.parametrize("count", [1025, 2**31 - 1])
def test_a_count_past_the_buffer(calls, count):
    found = calls.fault("overrun", 8, count, old=True)
    assert (found.kind, found.site) == ("out_of_bounds", calls.site("overrun"))


def test_four_bit_integers_saturate_and_come_in_pairs(calls):
    given = X.astype(np.float16)
    calls.check("nibbles", [np.floor(X[64:164]).clip(-8, 7)], 100, given=given, dtype=np.float16)
    assert calls.fault("nibbles", 8, 9, given, np.float16).kind == "misaligned"


def test_operators_and_configurations(calls):
    calls.check("spellings", [A * B, A / B, A / B, A**2, np.where(A > 0, X[3], A)])


def test_library_tests_and_where(calls):
    x = np.float32([np.nan, np.inf, -np.inf, 0.5, 1.5, -2.5, 0, 9])
    parts = [np.where(np.isnan(x), 1, x), np.isfinite(x), np.rint(x), ~np.isfinite(x)]
    calls.check("library_tests", [*parts, x.clip(-1, 1)], given=x)


def test_an_ascend_910b_spoils_the_scratch_of_a_reduction(calls):
    if calls.is_950:
        calls.check("spoilt_scratch", [X[:8]])
    else:
        assert calls.fault("spoilt_scratch", 8).kind == "uninitialized"
