"""The prover's verdicts against running the code on every small input."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from strideproof.proofs import prove, theorem
from strideproof.verify.proofs import engine, suspects
from strideproof.verify.proofs.python.flow import Flow
from strideproof.verify.proofs.symbolic.terms import SymbolicValue
from support import snippets
from support.brute_force import (
    WrongVerdict,
    check_function,
    check_random_rule,
    check_random_theorem,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INTS = (int, np.integer)
SPOT_CHECKS = engine._SPOT_CHECKS


@pytest.fixture(autouse=True)
def without_spot_checks(monkeypatch):
    """They could hide a wrong translation."""
    monkeypatch.setattr(engine, "_SPOT_CHECKS", 0)
    monkeypatch.setattr(suspects, "DRAWS", 0)


@pytest.mark.parametrize("check", [check_random_rule, check_random_theorem])
def test_generated_programs_get_the_right_verdict(check, tmp_path):
    seen = Counter(check(Random(seed), tmp_path) for seed in range(30))
    assert min(seen["proved"], seen["refuted"]) >= 6


@pytest.mark.parametrize(
    ("check", "owner", "name", "bug"),
    [
        (check_random_theorem, SymbolicValue, "__lt__", SymbolicValue.__le__),
        (check_random_rule, Flow, "reached", lambda self, region: True),  # any `return` counts
    ],
)
def test_a_bug_planted_in_the_prover_gives_a_wrong_verdict(
    check, owner, name, bug, tmp_path, monkeypatch
):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(WrongVerdict):
        for seed in range(100):
            check(Random(seed), tmp_path)


@pytest.mark.parametrize("body", snippets.FOLLOWED)
def test_ordinary_python_keeps_its_meaning(body, tmp_path):
    assert check_function(snippets.source(body), tmp_path, merged=True) == "proved"


@pytest.mark.parametrize("body", snippets.OTHERS)
def test_other_python_keeps_its_meaning_or_is_unknown(body, tmp_path):
    verdict = check_function(snippets.source(body), tmp_path, merged=False)
    assert verdict.startswith(("proved", "unknown: "))


@pytest.mark.parametrize(
    "is_number",
    [
        np.isscalar,
        lambda n: isinstance(n, INTS),
        lambda n: type(n) is int,
        lambda n: (n > 5) is True,
    ],
)
def test_a_test_of_types_is_followed_in_a_plain_call(is_number):
    @theorem
    def covers(p):
        n = p.integer("n")
        p.claim((n - 1 if is_number(n) and n % 4096 == 1000 else n) >= n)

    assert prove(covers).counterexample == {"n": 1000}


def test_plain_integers_catch_what_is_translated_wrongly(monkeypatch):
    monkeypatch.setattr(engine, "_SPOT_CHECKS", SPOT_CHECKS)
    monkeypatch.setattr(SymbolicValue, "__lt__", lambda *_: True)
    assert prove(theorem(lambda p: p.claim(p.integer("n") < 2**31))).status == "refuted"
