"""Arrays as PyTorch tensors and back, over the same memory."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import COMPLEX, DTYPES, FLOAT8, NAMES, Array, bits

_NOT_IN_NUMPY = {"bfloat16": "int16"} | dict.fromkeys(FLOAT8, "uint8")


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
