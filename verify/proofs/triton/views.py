"""PyTorch's views, copies and allocations, on symbolic shapes.

Where PyTorch's choice of strides hangs on the input, the result gets a region of its own with
open strides. It has the same elements whether it is a view or a copy, so no path is split.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from math import prod
from typing import Any

import torch

from strideproof.models.address.domain import Bool, Int, both, implies, maximum, minimum, select
from strideproof.verify.proofs.symbolic.hints import atoms_of
from strideproof.verify.proofs.triton.kinds import OpenDtype
from strideproof.verify.proofs.triton.regions import (
    Guard,
    Ints,
    RegionView,
    open_region,
    packed_region,
    packed_strides,
    unravelled,
)
from strideproof.verify.proofs.triton.run import WrapperPath


class Rejected(RuntimeError):
    """PyTorch itself raises on this call."""


def demand(condition: Bool, what: str) -> None:
    if not condition:
        raise Rejected(what)


def listed(sizes: Sequence[Any]) -> Ints:
    """Sizes given one by one, or as one sequence."""
    return tuple(sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes)


def axis_of(dim: int, rank: int) -> int:
    demand(-max(rank, 1) <= dim < max(rank, 1), "a dimension is out of range")
    return dim % max(rank, 1)


def allocated(path: WrapperPath, shape: Ints, dtype: OpenDtype, **rest: Any) -> RegionView:
    demand(both(*(size >= 0 for size in shape)), "a size is negative")
    path.extents.append(prod(shape) <= 1 << 48)
    return RegionView.whole(
        packed_region(path, f"the tensor of {path.here()}", shape, **rest), dtype
    )


def _same(path: WrapperPath, a: Sequence[Int], b: Sequence[Int]) -> bool:
    return list(map(path.lift, a)) == list(map(path.lift, b))


def laid_out_like(
    sources: Sequence[RegionView], shape: Ints, dtype: OpenDtype, **rest: Any
) -> RegionView:
    """A new tensor without gaps, whose axes lie in the order of the sources'."""
    path = sources[0].path
    packed = both(*(one.is_packed for one in sources))
    name = f"the tensor of {path.here()}"
    return RegionView.whole(
        open_region(path, name, shape, packed | (len(shape) < 2), True, **rest), dtype
    )


def like(x: RegionView, dtype: OpenDtype, memory_format: Any = None, **rest: Any) -> RegionView:
    path = x.path
    if memory_format is torch.contiguous_format:
        return allocated(path, x.shape, dtype, **rest)
    if memory_format not in (None, torch.preserve_format):
        path.refuse(str(memory_format))
    if _same(path, x.strides, packed_strides(x.shape)):
        return allocated(path, x.shape, dtype, **rest)
    made = laid_out_like([x], x.shape, dtype, **rest)
    kept = x.is_packed  # a tensor without gaps passes its strides on
    for order in permutations(range(len(x.shape))) if x.has_plain_strides else ():
        turned = permute(x, order)
        kept |= _same(path, turned.strides, packed_strides(turned.shape))
    for new, old in zip(made.strides, x.strides, strict=True):
        _note(path, new, implies(both(kept, x.numel > 0, old < 1 << 48), new == old))
    return made


def _note(path: WrapperPath, stride: Int, fact: Bool) -> None:
    (atom,) = atoms_of(path.lift(stride))
    path.atoms[atom].facts.append(fact)


def copy_of(x: RegionView) -> dict[str, Any]:
    return {"element": x.at, "is_positional": x.region.is_positional}


def clone(x: RegionView, *, memory_format: Any = None) -> RegionView:
    return like(x, x.dtype, memory_format, **copy_of(x))


def contiguous(x: RegionView, memory_format: Any = torch.contiguous_format) -> RegionView:
    if memory_format is not torch.contiguous_format:
        x.path.refuse(str(memory_format))
    if x.is_packed is True:
        return x
    region = open_region(x.path, x.region.name, x.shape, True, True, **copy_of(x))
    region.contents, region.start = x.region.contents, x.path.any_value("a storage offset")
    return RegionView.whole(region, x.dtype)


def reshape(x: RegionView, *sizes: Any, shape: Any = None, is_view: bool = False) -> RegionView:
    """A `view` that PyTorch refuses makes no access, so it may as well be taken to succeed."""
    path, wanted = x.path, listed(sizes or (shape,))
    if any(isinstance(size, torch.dtype) for size in wanted):
        path.refuse("a view as another dtype")
    if (free := next((d for d, size in enumerate(wanted) if size == -1), None)) is not None:
        others = prod((*wanted[:free], *wanted[free + 1 :]))
        demand(others > 0, "a size of -1 is ambiguous")
        wanted = (*wanted[:free], x.numel // others, *wanted[free + 1 :])
    demand(both(prod(wanted) == x.numel, *(n >= 0 for n in wanted)), "a shape does not fit")
    if _same(path, x.strides, packed_strides(x.shape)) and (x.numel > 0) is True:
        return replace(x, shape=wanted, strides=packed_strides(wanted))

    def element(coordinates: Ints, guard: Guard) -> Any:
        flat = sum(c * step for c, step in zip(coordinates, packed_strides(wanted), strict=True))
        same = _same(path, wanted, x.shape)
        return x.at(coordinates if same else unravelled(path, flat, x.shape), guard)

    packed = x.is_packed
    region = open_region(path, x.region.name, wanted, packed, packed, element=element)
    region.is_positional, region.contents = x.region.is_positional, x.region.contents
    region.start = path.any_value("a storage offset")
    old, new = (
        [(n, s) for n, s in zip(t.shape, t.strides, strict=True) if (n == 1) is not True]
        for t in (x, region)
    )
    stays = is_view or _same(path, [n for n, _ in old], [n for n, _ in new])
    if old and new:
        (size, step), (own_size, own_step) = old[-1], new[-1]
        kept = both(size > 1, own_size > 1, x.numel > 0, stays or step == 1, step < 1 << 48)
        _note(path, own_step, implies(kept, own_step == step))
    for way in (1, -1) if stays else ():
        for (size, step), (own_size, own_step) in zip(old[::way], new[::way], strict=False):
            if not _same(path, [size], [own_size]):
                break
            _note(
                path,
                own_step,
                implies(both(size > 1, x.numel > 0, step < 1 << 48), own_step == step),
            )
    return RegionView.whole(region, x.dtype)


def flatten(x: RegionView, start_dim: int = 0, end_dim: int = -1) -> RegionView:
    first, last = (axis_of(dim, len(x.shape)) for dim in (start_dim, end_dim))
    if first == last and x.shape:
        return x
    return reshape(x, (*x.shape[:first], prod(x.shape[first : last + 1]), *x.shape[last + 1 :]))


def permute(x: RegionView, *axes: Any, dims: Any = None) -> RegionView:
    order = [axis_of(dim, len(x.shape)) for dim in listed(axes or (dims,))]
    demand(sorted(order) == list(range(len(x.shape))), "the dimensions are no permutation")
    return replace(
        x, shape=tuple(x.shape[d] for d in order), strides=tuple(x.strides[d] for d in order)
    )


def transpose(x: RegionView, dim0: int, dim1: int) -> RegionView:
    a, b = (axis_of(dim, len(x.shape)) for dim in (dim0, dim1))
    return permute(x, [{a: b, b: a}.get(d, d) for d in range(len(x.shape))])


def movedim(x: RegionView, source: Any, destination: Any) -> RegionView:
    rank = len(x.shape)
    old, new = ([axis_of(dim, rank) for dim in listed([one])] for one in (source, destination))
    moved, others = dict(zip(new, old, strict=True)), (d for d in range(rank) if d not in old)
    return permute(x, [moved[d] if d in moved else next(others) for d in range(rank)])


def _spliced(x: RegionView, at: int, drop: int, shape: Ints, strides: Ints, by: Int) -> RegionView:
    return replace(
        x,
        shape=(*x.shape[:at], *shape, *x.shape[at + drop :]),
        strides=(*x.strides[:at], *strides, *x.strides[at + drop :]),
        offset=x.offset + by,
    )


def unsqueeze(x: RegionView, dim: int) -> RegionView:
    at = axis_of(dim, len(x.shape) + 1)
    stride = x.shape[at] * x.strides[at] if at < len(x.shape) else 1
    return _spliced(x, at, 0, (1,), (stride,), 0)


def squeeze(x: RegionView, dim: Any = None) -> RegionView:
    rank = len(x.shape)
    axes = range(rank) if dim is None or not rank else [axis_of(d, rank) for d in listed([dim])]
    for at in sorted(axes, reverse=True):
        x = _spliced(x, at, 1, (), (), 0) if x.shape[at] == 1 else x
    return x


def expand(x: RegionView, *sizes: Any, size: Any = None) -> RegionView:
    wanted = listed(sizes or (size,))
    more = len(wanted) - len(x.shape)
    demand(more >= 0, "a tensor has too many axes to expand")
    shape, strides = list(wanted), [0] * len(wanted)
    for d in reversed(range(len(wanted))):
        inner = shape[d + 1] * strides[d + 1] if d + 1 < len(wanted) and x.shape else 0
        have, stride = (x.shape[d - more], x.strides[d - more]) if d >= more else (1, inner)
        shape[d] = have if d >= more and wanted[d] == -1 else wanted[d]
        demand((have == shape[d]) | (have == 1), "a size does not broadcast")
        strides[d] = stride * select(have == shape[d], 1, 0)
    return replace(x, shape=tuple(shape), strides=tuple(strides))


def broadcast_shapes(*shapes: Sequence[Int]) -> Ints:
    made: list[Int] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for d in range(-len(shape), 0):
            if (made[d] == 1) is True or not (shape[d] == made[d]) | (shape[d] == 1):
                demand(made[d] == 1, "the shapes do not broadcast")
                made[d] = shape[d]
    return tuple(made)


def as_strided(x: RegionView, size: Any, stride: Any, storage_offset: Int = None) -> RegionView:
    offset = x.offset if storage_offset is None else storage_offset - x.region.start
    return replace(x, shape=tuple(size), strides=tuple(stride), offset=offset)


def select_at(x: RegionView, dim: int, index: Int) -> RegionView:
    at = axis_of(dim, len(x.shape))
    demand(both(index >= -x.shape[at], index < x.shape[at]), "an index is out of range")
    return _spliced(x, at, 1, (), (), (index + x.shape[at] if index < 0 else index) * x.strides[at])


def narrow(x: RegionView, dim: int, start: Int, length: Int) -> RegionView:
    at = axis_of(dim, len(x.shape))
    start = start + x.shape[at] if start < 0 else start
    demand(both(start >= 0, length >= 0, start + length <= x.shape[at]), "a range does not fit")
    return _spliced(x, at, 1, (length,), (x.strides[at],), start * x.strides[at])


def _sliced(x: RegionView, at: int, part: slice) -> RegionView:
    size, step = x.shape[at], 1 if part.step is None else part.step
    demand(step > 0, "a slice's step is not positive")

    def end(given: Int, default: Int) -> Int:
        if given is None:
            return default
        if x.path.holds((), both(given >= 0, given <= size)):
            return given
        return maximum(given + size, 0) if given < 0 else minimum(given, size)

    start, stop = end(part.start, 0), end(part.stop, size)
    count = (maximum(stop - start, 0) + step - 1) // step
    return _spliced(x, at, 1, (count,), (x.strides[at] * step,), start * x.strides[at])


def subscript(x: RegionView, key: Any) -> RegionView:
    parts, at = key if isinstance(key, tuple) else (key,), 0
    if any(isinstance(part, RegionView | list | tuple | bool) for part in parts):
        x.path.refuse("indexing by a tensor or a list")
    spare = len(x.shape) - sum(part is not None and part is not ... for part in parts)
    demand(spare >= 0, "there are too many indices")
    for part in parts:
        if part is ...:
            at += spare
        elif part is None or isinstance(part, slice):
            x, at = unsqueeze(x, at) if part is None else _sliced(x, at, part), at + 1
        else:
            x = select_at(x, at, part)
    return x
