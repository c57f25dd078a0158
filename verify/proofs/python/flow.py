"""Control flow on symbolic conditions: both arms of a branch run in turn, each under a guard.

The guard is the set of conditions under which the current statement runs. `return`, `break` and
`continue` narrow the guard of what follows them, up to the end of the construct that they leave.

Without merging, as in a theorem's body and within `try`, each branch splits the path instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.symbolic.path import InFlight, Path
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm, Unfollowable

UNBOUND = object()  # the value of a local that was deleted
MAX_STEPS = 100_000
_STEPS_PER_CLOCK_CHECK = 512
DEAD = object()  # the result of an arm that nothing comes out of


class Dead(BaseException):
    """Nothing that meets the current guard goes on from here."""


@dataclass(slots=True, eq=False)
class GuardPart:
    """One construct's part of the guard. `left` says that something has jumped to its end."""

    conditions: list[Condition] = field(default_factory=list)
    left: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Either:
    """Values that no term can merge, such as None and an integer. Containers never hold one."""

    condition: Condition
    then: Any
    otherwise: Any


class Flow:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._regions: list[GuardPart] = []
        self._steps = 0
        self._merges = False

    @property
    def merges(self) -> bool:
        return self._merges and not self.path.handlers

    @contextmanager
    def merging(self) -> Iterator[None]:
        earlier, self._merges = self._merges, True
        self._steps *= earlier
        try:
            yield
        finally:
            self._merges = earlier

    def settle(self, condition: Bool) -> Bool:
        """The condition to branch on: a plain truth value, unless branches are merged."""
        return condition if self.merges else self.path.decide(condition)

    def step(self) -> None:
        self._steps += 1
        if self._steps % _STEPS_PER_CLOCK_CHECK == 0:
            self.path.solver.check_time()
        if self._steps > MAX_STEPS and self._merges:
            self.path.refuse(f"more than {MAX_STEPS:,} steps; a loop may not end")

    def _update(self) -> None:
        self.path.guard = tuple(c for region in self._regions for c in region.conditions)

    @contextmanager
    def region(self) -> Iterator[GuardPart]:
        self._regions.append(GuardPart())
        try:
            yield self._regions[-1]
        finally:
            self._regions.pop()
            self._update()

    def narrow(self, region: GuardPart, condition: Bool) -> None:
        """Only what meets the condition goes on within the region."""
        condition = self.settle(condition)
        if not isinstance(condition, Condition):
            if not condition:
                raise Dead
            return
        opposite = self.path.opposite(condition)
        if any(known is opposite for known in self.path.guard):
            raise Dead
        region.conditions.append(condition)
        self._update()

    def reached(self, region: GuardPart) -> Bool:
        """Given that a run is still in the region, whether it gets to the current statement."""
        inner = self._regions[self._regions.index(region) + 1 :]
        return self.path.conjoin(c for one in inner for c in one.conditions)

    def leave(self, region: GuardPart) -> NoReturn:
        region.left = True
        staying = self.path.opposite(self.reached(region))
        if isinstance(staying, Condition):
            region.conditions.append(staying)
            self._update()
        raise Dead

    def trapped(self, action: Callable[..., Any], *args: Any) -> Any:
        """What goes wrong in the action is a hazard under the current guard, which ends there."""
        try:
            return action(*args)
        except Unfollowable as refusal:
            label = str(refusal)
        except RecursionError:
            label = f"{self.path.where}: cannot follow calls or values nested this deep"
        except Exception as error:
            label = f"{self.path.where}: raises {type(error).__name__} ({error})"
        self.fail(label)

    def throw(self, kind: type, what: str) -> NoReturn:
        """Raise as the real code does. An error that does not come this way may be the
        interpreter's own, so no handler sees it."""
        label = f"{self.path.where}: raises {what}"
        # Python's own protocols catch these two, and the interpreter's do not.
        if self.path.handlers and not issubclass(kind, StopIteration | AttributeError):
            raise InFlight(kind, label)
        self.fail(label)

    def fail(self, label: str) -> NoReturn:
        self.path.hazard(True, label)
        raise Dead

    def under(self, condition: Bool, action: Callable[[], Any]) -> Any:
        """The action's result where the condition holds, or `DEAD`."""
        condition = self.settle(condition)
        if condition is True:
            return action()
        with self.region() as region:
            try:
                self.narrow(region, condition)
                return self.trapped(action)
            except Dead:
                return DEAD

    def branch(self, condition: Bool, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        condition = self.settle(condition)
        if not isinstance(condition, Condition):
            return then() if condition else otherwise()
        first = self.under(condition, then)
        second = self.under(self.path.opposite(condition), otherwise)
        if first is DEAD and second is DEAD:
            raise Dead
        if first is DEAD or second is DEAD:
            return second if first is DEAD else first
        return self.merge(condition, first, second)

    def merge(self, condition: Bool, then: Any, otherwise: Any) -> Any:
        if then is otherwise:
            return then
        condition = self.settle(condition)
        if not isinstance(condition, Condition):
            return then if condition else otherwise
        kinds = {type(then), type(otherwise)}
        if kinds <= {bool, Condition} or kinds <= {int, IntTerm}:
            return self.path.choose(condition, then, otherwise)
        if kinds == {tuple} and len(then) == len(otherwise):
            merged = tuple(
                self.merge(condition, a, b) for a, b in zip(then, otherwise, strict=True)
            )
            if not any(isinstance(item, Either) for item in merged):
                return merged
        return Either(condition, then, otherwise)

    def over(self, value: Any, action: Callable[[Any], Any]) -> Any:
        """Apply the action to each alternative of a value, and merge the results."""
        if not isinstance(value, Either):
            return action(value)
        self.step()
        return self.branch(
            value.condition,
            lambda: self.over(value.then, action),
            lambda: self.over(value.otherwise, action),
        )

    def resolve(self, value: Any) -> Any:
        """One alternative; a later path takes the other."""
        while isinstance(value, Either):
            value = value.then if self.path.decide(value.condition) else value.otherwise
        return value

    def commit(self) -> None:
        """Before an effect that cannot be merged: split the path on whether the guard holds."""
        guard, self.path.guard = self.path.guard, ()
        try:
            holds = self.path.decide(self.path.conjoin(guard))
        finally:
            self.path.guard = guard
        if not holds:
            raise Dead


class Variable:
    """A local's values, each with the guard that it was assigned under. Reading merges them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._versions: list[tuple[dict[int, Condition], Any]] = []

    def assign(self, flow: Flow, value: Any) -> None:
        guard = {condition.number: condition for condition in flow.path.guard}
        while self._versions and self._versions[-1][0].keys() >= guard.keys():
            self._versions.pop()
        self._versions.append((guard, value))

    def read(self, flow: Flow) -> Any:
        path = flow.path
        if self._versions and not self._versions[-1][0] and self._versions[-1][1] is not UNBOUND:
            return self._versions[-1][1]
        holding = {condition.number for condition in path.guard}
        excluded = {path.opposite(condition).number for condition in path.guard}
        candidates = []
        for guard, value in reversed(self._versions):
            if excluded.isdisjoint(guard):
                open_conditions = [c for number, c in guard.items() if number not in holding]
                candidates.append((path.conjoin(open_conditions), value))
                if not open_conditions:
                    break
        if any(value is UNBOUND for _, value in candidates):
            path.refuse(f"a use of {self._name}, which may have been deleted")
        assigned = path.disjoin(condition for condition, _ in candidates)
        path.require(assigned, UnboundLocalError, f"{self._name} has no value yet")
        if not candidates:
            raise Dead
        result = candidates.pop()[1]
        for condition, value in reversed(candidates):
            result = flow.merge(condition, value, result)
        return result
