"""Proofs of the kernels in `triton_proved.py`, of their slips and of their mutants.

Loading a kernel patches Triton for good, so this runs as a script: `verdicts`, or `mutants FIRST
COUNT`. It prints a line of JSON for each proof.
"""

import ast
import json
import random
import sys
import tempfile
from pathlib import Path

from strideproof.verify import config
from strideproof.verify.triton_proof import kernel_theorem

SOURCE, _, _TABLE = Path(__file__).with_name("triton_proved.py").read_text().partition("PROVED = ")
PROVED = ast.literal_eval(_TABLE)
RUNS = 150
_OPERATORS = [ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod]
_TESTS = [ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.NotEq]


def theorem(folder, source, name, limits, **narrowed):
    path = Path(folder, f"kernels{len(list(Path(folder).iterdir()))}.py")
    path.write_text(source)
    op, rank, _ = PROVED[name]
    loaded = config.load(None, narrowed, op)
    return kernel_theorem(f"triton:{path}:{name}", loaded, rank, False, limits)


def verdicts(folder):
    for name, (_, _, slips) in PROVED.items():
        for old, new in [("", ""), *slips]:
            assert old in SOURCE
            narrowed = {"index_ranks": [1, 2][: 1 + (name == "points")], "negative_axes": False}
            one = theorem(folder, SOURCE.replace(old, new, 1), name, {}, **narrowed)
            outcome = one.prover(120, False)
            yield {"name": name, "slip": old, "status": outcome.status, "reason": outcome.reason}


def _mutate(choose, function):
    nodes = [one for statement in function.body for one in ast.walk(statement)]
    names = [one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load)]
    names = [name for name in names if name not in ("tl", "torch", "triton", "math", "np")]
    while True:
        node = choose.choice(nodes)
        if isinstance(node, ast.BinOp):
            node.op = (
                ast.BitOr() if isinstance(node.op, ast.BitAnd) else choose.choice(_OPERATORS)()
            )
        elif isinstance(node, ast.Compare):
            node.ops = [choose.choice(_TESTS)()]
        elif isinstance(node, ast.Constant) and type(node.value) is int:
            node.value += choose.choice((-1, 1))
        elif isinstance(node, ast.Name) and node.id in names and choose.random() < 0.3:
            node.id = choose.choice(names)
        elif isinstance(node, ast.Attribute) and node.attr == "int64":
            node.attr = choose.choice(("int8", "uint8", "int32"))
        elif isinstance(node, ast.Attribute) and node.attr in ("contiguous", "clone", "long"):
            node.attr = choose.choice(("detach", "clone", "contiguous"))
        else:
            continue
        return


def mutant(seed):
    """One of the functions, with a change or two to it or to its kernel."""
    choose, tree = random.Random(seed), ast.parse(SOURCE)
    name = choose.choice(list(PROVED))
    at = next(at for at, one in enumerate(tree.body) if getattr(one, "name", "") == name)
    for _ in range(choose.choice((1, 1, 2))):
        _mutate(choose, tree.body[at - (choose.random() < 0.75)])
    return name, ast.unparse(tree), choose.choice((3, 6, 20, 300))


def mutants(folder, first, count):
    """The prover gets no help from running drawn cases. What it proves is then run on many."""
    from strideproof.verify.proofs.symbolic.solver import OutOfTime
    from strideproof.verify.proofs.triton import prover
    from strideproof.verify.proofs.triton.forms import call_forms

    for seed in range(first, first + count):
        name, source, most = mutant(seed)
        narrowed = {"index_ranks": [1, 2][name == "points" :][:1], "negative_axes": False}
        limits = {"max_size": most, "max_elements": 5000}
        _, subject, scope, _ = theorem(folder, source, name, limits, **narrowed).prover.args
        proof, status = prover.KernelProof(subject, scope, 20), "unknown"
        try:
            proof.prove(list(call_forms(scope)))
            status = "unknown" if proof.doubts else "proved" if proof.proved else "no launch"
        except prover.KernelRefuted:
            status = "refuted"
        except OutOfTime:
            pass
        cases = proof.drawn(RUNS, 600) if status in ("proved", "no launch") else ()
        runs = (subject.run(case, False) for case in cases if scope.admits(case))
        failures = (run.failure for run in runs if run and run.failure)
        wrong = next((text for kind, text in failures if kind == "out_of_bounds"), None)
        doubt = next(iter(proof.doubts), None)
        yield {"seed": seed, "name": name, "status": status, "wrong": wrong, "doubt": doubt}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        job = {"verdicts": verdicts, "mutants": mutants}[sys.argv[1]]
        for line in job(scratch, *map(int, sys.argv[2:])):
            print(json.dumps(line), flush=True)
