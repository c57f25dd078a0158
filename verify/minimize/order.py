"""Which of two cases is simpler. Every accepted step goes down this order, so shrinking ends."""

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import Array, widened
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.attributes import Axes, Choice, Number
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.tensor import Tensor, row_major
from strideproof.verify.minimize.edit import index_inputs

LISTED_ELEMS = 64  # up to here data reads better than a fill
_MOST_WEIGHED_ELEMS = 1 << 20  # of a longer storage, a sample stands for the rest

# Simplest first.
VALUE_DTYPES = (
    *("float32", "int32", "float16", "float64", "int64", "int8", "uint32", "uint8"),
    *("bfloat16", "int16", "uint64", "uint16", "bool"),
    *("complex64", "complex128", "float8_e4m3fn", "float8_e5m2"),
)
INDEX_DTYPES = ("int64", "int32", "int8", "uint32", "uint8", "int16", "uint64", "uint16")
PLAIN_OPS = ("abs", "add", "lt", "reduce_sum")


def counting(length: int) -> Array:
    """1, 2, 3, ...: the data that shows best where each element went. Every dtype holds it."""
    return np.arange(length) % 127 + 1


def complexity(case: Case) -> tuple[float, ...]:
    tensors = list(case.inputs.values())
    indices = index_inputs(case)
    typed = [*case.inputs, *(node.out for node in case.nodes if node.op == "cast")]
    machine, alignment = case.machine, case.alignment
    return (
        len(case.nodes),
        len(case.outputs),
        sum(abs(size - 1) for one in case.types.values() for size in one.shape if size != 1)
        + sum(tensor.size for tensor in tensors),
        len(tensors),
        sum(len(one.shape) for one in case.types.values()),
        sum(not tensor.is_row_major for tensor in tensors),
        sum(map(_layout_cost, tensors)),
        len(case.symbols),
        sum(map(_node_cost, case.nodes)),
        sum(_dtype_cost(case.types[name].dtype, name in indices) for name in typed),
        0 if alignment is None else 1 + (alignment.vectorized is not None),
        0 if alignment is None else sum(1 + sum(s) for s in alignment.output_strides.values()),
        sum(_value_cost(tensor, name in indices) for name, tensor in case.inputs.items()),
        machine.order,
        machine.cores + machine.threads + machine.ub_bytes,
    )


def _layout_cost(tensor: Tensor) -> int:
    pairs = zip(tensor.strides, row_major(tensor.shape), strict=True)
    odd = sum(4 + abs(stride) + 4 * (stride < 0) for stride, packed in pairs if stride != packed)
    return odd + tensor.offset + tensor.storage_elems


def _node_cost(node: Node) -> float:
    cost: float = (node.op not in PLAIN_OPS) + len(node.args)
    for name, value in node.attrs.items():
        attribute = OPS[node.op].attrs[name]
        if isinstance(attribute, Choice):
            cost += attribute.options.index(value)
        elif isinstance(attribute, Number):
            cost += (value != attribute.default) * (
                1 + abs(value) + (value < 0) + 4 * (value % 1 > 0)
            )
        elif value is not None and (attribute.kind == "int" or isinstance(attribute, Axes)):
            numbers = value if isinstance(value, tuple) else (value,)
            cost += sum(number + 1 if number >= 0 else 32 for number in numbers)
    return cost


def _dtype_cost(dtype: str, is_index: bool) -> int:
    return (
        INDEX_DTYPES.index(dtype)
        if is_index and dtype in INDEX_DTYPES
        else VALUE_DTYPES.index(dtype)
    )


def _value_cost(tensor: Tensor, is_index: bool) -> float:
    source, short = tensor.source, tensor.storage_elems <= LISTED_ELEMS
    if isinstance(source, Fill):
        spread = _element_costs(np.array([source.low, source.high], np.float64)).sum()
        return 1e6 if short else float(spread) / 1e4
    step = 1 + source.size // _MOST_WEIGHED_ELEMS
    values = widened(source[::step])
    if not is_index and np.array_equal(values, counting(values.size)):
        return 0 if short else 1
    return 1 + step * float(_element_costs(values.view(np.float64)).sum())


def _element_costs(values: Array) -> Array:
    finite = np.isfinite(values)
    tame = np.where(finite, values, 0.0)
    costs = np.log2(1 + abs(tame)) + 20 * np.signbit(tame) + 30 * (tame != np.trunc(tame))
    return np.asarray(np.where(finite, costs, 2000.0))
