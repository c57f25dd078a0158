"""Small kernels with planted bugs, and ways to run and watch campaigns on them."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from strideproof.verify.campaign import folder

KERNELS = """
import os, random, signal, time
import numpy as np

def right(x, index, axis):
    return np.take(x, index.astype(np.int64), axis)

def clamps(x, index, axis):
    return right(x, np.maximum(index.astype(np.int64), 0), axis)

def drops_bools(x, index, axis):
    y = right(x, index, axis)
    return np.zeros_like(y) if x.dtype == bool else y

def two_bugs(x, index, axis):
    return drops_bools(x, np.maximum(index.astype(np.int64), 0), axis)

def kernel(x, index, axis):
    '''Whichever of the above the file `version` names, under one name.'''
    with open("version") as file:
        return globals()[file.read()](x, index, axis)

def always_wrong(x, index, axis):
    return np.zeros_like(right(x, index, axis))

def sometimes_wrong(x, index, axis):
    return (always_wrong if random.random() < 0.3 else right)(x, index, axis)

CALLS = []

def wrong_once(x, index, axis, calls=(5,)):
    CALLS.append(None)
    y = right(x, index, axis)
    return np.append(y, 0) if len(CALLS) in calls else y

def wrong_now_and_then(x, index, axis):
    return wrong_once(x, index, axis, range(5, 10**6, 70))

def declines(x, index, axis):
    raise NotImplementedError("not today")

def halves_only(x, index, axis):
    if x.dtype != "float16":
        raise NotImplementedError("float16 only")
    return right(x, index, axis)

def segfaults(x, index, axis):
    if x.dtype == bool:
        os.kill(os.getpid(), signal.SIGSEGV)
    return right(x, index, axis)

def hangs(x, index, axis):
    time.sleep(60 if x.dtype == bool else 0)
    return right(x, index, axis)

def hangs_late(x, index, axis):
    CALLS.append(None)
    time.sleep(10**6 if len(CALLS) > 20 else 0)
    return right(x, index, axis)

def slows_down(x, index, axis):
    '''Right, and each pause is less than three times the one before.'''
    CALLS.append(None)
    time.sleep({3: 0.7, 4: 1.5}.get(len(CALLS), 0))
    return right(x, index, axis)

def slow(x, index, axis):
    time.sleep(0.003)
    return two_bugs(x, index, axis)
"""
GBK = os.fsdecode("算子".encode("gbk"))  # a name that is not valid Unicode
SMALL = ("--op", "take", "--max-elements", "64", "--engine", "random", "--seed", "1")


def fuzz_words(function, *words, out="out"):
    target = ("--target", f"kernels.py:{function}")
    return ["fuzz", *target, *SMALL, "--out", out, "--json", *map(str, words)]


def hashes(root):
    """One entry for each different case that the campaign compared."""
    root = Path(root)
    raw = folder.read_hashes(root, folder.read_state(root))
    return {raw[at : at + 8] for at in range(0, len(raw), 8)}


def start(words, **options):
    command = [sys.executable, "-m", "strideproof", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def until(condition, patience_s=120):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.01)
    return value


def cases_done(root):
    return (
        folder.read_state(Path(root)).tally.cases if os.path.exists(f"{root}/campaign.json") else 0
    )


def running(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive
