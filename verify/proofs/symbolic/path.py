"""One run of a theorem on symbolic values: what it assumed, which way it branched, what it owes."""

import os
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path as FilePath
from types import FrameType
from typing import NoReturn

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.symbolic.algebra import Algebra
from strideproof.verify.proofs.symbolic.solver import Solver
from strideproof.verify.proofs.symbolic.terms import Condition, Unfollowable

MAX_DECISIONS = 200  # on one path; past this a loop is taken not to end
PROVER = str(FilePath(__file__).parent.parent) + os.sep
_NOT_THE_RULE = (PROVER, sysconfig.get_path("stdlib"), "<")


class Infeasible(BaseException):
    """No input takes this path."""


class UndefinedBehaviour(Exception):
    """Compiled code did what its language forbids. The argument is the claim that this breaks."""


class InFlight(BaseException):
    """An exception of the code under proof, on its way to one of that code's handlers."""

    def __init__(self, kind: type, label: str) -> None:
        self.kind, self.label = kind, label


@dataclass(frozen=True, slots=True)
class Obligation:
    """`conditions` must not be able to hold together.

    Meeting those of a claim refutes the theorem. Meeting those of a hazard means that the code
    raises or cannot be followed. One that `is_late` is looked at after the claims.
    """

    label: str
    conditions: tuple[Bool, ...]
    is_claim: bool
    is_late: bool = False


def place(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of these frames that is in the code under proof, as `FILE, line N`."""
    for frame, line in frames:
        name = frame.f_code.co_filename
        outside = not name.startswith(_NOT_THE_RULE) or "-packages" in name
        is_prover = name.startswith(PROVER) and FilePath(name).parent.name != "theorems"
        if (
            (outside or name.startswith(PROVER))
            and not is_prover
            and not name.endswith("domain.py")
        ):
            return f"{FilePath(name).name}, line {line}"
    return "an unknown line"


class Path(Algebra):
    """`script` says which way to go at the first branches; `untaken` collects the other ways.

    `guard` and `where` are set while the interpreter runs the arms of a branch one after another.
    `handlers` counts the `try` statements that it is within. `open_order` says where the run first
    relied on an order that Python leaves open. With `int64_scope`, NumPy has to be free of overflow
    only where that holds; `is_narrowed` then says that other inputs were left out.
    """

    def __init__(self, solver: Solver, script: Sequence[bool]) -> None:
        super().__init__()
        self.solver = solver
        self.assumed: list[Bool] = []
        self.obligations: list[Obligation] = []
        self.untaken: list[list[bool]] = []
        self.side_proofs: list[str] = []  # queries that justified a shortcut
        self.handlers = 0
        self.open_order: str | None = None
        self.int64_scope: Callable[[], Bool] | None = None
        self.is_narrowed = False
        self.guard: tuple[Condition, ...] = ()
        self.where: str | None = None
        self._script = list(script)
        self._decisions = 0
        self._taken: list[bool] = []

    def here(self) -> str:
        return self.where or place(traceback.walk_stack(None))

    def is_impossible(self, *conditions: Bool, depths: Sequence[int] = (0, 1)) -> bool:
        if self.conjoin((*self.assumed, *conditions)) is False:
            return True
        answer = self.solver.quickly(self, (*self.assumed, *conditions), depths)
        if answer.status == "unsat":
            self.side_proofs.append(answer.script)
        return answer.status == "unsat"

    def is_evident(self, condition: Bool, depths: Sequence[int] = (0, 1)) -> bool:
        if not isinstance(condition, Condition):
            return bool(condition)
        # The answer is part of the script, so that every run of a path builds the same terms.
        if len(self._taken) < len(self._script):
            return self._record(self._script[len(self._taken)])
        return self._record(self.is_impossible(self.opposite(condition), depths=depths))

    def contradicts(self, conditions: Sequence[Bool]) -> bool:
        """Whether the cheapest query shows that these cannot hold together."""
        return self.is_evident(self.opposite(self.conjoin(conditions)), depths=(0,))

    def _record(self, outcome: bool) -> bool:
        self._taken.append(outcome)
        return outcome

    def decide(self, condition: Bool, prune: bool = True) -> bool:
        """Under a guard the answer holds only there. `prune` asks whether both sides can occur."""
        if not isinstance(condition, Condition):
            return bool(condition)
        opposite = self.opposite(condition)
        for known in (*self.assumed, *self.guard):
            if known is condition or known is opposite:
                return known is condition
        self.solver.check_time()
        self._decisions += 1
        if self._decisions > MAX_DECISIONS:
            self.refuse(f"more than {MAX_DECISIONS} branches on one path; a loop may not end")
        at = len(self._taken)
        if at < len(self._script):
            forked, outcome = self._script[at : at + 2]
        elif prune and self.is_impossible(*self.guard, opposite):
            forked, outcome = False, True
        elif prune and self.is_impossible(*self.guard, condition):
            forked, outcome = False, False
        else:
            forked, outcome = True, False
            self.untaken.append([*self._taken, True, True])
        self._taken += [forked, outcome]
        if forked:
            self.assumed.append(condition if outcome else opposite)
        return outcome

    def unspecified(self, what: str) -> Bool:
        """A truth value that may be either, whatever the input."""
        self.open_order = self.open_order or f"{self.here()}: depends on the order of {what}"
        return self.atom("order", (0, 1))[0] == 1

    def assume(self, condition: Bool) -> None:
        condition = self.truth(condition)
        if condition is False:
            raise Infeasible
        if condition is not True:
            self.assumed.append(condition)

    def claim(self, condition: Bool, label: str) -> None:
        violated = self.opposite(self.truth(condition))
        self.obligations.append(Obligation(label, (*self.assumed, violated), True))

    def hazard(self, condition: Bool, label: str) -> None:
        """The run goes wrong where the guard and the condition hold; what follows supposes not."""
        met = self.conjoin((*self.guard, condition))
        if met is not False:
            self.obligations.append(Obligation(label, (*self.assumed, met), False))
            self.assume(self.opposite(met))

    def owe_unreachable(self, guard: Sequence[Bool], label: str) -> None:
        """A hazard that the caller keeps out of what follows."""
        self.obligations.append(
            Obligation(label, (*self.assumed, self.conjoin(guard)), False, True)
        )

    def require(self, condition: Bool, error: type[Exception], message: str) -> None:
        if condition is not True:
            label = f"{self.here()}: raises {error.__name__} ({message})"
            if not self.handlers:
                self.hazard(self.opposite(condition), label)
            elif not self.decide(condition):
                raise InFlight(error, label)

    def refuse(self, what: str) -> NoReturn:
        raise Unfollowable(f"{self.here()}: cannot follow {what}")
