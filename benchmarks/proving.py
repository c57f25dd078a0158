"""Times the theorem library and users' rules, beside Z3 on the direct nonlinear query.

Run it as `python benchmarks/proving.py [PART...]`, of `library`, `python`, `cpp`, `triton` and
`direct`. Times are those of whole commands, start-up included.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import z3

RULES = Path(__file__).parents[1] / "examples" / "proofs" / "rule.py"
CPP_RULES = Path(__file__).parents[1] / "tests" / "support" / "rules.cpp"
KERNELS = Path(__file__).parents[1] / "examples" / "triton" / "kernels.py"
WRAPPERS = {
    "embedding": (["--op", "embedding"], (2,)),
    "index_add": (["--op", "index_add"], (1, 2, 3)),
    "write_cache": (["--op", "paged_scatter", "--in-place"], (2, 3)),
}
SLIPS = {
    "an unmasked tail": ("value, mask=live)", "value)"),
    "an ignored stride": ("cols * col_stride", "cols"),
    "a 32-bit product": ("program_id(0).to(tl.int64)", "program_id(0)"),
}
RANK = 8
DIRECT_LIMIT_S = 20


def timed(label: str, *words: str) -> None:
    def children_cpu_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, cpu_before = time.monotonic(), children_cpu_s()
    command = [sys.executable, "-m", "strideproof", "prove", "--json", *words]
    ran = subprocess.run(command, capture_output=True, check=False)
    wall_s, cpu_s = time.monotonic() - began, children_cpu_s() - cpu_before
    verdicts = dict(Counter(result["status"] for result in json.loads(ran.stdout)["results"]))
    print(f"{label}: {wall_s:.2f} s, CPU {cpu_s:.2f} s, exit {ran.returncode}, {verdicts}")


def direct() -> None:
    """The same theorem as the mended rule's, with true products."""
    solver, last, apart, difference = z3.Solver(), 0, [], 0
    for d in range(RANK):
        size, stride, a, b = z3.Ints(f"size{d} stride{d} a{d} b{d}")
        solver.add(stride >= 0, a >= 0, a < size, b >= 0, b < size)
        solver.add(z3.Or(size == 1, stride == 0, stride > last))
        last, difference = last + (size - 1) * stride, difference + (a - b) * stride
        apart.append(z3.And(stride != 0, a != b))
    solver.add(difference == 0, z3.Or(apart))
    solver.set(timeout=1000 * DIRECT_LIMIT_S)
    began = time.process_time()
    answer = solver.check()
    print(f"direct query, rank {RANK}: CPU {time.process_time() - began:.2f} s, {answer}")


def python_rules() -> None:
    for rule in ("mended", "accepts"):
        timed(f"{rule}, rank {RANK}", "--classifier", f"{RULES}:{rule}", "--rank", str(RANK))


def cpp() -> None:
    for rule in re.findall(r"bool (\w+)\(const (?:Dims&|int64_t\*) shape", CPP_RULES.read_text()):
        name = "layout::" * (rule == "multiples") + rule
        timed(f"{name} in C++, rank 4", "--classifier", f"{CPP_RULES}:{name}", "--rank", "4")
    timed("the SIMT gather", str(RULES.with_name("simt_gather.py")))


def triton() -> None:
    for name, (flags, ranks) in WRAPPERS.items():
        for rank in map(str, ranks):
            target = f"triton:{KERNELS}:{name}"
            timed(f"{name}, rank {rank}", "--target", target, *flags, "--rank", rank)
    for slip, change in SLIPS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "slip.py").write_text(KERNELS.read_text().replace(*change, 1))
            flags = ["--target", f"triton:{folder}/slip.py:embedding", "--op", "embedding"]
            timed(f"embedding with {slip}", *flags, "--rank", "2", "--out", folder)
            for case in Path(folder).glob("*.json"):
                command = [sys.executable, "-m", "strideproof", "check", str(case), *flags]
                status = subprocess.run(command, capture_output=True, check=False).returncode
                print(f"  check of its case: exit {status}")


PARTS = {
    "library": lambda: timed("library, 2 jobs", "--jobs", "2"),
    "python": python_rules,
    "cpp": cpp,
    "triton": triton,
    "direct": direct,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
