"""Cutting a result into tiles, and running the tiles as tasks dealt to the cores in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from strideproof.models.address.domain import Int, cdiv, round_up
from strideproof.models.address.indexing import packed_strides, peel
from strideproof.models.address.layout import offset
from strideproof.models.address.tile import tile_count, tile_start, valid_extent
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.tensor import Shape
from strideproof.models.kernels.protocol import Notes
from strideproof.models.machine import Buffer, Device, Lanes, Runs, Value
from strideproof.models.machine.lanes import spread
from strideproof.models.machine.launch import STEP_LANES
from strideproof.models.machine.memory import Space
from strideproof.models.machine.runs import STEP_ELEMS, Address, pays


def choose_tile(shape: Sequence[int], units: Sequence[int], room_elems: int, cores: int) -> Shape:
    """A raw tile shape, in whole `units`. Upstream leaves this choice to the programmer.

    The longest axis is halved until a tile fits and every core has one, or none can be halved.
    """
    tile = [round_up(size, unit) for size, unit in zip(shape, units, strict=True)]
    while prod(tile) > room_elems or prod(map(tile_count, shape, tile)) < cores:
        longer = [d for d, unit in enumerate(units) if tile[d] > unit]
        if not longer:
            break
        d = max(longer, key=tile.__getitem__)
        tile[d] = round_up(cdiv(tile[d], 2), units[d])
    return tuple(tile)


@dataclass(frozen=True, slots=True)
class Tasks:
    """Some tiles, run in lockstep. Each list has an array for each axis of the result.

    All arrays broadcast together, with the task as their first axis. A lane past a tile's valid
    extent repeats the last valid coordinate, which is the same as being masked off, but cheaper.
    The last coordinate may be one `Runs` for all the tiles.
    """

    lanes: Lanes
    starts: list[Array]
    valid: list[Array]
    coordinates: list[Int]


class ResultTiling:
    """A result in GM, and the local buffer that each of its tiles passes through.

    `by_rows` says that the kernel only adds the last coordinate to its addresses.
    """

    def __init__(
        self,
        device: Device,
        space: Space,
        dtype: str,
        shape: Shape,
        raw: Shape,
        notes: Notes,
        by_rows: bool = True,
    ) -> None:
        self.shape, self.raw = shape, raw
        self.counts = list(map(tile_count, shape, raw))
        self.total = prod(self.counts)
        self.cores = min(device.machine.cores, self.total)
        self._in_runs = by_rows and pays(min(shape[-1], raw[-1]), prod(shape))
        self._per_step = max(1, (STEP_ELEMS if self._in_runs else STEP_LANES) // prod(raw))
        self._turns = min(max(1, self._per_step // self.cores), cdiv(self.total, self.cores))
        local = device.ub if space == "UB" else device.l1
        self.tile: Buffer = local("tile", dtype, prod(raw), self.cores, self._turns)
        self.result: Buffer = device.gm("result", dtype, prod(shape))
        notes.plan.append(
            f"result {list(shape)}, raw tile {list(raw)} in {space}; "
            f"tiles: {self.total}, cores: {self.cores}"
        )
        pairs = zip(shape, raw, strict=True)
        if any(size > extent and size % extent for size, extent in pairs):
            notes.reached.add("tile_cut:tail")
        if self.total > self.cores:
            notes.reached.add("tile_cut:reused")

    def __iter__(self) -> Iterator[Tasks]:
        wave = self.cores * self._turns
        for first in range(0, self.total, wave):
            if first:
                self.tile.discard()
            end = min(self.total, first + wave)
            for start in range(first, end, self._per_step):
                numbers = np.arange(start, min(end, start + self._per_step))
                for part in self._of_one_width(numbers) if self._in_runs else [numbers]:
                    yield self._tasks(part, first)

    def _of_one_width(self, numbers: Array) -> list[Array]:
        start = tile_start(numbers % self.counts[-1], self.raw[-1])
        widths = spread(valid_extent(self.shape[-1], start, self.raw[-1]), numbers.shape)
        return [numbers[widths == width] for width in np.unique(widths)]

    def _tasks(self, numbers: Array, first: int) -> Tasks:
        rank = len(self.shape)
        numbers = numbers.reshape(-1, *[1] * rank)
        turn, core = np.divmod(numbers - first, self.cores)
        starts = list(map(tile_start, peel(numbers, self.counts), self.raw))
        valid = list(map(valid_extent, self.shape, starts, self.raw))
        steps = (np.arange(extent) for extent in map(min, self.shape, self.raw))
        coordinates: list[Int] = [
            np.minimum(step.reshape(-1, *[1] * (rank - 1 - d)), valid[d] - 1)
            for d, step in enumerate(steps)
        ]
        if self._in_runs:
            coordinates[-1] = Runs(np.zeros(1, np.int64), int(np.max(valid[-1])))
        return Tasks(Lanes(core, tile=turn), starts, valid, coordinates)

    def row_major(self, tasks: Tasks) -> Int:
        """Where the valid elements lie in a UB tile."""
        return offset(tasks.coordinates, packed_strides(self.raw))

    def fill_rows(self, tasks: Tasks, row_start: Array, cols: Array, block_elems: int) -> None:
        """A burst writes junk up to the end of its last block. The last cell stands for it all."""
        ragged = cols % block_elems != 0
        if ragged.any():
            self.tile.spoil(tasks.lanes, row_start + round_up(cols, block_elems) - 1, ragged)

    def copy_out(self, tasks: Tasks, address: Address) -> None:
        value: Value = self.tile.load(tasks.lanes, address)
        whole = [start + at for start, at in zip(tasks.starts, tasks.coordinates, strict=True)]
        self.result.store(tasks.lanes, offset(whole, packed_strides(self.shape)), value)
