"""A value of the IR, in many programs at once."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce

import ml_dtypes
import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck

TAINT = np.uint16
POISON_BYTE = 0x5A  # a far-off index in every integer type
_DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}


class Tile:
    """`data` has an axis for the programs, and then the block's. Any of them may have size 1
    in place of its own, where the value is the same all along it.

    `taint` is None if every lane is defined. Otherwise it has as many axes as `data`, and holds 0
    or the number of the reason why a lane is not.
    """

    __slots__ = ("data", "taint")

    def __init__(self, data: Array, taint: Array | None = None) -> None:
        self.data, self.taint = data, taint

    def rows(self, rows: Array) -> "Tile":
        """For some of the programs."""
        data, taint = self.data, self.taint
        return Tile(
            data if len(data) == 1 else data[rows],
            taint if taint is None or len(taint) == 1 else taint[rows],
        )


@cache
def dtype_of(element: str) -> np.dtype[np.generic]:
    """Integers are held as signed ones, and a pointer as an int64."""
    if element.startswith("!tt.ptr"):
        return np.dtype(np.int64)
    if element not in _DTYPES:
        raise CannotCheck(f"the Triton executor lacks the type {element.partition('<')[0]}")
    dtype: np.dtype[np.generic] = np.dtype(_DTYPES[element])
    return dtype


@cache
def poison(dtype: np.dtype[np.generic]) -> Array:
    """What an undefined lane holds."""
    byte = {"i": POISON_BYTE, "b": 1}.get(dtype.kind, 0xFF)
    return np.full(dtype.itemsize, byte, np.uint8).view(dtype).reshape(())


def unsigned(data: Array) -> Array:
    """The same bits."""
    return data.view(f"u{data.itemsize}")


def worst(taints: Iterable[Array | None]) -> Array | None:
    some = [taint for taint in taints if taint is not None]
    return reduce(np.maximum, some) if some else None


def unless_clean(taint: Array | None) -> Array | None:
    return taint if taint is not None and taint.any() else None


def merged(count: int, parts: Sequence[tuple[Array, Sequence[Tile]]]) -> list[Tile]:
    """The values of `count` programs, from those of groups that took different paths."""
    made = []
    for tiles in zip(*(values for _, values in parts), strict=True):
        arrays = [one for tile in tiles for one in (tile.data, tile.taint) if one is not None]
        shape = (count, *np.broadcast_shapes(*(one.shape[1:] for one in arrays)))
        data = np.empty(shape, tiles[0].data.dtype)
        taint = np.zeros(shape, TAINT) if len(arrays) > len(tiles) else None
        for (rows, _), tile in zip(parts, tiles, strict=True):
            data[rows] = tile.data
            if taint is not None and tile.taint is not None:
                taint[rows] = tile.taint
        made.append(Tile(data, taint))
    return made
