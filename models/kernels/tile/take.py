"""`take` as a tile gather from GM into UB, on the layout path and on the legacy path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from strideproof.models.address import tile as formulas
from strideproof.models.address.domain import Int
from strideproof.models.address.indexing import packed_strides, wrap_index
from strideproof.models.address.layout import offset
from strideproof.models.address.tile import INDEX_RANK, MAX_BURSTS, SOURCE_RANK, TILE_RANK
from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.models.ir.shapes import normal_axis
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.models.kernels.protocol import Faults, Notes
from strideproof.models.kernels.tile import switches
from strideproof.models.kernels.tile.host import TileHost
from strideproof.models.kernels.tile.tasks import ResultTiling, Tasks, choose_tile
from strideproof.models.kernels.tile.views import View
from strideproof.models.machine import BLOCK_BYTES, Buffer, Device, Value

INDEX_DTYPES = ("int32", "int64")
_UNITS = ("slab", "slab", "row", "element")  # what one transfer moves, by the normal axis
_LOOPS = {"slab": TILE_RANK - 2, "row": TILE_RANK - 1, "element": TILE_RANK}


def offset_bits(path: str, faults: Faults) -> int:
    """The width in which a path adds up strides, starts and gaps."""
    return 32 if path == "legacy" and switches.START_WRAPS in faults else 64


def counter_bits(path: str, faults: Faults) -> int:
    """The bits that a loop counter has for its value."""
    if path == "legacy":
        return 31
    return 16 if switches.SHORT_COUNTERS in faults else 64


def run(case: Case, node: Node, path: str, faults: Faults, notes: Notes) -> Mapping[str, Array]:
    device = Device(case.machine)
    source, index, axis = _operands(case, node, TileHost(device, notes), faults)
    if len(source.shape) == 1 and switches.NO_RANK_ONE in faults:
        raise Declined("a source of rank 1")
    shape = source.shape[:axis] + index.shape + source.shape[axis + 1 :]
    elem_bytes = itemsize(source.buffer.dtype)
    units = [1] * (len(shape) - 1) + [BLOCK_BYTES // elem_bytes]
    raw = choose_tile(shape, units, device.free_ub_bytes // elem_bytes, case.machine.cores)
    kernel = _Kernel(
        device,
        raw,
        source.padded(SOURCE_RANK),
        index.padded(INDEX_RANK),
        axis,
        len(index.shape),
        formulas.normal_axis(axis, len(source.shape)),
        path,
        faults,
    )
    by_rows = axis < len(source.shape) - 1
    tiling = ResultTiling(
        device, "UB", source.buffer.dtype, shape, raw, kernel.passage, notes, by_rows
    )
    if kernel.unit == "element" and source.fresh and switches.STALE_SCALAR in faults:
        before = device.gm("scalar cache", source.buffer.dtype, source.buffer.elems)
        kernel = replace(kernel, source=replace(kernel.source, buffer=before))
    notes.plan += [
        f"source {kernel.source.describe()}, axis {kernel.normal_axis}",
        f"index {kernel.index.describe()}",
        f"5-D tile {kernel.in_5d(raw, 1)}, one {kernel.unit} a transfer",
    ]
    notes.reached |= {
        f"tile_unit:{path}/{kernel.unit}",
        f"tile_form:{len(source.shape)}d/{len(index.shape)}d/{axis}",
    }
    if any(source.starts) or any(index.starts):
        notes.reached.add("tile_view:start")
    for tasks in tiling:
        tiling.copy_out(tasks, kernel.gather(tasks))
    dtype, wanted = case.types[node.out]
    return {node.out: device.result(tiling.result.view(dtype), wanted)}


def _operands(case: Case, node: Node, host: TileHost, faults: Faults) -> tuple[View, View, int]:
    """A source of rank 1 to 4, an index of rank 1 or 2 with no negative value, and the axis."""
    x, index = (case.inputs[name] for name in node.args)
    axis, batch = normal_axis(node.attrs["axis"], len(x.shape)), node.attrs.get("batch_dims", 0)
    outer, extent, inner = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    wraps = switches.RAW_NEGATIVE not in faults and bool(index.view().min() < 0)
    if wraps:
        host.did("wrap", "negative indices are wrapped")

    def wrapped(values: Array, _: Array) -> Array:
        return np.asarray(wrap_index(values, extent)) if wraps else values

    if batch:
        host.did("batch", "the axes up to the gathered one are merged, and the index spans them")
        picks = prod(index.shape[batch:])
        rows = host.indices(
            "index",
            _repeated(index, batch, x.shape[batch:axis]),
            INDEX_DTYPES,
            (outer, picks),
            lambda values, at: at // picks * extent + wrapped(values, at),
        )
        return host.data("x", x, (outer * extent, inner)), rows, 0

    merged, flat = None, None
    if len(x.shape) > SOURCE_RANK or (itemsize(x.dtype) == 8 and axis == len(x.shape) - 1):
        merged, axis = (outer, extent, inner), 1
        host.did("merge", f"x is seen as {list(merged)}")
    if not 1 <= len(index.shape) <= INDEX_RANK:
        flat = (index.size,)
        host.did("flatten", f"index is seen as {list(flat)}")
    picked = host.indices("index", index, INDEX_DTYPES, flat, wrapped if wraps else None)
    return host.data("x", x, merged), picked, axis


def _repeated(index: Tensor, at: int, sizes: Sequence[int]) -> Tensor:
    if not sizes:
        return index
    shape = (*index.shape[:at], prod(sizes), *index.shape[at:])
    return replace(index, shape=shape, strides=(*index.strides[:at], 0, *index.strides[at:]))


@dataclass(frozen=True, slots=True)
class _Kernel:
    """`source` is 4-D and `index` is 2-D. `axis` and `index_rank` are those before padding."""

    device: Device
    raw: Shape
    source: View
    index: View
    axis: int
    index_rank: int
    normal_axis: int
    path: str
    faults: Faults

    @property
    def unit(self) -> str:
        return _UNITS[self.normal_axis]

    @property
    def in_bursts(self) -> bool:
        return self.path == "legacy" and self.unit == "slab"

    def in_5d(self, values: Sequence[Int], filler: int) -> list[Int]:
        spread = formulas.legacy_axes if self.path == "legacy" else formulas.layout_axes
        return spread(values, self.axis, self.index_rank, filler)

    def gather(self, tasks: Tasks) -> Value:
        axis, bits, lanes = self.normal_axis, offset_bits(self.path, self.faults), tasks.lanes
        r, starts = self.in_5d(tasks.coordinates, 0), self.in_5d(tasks.starts, 0)
        valid = self.in_5d(tasks.valid, 1)
        self._check_loops(valid)
        cut, at = (formulas.index_coordinates(values, axis) for values in (starts, r))
        slot = self.index.address(cut, at, bits)
        picked = self.device.as_address(lanes, self.index.load(lanes, slot))
        cut = formulas.source_coordinates(starts, axis, 0)
        *outer, row, col = formulas.source_coordinates(r, axis, picked)
        if self.in_bursts:
            self._check_bursts(valid[-2])
            cols, elem_bytes = valid[-1], itemsize(self.source.buffer.dtype)
            gap_bytes = formulas.source_gap_bytes(self.source.raw[-1], cols, elem_bytes, bits)
            burst = formulas.burst_source(row, cols, gap_bytes, elem_bytes)
            origin = self.source.address(cut, [*outer, 0, 0], bits) + burst
        else:
            origin = self.source.address(cut, [*outer, row, 0], bits)
        return self.source.load(lanes, origin + col)

    def passage(self, tile: Buffer, tasks: Tasks, gathered: Value) -> Value:
        r, block_elems = (
            self.in_5d(tasks.coordinates, 0),
            BLOCK_BYTES // itemsize(self.source.buffer.dtype),
        )
        if self.path == "legacy":
            strides = formulas.raw_strides(
                self.in_5d(self.raw, 1), offset_bits(self.path, self.faults)
            )
        else:
            strides = self.in_5d(packed_strides(self.raw), 0)
        if self.in_bursts:
            cols = tasks.valid[-1]
            gap_blocks = formulas.tile_gap_blocks(strides[-2], cols, block_elems)
            target = offset(r[:-2], strides[:-2])
            target = target + formulas.burst_target(r[-2], cols, gap_blocks, block_elems)
        else:
            target = offset(r[:-1], strides[:-1])
        tile.store(tasks.lanes, target + r[-1], gathered)
        if self.unit != "element":
            tasks.fill_rows(tile, target, block_elems)
        return tile.load(tasks.lanes, tasks.row_major(self.raw))

    def _check_loops(self, valid: Sequence[Int]) -> None:
        bits = counter_bits(self.path, self.faults)
        for extent in valid[: _LOOPS[self.unit]]:
            longest = extent if isinstance(extent, int) else int(extent.max())
            if not formulas.counter_reaches(longest, bits):
                problem = f"a {bits}-bit loop counter never reaches the tile's extent of {longest}"
                raise Finding("hang", problem, "tile loop")

    def _check_bursts(self, rows: Int) -> None:
        """Transfers follow on from each other, so only the count of each is modelled."""
        bursts = int(np.max(rows))
        if switches.BURSTS_UNSPLIT not in self.faults:
            bursts = formulas.bursts_per_transfer(bursts)
        if bursts > MAX_BURSTS:
            problem = f"a transfer of {bursts} bursts is over the hardware's {MAX_BURSTS}"
            raise Finding("crash", problem, "burst count")
