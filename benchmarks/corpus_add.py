"""How `corpus add` scales: 1,000 cases against 100, into an empty corpus and into a full one.

python benchmarks/corpus_add.py

It runs in this process and counts CPU time, so start-up does not flatter the ratio.
"""

import io
import sys
import tempfile
import time
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from statistics import median

from strideproof.models.ir.casefile import write_case
from strideproof.strategies import stream
from strideproof.strategies.domain import Domain
from strideproof.verify.cli.corpus import add

MOST_RATIO = 12


def cpu_s(corpus: Path, given: list[Path]) -> float:
    began = time.process_time()
    with redirect_stdout(io.StringIO()):
        add(corpus, given)
    return time.process_time() - began


def main() -> int:
    drawn = stream.cases(stream.Source(0, Domain(max_elements=64), engine="random"))
    with tempfile.TemporaryDirectory() as scratch:
        given = [Path(scratch, f"{at}.json") for at in range(1000)]
        for path, case in zip(given, islice(drawn, len(given)), strict=True):
            write_case(case, path)
        hundreds = [given[at::10] for at in range(10)]
        ratios = []
        for name in ("empty", "full"):  # the second time, each corpus holds its cases already
            pairs = [
                (cpu_s(Path(scratch, f"few{n}"), few), cpu_s(Path(scratch, f"all{n}"), given))
                for n, few in enumerate(hundreds)
            ]
            small_s, large_s = map(median, zip(*pairs, strict=True))
            ratios.append(large_s / small_s)
            print(f"{name}: {small_s:.3f} s for 100, {large_s:.3f} s for 1,000: {ratios[-1]:.1f}x")
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
