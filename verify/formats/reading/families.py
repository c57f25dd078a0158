"""From a recipe to a case, for each family of op that tables and models hold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import INTEGERS
from strideproof.models.ir.fill import Unique
from strideproof.models.ir.shapes import broadcast_shapes, normal_axes, normal_axis
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.formats.reading.recipe import Skip, TableRow, TableTensor, stretched

_REDUCES = {
    **dict.fromkeys(("", "none", "update", "0"), "none"),
    **dict.fromkeys(("add", "sum", "1"), "add"),
    **dict.fromkeys(("mul", "multiply", "prod", "2"), "mul"),
    **dict.fromkeys(("max", "amax", "3"), "max"),
    **dict.fromkeys(("min", "amin", "4"), "min"),
}


def build(recipe: TableRow, seed: int) -> Case:
    make, least = _FAMILIES[recipe.family]
    if len(recipe.operands) < least:
        raise Skip(f"has {len(recipe.operands)} tensors, and {recipe.family} takes {least}")
    case = make(recipe, seed)
    shape = case.types["y"].shape
    if recipe.declared is not None and (recipe.declared or (1,)) != (shape or (1,)):
        raise Skip(f"declares an output of {list(recipe.declared)}, but its op gives {list(shape)}")
    return case


def _lifted(operand: TableTensor) -> TableTensor:
    """Frameworks index a scalar as if it had one axis."""
    return replace(operand, shape=operand.shape or (1,))


def _indices(index: TableTensor, seed: int, size: int, unique: Unique | None = None) -> Tensor:
    """Indices into an axis of `size`. Unique ones take the whole axis, whatever the table says."""
    if index.dtype not in INTEGERS:
        raise Skip(f"the index is {index.dtype}; only integer indices can be expressed")
    if size == 0 and 0 not in index.shape:
        raise Skip("it indexes an empty axis")
    index = replace(index, span=None) if unique else index
    return index.integers(seed, -size, size - 1, (0, size - 1), unique)


def _axis_size(x: TableTensor, recipe: TableRow) -> tuple[int, int]:
    axis = normal_axis(recipe.attrs.get("axis", 0), len(x.shape))
    return axis, x.shape[axis]


def _reduce(recipe: TableRow) -> str:
    word = str(recipe.attrs.get("reduce") or "").strip().lower()
    if word not in _REDUCES:
        raise Skip(f"reduction {word[:30]!r} has no counterpart")
    return _REDUCES[word]


def _gather(op: str, recipe: TableRow, seed: int, x: TableTensor, index: TableTensor) -> Case:
    _, size = _axis_size(x, recipe)
    inputs = {"x": x.values(seed), "index": _indices(index, seed + 1, size)}
    names = ("axis", "batch_dims") if op == "take" else ("axis",)
    return Case.single(op, inputs, {k: v for k, v in recipe.attrs.items() if k in names})


def _gather_elements(recipe: TableRow, seed: int) -> Case:
    return _gather("gather_elements", recipe, seed, *map(_lifted, recipe.operands[:2]))


def _take(recipe: TableRow, seed: int) -> Case:
    x, index = recipe.operands[:2]
    if (batch := recipe.attrs.get("batch_dims", 0)) < 0:
        recipe = replace(recipe, attrs={**recipe.attrs, "batch_dims": batch + len(index.shape)})
    return _gather("take", recipe, seed, _lifted(x), index)


def _take_flat(recipe: TableRow, seed: int) -> Case:
    x, index = recipe.operands[:2]
    return _gather("take", recipe, seed, replace(x, shape=(prod(x.shape),)), index)


def _scatter(recipe: TableRow, seed: int, updates: Tensor) -> Case:
    x, index = map(_lifted, recipe.operands[:2])
    axis, size = _axis_size(x, recipe)
    fits = recipe.unique and len(index.shape) == len(x.shape) and 0 < index.shape[axis] <= size
    unique = Unique(index.shape[axis], max(prod(index.shape[axis + 1 :]), 1)) if fits else None
    inputs = {
        "x": x.values(seed),
        "index": _indices(index, seed + 1, size, unique),
        "updates": updates,
    }
    attrs = {"axis": recipe.attrs.get("axis", 0), "reduce": _reduce(recipe)}
    return Case.single("scatter_elements", inputs, attrs)


def _scatter_elements(recipe: TableRow, seed: int) -> Case:
    return _scatter(recipe, seed, _lifted(recipe.operands[2]).values(seed + 2))


def _scalar(value: TableTensor, like: TableTensor, seed: int) -> Tensor:
    """A scalar argument, converted to the dtype of the tensor that it goes into."""
    return TableTensor(like.dtype, (), value.span).values(seed)


def _scatter_value(recipe: TableRow, seed: int) -> Case:
    x, index, value = recipe.operands[:3]
    return _scatter(recipe, seed, stretched(_scalar(value, x, seed + 2), index.shape or (1,)))


def _picks(
    recipe: TableRow, seed: int, x: TableTensor, indices: Sequence[TableTensor]
) -> tuple[dict[str, Tensor], Sequence[int]]:
    """One index tensor per indexed axis, by default the leading ones."""
    axes = recipe.attrs.get("axes", tuple(range(len(indices))))
    if len(axes) != len(indices):
        raise Skip(f"it marks {len(axes)} axes for {len(indices)} index tensors")
    sizes = [x.shape[axis] for axis in normal_axes(axes, len(x.shape))]
    count, among = prod(indices[0].shape), prod(sizes)
    fits = recipe.unique and len({i.shape for i in indices}) == 1 and 0 < count <= among <= 2**32
    picks = {}
    for at, (index, size) in enumerate(zip(indices, sizes, strict=True)):
        unique = Unique(count, 1, among, prod(sizes[at + 1 :])) if fits else None
        picks[f"index{at}"] = _indices(index, seed + 2 + (0 if fits else at), size, unique)
    return picks, axes


def _index(recipe: TableRow, seed: int) -> Case:
    x, *indices = recipe.operands
    picks, axes = _picks(recipe, seed, x, indices)
    return Case.single("index", {"x": x.values(seed), **picks}, {"axes": axes})


def _put(
    recipe: TableRow, seed: int, x: TableTensor, values: Tensor, indices: Sequence[TableTensor]
) -> Case:
    picks, axes = _picks(recipe, seed, x, indices)
    how = _reduce(recipe)
    inputs = {"x": x.values(seed), "values": values, **picks}
    if how in ("none", "add"):
        accumulate = how == "add" or recipe.attrs.get("accumulate", False)
        return Case.single("index_put", inputs, {"axes": axes, "accumulate": accumulate})
    raise Skip(f"index_put has no reduction {how!r}")


def _index_put(recipe: TableRow, seed: int) -> Case:
    x, values, *indices = recipe.operands
    tensor = values.values(seed + 1)
    if len(values.shape) == 1:  # a kernel takes its values flat
        axes = recipe.attrs.get("axes", range(len(indices)))
        named = normal_axes(axes, len(x.shape))
        rest = tuple(size for d, size in enumerate(x.shape) if d not in named)
        at = named[0] if named[-1] - named[0] == len(named) - 1 else 0
        slots = rest[:at] + broadcast_shapes([index.shape for index in indices]) + rest[at:]
        if prod(slots) == values.shape[0]:
            tensor = replace(values, shape=slots).values(seed + 1)
    return _put(recipe, seed, x, tensor, indices)


def _on_axis(recipe: TableRow) -> TableRow:
    return replace(recipe, attrs={**recipe.attrs, "axes": (recipe.attrs.get("axis", 0),)})


def _scatter_rows(recipe: TableRow, seed: int) -> Case:
    """`x[index] = updates` or `+= alpha * updates`, on one axis."""
    x, index, updates = recipe.operands[:3]
    case = _put(_on_axis(recipe), seed, _lifted(x), updates.values(seed + 1), [index])
    alpha = recipe.operands[3] if len(recipe.operands) > 3 else None
    if alpha is None or alpha.span == (1, 1):
        return case
    (put,) = case.nodes
    scale = Node("mul", ("values", "alpha"), "scaled")
    put = replace(put, args=("x", "scaled", *put.args[2:]))
    return replace(
        case, inputs={**case.inputs, "alpha": _scalar(alpha, x, seed + 3)}, nodes=(scale, put)
    )


def _index_fill(recipe: TableRow, seed: int) -> Case:
    x, index, value = recipe.operands[:3]
    return _put(_on_axis(recipe), seed, _lifted(x), _scalar(value, x, seed + 1), [index])


def _coordinates(recipe: TableRow) -> list[TableTensor]:
    """The last axis of an N-d index holds a coordinate for each leading axis of x."""
    index = recipe.operands[1]
    if recipe.attrs.get("batch_dims") or not index.shape or not 0 < index.shape[-1] <= 16:
        raise Skip("an N-d index needs 1 to 16 coordinates and no batch axes")
    return [replace(index, shape=index.shape[:-1])] * index.shape[-1]


def _gather_nd(recipe: TableRow, seed: int) -> Case:
    return _index(replace(recipe, operands=[recipe.operands[0], *_coordinates(recipe)]), seed)


def _scatter_nd(recipe: TableRow, seed: int) -> Case:
    x, _, updates = recipe.operands[:3]
    return _put(recipe, seed, x, updates.values(seed + 1), _coordinates(recipe))


def _segment_sum(recipe: TableRow, seed: int) -> Case:
    data, ids = recipe.operands[:2]
    count = recipe.attrs.get("num_segments")
    if count is None:
        raise Skip("num_segments is missing")
    inputs = {"data": data.values(seed), "ids": _indices(ids, seed + 1, max(count, 1))}
    return Case.single("segment_sum", inputs, {"num_segments": count})


# Each family, and how many operands it needs.
_FAMILIES: dict[str, tuple[Callable[[TableRow, int], Case], int]] = {
    "gather_elements": (_gather_elements, 2),
    "take": (_take, 2),
    "take_flat": (_take_flat, 2),
    "gather_nd": (_gather_nd, 2),
    "scatter_elements": (_scatter_elements, 3),
    "scatter_value": (_scatter_value, 3),
    "scatter_rows": (_scatter_rows, 3),
    "scatter_nd": (_scatter_nd, 3),
    "index": (_index, 2),
    "index_put": (_index_put, 3),
    "index_fill": (_index_fill, 3),
    "segment_sum": (_segment_sum, 2),
}
