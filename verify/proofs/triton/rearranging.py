"""PyTorch's functions that move elements about. Of a result, the shape is known, and that each of
its elements is one of the source's."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from strideproof.models.address.domain import both, select
from strideproof.verify.proofs.triton import views
from strideproof.verify.proofs.triton.kinds import OpenDtype
from strideproof.verify.proofs.triton.regions import Element, Guard, Ints, RegionView, open_region
from strideproof.verify.proofs.triton.views import axis_of, demand, laid_out_like, listed


def _any_place(x: RegionView) -> Callable[[Ints], Ints]:
    """A place in `x` for each place in a result."""
    path, key = x.path, object()
    return lambda at: path.once(
        (key, *map(path.lift, at)), lambda: tuple(path.below("at", n) for n in x.shape)
    )


def _any_element(x: RegionView) -> Element:
    place = _any_place(x)
    return lambda at, _: x.at(place(at), (x.numel > 0,))


def _argsort(x: RegionView, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    place, axis = _any_place(x), axis_of(dim, len(x.shape))
    kind = OpenDtype(x.path, ["int64"])
    return laid_out_like([x], x.shape, kind, element=lambda at, _: (*place(at), 0)[axis])


def _shuffled(x: RegionView, *_: Any, **__: Any) -> RegionView:
    return laid_out_like([x], x.shape, x.dtype, element=_any_element(x))


def _sort(x: RegionView, *args: Any, **named: Any) -> Any:
    return _shuffled(x), _argsort(x, *args, **named)


def _subscript(x: RegionView, key: Any) -> RegionView:
    if not isinstance(key, RegionView) or not key.shape or not key.dtype.narrow("int32", "int64"):
        return views.subscript(x, key)
    shape = (*key.shape, *x.shape[1:])
    demand(bool(x.shape) and (prod(shape) == 0) | (x.numel > 0), "an index is out of range")
    return laid_out_like([x, key], shape, x.dtype, element=_any_element(x))


def _cat(tensors: Sequence[RegionView], dim: int = 0) -> RegionView:
    first, path = tensors[0], tensors[0].path
    axis = axis_of(dim, len(first.shape))
    for one in tensors[1:]:
        is_alike = one.dtype is first.dtype or one.dtype.settled() == first.dtype.settled()
        if not is_alike or len(one.shape) != len(first.shape):
            path.refuse("torch.cat of tensors that differ in dtype or rank")
        pairs = enumerate(zip(one.shape, first.shape, strict=True))
        demand(both(*(a == b for d, (a, b) in pairs if d != axis)), "the shapes differ")
    sources = [_any_element(one) for one in tensors]

    def element(at: Ints, guard: Guard) -> Any:
        found, start = 0, 0
        for one, source in zip(tensors, sources, strict=True):
            if (value := source(at, guard)) is None:
                return None
            found, start = select(at[axis] >= start, +value, found), start + one.shape[axis]
        return found if first.dtype.is_integer else None

    total = sum(one.shape[axis] for one in tensors)
    shape = (*first.shape[:axis], total, *first.shape[axis + 1 :])
    name, packed = f"the tensor of {path.here()}", len(shape) < 4  # else maybe channels-last
    path.extents.append(prod(shape) <= 1 << 48)
    return RegionView.whole(
        open_region(path, name, shape, packed, True, element=element), first.dtype
    )


def _unflatten(x: RegionView, dim: int, sizes: Ints) -> RegionView:
    axis = axis_of(dim, len(x.shape))
    if any(size == -1 for size in sizes):
        others = -prod(sizes)
        demand(others > 0, "a size of -1 is ambiguous")
        sizes = tuple(x.shape[axis] // others if size == -1 else size for size in sizes)
    return views.reshape(x, (*x.shape[:axis], *listed([sizes]), *x.shape[axis + 1 :]), is_view=True)


REARRANGING: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("cat", "concat"), _cat),
    "__getitem__": _subscript,
    "argsort": _argsort,
    "flip": _shuffled,
    "sort": _sort,
    "unflatten": _unflatten,
}
