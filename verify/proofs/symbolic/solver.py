"""The only caller of Z3. Effort is counted in Z3's own units, so that runs repeat."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import z3

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.symbolic.algebra import Algebra
from strideproof.verify.proofs.symbolic.encode import Query

QUICK_EFFORT = 1_000_000  # roughly a tenth of a second
_FIRST_EFFORT = 8_000_000
_GROWTH = 5
_BARE_SHARE = 0.02  # a query without lemmas is either immediate or useless
_EFFORT_PER_SECOND = 3_000_000  # of processor time, on a slow machine
_MAX_EFFORT = 2**32 - 1

Model = dict[int, int]  # by atom number


class OutOfTime(BaseException):
    """The deadline passed. `except Exception` in a rule cannot hide it."""


@dataclass(frozen=True, slots=True)
class Answer:
    """`script` is the query that settled it."""

    status: Literal["sat", "unsat", "unknown"]
    script: str
    model: Model


class Solver:
    def __init__(self, deadline: float) -> None:
        self.deadline = deadline  # on the monotonic clock
        self._began = time.monotonic(), time.process_time()
        self._context = z3.Context()  # Z3's search depends on what its context has seen

    def check_time(self) -> float:
        left_s = self.deadline - time.monotonic()
        if left_s <= 0:
            raise OutOfTime
        return left_s

    def _slowdown(self) -> float:
        """Seconds on the clock for each second of work: above 1 on a busy machine."""
        wall_s, work_s = time.monotonic() - self._began[0], time.process_time() - self._began[1]
        return max(1, wall_s / (work_s + 0.01))

    def ask(self, script: str, effort: int, seed: int = 0) -> Answer:
        solver = z3.SimpleSolver(ctx=self._context)
        # Z3 does not count the cost of huge coefficients, so the clock backs its count up.
        limit_s = min(self.check_time(), (0.2 + effort / _EFFORT_PER_SECOND) * self._slowdown())
        timeout_ms = min(int(limit_s * 1000) + 1, _MAX_EFFORT)
        solver.set(
            rlimit=min(effort, _MAX_EFFORT), timeout=timeout_ms, random_seed=seed, relevancy=0
        )
        solver.from_string(script)
        status = solver.check()
        if status == z3.unsat:
            return Answer("unsat", script, {})
        if status != z3.sat:
            if "interrupt" in solver.reason_unknown():  # Z3 catches Ctrl-C while it works
                raise KeyboardInterrupt
            return Answer("unknown", script, {})
        return Answer("sat", script, self._atoms(solver.model()))

    def _atoms(self, model: Any) -> Model:
        """Through the C interface, since the Python wrappers would cost more than the solving."""
        context, values = self._context.ref(), {}
        for at in range(z3.Z3_model_get_num_consts(context, model.model)):
            constant = z3.Z3_model_get_const_decl(context, model.model, at)
            name = z3.Z3_get_symbol_string(context, z3.Z3_get_decl_name(context, constant))
            if "#" in name and "*" not in name:
                value = z3.Z3_model_get_const_interp(context, model.model, constant)
                values[int(name.partition("#")[2])] = int(z3.Z3_get_numeral_string(context, value))
        return values

    def quickly(
        self, algebra: Algebra, conditions: Sequence[Bool], depths: Sequence[int]
    ) -> Answer:
        """One cheap try. Only `unsat` can be relied on."""
        for depth in depths:
            query = Query(algebra, conditions, depth)
            answer = self.ask(
                query.linear, QUICK_EFFORT // (5 if not depth and query.monomials else 1)
            )
            if answer.status == "unsat" or not query.monomials:
                break
        return answer

    def guess(
        self, algebra: Algebra, conditions: Sequence[Bool], is_real: Callable[[Model], bool]
    ) -> Model | None:
        """One cheap try at a model with small factors."""
        answer = self.ask(Query(algebra, conditions, 0).enumerated(3, {}), QUICK_EFFORT)
        return answer.model if answer.status == "sat" and is_real(answer.model) else None

    def settle(
        self,
        algebra: Algebra,
        conditions: Sequence[Bool],
        is_real: Callable[[Model], bool],
        rounds: int = 8,
        effort: int = _FIRST_EFFORT,
    ) -> Answer:
        """Show that the conditions cannot hold together, or find a model that `is_real` accepts.

        Each encoding gets a little effort, then each that is still open gets more.
        """
        guess: Model = {}
        attempts = _attempts(algebra, conditions, guess)
        for seed in range(rounds):
            still_open = []
            for script, proves, share in attempts:
                answer = self.ask(script, int(effort * share), seed)
                if answer.status == "unknown":
                    still_open.append((script, proves, share))
                elif proves if answer.status == "unsat" else is_real(answer.model):
                    return answer
                guess.update(answer.model)
            attempts, effort = iter(still_open), effort * _GROWTH
        return Answer("unknown", "", {})


def _attempts(
    algebra: Algebra, conditions: Sequence[Bool], guess: Model
) -> Iterator[tuple[str, bool, float]]:
    """Encodings, cheapest first, each with whether its `unsat` is a proof and its share of effort.

    `guess` is the latest spurious model, whose large values often belong in a real one.
    """
    query = Query(algebra, conditions, depth=0)
    yield query.linear, True, _BARE_SHARE if query.monomials else 1
    if not query.monomials:
        return
    query = Query(algebra, conditions, depth=1)
    yield query.linear, True, 2
    yield query.enumerated(3, guess), False, 0.5
    deep = Query(algebra, conditions, depth=2)
    if deep.linear != query.linear:
        yield deep.linear, True, 1
    yield query.exact, True, 0.5
    yield query.enumerated(8, guess), False, 0.5
