"""Finding power: `strideproof fuzz` beside a plain Hypothesis test, on kernels with known faults.

usage: python benchmarks/bugs/run.py [INDEX] [--seconds 5] [--seeds 3] [--only NAME]... [FLAG...]

INDEX is a JSON list of {"name", "op"}; each name is a function of `faulty.py` beside it, or of
the entry's "file", and has the entry's "prefix". Both sides get the same seconds and seeds, one run
at a time. The campaign is the real command with its default settings, and is told nothing but the
op, "in_place", the entry's "flags" and each FLAG, such as --no-feedback. The baseline has only the
seven default ops.
"""

import argparse
import json
import runpy
import tempfile
from math import prod
from pathlib import Path
from statistics import median
from typing import NamedTuple

from campaigns import fuzz, plain_test

from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.ops import DEFAULT_OPS

HERE = Path(__file__).resolve().parent


class Hunt(NamedTuple):
    """`seconds` is None for a miss. `elements` counts the largest input of the smallest repro."""

    seconds: float | None
    findings: int = 0
    elements: int = 0


def by_strideproof(target: str, op: str, seconds: float, seed: int, *flags: str) -> Hunt:
    with tempfile.TemporaryDirectory() as out:
        result = fuzz(target, op, seconds, seed, out, *flags)
        repros = [read_case(entry["path"]) for entry in result["findings"]]
    if not repros:
        return Hunt(None)
    first = min(case.finding.found.get("seconds", 0.0) for case in repros)
    elements = min(max(prod(one.shape) for one in case.inputs.values()) for case in repros)
    return Hunt(first, len(repros), elements)


def by_baseline(file: Path, name: str, op: str, seconds: float, seed: int) -> Hunt:
    failed, _, took = plain_test(runpy.run_path(str(file))[name], op, seconds, seed)
    return Hunt(took if failed else None)


def times(hunts: list[Hunt]) -> str:
    return " ".join("    -" if hunt.seconds is None else f"{hunt.seconds:5.2f}" for hunt in hunts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("index", nargs="?", type=Path, default=HERE / "index.json")
    parser.add_argument("--seconds", type=float, default=5.0, help="per bug and seed")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", action="append", metavar="NAME")
    parser.add_argument("--quick", action="store_true", help="no baseline; stop at a finding")
    options, given = parser.parse_known_args()
    bugs = json.loads(options.index.read_text(encoding="utf-8"))
    bugs = [bug for bug in bugs if not options.only or bug["name"] in options.only]
    if not bugs or options.seeds < 1:
        parser.error("nothing to run; check --only and --seeds")
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    width, column = max(len(bug["name"]) for bug in bugs), max(6 * len(seeds) - 1, 11)
    print(f"Seconds to find, by seed; - is a miss at {options.seconds:g} s. Repro: elements.")
    print(f"{'':{width}}  {'baseline':>{column}}  {'strideproof':>{column}}    repro  findings")
    sides = {"baseline": [], "strideproof": []}
    for bug in bugs:
        file = (options.index.parent / bug.get("file", "faulty.py")).resolve()
        job = (file, bug["name"], bug["op"], options.seconds)
        flags = ["--in-place"] * bug.get("in_place", False) + ["--stop-after=1"] * options.quick
        flags += [*bug.get("flags", ()), *given]
        target = f"{bug.get('prefix', '')}{file}:{bug['name']}"
        compared = bug["op"] in DEFAULT_OPS and not options.quick
        theirs = [by_baseline(*job, seed) for seed in seeds if compared]
        ours = [by_strideproof(target, *job[2:], seed, *flags) for seed in seeds]
        sides["baseline"] += [theirs] * compared
        sides["strideproof"].append(ours)
        sizes = [hunt.elements for hunt in ours if hunt.findings]
        print(
            f"{bug['name']:{width}}  {times(theirs):>{column}}  {times(ours):>{column}}"
            f"  {f'{median(sizes):.0f}' if sizes else '-':>7}"
            f"  {' '.join(str(hunt.findings) for hunt in ours)}",
            flush=True,
        )
    for side, rows in sides.items():
        found = [sum(hunt.seconds is not None for hunt in run) for run in zip(*rows, strict=True)]
        soon = [
            sum((hunt.seconds or 0) <= 1 for hunt in run if hunt.seconds is not None)
            for run in zip(*rows, strict=True)
        ]
        if rows:
            print(f"{side} found {found} of {len(rows)}, and {soon} within a second")


if __name__ == "__main__":
    main()
