"""What a target may promise: in place, indices out of range, float32 sums, fresh results."""

from dataclasses import replace

import numpy as np
import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.ops import INDEXED_OPS
from strideproof.models.ir.outcome import Declined
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify import oracle
from strideproof.verify.oracle.promises import Promises
from support import promising
from support.cases import index, single, tensor, view
from support.cli import cli

X = tensor([[1, 2], [3, 4], [5, 6]])
GAPPED = single("paged_scatter", view(range(8), [2, 2], [4, 2]), tensor([9]), index([1]))
SHARED = single("paged_scatter", view(range(2), [2, 2], [0, 1]), tensor([9]), index([1]))
PAST_THE_CACHE = single("paged_scatter", X, tensor([8, 9]), index([6, 1]))
FAR, NEGATIVE, FINE = (single("take", X, index(one)) for one in ([3], [-1], [0, 1]))
ONES = single("segment_sum", tensor([2048] + [1] * 40, "float16"), index([0] * 41), num_segments=1)


def target(name):
    return f"{promising.__file__}:{name}"


@pytest.mark.parametrize(
    ("case", "kernel", "flags", "wanted"),
    [
        (GAPPED, "skips", "--in-place", "pass"),
        (GAPPED, "skips", "", "input_modified"),
        (GAPPED, "updates_a_copy", "--in-place", "mismatch"),
        (GAPPED, "takes_it_for_packed", "--in-place", "out_of_bounds"),
        (SHARED, "skips", "--in-place", "declined"),
        (PAST_THE_CACHE, "skips", "--in-place --out-of-range skip", "pass"),
        (PAST_THE_CACHE, "skips", "--in-place --out-of-range clamp", "mismatch"),
        (FAR, "raises", "--out-of-range raise", "pass"),
        (FAR, "clamps", "--out-of-range raise", "mismatch"),
        (FAR, "dies", "--out-of-range raise", "crash"),
        (FAR, "clamps", "--out-of-range clamp", "pass"),
        (FAR, "clamps", "--out-of-range skip", "mismatch"),
        (FAR, "raises", "--out-of-range clamp", "crash"),
        (NEGATIVE, "raises", "--out-of-range raise", "pass"),
        (NEGATIVE, "raises", "--out-of-range raise --negative-out-of-range", "mismatch"),
        (ONES, "adds_narrow", "", "pass"),
        (ONES, "adds_narrow", "--accumulates-float32", "mismatch"),
        (ONES, "adds_wide", "--accumulates-float32", "pass"),
        (FINE, "gives_a_view", "", "pass"),
        (FINE, "gives_a_view", "--fresh-result", "mismatch"),
        (FINE, "gives_columns_first", "--fresh-result", "mismatch"),
        (FINE, "raises", "--fresh-result", "pass"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_promise_is_held_to(tmp_path, case, kernel, flags, wanted):
    write_case(case, path := tmp_path / "case.json")
    op = case.nodes[0].op
    ran = cli("check", path, "--target", target(kernel), "--op", op, *flags.split(), "--json")
    result = ran.json["results"][-1]
    assert result.get("kind", result["status"]) == wanted, result


def fuzz(folder, kernel, op, *flags):
    words = ["--target", target(kernel), "--op", op, "--max-elements", 200, "--out", folder]
    return cli("fuzz", *words, *flags, "--cases", 150, "--seed", 0, "--json")


def test_a_campaign_draws_indices_out_of_range_only_on_request(tmp_path):
    assert fuzz(tmp_path / "a", "raises", "take", "--out-of-range", "raise").status == 0
    assert fuzz(tmp_path / "b", "clamps", "take", "--out-of-range", "clamp").status == 0
    assert fuzz(tmp_path / "c", "clamps", "take").status == 0
    found = fuzz(tmp_path / "d", "clamps", "take", "--out-of-range", "raise").json["findings"]
    repro = read_case(found[0]["path"])
    assert max(one.size for one in repro.inputs.values()) == 1
    assert repro.finding.options == {"out_of_range": "raise"}
    assert "--out-of-range raise" in repro.finding.found["command"]
    unpromised = cli("check", found[0]["path"], "--target", target("clamps"), "--op", "take")
    assert unpromised.status == 3 and "add --out-of-range raise" in unpromised.out


def test_a_finding_run_without_its_promise_is_undecided(tmp_path):
    record = Record(target("adds_narrow"), options={"accumulates_float32": True})
    write_case(replace(ONES, finding=record), tmp_path / "case.json")
    ran = cli("replay", tmp_path, "--target", target("adds_narrow"), "--op", "segment_sum")
    assert ran.status == 3 and "--accumulates-float32" in ran.out + ran.err


def test_an_in_place_campaign_draws_only_views_that_can_be_updated(tmp_path):
    ran = fuzz(tmp_path, "skips", "paged_scatter", "--in-place", "--out-of-range", "skip")
    assert (ran.status, ran.json["cases"]) == (0, 150)


@pytest.mark.parametrize("op", [op for op in INDEXED_OPS if op != "arange"])
@pytest.mark.parametrize("way", ["skip", "clamp"])
def test_every_op_has_an_answer_for_a_stray_index(op, way):
    domain, answered = Domain(ops=[op], stray_indices=True, min_size=1), 0
    for seed in range(15):
        case = one_op.single(Seeded(seed), domain, op, 64)
        try:
            answers = oracle.evaluate(case, Promises(way))
        except Declined:
            continue
        answered += all(one.shape == case.types[name].shape for name, one in answers.items())
    assert answered >= 12


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--in-place", "the built-in models promise no such thing"),
        ("--target a.py:f --op take --in-place", "take writes to no operand"),
        ("--target a.py:f --out-of-range wrap", "use one of raise, skip, clamp"),
        ("--target a.py:f --negative-out-of-range", "add --out-of-range"),
        ("--op take --fixed axes=0", "did you mean 'axis'"),
    ],
)
def test_a_promise_that_cannot_hold_is_refused(tmp_path, flags, message):
    ran = cli("fuzz", *flags.split(), "--out", tmp_path)
    assert ran.status == 2 and message in ran.err, ran.err


def test_a_frameworks_name_leads_to_the_op_and_spares_its_fixed_attributes(tmp_path):
    flags = ["--ranks", "1", "--dtypes", "int32", "--index-dtypes", "int64"]
    assert fuzz(tmp_path / "run", "index_add", "index_add", *flags).status == 0
    write_case(
        single("index_reduce", X, index([0]), tensor([[1, 1]]), reduce="max"), tmp_path / "c"
    )
    ran = cli("check", tmp_path / "c", "--target", target("index_add"), "--op", "index_add")
    assert ran.status == 3 and "index_add has reduce 'add'" in ran.out


def test_only_a_newer_op_brings_the_newer_dtypes():
    newer = {"complex64", "complex128", "float8_e4m3fn", "float8_e5m2"}
    assert newer.isdisjoint(Domain().dtypes) and len(Domain().ops) == 7
    assert newer.isdisjoint(Domain(graphs=False).around("index_select").dtypes)
    assert newer < set(Domain(ops=["paged_read"]).dtypes)
    assert Domain(ops=["index_reduce"], reduces=["none", "add", "mul"]).reduces[-1] == "mul"
    assert np.dtype(Domain(ops=["paged_read"], dtypes=["int8"]).dtypes[-1]) == np.int8
