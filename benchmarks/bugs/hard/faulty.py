"""Hard faults, rewritten from public bug reports without sight of the generators.

Each needs several rare things at once, or one narrow window of sizes, strides or index values.
The search has since been tuned with them in view. index.json gives each function's op,
source and model-labelled trigger, and witnesses/NAME.json shows the fault. Outside its trigger a
function equals ../correct.py. "adapted" in index.json says what was scaled or filled in.

usage: python benchmarks/bugs/run.py benchmarks/bugs/hard/index.json
"""

import os
import sys
from itertools import pairwise
from math import prod

import numpy as np

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

import correct

CORES = 64
TILE = 32
WIDE_ROW = 60 * TILE
ITERATOR_BUFFER = 8192


def _ceil_div(a, b):
    return -(-a // b)


def _byte_offset(a):
    """Where a view starts in its storage, which is taken to be aligned."""
    return a.ctypes.data - a.base.ctypes.data if isinstance(a.base, np.ndarray) else 0


def _loops(shape, *operand_strides):
    """The axes longer than 1, grouped where one loop can walk them in every operand."""
    loops = []
    for d in (d for d, extent in enumerate(shape) if extent != 1):
        if loops and all(s[loops[-1][-1]] == s[d] * shape[d] for s in operand_strides):
            loops[-1].append(d)
        else:
            loops.append([d])
    return loops


def _is_run(index):
    return index.ndim == 1 and index.size > 0 and (np.diff(index.astype(np.int64)) == 1).all()


def gather_slice_copy_drops_outer_stride(x, index, axis=0):
    """The slice-copy path adds only the indexed offset, but is taken when x has an outer one."""
    out = correct.gather_elements(x, index, axis)
    if x.ndim < 2 or not out.size:
        return out
    axis %= x.ndim
    strides = [0 if d == axis else stride for d, stride in enumerate(x.strides)]
    loops = _loops(index.shape, strides, index.strides)
    if len(loops) != 2:
        return out
    outer, inner = loops
    slice_bytes = prod(index.shape[d] for d in inner) * x.itemsize
    if (
        index.strides[inner[-1]] == 0
        and index.strides[outer[-1]] == index.itemsize
        and strides[inner[-1]] == x.itemsize
        and all(n % 16 == 0 for n in (slice_bytes, x.strides[axis], _byte_offset(x)))
    ):
        first = tuple(slice(1 if d in outer and d != axis else None) for d in range(x.ndim))
        return correct.gather_elements(np.broadcast_to(x[first], x.shape), index, axis)
    return out


def gather_tile_counter_not_reset(x, index, axis=0):
    """Cores share a wide row's tiles, and a core's tile counter runs on into the next tile row."""
    out = correct.gather_elements(x, index, axis)
    if (
        not (x.ndim and index.ndim and out.size)
        or max(x.shape[axis], index.shape[axis]) <= WIDE_ROW
    ):
        return out
    lines = np.atleast_2d(np.swapaxes(index, axis, -1))
    height, width = lines.shape[-2:]
    tiles = _ceil_div(width, TILE)
    loaded = lines.copy()
    for core in range(min(CORES, tiles)):
        counter = core
        for top in range(0, height, TILE):
            for tile in range(core, tiles, CORES):
                if counter != tile:  # the load misses the row, and finds zeros
                    loaded[..., top : top + TILE, tile * TILE : (tile + 1) * TILE] = 0
                counter += CORES
    loaded = np.swapaxes(loaded, axis, -1) if index.ndim > 1 else loaded[0]
    return correct.gather_elements(x, loaded, axis)


def take_chunks_split_evenly(x, index, axis=0):
    """The reader cuts a long row into equal chunks, where the tilizer expects 64 tiles in each."""
    out = correct.take(x, index, axis)
    fused = (
        x.ndim == 2
        and axis % 2 == 0
        and x.itemsize == 2
        and index.ndim > 0
        and index.shape[-1] % TILE == 0
        and x.shape[1] % TILE == 0
    )
    if not fused or not out.size or 2 * TILE * x.shape[1] * x.itemsize <= 2**20:
        return out
    width, slot = x.shape[1], 64 * TILE
    chunks = _ceil_div(width, slot)
    read = width // chunks
    blocks = out.reshape(-1, TILE, width)
    tilized = []
    for chunk in range(chunks):
        buffer = np.zeros((len(blocks), TILE * slot), x.dtype)
        rows = blocks[..., chunk * read : (chunk + 1) * read]
        buffer[:, : TILE * read] = rows.reshape(len(blocks), -1)
        tilized.append(buffer.reshape(-1, TILE, slot))
    return np.concatenate(tilized, -1)[..., :width].reshape(out.shape)


def take_lane_mask_excludes_top_index(x, index, axis=0):
    """The vector loop keeps lanes below the length, which saturates in the index's type."""
    out = correct.take(x, index, axis)
    if x.ndim == index.ndim == 1 and index.dtype.kind == "u" and x.itemsize in (4, 8):
        lanes = 32 // max(x.itemsize, index.itemsize)
        body = len(index) // lanes * lanes  # a scalar loop takes the rest
        limit = min(len(x), np.iinfo(index.dtype).max)
        out[:body][index[:body] >= limit] = 0
    return out


def paged_address_in_whole_vectors(cache, index, block_table, block_size, col_offset=0, cols=None):
    """A byte cache is addressed in 16-byte vectors, so a row's address is rounded down."""
    out = correct.paged_gather(cache, index, block_table, block_size, col_offset, cols)
    if cache.itemsize == 1 and cache.flags.c_contiguous and not col_offset and out.size:
        vectors, rest = divmod(out.shape[1], 16)
        if not rest:
            rows = correct.paged_rows(cache, index, block_table, block_size)
            first = rows * cache.shape[1] // 16
            out = cache.reshape(-1)[first[:, None] * 16 + np.arange(vectors * 16)]
    return out


def paged_tiles_per_page_floored(cache, index, block_table, block_size, col_offset=0, cols=None):
    """A whole sequence is read in tiles of 128 rows, and a page counts as whole tiles only."""
    out = correct.paged_gather(cache, index, block_table, block_size, col_offset, cols)
    tile_rows, table = 128, block_table.reshape(-1)
    if block_size >= tile_rows and _is_run(index) and index[0] == 0:
        for tile, start in enumerate(range(0, len(index), tile_rows)):
            page, within = divmod(tile, block_size // tile_rows)
            first = int(table[min(page, len(table) - 1)]) * block_size + within * tile_rows
            part = out[start : start + tile_rows]
            rows = (first + np.arange(len(part))).clip(0, len(cache) - 1)
            part[:] = cache[rows, col_offset : col_offset + out.shape[1]]
    return out


def scatter_second_stage_misaligned(x, index, updates, axis=0, reduce="none"):
    """Two staging buffers lie back to back, and a bulk copy needs each on a 128-byte boundary."""
    out = correct.scatter_elements(x, index, updates, axis, reduce)
    if reduce != "add" or x.ndim < 2 or axis % x.ndim or not index.size:
        return out
    row_bytes = prod(x.shape[1:]) * x.itemsize
    if (
        x.dtype.name in ("float32", "float16", "bfloat16")
        and x.flags.c_contiguous
        and updates.flags.c_contiguous
        and x.shape[1:] == index.shape[1:] == updates.shape[1:]
        and all(index.strides[d] == 0 or index.shape[d] == 1 for d in range(1, x.ndim))
        and row_bytes % 16 == 0
    ):
        chunk_bytes = min(row_bytes, 512)
        chunks = len(index) * _ceil_div(row_bytes, chunk_bytes)
        for stage in range(min(2, _ceil_div(chunks, CORES))):
            if stage * chunk_bytes % 128:
                raise RuntimeError("misaligned address in a bulk copy")
    return out


def scatter_bound_in_index_type(x, index, updates, axis=0, reduce="none"):
    """A lone update is expanded in line, and checked against a bound cast to the index's type."""
    out = correct.scatter_elements(x, index, updates, axis, reduce)
    if x.ndim and index.size == 1:
        bound = np.array(x.shape[axis] - 1).astype(index.dtype)
        if correct.wrap(index, x.shape[axis]).item() > bound.item():
            return np.array(x, order="C")
    return out


def scatter_bool_word_not_realigned(x, index, updates, axis=0, reduce="none"):
    """The atomic OR counts bytes from the word that holds the view's start, not from the view."""
    offsets, values = correct.element_offsets(x, index, axis), correct.crop(updates, index)
    if reduce == "add" and x.dtype == bool and x.flags.c_contiguous:
        offsets = offsets - _byte_offset(x) % 4
        inside = offsets >= 0  # the others land in front of the view
        offsets, values = offsets[inside], values[inside]
    return correct.store(x, offsets, values, reduce)


def index_walk_misses_tile_end(x, *indices, axes):
    """A core walks a tiled index face by face, and its test for a tile's last row never holds."""
    ids = indices[0]
    lookup = len(indices) == 1 and x.ndim == 2 and axes[0] % 2 == 0
    if not lookup or ids.ndim != 2 or not ids.size or ids.shape[1] % TILE:
        return correct.index(x, *indices, axes=axes)
    face = TILE // 2
    share = _ceil_div(ids.size, CORES * face) * face
    loaded = np.empty(ids.size, ids.dtype)
    for start in range(0, ids.size, share):
        row, column = divmod(start, ids.shape[1])
        for token in range(start, min(start + share, ids.size), face):
            loaded[token : token + face] = ids[row, column : column + face]
            column += face
            if column == ids.shape[1]:
                row, column = (row - face + 1 if row % TILE == TILE - 1 else row + 1), 0
    return correct.index(x, loaded.reshape(ids.shape), axes=axes)


def index_check_keeps_first_stride(x, *indices, axes):
    """The bounds check keeps its first chunk's stride, though a later chunk skips the buffer."""
    out = correct.index(x, *indices, axes=axes)
    for ids in indices:
        if ids.dtype != np.int64 or ids.size <= ITERATOR_BUFFER:
            continue  # a cast sends every chunk through the buffer
        inner = _loops(ids.shape, ids.strides)[-1]
        run = prod(ids.shape[d] for d in inner)
        if ids.strides[inner[-1]] or run >= ITERATOR_BUFFER:
            continue
        for start in range(ITERATOR_BUFFER, ids.size, ITERATOR_BUFFER):
            count = min(ITERATOR_BUFFER, ids.size - start)
            in_place = start % run + count <= run
            if in_place and start // run + count > ids.size // run:
                raise IndexError("an index read from past the array's end is out of bounds")
    return out


def put_values_restart_each_buffer(x, values, *indices, axes, accumulate=False):
    """An index that needs a cast comes in chunks, and each starts at the first value again."""
    offsets, values = correct.put_plan(x, values, indices, axes)
    if accumulate and x.ndim == offsets.ndim == 1 and indices[0].dtype != np.int64:
        chunks = np.split(offsets, range(ITERATOR_BUFFER, len(offsets), ITERATOR_BUFFER))
        values = np.concatenate([values[: len(chunk)] for chunk in chunks])
    return correct.store(x, offsets, values, "add" if accumulate else "none")


def put_core_walks_across_heads(x, values, *indices, axes, accumulate=False):
    """A core finds its first row of a cache and counts up from there, even into the next head."""
    offsets, values = correct.put_plan(x, values, indices, axes)
    if not accumulate and x.ndim == 3 and [a % 3 for a in axes] == [1] and offsets.size:
        positions = correct.wrap(indices[0], x.shape[1])
        if _is_run(positions):
            offsets = offsets.reshape(-1, x.shape[2]).copy()
            share, spare = divmod(len(offsets), CORES)
            starts = [core * share + min(core, spare) for core in range(CORES + 1)]
            for start, stop in pairwise(starts):
                if start < stop:
                    steps = np.arange(stop - start)[:, None] * x.shape[2]
                    offsets[start:stop] = offsets[start] + steps
    return correct.store(x, offsets, values, "add" if accumulate else "none")


def segment_grid_capped_without_loop(data, ids, num_segments):
    """Sorted ids get one thread for each output, on a capped grid that no thread strides over."""
    out = correct.segment_sum(data, ids, num_segments)
    if ids.ndim == 1 and (ids[:-1] <= ids[1:]).all():
        blocks = min(_ceil_div(out.size, 1024), 64)
        out.reshape(-1)[blocks * 1024 :] = 0
    return out


def segment_sort_bits_from_count(data, ids, num_segments):
    """The radix sort takes its bit count from the number of ids, so equal ids may stay apart."""
    rows = data.reshape(ids.size, *data.shape[ids.ndim :])
    flat = ids.reshape(-1)
    kept = np.flatnonzero((flat >= 0) & (flat < num_segments))
    keys = flat[kept].astype(np.int64)
    order = np.argsort(keys & (2 ** ids.size.bit_length() - 1), kind="stable")
    kept, keys = kept[order], keys[order]
    run = np.cumsum(np.diff(keys, prepend=-1) != 0)
    last_run = np.zeros(num_segments, np.int64)
    np.maximum.at(last_run, keys, run)
    stored = run == last_run[keys]  # each run stores its sum over that of an earlier one
    return correct.segment_sum(rows[kept[stored]], keys[stored], num_segments)
