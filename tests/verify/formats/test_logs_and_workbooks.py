import csv
import json
import random
from pathlib import Path

import openpyxl

from strideproof.models.ir.casefile import read_case
from support.cli import cli
from support.damage import damaged_files

CALLS = {
    "aten.add.Tensor": ["((T([3], f32), T([3], f32)), {})"],
    "aten.embedding.default": ["((T([50, 8], bf16), T([2, 5], i64), 0), {})"],
    "aten.index.Tensor": [
        "((T([3, 7, 4], f16, stride=(40, 4, 1)), [None, T([2, 5], i64, stride=(1, 0))]), {})",
        "((T([6, 4], f16), [T([6], b8)]), {})",
    ],
    "aten.index_put_.default": ["((T([6, 4], i32), [T([6, 4], b8)], T([7], i32), True), {})"],
    "aten.masked_fill.Scalar": ["((T([2, 4], f16), T([2, 1], b8), -inf), {})"],
    "aten.scatter.value_reduce": ["((T([4], f32), 0, T([3], i64), 2), {'reduce': 'add'})"],
    "aten._embedding_bag.default": [
        "((T([9, 4], f32), T([7], i64), T([3], i64), False, 1, True, None), {})"
    ],
    "aten.gather.default": [f"((T([{n}], f32), 0, print('ran')), {{}})" for n in range(30)],
    "aten._embedding_bag_backward.default": ["((T([2], f32),), {'layout': torch.strided})"],
}
LOG = "".join(
    f"Operator: {name}\n" + "".join(f"cnt: 2, {one}\n" for one in calls)
    for name, calls in CALLS.items()
)


def run(tmp_path, name, *flags):
    return cli("import", tmp_path / name, "--out", tmp_path / "out", *flags)


def test_a_log_gives_cases_with_its_strides(tmp_path):
    (tmp_path / "log.txt").write_text(LOG)
    entries = {k: [{"count": 1, "inputs": one} for one in calls] for k, calls in CALLS.items()}
    (tmp_path / "log.json").write_text(json.dumps(entries))
    done = run(tmp_path, "log.txt", "--json").json
    assert done == run(tmp_path, "log.json", "--json").json
    cases = list(map(read_case, done["imported"]))
    ops = "take index index index_put masked_fill scatter_elements embedding_bag"
    assert [case.nodes[0].op for case in cases] == ops.split()
    assert [one.strides for one in cases[1].inputs.values()] == [(40, 4, 1), (1, 0)]
    assert [cases[1].nodes[0].attrs["axes"], cases[5].nodes[0].attrs["reduce"]] == [(1,), "add"]
    assert list(done["skipped_by_reason"].values()) == [30, 1]
    assert cli("check", tmp_path / "out").status == 0
    flags = ("--cases", 60, "--seed", 1, "--out", tmp_path / "campaign")
    assert cli("fuzz", "--from", tmp_path / "out", *flags).status == 0
    assert len(list((tmp_path / "campaign" / "parents").iterdir())) == len(cases)


def test_skips_are_counted_unless_all_are_asked_for(tmp_path):
    (tmp_path / "log.txt").write_text(LOG)
    brief = run(tmp_path, "log.txt").out.splitlines()
    assert len(brief) == 3 and brief[0].startswith("skipped 30 rows, such as row 8")
    assert len(run(tmp_path, "log.txt", "--all-reasons").out.splitlines()) == 32


def test_a_workbook_reads_as_its_csv(tmp_path):
    table = Path(__file__).parents[3] / "examples" / "tables" / "ttk.csv"
    heading, *rows = csv.reader(table.read_text().splitlines())
    book = openpyxl.Workbook()
    book.active.append(["Notes on these cases"])
    for some in (rows[:2], rows[2:]):
        sheet = book.create_sheet()
        for row in (["A title"], [], heading, *some):
            sheet.append(row)
    book.save(path := tmp_path / "cases.xlsx")
    assert run(tmp_path, path, "--json").json == run(tmp_path, table, "--json").json
    for damaged in damaged_files(path.read_bytes(), random.Random(0), 20):
        path.write_bytes(damaged)
        ran = run(tmp_path, path)
        assert ran.status == 0 or (ran.status, ran.err.count("\n")) == (2, 1)


def test_a_damaged_log_gives_cases_or_exit_2(tmp_path):
    for damaged in damaged_files(
        LOG[: LOG.index("Operator: aten.gather")].encode(), random.Random(0), 40
    ):
        (tmp_path / "log.txt").write_bytes(damaged)
        assert run(tmp_path, "log.txt").status in (0, 2)
