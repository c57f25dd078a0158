"""The ops that move lanes within a block, or multiply blocks."""

from collections.abc import Callable

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.verify.triton.ir import IrOp
from strideproof.verify.triton.values import TAINT, Tile, dtype_of, unsigned, worst

Move = Callable[..., Array]
_TF32_BITS = 0xFFFFE000


def whole(data: Array, shape: tuple[int, ...], count: int = 0) -> Array:
    """With each axis of the block at its own size, and for `count` programs."""
    return np.broadcast_to(data, (count or len(data), *shape))


def _alike(op: IrOp, arrays: tuple[Array, ...]) -> list[Array]:
    count = max(map(len, arrays))
    return [whole(one, kind.shape, count) for one, kind in zip(arrays, op.arg_types, strict=True)]


def move(op: IrOp) -> Move | None:
    """From the operands' lanes to the result's. It serves their taints too."""
    name, shape = op.name.removeprefix("tt."), op.types[0].shape if op.types else ()
    if name == "splat":
        return lambda a: a.reshape(-1, *[1] * len(shape))
    if name == "broadcast":
        return lambda a: a
    if name == "expand_dims":
        key = (*[slice(None)] * (op.number("axis") + 1), None)
        return lambda a: a[key]
    if name in ("reshape", "unsplat"):
        return lambda a: whole(a, op.arg_types[0].shape).reshape(-1, *shape)
    if name == "trans":
        order = [0, *(axis + 1 for axis in op.numbers("order"))]
        return lambda a: a.transpose(order)
    if name == "join":
        return lambda *pair: np.stack(_alike(op, pair), -1)
    if name == "cat":
        return lambda *pair: np.concatenate(_alike(op, pair), 1)
    return None


def moved(how: Move, args: list[Tile]) -> Tile:
    data = how(*[one.data for one in args])
    if all(one.taint is None for one in args):
        return Tile(data)
    clean = np.zeros((1,) * args[0].data.ndim, TAINT)
    return Tile(data, how(*[clean if one.taint is None else one.taint for one in args]))


def select(test: Tile, yes: Tile, no: Tile) -> Tile:
    spare = (..., *[None] * (yes.data.ndim - test.data.ndim))  # one test may choose whole blocks
    chosen = test.data[spare]
    data = np.where(chosen, yes.data, no.data)
    taint = None
    if yes.taint is not None or no.taint is not None:
        taint = np.where(chosen, *(TAINT(0) if t.taint is None else t.taint for t in (yes, no)))
    if test.taint is not None:
        differ = unsigned(yes.data) != unsigned(no.data)
        taint = worst([taint, test.taint[spare] * differ, *_either(test.taint[spare], yes, no)])
    return Tile(data, taint if taint is not None and taint.any() else None)


def _either(doubt: Array, *choices: Tile) -> list[Array]:
    return [one.taint * (doubt != 0) for one in choices if one.taint is not None]


def dot(op: IrOp, a: Tile, b: Tile, c: Tile) -> Tile:
    dtype = dtype_of(op.types[0].element)
    left, right = (whole(t.data, kind.shape) for t, kind in zip((a, b), op.arg_types, strict=False))
    if left.dtype == np.float32 and op.attrs.get("inputPrecision") == "0":  # the default, TF32
        left, right = ((unsigned(one) & _TF32_BITS).view(np.float32) for one in (left, right))
    wide = np.int64 if dtype.kind == "i" else np.float64
    data = (left.astype(wide) @ right.astype(wide) + c.data).astype(dtype)
    rows = None if a.taint is None else a.taint.max(-1, keepdims=True)
    columns = None if b.taint is None else b.taint.max(-2, keepdims=True)
    return Tile(data, worst([rows, columns, c.taint]))


def histogram(op: IrOp, values: Tile, mask: Tile | None = None) -> Tile:
    (bins,), shape = op.types[0].shape, op.arg_types[0].shape
    counted = (values.data >= 0) & (values.data < bins) & (True if mask is None else mask.data)
    counted = whole(counted, shape)
    data = np.zeros((len(counted), bins), dtype_of(op.types[0].element))
    np.add.at(data, (counted.nonzero()[0], whole(values.data, shape, len(counted))[counted]), 1)
    taint = values.taint
    if mask is not None:
        taint = worst([None if taint is None else taint * mask.data, mask.taint])
    return Tile(data, None if taint is None else taint.max(1, keepdims=True))
