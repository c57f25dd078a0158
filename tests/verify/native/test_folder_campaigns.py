"""`ascend:DIR`, from the command line: the examples pass, and faults planted in them are found."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.fit import progress
from strideproof.verify.fit.folder import fit
from strideproof.verify.targets.protocol import TargetOptions
from support.cli import cli
from support.extras import need
from support.operator_folders import BLEND_GOLDEN, EXAMPLES, blend, example, plant

pytestmark = pytest.mark.slow

ONE_BUILD = ("--dtypes", "float32")


def fuzz(folder, out, *words, cases=150):
    budget = ("--cases", cases, "--seed", 1)
    return cli("fuzz", "--target", f"ascend:{folder}", *budget, "--out", out, "--json", *words)


def first_finding(folder, tmp_path, *words, cases=3000):
    ran = fuzz(folder, tmp_path / "out", "--stop-after", 1, *words, cases=cases)
    assert ran.status == 1, ran.err
    (finding,) = ran.json["findings"]
    return finding


def test_an_example_passes_and_says_what_it_reached(tmp_path):
    ran = fuzz(EXAMPLES / "pick_rows", tmp_path / "out", *ONE_BUILD)
    assert (ran.status, ran.json["cases"], ran.json["values_compared"]) == (0, 150, True)
    coverage = ran.json["coverage"]
    assert coverage["keys"] == [2, 2]
    assert 0.9 * coverage["lines"][1] < coverage["lines"][0] <= coverage["lines"][1]
    assert ran.json["notes"][0].startswith("Reference: take")
    assert "pick_rows/op_host/pick_rows_tiling.cpp" in (tmp_path / "out/report.html").read_text()


def test_what_was_never_reached_is_listed(tmp_path):
    ran = fuzz(EXAMPLES / "pick_rows", tmp_path / "out", *ONE_BUILD, "--ranks", 1, cases=40)
    coverage = ran.json["coverage"]
    assert (coverage["keys"], coverage["missed_keys"]) == ([1, 2], [2])
    source = (EXAMPLES / "pick_rows/op_kernel/pick_rows.cpp").read_text().splitlines()
    missed = set()
    for part in coverage["missed_lines"]["pick_rows/op_kernel/pick_rows.cpp"].split(", "):
        first, _, last = part.partition("-")
        missed.update(source[int(first) - 1 : int(last or first)])
    assert any("queue.EnQue(tile)" in line for line in missed)
    assert not any("y[at] = " in line for line in missed)


def test_a_fit_says_what_it_does_and_gives_up_at_its_limit(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LIMIT_S", 0.0)
    with pytest.raises(InputError, match=r"gave up after 0 trials in 0 s.*name it with --op"):
        fit(f"ascend:{EXAMPLES / 'pick_rows'}", TargetOptions())
    said = capsys.readouterr()
    assert "pick_rows: working out how to call it" in said.err
    assert not said.out


def test_guessed_ops_never_replace_a_file(tmp_path):
    mine = tmp_path / "ops.py"
    mine.write_text("# corrected")
    ran = fuzz(blend(tmp_path), tmp_path, cases=5)
    assert (ran.status, mine.read_text()) == (2, "# corrected")
    assert "would be replaced" in ran.err


def test_a_corrected_guess_goes_before_a_fresh_one(tmp_path):
    folder, ops = blend(tmp_path), tmp_path / "out/ops.py"
    assert fuzz(folder, ops.parent, cases=5).status == 0
    ones = Tensor.dense(np.ones((2, 3), np.float32))
    write_case(Case.single("blend_form_1", {"a": ones, "b": ones}, {}), tmp_path / "case.json")
    plant(ops, "return golden(a,", "return golden(3 * a,")
    ran = cli("check", tmp_path / "case.json", "--target", f"ascend:{folder}", "--op-file", ops)
    assert (ran.status, "expected 7.0" in ran.out) == (1, True), ran.err


def test_negative_indices_that_are_asked_for_run_and_are_not_said_to_be_left_out(tmp_path):
    (tmp_path / "settings.toml").write_text("negative_indices = true")
    words = (*ONE_BUILD, "--config", tmp_path / "settings.toml", "--stop-after", 1)
    ran = fuzz(EXAMPLES / "pick_rows", tmp_path / "out", *words)
    assert (ran.status, ran.json["notes"][1:]) == (1, [])


def test_workers_do_not_change_the_cases(tmp_path):
    runs = [
        fuzz(EXAMPLES / "add_rows", tmp_path / f"{jobs}", "-j", jobs, "--max-elements", 2000).json
        for jobs in (1, 2)
    ]
    assert runs[0]["coverage"] == runs[1]["coverage"]
    hashes = [(tmp_path / f"{jobs}/distinct.bin").read_bytes() for jobs in (1, 2)]
    assert sorted(hashes[0]) == sorted(hashes[1])


def test_a_tile_bug_is_met_on_a_small_ub_and_confirmed_on_the_real_one(tmp_path):
    folder = example("pick_rows", tmp_path)
    kernel = folder / "op_kernel/pick_rows.cpp"
    plant(kernel, "from[row * tiling.rowLength + column]", "from[row * tiling.rowLength]")
    finding = first_finding(folder, tmp_path, *ONE_BUILD, "--max-elements", 70000)
    assert finding["kind"] == "mismatch"
    assert "tiling key 2, on the real sizes of ascend950" in finding["message"]
    case = read_case(finding["path"])
    assert case.machine == Machine()
    assert case.inputs["x"].size > 253952 // 8
    assert cli("check", finding["path"], "--target", f"ascend:{folder}").status == 1
    assert cli("check", finding["path"], "--target", f"ascend:{EXAMPLES}/pick_rows").status == 0


def test_wrong_values_under_two_keys_are_two_findings(tmp_path):
    folder = example("pick_rows", tmp_path)
    kernel = folder / "op_kernel/pick_rows.cpp"
    plant(kernel, "from[row * tiling.rowLength + column]", "from[column]")
    plant(kernel, "y[at] = ", "y[at] = -")
    small = ("--op", "take", "--max-elements", 2000, "--stop-after", 2)
    ran = fuzz(folder, tmp_path / "out", *ONE_BUILD, *small, cases=600)
    assert {one["site"] for one in ran.json["findings"]} == {"tiling key 1", "tiling key 2"}


def test_an_error_in_the_last_digits_hides_no_gross_one(tmp_path):
    folder = blend(tmp_path)
    plant(folder / "op_kernel/blend.cpp", "= 2 * ", "= (i < 150 ? 2.001f : 3) * ")
    small = ("--max-elements", 500, "--stop-after", 2)
    ran = fuzz(folder, tmp_path / "out", *small, cases=600)
    sites = {one["site"] for one in ran.json["findings"]}
    assert sites == {"tiling key 0", "tiling key 0, in the last digits"}


def test_a_failure_that_the_real_ub_cannot_show_is_listed_apart(tmp_path):
    folder = example("pick_rows", tmp_path)
    wrong = "tiling->tileLength = (ubBytes < 100000 && tiling->picks > 40 ? 3 : 1) * ubBytes / 2"
    plant(folder / "op_host/pick_rows_tiling.cpp", "tiling->tileLength = ubBytes / 2", wrong)
    ran = fuzz(folder, tmp_path / "out", *ONE_BUILD, "--max-elements", 20000, cases=600)
    assert (ran.status, ran.json["findings"]) == (0, [])
    assert "bytes of UB" in ran.json["apart"][0]["message"]


def test_ub_stays_above_what_the_tiling_sets_aside(tmp_path):
    folder = example("pick_rows", tmp_path)
    less = "ubBytes -= 32768; context->SetLocalMemorySize(ubBytes); tiling->tileLength ="
    plant(folder / "op_host/pick_rows_tiling.cpp", "tiling->tileLength =", less)
    options = fit(f"ascend:{folder}", TargetOptions()).ascend
    assert 32768 <= options.least_ub_bytes <= 49152


def test_a_case_gets_the_real_ub_where_the_tiling_sets_more_aside_than_it_has(tmp_path):
    folder, path = example("pick_rows", tmp_path), tmp_path / "case.json"
    less = "if (tiling->picks > 999) context->SetLocalMemorySize(ubBytes -= 200000);"
    right = "tiling->tileLength ="
    plant(folder / "op_host/pick_rows_tiling.cpp", right, f"{less} {right}")
    x, index = Tensor.dense(np.ones((2, 8), "float32")), Tensor.dense(np.ones(1000, "int32"))
    inputs = {"x": x, "index": index}
    write_case(Case.single("take", inputs, {"axis": 0}, machine=Machine(2, 1 << 16)), path)
    ran = cli("check", path, "--target", f"ascend:{folder}")
    assert "2 pass, 0 fail, 0 known, 0 declined" in ran.out


def test_a_crash_of_the_tiling_on_empty_tensors_names_its_line_and_is_listed_apart(tmp_path):
    folder = example("pick_rows", tmp_path)
    line = plant(
        folder / "op_host/pick_rows_tiling.cpp", "picks, 1, platform", "picks, 0, platform"
    )
    ran = fuzz(folder, tmp_path / "filtered", *ONE_BUILD, "--max-elements", 500, cases=600)
    assert (ran.status, ran.json["findings"]) == (0, [])
    (apart,) = ran.json["apart"]
    assert (apart["kind"], apart["site"]) == ("crash", f"pick_rows_tiling.cpp:{line + 1}")

    (folder / "strideproof.toml").write_text("[ascend]\nfiltered = []\n")
    assert first_finding(folder, tmp_path, *ONE_BUILD)["site"] == apart["site"]


def test_a_fault_in_shape_inference_does_not_hide_one_in_the_kernel(tmp_path):
    folder = example("pick_rows", tmp_path)
    (inference,) = folder.glob("op_host/*infer*")
    line = plant(inference, "y = *context->GetInputShape(1);", "y.SetDimNum(26);")
    plant(folder / "op_host/pick_rows_tiling.cpp", ": BY_TILES", ": 3")
    ran = fuzz(folder, tmp_path / "out", *ONE_BUILD, "--stop-after", 2, cases=3000)
    found = {one["kind"]: one["site"] for one in ran.json["findings"]}
    assert found.keys() == {"out_of_bounds", "unwritten"}
    assert found["out_of_bounds"] == f"{inference.name}:{line}"


def test_the_shape_that_a_kernel_reports_is_compared(tmp_path):
    folder = example("pick_rows", tmp_path)
    kernel = folder / "op_kernel/pick_rows.cpp"
    output = 'Output("y")'
    plant(folder / "op_host/pick_rows_def.cpp", output, f"{output}.OutputShapeDependOnCompute()")
    plant(kernel, "GM_ADDR workspace", "GM_ADDR shapes, GM_ADDR workspace")
    report = """auto* words = (uint64_t*)shapes;
      if (GetBlockIdx() == 0)
        words[0] = 0x80000002, words[1] = tiling.picks % 64, words[2] = tiling.rowLength;"""
    plant(kernel, "const int64_t first =", f"{report} const int64_t first =")
    finding = first_finding(folder, tmp_path, *ONE_BUILD, "--max-elements", 2000)
    assert finding["message"].startswith("the kernel reports y as [")
    assert read_case(finding["path"]).inputs["index"].size >= 64


def test_a_key_with_no_branch_leaves_the_output_unwritten(tmp_path):
    folder = example("pick_rows", tmp_path)
    plant(folder / "op_host/pick_rows_tiling.cpp", ": BY_TILES", ": 3")
    finding = first_finding(folder, tmp_path, *ONE_BUILD)
    assert finding["kind"] == "unwritten"
    assert "the entry has no branch for this key" in finding["message"]


def test_a_missing_flag_is_found_in_a_kernel_that_works_in_place(tmp_path):
    folder = example("add_rows", tmp_path)
    flags = "SetFlag<HardEvent::MTE3_MTE2>(stored);\n    WaitFlag<HardEvent::MTE3_MTE2>(stored);"
    plant(folder / "op_kernel/add_rows.cpp", flags, "")
    finding = first_finding(folder, tmp_path)
    assert finding["kind"] == "sync"
    assert "MTE3_MTE2" in finding["message"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert re.findall(r"<b>core 0, pipe (\w+)</b>", page) == ["MTE3", "MTE2"]
    assert re.findall(r'"named"> +(DataCopyPad\(\w+)', page) == [
        "DataCopyPad(old",
        "DataCopyPad(place",
    ]
    assert re.search(r'"reached" data-cases="\w+"> +const int64_t row', page)


def test_a_deterministic_mode_that_always_fails_hides_no_missing_flag(tmp_path):
    folder = example("add_rows", tmp_path)
    flags = "SetFlag<HardEvent::MTE3_MTE2>(stored);\n    WaitFlag<HardEvent::MTE3_MTE2>(stored);"
    plant(folder / "op_kernel/add_rows.cpp", flags, "")
    (host,) = (folder / "op_host").glob("*.cpp")
    right = "tiling.set_rowLength(rowLength);"
    plant(host, right, f"{right} if (context->GetDeterministic()) tiling.set_count(0);")
    path, kinds = tmp_path / "case.json", []
    x, index = Tensor.dense(np.ones((1, 8), "float32")), Tensor.dense(np.zeros(2, "int32"))
    inputs = {"x": x, "index": index, "source": Tensor.dense(np.ones((2, 8), "float32"))}
    for cores in (1, 2):
        attrs, machine = {"axis": 0, "reduce": "add"}, Machine(cores, 1 << 16)
        write_case(Case.single("index_reduce", inputs, attrs, machine=machine), path)
        said = cli("check", path, "--target", f"ascend:{folder}").out
        kinds.append([kind for kind in ("sync", "mismatch") if f"{kind}:" in said])
    assert kinds == [["sync"], ["mismatch"]]


def test_the_golden_script_decides_the_op_and_not_a_kernel_that_is_always_wrong(tmp_path):
    folder = example("add_rows", tmp_path)
    plant(folder / "op_kernel/add_rows.cpp", "Add(sum,", "Max(sum,")
    assert first_finding(folder, tmp_path)["kind"] == "mismatch"


@pytest.mark.parametrize("wrong", ["Max", "Sub"])
def test_without_a_golden_script_the_name_says_how_terms_combine(tmp_path, wrong):
    folder = example("add_rows", tmp_path)
    (folder / "tests/assets/golden.py").unlink()
    plant(folder / "op_kernel/add_rows.cpp", "Add(sum,", f"{wrong}(sum,")
    assert first_finding(folder, tmp_path, "--op", "index_reduce")["kind"] == "mismatch"


def test_a_golden_script_is_the_reference_where_no_op_fits(tmp_path):
    picky = BLEND_GOLDEN.replace("return", "assert a.size % 7\n    return")
    folder = blend(tmp_path, picky)
    ran = fuzz(folder, tmp_path / "right", "--max-elements", 500, cases=30)
    assert (ran.status, ran.json["values_compared"]) == (0, True)

    plant(folder / "op_kernel/blend.cpp", "= 2 * ", "= (i < 150 ? 2 : 3) * ")
    finding = first_finding(folder, tmp_path, "--max-elements", 500)
    assert finding["kind"] == "mismatch"
    assert cli("check", finding["path"], "--target", f"ascend:{folder}").status == 1


def test_gaps_count_as_zeros_only_where_the_golden_script_compares_by_itself(tmp_path):
    golden = "def golden(a, b, **kwargs):\n    return (2 * a + b) * (a != 0)\n"
    folder = blend(tmp_path, golden + "def compare(*outputs): ...\n")
    plant(
        folder / "op_kernel/blend.cpp", "((float*)c)[i] =", "if (((float*)a)[i]) ((float*)c)[i] ="
    )
    small = ("--max-elements", 500)
    ran = fuzz(folder, tmp_path / "spared", *small, cases=60)
    assert (ran.status, ran.json["values_compared"]) == (0, True)

    (folder / "tests/assets/golden.py").write_text(golden)
    assert first_finding(folder, tmp_path, *small)["kind"] == "unwritten"


@pytest.mark.parametrize("golden", [None, "import os\ndef golden(a, b):\n    os.abort()\n"])
def test_without_a_reference_memory_is_checked_and_values_are_said_not_to_be(tmp_path, golden):
    folder = blend(tmp_path, golden)
    ran = fuzz(folder, tmp_path / "right", cases=30)
    assert (ran.status, ran.json["values_compared"]) == (0, False)
    assert "values were not compared" in ran.err
    assert ("SIGABRT" in ran.err) == bool(golden)
    if not golden:
        plant(
            folder / "op_kernel/blend.cpp",
            "i < tiling.count",
            "i < tiling.count + (tiling.count > 200)",
        )
        assert first_finding(folder, tmp_path)["kind"] == "out_of_bounds"


def test_init_writes_settings_that_run_and_never_replaces_them(tmp_path, monkeypatch):
    folder = example("add_rows", tmp_path)
    assert cli("init", folder).status == 0
    text = (folder / "strideproof.toml").read_text()
    assert 'op = "index_reduce"' in text
    assert 'updates = "source"' in text
    assert "negative_indices = false" in text
    assert cli("init", folder).status == 2
    monkeypatch.chdir(folder)
    ran = cli("fuzz", "--cases", 30, "--max-elements", 500, "--json")
    assert (ran.status, ran.json["cases"]) == (0, 30)

    plant(folder / "strideproof.toml", '"source"', '"2 * source"')
    assert cli("fuzz", "--cases", 30, "--stop-after", 1).status == 1


@pytest.mark.parametrize(
    ("settings", "words", "said"),
    [
        ('[ascend.bind]\ntabel = "x"', (), "add_rows has only table, indices, updates"),
        ('[ascend.bind]\ntable = "x +"', (), "is no expression"),
        ('[ascend]\nignore = ["hang"]', (), "ignore"),
        ('[ascend]\nincludes = ["nowhere"]', (), "nowhere"),
        ("", ("--chip", "ascend950"), "ascend910b"),
        ("", ("--op", "paged_read"), "[ascend.bind]"),
        ("", ("--dtypes", "int8"), "float32"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, settings, words, said):
    (tmp_path / "settings.toml").write_text(settings)
    ran = fuzz(
        EXAMPLES / "add_rows", tmp_path / "out", "--config", tmp_path / "settings.toml", *words
    )
    assert (ran.status, said in ran.err) == (2, True), ran.err


def test_a_parent_is_one_campaign_with_a_row_for_each_and_resumes(tmp_path):
    out, small = tmp_path / "out", (*ONE_BUILD, "--max-elements", 500)
    ran = fuzz(EXAMPLES, out, *small, cases=41)
    assert (ran.status, ran.json["cases"]) == (0, 41)
    assert [row["name"] for row in ran.json["operators"]] == ["add_rows", "pick_rows"]
    assert 'href="./pick_rows/report.html"' in (out / "report.html").read_text()
    assert fuzz(EXAMPLES, out).status == 2
    assert cli("fuzz", "--resume", "--out", out, "--cases", 60, "--json").json["cases"] == 60
    assert cli("report", out).status == 0


def test_a_parent_s_campaign_warns_of_an_operator_without_a_reference(tmp_path):
    ran = fuzz(blend(tmp_path / "ops", golden=None).parent, tmp_path / "out", cases=5)
    assert ran.json["warnings"][0].startswith("blend: values were not compared")
    assert "warning: blend: values were not compared" in ran.err


def test_only_operators_changed_since_a_revision_run_and_one_that_does_not_build_is_undecided(
    tmp_path,
):
    top = Path(shutil.copytree(EXAMPLES, tmp_path / "ops"))
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", "-C", top, *words], check=True)
    ran = fuzz(top, tmp_path / "none", "--changed-since", "HEAD")
    assert (ran.status, ran.json["operators"]) == (0, [])
    assert fuzz(top, tmp_path / "bad", "--changed-since", "no-such-branch").status == 2

    plant(top / "add_rows/op_host/add_rows.cpp", "#include <algorithm>", '#include "gone.h"')
    ran = fuzz(top, tmp_path / "one", "--changed-since", "HEAD")
    (row,) = ran.json["operators"]
    assert (ran.status, row["name"]) == (3, "add_rows")
    assert "gone.h" in row["problem"]
    assert json.loads((tmp_path / "one/operators.json").read_text())["format"] == 1


def test_a_folder_runs_on_dask(tmp_path):
    need("distributed")
    ran = fuzz(EXAMPLES / "add_rows", tmp_path / "out", "--scheduler", "local", cases=30)
    assert (ran.status, ran.json["cases"], ran.json["coverage"]["keys"]) == (0, 30, [1, 1])


def test_sizes_move_onto_what_the_tiling_compares(tmp_path):
    folder = example("pick_rows", tmp_path)
    right = "context->SetBlockDim(cores);"
    wrong = f"{right} if (tiling->rowLength * itemBytes == 6172) tiling->picks -= 1;"
    plant(folder / "op_host/pick_rows_tiling.cpp", right, wrong)
    words = (*ONE_BUILD, "--max-elements", 20000, "--min-size", 1)
    finding = first_finding(folder, tmp_path, *words, cases=8000)
    assert read_case(finding["path"]).inputs["x"].size % 1543 == 0


def test_updates_that_may_be_one_value_are_passed_so(tmp_path):
    """The planted scalar form adds twice to each row from the tenth on."""
    folder = example("add_rows", tmp_path)
    field = "TILING_DATA_FIELD_DEF(int64_t, count);"
    plant(folder / "op_host/add_rows_tiling.h", field, field + field.replace("count", "one"))
    count = "  tiling.set_rowLength(rowLength);\n"
    scalar = "if (context->GetInputShape(2)->GetStorageShape().GetDimNum() == 0) {\n"
    told = f"tiling.set_one(0);\n{scalar}tiling.set_one(1);\n}}\n"
    plant(folder / "op_host/add_rows.cpp", count, count + told)
    kernel = folder / "op_kernel/add_rows.cpp"
    plant(kernel, "DataCopyPad(term, terms", "if (!tiling.one) DataCopyPad(term, terms")
    adds = "if (tiling.one) Adds(sum, old, terms.GetValue(0) * (1 + (row > 8)), length); else "
    plant(kernel, "Add(sum, old", adds + "Add(sum, old")
    finding = first_finding(folder, tmp_path, "--max-elements", 2000)
    assert (finding["kind"], finding["status"]) == ("mismatch", "new")
    assert "a scalar for source" in finding["message"]
    case = read_case(finding["path"])
    assert case.inputs["source"].is_one_value and case.inputs["source"].size == 2
