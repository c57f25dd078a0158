"""For each switch of the gather templates, a small graph that shows it."""

from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from support.cases import graph, index, node, tensor, view

M = Dynamic("m", {"m": 2})
TABLE = tensor([[1, 2, 3], [4, 5, 6]])
SQUARE = tensor([[1, 2], [3, 4], [5, 6]])
ROWS = index([[1], [0]])
CROSS = index([[0, 1], [1, 0]])


def gather(axis=0, args="x i"):
    return node("gather_elements", args, "g", axis=axis)


def spread(*shape, source="ids", out="i"):
    return node("broadcast", source, out, shape=shape)


def total(source="g", axes=(1,), out="y"):
    return node("reduce_sum", source, out, axes=axes)


TRIGGERS = {
    "simt_reread_at_output": graph(
        {"x": tensor([[1, 2], [3, 4]], "int32"), "ids": index([[1], [0]], "int32")},
        *(spread(2, 2), gather(), node("add", "g ids", "y")),
    ),
    "simd_no_repack": graph({"x": TABLE, "ids": ROWS}, spread(2, 3), gather(), total()),
    "simt_no_zero_gap": graph(
        {"table": view([1, 0, 2], (2, 1), (2, 0)), "i": CROSS},
        *(spread(2, 2, source="table", out="x"), gather()),
    ),
    "stop_at_fork": graph(
        {"x": TABLE, "i": CROSS}, gather(1), total(axes=(0,)), outputs=["g", "y"]
    ),
    "simt_no_runtime_scalar": graph(
        {"x": SQUARE, "i": CROSS, "s": tensor(3)}, gather(), node("mul", "g s", "y")
    ),
    "dynamic_never_compact": graph(
        {
            "x": tensor([[1, 2, 3, 4], [5, 6, 7, 8]]),
            "ids": view([1, 0], (M, 1), (1, 1), 0, "int64"),
        },
        *(spread(M, 4), gather()),
    ),
    "any_op_after_reduce": graph(
        {"x": SQUARE, "i": CROSS}, gather(), total(out="s"), node("neg", "s", "y")
    ),
    "simt_one_destination": graph(
        {"x": SQUARE, "i": CROSS},
        *(gather(), node("exp", "g", "e"), node("abs", "g", "a")),
        outputs=["e", "a"],
    ),
    "simt_side_load_at_output": graph(
        {"x": SQUARE, "i": CROSS, "bias": view([10, 20], (1, 2), (0, 1))},
        *(gather(), node("add", "g bias", "y")),
    ),
    "simt_one_index_offset": graph(
        {"x": SQUARE, "ids": index([[0], [1]]), "shift": CROSS},
        *(spread(2, 2, out="wide"), node("add", "wide shift", "i"), gather()),
    ),
    "simt_drops_index_users": graph({"x": SQUARE, "i": CROSS}, gather(), outputs=["g", "i"]),
    "simd_dense_ignores_padding": graph(
        {"x": TABLE, "i": index([[1, 0, 1], [0, 1, 0]])}, gather(), total()
    ),
    "simd_aligns_gapped_operand": graph(
        {"x": view(range(1, 13), (2, 4), (8, 1)), "i": index([[1, 0, 1, 0], [0, 1, 1, 0]])},
        *(gather(), node("abs", "g", "a"), total("a")),
    ),
    "sk_expands_broadcast": graph(
        {
            "x": view(range(16), (2, 2, 4), (8, 4, 1)),
            "ids": view([1, 0] * 6, (M, 1, 4), (8, 0, 1), 0, "int64"),
        },
        *(spread(M, 2, 4), gather()),
    ),
    "simd_gather_api_clobbers_index": graph(
        {"x": tensor([5, 7], "int32"), "i": index([1, 0], "int32")},
        *(gather(), node("add", "g i", "y")),
    ),
    "simd_index_load_stalls": graph(
        {"x": tensor([5, 7], "float16"), "i": index([1] * 65, "int32")}, gather()
    ),
    "simd_keeps_last_piece": graph(
        {"x": Tensor.filled("float16", (65_537,), Fill(7, 1, 4)), "i": index([0])}, gather()
    ),
    "raw_negative_index": graph({"x": SQUARE, "i": index([[-1, 0]])}, gather()),
}
