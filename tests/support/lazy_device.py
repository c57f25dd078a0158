"""PyTorch's `lazy` device needs no hardware, and falls back to the CPU as torch_npu does."""

from strideproof.verify.targets import pytorch


def load():
    import torch._lazy.ts_backend

    torch._lazy.ts_backend.init()
    return pytorch.load("lazy", 1, False)
