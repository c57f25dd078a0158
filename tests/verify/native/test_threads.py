"""Warp functions, and the scalar arithmetic of threads."""

from pathlib import Path

import numpy as np
import pytest

from strideproof import native
from strideproof.models.ir.outcome import CannotCheck
from support.native import Modes, finding

X = np.random.default_rng(0).integers(-50, 50, (4, 32)).astype(np.float32)
LANE, THREAD = np.arange(32), np.arange(128).reshape(4, 32)


@pytest.fixture(scope="module")
def modes():
    return Modes(Path(__file__).parent / "kernels" / "threads.cpp")


def run(modes, mode, x):
    y = native.empty(x.shape, np.float32)
    modes(mode, x.astype(np.float32), y, np.zeros(4, np.float32), x.size)
    return y


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("Shuffle", X[:, LANE // 8 * 8 + 3]),
        ("Up", X[:, np.where(LANE % 16 < 3, LANE, LANE - 3)]),
        ("Down", X[:, np.where(LANE < 27, LANE + 5, LANE)]),
        ("Butterfly", X.sum(1, keepdims=True)),
        ("Votes", (X > 0).cumsum(1) - (X > 0) + np.array([[100], [1000], [0], [0]])),
        ("Extremes", np.ptp(X, axis=1, keepdims=True)),
        ("SumOfBlock", X.sum()),
        ("Returned", np.where(LANE % 4, X, X[:, ::4].sum(1, keepdims=True))),
        ("Pairs", 2 * THREAD),
    ],
)
def test_threads_exchange_values(modes, mode, expected):
    assert (run(modes, mode, X) == expected).all()


def test_an_inactive_lane_gives_garbage(modes):
    assert np.isnan(run(modes, "Down", X[0, :16])).tolist() == [False] * 11 + [True] * 5


def test_a_warp_function_is_no_barrier(modes):
    found = finding(run, modes, "Unordered", X)
    assert (found.kind, found.site) == ("race", modes.site("Unordered"))


def test_a_warp_that_splits_between_two_calls_is_declined(modes):
    with pytest.raises(CannotCheck, match="different warp functions"):
        run(modes, "Diverged", X)


def test_max_and_min_pass_over_a_nan(modes):
    x = np.tile([np.nan, 3, 1, 2], 4)
    assert run(modes, "PassOverNan", x)[:4].tolist() == [303, 303, 102, 102]


def test_the_old_value_of_a_16_bit_atomic_is_of_no_use(modes):
    shared, y = np.zeros(2, np.float16), native.empty(16, np.float32)
    modes("OldHalf", X, y, shared, 16)
    assert np.isnan(y).all()
    assert shared.tolist() == [16, 0]


def test_scalar_casts_saturate_and_round(modes):
    x = np.tile([np.nan, 1e6, -np.inf, 1.5], 4)
    assert run(modes, "Saturate", x)[:4].tolist() == [0, 65504, -65504, 1.5]
    assert run(modes, "Suffixes", np.tile([1.25, -1.25], 8))[:2].tolist() == [102, -201]


def test_hifloat8_has_its_documented_range_and_rounds_ties_away(modes):
    values = run(modes, "Hifloat", np.zeros(256))
    assert np.isnan(values).nonzero()[0].tolist() == [128]
    sizes = np.unique(values[:128])
    assert (sizes.size, *sizes[[1, -2, -1]]) == (128, 2.0**-22, 2.0**15, np.inf)
    per_binade = np.bincount(np.frexp(sizes[1:-1])[1] + 21)
    assert per_binade.tolist() == [1] * 7 + [2] * 8 + [4] * 4 + [8] * 7 + [4] * 4 + [2] * 7 + [1]
    np.testing.assert_array_equal(run(modes, "ToHifloat", values), values)
    ties = (sizes[:112] + sizes[1:113]) / 2
    np.testing.assert_array_equal(run(modes, "ToHifloat", -ties), -sizes[1:113])
