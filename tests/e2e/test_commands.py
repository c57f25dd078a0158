"""`check`, `replay` and `minimize` as the contract has them: keys, statuses and exit codes."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.verify.findings import corpus
from strideproof.verify.replay import shipped_corpus
from support.cases import index, single, tensor
from support.cli import cli

SEEDS = shipped_corpus() / "seed"
PADDED_ROWS = SEEDS / "graph_hint_simd_repro.json"
TAKE = single("take", tensor([1, 2]), index([1]))


@pytest.fixture
def saved(tmp_path):
    def save(case, name="case.json"):
        write_case(case, tmp_path / name)
        return tmp_path / name

    return save


def statuses(ran):
    return {result["target"]: result["status"] for result in ran.json["results"]}


def test_check_names_the_case_as_given_and_every_target(saved, monkeypatch):
    monkeypatch.chdir(saved(TAKE).parent)
    ran = cli("check", "./case.json", "--json")
    assert (ran.status, {result["case"] for result in ran.json["results"]}) == (0, {"./case.json"})
    assert statuses(ran) == {"numpy": "pass", "simd": "pass", "simt": "declined", "sk": "declined"}
    assert "built-in models" in cli("check", "case.json").out


def test_a_failure_shows_the_element_the_values_and_who_agrees():
    ran = cli("check", shipped_corpus() / "faults" / "index_unit_slab.json", "--fault", "D11")
    assert ran.status == 1
    assert all(
        words in ran.out for words in ("mismatch: y[", ", expected ", "agree: numpy  |  simt")
    )


def test_explain_prints_each_plan():
    plain, explained = (cli("check", PADDED_ROWS, *flags).out for flags in ([], ["--explain"]))
    assert "repack" in explained
    assert "repack" not in plain


@pytest.mark.parametrize(
    ("case", "flags", "status"),
    [
        (replace(TAKE, expect={"y": np.float32([2])}), [], 0),
        (replace(TAKE, expect={"y": np.float32([1])}), [], 1),
        (replace(TAKE, expect_index_error=True), [], 1),
        (replace(TAKE, templates=("sk",)), [], 1),
        (replace(single("take", tensor([1]), index([1])), expect_index_error=True), [], 0),
        (single("take", tensor([1]), index([1])), [], 2),
        (TAKE, ["--target", "sk"], 3),
        (TAKE, ["--target", "smid"], 2),
        (TAKE, ["--fault", "no_such_fault"], 2),
        (TAKE, ["--rtol", "nan"], 2),
    ],
)
def test_exit_status(saved, case, flags, status):
    assert cli("check", saved(case), *flags).status == status


def test_a_bad_file_does_not_stop_the_others(saved, tmp_path):
    ran = cli("check", tmp_path / "absent.json", saved(TAKE), "--json")
    assert (ran.status, statuses(ran)["simd"], len(ran.json["errors"])) == (2, "pass", 1)


@pytest.mark.parametrize(("target", "status"), [("simd", 0), (None, 0), ("simt", 1)])
def test_a_known_mark_covers_only_its_own_target(saved, target, status):
    case = replace(read_case(PADDED_ROWS), finding=Record(target, known="TICKET-1"))
    assert cli("replay", saved(case).parent, "--fault", "F1").status == status


def test_the_small_seeds_pass_on_the_templates_that_they_list(tmp_path):
    small = [path for path, case in corpus.cases(SEEDS) if case.elements < 10**6]
    assert (len(small), len(corpus.paths(SEEDS))) == (15, 19)
    for path in small:
        shutil.copy(path, tmp_path)
    ran = cli("replay", tmp_path, "--json")
    passed = {(r["case"], r["target"]) for r in ran.json["results"] if r["status"] == "pass"}
    assert ran.status == 0
    assert {(str(p), t) for p, case in corpus.cases(tmp_path) for t in case.templates} <= passed


def test_minimize_shrinks_the_padded_rows_graph_and_saves_it_once(tmp_path):
    out, corpus_dir = tmp_path / "small.json", tmp_path / "corpus"
    for _ in range(2):
        assert (
            cli("minimize", PADDED_ROWS, "--fault", "F1", "--out", out, "--save", corpus_dir).status
            == 0
        )
    assert max(np.prod(one.shape) for one in read_case(out).types.values()) <= 16
    assert len(corpus.paths(corpus_dir)) == 1
    before, after = (
        cli("check", p, "--target", "simd", "--fault", "F1", "--json") for p in (PADDED_ROWS, out)
    )
    assert before.json["results"][1]["kind"] == after.json["results"][1]["kind"]
    assert cli("check", out).status == 0


def test_minimize_refuses_a_case_that_passes(tmp_path):
    ran = cli(
        "minimize", shipped_corpus() / "faults" / "simd_no_repack.json", "--out", tmp_path / "a"
    )
    assert (ran.status, "--fault simd_no_repack" in ran.err) == (2, True)


def test_help_loads_nothing_heavy():
    code = "import json, sys, strideproof.verify.cli; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"numpy", "z3", "sympy", "hypothesis", "torch", "rich"} & set(loaded)
