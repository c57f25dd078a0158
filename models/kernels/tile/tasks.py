"""Cutting a result into tiles, and running the tiles as tasks dealt to the cores in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from strideproof.models.address.domain import Int, cdiv, round_up
from strideproof.models.address.indexing import packed_strides, peel
from strideproof.models.address.layout import offset
from strideproof.models.address.tile import tile_count, tile_start, valid_extent
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Finding
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Shape
from strideproof.models.kernels.protocol import Notes
from strideproof.models.machine import Buffer, Device, Lanes, Runs, Value
from strideproof.models.machine.lanes import spread
from strideproof.models.machine.launch import STEP_LANES
from strideproof.models.machine.memory import Space
from strideproof.models.machine.runs import STEP_ELEMS, pays

LEAST_DIRECT_ELEMS = 1 << 15  # below it, trying the passage costs more than taking it
_DIRECT_STEPS = 4  # steps that go as one when no local buffer has to hold them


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


def _unlike_tiles(size: int, extent: int, count: int) -> list[int]:
    """Along one axis, a tile of each valid extent."""
    if count == 1:
        return [0]
    valid = spread(valid_extent(size, tile_start(np.arange(count), extent), extent), (count,))
    return list(dict(zip(valid.tolist(), range(count), strict=True)).values())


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

    def row_major(self, raw: Shape) -> Int:
        """Where the valid elements lie in a UB tile."""
        return offset(self.coordinates, packed_strides(raw))

    def fill_rows(self, tile: Buffer, row_start: Array, block_elems: int) -> None:
        """A burst writes junk up to the end of its last block. The last cell stands for it all."""
        cols = self.valid[-1]
        ragged = cols % block_elems != 0
        if ragged.any():
            tile.spoil(self.lanes, row_start + round_up(cols, block_elems) - 1, ragged)


# Stores what tasks gathered in their local buffer, and loads it again. Where it goes there may
# depend on the coordinates and the valid extents, but not on where a tile starts.
Passage = Callable[[Buffer, Tasks, Value], Value]


class ResultTiling:
    """A result in GM, and the local buffer that each of its tiles passes through.

    `by_rows` says that the kernel only adds the last coordinate to its addresses. The tiles of a
    large result go there directly, once the passage is shown to change nothing.
    """

    def __init__(
        self,
        device: Device,
        space: Space,
        dtype: str,
        shape: Shape,
        raw: Shape,
        passage: Passage,
        notes: Notes,
        by_rows: bool = True,
    ) -> None:
        self.shape, self.raw, self._passage = shape, raw, passage
        self.counts = list(map(tile_count, shape, raw))
        self.total = prod(self.counts)
        self.cores = min(device.machine.cores, self.total)
        self._in_runs = by_rows and pays(min(shape[-1], raw[-1]), prod(shape))
        worth_trying = (
            self._in_runs and prod(shape) >= LEAST_DIRECT_ELEMS and prod(raw) <= STEP_ELEMS
        )
        self._direct = worth_trying and self._passage_is_faithful()
        step = _DIRECT_STEPS * STEP_ELEMS if self._direct else STEP_ELEMS
        self._per_step = max(1, (step if self._in_runs else STEP_LANES) // prod(raw))
        self._turns = min(max(1, self._per_step // self.cores), cdiv(self.total, self.cores))
        local = device.ub if space == "UB" else device.l1
        copies = (0, 0) if self._direct else (self.cores, self._turns)
        self._tile = local("tile", dtype, prod(raw), *copies)
        self.result: Buffer = device.gm("result", dtype, prod(shape), cleared=not self._direct)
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
                self._tile.discard()
            end = min(self.total, first + wave)
            for start in range(first, end, self._per_step):
                numbers = np.arange(start, min(end, start + self._per_step))
                for part in self._of_one_width(numbers) if self._in_runs else [numbers]:
                    yield self._tasks(part, part - first)

    def copy_out(self, tasks: Tasks, gathered: Value) -> None:
        """Through the local buffer into the result."""
        value = gathered if self._direct else self._passage(self._tile, tasks, gathered)
        whole = [start + at for start, at in zip(tasks.starts, tasks.coordinates, strict=True)]
        self.result.store(tasks.lanes, offset(whole, packed_strides(self.shape)), value)

    def _passage_is_faithful(self) -> bool:
        """Whether the local buffer gives every element back in its place, with no finding.

        Each tile finds the buffer stale, so tiles of one valid shape fare alike, and one of each
        is tried, with numbered elements. If one fails, all take the passage to show what happens.
        """
        kinds = map(_unlike_tiles, self.shape, self.raw, self.counts)
        numbers = np.array([offset(at, packed_strides(self.counts)) for at in product(*kinds)])
        for part in self._of_one_width(numbers):
            tasks = self._tasks(part, np.arange(part.size) * self.cores)
            device = Device(Machine(cores=1, ub_bytes=4 * prod(self.raw)))
            tile = device.ub("tile", "int32", prod(self.raw), tiles=part.size)
            numbered = tasks.row_major(self.raw).listed().astype(np.int32)
            try:
                back = self._passage(tile, tasks, Value(numbered))
            except Finding:
                return False
            if back.poison is not None or not np.array_equal(back.data, numbered):
                return False
        return True

    def _of_one_width(self, numbers: Array) -> list[Array]:
        if self.counts[-1] == 1:
            return [numbers]
        start = tile_start(numbers % self.counts[-1], self.raw[-1])
        widths = spread(valid_extent(self.shape[-1], start, self.raw[-1]), numbers.shape)
        return [numbers[widths == width] for width in np.unique(widths)]

    def _tasks(self, numbers: Array, places: Array) -> Tasks:
        """`places` count the tiles as they were dealt, since the buffers were last free."""
        rank = len(self.shape)
        numbers = numbers.reshape(-1, *[1] * rank)
        turn, core = np.divmod(places.reshape(numbers.shape), self.cores)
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
