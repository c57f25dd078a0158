"""Hypothesis's own targeted search, on the feedback that steers a campaign.

usage: python benchmarks/bugs/targeted.py [INDEX] [--seconds 5] [--seeds 3] [--untargeted]

It draws from `strategies.cases`, and gives `hypothesis.target` how near each comparison with a
constant came to equality. A failure is a wrong result, an exception or a changed input. There is no
guard page, and the clock counts processor time.
"""

import argparse
import json
import runpy
import time
from contextlib import suppress
from math import log2
from pathlib import Path

import baseline
import hypothesis
import numpy as np

from strideproof import Domain, strategies
from strideproof.verify import compare, decisions, oracle
from strideproof.verify.targets import python_watch


def fails(function, case, log) -> bool:
    node = case.only_node
    storages = {name: one.storage().copy() for name, one in case.inputs.items()}
    args = [case.inputs[name].view_of(storages[name]) for name in node.args]
    try:
        with python_watch.watching(log):
            got = {node.out: np.asarray(function(*args, **node.attrs))}
    except Exception:
        return True
    expected = oracle.evaluate(case)
    return bool(
        any(
            storages[name].tobytes() != one.storage().tobytes() for name, one in case.inputs.items()
        )
        or compare.wrong_form(expected, got)
        or compare.first_difference(expected, got, compare.DERIVED_BOUND, {})
    )


def hunt(function, op: str, seconds: float, seed: int, targeted: bool) -> bool:
    end, found = time.process_time() + seconds, []

    @hypothesis.settings(
        max_examples=500,  # it starts to climb once half of these have run
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.cases(op, domain=Domain(graphs=False)))
    def test(case):
        if found or time.process_time() > end:
            raise baseline.TimeUp
        found.extend([case] * fails(function, case, log := decisions.DecisionLog()))
        for place, ways, left, right in log.values() if targeted else ():
            if ways in (decisions.LESS, decisions.EQUAL, decisions.GREATER) and right > 2:
                hypothesis.target(-log2(1 + abs(left - right)), label=str(place))

    with suppress(baseline.TimeUp):
        for turn in range(10**6):
            hypothesis.seed(seed << 20 | turn)(test)()
    return bool(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", nargs="?", type=Path, default=Path(__file__).parent / "index.json")
    parser.add_argument("--seconds", type=float, default=5.0, help="per bug and seed")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--untargeted", action="store_true")
    options = parser.parse_args()
    bugs = json.loads(options.index.read_text(encoding="utf-8"))
    functions = runpy.run_path(str(options.index.parent / "faulty.py"))
    for seed in range(options.seeds):
        missed = [
            bug["name"]
            for bug in bugs
            if not hunt(
                functions[bug["name"]], bug["op"], options.seconds, seed, not options.untargeted
            )
        ]
        print(f"seed {seed}: {len(bugs) - len(missed)} of {len(bugs)}; missed", *missed, flush=True)


if __name__ == "__main__":
    main()
