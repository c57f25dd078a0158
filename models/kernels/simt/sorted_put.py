"""index_put without atomics: the offsets are sorted, and one thread serves each run of equals."""

from collections.abc import Iterator
from math import prod

import numpy as np

from strideproof.models.address import simt_index
from strideproof.models.address.indexing import packed_strides, peel
from strideproof.models.address.layout import offset
from strideproof.models.ir.dtypes import Array
from strideproof.models.kernels import vector
from strideproof.models.kernels.simt import switches
from strideproof.models.kernels.simt.host import SimtHost, convert, magic
from strideproof.models.kernels.simt.index_places import Indexing, stage_indices
from strideproof.models.kernels.simt.runs import fold_runs, members
from strideproof.models.machine import Buffer, Lanes, Runs, Value
from strideproof.models.machine.lanes import LazyThreads, spread
from strideproof.models.machine.launch import STEP_LANES, grid_loop
from strideproof.models.machine.runs import STEP_ELEMS, pays

_THREADS = 512
_ACCUMULATORS = {"float16": "float32", "bfloat16": "float32", "int8": "int32", "uint8": "int32"}


def sorted_put(host: SimtHost, indexing: Indexing) -> Array:
    host.note("the kernel works in place, so the host first copies x")
    y = host.copy(host.operand(0, "x"), "y", host.dtype)
    if 0 in indexing.result_shape:
        return host.finish(y.buffer)
    values = host.staged(host.operand(1, "values").stretched(indexing.result_shape), dense=True)
    keys, origins, key_list = _sorted_offsets(host, indexing)

    row_shape, positions = indexing.others(indexing.x_shape), keys.elems
    row = prod(row_shape)
    leading = indexing.axes[0] if host.has(switches.SORTED_PUT_NO_GAP) else indexing.leading
    value_strides = packed_strides((*row_shape[:leading], positions, *row_shape[leading:]))
    position_stride = value_strides.pop(leading)
    y_strides = indexing.others(y.strides)

    cores = host.machine.cores
    block = simt_index.sorted_block(positions, row, cores, host.machine.scale_threads(_THREADS))
    _note_block(host, block)
    accumulate = host.node.attrs["accumulate"]
    accumulator = _ACCUMULATORS.get(host.dtype, host.dtype)
    if accumulate:
        host.note(f"each run is summed in {accumulator} and rounded once")

    position_cores, row_cores = (1, cores) if block.cores_divide_row else (cores, 1)
    for core, down, position in _flat(positions, position_cores, block.position_threads):
        walkers = Lanes(core, down * block.row_threads)
        key = host.load_index(keys, walkers, position)
        previous = host.load_index(keys, walkers, np.maximum(position - 1, 0))
        head = simt_index.starts_run(position, key, previous)
        core, down, position, key = core[head], down[head], position[head], key[head]
        # Without accumulation the first of a run wins, and the rest is never read.
        ends = np.searchsorted(key_list, key, "right") if accumulate else position + 1
        run, member = members(position, ends - position)
        origin = host.load_index(origins, Lanes(core[run], down[run] * block.row_threads), member)

        in_runs = not accumulate and pays(row, row * run.size)
        at_once = max(1, (2 * STEP_ELEMS if in_runs else STEP_LANES) // max(1, run.size))
        for row_core, across, k in _flat(row, row_cores, block.row_threads, at_once):
            at = peel(k, row_shape, magic(64))
            within = [spread(offset(at, one), k.shape) for one in (value_strides, y_strides)]
            in_values, in_y = map(Runs.among, within) if in_runs else within
            source, target = origin[:, None] * position_stride + in_values, key[:, None] + in_y
            first_thread = down * block.row_threads
            lanes = _row_lanes(core, first_thread, row_core, across)
            readers = _row_lanes(core[run], first_thread[run], row_core, across)
            value = values.buffer.load(readers, source)
            if accumulate:
                total = fold_runs(np.add, convert(value, accumulator), run, key.size)
                old = convert(y.buffer.load(lanes, target), accumulator)
                value = convert(vector.elementwise("add", [total, old]), host.dtype)
            y.buffer.store(lanes, target, value)
    return host.finish(y.buffer)


def _row_lanes(core: Array, thread: Array, row_core: Array, across: Array) -> Lanes:
    return LazyThreads(lambda: Lanes(core[:, None] + row_core, thread[:, None] + across))


def _sorted_offsets(host: SimtHost, indexing: Indexing) -> tuple[Buffer, Buffer, Array]:
    """The operators before the kernel: fold the indices into offsets, then a stable sort."""
    device, positions = host.device, prod(indexing.picked)
    indices = stage_indices(host, 2, indexing.picked, dense=True)
    extents = indexing.indexed(indexing.x_shape)
    strides = indexing.indexed(packed_strides(indexing.x_shape))
    folded = device.gm("offsets", "int64", positions)
    for lanes, item in host.grid(positions):
        values = [host.load_index(index.buffer, lanes, item) for index in indices]
        folded.store(lanes, item, Value(simt_index.picked_offset(values, extents, strides)))
    unsorted = device.result(folded, (positions,))
    order = np.argsort(unsorted, kind="stable")
    keys, origins = device.gm("keys", "int64", positions), device.gm("pos", "int32", positions)
    key_list = unsorted[order]
    for buffer, data in ((keys, key_list), (origins, order.astype(np.int32))):
        buffer.store(Lanes(0), Runs(np.zeros(1, np.int64), positions), Value(data))
        device.seal(buffer)
    return keys, origins, key_list


def _flat(
    items: int, cores: int, threads: int, at_once: int = STEP_LANES
) -> Iterator[tuple[Array, Array, Array]]:
    """One dimension of the block, as flat arrays of core, thread and item."""
    for lanes, item in grid_loop(items, cores, threads):
        assert lanes.thread is not None
        core, thread, item = (
            spread(one, item.shape).reshape(-1) for one in (lanes.core, lanes.thread, item)
        )
        for start in range(0, item.size, at_once):
            part = slice(start, start + at_once)
            yield core[part], thread[part], item[part]


def _note_block(host: SimtHost, block: simt_index.Block) -> None:
    down, across = block.position_threads, block.row_threads
    divided = "the row" if block.cores_divide_row else "the positions"
    shape = "tall" if across == 1 else "flat" if down == 1 else "mixed"
    host.note(
        f"blocks of {down} threads over positions by {across} over a row; cores divide {divided}",
        f"index_put.block:{'wide' if block.cores_divide_row else shape}",
    )
