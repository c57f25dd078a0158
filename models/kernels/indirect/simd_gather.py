"""The three kernels with which the SIMD template gathers one row within UB."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from strideproof.models.address import indirect_simd as address
from strideproof.models.address.domain import wrap_unsigned
from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.kernels.indirect.common import Launch, Wave, library_gather
from strideproof.models.machine import Buffer, Lanes, Value
from strideproof.models.passes.templates import SimdPlan


class Buffers(NamedTuple):
    """Only the strided kernel has `scratch`."""

    x: Buffer
    indices: Buffer
    result: Buffer
    scratch: Buffer | None


def _dense_elements(launch: Launch, plan: SimdPlan, lanes: Lanes, index: Buffer) -> Array:
    """Lane `j` reads index slot `j`, and keeps the low 32 bits of it."""
    assert plan.mode is not None
    axis, lane = plan.graph.axis, np.arange(plan.lanes)
    slot, loaded = lane, None
    if plan.stalls_index:
        # Each step has two registers. The first is loaded from the row's start, the second never.
        slot = lane % (2 * address.REGISTER_LANES)
        loaded = slot < address.REGISTER_LANES
    value = wrap_unsigned(launch.index_values(lanes, index.load(lanes, slot, loaded)), 32)
    base = address.dense_base(plan.mode, lane, plan.graph.sizes, plan.x_strides, axis)
    return address.dense_element(plan.mode, base, value, plan.x_strides[axis])  # type: ignore[no-any-return, unused-ignore]


def dense(launch: Launch, plan: SimdPlan, wave: Wave, buffers: Buffers) -> None:
    lanes, lane, x = wave.lanes(), np.arange(plan.lanes), buffers.x
    elements = _dense_elements(launch, plan, lanes, buffers.indices)
    if itemsize(x.dtype) == 4:
        buffers.result.store(lanes, lane, x.load(lanes, elements))
        return
    # 16-bit values are fetched with 16-bit element numbers, from one piece of the window at a time.
    for first in range(0, x.elems, address.PIECE_ELEMS):
        whole = x.elems <= address.PIECE_ELEMS
        mask = None if whole else (elements >= first) & (elements < first + address.PIECE_ELEMS)
        fetched = x.load(lanes, first + wrap_unsigned(elements, 16), mask)
        if plan.keeps_last_piece:  # a register gather clears the lanes that are masked off
            buffers.result.store(lanes, lane, Value(np.zeros_like(fetched.data)))
        buffers.result.store(lanes, lane, fetched, mask)


def gather_api(launch: Launch, plan: SimdPlan, wave: Wave, buffers: Buffers) -> None:
    """The byte offsets take the place of the indices."""
    lanes = wave.lanes()
    elements = _dense_elements(launch, plan, lanes, buffers.indices)
    offsets = wrap_unsigned(elements * itemsize(buffers.x.dtype), 32)
    _gather_at(lanes, offsets, buffers.indices.view("uint32"), buffers)


def strided(launch: Launch, plan: SimdPlan, wave: Wave, buffers: Buffers) -> None:
    assert buffers.scratch is not None
    sizes, axis, x_strides = plan.graph.sizes, plan.graph.axis, plan.x_strides
    lanes, lane = wave.lanes(), np.arange(plan.lanes)
    start = wave.row[:, None] * plan.split.row_elems
    slot, base = address.strided_slots(start, lane, sizes, x_strides, plan.index_strides, axis)
    value = launch.index_values(lanes, buffers.indices.load(lanes, slot))
    offsets = address.byte_offset(base, value, x_strides[axis], itemsize(buffers.x.dtype))
    _gather_at(lanes, offsets, buffers.scratch, buffers)
    if plan.repacks:
        # The device moves one value at a time, last first. No move lands below its source and the
        # targets rise (a proved theorem), so that equals loading all and then storing all.
        target = address.repack_slot(lane, sizes[axis:], plan.result.strides)
        buffers.result.store(lanes, target, buffers.result.load(lanes, lane))


def _gather_at(lanes: Lanes, offsets: Array, kept_in: Buffer, buffers: Buffers) -> None:
    """Write the byte offsets to UB, and let the library gather leave its results packed."""
    lane = np.arange(offsets.shape[-1])
    kept_in.store(lanes, lane, Value(offsets.astype(np.uint32)))
    buffers.result.store(lanes, lane, library_gather(lanes, buffers.x, kept_in.load(lanes, lane)))


KERNELS: dict[str, Callable[[Launch, SimdPlan, Wave, Buffers], None]] = {
    "dense": dense,
    "gather_api": gather_api,
    "strided": strided,
}
