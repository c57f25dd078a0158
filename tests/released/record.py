"""Records `project/`'s stored folders and `recorded/` with the strideproof that is importable.

They were made once, by commit 96deb3e. Never record them again to make a test pass.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import interface

from strideproof import read_case

HERE = Path(__file__).parent
PROJECT = HERE / "project"
TAKE = "--target kernel.py:take --op take"
SMALL = "--max-elements 2000 --seed 1"
MODEL = "--target simd --fault simd_no_repack --ops gather_elements"
COMMANDS = [
    "check cases/sums.json cases/symbols.json cases/bad_index.json",
    f"check cases/negative.json cases/sums.json {TAKE}",
    f"replay corpus {TAKE}",
    "replay cases",
    "check cases/machine.json --fault tile_burst_count --fault F1",
    f"minimize cases/negative.json {TAKE} --out small.json",
    f"fuzz --target kernel.py:mended --op take --cases 20 --engine random {SMALL} --out clean",
    f"fuzz {TAKE} --stop-after 1 {SMALL} --out faulty",
    "report finished",
    "corpus list corpus",
    "corpus add fresh finished --known TICKET-2",
    "corpus prune corpus --dry-run",
    "prove T1 magic-host",
    "prove --list",
    "prove theorems.py",
    "prove --classifier rules.py:touching --rank 2",
    "prove --classifier rules.py:apart --rank 3",
    "prove --case cases/sums.json",
    "layout --shape 2,2 --strides 1,1",
    "layout --shape 2,3,4 --strides 8,0,1 --allow-zero-stride",
    "faults",
    "import table.csv --out imported",
    "export cases/sums.json --to numpy --out repro.py",
    "export cases/sums.json --to pytest --out test_repro.py",
    "export cases/sums.json --to bin --out repro",
    "export cases/positive.json --to ttk --out row.csv",
]


def start(command, folder=PROJECT):
    words = [sys.executable, "-m", "strideproof", *command.split()]
    return subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True)


def run(command, folder=PROJECT):
    process = start(command, folder)
    return process.communicate()[0], process.returncode


def cut_short(options, out, how):
    process = start(f"fuzz {options} {SMALL} --cases 1000000 --out {out}")
    state = PROJECT / out / "campaign.json"
    while not list(state.parent.glob("findings/*.json")):
        time.sleep(0.01)
    while not json.loads(state.read_text())["tally"]["cases"]:
        time.sleep(0.01)
    process.send_signal(how)
    process.communicate()


def store_folders():
    for name in ("corpus", "finished", "interrupted", "killed"):
        shutil.rmtree(PROJECT / name, ignore_errors=True)
    for bug, mark in (("take", "--known TICKET-1"), ("take_flat", "--known TICKET-0")):
        with tempfile.TemporaryDirectory() as out:
            run(f"fuzz --target kernel.py:{bug} --op take --stop-after 1 {SMALL} --out {out}")
            run(f"corpus add corpus {out} {mark}")
    run("corpus add corpus cases/positive.json")
    targets = f"--target kernel.py:take_bytes {TAKE} --target kernel.py:take_flat"
    run(f"fuzz {targets} --corpus corpus --cases 60 {SMALL} --out finished")
    cut_short(MODEL, "interrupted", signal.SIGINT)
    cut_short(TAKE, "killed", signal.SIGKILL)
    for pattern in (".lock", "report.html", "junit.xml", "summary.md"):
        for path in PROJECT.glob(f"*/{pattern}"):
            path.unlink()


def answers():
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            out, status = run(f"{command} --json", shutil.copytree(PROJECT, f"{scratch}/project"))
        yield command, {"status": status, "keys": sorted(interface.keys(json.loads(out)))}


def save(name, entries):
    rows = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries]
    (HERE / "recorded" / f"{name}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    store_folders()
    (HERE / "recorded").mkdir(exist_ok=True)
    flags = interface.flags(lambda command: run(f"{command} --help")[0])
    (HERE / "recorded" / "flags.txt").write_text("\n".join(flags) + "\n")
    save("names", ((name, interface.describe(name)) for name in interface.exported()))
    save("commands", answers())
    cases = sorted(path for path in PROJECT.rglob("*.json") if path.name != "campaign.json")
    save("digests", ((str(p.relative_to(PROJECT)), read_case(p).digest().hex()) for p in cases))
