"""A case's graph as the NumPy function that a person would write for it."""

from collections.abc import Sequence
from math import prod

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.shapes import Type

_UFUNCS = {
    **{"abs": "abs", "neg": "negative", "sub": "subtract", "mul": "multiply", "div": "divide"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"},
    **{"ge": "greater_equal", "max": "maximum", "min": "minimum"},
    **{"sum": "add", "mean": "add", "prod": "multiply"},
}


def dtype_code(dtype: str) -> str:
    return {"bfloat16": "ml_dtypes.bfloat16", "bool": "bool"}.get(dtype, f"np.{dtype}")


def source(case: Case, name: str) -> str:
    """`def name(x0, x1, ...)`, from the inputs in order to a tuple of the outputs in order."""
    codes = {value: f"x{at}" for at, value in enumerate(case.inputs)}
    lines = [f"def {name}({', '.join(codes.values())}):"]
    for at, node in enumerate(case.nodes):
        args, types = [codes[arg] for arg in node.args], [case.types[arg] for arg in node.args]
        codes[node.out] = out = f"t{at}"
        write = _indexed if node.family == "indexed" else _plain
        first, *rest = write(node, args, types, out)
        lines += [f"    {line}" for line in (f"{out} = {first}", *rest)]
    return "\n".join([*lines, f"    return ({', '.join(codes[one] for one in case.outputs)},)", ""])


def _ufunc(word: str) -> str:
    return f"np.{_UFUNCS.get(word, word)}"


def _ints(numbers: Sequence[int]) -> list[int]:
    return [int(number) for number in numbers]


def _plain(node: Node, args: list[str], types: list[Type], out: str) -> list[str]:
    x, attrs, dtype = args[0], node.attrs, dtype_code(types[0].dtype)
    if node.family == "reduce":
        how = node.op.removeprefix("reduce_")
        keep = ", keepdims=True" * attrs["keepdims"]
        code = f"{_ufunc(how)}.reduce({x}, {attrs['axes']}, {dtype}{keep})"
        count = prod(types[0].shape[axis] for axis in attrs["axes"])
        return [f"({code} / np.float64({count})).astype({dtype})" if how == "mean" else code]
    if node.op == "broadcast":
        return [f"np.broadcast_to({x}, {_ints(attrs['shape'])})"]
    if node.op == "transpose":
        return [f"np.transpose({x}, {_ints(attrs['perm'])})"]
    if node.op == "concat":
        return [f"np.concatenate([{', '.join(args)}], {attrs['axis']})"]
    if node.op == "cast":
        return [f"{x}.astype({dtype_code(attrs['dtype'])})"]
    if node.op == "relu":
        return [f"np.maximum({x}, np.zeros_like({x}))"]
    if node.op == "rsqrt":
        return [f"np.ones_like({x}) / np.sqrt({x})"]
    return [f"{_ufunc(node.op)}({', '.join(args)})"]


def _indexed(node: Node, args: list[str], types: list[Type], out: str) -> list[str]:
    """An expression for the result, and then any statements that finish it."""
    attrs, x, rank = node.attrs, args[0], len(types[0].shape)
    signed = [
        f"{a}.astype(np.int64)" if t.dtype != "int64" else a
        for a, t in zip(args, types, strict=True)
    ]
    if node.op == "take":
        if not (batch := attrs.get("batch_dims", 0)):
            return [f"np.take({x}, {signed[1]}, {attrs['axis']})"]
        axis, shape, picks = attrs["axis"] % rank, _ints(types[0].shape), _ints(types[1].shape)
        thin = [
            *picks[:batch],
            *[1] * (axis - batch),
            prod(picks[batch:]),
            *[1] * (rank - axis - 1),
        ]
        whole = [*shape[:axis], *picks[batch:], *shape[axis + 1 :]]
        return [f"np.take_along_axis({x}, {signed[1]}.reshape({thin}), {axis}).reshape({whole})"]
    if node.op == "paged_gather":
        block, first = attrs["block_size"], attrs["col_offset"]
        rows = f"{signed[2]}[{signed[1]} // {block}] * {block} + {signed[1]} % {block}"
        return [f"{x}[{rows}, {first}:{first + attrs['cols']}]"]
    if node.op == "segment_sum":
        count, row = attrs["num_segments"], _ints(types[0].shape[len(types[1].shape) :])
        return [
            f"np.zeros({[count, *row]}, {x}.dtype)",
            f"kept = ({args[1]} >= 0) & ({args[1]} < {count})",
            f"np.add.at({out}, np.asarray({signed[1]})[kept], np.asarray({x})[kept])",
        ]
    if "axes" in attrs:
        picks_at = dict(
            zip((axis % rank for axis in attrs["axes"]), signed[-len(attrs["axes"]) :], strict=True)
        )
        key = ", ".join(picks_at.get(d, ":") for d in range(max(picks_at) + 1))
        how, values = "add" if attrs.get("accumulate") else "none", args[1]
        if node.op == "index_put" and types[1].shape:
            values = (
                f"{values}.reshape({values}.shape[max({values}.ndim - {x}[{key}].ndim, 0):])"
                if types[1].shape[0] == 1
                else values
            )
    else:
        sizes = _ints(types[1].shape)
        grid = [
            f"np.arange({n}).reshape({[n] + [1] * (rank - 1 - d)})" for d, n in enumerate(sizes)
        ]
        grid[attrs["axis"]] = signed[1]
        key, how = ", ".join(grid), attrs.get("reduce", "none")
        corner = f"[{', '.join(f':{n}' for n in sizes)}]" * (types[-1].shape != types[1].shape)
        values = args[-1] + corner
    if node.op in ("gather_elements", "index"):
        return [f"{x}[{key}]"]
    store = (
        f"{out}[{key}] = {values}"
        if how == "none"
        else f"{_ufunc(how)}.at({out}, np.s_[{key}], {values})"
    )
    return [f"np.array({x})", store]
