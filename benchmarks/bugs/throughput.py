"""Speed: distinct cases compared per second on the correct kernels, beside the baseline.

usage: python benchmarks/bugs/throughput.py [--seconds 10] [--seed 0] [FUZZ_FLAG...]

Ours includes the subprocess, the guard pages and the large cases. The baseline's cases all
count as distinct, which flatters it.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

import correct
from campaigns import fuzz, plain_test

from strideproof.models.ir.ops import DEFAULT_OPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--seconds", type=float, default=10.0, help="per op and side")
    parser.add_argument("--seed", type=int, default=0)
    options, flags = parser.parse_known_args()
    print(f"{'distinct cases/s':18}{'baseline':>9}{'strideproof':>13}{'ratio':>7}")
    ratios = []
    for op in DEFAULT_OPS:
        _, ran, took = plain_test(getattr(correct, op), op, options.seconds, options.seed)
        theirs = ran / took
        with tempfile.TemporaryDirectory() as out:
            target = f"{Path(correct.__file__).resolve()}:{op}"
            result = fuzz(target, op, options.seconds, options.seed, out, *flags)
        ours = result["distinct"] / result["seconds"]
        ratios.append(ours / theirs)
        print(f"{op:18}{theirs:9.0f}{ours:13.0f}{ratios[-1]:6.1f}x", flush=True)
    print(f"{'geometric mean':40}{geometric_mean(ratios):6.1f}x")


if __name__ == "__main__":
    main()
