"""How soon a plain campaign finds an offset of 32 bits, and with how much memory.

    python benchmarks/huge.py [--only scatter] [--offsets right unsigned] [--seed 1] [--time 30]

Seconds are on the wall, from the command's start to its end with the finding minimized, so they
include builds. Memory is the peak of the proportional set size, summed over all its processes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import huge_faults as faults

KERNELS = {
    "native gather": faults.native_gather,
    "native gather, result": partial(faults.native_gather, at="y"),
    "native scatter, kernel copies": faults.native_scatter,
    "native scatter, x.copy()": partial(faults.native_scatter, copy="y = x.copy()"),
    "native scatter, in place": partial(faults.native_scatter, copy="y = x"),
    "native scatter, updates": partial(faults.native_scatter, at="updates"),
    "triton gather": partial(faults.triton_kernel, name="embedding"),
    "triton scatter, x.clone()": partial(faults.triton_kernel, name="index_add"),
    "triton scatter, in place": partial(faults.triton_kernel, name="write_cache"),
}


def tree_bytes(pid: int) -> int:
    total = 0
    with suppress(OSError, IndexError):
        total = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) << 10
        for task in Path(f"/proc/{pid}/task").iterdir():
            total += sum(tree_bytes(int(one)) for one in (task / "children").read_text().split())
    return total


def campaign(words: list[str], folder: Path, seed: int, time_s: int) -> str:
    command = [sys.executable, "-m", "strideproof", "fuzz", *words, "--json", "--jobs", "1"]
    command += ["--seed", str(seed), "--time", str(time_s), "--stop-after", "1", "--out", "out"]
    began, peak_bytes = time.monotonic(), 0
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=subprocess.DEVNULL)
        while child.poll() is None:
            peak_bytes = max(peak_bytes, tree_bytes(child.pid))
            time.sleep(0.1)
        log.seek(0)
        findings = json.load(log)["findings"]
    found = ", ".join(f"{one['kind']} at {one['site']}" for one in findings) or "nothing"
    return f"{time.monotonic() - began:>6.1f} s{peak_bytes >> 20:>6} MiB  {found}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="only the kernels whose name holds this text")
    parser.add_argument("--offsets", nargs="+", choices=faults.OFFSETS, default=faults.OFFSETS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time", type=int, default=30)
    options = parser.parse_args()
    for name in (name for name in KERNELS if options.only in name):
        for how in options.offsets:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "kernel")
                line = campaign(
                    KERNELS[name](folder, how).words, folder, options.seed, options.time
                )
            print(f"{name:<32}{how:<16}{line}", flush=True)


if __name__ == "__main__":
    main()
