"""Ascend C kernels of SIMT threads."""

import runpy
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from strideproof.proofs import GmBuffer, prove, simt_kernel, theorem
from strideproof.verify.proofs import engine
from strideproof.verify.proofs.replay import replay
from support.extras import need_program

ROOT = Path(__file__).parents[3]
GATHER = "models/starters/gather_elements/gather.cpp"


@pytest.fixture(autouse=True)
def only_the_prover_decides(monkeypatch):
    monkeypatch.setattr(engine, "_SPOT_CHECKS", 0)


@pytest.fixture(scope="module")
def take():
    need_program("clang++")
    kernel = simt_kernel("../../support/simt_take.cpp:take", packing="BI2q")

    def body(p, slip):
        rows, cols, picks = (p.integer(name, 1, 2**20) for name in ("rows", "cols", "picks"))
        index = GmBuffer(4 * picks, values=(-rows, rows - 1))
        buffers = [GmBuffer(4 * rows * cols), index, GmBuffer(4 * picks * cols)]
        tiling, cores = [slip, cols, rows, picks], p.integer("cores", 1, 4)
        kernel(p, buffers, tiling, cores=cores, threads=2)

    return body


def strays(body, slip):
    names = ("rows", "cols", "picks", "value in argument 1", "thread")
    small = product([2], (1, 4), (1, 8), (-2, 1), (0, 1))
    runs = (replay(body, {"slip": slip}, dict(zip(names, one, strict=True))) for one in small)
    return any(run.violated for run in runs)


@pytest.mark.parametrize(
    ("slip", "status", "reason"),
    [
        (0, "proved", ""),
        (1, "refuted", "outside its GM buffer"),
        (2, "unknown", "line 18: cannot follow UintDiv"),
        (3, "unknown", "line 20: cannot follow a store"),
        (4, "refuted", "outside its GM buffer"),
        (10, "proved", ""),
        (12, "refuted", "outside its GM buffer"),
    ],
)
def test_a_verdict_agrees_with_running_the_threads(slip, status, reason, take):
    outcome = prove(theorem(over={"slip": [slip]})(take))
    assert outcome.status == status and reason in (outcome.reason or ""), outcome.reason
    assert status == "unknown" or strays(take, slip) == (status == "refuted")


@pytest.mark.parametrize("slip", [11, 13])
def test_a_slip_in_a_late_round_is_not_proved(slip, take):
    assert strays(take, slip)
    assert prove(theorem(over={"slip": [slip]})(take)).status != "proved"


@pytest.mark.slow
@pytest.mark.parametrize(("offset", "status"), [("int64_t", "proved"), ("int32_t", "refuted")])
def test_the_example_gather_needs_its_64_bit_offset(offset, status, tmp_path):
    need_program("clang++")
    source = (ROOT / GATHER).read_text().replace("int64_t offset", f"{offset} offset")
    (tmp_path / "gather.cpp").write_text(source)
    example = (ROOT / "examples/proofs/simt_gather.py").read_text()
    (tmp_path / "claim.py").write_text(example.replace("{SOURCE}", "gather.cpp"))
    claim = runpy.run_path(str(tmp_path / "claim.py"))["gather_stays_in_bounds"]
    outcome = prove(replace(claim, instances=claim.instances[-1:]))
    assert outcome.status == status, outcome.reason
    if status == "refuted":
        found = outcome.counterexample
        assert sum(map(int.__mul__, found["x shape"], found["strides"])) >= 2**31
