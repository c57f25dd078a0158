"""The exec protocol, from the side of a program that misbehaves."""

import shlex
import sys
from contextlib import closing

import pytest

from strideproof.verify.check import judge
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.cases import index, single, tensor, view

# Right for a take of zeros from [5], unless the length of the index selects another reply.
PROGRAM = r"""
import os, signal, sys, time
read, out = sys.stdin.buffer, sys.stdout.buffer
out.write(b"strideproof 1\n"); out.flush()
while line := read.readline():
    word, *rest = line.decode().split()
    fields = dict(one.split("=") for one in rest)
    seen = [line] if word == "case" else seen + [line]
    if word == "input":
        count = len(read.read(int(fields["bytes"])))
    if word != "run":
        continue
    right = b"output name=t2 bytes=%d\n" % count + b"\5" * count
    if count == 2: os.kill(os.getpid(), signal.SIGSEGV)
    if count == 3: time.sleep(600)
    out.write({
        4: b"declined no int8 here\n",
        5: b"finding kind=race site=k.cpp:3 message=cores 0 and 1, x=2\n",
        6: b"debug: hello\n",
        7: b"output name=t2 bytes=1\n\5done\n",
        8: right + b"input name=t0 bytes=1\n\6done\n",
        9: b"done\n",
        10: b"declined " + b"".join(seen).replace(b"\n", b"|") + b"\n",
    }.get(count, right + b"done\n"))
    out.flush()
"""


def case(count):
    return single("take", tensor([5], "int8"), index([0] * count, "int8"))


@pytest.fixture(scope="module")
def target():
    spec = TargetSpec("exec:" + shlex.join([sys.executable, "-S", "-c", PROGRAM]), timeout_s=1)
    with closing(open_target(spec)) as opened:
        yield opened


@pytest.mark.parametrize(
    ("count", "kind", "site", "words"),
    [
        (2, "crash", "SIGSEGV", "the program ended"),
        (3, "hang", "timeout", "after 1 s"),
        (4, None, "", "no int8 here"),
        (5, "race", "k.cpp:3", "cores 0 and 1, x=2"),
        (6, "crash", "protocol", "debug: hello"),
        (7, "crash", "protocol", "bytes=1, not 7"),
        (8, "input_modified", "x", "a0"),
        (9, "mismatch", "missing output", "'y'"),
    ],
)
def test_each_reply_has_its_result_and_the_next_case_runs(target, count, kind, site, words):
    result, after = (verdict.results[0] for verdict in judge([case(count), case(1)], [target]))
    assert (result.kind, result.site, after.status) == (kind, site, "pass")
    assert words in result.message + result.reason


def test_a_request_reads_as_documented(target):
    x = view([1, 2, 3], [2], [-2], offset=2)
    (verdict,) = judge([single("take", x, index([[0] * 5] * 2, "int8"), axis=-1)], [target])
    assert verdict.results[0].reason.split("|") == [
        "case guard=end",
        "input name=t0 dtype=float32 shape=2 strides=-2 offset=2 bytes=12",
        "input name=t1 dtype=int8 shape=2,5 strides=5,1 offset=0 bytes=10",
        "node op=take args=t0,t1 out=t2 dtype=float32 shape=2,5 axis=-1",
        "run outputs=t2",
        "",
    ]
