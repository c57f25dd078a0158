"""Each op against values worked out by hand."""

import numpy as np
import pytest

from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.verify.compare import accepted
from strideproof.verify.oracle import IndexOutOfRange, evaluate
from support.cases import graph, index, node, single, tensor, view

X = tensor([[1, 2, 3], [4, 5, 6]])
CUBE = tensor(np.arange(12).reshape(2, 3, 2))
A, B = index([3, -4], "int8"), index([100, -4], "int8")
T, F = True, False

EXAMPLES = [
    (single("gather_elements", X, index([[-1, 0]]), axis=-1), [[3, 1]]),
    (single("take", X, index(2, "uint8"), axis=1), [3, 6]),
    (
        single("take", CUBE, index([[1], [0]]), axis=2, batch_dims=1),
        [[[1], [3], [5]], [[6], [8], [10]]],
    ),
    (
        single(
            "paged_gather",
            tensor(np.arange(12).reshape(6, 2)),
            index([0, 4, 3]),
            index([0, 2, 1]),
            block_size=2,
            col_offset=1,
            cols=1,
        ),
        [[1], [5], [11]],
    ),
    (
        single("scatter_elements", X, index([[0, 0]]), X, axis=1, reduce="add"),
        [[4, 2, 3], [4, 5, 6]],
    ),
    (single("scatter_elements", A, index([0, 0]), B, reduce="mul"), [80, -4]),
    (single("scatter_elements", A, index([0, 0]), B, reduce="max"), [100, -4]),
    (
        single("scatter_elements", tensor([1, 9]), index([1, 1]), tensor([2, 3]), reduce="min"),
        [1, 2],
    ),
    (single("index", CUBE, index([1]), index([0, 1]), axes=[0, 2]), [[6, 8, 10], [7, 9, 11]]),
    (
        single("index_put", X, tensor([[[9]]]), index([0, -3]), axes=[1], accumulate=True),
        [[19, 2, 3], [22, 5, 6]],
    ),
    (
        single("embedding_grad", X, index([1, 1]), num_weights=2, scale_grad_by_freq=True),
        [[0, 0, 0], [2.5, 3.5, 4.5]],
    ),
    (
        single(
            "embedding_grad",
            X,
            index([1, 0]),
            num_weights=2,
            padding_index=1,
            scale_grad_by_freq=False,
        ),
        [[4, 5, 6], [0, 0, 0]],
    ),
    (single("run_sum", X, index([2, 0, 1]), axis=1), [[3, 0, 3], [9, 0, 6]]),
    (single("segment_sum", X, index([[1, -1, 1], [0, 2, 1]]), num_segments=2), [4, 10]),
    (single("segment_reduce", A, index([1, 1]), num_segments=2, reduce="max"), [-128, 3]),
    (
        single(
            "segment_reduce", tensor([np.inf], "float16"), index([0]), num_segments=1, reduce="min"
        ),
        [65504],
    ),
    (
        single(
            "segment_reduce", tensor([1, 2, 9]), index([0, 0, 5]), num_segments=2, reduce="mean"
        ),
        [1.5, 0],
    ),
    (
        single("sparse_segment_reduce", X, index([1, 0]), index([1, 1]), num_segments=2),
        [[0, 0, 0], [5, 7, 9]],
    ),
    (
        single(
            "sparse_segment_reduce",
            X,
            index([1, 0]),
            index([0, 0]),
            tensor([2, 1]),
            num_segments=1,
            reduce="mean",
        ),
        [[4.5, 6, 7.5]],
    ),
    (single("paged_scatter", X, tensor([7, 8, 9, 0]), index([4, -5, 0])), [[9, 2, 3], [4, 7, 6]]),
    (single("paged_read", X, index([[1, 0], [0, 99]]), index([4, 1])), [4, 5, 6, 1, 1]),
    (
        single("embedding_bag", X, index([0, 1, 1]), index([0, 0, 3]), mode="mean"),
        [[0, 0, 0], [3, 4, 5]],
    ),
    (
        single("embedding_bag", X, index([0, 1, 1]), index([0, 2, 3]), mode="max", padding_index=1),
        [[1, 2, 3], [0, 0, 0]],
    ),
    (single("index_reduce", tensor([1, 2]), index([-1, 1]), tensor([3, 7]), reduce="mean"), [1, 4]),
    (
        single(
            "index_reduce",
            tensor([1, 2]),
            index([1, 1]),
            tensor([3, 7]),
            reduce="mul",
            include_self=False,
        ),
        [1, 21],
    ),
    (single("index_fill", X, index([-1]), tensor(9), axis=1), [[1, 2, 9], [4, 5, 9]]),
    (single("masked_scatter", X, tensor([T, F, T], "bool"), CUBE), [[0, 2, 1], [2, 5, 3]]),
    (single("masked_select", X, tensor([[F], [T]], "bool")), [4, 5, 6]),
    (single("masked_fill", X, tensor([F, T, F], "bool"), tensor(0)), [[1, 0, 3], [4, 0, 6]]),
    (single("repeat_interleave", X, index([2, 0, 1]), axis=-1), [[1, 1, 3], [4, 4, 6]]),
    (single("gather_nd", CUBE, index([[2, -1], [0, 0]]), batch_dims=1), [5, 6]),
    (single("scatter_nd", X, index([[1], [-1]]), X, reduce="mul"), [[1, 2, 3], [16, 50, 108]]),
    (single("nonzero", tensor([[0, np.nan], [-0.0, 2]])), [[0, 1], [1, 1]]),
    (single("unique", tensor([3, 1, 3])), [1, 3]),
    (single("bucketize", tensor([0, 2, 9]), tensor([1, 2, 2]), right=True), [0, 3, 3]),
    (
        single(
            "slot_mapping",
            index([[2, -1], [0, 1]]),
            index([0, 1]),
            index([1, 2]),
            num_blocks=3,
            block_size=2,
        ),
        [5, 2],
    ),
    (single("copy_blocks", tensor([1, 2, 3]), index([2, 2]), index([0, 1])), [3, 3, 3]),
    (single("arange", index(2), index(-3), step=-2), [2, 0, -2]),
    (single("abs", index([-128, -3], "int8")), [-128, 3]),
    (single("neg", index([1], "uint8")), [255]),
    (single("exp", tensor([0, -np.inf])), [1, 0]),
    (single("sqrt", tensor([9, -1])), [3, np.nan]),
    (single("rsqrt", tensor([4, 0])), [0.5, np.inf]),
    (single("relu", tensor([-1, 2, np.nan], "bfloat16")), [0, 2, np.nan]),
    (single("add", tensor([T, F], "bool"), tensor([T, F], "bool")), [T, F]),
    (single("sub", A, B), [-97, 0]),
    (single("mul", A, B), [44, 16]),
    (single("div", X, tensor(2)), [[0.5, 1, 1.5], [2, 2.5, 3]]),
    (single("minimum", tensor([1, np.nan]), tensor([0])), [0, np.nan]),
    (single("maximum", A, B), [100, -4]),
    (single("eq", A, B), [F, T]),
    (single("ne", tensor([np.nan]), tensor([np.nan])), [T]),
    (single("lt", A, B), [T, F]),
    (single("le", A, B), [T, T]),
    (single("gt", B, A), [T, F]),
    (single("ge", A, B), [F, T]),
    (single("where", tensor([T, F], "bool"), A, B), [3, -4]),
    (single("cast", tensor([-1.9, 2.9]), dtype="int8"), [-1, 2]),
    (single("broadcast", view([1, 2], [2], [-1], 1), shape=[2, 2]), [[2, 1], [2, 1]]),
    (single("transpose", X, perm=[1, 0]), [[1, 4], [2, 5], [3, 6]]),
    (single("concat", A, B, A), [3, -4, 100, -4, 3, -4]),
    (single("reduce_sum", index([100, 100], "int8"), axes=[0]), -56),
    (single("reduce_sum", tensor(np.zeros((0, 2))), axes=[0]), [0, 0]),
    (single("reduce_mean", X, axes=[-1], keepdims=True), [[2], [5]]),
    (single("reduce_max", X, axes=[0, 1]), 6),
    (single("reduce_min", X, axes=[0]), [1, 2, 3]),
    (single("reduce_prod", X, axes=[1]), [6, 120]),
]


@pytest.mark.parametrize(("case", "want"), EXAMPLES, ids=[c.nodes[0].op for c, _ in EXAMPLES])
def test_meaning(case, want):
    got = evaluate(case)["y"]
    assert (got.dtype, got.value.shape, got.uncompared) == (*case.types["y"], 0)
    np.testing.assert_array_equal(got.value.astype(float), np.array(want, float), strict=True)


def test_every_op_of_the_table_has_an_example():
    assert {case.nodes[0].op for case, _ in EXAMPLES} == set(BUILT_IN_OPS)


@pytest.mark.parametrize(
    "case",
    [
        single("take", X, index([2])),
        single("take", X, index([-3])),
        single("take", X, index([2**64 - 1], "uint64")),
        single("paged_gather", X, index([-1]), index([0]), block_size=1, cols=1),
        single("paged_gather", X, index([0]), index([-1]), block_size=1, cols=1),
        single("paged_gather", X, index([2]), index([0]), block_size=3, cols=1),
    ],
)
def test_index_out_of_range(case):
    with pytest.raises(IndexOutOfRange):
        evaluate(case)


COLLIDE = {"x": index([0, 0]), "i": index([0, 0, 0, 1]), "u": index([2, 8, 4, 7])}


@pytest.mark.parametrize(("first", "right"), [(2, T), (8, T), (4, T), (0, F), (3, F), (7, F)])
def test_any_colliding_store_may_win_and_nothing_else(first, right):
    expected = evaluate(graph(COLLIDE, node("scatter_elements", "x i u", "y")))["y"]
    assert accepted(expected, np.array([first, 7])).all() == right


def test_what_hangs_on_a_collision_is_not_compared():
    case = graph(
        {**COLLIDE, "t": tensor(np.arange(18).reshape(2, 9))},
        node("scatter_elements", "x i u", "s"),
        node("take", "t s", "y", axis=1),
    )
    assert evaluate(case)["y"].unsure.tolist() == [[T, F], [T, F]]
