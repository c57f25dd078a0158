"""The signatures that ATen gives the ops. A kernel library's functions have these too."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from strideproof.models.ops.phrases import TORCH_REDUCES


class AtenForm(NamedTuple):
    """`call(f, ...)` takes the operands and attributes of `op`, and calls `f` as ATen is called."""

    op: str
    call: Callable[..., Any]


def _picks(f: Any, x: Any, index: Any, axis: int) -> Any:
    return f(x, axis, index)


def _index_select(f: Any, x: Any, index: Any, axis: int) -> Any:
    if index.ndim != 1:
        raise NotImplementedError("ATen's index_select takes a 1-D index; use --op index_select")
    return f(x, axis, index)


def _embedding(f: Any, x: Any, index: Any, axis: int) -> Any:
    if x.ndim != 2 or axis % 2:
        raise NotImplementedError("ATen's embedding takes rows of a 2-D table; use --op embedding")
    return f(x, index)


def _only(name: str, reduce: str, *known: str) -> None:
    if reduce not in known:
        raise NotImplementedError(f"ATen's {name} has no reduce {reduce!r}")


def _scatter(f: Any, x: Any, index: Any, updates: Any, axis: int, reduce: str) -> Any:
    _only("scatter", reduce, "none", "add", "mul")
    how = {} if reduce == "none" else {"reduce": "multiply" if reduce == "mul" else reduce}
    return f(x, axis, index, updates, **how)


def _scatter_add(f: Any, x: Any, index: Any, updates: Any, axis: int, reduce: str) -> Any:
    _only("scatter_add", reduce, "add")
    return f(x, axis, index, updates)


def _scatter_reduce(f: Any, x: Any, index: Any, updates: Any, axis: int, reduce: str) -> Any:
    _only("scatter_reduce", reduce, *TORCH_REDUCES)
    return f(x, axis, index, updates, TORCH_REDUCES[reduce])


def _slices(name: str, way: str) -> Callable[..., Any]:
    def call(
        f: Any, x: Any, index: Any, source: Any, axis: int, reduce: str, include_self: bool
    ) -> Any:
        _only(name, reduce, way)
        if not include_self and way != "none":
            raise NotImplementedError(f"ATen's {name} always includes the old value")
        return f(x, axis, index.long() if way == "none" else index, source)

    return call


def _index_reduce(
    f: Any, x: Any, index: Any, source: Any, axis: int, reduce: str, include_self: bool
) -> Any:
    _only("index_reduce", reduce, "mul", "max", "min", "mean")
    return f(x, axis, index, source, TORCH_REDUCES[reduce], include_self=include_self)


def _key(x: Any, index: Sequence[Any], axes: Sequence[int]) -> list[Any]:
    """None is a full slice."""
    named = {axis % x.ndim: one for axis, one in zip(axes, index, strict=True)}
    return [named.get(axis) for axis in range(max(named) + 1)]


def _index_put(
    f: Any, x: Any, values: Any, *index: Any, axes: Sequence[int], accumulate: bool
) -> Any:
    rank = x.ndim - len(axes) + max(one.ndim for one in index)
    while values.ndim > rank:  # only an assignment may have spare leading axes
        values = values[0]
    return f(x, _key(x, index, axes), values, accumulate)


# By the name of the function, or else by the name given to `--op`.
ATEN = {
    "gather": AtenForm("gather_elements", _picks),
    "gather_elements": AtenForm("gather_elements", _picks),
    "index_select": AtenForm("take", _index_select),
    "embedding": AtenForm("take", _embedding),
    "scatter": AtenForm("scatter_elements", _scatter),
    "scatter_add": AtenForm("scatter_elements", _scatter_add),
    "scatter_reduce": AtenForm("scatter_elements", _scatter_reduce),
    "index_add": AtenForm("index_reduce", _slices("index_add", "add")),
    "index_copy": AtenForm("index_reduce", _slices("index_copy", "none")),
    "index_reduce": AtenForm("index_reduce", _index_reduce),
    "index_fill": AtenForm(
        "index_fill", lambda f, x, index, value, axis: f(x, axis, index.long(), value)
    ),
    "index": AtenForm("index", lambda f, x, *index, axes: f(x, _key(x, index, axes))),
    "index_put": AtenForm("index_put", _index_put),
    "repeat_interleave": AtenForm(
        "repeat_interleave", lambda f, x, repeats, axis: f(x, repeats, axis)
    ),
}
