"""Pieces of NumPy, PyTorch and ONNX that the spellings of several ops share."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from strideproof.models.ir.dtypes import FLOATS, integer_range
from strideproof.models.ir.form import OnnxGraph, Symbol

_UFUNCS = {"add": "add", "mean": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}
TORCH_REDUCES = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def ufunc(how: str) -> str:
    return f"np.{_UFUNCS[how]}"


def numpy_store(start: str, key: str, values: object, how: str, own: bool = True) -> list[str]:
    """A copy of `start` with values stored or combined at `key`. Its `own` values are terms too."""
    lines = [f"y = np.array({start})"]
    if how == "none":
        return [*lines, f"y[{key}] = {values}", "y"]
    if not own:
        first = {"add": "0", "mean": "0", "mul": "1"}.get(how, values)
        lines.append(f"y[{key}] = {first}")
    if how != "mean":
        return [*lines, f"{ufunc(how)}.at(y, np.s_[{key}], {values})", "y"]
    return [
        *lines,
        f"total, count = y.astype(np.float64), np.full(y.shape, {int(own)})",
        f"np.add.at(total, np.s_[{key}], {values}.astype(np.float64))",
        f"np.add.at(count, np.s_[{key}], 1)",
        "(total / np.maximum(count, 1)).astype(y.dtype)",
    ]


def elements_key(index: Symbol, axis: int) -> str:
    """For NumPy: the index on its axis, and on each other axis an element's own position."""
    grid = [
        f"np.arange({n}).reshape({[n] + [1] * (index.rank - 1 - d)})"
        for d, n in enumerate(index.shape)
    ]
    grid[axis] = str(index)
    return ", ".join(grid)


def axes_key(rank: int, indices: Sequence[Symbol], axes: Sequence[int], whole: str = ":") -> str:
    codes = {axis % rank: str(index) for axis, index in zip(axes, indices, strict=True)}
    return ", ".join(codes.get(d, whole) for d in range(max(codes) + 1))


def method(name: str, in_place: bool) -> str:
    return f"{name}_" if in_place else name


class Picks(NamedTuple):
    """Advanced indexing as ONNX's ND ops want it: the indexed axes first, in x and in the slots."""

    x_perm: list[int]
    coordinates: str
    slots_perm: list[int]  # from NumPy's order of the selected elements to that of ONNX


def onnx_picks(
    graph: OnnxGraph,
    rank: int,
    indices: Sequence[Symbol],
    axes: Sequence[int],
    picked: Sequence[int],
) -> Picks:
    named = [axis % rank for axis in axes]
    columns = [graph.last_axis(graph.expand(graph.cast(i), i.shape, picked)) for i in indices]
    coordinates = graph.add("Concat", *columns, axis=-1) if len(columns) > 1 else columns[0]
    rest = [d for d in range(rank) if d not in named]
    at = named[0] if named[-1] - named[0] == len(named) - 1 else 0
    stop = at + len(picked)
    perm = [*range(at, stop), *range(at), *range(stop, len(rest) + len(picked))]
    return Picks([*named, *rest], coordinates, perm)


def inverse(perm: list[int]) -> list[int]:
    return [perm.index(d) for d in range(len(perm))]


def onnx_store(
    graph: OnnxGraph, start: Symbol, places: str, rows: Symbol, how: str, own: bool = True
) -> str:
    """`numpy_store` at coordinates. ScatterND takes no mean, and always counts the old value."""
    total = str(start)
    if not own and how != "none":
        neutral = graph.full(rows.shape, _neutral(start.dtype, how), start.dtype)
        total = graph.add("ScatterND", total, places, neutral)
    total = graph.add("ScatterND", total, places, rows, reduction="add" if how == "mean" else how)
    if how != "mean":
        return total
    before, ones = graph.full(start.shape, int(own), "int64"), graph.full(rows.shape, 1, "int64")
    count = graph.add("ScatterND", before, places, ones, reduction="add")
    divisor = graph.add("Cast", graph.add("Max", count, graph.constant(1)), to=start.dtype)
    return graph.add("Div", total, divisor)


def _neutral(dtype: str, how: str) -> float:
    if how not in ("max", "min"):
        return int(how == "mul")
    return ((-inf, inf) if dtype in FLOATS else integer_range(dtype))[how == "min"]


def onnx_slices(
    graph: OnnxGraph, x: Symbol, index: Symbol, rows: str, axis: int, how: str, own: bool = True
) -> str:
    """x with the slices `rows` scattered along an axis by a 1-D index."""
    perm = [axis % x.rank, *(d for d in range(x.rank) if d != axis % x.rank)]
    start = Symbol(graph.transpose(x, perm), x.dtype, [x.shape[d] for d in perm])
    slices = Symbol(graph.transpose(rows, perm), x.dtype, [index.size, *start.shape[1:]])
    made = onnx_store(graph, start, graph.last_axis(graph.cast(index)), slices, how, own)
    return graph.transpose(made, inverse(perm))


def torch_segments(data: Symbol, ids: Symbol, count: int) -> tuple[str, str, list[int]]:
    """Flat ids that send those out of range to a spare row, the rows, and a shape with that row."""
    flat, row = f"{ids}.reshape({ids.size})", data.shape[ids.rank :]
    kept = f"torch.where(({flat} >= 0) & ({flat} < {count}), {flat}, {count})"
    return kept, f"{data}.reshape({[ids.size, *row]})", [count + 1, *row]


def onnx_segments(graph: OnnxGraph, ids: Symbol, count: int) -> str:
    """The ids as coordinates, with those out of range sent to a spare row."""
    i, spare = graph.cast(ids), graph.constant(count)
    inside = graph.add(
        "And", graph.add("GreaterOrEqual", i, graph.constant(0)), graph.add("Less", i, spare)
    )
    return graph.last_axis(graph.add("Where", inside, i, spare))
