"""Running variants of a failing case, to learn what the failure needs."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.verify.findings.grouping import (
    TINY_ELEMS,
    Cause,
    beyond,
    names_a_place,
    needed,
    outgrows,
    same_bug,
)
from strideproof.verify.findings.subject import Subject
from strideproof.verify.findings.traits import (
    DETAILS,
    STRIDED,
    dtypes,
    is_dtype_trait,
    largest,
    operands,
    traits,
)
from strideproof.verify.findings.variants import Change, changed, changes, laid_out, other_dtypes
from strideproof.verify.minimize import Budget, minimize
from strideproof.verify.minimize.edit import rebuild
from strideproof.verify.results import Result, Signature

_BRIEFLY = Budget(calls=60, seconds=1.0)


class Trial(NamedTuple):
    """A variant of a case, and how it ended."""

    case: Case
    result: Result


def diagnose(subject: Subject, minimal: Case, signature: Signature, finished: bool = True) -> Cause:
    """The cause of a minimized failure. Each trait that is left is taken away in turn.

    Where the site names a place, only cures count as needs: the other traits lead to the place.
    """
    case, had = minimal, traits(minimal)
    cures: set[str] = set()
    for trait in changes(minimal):
        change = changes(case).get(trait)
        if change is None or (trial := _try(subject, case, change)) is None:
            continue
        variant, result = trial
        if result.status == "pass" and subject.run(variant).status == "pass":
            cures.add(trait)
        elif result.signature == signature and traits(variant) < traits(case):
            case = variant
    needs, elements = traits(case) & had, largest(minimal)
    if names_a_place(signature):
        mended = {cure.removesuffix(": a view") for cure in cures}
        needs = frozenset(n for n in needs if n in cures or _layout_role(n) in mended)
    needs = needed(needs - _other_views_do(subject, case, needs), frozenset(cures), elements)
    cause = Cause(
        signature, needs, needs & cures, frozenset(), elements, dtypes(minimal), not finished
    )
    return _in_other_dtypes(subject, minimal, cause) if elements <= TINY_ELEMS else cause


def _in_other_dtypes(subject: Subject, case: Case, cause: Cause) -> Cause:
    """If the dtype matters, each is tried. A bug in float16 may spare int8, or hit float64 too."""
    needs, spares = cause.needs, set()
    for use in sorted({need.partition(":")[0] for need in needs if is_dtype_trait(need)}):
        for dtype, variant in other_dtypes(case, use):
            if subject.admits(variant):
                result = subject.run(variant)
                if result.status == "pass":
                    spares.add(f"{use}: {dtype}")
                elif result.signature == cause.signature:
                    needs &= traits(variant)
    return replace(cause, needs=needs, cures=cause.cures & needs, spares=frozenset(spares))


def presumed(subject: Subject, case: Case, signature: Signature) -> Cause:
    """The cause of a corpus case's failure, as it was when the case was stored.

    Another bug may have come since, and would make a need look needless. So a case without such
    notes needs all that it has. One that an earlier release's search found needs any view, if
    all views fail: that release kept one repro for them all.
    """
    if noted := Cause.noted_in(case, signature):
        return noted
    today = diagnose(subject, case, signature)
    if names_a_place(signature):
        return today
    needs = needed(traits(case) - (DETAILS - today.needs), today.cures, today.elements)
    if case.finding and "command" in case.finding.found:
        needs -= _other_views_do(subject, case, needs)
    return replace(today, needs=needs)


def _layout_role(trait: str) -> str | None:
    role, _, kind = trait.partition(": ")
    return role if kind in ("strided", "broadcast", "offset", *STRIDED) else None


def _other_views_do(subject: Subject, case: Case, needs: frozenset[str]) -> set[str]:
    """The kinds of view that are no need, since a kernel that ignores strides fails on any."""

    def fails(role: str, kind: str) -> bool:
        trial = _try(subject, case, partial(laid_out, role, kind))
        return trial is not None and trial.result.status == "fail"

    spared: set[str] = set()
    for role in operands(case):
        if f"{role}: a view" in needs and fails(role, "gapped") and fails(role, "reversed"):
            spared.update(f"{role}: {kind}" for kind in STRIDED)
            if f"{role}: broadcast" in needs or fails(role, "broadcast"):
                spared.update(f"{role}: {kind}" for kind in ("strided", "broadcast", "offset"))
    return spared


def uncured(subject: Subject, case: Case, cures: Iterable[str]) -> Trial | None:
    """The case after a cure that fails to mend it. That failure is another bug."""
    available = changes(case)
    tried: list[Change] = []
    for cure in sorted(available.keys() & set(cures)):
        if available[cure] not in tried:
            tried.append(available[cure])
            trial = _try(subject, case, available[cure])
            if trial and trial.result.status == "fail" and cure not in traits(trial.case):
                return trial
    return None


def at_its_source(subject: Subject, case: Case, result: Result) -> Trial:
    """The graph up to the first node whose result has a wrong shape, or else the case as it is.

    Each op that reads such a result fails in a way of its own, and would be another finding.
    """
    for node in case.nodes[:-1] if result.site != "shape" else ():
        trial = _try(subject, case, partial(rebuild, outputs=node.outs))
        if trial and trial.result.site == "shape":
            return trial
    return Trial(case, result)


def needs_more(subject: Subject, case: Case, cause: Cause) -> bool:
    """Whether the case passes with only what the cause needs. Then its failure is in doubt."""
    plain = case
    for trait, change in changes(case, keeping=cause.needs).items():
        if trait in beyond(cause, traits(plain)):
            variant = changed(plain, change)
            if variant and subject.admits(variant):
                fits = same_bug(cause, Cause.unexamined(variant, cause.signature))
                plain = variant if fits else plain
    return plain is not case and subject.run(plain).status == "pass"


def needs_more_elements(subject: Subject, case: Case, cause: Cause) -> bool:
    """Whether a brief try fails to shrink the case to the size of the cause's own repro."""
    if not outgrows(cause, largest(case)):
        return False
    try:
        brief = minimize(case, subject.target, subject.tolerance, _BRIEFLY, subject.admits)
    except InputError:  # it passed this time
        return False
    return outgrows(cause, largest(brief.case))


def _try(subject: Subject, case: Case, change: Change) -> Trial | None:
    variant = changed(case, change)
    return Trial(variant, subject.run(variant)) if variant and subject.admits(variant) else None
