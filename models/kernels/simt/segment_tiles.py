"""What the segment_sum kernels share: zeroing, tiles of rows in UB, and sorting a tile by id."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from strideproof.models.address import simt_segment
from strideproof.models.ir.dtypes import DTYPES, Array, integer_range, itemsize
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.settings import Machine
from strideproof.models.kernels.simt.host import SimtHost
from strideproof.models.kernels.simt.tiles import SimtTiling
from strideproof.models.machine import BLOCK_BYTES, Buffer, Lanes, Value

_DATA_CACHE_BYTES = 40 << 10


@dataclass(frozen=True, slots=True)
class Segments:
    """`rows` of `row_elems` elements go to `count` segments."""

    data: Buffer
    ids: Buffer
    rows: int
    row_elems: int
    count: int

    @classmethod
    def staged(cls, host: SimtHost, dtype: str) -> "Segments":
        data = host.staged(host.operand(0, "data"), dense=True, dtype=dtype)
        ids = host.staged_index(host.operand(1, "ids"), dense=True)
        return cls(data.buffer, ids.buffer, ids.size, prod(host.shape[1:]), host.shape[0])

    @property
    def output_elems(self) -> int:
        return self.count * self.row_elems


def zeroed(host: SimtHost, name: str, dtype: str, elems: int, cores: int) -> Buffer:
    """A new GM buffer, of which each core has zeroed a share before a barrier."""
    buffer, zero = host.device.gm(name, dtype, elems), Value(np.zeros((), DTYPES[dtype]))
    tile_elems = max(1, host.machine.ub_bytes // itemsize(dtype))
    for lanes, _, item in SimtTiling.of(elems, cores, tile_elems).steps():
        buffer.store(lanes, item, zero)
    host.device.barrier()
    return buffer


def rows_that_fit(machine: Machine, free_bytes: int, row_bytes: int) -> int:
    """Beside the data cache, and one block for rounding up the buffers of rows and of ids."""
    blocks = (free_bytes - machine.scale_bytes(_DATA_CACHE_BYTES)) // BLOCK_BYTES - 1
    return blocks * BLOCK_BYTES // row_bytes


class Batch(NamedTuple):
    """The rows of some tiles whose ids are in range, in order within each tile."""

    core: Array
    tile: Array
    slot: Array
    segment: Array


class Sorted(NamedTuple):
    """Runs of equal ids. `lanes` and `rows` have a column for each element of a row.

    `lanes` has the threads of each run; `run` says which run each of `rows` is in.
    """

    lanes: Lanes
    segment: Array
    run: Array
    rows: Value

    @property
    def lengths(self) -> Array:
        return np.bincount(self.run, minlength=self.segment.size)


class RowTiles:
    """Takes what is left of UB beside the data cache, for tiles of rows and their ids."""

    def __init__(
        self, host: SimtHost, segments: Segments, key_dtype: str, huddle: bool = False
    ) -> None:
        """With `huddle`, rows that fit in one tile stay on one core."""
        self.host, self.segments = host, segments
        device, machine, data = host.device, host.machine, segments.data
        row_bytes = segments.row_elems * itemsize(data.dtype) + itemsize(key_dtype)
        tile_rows = rows_that_fit(machine, device.free_ub_bytes, row_bytes)
        if tile_rows < 1:
            raise Declined("one row does not fit in UB")
        cores = 1 if huddle and segments.rows <= tile_rows else machine.cores
        self.tiling = tiling = SimtTiling.of(segments.rows, cores, tile_rows, segments.row_elems)
        self.rows = tiling.buffer(device, "row tile", data.dtype, segments.row_elems)
        self.keys = tiling.buffer(device, "id tile", key_dtype)
        self.column = np.arange(segments.row_elems)
        host.note(
            f"rows: {tiling}; ids as {key_dtype}",
            f"segment_sum.tiles:{'many' if tiling.tiles > 1 else 'one'}",
            f"segment_sum.keys:{key_dtype}",
        )

    def batches(self) -> Iterator[Batch]:
        segments, width, key_dtype = self.segments, self.segments.row_elems, self.keys.dtype
        for lanes, slot, row in self.tiling.steps():
            loaded = segments.data.load(lanes.each(), row[:, None] * width + self.column)
            self.rows.store(lanes.each(), slot[:, None] * width + self.column, loaded)
            ids = self.host.load_index(segments.ids, lanes, row)
            key = simt_segment.sort_key(ids, integer_range(key_dtype)[1])
            self.keys.store(lanes, slot, Value(key.astype(key_dtype)))
            segment = self.host.load_index(self.keys, lanes, slot)
            kept = simt_segment.is_kept(segment, segments.count)
            if kept.any():
                parts = (lanes.core, lanes.tile, slot, segment)
                yield Batch(*(np.asarray(part)[kept] for part in parts))

    def load_rows(self, lanes: Lanes, slot: Array) -> Value:
        return self.rows.load(lanes, slot[:, None] * self.segments.row_elems + self.column)

    def sorted_batches(self, threads: int, run_threads: bool) -> Iterator[Sorted]:
        """A thread has one column; with `run_threads`, of only some of a tile's runs."""
        across = min(self.segments.row_elems, threads)
        down = threads // across if run_threads else 1
        for batch in self.batches():
            which = batch.tile * self.tiling.cores + batch.core
            order = np.argsort(which * self.segments.count + batch.segment, kind="stable")
            core, tile, slot, segment, which = (part[order] for part in (*batch, which))
            new_tile = np.append(True, which[1:] != which[:-1])
            head = new_tile | np.append(True, segment[1:] != segment[:-1])
            run = np.cumsum(head) - 1
            run_in_tile = run - np.maximum.accumulate(np.where(new_tile, run, 0))
            thread = (run_in_tile % down)[:, None] * across + self.column % across
            rows = self.load_rows(Lanes(core[:, None], thread, tile[:, None]), slot)
            yield Sorted(Lanes(core[head, None], thread[head]), segment[head], run, rows)
