"""Theorems about one case: each kernel that takes it stays in bounds whatever its indices hold.

The kernel itself runs, on the case's own sizes and strides. The lane and the index values are the
unknowns, so nothing is allocated.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from strideproof.models import catalog
from strideproof.models.ir.case import MODELS, Case, Record
from strideproof.models.ir.dtypes import integer_range
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.models.kernels.protocol import Faults, attempt
from strideproof.verify.proofs.engine import prove
from strideproof.verify.proofs.lockstep.machine import ClaimingMachine, Range
from strideproof.verify.proofs.proof import Proof
from strideproof.verify.proofs.symbolic.terms import Unfollowable
from strideproof.verify.proofs.theorem import Outcome, Parameters, Theorem

_SCOPE = (
    "For this case's shapes, strides and machine{values}, every load and store of the kernel, and "
    "of its host's copies, stays within its buffer. A read of memory that nothing wrote is left "
    "to `check`."
)
_TEMPLATE = " template"
_MOST_RUN_ELEMS = 1 << 24


def _ranges(case: Case) -> dict[str, Range]:
    """The least and the greatest legal value of each index, by its name in the case."""
    found = {}
    for node in (node for node in case.nodes if node.family == "indexed"):
        axes = case.axes(node)
        for name, argument in zip(node.args, axes.arguments, strict=True):
            if isinstance(index := argument.operand, Index):
                least, most = integer_range(case.types[name].dtype)
                places = int(min(axes.limits(argument)))
                low = least if index.padding else max(least, -places * index.wraps)
                found[name] = low, most if index.padding == "outside" else min(most, places - 1)
    return found


def _run(case: Case, model: str, faults: Faults, proof: Proof | None, each: Any) -> list[Run]:
    """Each operand gets a source of its own, by which the machine knows it."""
    ranges, (node, *_) = _ranges(case), case.nodes
    computed, by_source = None, {}
    if case.only_node is None:
        computed = next(iter(ranges.values()), None)
    else:
        axes = case.axes(node).arguments if node.family == "indexed" else ()
        names = [
            f"{name} ({at})" if node.args.count(name) > 1 else name
            for at, name in enumerate(node.args)
        ]
        if axes:
            inputs = {
                new: replace(case.inputs[old], source=Fill(0, 0, 1))
                for new, old in zip(names, node.args, strict=True)
            }
            nodes = (replace(node, args=tuple(names)),)
            case = replace(case, inputs={**case.inputs, **inputs}, nodes=nodes, expect={})
            ranges = _ranges(case)
            by_source = {id(inputs[name].source): (name, ends) for name, ends in ranges.items()}
    with ClaimingMachine(proof, by_source, computed).installed(each):
        return catalog.run_model(model, case, faults)


def _survey(variant: str, body: Callable[..., Any]) -> Run:
    try:
        return attempt(variant, body)
    except (Unfollowable, Exception):  # its proof says so
        return Run({}, variant)


def _claims(
    case: Case, model: str, faults: Faults, runs: Mapping[str, Run], variant: str, p: Proof
) -> None:
    ran: list[Run] = []

    def only(name: str, body: Callable[..., Any]) -> Run:
        if name == variant and not ran:
            ran.append(attempt(name, body))
        return runs[name]

    _run(case, model, faults, p, only)
    if ran and isinstance(finding := ran[0].result, Finding):
        p.claim(False, f"the kernel runs to its end ({finding.message})")
    p.claim(True)


def _filled(case: Case, record: Record, example: Parameters) -> Iterator[Case]:
    """The case with each index all of one value: that of the example, or an end of its range."""
    makers = {node.out: node for node in case.nodes}
    for end in (None, 0, 1):
        inputs = dict(case.inputs)
        for name, ends in _ranges(case).items():
            keys = (f"value of {name}", "index value")
            shown = [value for key, value in example.items() if key.rpartition(" ")[0] in keys]
            value = shown[-1] if shown and end is None else ends[end or 0]
            while name in makers and makers[name].op == "broadcast":
                name = makers[name].args[0]
            if name in inputs:
                with suppress(CaseError):
                    inputs[name] = replace(inputs[name], source=Fill(0, value, value + 1))
        yield replace(case, inputs=inputs, expect={}, finding=record)
    yield replace(case, expect={}, finding=record)


def _confirmed(
    theorem: Theorem, case: Case, record: Record, variant: str, timeout_s: float, keep: bool
) -> Outcome:
    """A counterexample must fail on the real machine too, unless the case is too large to run."""
    outcome = replace(prove(theorem, timeout_s, keep), expected=None)
    if outcome.status != "refuted":
        return outcome
    cases = _filled(case, record, outcome.counterexample or {})
    if max(case.elements, *(one.storage_elems for one in case.inputs.values())) > _MOST_RUN_ELEMS:
        with suppress(CaseError):
            (first := next(cases)).check_runnable()
            return replace(outcome, case=first)
        return outcome
    for one in cases:
        runs = catalog.run_model(str(record.target), one, frozenset(record.faults))
        if any(run.variant == variant and isinstance(run.result, Finding) for run in runs):
            return replace(outcome, case=one)
    reason = f"cannot show that {outcome.reason}, but no index of one value makes the kernel fail"
    return replace(outcome, status="unknown", reason=reason, counterexample=None)


def case_theorems(
    case: Case, faults: frozenset[str] = frozenset()
) -> tuple[list[Theorem], dict[str, str]]:
    """A theorem for each variant of each kernel that takes the case, and why the others decline."""
    if not any(kernel.wants(case) for kernel in catalog.KERNELS):
        raise InputError("no model has a kernel for this case; `strideproof check` says why")
    ranges = _ranges(case)
    if any(low > high and 0 not in case.types[name].shape for name, (low, high) in ranges.items()):
        raise InputError("an index has no legal value; give its axis a whole place or block")
    spans = (f"{name} from {low} to {high}" for name, (low, high) in ranges.items())
    values = f", and every value of {' and '.join(spans)} at every position" * bool(ranges)
    theorems, declined = [], {}
    for model in MODELS:
        if not any(kernel.target == model and kernel.wants(case) for kernel in catalog.KERNELS):
            continue
        runs = {run.variant or model: run for run in _run(case, model, faults, None, _survey)}
        for variant, run in runs.items():
            name = variant.removesuffix(_TEMPLATE)
            if isinstance(run.result, Declined):
                declined[name] = run.result.reason
                continue
            body = partial(_claims, case, model, faults, runs, variant)
            inner = Theorem(name, body, _SCOPE.format(values=values), expected="proved")
            record = Record(model, tuple(sorted(faults)))
            prover = partial(_confirmed, inner, case, record, variant)
            theorems.append(replace(inner, expected=None, prover=prover))
    return theorems, declined
