"""A core's share of a range, taken tile by tile through UB."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from strideproof.models.address.domain import cdiv
from strideproof.models.address.tiling import chunk_bounds, chunk_item, chunk_split
from strideproof.models.ir.dtypes import Array
from strideproof.models.kernels.simt.host import SimtHost, convert
from strideproof.models.machine import Buffer, Device, Lanes
from strideproof.models.machine.lanes import keep
from strideproof.models.machine.launch import STEP_LANES


@dataclass(frozen=True, slots=True)
class SimtTiling:
    """`items` under the chunk split, in tiles of `tile_items`. An item has `item_elems` elements.

    One lockstep step holds `tiles_at_once` consecutive tiles of each of some cores.
    """

    items: int
    per_core: int
    cores: int
    tile_items: int
    item_elems: int

    @classmethod
    def of(cls, items: int, cores: int, tile_items: int, item_elems: int = 1) -> "SimtTiling":
        per_core, used = chunk_split(items, cores) if items else (1, 0)
        return cls(items, per_core, used, min(tile_items, per_core), item_elems)

    def __str__(self) -> str:
        return f"cores {self.cores}, tiles per core {self.tiles}, tile length {self.tile_items}"

    @property
    def tiles(self) -> int:
        return int(cdiv(self.per_core, self.tile_items))

    @property
    def tiles_at_once(self) -> int:
        step_elems = max(self.cores, 1) * self.tile_items * self.item_elems
        return min(self.tiles, max(1, STEP_LANES // step_elems))

    def buffer(self, device: Device, name: str, dtype: str, item_elems: int = 1) -> Buffer:
        elems = self.tile_items * item_elems
        return device.ub(name, dtype, elems, self.cores, self.tiles_at_once)

    def steps(self) -> Iterator[tuple[Lanes, Array, Array]]:
        """The lanes, each one's slot in its tile, and its item: flat, and in order in a tile."""
        cores_at_once = max(1, STEP_LANES // (self.tile_items * self.item_elems))
        slot = np.arange(self.tile_items)
        for first_tile in range(0, self.tiles, self.tiles_at_once):
            copy = np.arange(min(self.tiles_at_once, self.tiles - first_tile))[:, None, None]
            for first in range(0, self.cores, cores_at_once):
                core = np.arange(first, min(self.cores, first + cores_at_once))[:, None]
                item = chunk_item(core, slot, first_tile + copy, self.per_core, self.tile_items)
                inside = item < chunk_bounds(core, self.per_core, self.items)[1]
                if inside.any():
                    yield Lanes(core, None, copy).where(inside), keep(slot, inside), item[inside]


def copy_through_ub(host: SimtHost, source: Buffer, target: Buffer, tiling: SimtTiling) -> None:
    """In by DMA, converted by the vector unit if the dtypes differ, and out by DMA."""
    device = host.device
    with device.stage():
        arrived = leaving = tiling.buffer(device, "copy tile", source.dtype)
        if target.dtype != source.dtype:
            leaving = tiling.buffer(device, "converted tile", target.dtype)
        for lanes, slot, item in tiling.steps():
            arrived.store(lanes, slot, source.load(lanes, item))
            if leaving is not arrived:
                leaving.store(lanes, slot, convert(arrived.load(lanes, slot), target.dtype))
            target.store(lanes, item, leaving.load(lanes, slot))
