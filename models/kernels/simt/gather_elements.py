"""gather_elements: one thread for each element of the index, straight from and to GM."""

from collections.abc import Sequence
from functools import partial
from math import prod

from strideproof.models.address.domain import Int, wrap_unsigned
from strideproof.models.address.indexing import Divide, packed_strides, peel, wrap_index
from strideproof.models.address.layout import offset
from strideproof.models.address.magic import Magic, host_multiplier
from strideproof.models.address.simt_elements import (
    dense_gather_bits,
    element_offset,
    gather_split,
    gather_threads,
    strided_gather_bits,
    swapped_coordinates,
)
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.outcome import Run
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
from strideproof.models.machine.launch import chunk_loop

_SWAP_PLANE_BYTES = 128 << 10
_SWAP_ROW_BYTES = 128


def run(case: Case, faults: Faults) -> Sequence[Run]:
    node = case.nodes[0]
    x, index = (case.inputs[arg] for arg in node.args)
    rank = len(x.shape)
    check_rank(rank)
    names = ["dense", "strided"] if x.is_row_major and index.is_row_major else ["strided", "dense"]
    broadcast = rank == 3 and index.shape[0] > 1 and index.strides[0] == 0
    if broadcast and node.attrs["axis"] % rank == 2 and x.is_row_major:
        plane_bytes = prod(index.shape[1:]) * itemsize(index.dtype)
        scale = case.machine.scale_bytes
        pays = plane_bytes > scale(_SWAP_PLANE_BYTES)
        pays = pays and index.shape[2] * itemsize(x.dtype) > scale(_SWAP_ROW_BYTES)
        names.insert(0 if pays else 2, "swapped")
    return run_variants(case, faults, [Variant(n, partial(_gather, variant=n)) for n in names])


def _gather(host: SimtHost, variant: str) -> Array:
    dense, swapped = variant == "dense", variant == "swapped"
    x = host.staged(host.operand(0, "x"), dense)
    index = host.staged_index(host.operand(1, "index"), dense)
    axis = host.node.attrs["axis"] % len(x.shape)
    extent = x.shape[axis]
    chosen_bits = _chosen_bits(host, dense, x, index)
    bits = host.offset_bits(chosen_bits)

    equal = (have == need for have, need in zip(x.shape, index.shape, strict=True))
    axes, places = fuse_axes(
        axes_of(index.shape, x.strides, index.strides),
        [same and d != axis and not swapped for d, same in enumerate(equal)],
        in_int32=dense and host.has(switches.GATHER_FUSE_INT32),
    )
    (shape, x_strides, index_strides), axis = columns(axes), places[axis]
    rank, items = len(shape), max(0, prod(shape))
    key = 100 * rank + 10 * (bits == 64) + axis + 20000 * (not dense) + 1000 * swapped
    host.note(
        f"fused to {list(shape)}, axis {axis}; tiling key {key}",
        f"gather_elements.rank:{rank}",
        f"gather_elements.fused:{'yes' if rank < len(x.shape) else 'no'}",
    )

    scale = host.machine.scale_threads
    per_core, cores = gather_split(max(items, 1), host.machine.cores, scale(1024), scale(512))
    threads = scale(gather_threads(rank))
    host.launching(items, cores, threads)
    divide = _host_divide(host, bits, chosen_bits) if dense and rank == 2 else magic(bits)
    y = host.device.gm("y", host.dtype, index.size)
    for lanes, item in chunk_loop(items, per_core, threads):
        at = (swapped_coordinates if swapped else peel)(item, shape, divide)
        slot = item if dense else wrap_unsigned(offset(at, index_strides), bits)
        value = host.load_index(index.buffer, lanes, slot)
        if not host.has(switches.GATHER_NO_WRAP):
            value = wrap_index(value, extent)
        signed = dense and rank == 1
        source = value if signed else element_offset(at, axis, value, x_strides, bits)
        target = offset(at, packed_strides(shape)) if swapped else item
        y.store(lanes, target, x.buffer.load(lanes, source))
    return host.finish(y)


def _chosen_bits(host: SimtHost, dense: bool, x: SimtOperand, index: SimtOperand) -> int:
    if dense:
        return int(dense_gather_bits(x.shape, index.shape, host.has(switches.GATHER_WIDTH_FROM_X)))
    views = [(x.shape, x.strides), (index.shape, index.strides)]
    y = (index.shape, packed_strides(index.shape))
    return int(strided_gather_bits([*views, y], host.has(switches.GATHER_WIDTH_FROM_TERM)))


def _host_divide(host: SimtHost, bits: int, chosen_bits: int) -> Divide:
    """At rank 2 the constants come from the host."""
    narrow = chosen_bits == 64 and host.has(switches.GATHER_MAGIC_32_FOR_64)
    derived_bits = 32 if narrow else bits

    def divide(n: Int, divisor: int) -> Int:
        multiplier, shift, _ = Magic.of(divisor, derived_bits)
        if derived_bits == 32 and host.has(switches.GATHER_HOST_MAGIC):
            multiplier = host_multiplier(divisor, shift)
        return Magic(multiplier, shift, bits).divide(n)

    return divide
