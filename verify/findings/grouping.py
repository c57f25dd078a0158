"""Telling bugs apart. `same_bug` decides, and runs nothing; `experiments` gets it the facts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.verify.findings.traits import (
    DETAILS,
    INNER_AXIS,
    RANK_2,
    RANK_3,
    REPEATS,
    STRIDED,
    WIDTHS,
    dtypes,
    is_dtype_trait,
    largest,
    traits,
)
from strideproof.verify.results import Signature
from strideproof.verify.targets.abilities import abilities

_SOURCE_LINE = re.compile(r"\.\w+:\d+")
# Repros of one bug are local minima, whose sizes differ by up to these factors.
_SMALLER, _LARGER = 4, 16
TINY_ELEMS = 4


@dataclass(frozen=True, slots=True)
class Cause:
    """One bug: how it shows, and what a case `needs` to show it.

    `cures` are those of the needs whose removal was seen to make the case pass, and `spares` the
    dtypes in which it passes. `elements` and `dtypes` are those of the repro.
    A `rough` cause was not minimized to the end, so it may list too much.
    """

    signature: Signature
    needs: frozenset[str]
    cures: frozenset[str] = frozenset()
    spares: frozenset[str] = frozenset()
    elements: int = 0
    dtypes: frozenset[str] = frozenset()
    rough: bool = False

    @classmethod
    def noted_in(cls, case: Case, signature: Signature) -> "Cause | None":
        """What `notes` put into the case's record. An edit of the case may have removed some."""
        notes = case.finding.found if case.finding else {}
        lists = {key: set(map(str, v)) for key, v in notes.items() if isinstance(v, list | tuple)}
        if not lists.keys() >= {"needs", "cures"}:
            return None
        whole = cls.unexamined(case, signature)
        needs = whole.needs & lists["needs"]
        spares = frozenset(lists.get("spares", ())) - whole.dtypes
        rough = bool(notes.get("rough"))
        return replace(whole, needs=needs, cures=needs & lists["cures"], spares=spares, rough=rough)

    @property
    def notes(self) -> dict[str, Any]:
        lists = {"needs": tuple(sorted(self.needs)), "cures": tuple(sorted(self.cures))}
        rare = {"spares": tuple(sorted(self.spares)), "rough": self.rough}
        return lists | {key: value for key, value in rare.items() if value}

    @classmethod
    def unexamined(cls, case: Case, signature: Signature) -> "Cause":
        """For all we know, the failure needs every trait of its case."""
        return cls(signature, traits(case), elements=largest(case), dtypes=dtypes(case), rough=True)


def same_bug(found: Cause, failure: Cause) -> bool:
    """Whether the bug that was `found` is behind the failure. Of a rough one: whether it may be.

    Each must need what the other does. One mistake may show on many source lines, each behind a
    branch of its own, so there it is enough that one change to the case mends both.
    """
    if family(found.signature) != family(failure.signature):
        return False
    if found.signature != failure.signature:
        if mends := _less_dtypes(found.cures):
            return mends == _less_dtypes(failure.cures)
        return bool(found.cures) and found.cures == failure.cures
    if not found.needs <= failure.needs or _spared(found, failure.dtypes):
        return False
    smaller = found.elements > _SMALLER * max(failure.elements, 1)
    if smaller and not names_a_place(found.signature):
        return False
    if found.rough:
        return True
    if failure.rough:
        return not beyond(found, failure.cures)
    return not (outgrows(found, failure.elements) or beyond(found, failure.needs))


def _spared(found: Cause, used: frozenset[str]) -> bool:
    """Whether the repro passes in the dtypes of a failure's data, or in those of its index."""
    by_use = ({one for one in used if one.startswith(use)} for use in ("data", "index"))
    return any(some and some <= found.spares for some in by_use)


def outgrows(found: Cause, elements: int) -> bool:
    """Whether a repro of this size is too large to be one more of that bug."""
    limit = _LARGER * (found.elements if found.elements > TINY_ELEMS else 1)
    return elements > limit and not names_a_place(found.signature)


@dataclass(frozen=True, slots=True)
class Causes:
    """What a campaign has found so far.

    `names` gives each cause's finding, and `known` has those that the corpus accepts. `seen` has
    the signatures of all failures, also those with no cause yet. `idle_hangs` has the needs of
    each hang that is listed apart, since to meet it again would only cost time.
    """

    names: Mapping[Cause, str]
    known: tuple[Cause, ...] = ()
    seen: frozenset[Signature] = frozenset()
    idle_hangs: tuple[frozenset[str], ...] = ()

    def behind(self, failure: Cause) -> Cause | None:
        """The most specific of the causes that `same_bug` puts behind the failure."""
        fitting = (cause for cause in self.names if same_bug(cause, failure))
        return max(fitting, key=lambda cause: (len(cause.needs), cause.elements), default=None)

    def resembled(self, case: Case, signature: Signature) -> Cause | None:
        """The cause that may be behind a failure which nothing has examined."""
        alike = any(cause.signature == signature for cause in self.names)
        return self.behind(Cause.unexamined(case, signature)) if alike else None


def beyond(found: Cause, needs: frozenset[str]) -> frozenset[str]:
    """The traits that the bug does without, less those that a local minimum may keep."""
    covered = set(found.needs)
    for role in (need.removesuffix(": a view") for need in found.needs if ": a view" in need):
        kinds = [f"{role}: {kind}" for kind in ("strided", *STRIDED, "broadcast", "offset")]
        if found.needs.isdisjoint(kinds):
            covered.update(kinds)
        elif found.needs.isdisjoint(kinds[1:]):
            covered.update(f"{role}: {kind}" for kind in STRIDED)
    if found.elements > TINY_ELEMS:
        covered |= WIDTHS
    return frozenset(need for need in needs - covered if not need.startswith("rank "))


def needed(has: frozenset[str], cures: frozenset[str], elements: int) -> frozenset[str]:
    """The traits of a repro, less those that it may have by chance.

    Where size matters, a dtype's width stands in for a count of elements, and a shape may fold
    that count in many ways. Rank 2 and the axis describe a bug only if nothing else does.
    """
    if elements > TINY_ELEMS:
        return has - WIDTHS - DETAILS - {RANK_3}
    chance = {INNER_AXIS, RANK_2} if cures - DETAILS or RANK_3 in has else set()
    return has - chance - ({REPEATS, INNER_AXIS} - cures)


def family(signature: Signature) -> Signature:
    """The signature without its source line."""
    if not _SOURCE_LINE.search(signature.site):
        return signature
    error, _, place = signature.site.partition(" at ")
    return signature._replace(site=f"{error if place else ''} at a source line")


def names_a_place(signature: Signature) -> bool:
    """A source line or a model's buffer says where the bug is. And a hang shrinks badly."""
    return (
        abilities(signature.target).is_model
        or signature.kind == "hang"
        or family(signature) != signature
    )


def _less_dtypes(cures: frozenset[str]) -> frozenset[str]:
    """A dtype picks a branch more often than it is the mistake."""
    return frozenset(cure for cure in cures if not is_dtype_trait(cure))
