"""segment_sum by atomics: plain, through private replicas of the output, or after a tile sort."""

from collections.abc import Sequence
from math import prod

import numpy as np

from strideproof.models.address import simt_segment
from strideproof.models.address.indexing import peel_axis
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, Array, itemsize
from strideproof.models.ir.outcome import Run
from strideproof.models.kernels import vector
from strideproof.models.kernels.protocol import Faults
from strideproof.models.kernels.simt import switches
from strideproof.models.kernels.simt.fixed_point import FIXED_POINT_DTYPES, fixed_point
from strideproof.models.kernels.simt.host import SimtHost, Variant, magic, run_variants
from strideproof.models.kernels.simt.runs import fold_runs
from strideproof.models.kernels.simt.segment_tiles import RowTiles, Segments, rows_that_fit, zeroed
from strideproof.models.machine import Buffer, Lanes, Value, block_bytes
from strideproof.models.machine.launch import grid_loop

_REPLICA_DTYPES = (*FIXED_POINT_DTYPES, "int32")
_REPLICA_ROW_ELEMS = 64
_SORT_ROW_BYTES = 128
_SORT_ROWS_PER_SEGMENT = 5
_LEAST_ZEROED_BYTES = 2048


def run(case: Case, faults: Faults) -> Sequence[Run]:
    node = case.nodes[0]
    dtype, (segments, *row_shape) = case.types[node.out]
    rows, item_bytes = case.inputs[node.args[1]].size, itemsize(_working_dtype(dtype))
    row_bytes = prod(row_shape) * item_bytes
    variants = [Variant("plain", _plain)]
    if row_bytes < _SORT_ROW_BYTES:
        pays = rows >= _SORT_ROWS_PER_SEGMENT * segments
        variants.insert(0 if pays else 1, Variant("tile_sort", _tile_sort))
    aligned_bytes = block_bytes(row_bytes)
    if (
        _working_dtype(dtype) in _REPLICA_DTYPES
        and aligned_bytes <= _REPLICA_ROW_ELEMS * item_bytes
    ):
        replica_bytes = _replica_count(case.machine.threads) * segments * aligned_bytes
        if rows_that_fit(case.machine, case.machine.ub_bytes - replica_bytes, row_bytes + 8) > 0:
            variants.insert(0, Variant("replicas", _replicas))
    if dtype in FIXED_POINT_DTYPES:
        variants.append(Variant("fixed_point", fixed_point, deterministic=True))
    return run_variants(case, faults, variants)


def _working_dtype(dtype: str) -> str:
    """Bool and the small integers have no atomic add."""
    return dtype if dtype in FIXED_POINT_DTYPES or itemsize(dtype) >= 4 else "int32"


def _begin(host: SimtHost, cores: int | None = None) -> tuple[Segments, Buffer]:
    dtype = _working_dtype(host.dtype)
    segments = Segments.staged(host, dtype)
    host.note_update("add", dtype)
    name = "y" if dtype == host.dtype else "widened y"
    return segments, zeroed(host, name, dtype, segments.output_elems, cores or host.machine.cores)


def _offset_bits(host: SimtHost, segments: Segments, items: int) -> int:
    narrow = segments.ids.dtype == "int32" and host.has(switches.SEGMENT_OFFSET_INT32)
    return host.offset_bits(simt_segment.segment_bits(items, segments.output_elems, narrow))


def _plain(host: SimtHost) -> Array:
    machine, items = host.machine, host.case.inputs[host.node.args[0]].size
    output_bytes = prod(host.shape) * itemsize(_working_dtype(host.dtype))
    least_bytes = max(1, machine.scale_bytes(_LEAST_ZEROED_BYTES))
    cores = simt_segment.plain_cores(
        items, machine.threads, output_bytes, least_bytes, machine.cores
    )
    segments, y = _begin(host, cores)
    bits = _offset_bits(host, segments, items)
    host.launching(items, cores, machine.threads)
    for lanes, item in grid_loop(items, cores, machine.threads, bits=bits):
        row, column = peel_axis(item, segments.row_elems, magic(bits))
        segment = host.load_index(segments.ids, lanes, row)
        address = simt_segment.segment_offset(segment, segments.row_elems, column, bits)
        kept = simt_segment.is_kept(segment, segments.count)
        y.atomic(lanes, address, segments.data.load(lanes, item), mask=kept)
    return host.finish(y)


def _tile_sort(host: SimtHost) -> Array:
    segments, y = _begin(host)
    bits = _offset_bits(host, segments, 0)  # the rows come by DMA, whose addresses are 64-bit
    tiles = RowTiles(host, segments, simt_segment.sort_key_dtype(segments.count))
    for runs in tiles.sorted_batches(host.machine.scale_threads(1024), run_threads=True):
        segment, width = runs.segment[:, None], segments.row_elems
        address = simt_segment.segment_offset(segment, width, tiles.column, bits)
        y.atomic(runs.lanes, address, fold_runs(np.add, runs.rows, runs.run, segment.size))
    return host.finish(y)


def _replica_count(threads: int) -> int:
    """A power of two, for the halving rounds; fewer than 16 only in a smaller block."""
    return min(simt_segment.REPLICAS, 1 << threads.bit_length() - 1)


def _replicas(host: SimtHost) -> Array:
    segments, y = _begin(host)
    if not segments.rows:
        return host.finish(y)
    device, count, width = host.device, segments.count, segments.row_elems
    replicas = _replica_count(host.machine.threads)
    across = min(width, host.machine.threads // replicas)
    pitch = block_bytes(width * itemsize(y.dtype)) // itemsize(y.dtype)
    host.note(f"{replicas} replicas of the output in UB; blocks of {across} by {replicas} threads")
    copies = device.ub(
        "replicas", y.dtype, replicas * count * pitch, min(host.machine.cores, segments.rows)
    )
    tiles = RowTiles(host, segments, segments.ids.dtype)
    cores = Lanes(np.arange(tiles.tiling.cores)[:, None])
    copies.store(cores, np.arange(copies.elems), Value(np.zeros((), DTYPES[y.dtype])))

    for batch in tiles.batches():
        replica = simt_segment.replica_of(batch.slot, replicas)[:, None]
        core, thread = (
            batch.core[:, None],
            simt_segment.replica_thread(replica, tiles.column, across),
        )
        rows = tiles.load_rows(Lanes(core, thread, batch.tile[:, None]), batch.slot)
        segment = batch.segment[:, None]
        address = simt_segment.replica_offset(replica, segment, tiles.column, count, pitch)
        copies.accumulate(Lanes(core, thread), address, rows)

    while (replicas := replicas // 2) > 0:
        lower = np.arange(replicas * count * pitch)
        halves = [copies.load(cores, lower), copies.load(cores, lower + lower.size)]
        copies.store(cores, lower, vector.elementwise("add", halves))
    segment, column = np.divmod(np.arange(segments.output_elems), width)
    merged = copies.load(cores, simt_segment.replica_offset(0, segment, column, count, pitch))
    y.atomic(cores, simt_segment.segment_offset(segment, width, column, 64), merged)
    return host.finish(y)
