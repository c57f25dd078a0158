"""Proves one theorem: every instance, every path, every obligation."""

import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from random import Random

from strideproof.verify.proofs.limit import Overrun, cpu_limit
from strideproof.verify.proofs.proof import SymbolicProof
from strideproof.verify.proofs.python.bodies import run_body
from strideproof.verify.proofs.replay import PlainRun, replay, shrink
from strideproof.verify.proofs.symbolic.path import Infeasible, Obligation, Path, place
from strideproof.verify.proofs.symbolic.solver import QUICK_EFFORT, Model, OutOfTime, Solver
from strideproof.verify.proofs.symbolic.terms import Unfollowable
from strideproof.verify.proofs.theorem import Mutation, Outcome, Parameters, Status, Theorem, Twin

DEFAULT_TIMEOUT_S = 60.0
MAX_PATHS = 20_000
_SPOT_CHECKS = 150
_SPOT_POOLS = ((1, 2), (2, 3, 4, 8), (2**16, 2**31 - 1, 2**31, 2**32, 2**63))
_NARROWED = (
    " Layouts on which NumPy's int64 overflows are left out; there is none whose strides, span and "
    "element count are below 2^48."
)
_SEARCH_S = 5.0
_TELLING_TRIES = 100  # paths
_SMALL_BOUNDS = (256, 16, 4, 2)


@dataclass(frozen=True, slots=True)
class _Refuted(Exception):
    witness: PlainRun


class _Attempt:
    """The state of one proof. `doubt` is the first reason why it cannot end in `proved`."""

    def __init__(self, theorem: Theorem, timeout_s: float, keep_queries: bool) -> None:
        self.theorem = theorem
        self.solver = Solver(time.monotonic() + timeout_s)
        self.doubt: str | None = None
        self.is_narrowed = False
        self.example: PlainRun | None = None
        self._telling_tries = _TELLING_TRIES if theorem.expected is None else 0
        self.queries: dict[str, None] = {}
        self._keep_queries = keep_queries

    def note(self, label: str, status: str, script: str) -> None:
        if self._keep_queries:
            logic = "QF_NIA" if "| (* |" in script else "QF_LIA"
            comment = " ".join(f"{self.theorem.name}: {label}".split())
            head = f"; {comment}\n(set-logic {logic})\n(set-info :status {status})\n"
            self.queries[f"{head}{script}(check-sat)\n"] = None

    def prove_instance(self, parameters: Parameters) -> None:
        # Both a cheap counterexample and the usual sign that the assumptions can be met.
        least = replay(self.theorem.body, parameters, {})
        reached: set[str] = {"sat"} if self._is_example(least) else set()
        claims, open_order = 0, None
        for proof in self._paths(parameters):
            for script in proof.path.side_proofs:
                self.note("a branch or a wrap that cannot happen", "unsat", script)
            for obligation in sorted(proof.path.obligations, key=lambda one: one.is_late):
                claims += obligation.is_claim
                self._discharge(proof, parameters, obligation)
            if not self.doubt and any(one.is_claim for one in proof.path.obligations):
                open_order = open_order or proof.path.open_order
                if self._find_telling_example(proof, parameters):
                    reached.add("sat")
                if "sat" not in reached:
                    reached.add(self._find_example(proof, parameters))
            claims += proof.is_cut_short
            self.is_narrowed |= proof.path.is_narrowed
        if self.theorem.expected is None and not self.doubt:
            self._spot_check(parameters)
        where = "".join(f" for {name} = {value}" for name, value in parameters.items())
        if "sat" not in reached:
            problem = self.theorem.vacuous
            if "unknown" in reached:
                problem = open_order or f"it may be that {problem}"
            self.doubt = self.doubt or (problem if claims else "nothing is claimed") + where

    def _spot_check(self, parameters: Parameters) -> None:
        """A user's code may hold what the translation gets wrong, so try plain integers as well."""
        names, choose = replay(self.theorem.body, parameters, {}).values, Random(0)
        pools = _SPOT_POOLS[:-1] if self.is_narrowed else _SPOT_POOLS
        for pool in pools * (_SPOT_CHECKS // len(pools)):
            self.solver.check_time()
            values = {name: choose.choice((0, 1, *pool)) or least for name, least in names.items()}
            run = replay(self.theorem.body, parameters, values)
            self._is_example(run)
            if run.error == Overrun.__name__:
                return

    def search(self) -> None:
        """Where the proof is stuck, running the code on likely inputs may still refute it."""
        ends = min(self.solver.deadline, time.monotonic() + _SEARCH_S)
        for values in self.theorem.suspects(ends) if self.theorem.suspects else ():
            self._is_example(replay(self.theorem.body, {}, values))

    def _paths(self, parameters: Parameters) -> Iterator[SymbolicProof]:
        scripts: list[list[bool]] = [[]]
        for _ in range(MAX_PATHS):
            path = Path(self.solver, scripts.pop())
            proof = SymbolicProof(path)
            with suppress(Infeasible):
                try:
                    with cpu_limit(self.solver.check_time() + 1):
                        run_body(self.theorem.body, proof, parameters)
                except Unfollowable as refusal:
                    path.hazard(True, str(refusal))
                except (Exception, SystemExit) as error:
                    at = place(reversed(list(traceback.walk_tb(error.__traceback__))))
                    path.hazard(True, f"{at}: raises {type(error).__name__} ({error})")
            self.solver.check_time()
            yield proof
            scripts += path.untaken
            if not scripts:
                return
        self.doubt = self.doubt or f"there are over {MAX_PATHS:,} paths; try a lower rank"

    def _replay(self, proof: SymbolicProof, parameters: Parameters, model: Model) -> PlainRun:
        values = {name: model[atom] for name, atom in proof.inputs.items() if atom in model}
        return replay(self.theorem.body, parameters, values)

    def _is_example(self, run: PlainRun) -> bool:
        if run.violated is not None:
            raise _Refuted(run)
        if run.completed:
            self.example = self.example or run
        return run.completed

    def _find_telling_example(self, proof: SymbolicProof, parameters: Parameters) -> bool:
        """One with no size at its least, since a layout of one element shows little of a rule."""
        if not self._telling_tries:
            return False
        self._telling_tries -= 1
        path, wishes = proof.path, []
        for atom in proof.inputs.values():
            (low, high), value = path.intervals[atom], path.term((((atom,), 1),))
            if low > -inf and high > low + (1 << 16) and not path.atoms[atom].limits:
                wishes.append((value > low) & (value <= low + (1 << 16)))

        def is_real(model: Model) -> bool:
            return self._is_example(self._replay(proof, parameters, model))

        for case in proof.cases:
            if model := self.solver.guess(path, (*path.assumed, case, *wishes), is_real):
                self.example, self._telling_tries = self._replay(proof, parameters, model), 0
                return True
        return False

    def _find_example(self, proof: SymbolicProof, parameters: Parameters) -> str:
        def is_real(model: Model) -> bool:
            return self._is_example(self._replay(proof, parameters, model))

        found = "unsat"
        for case in proof.cases:
            status = self.solver.settle(proof.path, (*proof.path.assumed, case), is_real, 3).status
            if status == "sat":
                return status
            found = found if status == "unsat" else status
        return found

    def _discharge(self, proof: SymbolicProof, parameters: Parameters, owed: Obligation) -> None:
        if owed.conditions[-1] is False or (self.doubt and not owed.is_claim):
            return
        run = partial(self._replay, proof, parameters)
        # Reaching code that cannot be followed needs no confirming: it is only ever `unknown`.
        unconfirmable = not owed.is_claim and ": cannot follow " in owed.label

        def is_real(model: Model) -> bool:
            result = run(model)
            raised = result.error not in (None, Overrun.__name__)
            return result.violated is not None or (raised and not owed.is_claim)

        if unconfirmable:  # a model may be spurious, so each encoding gets its turn
            answer = self.solver.settle(proof.path, owed.conditions, lambda _: False, 1)
        else:
            answer = self.solver.settle(proof.path, owed.conditions, is_real)
        if answer.status == "unsat":
            self.note(owed.label, "unsat", answer.script)
        elif unconfirmable:
            self.doubt = owed.label
        elif answer.status == "unknown":
            undecided = f"the solver could not decide whether {owed.label}"
            reason = (proof.path.open_order or undecided) if owed.is_claim else owed.label
            self.doubt = self.doubt or reason
        elif run(answer.model).violated is None:
            example = shrink(self.theorem.body, run(answer.model), self.solver.deadline).shown
            self.doubt = f"{owed.label}, for " + ", ".join(f"{k} = {v}" for k, v in example.items())
        else:
            self.note(owed.label, "sat", answer.script)
            raise _Refuted(self._smallest(proof, parameters, owed, run(answer.model)))

    def _smallest(
        self, proof: SymbolicProof, parameters: Parameters, owed: Obligation, found: PlainRun
    ) -> PlainRun:
        """Shrinking one value at a time gets stuck, so first ask for a model that is all small."""
        found = shrink(self.theorem.body, found, self.solver.deadline)
        path = proof.path
        inputs = [path.term((((atom,), 1),)) for atom in proof.inputs.values()]
        with suppress(OutOfTime):
            for bound in _SMALL_BOUNDS:
                if max(map(abs, found.values.values()), default=0) <= bound:
                    continue
                small = path.conjoin((x <= bound) & (x >= -bound) for x in inputs)
                answer = self.solver.settle(
                    path,
                    (*owed.conditions, small),
                    lambda model: self._replay(proof, parameters, model).violated is not None,
                    rounds=1,
                    effort=QUICK_EFFORT,
                )
                if answer.status != "sat":
                    break
                smaller = self._replay(proof, parameters, answer.model)
                found = shrink(self.theorem.body, smaller, self.solver.deadline)
        return found


def prove(
    theorem: Theorem, timeout_s: float = DEFAULT_TIMEOUT_S, keep_queries: bool = False
) -> Outcome:
    """`refuted` only with a counterexample that was rerun on plain integers."""
    if theorem.prover:
        return theorem.prover(timeout_s, keep_queries)
    started = time.monotonic()
    attempt = _Attempt(theorem, timeout_s, keep_queries)
    status: Status = "proved"
    reason, example, case = None, None, None
    try:
        for parameters in theorem.instances:
            attempt.prove_instance(parameters)
        if attempt.doubt:
            attempt.search()
    except _Refuted as refuted:
        witness = shrink(theorem.body, refuted.witness, attempt.solver.deadline)
        proposals = (replay(theorem.body, *p) for p in (theorem.smaller or tuple)())
        witness = next((run for run in proposals if run.violated is not None), witness)
        status, reason, example = "refuted", witness.violated, witness.shown
        case = theorem.case(example) if theorem.case else None
    except (OutOfTime, Overrun) as stop:
        at = place(reversed(list(traceback.walk_tb(stop.__traceback__))))
        late = f"no answer in {timeout_s:g} s" + (f", at {at}" if "line " in at else "")
        status, reason = "unknown", attempt.doubt or late
    if status == "proved" and (attempt.doubt or not theorem.instances):
        status, reason = "unknown", attempt.doubt or "nothing is claimed: `over` is empty"
    seconds = time.monotonic() - started
    scope = scope_of(theorem) + _NARROWED * (attempt.is_narrowed and status == "proved")
    queries = tuple(attempt.queries)
    outcome = Outcome(
        theorem.name, status, scope, seconds, theorem.expected, reason, example, case, queries
    )
    if status == "proved" and theorem.expected is None and attempt.example:
        shown = attempt.example.shown
        return replace(outcome, example={name: shown[name] for name in theorem.inputs or shown})
    return outcome


def scope_of(theorem: Theorem) -> str:
    if theorem.scope:
        return theorem.scope
    instances = theorem.instances
    taken: Mapping[str, dict[str, None]] = {
        name: {str(one.get(name)): None for one in instances} for i in instances for name in i
    }
    listed = "".join(f"; {name} in {', '.join(values)}" for name, values in taken.items())
    return f"All integers that meet the theorem's assumptions{listed}."


def prove_twin(theorem: Theorem, twin: Twin, timeout_s: float = DEFAULT_TIMEOUT_S) -> Outcome:
    """Prove a theorem's broken twin, which should come out `refuted`."""
    broken = replace(theorem, name=f"{theorem.name} ({twin})", expected="refuted")
    if isinstance(twin, Mutation):
        with twin.planted():
            return prove(broken, timeout_s)
    return prove(
        replace(broken, instances=tuple({**i, **twin} for i in theorem.instances)), timeout_s
    )
