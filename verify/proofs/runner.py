"""Proves many theorems, each in a process of its own: so in parallel, and stoppable."""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from strideproof.models.ir.casefile import write_case
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.process.child import Child, ready, stop
from strideproof.verify.proofs.engine import prove, scope_of
from strideproof.verify.proofs.theorem import Outcome, Theorem

_GRACE_S = 3.0  # for a proof to notice its own deadline, and say where it was


def _work(theorem: Theorem, timeout_s: float, keep_queries: bool, results: Connection) -> None:
    # A rule's prints would come once for each replay.
    with open(os.devnull, "w") as sys.stdout:
        os.dup2(sys.stdout.fileno(), 1)
        results.send(prove(theorem, timeout_s, keep_queries))


def prove_all(
    theorems: Sequence[Theorem], timeout_s: float, jobs: int, keep_queries: bool = False
) -> Iterator[Outcome]:
    """Outcomes in the order in which they are reached."""
    waiting = list(reversed(theorems))
    running: dict[Child, tuple[Theorem, float]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                one = waiting.pop()  # users' theorems do not pickle, hence the fork
                child = Child.fork(partial(_work, one, timeout_s, keep_queries))
                running[child] = one, time.monotonic()
            answered = ready(running, 0.25)
            for child, (one, started) in list(running.items()):
                seconds = time.monotonic() - started
                if child in answered:
                    outcome, why = child.receive(), "the process that ran the proof died"
                elif seconds > timeout_s + _GRACE_S:
                    outcome, why = None, f"no answer in {timeout_s:g} s"
                else:
                    continue
                stop([child], grace_s=0)
                del running[child]
                if not isinstance(outcome, Outcome):
                    outcome = Outcome(
                        one.name, "unknown", scope_of(one), seconds, one.expected, why
                    )
                yield outcome
    finally:
        stop(running, grace_s=0)


def _stem(outcome: Outcome) -> str:
    return re.sub(r"[^\w-]+", "_", outcome.name)[:100]


def write_queries(outcome: Outcome, folder: Path) -> None:
    """One file a query, replacing those of an earlier run. Each states the answer it should get."""
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob(f"{_stem(outcome)}.[0-9][0-9][0-9]*.smt2"):
        stale.unlink()
    for number, query in enumerate(outcome.queries, 1):
        write_atomic(folder / f"{_stem(outcome)}.{number:03}.smt2", query)


def write_counterexample(outcome: Outcome, folder: Path) -> Path | None:
    if outcome.case is None:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{_stem(outcome)}.json"
    title = f"Counterexample to {outcome.name}"
    write_case(replace(outcome.case, title=outcome.case.title or title), path)
    return path
