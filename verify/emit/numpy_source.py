"""A case's graph as the NumPy function that a person would write for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import COMPLEX, FLOAT8
from strideproof.models.ir.form.operands import Data, Mask
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.shapes import Type
from strideproof.strategies.traits import has_negatives
from strideproof.verify.emit.spell import assigned, result_names, spelled, symbol

_UFUNCS = {
    **{"abs": "abs", "neg": "negative", "sub": "subtract", "mul": "multiply", "div": "divide"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"},
    **{"ge": "greater_equal", "max": "maximum", "min": "minimum"},
    **{"sum": "add", "mean": "add", "prod": "multiply"},
}


def dtype_code(dtype: str) -> str:
    module = "ml_dtypes." if dtype in ("bfloat16", *FLOAT8) else "np."
    return dtype if dtype == "bool" else module + dtype


def source(case: Case, name: str) -> str:
    """`def name(x0, x1, ...)`, from the inputs in order to a tuple of the outputs in order."""
    codes = {value: f"x{at}" for at, value in enumerate(case.inputs)}
    lines = [f"def {name}({', '.join(codes.values())}):"]
    for at, node in enumerate(case.nodes):
        names = result_names(at, node)
        if node.family == "indexed":
            made = _indexed(case, node, codes)
        else:
            made = _plain(node, [codes[arg] for arg in node.args], case.types[node.args[0]])
        lines += [f"    {line}" for line in assigned(made, names)]
        codes.update(zip(node.outs, names, strict=True))
    return "\n".join([*lines, f"    return ({', '.join(codes[one] for one in case.outputs)},)", ""])


def _ufunc(word: str) -> str:
    return f"np.{_UFUNCS.get(word, word)}"


def _ints(numbers: Sequence[int]) -> list[int]:
    return [int(number) for number in numbers]


def _plain(node: Node, args: list[str], first: Type) -> str:
    x, attrs, dtype = args[0], node.attrs, dtype_code(first.dtype)
    if node.family == "reduce":
        how = node.op.removeprefix("reduce_")
        keep = ", keepdims=True" * attrs["keepdims"]
        code = f"{_ufunc(how)}.reduce({x}, {attrs['axes']}, {dtype}{keep})"
        count = prod(first.shape[axis] for axis in attrs["axes"])
        return f"({code} / np.float64({count})).astype({dtype})" if how == "mean" else code
    if node.op == "broadcast":
        return f"np.broadcast_to({x}, {_ints(attrs['shape'])})"
    if node.op == "transpose":
        return f"np.transpose({x}, {_ints(attrs['perm'])})"
    if node.op == "concat":
        return f"np.concatenate([{', '.join(args)}], {attrs['axis']})"
    if node.op == "cast":
        x += ".real" * (first.dtype in COMPLEX and attrs["dtype"] not in (*COMPLEX, "bool"))
        return f"{x}.astype({dtype_code(attrs['dtype'])})"
    if node.op == "relu":
        return f"np.maximum({x}, np.zeros_like({x}))"
    if node.op == "rsqrt":
        return f"np.ones_like({x}) / np.sqrt({x})"
    return f"{_ufunc(node.op)}({', '.join(args)})"


def _indexed(case: Case, node: Node, codes: Mapping[str, str]) -> str | Sequence[str]:
    args = []
    for name, argument in zip(node.args, case.axes(node).arguments, strict=True):
        tensor = case.inputs.get(name)
        arg = symbol(case, name, codes[name], tensor is None or has_negatives(tensor))
        if not isinstance(argument.operand, Data | Mask) and arg.dtype != "int64":
            arg = replace(arg, code=f"{arg}.astype(np.int64)", dtype="int64")
        args.append(arg)
    made: str | Sequence[str] = spelled(indexed_op(node.op).numpy, "NumPy", case, node, args)
    return made
