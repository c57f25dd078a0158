"""Order among pipes, flags, queues, alignment and caches: each fault beside its correct twin."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from strideproof import native
from strideproof.models.ir.errors import InputError
from support.native import Modes, finding

SOURCE = Path(__file__).parent / "kernels" / "pipes.cpp"
SYSTEM_BYTES = 16 << 20
PLAN = native.Plan(b"", cores=1, workspace_bytes=SYSTEM_BYTES + 8)


@cache
def modes(chip="ascend950", auto_sync=True):
    return Modes(SOURCE, chip=chip, auto_sync=auto_sync)


def launch(mode, wrong, *, chip="ascend950", auto_sync=True, y=None, plan=PLAN, **options):
    y = np.zeros(64, np.int32) if y is None else y
    modes(chip, auto_sync)(mode, np.arange(1, 65, dtype=np.int32), y, wrong, plan, **options)


def twins(mode, **options):
    launch(mode, 0, **options)
    return finding(launch, mode, 1, **options)


MANUAL, OLDER = {"auto_sync": False}, {"chip": "ascend910b", "auto_sync": False}


@pytest.mark.parametrize(
    ("mode", "later", "earlier", "cure", "options"),
    [
        ("CopyThrough", "store", "load", "MTE2_MTE3", {}),
        ("Reversed", "vector", "load", "MTE2_V", {}),
        ("Chain", "store", "load", "MTE2_MTE3", {}),
        ("SetTooEarly", "vector", "load", "MTE2_V", {}),
        ("OtherBuffer", "vector", "load", "MTE2_V", {}),
        ("Refill", "load", "store", "MTE3_MTE2", {}),
        ("Reload", "reload", "store", "MTE3_MTE2", {}),
        ("TwoReaders", "load", "store", "MTE3_MTE2", MANUAL),
        ("Barrier", "store", "load", "MTE2_MTE3", {}),
        ("TwoCopiesIn", "load", "earlier", "PipeBarrier<PIPE_MTE2>", {}),
        ("ClearThenAdd", "add", "store", "PipeBarrier<PIPE_MTE3>", {}),
        ("CopiesOut", "again", "store", "PipeBarrier<PIPE_MTE3>", {}),
        ("EqualStores", "equal", "store", "PipeBarrier<PIPE_MTE3>", {}),
        ("StoredAgain", "anew", "vector", "V_S", {}),
        ("Counted", "store", "vector", "V_MTE3", {}),
        ("VectorPair", "vector", "vector", "PipeBarrier<PIPE_V>", OLDER),
        ("ScalarRead", "get", "load", "MTE2_S", MANUAL),
        ("RawRead", "raw", "load", "MTE2_S", {}),
        ("GlobalStore", "set", "store", "MTE3_S", {}),
        ("LeansOnAutoSync", "store", "load", "MTE2_MTE3", {}),
        ("ScalarWait", "store", "load", "MTE2_MTE3", {}),
        ("ScalarStore", "store", "poke", "S_MTE3", {"strict": True}),
        ("ThreadsRead", "move", "load", "MTE2_V", {}),
        ("ThreadsWrite", "store", "move", "V_MTE3", {}),
        ("Locked", "store", "load", "MTE2_MTE3", {}),
        ("QueueIn", "store", "load", "MTE2_MTE3", {}),
        ("QueueIn", "store", "load", "MTE2_MTE3", OLDER),
        ("QueueBack", "load", "vector", "V_MTE2", {}),
        ("QueueBack", "load", "vector", "V_MTE2", {"chip": "ascend910b"}),
        ("QueueScalar", "dequeued", "load", "MTE2_S", MANUAL),
        ("InPlace", "vector", "load", "MTE2_V", {}),
        ("Pooled", "store", "load", "MTE2_MTE3", {}),
        ("StoreThenLoad", "fill", "spill", "LocalMemBar<VEC_STORE, VEC_LOAD>", {}),
        ("SameRegister", "fill", "spill", "LocalMemBar<VEC_STORE, VEC_LOAD>", {}),
        ("LoadTail", "head", "tail", "MTE2_V", {}),
        ("CalledDirectly", "peek", "load", "MTE2_V", {}),
        ("Cached", "bypass", "cached", "not written back", {"strict": True}),
    ],
)
def test_an_unordered_pair_names_both_lines_and_its_cure(mode, later, earlier, cure, options):
    found = twins(mode, **options)
    assert (found.kind, found.site) == ("sync", modes().site(later)), found.message
    assert f"({modes().site(earlier)}" in found.message
    assert cure in found.message
    assert found.conflict.first.line.startswith(modes().site(earlier))
    assert found.conflict.second.line.startswith(modes().site(later))
    launch(mode, 1, ignore=["sync"], **options)


def test_a_finding_names_the_pipes_and_just_the_bytes_in_conflict():
    message = twins("OtherBuffer").message
    assert "reads bytes 256 to 287 of a UB buffer on pipe V, which pipe MTE2" in message


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("VectorPair", MANUAL),
        ("VectorPair", {"chip": "ascend910b"}),
        ("ScalarRead", {}),
        ("QueueScalar", {}),
        ("ScalarStore", MANUAL),
        ("Cached", {}),
        ("LeftQueued", {}),
        ("CopiesOut", {"collisions": "any"}),
        ("Duplicates", {}),
    ],
)
def test_what_the_chip_or_its_compiler_forgives_passes(mode, options):
    launch(mode, 1, **options)


def test_copies_from_one_line_collide_only_where_the_op_allows_it():
    y = native.empty(64, np.int32)
    assert finding(launch, "Duplicates", 1, y=y, collisions="none").kind == "sync"


@pytest.mark.parametrize(
    ("mode", "kind", "mark", "words", "options"),
    [
        ("NoSet", "sync", "noset", "WaitFlag<MTE2_V>(2) has no SetFlag", {}),
        ("EarlyWait", "sync", "early", "WaitFlag<V_MTE2>(0) has no SetFlag", {}),
        ("LeftSet", "sync", "left", "SetFlag<V_S>(1) is never waited for", {}),
        ("SetTwice", "sync", "twice", "sets a flag again", {}),
        ("BadId", "sync", "id", "id is 8", {}),
        ("Fetched", "sync", "fetched", "sets a flag again", {}),
        ("Overfull", "sync", "overfull", "depth 1", {}),
        ("DoubleFree", "sync", "free", "free already", {}),
        ("Foreign", "sync", "foreign", "not come from this queue", {}),
        ("LeftQueued", "sync", "queued", "no DeQue", OLDER),
        ("LockTwice", "sync", "lock", "Lock(0) waits for ever", {}),
        ("UbOffset", "misaligned", "load", "28 bytes past a multiple of 32", {}),
        ("ManyRows", "misaligned", "rows", "blockCount is 4096", {}),
        ("PartElement", "misaligned", "part", "9 bytes", {}),
        ("WidePad", "misaligned", "pad", "rightPadding in bytes is 36", {}),
        ("BackwardGap", "misaligned", "gap", "srcStride is -12", {}),
        ("Overlap", "misaligned", "vector", "overlap", {}),
        ("OneLine", "race", "line", "64-byte cache line", {"cores": 2}),
        ("Flushed", "race", "turn", "64-byte cache line", {"cores": 2}),
        ("SomeCores", "hang", "some", "core 2 has ended", {"cores": 4}),
        ("LeftOut", "race", "outsider", "which core 2", {"cores": 3}),
        ("Bound", "crash", "bound", "launch bound of 100", {}),
        ("NoBound", "crash", "unbounded", "launch bound of 1024", {}),
        ("SimtRoom", "out_of_bounds", "room", "has 221184", {}),
        ("Excess", "out_of_bounds", "room", "has 221184", {}),
    ],
)
def test_a_broken_rule_gives_its_kind_and_line(mode, kind, mark, words, options):
    found = twins(mode, **options)
    assert (found.kind, found.site) == (kind, modes().site(mark)), found.message
    assert words in found.message
    if kind in ("sync", "misaligned", "race"):
        launch(mode, 1, ignore=[kind], **options)


def test_threads_get_only_the_ub_that_the_tiling_claims():
    launch("ThreadsRead", 0, plan=native.Plan(b"", cores=1, local_bytes=2048))
    tight = native.Plan(b"", cores=1, local_bytes=2016)
    assert "SetLocalMemory" in finding(launch, "ThreadsRead", 0, plan=tight, strict=True).message
    launch("CopyThrough", 0, plan=tight, strict=True)


def test_the_older_chip_has_less_ub():
    assert "196608" in finding(launch, "SimtRoom", 0, **OLDER).message


def test_a_tiling_must_count_the_system_workspace_in_and_a_plain_workspace_need_not():
    launch("UserSpace", 0)
    forgetful = native.Plan(b"", cores=1, workspace_bytes=1024)
    assert finding(launch, "UserSpace", 0, plan=forgetful).kind == "out_of_bounds"
    modes()("UserSpace", None, None, 0, native.workspace(1024), None)


def test_the_user_part_of_a_planned_workspace_is_found_without_its_address():
    launch("UserSpace", 1, plan=native.Plan(b"", cores=1, workspace_bytes=(16 << 20) + 1))


def test_an_unknown_chip_is_refused():
    with pytest.raises(InputError, match="ascend910b"):
        native.Kernel(SOURCE, chip="ascend910")
