"""`paged_gather` from GM into a UB tile, and into an L1 tile in the NZ layout."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import gcd

import numpy as np

from strideproof.models.address import paging
from strideproof.models.address.domain import Int
from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import Array, integer_range, itemsize
from strideproof.models.ir.outcome import Declined
from strideproof.models.kernels.protocol import Faults, Notes
from strideproof.models.kernels.tile import switches
from strideproof.models.kernels.tile.host import TileHost
from strideproof.models.kernels.tile.take import INDEX_DTYPES, offset_bits
from strideproof.models.kernels.tile.tasks import ResultTiling, Tasks, choose_tile
from strideproof.models.kernels.tile.views import View
from strideproof.models.machine import BLOCK_BYTES, L1_BYTES, Buffer, Device, Runs, Value
from strideproof.models.machine.runs import Address


class _Cache:
    """The operands as 2-D views. Elements move as bits, so only their size matters."""

    def __init__(
        self, case: Case, node: Node, index_dtypes: tuple[str, ...], bits: int, notes: Notes
    ) -> None:
        cache, index, table = (case.inputs[name] for name in node.args)
        self.device, self.bits = Device(case.machine), bits
        host = TileHost(self.device, notes)
        self.view = host.data("cache", cache)
        self.index = host.indices("index", index, index_dtypes).padded(2)
        self.table = host.indices("block_table", table, ("int32",)).padded(2)
        self.block_size = int(node.attrs["block_size"])
        self.dtype = self.view.buffer.dtype
        self.elem_bytes = itemsize(self.dtype)
        self.block_elems = BLOCK_BYTES // self.elem_bytes
        words = itemsize(cache.dtype) // self.elem_bytes
        self.first_col = node.attrs["col_offset"] * words
        self.shape = (index.size, node.attrs["cols"] * words)
        notes.plan.append(f"cache {self.view.describe()}, from column {self.first_col}")
        if any(self.view.starts):
            notes.reached.add("tile_view:start")

    def rows(self, tasks: Tasks) -> Array:
        """The cache row of each token of the tiles."""
        lanes, size = tasks.lanes, self.block_size

        def read(view: View, start: Array | int, at: Array) -> Array:
            address = view.address((0, start), (0, at), self.bits)
            return self.device.as_address(lanes, view.load(lanes, address))

        token = read(self.index, tasks.starts[0], tasks.coordinates[0])
        page = read(self.table, 0, paging.table_slot(token, size))
        return np.asarray(paging.cache_row(page, token, size))

    def collect(self, case: Case, node: Node, tiling: ResultTiling) -> Mapping[str, Array]:
        dtype, shape = case.types[node.out]
        return {node.out: self.device.result(tiling.result.view(dtype), shape)}


def into_ub(case: Case, node: Node, path: str, faults: Faults, notes: Notes) -> Mapping[str, Array]:
    if itemsize(case.types[node.out].dtype) == 1:
        raise Declined("a gather into UB takes no 8-bit cache")
    if int(case.inputs[node.args[1]].view().max()) > integer_range("int32")[1]:
        raise Declined("a gather into UB takes no token beyond int32")
    cache = _Cache(case, node, ("int32",), offset_bits(path, faults), notes)
    room_elems = cache.device.free_ub_bytes // cache.elem_bytes
    raw = choose_tile(cache.shape, (1, cache.block_elems), room_elems, case.machine.cores)

    def passage(tile: Buffer, tasks: Tasks, gathered: Value) -> Value:
        row, col = tasks.coordinates
        target = row * raw[1]
        tile.store(tasks.lanes, target + col, gathered)
        tasks.fill_rows(tile, target, cache.block_elems)
        return tile.load(tasks.lanes, tasks.row_major(raw))

    tiling = ResultTiling(cache.device, "UB", cache.dtype, cache.shape, raw, passage, notes)
    for tasks in tiling:
        cut = (0, cache.first_col + tasks.starts[1])
        origin = cache.view.address(cut, (cache.rows(tasks), 0), cache.bits)
        tiling.copy_out(tasks, cache.view.load(tasks.lanes, origin + tasks.coordinates[1]))
    return cache.collect(case, node, tiling)


def into_l1(case: Case, node: Node, path: str, faults: Faults, notes: Notes) -> Mapping[str, Array]:
    cache = _Cache(case, node, INDEX_DTYPES, 64, notes)
    block_elems, view = cache.block_elems, cache.view
    units = (paging.fractal_rows(cache.elem_bytes), block_elems)
    room_elems = case.machine.scale_bytes(L1_BYTES) // cache.elem_bytes
    raw = choose_tile(cache.shape, units, room_elems, case.machine.cores)

    def passage(tile: Buffer, tasks: Tasks, gathered: Value) -> Value:
        row, rows = tasks.coordinates[0], tasks.valid[0]
        heads, spanned = _within_blocks(tasks.coordinates[1], block_elems)
        height = raw[0] if path == "layout" else paging.legacy_height(rows, cache.elem_bytes)
        target = paging.nz_offset(row, heads, height, block_elems)
        tile.store(tasks.lanes, spanned(target), gathered)
        return tile.load(tasks.lanes, spanned(_as_cube_reads(row, heads, height, block_elems)))

    tiling = ResultTiling(cache.device, "L1", cache.dtype, cache.shape, raw, passage, notes)
    if switches.L1_DROPS_START in faults:
        view = replace(view, starts=(0, 0))
    for tasks in tiling:
        col, cols = tasks.coordinates[1], tasks.valid[1]
        first = 0 if switches.L1_WHOLE_ROWS in faults else cache.first_col + tasks.starts[1]
        origin = view.address((0, first), (cache.rows(tasks), 0), 64)
        ragged = cols % block_elems != 0
        if not ragged.all():
            notes.reached.add(f"tile_l1:{path}/bursts")
        if ragged.any():
            notes.reached.add(f"tile_l1:{path}/nd2nz")
            described = raw[1] if path == "layout" and switches.L1_OVERREAD in faults else cols
            view.load(tasks.lanes, origin + described - 1, ragged)
        tiling.copy_out(tasks, view.load(tasks.lanes, origin + col))
    return cache.collect(case, node, tiling)


def _within_blocks(col: Int, block_elems: int) -> tuple[Array, Callable[[Array], Address]]:
    """The columns whose offsets are needed, and what makes addresses of those offsets.

    NZ keeps only a block together, so a run of columns is cut into equal runs that cross none.
    """
    if not isinstance(col, Runs):
        return col, np.asarray
    run = gcd(col.length, block_elems)
    return np.arange(0, col.length, run), partial(Runs, length=run)


def _as_cube_reads(row: Array, col: Array, height: Array | int, block_elems: int) -> Array:
    """The matrix unit takes L1 as an array of [strips, height, block], whoever filled it."""
    strip, within = np.divmod(col, block_elems)
    return np.asarray(strip * (height * block_elems) + within + row * block_elems)
