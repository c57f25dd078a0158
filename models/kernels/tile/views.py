"""Operands as the tile kernels see them: boxes inside row-major allocations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from strideproof.models.address.domain import Int
from strideproof.models.address.indexing import peel
from strideproof.models.address.tile import pad_left, view_offset
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.tensor import Shape, Tensor, row_major
from strideproof.models.machine import Buffer, Device, Lanes, Value


@dataclass(frozen=True, slots=True)
class View:
    """The box of extent `shape` at `starts` in the allocation of shape `raw`.

    The allocation begins at address `base` of the buffer. `fresh` says that the host has just
    written it.
    """

    buffer: Buffer
    shape: Shape
    raw: Shape
    starts: Shape
    base: int = 0
    fresh: bool = False

    @classmethod
    def packed(cls, buffer: Buffer, shape: Sequence[int], fresh: bool = False) -> "View":
        return cls(buffer, tuple(shape), tuple(shape), (0,) * len(shape), 0, fresh)

    def padded(self, rank: int) -> "View":
        shape, raw = (tuple(pad_left(sizes, rank, 1)) for sizes in (self.shape, self.raw))
        return replace(self, shape=shape, raw=raw, starts=tuple(pad_left(self.starts, rank, 0)))

    def address(self, tile_starts: Sequence[Int], coordinates: Sequence[Int], bits: int) -> Int:
        """An element of the tile that is cut from this view at `tile_starts`."""
        starts = [own + cut for own, cut in zip(self.starts, tile_starts, strict=True)]
        return view_offset(self.raw, starts, coordinates, bits)

    def load(self, lanes: Lanes, address: Int, mask: Array | None = None) -> Value:
        return self.buffer.load(lanes, address + self.base if self.base else address, mask)

    def describe(self) -> str:
        return f"{list(self.shape)} at {list(self.starts)} of raw {list(self.raw)}"


def as_view(device: Device, name: str, tensor: Tensor) -> View | None:
    """The input in place, if some row-major allocation has it as a box."""
    raw = _raw_shape(tensor.shape, tensor.strides)
    if raw is None:
        return None
    starts = peel(int(tensor.offset), raw)
    inner = zip(starts[1:], tensor.shape[1:], raw[1:], strict=True)
    if any(start + size > room for start, size, room in inner):
        starts[1:] = [0] * (len(raw) - 1)  # the allocation then begins inside the storage
    raw = (raw[0] + starts[0], *raw[1:])
    base = -sum(start * stride for start, stride in zip(starts, row_major(raw), strict=True))
    return View(device.input(name, tensor), tuple(map(int, tensor.shape)), raw, tuple(starts), base)


def _raw_shape(shape: Shape, strides: Shape) -> Shape | None:
    raw = [int(size) for size in shape]
    for d in reversed(range(len(shape))):
        if shape[d] == 1:
            continue
        room, skew = divmod(strides[d], prod(raw[d + 2 :]))
        if d == len(shape) - 1:
            if strides[d] != 1:
                return None
        elif skew or room < raw[d + 1]:
            return None
        else:
            raw[d + 1] = room
    return tuple(raw)
