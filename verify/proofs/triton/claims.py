"""Proves what a launch owes, once the wrapper has returned."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

from strideproof.models.address.domain import Bool, either
from strideproof.verify.proofs.triton.blocks import NeedsDtypes
from strideproof.verify.proofs.triton.kernel import LaunchProof, Owed


@dataclass(frozen=True, slots=True)
class OpenClaim:
    """A claim that no quick query proved: it is false wherever `conditions` hold together."""

    label: str
    conditions: tuple[Bool, ...]
    hints: tuple[Bool, ...]
    is_wrap: bool


@dataclass(frozen=True)
class FollowedLaunch:
    """`assumed` and `extents` are the path's, as they were at the launch."""

    proof: LaunchProof
    assumed: list[Bool]
    extents: list[Bool]

    @contextmanager
    def _as_then(self) -> Iterator[None]:
        path = self.proof.path
        now, path.assumed, path.extents = (path.assumed, path.extents), self.assumed, self.extents
        try:
            yield
        finally:
            path.assumed, path.extents = now

    def discharge(self, owed: Owed) -> OpenClaim | None:
        path, ways = self.proof.path, [way for way in owed.ways() if way is not False]
        whole = either(*ways)
        tries = [(way, 0) for way in ways] + [(whole, 0)] * (len(ways) != 1)
        with self._as_then():
            deeper = [(way, 1) for way in ways[:1]]
            if any(path.proves(owed.guard, goal, depth) for goal, depth in tries + deeper):
                return None
            hints = path.hints(owed.guard, ways[0]) if ways else ()
        conditions = (*self.assumed, *self.extents, *owed.guard, path.opposite(whole))
        return OpenClaim(owed.label, conditions, hints, owed.is_wrap)

    def stores_apart(self) -> bool | None:
        """Whether a quick query shows that no two programs store to one place. None if it has no
        plain store. Where an index or a stride decides the place, they may."""
        path, first = self.proof.path, self.proof
        if not (stores := [one for one in first.owed if one.store]):
            return None
        for region, offset in (one.store for one in stores if one.store):
            if offset is None or region.dense is not True:
                return False
            atoms = path.depends_on([offset > 1, offset == 1])
            if any(path.atoms[atom].name in ("entry", "any") for atom in atoms):
                return False
        second = replace(first, owed=[], stored=[], views={})
        with self._as_then():
            try:
                second.run()
            except NeedsDtypes:
                return False
            differ = either(*(a != b for a, b in zip(first.program, second.program, strict=True)))
            for a, b in product(stores, second.owed):
                if a.store and b.store and a.store[0].contents is b.store[0].contents:
                    guard, apart = (*a.guard, *b.guard, differ), a.store[1] != b.store[1]
                    if a.store[0] is not b.store[0] or not (
                        path.proves(guard, apart, 0) or path.proves(guard, apart, 1)
                    ):
                        return False
        return True
