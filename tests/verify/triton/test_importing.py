"""Kernels in packages that cannot be imported here."""

import sys

import pytest

from strideproof.models.ir.casefile import write_case
from support.cases import index, single, tensor
from support.cli import cli
from support.extras import need
from support.triton_faults import EXAMPLES

need("torch")
need("triton")

FILES = {
    "__init__.py": "import engine._C\nfrom .util import BLOCK\n",
    "util.py": """from __future__ import annotations
import torch, absent_library
BLOCK = TUNED = 256
if absent_library.is_fast():
    TUNED = 512
def typed(x: absent_library.Type): return x
""",
    "ops/rows.py": "import torch_npu\nfrom ..util import TUNED, BLOCK as SIZE, typed\n"
    + EXAMPLES.read_text()
    .replace("assert x.is_cuda", "assert typed(x).is_npu and torch.npu.is_available()")
    .replace("device=x.device", "device='npu:0'")
    .replace("BLOCK=256", "BLOCK=SIZE if len(x) < 4 else TUNED")
    .replace("live = at < total", "live = at < total + (total == 3)"),
}


def test_what_imports_is_checked_and_what_does_not_is_named(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "engine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "engine" / name).write_text(text)
    paths = [tmp_path / f"{at}.json" for at in range(3)]
    for path, rows, picks in zip(paths, (2, 2, 4), ([1, 0], [1, 0, 1], [0]), strict=True):
        write_case(single("take", tensor([[n] for n in range(rows)]), index(picks), axis=0), path)
    target = f"triton:{tmp_path}/engine/ops/rows.py:embedding"
    ran = cli("check", *paths, "--target", target, "--op", "embedding", "--json")
    right, wrong, lacking = (one for one in ran.json["results"] if one["target"] == target)
    assert right["status"] == "pass"
    assert wrong["kind"] == "out_of_bounds" and "engine was imported in part" in wrong["message"]
    assert lacking["status"] == "declined"
    assert "needs TUNED" in lacking["reason"] and "absent_library" in lacking["reason"]


@pytest.mark.parametrize("folder", ["", "lone_package"])
def test_a_function_that_cannot_be_defined_gets_the_first_error(tmp_path, monkeypatch, folder):
    from strideproof.verify.triton.importing import PartialImports
    from strideproof.verify.user_code import find

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    home = tmp_path / folder
    home.mkdir(exist_ok=True)
    (home / "lone.py").write_text("import absent_library\n@absent_library.jit\ndef f(): ...\n")
    if folder:
        (home / "__init__.py").touch()
    with pytest.raises(ModuleNotFoundError, match="absent_library"):
        PartialImports().load(f"{home}/lone.py:f", find)


def test_a_package_that_a_call_cannot_import_is_imported_in_part_by_the_next(tmp_path, monkeypatch):
    from strideproof.verify.triton.importing import PartialImports
    from strideproof.verify.user_code import find

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    (tmp_path / "late_package").mkdir()
    (tmp_path / "late_package" / "__init__.py").write_text("import absent_library\nSIZE = 4\n")
    (tmp_path / "late.py").write_text("def f():\n import late_package\n return late_package.SIZE")
    imports = PartialImports()
    call = imports.load(f"{tmp_path}/late.py:f", find)
    with pytest.raises(ImportError) as raised:
        call()
    assert "absent_library" in imports.blame(raised.value) and call() == 4
    assert not imports.blame(AttributeError("'Tensor' object has no attribute 'shap'"))
