"""Compares the prover's verdicts on generated programs with brute force. Exits 1 if one is wrong.

Run it as `python benchmarks/brute_force.py [KIND] [COUNT] [FIRST_SEED]`, where KIND is `rules`,
`theorems`, `cpp-rules` or `cpp-functions`. The prover's own spot checks on plain integers are
switched off, so that they cannot hide a wrong translation.
"""

import linecache
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path
from random import Random

from strideproof.verify.proofs import engine, suspects

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import brute_force, cpp_programs

TIMEOUT_S = 10
CHECKS = {"rules": brute_force.check_random_rule, "theorems": brute_force.check_random_theorem}
CPP_CHECKS = {
    "cpp-rules": cpp_programs.check_random_rules,
    "cpp-functions": cpp_programs.check_random_functions,
}
CPP_PROGRAMS_A_FILE = 50


def main(kind: str = "rules", count: str = "20000", first_seed: str = "0") -> int:
    engine._SPOT_CHECKS = suspects.DRAWS = 0
    warnings.simplefilter("ignore")
    verdicts: Counter[str] = Counter()
    began, search_path = time.process_time(), list(sys.path)
    step = CPP_PROGRAMS_A_FILE if kind in CPP_CHECKS else 1
    for seed in range(int(first_seed), int(first_seed) + int(count), step):
        with tempfile.TemporaryDirectory() as folder:
            try:
                if kind in CPP_CHECKS:
                    verdicts.update(CPP_CHECKS[kind](Random(seed), folder, step, TIMEOUT_S))
                else:
                    verdicts[CHECKS[kind](Random(seed), folder, TIMEOUT_S)] += 1
            except brute_force.WrongVerdict as wrong:
                verdicts["WRONG"] += 1
                print(f"seed {seed}: {wrong}", flush=True)
        sys.path[:] = search_path
        linecache.clearcache()
        if (seed + step) % 1000 == 0 or seed + step >= int(first_seed) + int(count):
            cpu_s = time.process_time() - began
            print(f"{verdicts.total()} {kind}, CPU {cpu_s:.0f} s: {dict(verdicts)}", flush=True)
    return bool(verdicts["WRONG"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
