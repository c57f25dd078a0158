"""Rules about names that hold over all source."""

import ast
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def shared_class_names(root):
    homes = defaultdict(list)
    for folder in ("src", "models", "strategies", "verify"):
        for path in (root / folder).rglob("*.py"):
            if path.resolve().is_relative_to((root / folder).resolve()):  # src links to the rest
                for one in ast.walk(ast.parse(path.read_bytes())):
                    if isinstance(one, ast.ClassDef) and not one.name.startswith("_"):
                        homes[one.name].append(str(path.relative_to(root)))
    return {name: sorted(paths) for name, paths in homes.items() if len(paths) > 1}


def test_no_two_public_classes_share_a_name():
    assert shared_class_names(ROOT) == {}


def test_a_shared_class_name_is_seen(tmp_path):
    for folder in ("models", "verify"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.py").write_text("class Plan: ...\nclass _Step: ...\n")
    assert shared_class_names(tmp_path) == {"Plan": ["models/a.py", "verify/a.py"]}


def op_names(root):
    return list(runpy.run_path(str(ROOT / "tools/op_names.py"))["violations"](root))


def planted(root, where, text):
    (root / where).parent.mkdir(parents=True)
    (root / where).write_text(text)
    return root


@pytest.mark.parametrize(
    "line",
    [
        'KERNELS = {"paged_gather": 1}',
        "def _index_put_case(): ...",
        "class SegmentSumPlan: ...",
        "x = 1  # as scatter_elements does",
        '"""Like bucketize."""',
        '"""As `take` does."""',
        '"""Like index_select."""',
        'HINT = "try --op index"',
        'same = node.op == "index"',
        'same = node.op in ("abs", "unique")',
        'case = Case.single("index", {}, {})',
        'declared = OPS["unique"]',
        'DEFAULT_OP: str = "index"',
        'domain = Domain(ops=("index",))',
        'first = "arange"',
        "from strideproof.models.ops import index",
        "from strideproof.models.ops.take import _thin",
    ],
)
def test_the_lint_rule_sees_an_ops_name(tmp_path, line):
    (found,) = op_names(planted(tmp_path, "verify/a.py", f"import os\n{line}\n"))
    assert found.startswith("verify/a.py:2: names the op")


@pytest.mark.parametrize(
    ("where", "line"),
    [
        ("verify/a.py", 'y = np.take(x, np.arange(3))[inputs["index"]]  # take a unique index'),
        ("verify/a.py", 'same = role == "index" and pattern == "unique"'),
        ("verify/proofs/theorems/a.py", 'op = "index_put"'),
        ("models/kernels/a.py", 'op = "index_put"'),
    ],
)
def test_the_lint_rule_lets_plain_words_and_the_models_be(tmp_path, where, line):
    assert op_names(planted(tmp_path, where, line)) == []


def test_the_lint_rule_fails_as_a_command(tmp_path):
    planted(tmp_path, "strategies/a.html", "<p>masked_fill</p>")
    command = [sys.executable, ROOT / "tools/op_names.py", tmp_path]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, "a.html:1: names the op masked_fill" in ran.stderr) == (1, True)
