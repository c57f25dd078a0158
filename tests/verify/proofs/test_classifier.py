"""Users' layout rules: sound ones are proved, others refuted, and nothing false is ever proved."""

import sys
import textwrap
from collections import Counter

import numpy as np
import pytest

from strideproof.verify.proofs import replay, suspects
from strideproof.verify.proofs.classifier import CLAIMS, agreement_theorem, classifier_theorem
from strideproof.verify.proofs.collisions import find_overlap
from strideproof.verify.proofs.engine import prove
from support import rules
from support.brute_force import check_rule, rule_from
from support.rule_mutants import mutants


def verdict(rule, rank, timeout_s=120):
    return prove(classifier_theorem(rule, rank), timeout_s)


@pytest.mark.parametrize("rule", rules.SOUND)
def test_a_sound_rule_is_proved(rule):
    outcome = verdict(
        rule, 8 if rule is rules.span_style else 2 if rule is rules.with_a_stack else 3
    )
    assert outcome.status == "proved", outcome.reason
    assert rule(*map(tuple, outcome.example.values()))
    assert min(outcome.example["shape"]) > 1


@pytest.mark.parametrize("rule", rules.UNSOUND)
def test_an_unsound_rule_is_refuted(rule):
    example = verdict(rule, 8 if rule is rules.off_by_one else 2).counterexample
    shape, strides = tuple(example["shape"]), tuple(example["strides"])
    assert rule(shape, strides)
    assert find_overlap(shape, strides)
    for at in (example["first"], example["second"]):
        assert all(0 <= c < n for c, n in zip(at, shape, strict=True))
        assert sum(c * s for c, s in zip(at, strides, strict=True)) == example["address"]
    if rule is rules.off_by_one:
        assert max(shape + strides) <= 4


def test_no_mutant_that_accepts_an_overlap_is_proved(tmp_path):
    drawn = mutants(seed=1, count=30)
    seen = Counter(check_rule(text, name, 2 + len(text) % 2, tmp_path) for text, name in drawn)
    assert not seen["undecided"]
    assert seen["proved"] >= 3
    assert seen["refuted"] >= 10


@pytest.mark.parametrize(
    ("body", "line", "reason"),
    [
        ("while True:\n    pass", 0, "a loop may not end"),
        ("n = shape[0]\nwhile n > 7:\n    n -= 2\nreturn False", 3, "or for ever"),
        ("return rule(shape, strides)", 2, "a recursion may not end"),
        ("if shape[0] == 10**9:\n    raise ValueError\nreturn False", 3, "1000000000"),
        ("assert strides[0] != 5\nreturn False", 2, "AssertionError"),
        ("return shape[0] // strides[0] < 0", 2, "ZeroDivisionError"),
        ("return shape[2] < 0", 2, "IndexError"),
        ("if shape[0] != 99:\n    ok = False\nreturn ok", 4, "UnboundLocalError"),
        ("for i in range(shape[0]):\n    pass\nreturn False", 2, "used as a count"),
        ("return {strides[0]: 1} == {5: 1}", 2, "as a key"),
        ("return str(shape[0]) == '123456'", 2, "text made from"),
        ("return f'{shape[0]}' == '123456'", 2, "text made from"),
        ("return shape[0] * 0.5 > 1e12", 2, "float"),
        ("return shape[0] is strides[0] + 999", 2, "`is`"),
        ("try:\n    pass\nfinally:\n    return shape == (1, 1)", 2, "`try:`"),
        ("import ctypes\nreturn ctypes.c_int(shape[0]).value < 0", 3, "a call of c_int"),
        ("return [*{0, 8}][0] != 0 and shape + strides == (37, 5, 3, 1)", 2, "order of a set"),
        ("SEEN.append(1)\nreturn len(SEEN) > 10**6", 2, "outlives the call"),
        ("global SEEN\nreturn False", 2, "global"),
        ("it = iter(shape)\nif strides[0]: next(it)\nreturn next(it) < 0", 4, "used twice"),
    ],
)
def test_what_cannot_be_followed_or_raises_is_unknown(body, line, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(suspects, "DRAWS", 0)
    text = f"def rule(shape, strides):\n{textwrap.indent(body, '    ')}\nSEEN = []\n"
    outcome = verdict(rule_from(text, "rule", tmp_path), 2)
    assert outcome.status == "unknown"
    assert reason in outcome.reason
    assert f".py, line {line or ''}" in outcome.reason


def test_a_rule_that_cannot_be_followed_is_still_run():
    def by_floats(shape, strides):
        return strides[1] == 1 and np.float32(strides[0]) >= np.float32(shape[1])

    found = verdict(by_floats, 2).counterexample
    assert found["shape"][1] > found["strides"][0] >= 2**24


def test_a_product_of_some_sizes_fits_numpy():
    def packed(shape, strides):
        return np.array_equal(np.append(np.cumprod(shape[:0:-1])[::-1], 1), strides)

    assert verdict(packed, 4).status == "proved"


def test_code_that_no_layout_reaches_does_not_matter():
    def careful(shape, strides):
        if len(shape) != len(strides) or any(size < 1 for size in shape):
            raise ValueError(f"{shape} is no shape")
        if strides[1] == 1 and strides[0] != 0 and shape[1] / 0 > 1 and len(shape) > 2:
            return eval("True")
        return False

    def guarded(shape, strides):
        if shape[0] + strides[0] < 1:
            return eval("True")
        return strides[1] != 0 and strides[0] // strides[1] >= shape[1]

    assert verdict(careful, 2).status == "unknown"
    assert verdict(guarded, 2).status == "proved"


@pytest.mark.parametrize("body", ["shape[0] > 1", "return shape[0] * strides[0] < 0"])
def test_a_rule_that_accepts_nothing_is_undecided(body, tmp_path):
    outcome = verdict(rule_from(f"def rule(shape, strides):\n    {body}\n", "rule", tmp_path), 2)
    assert (outcome.status, outcome.example) == ("unknown", None)
    assert outcome.reason.startswith("the rule accepts nothing")


def test_a_proof_shows_a_layout_that_is_hard_to_find():
    def rare(shape, strides):
        return shape == (1, 10**6) and strides == (0, 77)

    assert verdict(rare, 2).example == {"shape": [1, 10**6], "strides": [0, 77]}


@pytest.mark.parametrize(
    ("rule", "strongest"),
    [
        (rules.span_style, "no-overlap"),
        (rules.nested, "injective"),
        (rules.dense_in_some_order, "dense"),
        (rules.contiguous, "contiguous"),
    ],
)
def test_each_claim_is_stronger_than_the_last(rule, strongest):
    found = [prove(classifier_theorem(rule, 3, claim=claim)).status for claim in CLAIMS]
    count = list(CLAIMS).index(strongest) + 1
    assert found == ["proved"] * count + ["refuted"] * (len(CLAIMS) - count)


def test_two_rules_are_compared():
    def compare(rule, other):
        return prove(agreement_theorem(rule, other, 3, "both"), 120)

    assert compare(rules.span_style, rules.with_while).status == "proved"
    found = compare(rules.contiguous, rules.row_major).counterexample
    layout = tuple(found["shape"]), tuple(found["strides"])
    assert rules.contiguous(*layout) and not rules.row_major(*layout)


def test_numpy_must_not_overflow_on_layouts_that_fit_memory():
    def by_numpy(shape, strides):
        order = np.argsort(strides)
        sizes, steps = np.array(shape)[order], np.array(strides)[order]
        return np.all(steps[1:] > np.cumsum((sizes - 1) * steps)[:-1])

    def in_huge_units(shape, strides):
        return by_numpy(shape, np.array(strides) * 2**20)

    def trusts_huge_sizes(shape, strides):
        return by_numpy(shape, strides) or shape[0] == 2**50

    outcome = verdict(by_numpy, 2)
    assert (outcome.status, "below 2^48" in outcome.scope) == ("proved", True)
    assert verdict(in_huge_units, 2).status != "proved"
    assert verdict(trusts_huge_sizes, 2).status == "refuted"


def test_a_slow_import_within_a_rule_is_not_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "MAX_REPLAY_CPU_S", 0.02)
    slow = "import sys\nsys.slow_imports += 1\nfor _ in range(3 * 10**6): pass\nONE = 1\n"
    monkeypatch.setattr(sys, "slow_imports", 0, raising=False)
    (tmp_path / "slow_to_import.py").write_text(slow)
    text = "def rule(n, s):\n    from slow_to_import import ONE\n    return s[0] == ONE\n"
    assert verdict(rule_from(text, "rule", tmp_path), 1).status == "proved"
    assert sys.slow_imports == 1


def test_a_stale_source_file_proves_nothing(tmp_path):
    path = tmp_path / "stale.py"
    path.write_text("def rule(shape, strides):\n    return False\n")
    names = {}
    exec(compile("def rule(shape, strides):\n    return shape[0] == 10**6\n", path, "exec"), names)
    assert "source is missing" in verdict(names["rule"], 2).reason
