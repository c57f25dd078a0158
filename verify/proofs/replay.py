"""Runs a theorem on plain integers: to confirm a counterexample, and to make it small."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

from strideproof.verify.proofs.limit import Overrun, cpu_limit
from strideproof.verify.proofs.proof import ConcreteProof, Excluded, Violated
from strideproof.verify.proofs.symbolic.path import UndefinedBehaviour
from strideproof.verify.proofs.theorem import Body, Parameters

MAX_SHRINK_RUNS = 6000
MAX_REPLAY_CPU_S = 1.0


@dataclass(frozen=True, slots=True)
class PlainRun:
    """`violated` is the claim that failed and `error` what was raised, if either happened.

    `completed` says that the values met every assumption and at least one claim was checked.
    """

    parameters: Parameters
    values: Mapping[str, int]
    shown: Mapping[str, Any]
    completed: bool
    violated: str | None
    error: str | None


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bool | str) or value is None:
        return value
    return int(value) if isinstance(value, Integral) else str(value)


def replay(body: Body, parameters: Parameters, values: Mapping[str, int]) -> PlainRun:
    proof = ConcreteProof(values)
    completed, violated, error = False, None, None
    try:
        with cpu_limit(MAX_REPLAY_CPU_S):
            body(proof, **parameters)
        completed = proof.claims > 0
    except Excluded:
        pass
    except (Violated, UndefinedBehaviour) as claim:
        violated = str(claim)
    except (Exception, SystemExit, Overrun) as raised:
        error = type(raised).__name__
    shown = {name: _plain(value) for name, value in {**parameters, **proof.shown}.items()}
    return PlainRun(parameters, proof.values, shown, completed, violated, error)


def _nearer_zero(value: int) -> Iterator[int]:
    sign = 1 if value > 0 else -1
    yield from (sign * k for k in range(min(abs(value), 4)))
    for bits in reversed(range(abs(value).bit_length() - 1)):
        yield value - (sign << bits)


def _candidates(values: Mapping[str, int]) -> Iterator[list[dict[str, int]]]:
    """Groups of changes, the boldest of each group first."""
    for name in values:
        yield [{name: smaller} for smaller in _nearer_zero(values[name])]
    names = [name for name, value in values.items() if value > 0]
    yield [{name: (values[name] + 1) // 2 for name in names if values[name] > 2}]
    for a, b in combinations(names, 2):  # a size with its coordinate, a stride with its multiple
        step = min(values[a], values[b])
        yield [
            *(
                {a: values[a] - by, b: values[b] - by}
                for by in (step, step - 1, step // 2, 1)
                if by
            ),
            {a: values[a] // 2, b: values[b] // 2},
        ]


def shrink(body: Body, start: PlainRun, deadline: float) -> PlainRun:
    """Move values towards 0 for as long as the run goes wrong in the same way."""
    best, runs, improved = start, 0, True
    while improved:
        improved = False
        for group in _candidates(best.values):
            for change in group:
                values = {**best.values, **change}
                if sum(map(abs, values.values())) >= sum(map(abs, best.values.values())):
                    continue
                runs += 1
                if runs > MAX_SHRINK_RUNS or time.monotonic() > deadline:
                    return best
                run = replay(body, best.parameters, values)
                if run.error == Overrun.__name__:
                    return best
                if (run.violated, run.error) == (start.violated, start.error):
                    best, improved = run, True
                    break
    return best
