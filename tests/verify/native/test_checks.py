"""What the runtime reports, where, and what it leaves alone."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest

from strideproof import native
from strideproof.verify.native import toolchain
from support.native import Modes, finding

X = np.arange(4, dtype=np.int32)
X.flags.writeable = False


@pytest.fixture(scope="module")
def run():
    return Modes(Path(__file__).parent / "kernels" / "hazards.cpp")


def zeros(count=4):
    return np.zeros(count, np.int32)


@pytest.mark.parametrize(
    ("mode", "kind", "mark", "words"),
    [
        ("Underrun", "out_of_bounds", "underrun", "thread 0 ({}) reads x[-1], outside its 4"),
        ("WriteInput", "input_modified", "input", "writes x[0]"),
        ("ReadOutput", "uninitialized", "output", "reads y[0]"),
        ("NullPointer", "out_of_bounds", "null", "null or stray pointer"),
        ("LocalArray", "out_of_bounds", "array", "thread 3 ({}): index 3"),
        ("Memset", "out_of_bounds", "memset", "writes y[0:5]"),
        ("UbOverrun", "out_of_bounds", "ub", "bytes 32 to 35 of a UB buffer"),
        ("UbUnset", "uninitialized", "unset", "UB buffer"),
        ("UbFull", "out_of_bounds", "full", "does not fit in UB"),
        ("CopyOverrun", "out_of_bounds", "copy", "writes y[0:8]"),
        ("WriteAfterRead", "race", "stale", "no block barrier"),
        ("ThreadSkips", "hang", "threads", "3 of 4 threads wait at a barrier that thread 2"),
        ("EmptyQueue", "sync", "deque", "nothing was enqueued"),
        ("NeverFreed", "hang", "alloc", "is free"),
        ("DivideByZero", "crash", "divide", "division by zero"),
        ("ModuloZero", "crash", "modulo", "division by zero"),
        ("BigBlock", "crash", "block", "limit of 2048"),
        ("Assertion", "crash", "assert", "t < 3"),
    ],
)
def test_a_hazard_gives_its_kind_and_line_and_spoils_no_later_launch(run, mode, kind, mark, words):
    found = finding(run, mode, X, native.empty(4, np.int32), 4, ub_bytes=1024)
    assert (found.kind, found.site) == (kind, run.site(mark))
    assert words.format(found.site) in found.message
    y = native.empty(4, np.int32)
    run("Identity", X, y, 4)
    assert (y == X).all()


def test_an_endless_loop_is_a_hang_at_its_launch(run):
    found = finding(run, "Endless", X, zeros(), 4, timeout_s=0.02)
    assert (found.kind, found.site) == ("hang", run.site("block"))


def test_a_stack_overflow_is_a_crash(run):
    assert "stack overflow" in finding(run, "Recursion", X, zeros(), 4).message


def test_a_core_that_skips_syncall_is_named(run):
    found = finding(run, "CoreSkips", X, zeros(), 4, cores=3)
    assert (found.kind, found.site) == ("hang", run.site("sync"))
    assert "core 1 has ended" in found.message


def test_a_race_names_both_sides(run):
    found = finding(run, "AcrossCores", X, zeros(), 4, cores=2)
    site = run.site("cores")
    assert found.message == (
        f"core 1 thread 0 ({site}) reads y[0], which core 0 thread 0 ({site}) writes, "
        "with no SyncAll between them"
    )


def test_an_atomic_total_may_not_be_read_before_a_barrier(run):
    assert finding(run, "AtomicThenRead", X, zeros(), 4).site == run.site("total")


def test_a_gap_is_counted_and_names_the_nearest_store(run):
    found = finding(run, "Identity", X, native.empty(7, np.int32), 4)
    assert (found.kind, found.site) == ("unwritten", run.site("identity"))
    assert found.message.startswith("y[4] was never written (3 of 7 elements)")
    run("Identity", X, native.empty(7, np.int32), 4, ignore=["unwritten"])


def test_two_launches_may_share_an_output(run):
    y = native.empty(8, np.int32)
    run("Identity", X, y[:4], 4)
    assert finding(run, "ReadOutput", X, y[4:], 4).kind == "uninitialized"
    run("Identity", X, y[4:], 4)
    run("ReadOutput", X, y, 4)
    assert y.tolist() == [0, 2, 4, 6, 0, 1, 2, 3]
    run("Identity", X, native.empty(8, np.int32, complete=False), 4)


def test_an_output_that_python_has_filled_is_defined(run):
    y = native.empty(4, np.int32)
    y[:] = 10
    run("ReadOutput", X, y, 4)
    assert y.tolist() == [10, 11, 12, 13]


def test_undefined_padding_matters_only_once_it_reaches_an_output(run):
    y = native.empty(4, np.int32)
    run("PaddingKept", X, y, 4)
    assert (y == X + 1).all()
    found = finding(run, "PaddingOut", X, native.empty(8, np.int32), 4)
    assert (found.kind, found.site) == ("uninitialized", run.site("padding"))


def test_rival_stores_pass_and_a_store_that_should_have_waited_does_not(run):
    run("Rivals", X, native.empty(1, np.int32), 4, cores=2)
    run("RivalsTwice", X, native.empty(1, np.int32), 4)
    assert finding(run, "FillThenStore", X + 1, zeros(), 4).kind == "race"
    run("FillThenStore", X + 1, zeros(), 4, collisions="any")


def test_threads_may_read_back_a_value_only_if_each_has_stored_that_same_one(run):
    run("ReadBack", zeros(), zeros(), 4)
    for mode in ("ReadBack", "ReadBeforeToo", "ReadBackByOne"):
        assert finding(run, mode, X, zeros(), 4, collisions="any").kind == "race"


def test_where_no_collision_is_allowed_equal_values_still_pass(run):
    run("SameValue", X, native.empty(1, np.int32), 4, collisions="none", cores=2)
    found = finding(run, "Rivals", X, native.empty(1, np.int32), 4, collisions="none")
    assert (found.kind, found.site) == ("race", run.site("rivals"))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("Neighbours", [0x01010102, 1, 1, 1]),
        ("AcrossBlocks", [4, 4, 4, 4]),
        ("CasLoop", [16, 1, 1, 1]),
    ],
)
def test_sound_sharing_is_no_race(run, mode, expected):
    y = zeros() + 1
    run(mode, X, y, 4)
    assert y.tolist() == expected


@pytest.mark.parametrize(
    ("mode", "reason"), [("Fenced", "fences"), ("Shuffle", "groups of 6 lanes")]
)
def test_what_cannot_be_judged_is_declined(run, mode, reason):
    with pytest.raises(NotImplementedError, match=reason):
        run(mode, X, zeros(5), 4)


READ, WRITE, ATOMIC, BLOCK_BARRIER, NEW_BLOCK, SYNC_ALL = range(6)


def has_race(program):
    """By the definition: every pair of accesses, and every barrier between them."""
    for (i, a), (j, b) in itertools.combinations(enumerate(program), 2):
        kinds, between = {a[0], b[0]}, {step[0] for step in program[i:j]}
        if len(kinds) == 1 or max(kinds) > ATOMIC or a[1] == b[1] or a[2] != b[2]:
            continue
        same_core = a[1] // 4 == b[1] // 4
        if not between & ({BLOCK_BARRIER, NEW_BLOCK, SYNC_ALL} if same_core else {SYNC_ALL}):
            return True
    return False


def test_the_race_check_agrees_with_the_definition_on_random_programs(run):
    draw, verdicts = random.Random(0), []
    for _ in range(1500):
        steps = draw.choices(range(6), [4, 2, 2, 2, 1, 1], k=draw.randint(2, 10))
        program = [(what, draw.choice([0, 1, 2, 4, 5]), draw.randrange(2)) for what in steps]
        words = np.array([what | who << 3 | where << 7 for what, who, where in program], np.int32)
        try:
            run("Schedule", words, zeros(2), words.size, cores=2, collisions="any")
            verdicts.append(False)
        except native.Finding as found:
            verdicts.append(found.kind == "race")
        assert verdicts[-1] == has_race(program), program
    assert 300 < sum(verdicts) < 1200


def test_a_huge_tensor_is_updated_in_place_with_all_checks_on(run):
    count = 2**31 + 5
    fill = native.Fill(3, 1, 1000)
    y = native.sparse(count, np.int32)
    y[-1] = 7
    run("Poke", native.sparse(count, np.int32, fill), y, count, cores=2)
    last = int(fill.at(np.array([count - 1]), "int32")[0])
    assert y[-3:].tolist() == [0, 4 * last, 4 * last + 7]
    assert (
        f"y[{count}]"
        in finding(run, "Poke", native.sparse(count + 1, np.int32), y, count + 1).message
    )


def test_a_local_that_was_never_written_gives_a_wild_value(tmp_path):
    if toolchain.compiler().major < 12:
        pytest.skip("GCC fills locals from version 12")
    (tmp_path / "k.cpp").write_text("""
        #include "kernel_operator.h"
        extern "C" __global__ __aicore__ void k(GM_ADDR y) {
            float sum;
            sum += 1;
            *(__gm__ float*)y = sum;
        }""")
    y = native.empty((1,), "float32")
    native.Kernel(tmp_path / "k.cpp", entry="k").launch(y, cores=1)
    assert abs(y[0]) > 1e30
