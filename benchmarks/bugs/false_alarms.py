"""False alarms: campaigns on correct kernels, which must find nothing. Exits 1 if one does.

usage: python benchmarks/bugs/false_alarms.py [--newer-ops] [--minutes 10] [--seed 0] [--out DIR]

The minutes are shared by the seven functions of `correct.py`. The six of `reordered.py` then
get as long each. With `--newer-ops` they are shared by the nine of `newer_ops/correct.py`.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from campaigns import fuzz

from strideproof.models.ir.ops import DEFAULT_OPS

HERE = Path(__file__).resolve().parent
KERNELS = [("correct.py", op, op) for op in DEFAULT_OPS] + [
    ("reordered.py", f"{op}_{way}", op)
    for op in ("scatter_elements", "index_put", "segment_sum")
    for way in ("shuffled", "narrow")
]
_WRITING = ("paged_scatter", "index_reduce", "masked_scatter")
NEWER = [("newer_ops/correct.py", f"{op}_", op) for op in _WRITING] + [
    ("newer_ops/correct.py", op, op)
    for op in (*_WRITING, "paged_read", "embedding_bag", "repeat_interleave")
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keep the campaigns here")
    parser.add_argument("--newer-ops", action="store_true")
    options = parser.parse_args()
    kernels, sharers = (NEWER, NEWER) if options.newer_ops else (KERNELS, DEFAULT_OPS)
    seconds, alarms = round(60 * options.minutes / len(sharers), 1), 0
    with tempfile.TemporaryDirectory() as scratch:
        for file, name, op in kernels:
            out = (options.out or Path(scratch)).resolve() / name
            out.mkdir(parents=True, exist_ok=True)
            flags = ["--in-place"] * name.endswith("_")
            result = fuzz(f"{HERE / file}:{name}", op, seconds, options.seed, str(out), *flags)
            found = len(result["findings"])
            alarms += found
            print(f"{name:26}{result['cases']:9,} cases{found:3} findings", flush=True)
    sys.exit(1 if alarms else 0)


if __name__ == "__main__":
    main()
