"""Proves that a wrapper's launches stay in bounds: every form of call, every path, every access."""

import dis
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from strideproof.models.address.domain import Bool, both
from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.strategies.choose import Seeded
from strideproof.strategies.draw.one_op import single
from strideproof.verify.proofs.limit import Overrun, cpu_limit
from strideproof.verify.proofs.symbolic.encode import Query
from strideproof.verify.proofs.symbolic.path import PROVER, Infeasible
from strideproof.verify.proofs.symbolic.solver import QUICK_EFFORT, OutOfTime
from strideproof.verify.proofs.symbolic.terms import Unfollowable
from strideproof.verify.proofs.theorem import Outcome
from strideproof.verify.proofs.triton import witnesses
from strideproof.verify.proofs.triton.claims import FollowedLaunch, OpenClaim
from strideproof.verify.proofs.triton.forms import CallForm, ClaimScope, call_forms
from strideproof.verify.proofs.triton.launches import Launches, SeenLaunch
from strideproof.verify.proofs.triton.operands import SymbolicCall
from strideproof.verify.proofs.triton.regions import RegionView
from strideproof.verify.proofs.triton.run import LeftOut, RememberingSolver, WrapperPath
from strideproof.verify.proofs.triton.shadows import Restart
from strideproof.verify.proofs.triton.stand_ins import symbolic_torch, wrapped
from strideproof.verify.proofs.triton.views import Rejected
from strideproof.verify.triton import marking
from strideproof.verify.triton.device import simulated_cuda
from strideproof.verify.triton.memory import named
from strideproof.verify.triton.session import LaunchNote, caller

_SPOT_CHECKS, _SPOT_DRAWS = 8, 60
_SEARCH_DRAWS = 200
_GROWN_ELEMS = 1 << 34  # a grown case stays below this
_MOST_TRIES = 6  # at refuting one claim, once the proof has failed
_MOST_DOUBTS = 3  # after this many open claims, only a search by running goes on


class RealRun(NamedTuple):
    """`case` has the record that `check` needs. `failure` is the finding's kind and message."""

    case: Case
    failure: tuple[str, str] | None
    launches: Sequence[LaunchNote]


class ProvedTarget(Protocol):
    """The wrapper under proof."""

    def call(self, tensors: Sequence[Any], attrs: Mapping[str, Any]) -> None:
        """Call it as its target does."""

    def run(self, case: Case, huge: bool) -> RealRun | None:
        """Check a case on its target. None if the case is not valid."""


@dataclass(frozen=True)
class KernelRefuted(Exception):
    case: Case
    reason: str


class _Walk(NamedTuple):
    """One path. It has a `doubt` if it could not be followed to its end."""

    call: SymbolicCall | None
    launches: Launches
    doubt: str | None
    left_out: str | None


class KernelProof:
    def __init__(self, subject: ProvedTarget, scope: ClaimScope, timeout_s: float) -> None:
        self.subject, self.scope = subject, scope
        self.solver = RememberingSolver(time.monotonic() + timeout_s)
        self.doubts: dict[str, None] = {}
        self.left_out: dict[str, None] = {}
        self.texts: dict[str, None] = {}
        self.proved: set[str] = set()
        self.apart: dict[str, bool] = {}  # by kernel
        self._tries = Counter[str | None]()  # by claim or doubt
        self.queries: dict[str, None] = {}
        self.example: Case | None = None

    def walks(self, form: CallForm, pinned: Case | None = None) -> Iterator[_Walk]:
        scripts: list[list[bool]] = [[]]
        while scripts:
            script = scripts.pop()
            path = WrapperPath(self.solver, script, _line)
            try:
                with suppress(Infeasible):
                    launches = Launches(path, proves=pinned is None)
                    walk = _Walk(None, launches, None, None)
                    walk = self._walk(form, pinned, launches)
                yield walk
            except Restart:
                scripts.append(script)
            else:
                scripts += path.untaken

    def _walk(self, form: CallForm, pinned: Case | None, launches: Launches) -> _Walk:
        path, doubt, left_out = launches.path, None, None
        call = SymbolicCall(path, self.scope, form, pinned)
        given = dict(zip((one.role for one in form.frame.arguments), call.operands, strict=True))
        places: list[Any] = list(call.operands)
        for at, role in enumerate(self.scope.op.args):
            if role not in given:
                places.insert(at, None)
        try:
            with (
                cpu_limit(self.solver.check_time() + 1),
                simulated_cuda(),
                marking.launches_going_to(launches, launches.next_power_of_2),
                symbolic_torch(path),
            ):
                attrs = {k: v if type(v) is tuple else wrapped(v) for k, v in call.attrs.items()}
                self.subject.call(wrapped(places), attrs)
        except (Unfollowable, Infeasible):
            pass
        except LeftOut as reason:
            left_out = str(reason)
        except Exception as error:
            left_out, doubt = _raised(error)
        return _Walk(call, launches, path.refusal or doubt, left_out)

    def prove(self, forms: Sequence[CallForm]) -> None:
        for form in forms:
            for call, launches, doubt, left_out in self.walks(form):
                path = launches.path
                if call is None:
                    continue
                for launch in launches.followed:
                    self._prove_launch(call, launch)
                self.texts |= dict.fromkeys(launches.texts)
                self.queries |= dict.fromkeys(path.side_proofs)
                news = doubt or left_out
                if news and news not in self.doubts | self.left_out and self._can_happen(path):
                    (self.doubts if doubt else self.left_out)[news] = None
                self._tries[doubt] += doubt in self.doubts
                if len(self.doubts) >= _MOST_DOUBTS or self._tries[doubt] > _MOST_TRIES:
                    return

    def _prove_launch(self, call: SymbolicCall, launch: FollowedLaunch) -> None:
        for owed in launch.proof.owed:
            if self.doubts and self._tries[owed.label] >= _MOST_TRIES:
                continue
            if (claim := launch.discharge(owed)) is None:
                self.proved.add(owed.label)
            else:
                self._settle(call, claim)
        name = launch.proof.kernel.name
        wanted = self.apart.get(name, True) and not self.doubts
        if wanted and (apart := launch.stores_apart()) is not None:
            self.apart[name] = apart

    def _can_happen(self, path: WrapperPath) -> bool:
        query = Query(path, [*path.assumed, *path.extents], 1)
        return self.solver.ask(query.linear, QUICK_EFFORT).status != "unsat"

    def _settle(self, call: SymbolicCall, claim: OpenClaim) -> None:
        """Refute it, prove it after all, or note the doubt."""
        path, example = call.path, None
        unfollowed = path.depends_on(claim.conditions) & path.loose.keys()
        self._tries[claim.label] += 1
        for example in witnesses.small_models(call, claim):
            for at, case in enumerate(witnesses.cases(call, example)):
                self._try(case, wrap=claim if claim.is_wrap and not (at or unfollowed) else None)
        if claim.is_wrap:
            model, packed = witnesses.large_model(call, claim)
            example = example or model
            if model and (packed or self._tries[claim.label] == 1):
                for smaller in witnesses.shrunk(call, model, packed):
                    for case in islice(witnesses.cases(call, smaller), 1, 2):
                        self._try(case, huge=True, wrap=claim)
        if example is None:
            conditions = (*claim.conditions, *claim.hints)
            answer = self.solver.settle(path, conditions, lambda _: False, rounds=1)
            if answer.status == "unsat":
                self.queries[answer.script] = None
                self.proved.add(claim.label)
                return
        line, _, words = claim.label.partition(": ")
        doubt = f"{line}: the solver could not decide whether {words}"
        if unfollowed and example:
            doubt = f"{line}: cannot show that {words}; it hangs on {path.loose[min(unfollowed)]}"
        elif example:
            layouts = (
                f"{view.region.name} {[witnesses.value_in(call, example, n) for n in view.shape]}"
                + f" with strides {[witnesses.value_in(call, example, n) for n in view.strides]}"
                * view.region.has_own_strides
                for view in call.operands
            )
            doubt = (
                f"{line}: cannot show that {words}. It seems false for {', '.join(layouts)}, "
                "but no case that can be run failed"
            )
        if not any(known.startswith(line + ":") for known in self.doubts):
            self.doubts[doubt] = None

    def _try(self, case: Case, huge: bool = False, wrap: OpenClaim | None = None) -> RealRun | None:
        """For a case that breaks a claim about a `wrap`, a wrong result counts too."""
        self.solver.check_time()
        may_grow = min(self.scope.max_size, self.scope.max_elements) >= _GROWN_ELEMS
        if not self.scope.admits(case) or (huge and not may_grow):
            return None
        run = self.subject.run(case, huge)
        kind, message = (run and run.failure) or ("", "")
        if run and kind == "out_of_bounds":
            raise KernelRefuted(run.case, message)
        if run and wrap and kind in ("mismatch", "unwritten") and huge == ("grown" in message):
            wraps = wrap.label.replace("nothing wraps", "an integer wraps")
            raise KernelRefuted(run.case, f"{wraps}, and {message}")
        return run

    def drawn(self, count: int, most_elems: int | None) -> Iterator[Case]:
        scope = self.scope
        domain = replace(scope.domain, ranks=(scope.rank,), dtypes=scope.dtypes, graphs=False)
        domain = replace(domain, layouts=tuple(n for n in domain.layouts if n != "reversed"))
        for seed in range(count):
            with suppress(InputError):
                yield single(Seeded("prove", seed), domain, scope.op.name, most_elems)

    def spot_check(self, forms: Sequence[CallForm]) -> None:
        """Real calls must launch what the stand-ins do. They also show that the claim has cases."""
        left = _SPOT_CHECKS
        for case in self.drawn(_SPOT_DRAWS, 64):
            run = self._try(case)
            if run is None or not run.launches:
                continue
            (node,) = case.nodes
            frame = case.axes(node).frame
            mine = (
                form
                for form in forms
                if form.frame.arguments == frame.arguments
                and all(node.attrs.get(name, value) == value for name, value in form.attrs.items())
            )
            walks = [walk.launches for form in mine for walk in self.walks(form, case)]
            if not all(any(_is_among(note, one) for one in walks) for note in run.launches):
                shapes = ", ".join(f"{name} {list(t.shape)}" for name, t in case.inputs.items())
                self.doubts[
                    f"{named(run.launches[0].line)}: for {shapes} the wrapper launches otherwise "
                    "on real tensors than on symbolic ones"
                ] = None
                return
            if all(one.size for one in case.inputs.values()):
                self.example, left = self.example or case, left - 1
            if not left:
                return

    def search(self) -> None:
        """Where the proof is stuck, drawn cases may still refute the claim."""
        for case in self.drawn(_SEARCH_DRAWS, None):
            self._try(case)


def _is_among(note: LaunchNote, launches: Launches) -> bool:
    def alike(seen: SeenLaunch) -> Bool:
        same: list[Bool] = [a == b for a, b in zip(seen.grid, note.grid, strict=True)]
        for name, given in note.values.items():
            mine = seen.values.get(name)
            if isinstance(mine, RegionView) and isinstance(given, tuple):
                pairs = zip((*mine.shape, *mine.strides), (*given[0], *given[1]), strict=False)
                same += [a == b for a, b in pairs] if 0 not in given[0] else []
            elif isinstance(given, int) and mine is not None:
                same.append(mine == given)
        return seen.kernel == note.kernel and both(*same)

    path = launches.path
    wanted = path.disjoin(map(alike, launches.seen))
    query = Query(path, [*path.assumed, *path.extents, wanted], 0)
    return path.solver.ask(query.exact, QUICK_EFFORT).status != "unsat"


def _line() -> str:
    return named(caller(PROVER, str(Path(PROVER).parent.parent / "models")))


def _raised(error: Exception) -> tuple[str | None, str | None]:
    """Why the path is left out, if the error is the wrapper's own. Otherwise a doubt, since the
    stand-ins may have caused it."""
    frames = list(traceback.walk_tb(error.__traceback__))
    ours = str(Path(PROVER).parent.parent)
    own = [(f, line) for f, line in frames if not f.f_code.co_filename.startswith(ours + "/verify")]
    own = [(f, line) for f, line in own if "/torch/" not in f.f_code.co_filename]
    own = [(f, line) for f, line in own if "/triton/runtime/" not in f.f_code.co_filename]
    frame, line = (own or frames)[-1]
    words = f"{Path(frame.f_code.co_filename).name}:{line}: raises {type(error).__name__}"
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    assert last is not None
    on_purpose = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    if isinstance(error, Rejected | ZeroDivisionError | NotImplementedError) or (
        on_purpose and frame is last.tb_frame
    ):
        return words, None
    return None, f"{words} on symbolic tensors ({str(error).partition(chr(10))[0][:100]})"


def _described(case: Case) -> dict[str, Any]:
    tensors = {
        name: {"dtype": one.dtype, "shape": list(one.shape), "strides": list(one.strides)}
        for name, one in case.inputs.items()
    }
    return {**tensors, **case.nodes[0].attrs}


def prove_launches(
    name: str,
    subject: ProvedTarget,
    scope: ClaimScope,
    words: str,
    timeout_s: float,
    keep_queries: bool,
) -> Outcome:
    """`words` say what the claim covers."""
    started, proof = time.monotonic(), KernelProof(subject, scope, timeout_s)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 5000))
    forms = list(call_forms(scope))
    try:
        proof.prove(forms)
        (proof.search if proof.doubts else lambda: proof.spot_check(forms))()
    except KernelRefuted as refuted:
        case, seconds, reason = refuted.case, time.monotonic() - started, refuted.reason
        return Outcome(name, "refuted", words, seconds, None, reason, _described(case), case)
    except (OutOfTime, Overrun):
        proof.doubts[f"no answer in {timeout_s:g} s; narrow the claim, or raise --timeout"] = None
    seconds = time.monotonic() - started
    if not proof.doubts and (proof.example is None or not proof.proved):
        why = "".join(f"; {reason}" for reason in list(proof.left_out)[:3])
        proof.doubts[f"no call was found that launches a kernel{why}"] = None
    if proof.doubts or proof.example is None:
        return Outcome(name, "unknown", words, seconds, reason=next(iter(proof.doubts)))
    for shown, verb in ((True, "Also proved"), (False, "Not shown")):
        if kernels := [name for name, apart in proof.apart.items() if apart is shown]:
            words += f" {verb}: that no two programs of {', '.join(kernels)} store to one place."
    if proof.left_out:
        words += f" Calls end early, with no further access, where {'; '.join(proof.left_out)}."
    if proof.texts:
        words += f" Assumed: text made from a size steers nothing ({', '.join(proof.texts)})."
    head = f"; {name}\n(set-logic ALL)\n(set-info :status unsat)\n"
    queries = tuple(f"{head}{script}(check-sat)\n" for script in proof.queries if keep_queries)
    return Outcome(
        name, "proved", words, seconds, queries=queries, example=_described(proof.example)
    )
