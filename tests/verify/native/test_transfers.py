"""What padding, loop mode and multi-dimensional copies put where."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from strideproof import native
from support.native import Modes, finding


@cache
def modes(chip):
    return Modes(Path(__file__).parent / "kernels" / "transfers.cpp", chip=chip)


def copied(mode, chip="ascend950", y=None, **options):
    y = native.empty(64, np.int32) if y is None else y
    modes(chip)(mode, np.arange(64, dtype=np.int32), y, **options)
    return y.reshape(8, 8)


def test_the_filler_is_the_value_or_on_the_older_chip_the_first_element():
    assert copied("Filler")[0].tolist() == [4, 5, 6, -1, -1, -1, -1, -1]
    assert copied("Filler", "ascend910b")[0].tolist() == [4, 5, 6, 4, 4, 4, 4, 4]
    assert finding(copied, "NoFiller").kind == "uninitialized"


def test_set_pad_value_serves_a_copy_without_a_value_of_its_own():
    assert copied("PadValue")[0].tolist() == [-2, 0, 1, 2, -2, -2, -2, -2]


def test_loop_mode_repeats_the_copies_of_one_direction_until_it_is_reset():
    assert copied("LoopsIn")[:, 0].tolist() == [0, 10, 1, 11, 2, 12, -9, -9]
    out = copied("LoopsOut", y=np.full(64, -1, np.int32)).ravel()
    assert out[:14].tolist() == [0, 1, 16, 17, 32, 33, -1, -1, -1, -1, 8, -1, -1, -1]


@pytest.mark.parametrize(
    ("mode", "widths", "how"),
    [
        ("Constant", ((1, 0), (2, 1)), {"constant_values": -1}),
        ("Nearest", ((1, 0), (2, 1)), {"mode": "edge"}),
        ("Uniform", ((1, 0), (1, 0)), {"constant_values": -1}),
    ],
)
def test_a_multi_dimensional_copy_pads_as_numpy_does(mode, widths, how):
    padded = np.pad([[0, 1, 2], [10, 11, 12]], widths, **how)
    expected = np.full((8, 8), -9)
    expected[: padded.shape[0], : padded.shape[1]] = padded
    np.testing.assert_array_equal(copied(mode), expected)


def test_a_flag_between_all_cores_orders_them():
    assert (copied("Signals", cores=2) == -8).all()
