"""scatter_elements: copy x, pass a barrier, then one thread for each element of the index."""

from collections.abc import Sequence

from strideproof.models.address.domain import wrap_unsigned
from strideproof.models.address.indexing import peel, wrap_index
from strideproof.models.address.layout import offset
from strideproof.models.address.simt_elements import element_offset, scatter_bits, scatter_cores
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.outcome import Run
from strideproof.models.kernels import vector
from strideproof.models.kernels.protocol import Faults
from strideproof.models.kernels.simt import switches
from strideproof.models.kernels.simt.host import (
    SimtHost,
    SimtOperand,
    Variant,
    axes_of,
    check_rank,
    columns,
    fuse_axes,
    magic,
    run_variants,
)
from strideproof.models.kernels.simt.tiles import SimtTiling, copy_through_ub
from strideproof.models.machine import BLOCK_BYTES, Buffer
from strideproof.models.machine.launch import grid_loop

_THREADS = 512
_LEAST_COPY_ELEMS = 1024
_DATA_CACHE_BYTES = 128 << 10
_COPY_BUFFER_BYTES = 64 << 10
# Dtypes without an atomic add, and the dtype of the workspace in which they are summed.
_WORKSPACES = {"bool": "float16"} | dict.fromkeys(("int8", "uint8", "int16", "uint16"), "int32")


def run(case: Case, faults: Faults) -> Sequence[Run]:
    node = case.nodes[0]
    dtype, shape = case.types[node.out]
    check_rank(len(shape))
    reduce = node.attrs["reduce"]
    name = "workspace" if reduce == "add" and dtype in _WORKSPACES else reduce
    return run_variants(case, faults, [Variant(name, _scatter_elements)])


def _scatter_elements(host: SimtHost) -> Array:
    device, scale = host.device, host.machine.scale_threads
    x = host.staged(host.operand(0, "x"), dense=True)
    index = host.staged_index(host.operand(1, "index"), dense=True)
    updates = host.staged(host.operand(2, "updates"), dense=True)
    threads = scale(_THREADS)
    cores = scatter_cores(index.size, x.size, host.machine.cores, threads, scale(_LEAST_COPY_ELEMS))
    widen = index.size > 0 and host.node.attrs["reduce"] == "add"
    wide_dtype = _WORKSPACES.get(host.dtype) if widen else None
    tile_elems = _tile_elems(host, wide_dtype)
    tiling = SimtTiling.of(x.size, cores, tile_elems)
    host.note(
        f"copy of x: {tiling}",
        f"scatter_elements.copy_tiles:{'many' if tiling.tiles > 1 else 'one'}",
    )

    y = device.gm("y", host.dtype, x.size)
    target = y if wide_dtype is None else device.gm("workspace", wide_dtype, x.size)
    copy_through_ub(host, x.buffer, target, tiling)
    if not index.size:
        host.note("the index is empty, so the copy is all", "scatter_elements.index:empty")
        return host.finish(y)
    if wide_dtype is not None:
        host.note(f"x and the updates are widened into a workspace of {wide_dtype}")
        widened = device.gm("workspace updates", wide_dtype, updates.size)
        copy_through_ub(
            host, updates.buffer, widened, SimtTiling.of(updates.size, cores, tile_elems)
        )
        device.seal(widened)
        updates = SimtOperand(widened, updates.shape, updates.strides)
    _scatter(host, target, x, index, updates, cores, threads)
    if target is not y:
        device.seal(target)
        copy_through_ub(host, target, y, tiling)
    return host.finish(y)


def _tile_elems(host: SimtHost, wide_dtype: str | None) -> int:
    """Whole blocks of the original dtype, and at least one."""
    machine, item_bytes = host.machine, itemsize(host.dtype)
    room_bytes = machine.ub_bytes - machine.scale_bytes(_DATA_CACHE_BYTES)
    buffer_bytes = min(room_bytes, machine.scale_bytes(_COPY_BUFFER_BYTES))
    elems = buffer_bytes // (item_bytes if wide_dtype is None else 2 * itemsize(wide_dtype))
    block_elems = BLOCK_BYTES // item_bytes
    return max(1, elems // block_elems) * block_elems


def _scatter(
    host: SimtHost,
    y: Buffer,
    x: SimtOperand,
    index: SimtOperand,
    updates: SimtOperand,
    cores: int,
    threads: int,
) -> None:
    reduce, axis = host.node.attrs["reduce"], host.node.attrs["axis"] % len(x.shape)
    extent = x.shape[axis]
    bits = host.offset_bits(scatter_bits(x.size, index.size, updates.size))
    trailing = [
        d > axis and x.shape[d:] == index.shape[d:] == updates.shape[d:]
        for d in range(len(x.shape))
    ]
    axes, _ = fuse_axes(axes_of(index.shape, x.strides, updates.strides), trailing)
    shape, y_strides, update_strides = columns(axes)
    host.note(f"fused to {list(shape)}, axis {axis}", f"scatter_elements.rank:{len(shape)}")
    host.launching(index.size, cores, threads)

    unguarded = reduce == "mul" and host.has(switches.SCATTER_MUL_RACE)
    if reduce != "none" and not unguarded:
        host.note_update(reduce, y.dtype)
    for lanes, item in grid_loop(index.size, cores, threads, serial=unguarded, bits=bits):
        at = peel(item, shape, magic(bits))
        value = host.load_index(index.buffer, lanes, item)
        if not host.has(switches.SCATTER_NO_WRAP):
            value = wrap_index(value, extent)
        address = element_offset(at, axis, value, y_strides, bits)
        update = updates.buffer.load(lanes, wrap_unsigned(offset(at, update_strides), bits))
        if reduce == "none":
            y.store(lanes, address, update, collide=True)
        elif unguarded:
            y.store(lanes, address, vector.elementwise("mul", [y.load(lanes, address), update]))
        else:
            y.atomic(lanes, address, update, reduce)
