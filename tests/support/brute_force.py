"""Holds the prover's verdicts against running the code on every small input.

Each check returns the verdict, and raises `WrongVerdict` if brute force contradicts it.
"""

import contextlib
import itertools
import math
from functools import cache
from pathlib import Path

from strideproof.proofs import both, implies, prove, theorem
from strideproof.verify.proofs.classifier import CLAIMS, classifier_theorem
from strideproof.verify.proofs.limit import Overrun, cpu_limit
from strideproof.verify.proofs.symbolic.path import UndefinedBehaviour
from strideproof.verify.proofs.user_files import load_rule
from support.programs import function_source, rule_source

BOUNDS = (3, 6)  # the largest size and stride that are listed
INPUTS = range(-2, 4)
_FAR = 1000  # theorems declare their inputs this far out, where no spot check finds them
_FILES = itertools.count()


class WrongVerdict(AssertionError):
    pass


def rule_from(text, name, folder):
    path = Path(folder) / f"rule_{next(_FILES)}.py"
    path.write_text(text)
    return load_rule(f"{path}:{name}")


def true_claims(shape, strides):
    """Which claims hold of a layout, from a list of its addresses."""

    def addresses(sizes):
        places = itertools.product(*map(range, sizes))
        return [sum(map(int.__mul__, at, strides)) for at in places]

    every, stored = (
        addresses(shape),
        addresses(n if s else 1 for n, s in zip(shape, strides, strict=True)),
    )
    holds = {
        "no-overlap": len(set(stored)) == len(stored),
        "injective": len(set(every)) == len(every),
        "dense": sorted(every) == list(range(len(every))),
        "contiguous": every == list(range(len(every))),
    }
    return {claim for claim in holds if holds[claim]}


@cache
def small_layouts(rank):
    shapes = itertools.product(range(1, BOUNDS[0] + 1), repeat=rank)
    strides = itertools.product(range(BOUNDS[1] + 1), repeat=rank)
    return [(*layout, true_claims(*layout)) for layout in itertools.product(shapes, strides)]


def _list_layouts(rule, rank, claim):
    """All that happens among them: "accepts", "breaks" the claim, "raises"."""
    seen = set()
    try:
        with cpu_limit(2):
            for shape, strides, holding in small_layouts(rank):
                if rule(shape, strides):
                    seen |= {"accepts"} if claim in holding else {"accepts", "breaks"}
    except (Exception, Overrun):
        seen.add("raises")
    return seen


def _breaks(claim, shape, strides, first=None, second=None, **_):
    if first is None:
        return math.prod(shape) > 10**6 or claim not in true_claims(shape, strides)
    steps = [(a - b) * s for a, b, s in zip(first, second, strides, strict=True)]
    inside = all(0 <= c < n for at in (first, second) for c, n in zip(at, shape, strict=True))
    return inside and not sum(steps) and (first != second if claim == "injective" else any(steps))


def check_outcome(outcome, rule, rank, claim, text):
    seen = _list_layouts(rule, rank, claim)
    layout, verdict = outcome.counterexample or outcome.example, outcome.status
    if verdict == "unknown" and "accepts nothing" in outcome.reason and "may" not in outcome.reason:
        verdict, is_right = "accepts nothing", not seen
    elif verdict == "refuted" and outcome.reason.startswith("there is no"):
        verdict, is_right = "undefined behaviour", False
        try:
            rule(layout["shape"], layout["strides"])
        except UndefinedBehaviour:
            is_right = True
    elif verdict == "unknown":
        kinds = ("raises", "cannot follow", "depends on the order")
        return next((f"unknown: {kind}" for kind in kinds if kind in outcome.reason), "undecided")
    else:
        is_right = rule(tuple(layout["shape"]), tuple(layout["strides"])) and (
            seen <= {"accepts"} if verdict == "proved" else _breaks(claim, **layout)
        )
    if not is_right:
        raise WrongVerdict(f"{claim} at rank {rank} is {verdict}, yet it {seen}: {layout}\n{text}")
    return verdict


def check_rule(text, name, rank, folder, claim="no-overlap", timeout_s=120):
    rule = rule_from(text, name, folder)
    outcome = prove(classifier_theorem(rule, rank, claim=claim), timeout_s)
    return check_outcome(outcome, rule, rank, claim, text)


def check_random_rule(rng, folder, timeout_s=120):
    """Half the rules accept only listed layouts, so that brute force knows the whole answer."""
    rank, claim = rng.choice((1, 2, 2, 2, 2, 2, 2, 3)), rng.choice(["no-overlap"] * 4 + [*CLAIMS])
    text = rule_source(rng, rank, rng.choice((None, BOUNDS)))
    return check_rule(text, "rule", rank, folder, claim, timeout_s)


def check_function(text, folder, merged, wrong_at=None, timeout_s=120):
    """Proves that `f(a, b)` gives what Python gives. With `wrong_at`, the theorem is false at that
    input alone. If `f` raises for any input, nothing may be proved."""
    function, table = rule_from(text, "f", folder), {}
    for point in itertools.product(INPUTS, repeat=2):
        with contextlib.suppress(Exception):
            table[point] = int(function(*point))
    raises = len(table) < len(INPUTS) ** 2
    rows = [(*point, value) for point, value in table.items()]
    lie = wrong_at in table and (*wrong_at, table[wrong_at])

    @theorem
    def agrees(p):
        a, b = (n - _FAR for n in p.integers("ab", 2, _FAR + INPUTS[0], _FAR + INPUTS[-1]))
        result = int(p.call(function, a, b) if merged else function(a, b))
        if lie:
            p.claim((a != lie[0]) | (b != lie[1]) | (result != lie[2]))
        else:
            p.claim(_is_listed(rows, a, b, result))

    outcome = prove(agrees, timeout_s)
    verdict, reason = outcome.status, outcome.reason or ""
    if verdict == "unknown":
        # The solver found a difference that Python does not confirm: the model of Python is wrong.
        is_right = "could not decide" not in reason and "no input" not in reason
        kinds = ("raises", "cannot follow", "depends on the order")
        verdict = next((f"unknown: {kind}" for kind in kinds if kind in reason), "undecided")
    else:
        is_right = bool(lie) if verdict == "refuted" else not lie and not raises
    if not is_right:
        raise WrongVerdict(f"{verdict} ({reason}), merged: {merged}, wrong at {wrong_at}\n{text}")
    return verdict if verdict != "unknown: raises" or raises else f"unknown: {reason}"


def _is_listed(rows, a, b, result):
    return both(*[implies((a == x) & (b == y), result == value) for x, y, value in rows])


def check_random_theorem(rng, folder, timeout_s=120):
    wrong_at = rng.choice((None, (rng.choice(INPUTS), rng.choice(INPUTS))))
    return check_function(function_source(rng), folder, rng.random() < 0.6, wrong_at, timeout_s)
