"""The stand-in headers compute what the device's names are documented to compute."""

from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from strideproof import native
from strideproof.models.address.magic import Magic
from support.native import Modes, finding


@pytest.fixture(scope="module")
def run():
    modes = Modes(
        Path(__file__).parent / "kernels" / "dialect.cpp", entry="tests::dialect<int32_t>"
    )

    def launch(mode, given, out, n=0, load=False, store=False, **options):
        """`load` and `store` move the tensors through UB."""
        sizes = given.nbytes if load else 0, out.nbytes if store else 0
        modes(mode, given, out, n, *sizes, **options)
        return out

    return launch


def ints(count):
    return native.empty(count, np.int32)


@pytest.mark.parametrize("mode", ["Place", "OldPlace"])
def test_both_launch_spellings_number_threads_alike(run, mode):
    z, y, x = np.indices((2, 3, 4))
    assert (run(mode, None, ints((5, 2, 3, 4)), cores=5) == 5000 + 100 * z + 10 * y + x).all()


@pytest.mark.parametrize("width", [32, 64])
def test_uintdiv_wraps_as_the_model_does(run, width):
    top, dtype = 2**width, f"uint{width}"
    divisors = (1, 2, 3, 7, 2354697, top // 4 + 1, top // 2 - 1)
    pairs = [(n, d) for d in divisors for n in (0, d - 1, d, top // 2, top // 4 * 3, top - 1)]
    got = run(f"Divide{width}", np.array(pairs, dtype), native.empty(len(pairs), dtype), len(pairs))
    assert got.tolist() == [Magic.of(d, width).divide(n) for n, d in pairs]
    exact = [q == n // d for q, (n, d) in zip(got.tolist(), pairs, strict=True)]
    assert not all(exact)
    assert all(right for right, (n, _) in zip(exact, pairs, strict=True) if n <= top // 2)


def test_sixteen_bit_floats_match_numpy_on_every_value_and_tie(run):
    patterns = np.arange(1 << 16, dtype=np.uint16)
    wide = run("FromHalves", patterns, native.empty((2, 1 << 16), np.float32), 1 << 16)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(wide[0], patterns.view(np.float16).astype(np.float32))
        np.testing.assert_array_equal(wide[1], patterns.view(bfloat16).astype(np.float32))
        ties = (wide[:, :-1] / 2 + wide[:, 1:] / 2).ravel()
        values = np.concatenate(
            [wide.ravel(), ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)]
        )
        values = values[~np.isnan(values)]
        got = run("ToHalves", values, native.empty((3, values.size), np.uint16), values.size)
        for row, dtype in zip(got, (np.float16, np.float16, bfloat16), strict=True):
            np.testing.assert_array_equal(row, values.astype(dtype).view(np.uint16))


def test_atomics_return_the_old_value(run):
    tickets = ints(10)
    assert run("Atomics", tickets, np.zeros(4, np.int32), 5, cores=2).tolist() == [10, 4, -4, 31]


def test_casts_round_by_mode_and_saturate(run):
    values = np.resize(np.float32([2.5, -2.5, 1e10, np.nan, 2049, -2049]), 16)
    raw = run("Rounding", values, native.empty(480, np.uint8), 16, load=True, store=True)
    whole, halves = raw[:320].view("i4").reshape(5, 16), raw[320:].view("f2").reshape(5, 16)
    # To nearest even, floor, ceiling, half away from zero, truncation.
    assert whole[:, :2].tolist() == [[2, -2], [2, -3], [3, -2], [3, -3], [2, -2]]
    assert (whole[:, 2:4] == [2**31 - 1, 0]).all()
    assert halves[:, 4].tolist() == [2048, 2048, 2050, 2050, 2048]
    assert halves[:, 5].tolist() == [-2048, -2050, -2048, -2050, -2048]
    assert halves[:, 2].tolist() == [np.inf, 65504, np.inf, np.inf, 65504]
    wide = np.array([5, 70000, -70000], np.int32)
    narrow = run("Narrowing", wide, native.empty(3, np.int16), 3, load=True, store=True)
    assert narrow.tolist() == [5, 32767, -32768]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("Pad", [-1, 0, 1, 2, -1, -1, -1, -1, -1, 5, 6, 7, -1, -1, -1, -1]),
        ("Compact", [0, 1, 2, 5, 6, 7]),
        ("Nested", [0, 5, 1, 6, 2, 7, 3, 8, 4, 9]),
    ],
)
def test_transfers_follow_their_parameters(run, mode, expected):
    got = run(mode, np.arange(10, dtype=np.int32), ints(len(expected)), store=True)
    assert got.tolist() == expected


def test_atomic_transfers_of_several_cores_add_up(run):
    x = np.arange(9, dtype=np.int32)
    assert (run("AtomicCopy", x, x.copy(), 9, load=True, store=True, cores=3) == 7 * x).all()


def test_sort_is_stable_and_gives_the_permutation(run):
    keys = np.random.default_rng(0).integers(-9, 9, 304, np.int32)
    ordered, positions = run("Sorting", keys, ints((2, 304)), 304, load=True, store=True)
    assert (positions == np.argsort(-keys, kind="stable")).all()
    assert (ordered == keys[positions]).all()


def test_registers_unpack_cast_pack_and_mask_their_tail(run):
    x = np.random.default_rng(1).integers(-(2**31), 2**31, 300, np.int32)
    small, through_ub = x.astype(np.int8), {"load": True, "store": True}
    assert (run("Widen", small, ints(300), 300, **through_ub) == small).all()
    assert (
        run("Packing", x, native.empty(300, np.int16), 300, **through_ub) == x.astype("i2")
    ).all()
    chosen = np.where(x[::2] < 0, np.arange(0, 300, 2), x[::2])
    assert (run("Lanes", x, ints(150), 150, **through_ub) == chosen).all()
    assert finding(run, "Widen", small, ints(300), 299, **through_ub).kind == "uninitialized"


def test_a_full_block_meets_at_barriers(run):
    x = np.arange(2048, dtype=np.int32)
    assert (run("Reverse", x, ints(2048), 2048) == x[::-1] + 3).all()


def test_a_ub_address_is_an_integer_that_counts_bytes(run):
    x = np.arange(9, dtype=np.int32)
    assert run("Address", x, ints(2), load=True, store=True).tolist() == [2, 8]


def test_a_wide_unit_moves_sixteen_bytes(run):
    x = np.arange(12, dtype=np.int32).reshape(3, 4)
    assert (run("Wide", x, ints((3, 4)), 3) == x[::-1]).all()


def test_a_tensor_list_carries_shapes_and_checked_pointers(run):
    tensors = [np.arange(6, dtype=np.int32).reshape(2, 3), np.full(4, 9, np.int32)]
    assert run("List", tensors, ints(4), 2, store=True).tolist() == [3, 2, 4, 9]
    assert "in[1][4]" in finding(run, "List", tensors, ints(4), 4, store=True).message


def test_a_workspace_starts_undefined_and_a_large_one_has_a_reserved_head(run):
    for scratch in (native.workspace(4), native.workspace((16 << 20) + 4), bytes(4), bytearray(4)):
        assert run("Scratch", scratch, ints(1), 5, store=True) == 5
    for scratch, n, kind in [
        (native.workspace(4), 0, "uninitialized"),
        (native.workspace(16 << 20), 5, "out_of_bounds"),
        (b"tile", 5, "input_modified"),
    ]:
        assert finding(run, "Scratch", scratch, ints(1), n, store=True).kind == kind


def test_16_bit_floats_take_the_syntax_of_numbers(run):
    got = run("HalfSyntax", np.float32([1.5]), native.empty(13, np.float32), 1)
    assert got.tolist() == [1.5, 0.5, *[1.5, 3.5, 3.5, 1.5] * 2, 1.5, 1.5, 3]


def test_no_host_fuses_a_multiply_and_an_add_or_has_an_unsigned_char(run):
    x = np.float32(1 + 2**-12)
    got = run("SameOnEveryHost", np.float32([x, x * x]), native.empty(2, np.float32), 255)
    assert got.tolist() == [0, -1]
