"""Terms mean what Python's integers mean, and verdicts are honest."""

import math
import operator
import random

import numpy as np
import pytest
import z3

from strideproof import proofs
from strideproof.proofs import prove, theorem
from strideproof.verify.proofs import replay

OPERATIONS = {
    **{f.__name__: f for f in (operator.add, operator.sub, operator.mul, min, max)},
    "floordiv": lambda a, b: a // (2 * b + 1),
    "mod": lambda a, b: a % (2 * b + 1),
    "by constants": lambda a, b: a // -3 + (6 * b + 1) % -2 + 7 // (2 * a + 1) + (4 * a - 1) // 4,
    "wide divisor": lambda a, b: a // (2 * a * b + 2 * b + 1),
    "shifts": lambda a, b: (a << abs(b)) + (a >> abs(b)) + 2 ** abs(a),
    "masks": lambda a, b: (a & 0b1011010) + (b | 5) + (a ^ -3) + (b & ((1 << abs(a)) - 1)),
    "one bit": lambda a, b: (a & (a - 1) == 0) + 0,
    "conditions": lambda a, b: (a < b) + 2 * ((a > 0) ^ (b > 0)) + ~(a == b) + ((a > 1) | (b > 1)),
    "wraps": lambda a, b: proofs.wrap_signed(a * b, 3) + proofs.wrap_unsigned(a, 2),
    "domain": lambda a, b: proofs.select(a, proofs.cdiv(b, 4), proofs.mul_high(a + 9, b + 9, 4)),
    "bit_length": lambda a, b: a.bit_length() + b**2,
    "double": lambda a, b: math.ceil(2.0**57 / (a + 10)) + math.floor((b + 10) / 3),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_has_exactly_pythons_value(name):
    operation, rng = OPERATIONS[name], random.Random(name)
    points = [{"x": rng.randint(-9, 9), "y": rng.randint(-9, 9)} for _ in range(4)]

    def agrees(p, x, y):
        a, b = p.integer("a", -9, 9), p.integer("b", -9, 9)
        p.assume(a == x, b == y)
        p.equal(operation(a, b), operation(x, y))

    outcome = prove(theorem(over=points)(agrees))
    assert outcome.status == "proved", outcome.reason


def test_no_lemma_about_products_excludes_a_real_solution():
    """Each claim is false at one hidden point only, so a wrong lemma would prove it."""
    rng = random.Random(0)
    for _ in range(40):
        point = [rng.randint(-3, 4) for _ in range(3)]
        lows = [rng.choice([None, x, x - 1]) for x in point]
        weights = [rng.randint(-2, 2) for _ in range(5)]

        def mix(a, b, c, weights=weights):
            parts = (
                a * b,
                b * c,
                (a + c) * (b - 1),
                proofs.maximum(a, b) * c * c,
                a % (c * c + 1) * b,
            )
            return sum(map(operator.mul, weights, parts))

        def misses(p, point=point, lows=lows, mix=mix):
            values = [p.integer(name, low) for name, low in zip("abc", lows, strict=True)]
            p.assume(*map(operator.eq, values, point))
            p.claim(mix(*values) != mix(*point))

        assert prove(theorem(misses)).status == "refuted"


def test_a_counterexample_is_small():
    def small_products(p):
        p.claim(p.integer("a") * p.integer("b", 3, 3) < 3000)

    assert prove(theorem(small_products)).counterexample == {"a": 1000, "b": 3}


def contradictory(p):
    n = p.integer("n")
    p.assume(n * n == 2)
    p.claim(n < 0)


def claims_nothing(p):
    p.integer("n")


def claims_a_tuple(p):
    p.claim((p.integer("n") < 0, "always true"))


def hides_the_refusal(p):
    n = p.integer("n")
    try:
        small = hash(n) == 10**9
    except BaseException:
        small = False
    p.claim(not small)


def divides_by_zero(p):
    n = p.integer("n")
    p.claim(10 // (n - 5) < 11)


def counts_to_a_size(p):
    p.claim(len(range(p.integer("n"))) >= 0)


def multiplies_in_numpy(p):
    p.claim(np.int32(4) * p.integer("n") >= 0)


def collects_in_numpy(p):
    p.claim(np.prod(p.integers("shape", 2)) >= 0)


def never_ends(p):
    while True:
        pass


def too_hard(p):
    a, b, c = p.integers("sides", 3, 1)
    p.claim(a**3 + b**3 != c**3)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (contradictory, "no input meets"),
        (multiplies_in_numpy, "NumPy"),
        (collects_in_numpy, "may not fit int64"),
        (claims_nothing, "nothing is claimed"),
        (claims_a_tuple, "expected a comparison"),
        (hides_the_refusal, "cannot follow a call of hash"),
        (divides_by_zero, "ZeroDivisionError (division by zero), for n = 5"),
        (counts_to_a_size, f"test_terms.py, line {counts_to_a_size.__code__.co_firstlineno + 1}"),
    ],
)
def test_what_is_not_proved_is_unknown(body, reason):
    outcome = prove(theorem(body))
    assert outcome.status == "unknown"
    assert reason in outcome.reason


@pytest.mark.parametrize("body", [never_ends, too_hard])
def test_a_timeout_is_unknown(body, monkeypatch):
    monkeypatch.setattr(replay, "MAX_REPLAY_CPU_S", 0.05)
    outcome = prove(theorem(body), timeout_s=0.3)
    assert (outcome.status, outcome.reason[:18]) == ("unknown", "no answer in 0.3 s")


def test_a_claim_cannot_use_a_later_assumption():
    def backwards(p):
        n = p.integer("n")
        p.claim(n < 10)
        p.assume(n < 10)

    assert prove(theorem(backwards)).counterexample == {"n": 10}


def test_the_helpers_for_the_usual_claims():
    def holds(p, pitch, limit):
        rows, columns = shape = p.integers("shape", 2, 1, limit)
        step = columns + pitch
        at = proofs.offset(p.coordinates("at", shape), (step, 1))
        p.one_to_one(lambda c: c[0] * step + c[1], shape)
        p.in_bounds(at, rows * columns)
        p.fits(at, 32)

    def reason(pitch, limit):
        return prove(theorem(over=[{"pitch": pitch, "limit": limit}])(holds)).reason

    assert reason(0, 46340) is None
    assert reason(0, 46341) == "the value fits int32"
    assert reason(1, 100) == "the offset is in bounds"
    assert reason(-1, 100) == "distinct coordinates have distinct offsets"


def test_exported_queries_have_the_answers_that_they_state():
    def wraps(p, most):
        n = p.integer("größe | n")
        p.assume(n <= most)
        p.equal(proofs.wrap_unsigned(n * 3, 8), n * 3)

    queries = prove(theorem(over={"most": (85, 86)})(wraps), keep_queries=True).queries
    answers = []
    for query in queries:
        context = z3.Context()
        answers.append(z3.Z3_eval_smtlib2_string(context.ref(), query).strip())
        assert f"(set-info :status {answers[-1]})" in query
    assert answers == ["unsat", "sat"]
