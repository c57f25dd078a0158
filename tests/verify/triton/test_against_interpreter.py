"""On correct kernels, the executor and Triton's own interpreter agree."""

import os
import subprocess
import sys

import pytest

from support.extras import need

torch = need("torch")
need("triton")

from strideproof.verify.triton.lowering import catching_launches  # noqa: E402
from support import triton_programs as programs  # noqa: E402


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(int(os.environ.get("TRITON_SEEDS", 1))))
def test_seeded_kernels_give_the_interpreters_results(tmp_path, seed):
    source, formulas = programs.kernels(seed)
    path, saved = tmp_path / "drawn.py", tmp_path / "results.pt"
    path.write_text(source)
    command = [sys.executable, "-P"][: 1 + (sys.version_info >= (3, 11))]
    command += [programs.__file__, path, str(seed), saved]
    with subprocess.Popen(command, env=os.environ | {"TRITON_INTERPRET": "1"}) as interpreter:
        with catching_launches():
            ours = programs.results(path, seed)
        assert interpreter.wait() == 0
    wrong = []
    for name, theirs in torch.load(saved).items():
        assert theirs.any()
        rows = zip(formulas[name] or [name] * 2, ours[name], theirs, strict=True)
        for text, got, wanted in rows:
            rounded = "float" in text and "bitcast" not in text
            if not torch.allclose(got, wanted, 2e-6 * rounded, 1e-7 * rounded, equal_nan=True):
                wrong.append(text)
    assert wrong == []
