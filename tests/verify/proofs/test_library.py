"""Every built-in theorem gets its verdict, and every broken twin is refuted."""

from dataclasses import replace

import pytest

from strideproof.models.address import layout, magic
from strideproof.models.ir.dynamic import Dynamic
from strideproof.verify.check import judge
from strideproof.verify.proofs.collisions import find_overlap
from strideproof.verify.proofs.engine import prove, prove_twin
from strideproof.verify.proofs.library import builtin_theorems
from strideproof.verify.proofs.theorem import Mutation
from strideproof.verify.proofs.theorems.boundary import boundary_cases, boundary_layouts
from strideproof.verify.targets.builtin import ModelTarget
from strideproof.verify.targets.protocol import TargetSpec

THEOREMS = builtin_theorems()
TWINS = {
    f"{name}-{at}": (one, twin)
    for name, one in THEOREMS.items()
    for at, twin in enumerate(one.twins)
}
PATIENCE_S = 300


def status_on(case, target, faults=()):
    (verdict,) = judge([case], [ModelTarget(TargetSpec(target, faults=faults))])
    return verdict.results[0].status


@pytest.mark.parametrize("name", THEOREMS)
def test_verdict(name):
    theorem = THEOREMS[name]
    assert len(theorem.scope) > 30
    assert theorem.twins or theorem.expected == "refuted"
    outcome = prove(theorem, PATIENCE_S)
    assert outcome.status == theorem.expected, (outcome.reason, outcome.counterexample)
    if theorem.case:
        record = outcome.case.finding
        assert status_on(outcome.case, record.target, record.faults) == "fail"
        assert status_on(outcome.case, record.target) != "fail"


@pytest.mark.parametrize("name", TWINS)
def test_twin(name):
    outcome = prove_twin(*TWINS[name], PATIENCE_S)
    assert outcome.status == "refuted", outcome.reason


def test_a_planted_bug_reaches_every_caller_and_is_taken_out_again():
    with Mutation(layout.span, "1 + ", "2 + ").planted():
        assert layout.span([2], [1]) == 3
    assert layout.span([2], [1]) == 2
    with pytest.raises(ValueError, match="no longer contains"):
        prove_twin(THEOREMS["layout-whole"], Mutation(layout.span, "absent", ""))


def test_the_dynamic_overlap_is_one_that_the_real_classifier_accepts():
    example = prove(THEOREMS["layout-dynamic-no-overlap"]).counterexample
    (rows, columns), strides = example["shape"], example["strides"]
    assert layout.classify([Dynamic("m", {"m": rows}), columns], strides).accepted
    assert not layout.classify([rows, columns], strides).accepted
    assert find_overlap([rows, columns], strides)


def test_the_solver_finds_a_short_host_multiplier_unaided():
    example = prove(replace(THEOREMS["magic-host"], smaller=None), PATIENCE_S).counterexample
    d, shift = example["d"], example["shift"]
    assert magic.host_multiplier(d, shift) == magic.magic_multiplier(d, shift, 32) - 1
    assert example["quotient"] != example["n"] // d


def test_boundary_cases_hold_overlaps_and_pass_on_the_repaired_models():
    assert {find_overlap(*one) is None for one in boundary_layouts()} == {True, False}
    assert {status_on(case, "simt") for case in boundary_cases()} == {"pass"}
