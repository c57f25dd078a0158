"""Exports that call a `torch:` or `triton:` function."""

import runpy

import pytest

from strideproof.models.ir.casefile import write_case
from strideproof.verify.formats.writing import export_file
from strideproof.verify.formats.writing.confirm import confirm
from strideproof.verify.formats.writing.export import Export, Rerun
from strideproof.verify.formats.writing.script import snippets
from strideproof.verify.targets.protocol import TargetSpec
from support.cases import index, single, tensor
from support.extras import need
from support.triton_faults import EXAMPLES

need("torch")

CASE = single("take", tensor([[1, 2], [3, 4]]), index([-1, 0]), axis=0)


@pytest.mark.parametrize("wrong", [False, True])
@pytest.mark.parametrize(
    ("parameters", "result"),
    [
        ("x, index, axis", "x[index]"),
        ("x, index, dim", "x[index]"),
        ("x, dim, index", "x.index_select(dim, index)"),
        ("*args", "torch.index_select(*args)"),
    ],
)
def test_a_script_calls_the_function_as_the_target_does(tmp_path, parameters, result, wrong):
    (tmp_path / "k.py").write_text(f"import torch\ndef f({parameters}): return {result} + {+wrong}")
    write_case(CASE, tmp_path / "case.json")
    out, target = tmp_path / "repro.py", f"torch:{tmp_path}/k.py:f"
    assert not export_file(str(tmp_path / "case.json"), "torch", out, target, "index_select").notes
    assert "strideproof" not in out.read_text()
    if wrong:
        with pytest.raises(AssertionError, match="mismatch"):
            runpy.run_path(str(out))
    else:
        runpy.run_path(str(out))


def test_without_a_gpu_a_triton_script_fails_in_the_interpreter(tmp_path):
    need("triton")
    text = EXAMPLES.read_text().replace("assert x.is_cuda", "")
    (tmp_path / "k.py").write_text(text.replace("out + at, value", "out + at, value + 1"))
    write_case(single("take", tensor([[1], [3]]), index([1]), axis=0), tmp_path / "case.json")
    target, out = f"triton:{tmp_path}/k.py:embedding", tmp_path / "test_repro.py"
    made = export_file(str(tmp_path / "case.json"), "pytest", out, target, "embedding", rerun=True)
    assert made.fails and "is 4.0, expected 3.0" in made.notes[-1]


@pytest.mark.parametrize(("device", "fails"), [("cpu", None), ("cuda", True)])
def test_an_error_counts_as_the_failure_only_where_the_script_had_a_gpu(tmp_path, device, fails):
    export = Export(CASE, tmp_path / "repro.py", TargetSpec("triton:k.py:f"), None)
    said = snippets.TRITON_DEVICE.strip().splitlines()[-1]
    code = f"DEVICE = {device!r}; {said}; print('x' * 2**17); raise RuntimeError('illegal access')"
    assert confirm(export, Rerun(code, "sys"))[0] is fails
