"""PyTorch's other functions that work element by element. Only a result's shape is known."""

from functools import cache, partial
from typing import Any

import torch

from strideproof.verify.proofs.symbolic.terms import SymbolicValue
from strideproof.verify.proofs.triton import views
from strideproof.verify.proofs.triton.functions import Function, dtype_of
from strideproof.verify.proofs.triton.regions import RegionView

_OPERATORS = {"__truediv__": "div", "__itruediv__": "div_", "__pow__": "pow"}


@cache
def pointwise(name: str) -> Function | None:
    """The function of this name, if PyTorch tags it so."""
    name = _OPERATORS.get(name, name)
    op = None if name.startswith("_") else getattr(torch.ops.aten, name, None)
    tags = [tag for one in (op.overloads() if op else ()) for tag in getattr(op, one).tags]
    is_method = hasattr(torch.Tensor, name)
    return partial(_apply, name) if torch.Tag.pointwise in tags and is_method else None


def _sample(value: Any) -> Any:
    if isinstance(value, RegionView):
        dtype = getattr(torch, value.dtype.settled())
        return torch.ones([1] * bool(value.shape), dtype=dtype, device="cpu")
    return 1 if isinstance(value, SymbolicValue) else 1.0 if isinstance(value, float) else value


def _apply(name: str, *args: Any, **named: Any) -> RegionView:
    tensors = [one for one in (*args, *named.values()) if isinstance(one, RegionView)]
    path, in_place = tensors[0].path, name.endswith("_")
    if in_place or named.pop("inplace", False):
        tensors[0].region.contents.is_changed = True
        return tensors[0]
    with torch._C.DisableTorchFunction():
        given = {key: _sample(value) for key, value in named.items()}
        made = getattr(torch.ops.aten, name)(*map(_sample, args), **given)
    if not isinstance(made, torch.Tensor) or name in _MAY_ALIAS:
        path.refuse(f"PyTorch's {name}")
    shape = views.broadcast_shapes(*(one.shape for one in tensors))
    return views.laid_out_like(tensors, shape, dtype_of(path, made.dtype, ""))


_MAY_ALIAS = ("positive", "conj_physical")
