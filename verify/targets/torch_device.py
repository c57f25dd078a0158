"""A call's tensors on PyTorch's device and back, and a fault that leaves the device unusable."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck, Finding
from strideproof.verify.emit.torch_arrays import from_torch, to_torch
from strideproof.verify.huge.grown_call import GROWN_CALL
from strideproof.verify.huge.sparse import is_large, nonzero, sparse_storage
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import FATAL, off_the_clock

_PIECE_BYTES = 1 << 28
_MOST_SET_BYTES = 1 << 20


def wait_for(device: str) -> None:
    """Raises if the device is not usable, or if any work that it was given has failed."""
    import torch

    torch.zeros(1, device=device).cpu()


@contextmanager
def own_faults(device: str) -> Iterator[None]:
    """A device reports a kernel's fault at some later call, and then at every call of the process.
    So it is asked here, where its words are always the same, and the runner is given up."""
    try:
        yield
    finally:
        try:
            if device != "cpu":
                wait_for(device)
        except RuntimeError as error:
            fault: Finding = crash_site.raised_by_library(error)
            if "assert" not in fault.message:  # only that is a way to refuse an index
                fault = Finding(fault.kind, fault.message, fault.site)
            FATAL.set(fault)
            raise fault from None


def untime_triton_compiles() -> None:
    """An autotuner compiles each of its configurations within one call."""
    if compiler := sys.modules.get("triton.compiler"):
        vars(compiler)["compile"] = off_the_clock()(compiler.compile)


def send(flat: Array, device: str) -> Any:
    """On the CPU it is shared. Of a huge storage only the bytes that are set travel."""
    import torch

    host = to_torch(flat)
    if torch.device(device).type == "cpu":
        return host
    if _is_huge(flat.size):
        return _send_set_bytes(flat.view(np.uint8), device).view(host.dtype)
    return host.to(device)


def fetch_into(flat: Array, storage: Any) -> None:
    """So that a change made on the device is seen."""
    if storage.is_cpu:
        return
    if _is_huge(flat.size):
        _fetch_set_bytes(flat.view(np.uint8), storage)
    else:
        to_torch(flat).copy_(storage.cpu())


def fetch(tensor: Any) -> Array:
    import torch

    if tensor.is_cpu or not _is_huge(tensor.numel()):
        return from_torch(tensor)
    raw = sparse_storage(tensor.untyped_storage().nbytes())
    _fetch_set_bytes(raw, tensor)
    flat = torch.from_numpy(raw).view(tensor.dtype)
    return from_torch(flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()))


def _is_huge(count: int) -> bool:
    return GROWN_CALL.get() is not None and is_large(count)


def _send_set_bytes(raw: Array, device: str) -> Any:
    import torch

    (places,), made = nonzero(raw), torch.zeros(raw.size, dtype=torch.uint8, device=device)
    made[torch.from_numpy(places).to(device)] = torch.from_numpy(raw[places]).to(device)
    return made


def _fetch_set_bytes(raw: Array, tensor: Any) -> None:
    import torch

    theirs = tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    raw[nonzero(raw)], count = 0, 0
    for start in range(0, raw.size, _PIECE_BYTES):
        piece = theirs[start : start + _PIECE_BYTES]
        if not piece.any():
            continue
        if (count := count + int(piece.count_nonzero())) > _MOST_SET_BYTES:
            raise CannotCheck("a huge tensor holds too many values")
        places = piece.nonzero()[:, 0]
        raw[start + places.cpu().numpy()] = piece[places].cpu().numpy()
