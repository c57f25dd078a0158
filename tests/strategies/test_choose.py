from collections import Counter

import pytest
from hypothesis import find
from hypothesis import strategies as st

from strideproof.strategies.choose import Drawn, Seeded


def test_a_key_fixes_the_decisions():
    def some(*key):
        choose = Seeded(*key)
        return [choose.integer(0, 999) for _ in range(8)] + [choose.integer(0, 1 << 70)]

    assert some(1, 2) == some(1, 2)
    assert some(1, 2) != some(2, 1)


def test_integers_reach_both_ends_and_nothing_beyond():
    choose = Seeded(0)
    assert {choose.integer(-2, 2) for _ in range(200)} == {-2, -1, 0, 1, 2}
    assert {choose.integer(0, (1 << 70) - 1) >> 68 for _ in range(99)} == {0, 1, 2, 3}


def test_weights_are_followed_and_zero_is_never_picked():
    choose = Seeded(0)
    pairs = (("first", 0), ("rare", 1), ("middle", 0), ("common", 3), ("last", 0))
    seen = Counter(choose.weighted(pairs) for _ in range(8000))
    assert seen.keys() == {"rare", "common"}
    assert seen["common"] / seen["rare"] == pytest.approx(3, rel=0.1)


def test_hypothesis_shrinks_to_the_simplest_decisions():
    @st.composite
    def decisions(draw):
        choose = Drawn(draw)
        weighted = choose.weighted((("never", 0), ("a", 1), ("b", 9)))
        return choose.integer(3, 9), weighted, choose.chance(0.9), choose.shuffled("xyz")

    assert find(decisions(), lambda _: True) == (3, "a", False, ["x", "y", "z"])
