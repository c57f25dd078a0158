"""What a device needs, with none at hand: PyTorch takes `cpu:0` for one that is not plain `cpu`."""

from contextlib import closing

import numpy as np
import pytest

from strideproof.models.ir.outcome import CannotCheck, Raised
from strideproof.verify.huge.sparse import flat_zeros, nonzero
from strideproof.verify.targets import torch_device
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.cases import index, single, tensor
from support.extras import need

torch = need("torch")

# As with CUDA, the call that causes a fault returns, and every later one raises.
STICKY = """
import sys, time, types, torch

compiler = sys.modules["triton.compiler"] = types.ModuleType("triton.compiler")
compiler.compile = time.sleep
WORDS = {1: "an illegal memory access was encountered", 2: "device-side assert triggered"}

def gather(x, dim, index):
    if words := WORDS.get(int(index[0])):
        def broken(*_, **__):
            raise RuntimeError(f"CUDA error: {words}")
        torch.zeros = broken
    if index[0] == 2:
        raise NotImplementedError("this must not hide the fault")
    if index[0] == 3:
        compiler.compile(0.8)
    return x.gather(dim, index)
"""


def test_a_fault_is_blamed_on_its_case_alone_and_a_compile_is_no_hang(tmp_path):
    (tmp_path / "k.py").write_text(STICKY)
    spec = TargetSpec(f"torch:{tmp_path}/k.py:gather", "gather", device="cpu:0", timeout_s=0.5)
    x = tensor([5, 6, 7, 8])
    cases = [single("gather_elements", x, index([at]), axis=0) for at in (0, 1, 3, 2)]
    with closing(open_target(spec, searching=True)) as target:
        before, illegal, slow, asserted = (runs[-1].result for runs in target.run(cases))
        ((after,),) = target.run(cases[:1])
    assert [one["y"].tolist() for one in (before, slow, after.result)] == [[5], [8], [5]]
    assert "illegal memory access" in illegal.site and not isinstance(illegal, Raised)
    assert "assert" in asserted.site and isinstance(asserted, Raised)


def test_a_huge_storage_travels_as_its_set_bytes(monkeypatch):
    monkeypatch.setattr(torch_device, "_PIECE_BYTES", 1 << 20)
    flat = flat_zeros(3 << 20, np.int32)
    flat[[5, -1]] = 7, -2
    there = torch_device._send_set_bytes(flat.view(np.uint8), "cpu").view(torch.int32)
    assert there[[5, -1]].tolist() == [7, -2] and there.count_nonzero() == 2
    there[5], there[1 << 20] = 0, 256
    torch_device._fetch_set_bytes(flat.view(np.uint8), there[9:])
    (places,) = nonzero(flat)
    assert (places.tolist(), flat[places].tolist()) == ([1 << 20, flat.size - 1], [256, -2])
    with pytest.raises(CannotCheck, match="too many"):
        torch_device._fetch_set_bytes(flat.view(np.uint8), there.fill_(-1))
