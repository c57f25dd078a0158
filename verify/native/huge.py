"""Runs a kernel on tensors too large to fill, and checks the elements that it is seen to store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, Array, bits
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.ops import gathers
from strideproof.models.ir.outcome import CannotCheck, Finding
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.huge.sparse import storage_of
from strideproof.verify.native.arrays import HUGE_ELEMS, sparse
from strideproof.verify.native.trace import TRACE, Trace, TracedStores
from strideproof.verify.targets.call_context import CALL, Call

Coordinates = Sequence[Array]
_CHUNK_ELEMS = 1 << 18


@dataclass(frozen=True, slots=True)
class Checked:
    """How many of the output's elements were compared."""

    compared: int
    elements: int


def check_huge(target: Callable[..., Array], case: Case) -> Checked:
    """Call `target(*args, **attributes)` on a one-node gather case of any size.

    Large inputs with a `fill` exist only where the kernel reads them. If the output is large too,
    only the first and last thread of the first and last core run, and what they store is compared.
    Raises `Finding`, or `NotImplementedError` where the kernel cannot be checked in this way.
    """
    node = case.only_node
    if node is None or node.op not in gathers():
        raise InputError(f"check_huge takes a case of one node; use {' or '.join(gathers())}")
    tensors = [case.inputs[name] for name in node.args]
    arrays = tuple(map(_array, tensors))
    trace = Trace()
    trace_token, call_token = TRACE.set(trace), CALL.set(Call(False, arrays))
    try:
        result = target(*arrays, **node.attrs)
    finally:
        TRACE.reset(trace_token)
        CALL.reset(call_token)
    for storage in map(storage_of, arrays):
        if storage is not None and not any(b.storage is storage for b in trace.buffers):
            raise CannotCheck("a huge input reaches the kernel as a copy, without its values")
    wanted = case.types[node.out]
    if not isinstance(result, np.ndarray) or (result.shape, result.dtype) != (
        wanted.shape,
        DTYPES[wanted.dtype],
    ):
        message = f"the result is not a {wanted.dtype} array of shape {list(wanted.shape)}"
        raise Finding("mismatch", message, "return type")

    stores = _stores_into(result, trace)
    if stores is None:
        positions, values = np.arange(result.size), bits(result.reshape(-1))
    else:
        positions = (stores.records["offset"] // result.itemsize).astype(np.int64)
        values = stores.records["value"].astype(f"u{result.itemsize}")
    for start in range(0, positions.size, _CHUNK_ELEMS):
        part = slice(start, start + _CHUNK_ELEMS)
        where = np.unravel_index(positions[part], result.shape) if result.ndim else ()
        x, index = tensors
        expected = np.atleast_1d(_at(x, _source(case.axes(node), index, where)))
        got = values[part].view(result.dtype)
        wrong = (bits(got) != bits(expected)) & ((got == got) | (expected == expected))
        if wrong.any():
            at = int(wrong.argmax())
            line = stores and stores.reporter.line(int(stores.records["pc"][start + at]))
            message = (
                f"{node.out}{[int(axis[at]) for axis in where]} is {got[at]}, "
                f"and should be {expected[at]}" + (f"; it is stored at {line.site}" if line else "")
            )
            raise Finding("mismatch", message, line.site if line else node.out)
    # A counter that wraps stores right values in the wrong part of the output. So may a sound
    # kernel whose last core is idle, which makes this no finding, but no pass either.
    if result.size and positions.max(initial=-1) < result.size - 1 - result.size // 16:
        raise CannotCheck("no sampled thread nears the output's end; a counter may wrap")
    return Checked(np.unique(positions).size, result.size)


def _array(tensor: Tensor) -> Array:
    if not isinstance(tensor.source, Fill) or tensor.storage_elems <= HUGE_ELEMS // 8:
        return tensor.view()
    if tensor.source.unique is not None:
        raise CannotCheck("a fill of unique indices cannot be sparse")
    return tensor.view_of(sparse(tensor.storage_elems, DTYPES[tensor.dtype], tensor.source))


def _stores_into(result: Array, trace: Trace) -> TracedStores | None:
    """None if Python has reworked the output, which then has to be complete."""
    for stores in reversed(trace.stores):
        buffer = stores.buffer
        same = (buffer.address, buffer.nbytes) == (result.ctypes.data, result.nbytes)
        if same and result.flags.c_contiguous and buffer.itemsize == result.itemsize:
            return stores if stores.sampled or _unchanged(result, stores) else None
    if any(stores.sampled for stores in trace.stores):
        raise CannotCheck("the huge output is not returned as the kernel stored it")
    return None


def _unchanged(result: Array, stores: TracedStores) -> bool:
    return np.array_equal(bits(result.reshape(-1)), stores.records["value"])


def _at(tensor: Tensor, where: Coordinates) -> Array:
    steps = (axis * stride for axis, stride in zip(where, tensor.strides, strict=True))
    positions = np.atleast_1d(sum(steps, np.int64(tensor.offset)))
    if isinstance(tensor.source, Fill):
        return tensor.source.at(positions, tensor.dtype)
    values: Array = tensor.storage()[positions]
    return values


def _index(index: Tensor, where: Coordinates, size: int) -> Array:
    values = _at(index, where).astype(np.int64)
    if ((values < -size) | (values >= size)).any():
        raise InputError(f"an index is outside an axis of size {size}; narrow its fill")
    return values % size


def _source(axes: NamedAxes, index: Tensor, where: Coordinates) -> Coordinates:
    """For coordinates of the result, the coordinates of x that they come from."""
    x, picks = axes.arguments
    at = dict(zip(axes.frame.results[0], where, strict=True))
    chosen = _index(index, [at[dim] for dim in picks.dims], axes.limits(picks)[0])
    return [chosen if dim in picks.into else at[dim] for dim in x.dims]
