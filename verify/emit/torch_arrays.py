"""Arrays as PyTorch tensors and back, over the same memory."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import COMPLEX, DTYPES, FLOAT8, NAMES, Array, bits
from strideproof.models.ir.tensor import reach

_NOT_IN_NUMPY = {"bfloat16": "int16"} | dict.fromkeys(FLOAT8, "uint8")
_MOST_LEAD_ELEMS, _PAGE_ELEMS = 1 << 20, 1 << 12


def to_torch(array: Array) -> Any:
    import torch

    dtype = NAMES[array.dtype]
    return torch.from_numpy(array if dtype in COMPLEX else bits(array)).view(getattr(torch, dtype))


def from_torch(tensor: Any) -> Array:
    import torch

    tensor, dtype = tensor.detach().cpu().resolve_conj(), str(tensor.dtype).removeprefix("torch.")
    if dtype not in _NOT_IN_NUMPY:
        return np.asarray(tensor.numpy())
    return np.asarray(tensor.view(getattr(torch, _NOT_IN_NUMPY[dtype])).numpy().view(DTYPES[dtype]))


def stored_bytes(tensor: Any) -> int:
    """What `laid_out` keeps of a tensor's storage."""
    return int((_lead(tensor) + _span(tensor)) * tensor.element_size())


def laid_out(tensor: Any, *, copy: bool = False) -> Array:
    """The tensor with its strides and offset, over as much of its storage as they need.

    Raises `NotImplementedError`, which says what the tensor is, if no case can hold it.
    """
    import torch

    dtype = str(tensor.dtype).removeprefix("torch.")
    if dtype not in DTYPES:
        raise NotImplementedError(f"a tensor of {dtype}")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        raise NotImplementedError("a sparse, nested or meta tensor")
    if not tensor.numel():
        return np.zeros(tuple(tensor.shape), DTYPES[dtype])
    lead, tensor = _lead(tensor), tensor.detach()
    flat = tensor.as_strided((lead + _span(tensor),), (1,), tensor.storage_offset() - lead)
    storage = from_torch(flat.to("cpu", copy=copy).resolve_neg())
    strides = [stride * storage.itemsize for stride in tensor.stride()]
    return np.ndarray(tuple(tensor.shape), storage.dtype, storage, lead * storage.itemsize, strides)


def _lead(tensor: Any) -> int:
    """A far offset keeps only its alignment: what lies before may be all the other layers."""
    offset = int(tensor.storage_offset())
    return offset if offset <= _MOST_LEAD_ELEMS else _PAGE_ELEMS + offset % _PAGE_ELEMS


def _span(tensor: Any) -> int:
    return reach(tensor.shape, tensor.stride())[1] + 1 if tensor.numel() else 0


def on_torch(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Under `@op`, for a reference that is written for PyTorch tensors."""

    @wraps(reference)
    def on_arrays(*args: Array | None, **attrs: Any) -> Any:
        try:
            made = reference(*(one if one is None else to_torch(one) for one in args), **attrs)
        except RuntimeError as error:
            if "not implemented for" in str(error):
                raise NotImplementedError(str(error)) from None
            raise
        if isinstance(made, tuple | list):
            return [from_torch(one) for one in made]
        return made if made is None else from_torch(made)

    return on_arrays
