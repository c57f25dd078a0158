"""The float bounds from both sides: every legal evaluation passes, and small errors do not."""

import numpy as np
import pytest

from strideproof.models.ir.dtypes import DTYPES, FLOATS, float_info
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.compare import Tolerance, accepted
from strideproof.verify.oracle import evaluate
from support.cases import graph, index, node, single, tensor

UNARY = {
    "abs": np.abs,
    "neg": np.negative,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x.dtype.type(1) / np.sqrt(x),
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
}
COMPARE = {"lt": np.less, "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal}
FOLDS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def random_values(rng, dtype, shape):
    info = float_info(dtype)
    edges = np.array([info.max, info.smallest_normal, info.smallest_subnormal], np.float64)
    scale = rng.choice([1, 1, 30, 1e-3, edges[0] / 8, edges[1] * 4, np.sqrt(edges[1])])
    values = rng.normal(size=shape) * scale
    if rng.random() < 0.3:
        values = rng.integers(-4, 5, shape).astype(float)
    if rng.random() < 0.3:
        special = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, *edges], shape)
        values = np.where(rng.random(shape) < 0.15, special, values)
    return Tensor.dense(values.astype(DTYPES[dtype]))


def random_graph(rng, dtype):
    shape = (12, int(rng.choice([1, 2, 3, 7, 40])))
    inputs = {name: random_values(rng, dtype, shape) for name in "ab"}
    names, nodes = ["a", "b"], []
    for at in range(rng.integers(0, 4)):
        x, y, out = names[-1], rng.choice(names), f"t{at}"
        op = rng.choice([*UNARY, *BINARY, *BINARY, "where", "cast"])
        if op == "where":
            nodes += [node(rng.choice(list(COMPARE)), f"{x} {y}", f"c{at}")]
            nodes += [node(op, f"c{at} {x} b", out)]
        elif op == "cast":
            nodes += [node(op, x, f"c{at}", dtype=str(rng.choice([*FLOATS, "int16", "bool"])))]
            nodes += [node(op, f"c{at}", out, dtype=dtype)]
        else:
            nodes += [node(op, x if op in UNARY else f"{x} {y}", out)]
        names.append(out)
    if not nodes or rng.random() < 0.6:
        nodes += [node(f"reduce_{rng.choice(list(FOLDS))}", names[-1], "y", axes=[1])]
    return graph(inputs, *nodes)


def legal_run(case, rng, widen):
    """Each result in its stated dtype or, with chance `widen`, a wider one; sums in any order."""

    def held(name):
        dtype = case.types[name].dtype
        if dtype not in FLOATS or rng.random() >= widen:
            return DTYPES[dtype]
        wider = [np.float32, np.float64, np.longdouble][
            FLOATS.index(dtype) // 2 * (1 + (dtype == "float64")) :
        ]
        return np.dtype(wider[rng.integers(len(wider))])

    def to(values, dtype):
        is_bfloat = "bfloat16" in (values.dtype.name, dtype.name)
        return (values.astype(np.float64) if is_bfloat else values).astype(dtype)

    values = {name: one.view() for name, one in case.inputs.items()}
    for step in case.nodes:
        work = held(step.args[-1] if step.op in COMPARE else step.out)
        args = [values[arg] for arg in step.args]
        if step.op == "where":
            result = np.where(args[0], to(args[1], work), to(args[2], work))
        elif step.op == "cast":
            result = to(args[0], work)
        elif step.family == "reduce":
            count, how = args[0].shape[1], step.op.removeprefix("reduce_")
            terms, early = list(to(args[0], work).T), how == "mean" and rng.random() < 0.5
            terms = [term / work.type(count) for term in terms] if early else terms
            while len(terms) > 1:
                a, b = (terms.pop(rng.integers(len(terms))) for _ in "ab")
                terms.append(FOLDS[how](a, b))
            result = terms[0] / work.type(count) if how == "mean" and not early else terms[0]
        else:
            result = {**UNARY, **BINARY, **COMPARE}[step.op](*(to(arg, work) for arg in args))
        values[step.out] = result
    (name,) = case.outputs
    return to(values[name], DTYPES[case.types[name].dtype])


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_legal_evaluation_is_accepted(dtype, rounds=400):
    compared = total = 0
    for seed in range(rounds):
        rng = np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            case = random_graph(rng, dtype)
            (expected,) = evaluate(case).values()
            for widen in (0, 0.5, 1):
                got = legal_run(case, rng, widen)
                assert accepted(expected, got).all(), (seed, widen, case.nodes)
        total += got.size
        compared += got.size - expected.uncompared
    assert compared > 0.8 * total


def right(case, values, **widened):
    (expected,) = evaluate(case).values()
    got = np.array(values, expected.value.dtype)
    return bool(accepted(expected, got, Tolerance(**widened)).all())


def uncompared(case):
    return sum(one.uncompared for one in evaluate(case).values())


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["abs", "reduce_sum", "reduce_mean", "reduce_max", "reduce_prod"])
def test_a_dead_branch_fails_however_small_its_values(op, dtype):
    attrs = {} if op == "abs" else {"axes": [1]}
    case = single(op, tensor([[0.045, 0.02]], dtype), **attrs)
    assert not right(case, np.zeros(case.types["y"].shape))


def test_zero_is_no_sum_of_positives_even_where_the_bound_passes_the_sum():
    assert not right(single("reduce_sum", tensor([1.5] * 900, "bfloat16"), axes=[0]), 0)


def test_a_long_narrow_sum_may_stall_but_not_vanish():
    case = single("reduce_sum", tensor([1] * 4096, "float16"), axes=[0])
    assert right(case, 2048)
    assert not right(case, 100)


def test_moved_elements_stay_exact_beside_computed_ones():
    case = single("scatter_elements", tensor([5, 1]), index([1]), tensor([0.1]), reduce="add")
    assert right(case, [5, 1.105], rtol=0.01)
    assert not right(case, [5.04, 1.1], rtol=0.01)
    joined = graph({"a": tensor([-0.0])}, node("abs", "a", "b"), node("concat", "a b", "y"))
    assert right(joined, [-0.0, -0.0])
    assert not right(joined, [0.0, 0.0])


def test_one_rounding_allows_one_answer():
    case = single("add", tensor([0.1]), tensor([0.7]))
    exact = np.float32(0.1) + np.float32(0.7)
    assert right(case, [exact])
    assert not right(case, [np.nextafter(exact, np.float32(1))])
    assert right(case, [np.nextafter(exact, np.float32(1))], rtol=1e-6)


def test_library_functions_get_four_ulps_and_no_more():
    exact = np.exp(np.float64(1)).astype(np.float32)
    assert right(single("exp", tensor([1])), [exact + 4 * np.spacing(exact)])
    assert not right(single("exp", tensor([1])), [exact + 6 * np.spacing(exact)])


def test_a_lost_update_among_small_integers_shows_in_float16():
    case = single("segment_sum", tensor([1] * 999, "float16"), index([0] * 999), num_segments=1)
    assert right(case, [999])
    assert not right(case, [998])


def test_cast_rounds_ties_to_even():
    case = single("cast", tensor([2049, 2051]), dtype="float16")
    assert right(case, [2048, 2052])
    assert not right(case, [2050, 2052])
    assert not right(single("cast", index([16777219], "int32"), dtype="float32"), [16777218])


def test_widening_never_touches_moved_data():
    assert not right(single("take", tensor([1.0]), index([0])), [1.001], rtol=1, atol=1)


def test_signs_of_zero():
    assert not right(single("take", tensor([-0.0]), index([0])), [0.0])
    assert right(single("mul", tensor([-0.0]), tensor([1])), [0.0])


@pytest.mark.parametrize(
    "case",
    [
        single("reduce_sum", tensor([60000, 60000, -60000], "float16"), axes=[0]),
        single("reduce_prod", tensor([1e30, 1e30, 1e-30]), axes=[0]),
        single("cast", tensor([300.0, 3.0]), dtype="uint8"),
        single("cast", tensor([np.nan]), dtype="int32"),
        single("cast", index([-1, 5]), dtype="uint64"),
        graph(
            {"a": tensor([0.1, 0.0])},
            node("sqrt", "a", "r"),
            node("mul", "r r", "s"),
            node("lt", "a s", "y"),
        ),
        graph({"a": tensor([1.0])}, node("sub", "a a", "z"), node("div", "a z", "y")),
    ],
)
def test_what_has_no_single_answer_is_counted(case):
    assert uncompared(case) >= 1


def test_infinities_and_nan_are_compared():
    case = single("reduce_sum", tensor([[np.inf, 1], [np.inf, -np.inf], [np.nan, 1]]), axes=[1])
    assert right(case, [np.inf, np.nan, np.nan])
    assert not right(case, [np.inf, np.nan, 1])
    assert not right(case, [3e38, np.nan, np.nan])
    assert not right(single("reduce_max", tensor([1, np.nan]), axes=[0]), 1)
    assert not right(single("div", tensor([1]), tensor([-0.0])), [np.inf])
