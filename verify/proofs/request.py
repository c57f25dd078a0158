"""Which theorems a `prove` command asks for."""

from collections.abc import Sequence

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.limits import MAX_RANK
from strideproof.verify.proofs.classifier import (
    CLAIMS,
    DEFAULT_CLAIM,
    Rule,
    agreement_theorem,
    classifier_theorem,
)
from strideproof.verify.proofs.cpp.function import cpp_rule, is_cpp
from strideproof.verify.proofs.library import builtin_theorems, matching
from strideproof.verify.proofs.theorem import Theorem
from strideproof.verify.proofs.user_files import load_rule, load_theorems

MAX_TIMEOUT_S = 1_000_000


def check_timeout(seconds: float) -> None:
    if not 0 < seconds <= MAX_TIMEOUT_S:
        raise InputError(f"--timeout is {seconds:g}; give seconds above 0, up to {MAX_TIMEOUT_S:,}")


def theorems_for(
    names: Sequence[str],
    classifier: str | None,
    rank: int | None,
    case_path: str | None,
    faults: Sequence[str],
    claim: str | None = None,
    other: str | None = None,
) -> tuple[list[Theorem], dict[str, str]]:
    """The theorems, and for a case the kernels that decline it, with their reasons."""
    if bool(names) + (classifier is not None) + (case_path is not None) > 1:
        raise InputError("names, --classifier and --case exclude each other; give one of them")
    if (classifier is None) != (rank is None):
        raise InputError("--classifier and --rank go together; give both")
    if faults and case_path is None:
        raise InputError("--fault applies to the plans of a case; add --case CASE")
    if classifier is not None and rank is not None:
        return [_about_rule(classifier, rank, claim, other)], {}
    if claim is not None or other is not None:
        raise InputError("--claim and --same-as are about a rule; add --classifier and --rank")
    if case_path is not None:
        return _about_case(case_path, faults)
    files = [name for name in names if name.lower().endswith(".py")]
    if len(files) > 1:
        raise InputError(f"{len(files)} files are named; prove one at a time")
    known = {one.name: one for one in load_theorems(files[0])} if files else builtin_theorems()
    patterns = [name for name in names if name not in files]
    return [known[name] for name in matching(patterns, list(known))], {}


def _rule(spec: str, rank: int) -> Rule:
    return cpp_rule(spec, rank) if is_cpp(spec) else load_rule(spec)


def _about_rule(spec: str, rank: int, claim: str | None, other: str | None) -> Theorem:
    if not 1 <= rank <= MAX_RANK:
        raise InputError(f"--rank is {rank}; use 1 to {MAX_RANK}")
    if claim is not None and other is not None:
        raise InputError("--claim and --same-as exclude each other; give one of them")
    if claim is not None and claim not in CLAIMS:
        raise InputError(f"--claim {claim!r} is no claim; {suggest(claim, CLAIMS)}")
    if other is not None:
        return agreement_theorem(_rule(spec, rank), _rule(other, rank), rank, spec)
    return classifier_theorem(_rule(spec, rank), rank, spec, claim or DEFAULT_CLAIM)


def _about_case(path: str, faults: Sequence[str]) -> tuple[list[Theorem], dict[str, str]]:
    from strideproof.models import catalog
    from strideproof.models.ir.casefile import read_case
    from strideproof.verify.proofs.theorems.case_bounds import case_theorems

    switches, case = catalog.resolve_faults(faults), read_case(path, runnable=False)
    try:
        return case_theorems(case, switches)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
