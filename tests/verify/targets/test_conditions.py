"""A pass counts only on the threads and the device that the case needs."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Declined, Run
from strideproof.verify.check import judge
from strideproof.verify.targets import conditions, ort, pytorch
from strideproof.verify.targets.isolated import IsolatedTarget
from strideproof.verify.targets.protocol import TargetSpec
from support import lazy_device
from support.cases import index, single, tensor
from support.cli import cli
from support.extras import need

TAKE = single("take", tensor([1, 2, 3, 4, 5]), index([2, 0, 1]), axis=0)
ON = ("--target", "k.py:take", "--op", "take")
PARALLEL_BUG = """
import os, numpy as np
def take(x, index, axis):
    y = np.array(np.take(x, index.astype(np.int64), axis))
    return y[..., None] if os.environ["OMP_NUM_THREADS"] == "3" else y
"""


@pytest.fixture(autouse=True)
def one_thread(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)


def test_a_finding_keeps_its_threads_through_every_command(monkeypatch):
    Path("k.py").write_text(PARALLEL_BUG)
    with monkeypatch.context() as then:
        then.setenv("OMP_NUM_THREADS", "3")
        found = cli("fuzz", *ON, "--seed", 1, "--stop-after", 1, "--out", "a")
    assert "found with 3 threads" in found.out
    assert "found with 3 threads" in Path("a/report.html").read_text()
    (path,) = Path("a/findings").iterdir()
    checked = cli("check", path, *ON)
    assert checked.status == 1 and "[threads: 3]" in checked.out
    assert cli("export", path, "--to", "numpy", "--out", "r.py", "--json").json["fails"]
    write_case(replace(TAKE, finding=Record(threads=3)), "big.json")
    assert cli("minimize", "big.json", *ON, "--out", "small.json").status != 2
    small = read_case("small.json")
    assert small.finding.threads == 3 and small.elements < TAKE.elements
    write_case(TAKE, "bare.json")
    assert cli("check", "bare.json", *ON).status == 0


class Right:
    def __init__(self, spec):
        if spec.threads == 7:
            raise InputError("no room")

    def run(self, cases):
        return [[Run({"y": tensor([3, 1, 2]).view()})] for _ in cases]


@pytest.mark.parametrize(
    ("record", "cores", "lacks"),
    [
        (Record("torch", threads=2), 2, ""),
        (Record("torch", threads=2), 1, "one core"),
        (Record("torch", threads=7), 2, "did not start (no room)"),
        (Record("torch", options={"device": "npu:1"}), 2, "add --device npu:1"),
        (Record("onnxruntime", threads=2, options={"device": "npu"}), 1, ""),
    ],
)
def test_a_condition_that_is_not_met_is_no_pass(monkeypatch, record, cores, lacks):
    monkeypatch.setattr(conditions, "cores", lambda: cores)
    target = conditions.AsFound(TargetSpec("torch"), Right)
    (result,) = judge([replace(TAKE, finding=record)], [target])[0].results
    assert (result.status, result.unmet) == (("declined", True) if lacks else ("pass", False))
    assert lacks in result.reason


def test_check_is_undecided_without_the_device_and_warns_of_one_thread():
    need("onnxruntime")
    record = Record(
        "onnxruntime", options={"device": "cuda"}, found={"versions": {"onnxruntime": "0.1"}}
    )
    write_case(replace(TAKE, finding=record), "cuda.json")
    write_case(TAKE, "bare.json")
    ran = cli("check", "bare.json", "cuda.json", "--target", "onnxruntime")
    assert ran.status == 3 and "add --device cuda" in ran.err and "has one thread" in ran.err
    assert "found with device cuda, onnxruntime 0.1 (here " in ran.out


def test_pytorch_declines_each_case_that_would_fall_back_to_the_cpu():
    need("torch")
    has_kernel = single("gather_elements", tensor([1, 2]), index([1]), axis=0)
    has_none = single("index", tensor([1, 2]), index([1]), axes=[0])
    with closing(
        IsolatedTarget(
            "t", lazy_device.load, partial(pytorch.describe, TargetSpec("torch")), timeout_s=60
        )
    ) as target:
        results = [one.results[0] for one in judge([has_none, has_kernel, has_none], [target])]
    assert [result.status for result in results] == ["declined", "pass", "declined"]
    assert "fall back to the CPU" in results[2].reason


def test_onnxruntime_declines_nodes_that_the_provider_leaves_to_the_cpu(monkeypatch):
    """The CPU wheel's other provider claims no standard op."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    runtime = need("onnxruntime")
    monkeypatch.setitem(ort.PROVIDERS, "cuda", "AzureExecutionProvider")
    inputs = {name: one.view() for name, one in TAKE.inputs.items()}
    with pytest.raises(Declined, match="fall back to the CPU"):
        ort.load("cuda", 1)(ort.describe(TAKE)[1], inputs)
    monkeypatch.setattr(runtime.InferenceSession, "get_providers", lambda _: [])
    with pytest.raises(InputError, match="did not start"):
        ort.load("cuda", 1)
