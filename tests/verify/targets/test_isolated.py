"""The supervised runner: each way that foreign code fails is a finding, and the batch goes on."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from strideproof.models.ir.casefile import write_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import Finding
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.check import judge
from strideproof.verify.targets.call_context import off_the_clock
from strideproof.verify.targets.resolve import callable_spec, open_target
from support.cases import index, single, tensor, view

FAULTS = [
    "none", "past_end", "before_start", "write_before", "change_input", "abort", "exit", "raise",
    "raise_elsewhere", "sys_exit", "finding", "long_finding", "decline", "none_returned", "list",
    "shape", "dtype", "masked_gap", "bad_setup", "stall", "slow_compile", "stalled_compile",
    "in_thread",
]  # fmt: skip


def beside(x, step):
    """The element `step` places beyond either end of a packed array."""
    edge = x[-1:] if step > 0 else x[:1]
    return as_strided(edge, (2,), (step * x.itemsize,))[1:]


def take(x, index, axis):
    """Right, unless the length of `index` names a fault."""
    y = np.take(x, index, axis)
    match FAULTS[len(index) - 1]:
        case "past_end":
            beside(x, 1).copy()
        case "before_start":
            beside(x, -1).copy()
        case "write_before":
            beside(x, -2)[0] = 1
        case "change_input":
            index[1] += 1
        case "in_thread":
            libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
            libc.pthread_create(ctypes.byref(thread), None, libc.strlen, None)
            libc.pthread_join(thread, None)
        case "abort":
            os.abort()
        case "exit":
            os._exit(3)
        case "raise":
            np.take(x, [len(x)])
        case "raise_elsewhere":
            np.take(x, [-len(x) - 1])
        case "sys_exit":
            sys.exit(0)
        case "finding":
            raise Finding("race", "threads 1 and 2", "k.cpp:7")
        case "long_finding":
            raise Finding("unwritten", "\U0001f4a5" * 10_000, "y")
        case "decline":
            raise NotImplementedError("rank 1 only")
        case "none_returned":
            return None
        case "list":
            return y.tolist()
        case "shape":
            return y[:1]
        case "dtype":
            return y.astype(np.float64)
        case "masked_gap":
            return y + 0 * x.base[1]
        case "bad_setup":
            raise InputError("no compiler; install one")
        case "stall":
            time.sleep(600)
        case "slow_compile":
            with off_the_clock():
                time.sleep(0.8)
        case "stalled_compile":
            with off_the_clock(0.5):
                time.sleep(600)
    return y


def case(fault, length=3):
    x = view([1, 7, 2], [2], [2]) if fault == "masked_gap" else tensor(range(1, length + 1))
    return single("take", x, index([0] * (FAULTS.index(fault) + 1)))


def results(target, *cases):
    return [verdict.results[0] for verdict in judge(cases, [target])]


@pytest.fixture(scope="module")
def target():
    with closing(open_target(callable_spec(take, "take"))) as opened:
        yield opened


@pytest.fixture(scope="module")
def impatient():
    with closing(open_target(callable_spec(take, "take", timeout_s=0.4))) as opened:
        yield opened


@pytest.mark.parametrize(
    ("fault", "kind", "site", "words"),
    [
        ("past_end", "crash", "SIGSEGV at test_isolated.py", "past the end"),
        ("before_start", "crash", "SIGSEGV at test_isolated.py", "before the start"),
        ("write_before", "out_of_bounds", "write beside x", "position -2 of a0"),
        ("change_input", "input_modified", "index", "a1 at storage position 1"),
        ("in_thread", "crash", "SIGSEGV at test_isolated.py", "in take"),
        ("abort", "crash", "SIGABRT at test_isolated.py", "in take"),
        ("exit", "crash", "exit status 3", "exit status 3"),
        ("raise", "crash", "IndexError at test_isolated.py", "out of bounds"),
        ("sys_exit", "crash", "SystemExit", "SystemExit"),
        ("finding", "race", "k.cpp:7", "threads 1 and 2"),
        ("long_finding", "unwritten", "y", "\U0001f4a5..."),
        ("none_returned", "mismatch", "return type", "returned None"),
        ("list", "mismatch", "return type", "returned a list"),
        ("shape", "mismatch", "shape", "float32 [1]"),
        ("dtype", "mismatch", "dtype", "float64"),
        ("masked_gap", "mismatch", "", "is nan"),
    ],
)
def test_a_fault_is_a_finding_for_its_own_case_only(target, fault, kind, site, words):
    before, failed, after = results(target, case("none"), case(fault), case("none"))
    assert (before.status, failed.kind, after.status) == ("pass", kind, "pass")
    assert failed.site.startswith(site)
    assert words in failed.message


def test_one_bug_has_one_site_and_two_bugs_have_two(target):
    small, large, other = results(
        target, case("raise", 3), case("raise", 5000), case("raise_elsewhere")
    )
    assert small.message != large.message
    assert small.signature == large.signature != other.signature


@pytest.mark.parametrize("length", [1, 1024, 1025, 3_000_000])
def test_guards_touch_storage_of_any_size(target, length):
    x = Tensor.filled("float32", [length], Fill(1, 0, 1))
    cases = [single("take", x, index([0] * count)) for count in (1, 2, 3)]
    assert [result.kind for result in results(target, *cases)] == [None, "crash", "crash"]


def test_not_implemented_declines(target):
    (result,) = results(target, case("decline"))
    assert (result.status, result.reason) == ("declined", "rank 1 only")


def test_a_broken_setup_is_the_users_to_fix(target):
    with pytest.raises(InputError, match="no compiler"):
        results(target, case("bad_setup"), case("none"))
    assert results(target, case("none"))[0].status == "pass"


def test_a_stall_is_a_hang_and_a_compile_has_its_own_limit(impatient):
    stall, slow, stalled = results(
        impatient, case("stall"), case("slow_compile"), case("stalled_compile")
    )
    assert (stall.kind, stall.site, slow.status) == ("hang", "timeout", "pass")
    assert "test_isolated.py" in stall.message
    assert (stalled.kind, stalled.site) == ("hang", "compile")


def test_a_batch_may_be_given_up(target):
    assert next(target.run([case("none"), case("stall"), case("none")]))
    assert [r.status for r in results(target, case("none"), case("decline"))] == [
        "pass",
        "declined",
    ]


def test_a_search_takes_sides_by_turns_but_a_lone_case_gets_both():
    spec = callable_spec(take, "take")
    with closing(open_target(spec, searching=True)) as target:
        for fault in ("past_end", "before_start"):
            statuses = [result.status for result in results(target, *[case(fault)] * 4)]
            assert sorted(statuses) == ["fail", "fail", "pass", "pass"]
            assert [results(target, case(fault))[0].status for _ in range(2)] == ["fail", "fail"]


def test_inputs_are_real_views_of_the_cases_storage():
    def report(x, index, axis):
        offset = (x.ctypes.data - x.base.ctypes.data) // 4
        raise NotImplementedError(f"{x.strides} {offset} {x.base.tolist()}")

    x = view([1, 2, 3, 4], [2, 2], [-2, 0], offset=3)
    with closing(open_target(callable_spec(report, "take"))) as target:
        (result,) = results(target, single("take", x, index([0])))
    assert result.reason == "(-8, 0) 3 [1.0, 2.0, 3.0, 4.0]"


def test_a_tensor_that_cases_share_is_whole_for_each():
    def spoils(x, index, axis):
        y = np.take(x, index, axis)
        x[0] += len(index) == 1
        return y

    x = tensor([1, 2])
    with closing(open_target(callable_spec(spoils, "take"), searching=True)) as target:
        first, second = results(target, *(single("take", x, index(at)) for at in ([0], [0, 1])))
    assert (first.kind, second.status) == ("input_modified", "pass")


def test_a_closure_that_cannot_be_pickled_still_runs_isolated():
    library = ctypes.CDLL(None)

    def closure(x, index, axis):
        return library.abort() if len(index) == 2 else np.take(x, index, axis)

    with closing(open_target(callable_spec(closure, "take"))) as target:
        found = results(target, case("past_end"), case("none"))
    assert [result.kind for result in found] == ["crash", None]


STALLING_TARGET = """
import os, subprocess, sys, time
def take(x, index, axis):
    child = subprocess.Popen(["sleep", "600"])
    print(os.getppid(), os.getpid(), child.pid, flush=True)
    time.sleep(600)
"""
NOISY_TARGET = """
import ctypes, os, numpy
print("at import")
def take(x, index, axis):
    print("from python")
    os.write(1, b"from a library")
    return numpy.take(x, index, axis)
"""


def check_command(tmp_path, source):
    (tmp_path / "k.py").write_text(source)
    write_case(case("none"), tmp_path / "case.json")
    options = ["--target", f"{tmp_path}/k.py:take", "--op", "take", "--json"]
    return [sys.executable, "-m", "strideproof", "check", str(tmp_path / "case.json"), *options]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nothing_outlives_a_killed_parent(tmp_path):
    with subprocess.Popen(check_command(tmp_path, STALLING_TARGET), stderr=subprocess.PIPE) as cli:
        pids = [int(word) for word in cli.stderr.readline().split()]
        assert len(pids) == 3 and all(map(is_running, pids))
        cli.send_signal(signal.SIGKILL)
        cli.stderr.read()  # ends when the last process that holds it does
    for _ in range(500):
        if not any(map(is_running, pids)):
            return
        time.sleep(0.02)
    pytest.fail(f"still running: {list(filter(is_running, pids))}")


def test_what_a_target_prints_stays_out_of_json(tmp_path):
    done = subprocess.run(check_command(tmp_path, NOISY_TARGET), capture_output=True, text=True)
    assert {result["status"] for result in json.loads(done.stdout)["results"]} == {"pass"}
    assert all(words in done.stderr for words in ("at import", "from python", "from a library"))


def test_a_change_to_a_large_input_is_placed(target):
    x = Tensor.filled("float32", [3_000_000], Fill(1, 0, 1))
    (result,) = results(target, single("take", x, index([0] * (FAULTS.index("write_before") + 1))))
    assert (result.kind, "position -2 of a0" in result.message) == ("out_of_bounds", True)
