"""The deterministic segment_sum: each tile's partial sums are added up as integers.

Integer addition and maximum commute, so no order of cores and threads changes a bit.

Upstream scales by `largest * count` in float32, which overflows long before the sum does. The
repaired kernel first takes the exponent of `largest` out of every term, which is exact, and sums
the terms that are not finite on the side.
"""

import numpy as np

from strideproof.models.address.simt_segment import FRACTION_BITS, segment_offset
from strideproof.models.ir.dtypes import Array
from strideproof.models.kernels import vector
from strideproof.models.kernels.simt import switches
from strideproof.models.kernels.simt.host import SimtHost, convert
from strideproof.models.kernels.simt.runs import fold_runs
from strideproof.models.kernels.simt.segment_tiles import RowTiles, Segments, zeroed
from strideproof.models.machine import Lanes, Value
from strideproof.models.machine.launch import grid_loop
from strideproof.models.machine.value import derived

FIXED_POINT_DTYPES = ("float32", "float16", "bfloat16")
_ONE = np.float32(1 << FRACTION_BITS)
_UNIT_ROUNDOFF = 2.0**-24


def fixed_point(host: SimtHost) -> Array:
    device, cores = host.device, host.machine.cores
    threads = host.machine.scale_threads(1024)
    repaired = not host.has(switches.FIXED_POINT_EXTREMES)
    segments = Segments.staged(host, host.dtype)
    width, elems = segments.row_elems, segments.output_elems
    tiles = RowTiles(host, segments, segments.ids.dtype, huddle=True)
    y = zeroed(host, "y", host.dtype, elems, cores)
    counts = zeroed(host, "counts", "uint64", segments.count, cores)
    maxima = zeroed(host, "maxima", "float32", elems, cores)
    totals = zeroed(host, "totals", "int32", elems, cores)
    extremes = zeroed(host, "non-finite sums", "float32", elems, cores)
    touched, longest = np.zeros((2, segments.count), np.int64)

    def scale(lanes: Lanes, segment: Array, address: Array) -> tuple[Value, Value, Array | int]:
        """A segment's largest magnitude over 2^exponent, its row count, and that exponent."""
        largest, count = (
            maxima.load(lanes, address),
            convert(counts.load(lanes, segment), "float32"),
        )
        fraction, exponent = np.frexp(largest.data) if repaired else (largest.data, 0)
        return derived(fraction, largest), count, exponent

    for runs in tiles.sorted_batches(threads, run_threads=False):
        address = segment_offset(runs.segment[:, None], width, tiles.column, 32)
        rows, lengths = convert(runs.rows, "float32"), runs.lengths
        finite = np.isfinite(rows.data)
        magnitude = np.where(finite if repaired else ~np.isnan(rows.data), np.abs(rows.data), 0)
        largest = fold_runs(np.maximum, derived(magnitude, rows), runs.run, lengths.size)
        maxima.atomic(runs.lanes, address, largest, "max")
        first_thread = Lanes(runs.lanes.core, 0)
        counts.atomic(
            first_thread, runs.segment[:, None], Value(lengths[:, None].astype(np.uint64))
        )
        if repaired and not finite.all():
            rest = derived(np.where(finite, 0, rows.data), rows)
            extremes.atomic(runs.lanes, address, fold_runs(np.add, rest, runs.run, lengths.size))
        np.add.at(touched, runs.segment, 1)
        np.maximum.at(longest, runs.segment, lengths)
    for buffer in (counts, maxima, extremes):
        device.seal(buffer)

    for runs in tiles.sorted_batches(threads, run_threads=False):
        address = segment_offset(runs.segment[:, None], width, tiles.column, 32)
        largest, count, exponent = scale(runs.lanes, runs.segment[:, None], address)
        rows = convert(runs.rows, "float32")
        if repaired:
            terms = np.where(np.isfinite(rows.data), rows.data, 0)
            rows = derived(np.ldexp(terms, -np.asarray(exponent)[runs.run]), rows)
        partial = fold_runs(np.add, rows, runs.run, runs.segment.size)
        share = np.rint(partial.data / (largest.data * count.data) * _ONE)
        totals.atomic(runs.lanes, address, vector.cast(derived(share, partial, largest), "int32"))
    device.seal(totals)

    for lanes, item in grid_loop(elems, cores, threads, bits=32):
        largest, count, exponent = scale(lanes, item // width, item)
        total, rest = convert(totals.load(lanes, item), "float32"), extremes.load(lanes, item)
        result = np.ldexp(total.data * largest.data * count.data / _ONE, exponent)
        # Which NaN a sum of extremes gives does depend on the order, so only one is stored.
        result = np.where(rest.data == 0, result, np.where(np.isnan(rest.data), np.nan, rest.data))
        y.store(lanes, item, convert(derived(result, total, largest, count, rest), host.dtype))
    host.notes.slack[host.node.out] = error_bound(host, touched, longest).reshape(host.shape)
    return host.finish(y)


def error_bound(host: SimtHost, tiles: Array, longest: Array) -> Array:
    """How far each result may lie from the correctly rounded sum.

    `tiles` is how many tiles each segment touches, and `longest` the most rows that it has in
    one. All else comes from the inputs, so that a fault in the kernel cannot widen the bound.
    """
    data, ids = (host.case.inputs[arg].view() for arg in host.node.args)
    segments = host.shape[0]
    kept = (ids >= 0) & (ids < segments)
    segment = ids[kept].astype(np.int64)
    rows = np.abs(data[kept].astype(np.float64)).reshape(
        segment.size, np.prod(host.shape[1:], dtype=int)
    )
    magnitudes = Value(np.where(np.isfinite(rows), rows, 0))
    largest = fold_runs(np.maximum, magnitudes, segment, segments).data
    total = fold_runs(np.add, magnitudes, segment, segments).data
    roundings = (longest[:, None] + 5) * _UNIT_ROUNDOFF
    growth = roundings / (1 - roundings)
    quantum = largest * np.bincount(segment, minlength=segments)[:, None] / float(_ONE)
    bound: Array = (1 + growth) * tiles[:, None] * quantum / 2 + growth * total
    bound += np.where(total > 0, float(np.finfo(np.float32).smallest_subnormal), 0)
    # Rounding once more, to 16 bits, moves a result at most as far again.
    return bound if host.dtype == "float32" else 2 * bound
