"""The SIMT kernels agree with the oracle in every variant, and each switch breaks its witness."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from strideproof.models.catalog import run_model
from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import Finding
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels.simt import KERNELS
from strideproof.models.machine import Buffer, Device
from strideproof.strategies.aimed.simt import GENERATORS
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify.check import judge
from support.cases import index, model, run_on, single, tensor

DOMAIN = Domain(max_elements=2048, reduces=("none", "add", "mul", "max", "min"))
BITS = "bits:32 bits:64"
EXPECTED_TAGS = {
    "gather_elements": f"{BITS} chosen:dense chosen:strided chosen:swapped fused:yes fused:no "
    + " ".join(f"rank:{rank}" for rank in range(1, 9)),
    "scatter_elements": f"{BITS} variant:none variant:add variant:mul variant:max variant:min "
    "variant:workspace update:atomic update:compare_and_swap copy_tiles:many index:empty",
    "index": f"{BITS} chosen:adjacent chosen:separated chosen:pair chosen:strided "
    "chosen:strided_all unit:16 unit:8 unit:4 fused:yes",
    "index_put": f"{BITS} chosen:adjacent chosen:separated chosen:strided variant:sorted "
    "update:atomic block:tall block:flat block:mixed block:wide unit:16",
    "segment_sum": f"{BITS} chosen:plain chosen:replicas chosen:tile_sort variant:fixed_point "
    "tiles:many keys:uint8 keys:int16",
}


@cache
def campaign(op):
    aimed = [generate for target, generate in GENERATORS.values() if target == op]
    cases = [one_op.single(Seeded(seed), DOMAIN, op) for seed in range(150)]
    cases += [generate(Seeded(seed), DOMAIN) for generate in aimed for seed in range(40)]
    return [verdict.results[0] for verdict in judge(cases, [model("simt")])]


def own_runs(case, *faults):
    """Without the IndirectLoad template, which also takes a gather."""
    (kernel,) = (kernel for kernel in KERNELS if kernel.wants(case))
    with np.errstate(all="ignore"):
        return kernel.run(case, frozenset(faults))


def output(case, variant, *faults):
    run = next(run for run in own_runs(case, *faults) if run.variant.endswith(f"/{variant}"))
    return run.result["y"]


def on(case, **settings):
    return replace(case, machine=Machine(**settings))


@pytest.mark.parametrize("op", EXPECTED_TAGS)
def test_generated_cases_pass_and_reach_every_variant(op):
    results = campaign(op)
    assert [result.message for result in results if result.status == "fail"] == []
    assert sum(result.status == "pass" for result in results) > 0.95 * len(results)
    reached = frozenset().union(*(result.reached for result in results))
    wanted = {f"{op}.{tag}" for tag in EXPECTED_TAGS[op].split()}
    wanted |= {"simt.cores:many", "simt.steps:many", "simt.staging:copy", "simt.staging:convert"}
    assert wanted - reached == set()


@pytest.mark.parametrize("op", ["scatter_elements", "index", "index_put", "segment_sum"])
def test_tensors_of_many_steps_pass_on_a_small_machine(op):
    x = Tensor.filled("float32", (7001, 11), Fill(1, -4, 4))
    rows = Tensor.filled("int32", (7001,), Fill(2, 0, 50))
    case = {
        "scatter_elements": single(
            "scatter_elements", x, Tensor.filled("int32", x.shape, Fill(2, -9, 9)), x, reduce="add"
        ),
        "index": single("index", x, rows, axes=[0]),
        "index_put": single("index_put", x, x, rows, axes=[0], accumulate=True),
        "segment_sum": single("segment_sum", x, rows, num_segments=5),
    }[op]
    assert run_on(on(case, cores=3, ub_bytes=8192, threads=24, order=5), "simt").status == "pass"


def test_an_empty_result_launches_nothing():
    (run,) = own_runs(single("index", tensor([1, 2]), index([]), axes=[0]))
    assert run.result["y"].shape == (0,)
    assert "nothing is launched" in run.plan[0]


def test_the_plan_tells_of_copies_and_widening():
    x = Tensor("int8", (2,), (-1,), 1, np.array([1, 2], np.int8))
    case = single("scatter_elements", x, index([1], "uint8"), tensor([5], "int8"), reduce="add")
    plan = "\n".join(run_on(case, "simt").plan)
    for words in ("copies x", "converts index from uint8 to int32", "workspace of int32"):
        assert words in plan


def test_scatter_mul_is_a_race_only_where_two_threads_meet():
    case = single("scatter_elements", tensor([1, 1]), index([0, 0]), tensor([1, 1]), reduce="mul")
    assert run_on(case, "simt").status == "pass"
    assert run_on(case, "simt", "D1").kind == "race"  # although every order gives 1
    serial = single("scatter_elements", tensor([1, 1]), index([0, 0]), tensor([2, 3]), reduce="mul")
    assert run_on(on(serial, cores=1, threads=1), "simt", "D1").status == "pass"


def test_a_negative_index_reaches_the_row_before():
    case = single("gather_elements", tensor([[1, 2, 3], [4, 5, 6]]), index([[0], [-1]]), axis=1)
    assert output(case, "dense").tolist() == [[1], [6]]
    assert output(case, "dense", "gather_no_wrap").tolist() == [[1], [3]]


@pytest.mark.parametrize(("width", "first_of_row"), [(2354696, 2), (2354697, 1)])
def test_the_hosts_magic_is_one_short_at_its_first_bad_divisor(width, first_of_row):
    zeros = Tensor("int32", (2, width), (width, 1), 0, np.zeros(2 * width, np.int32))
    case = single("gather_elements", tensor([[1], [2]], "int8"), zeros, axis=1)
    runs = own_runs(case, "gather_host_magic")
    assert [run.result["y"][1, 0] for run in runs] == [first_of_row, 2]


@pytest.mark.parametrize(
    ("fault", "variant", "x", "shape"),
    [
        ("gather_magic_32_for_64", "dense", ((2, 2**30), (2**30, 1)), (2, 3)),
        ("gather_width_from_term", "strided", ((2,) * 6, (2**30 - 1,) * 5 + (0,)), (2,) * 6),
    ],
)
def test_width_defects_of_gather_show_on_tensors_that_are_never_built(fault, variant, x, shape):
    x = Tensor("int32", *x, 0, Fill(1, 0, 2**30))
    case = single("gather_elements", x, index(np.ones(shape, int)), axis=-1)
    at = np.indices(shape)
    at[-1] = 1
    expected = x.source.at(np.tensordot(x.strides, at, 1).reshape(-1), "int32").reshape(shape)
    assert np.array_equal(output(case, variant), expected)
    assert not np.array_equal(output(case, variant, fault), expected)


def test_index_with_upstreams_width_wraps_in_a_far_view():
    x = Tensor("int32", (2, 2), (2**32, 1), 0, Fill(1, 0, 2**30))
    case = single("index", x, index([1], "int32"), axes=[0])
    assert output(case, "strided")[0, 0] == x.source.at(np.array([2**32]), "int32")
    assert output(case, "strided", "index_width_full_range")[0, 0] == x.source.at(
        np.array([0]), "int32"
    )


def test_a_unit_slab_loses_the_outer_axes():
    case = single("index", tensor([[10], [20]]), index([0, 0, 0]), axes=[1])
    assert output(case, "adjacent", "index_unit_slab").tolist() == [[10, 20, 10], [20, 10, 20]]
    packed = single("index", tensor(np.arange(8).reshape(2, 1, 4)), index([0, 0]), axes=[1])
    assert run_on(packed, "simt", "D11").kind == "mismatch"


def test_only_one_mask_up_to_rank_4_shows_the_sorted_puts_blindness_to_gaps():
    failing = []
    for rank in range(1, 5):
        for bits in range(1, 1 << rank):
            axes = [d for d in range(rank) if bits >> d & 1]
            x = np.zeros((2,) * rank)
            shape = x[tuple([0, 1] if d in axes else slice(None) for d in range(rank))].shape
            values = tensor(np.arange(np.prod(shape)).reshape(shape) + 1)
            case = single("index_put", tensor(x), values, *[index([0, 1])] * len(axes), axes=axes)
            assert run_on(case, "simt").status == "pass"
            if run_on(case, "simt", "D14").status == "fail":
                failing.append(axes)
    assert failing == [[1, 3]]


def test_the_sorted_put_rounds_once_and_keeps_the_first_of_a_run():
    x, at = tensor([[2048, 0]], "float16"), index([0, 0])
    summed = single("index_put", x, tensor([1, 1], "float16"), at, axes=[0], accumulate=True)
    assert output(summed, "sorted").tolist() == [[2050, 2]]  # 2048 + 1 rounds back to 2048
    stored = single("index_put", x, tensor([[1], [2]], "float16"), at, axes=[0])
    assert output(stored, "sorted").tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("terms", "upstream"),
    [([4e29, 0], np.inf), ([2e38, 1], 0), ([np.inf, 1], np.nan), ([np.nan, 1], 0)],
)
def test_the_fixed_point_sum_at_the_extremes(terms, upstream):
    case = single("segment_sum", tensor(terms), index([0, 0]), num_segments=1)
    assert run_on(case, "simt").status == "pass"
    np.testing.assert_equal(output(case, "fixed_point", "fixed_point_extremes"), [upstream])


def test_the_fixed_point_sum_needs_its_own_bound_and_keeps_it():
    data = np.full(4000, 1e-7, np.float32)
    data[0] = 1
    case = on(single("segment_sum", tensor(data), index([0] * 4000), num_segments=1), ub_bytes=256)
    run = next(run for run in own_runs(case) if run.variant.endswith("fixed_point"))
    error = abs(float(run.result["y"][0]) - data.sum(dtype=np.float64))
    assert 4000 * 2.0**-24 < error < run.slack["y"][0] < 10 * error


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_only_the_deterministic_kernels_give_the_same_bits_under_every_order(dtype):
    rng = np.random.default_rng(0)
    data = Tensor.dense(rng.normal(size=(300, 2)).astype(DTYPES[dtype]))
    ids = index(rng.integers(0, 3, 300))
    sums = single("segment_sum", data, ids, num_segments=3)
    puts = single("index_put", tensor(np.ones((3, 2)), dtype), data, ids, axes=[0], accumulate=True)

    def answers(case, variant):
        cases = (on(case, cores=5, ub_bytes=512, threads=8, order=order) for order in range(4))
        return len({output(one, variant).tobytes() for one in cases})

    assert answers(sums, "fixed_point") == answers(puts, "sorted") == 1
    assert answers(sums, "plain") > 1


def test_a_lost_barrier_or_atomic_is_caught(monkeypatch):
    case = single("segment_sum", tensor([1, 2, 3]), index([0, 0, 1]), num_segments=2)
    case = on(case, cores=2, threads=1)
    with monkeypatch.context() as patch:
        patch.setattr(Buffer, "atomic", lambda b, *args, mask=None: b.accumulate(*args[:3]))
        assert run_on(case, "simt").kind == "race"
    barrier, skipped = Device.barrier, set()
    monkeypatch.setattr(Device, "barrier", lambda d: barrier(d) if d in skipped else skipped.add(d))
    findings = [run.result for run in run_model("simt", case) if isinstance(run.result, Finding)]
    assert {finding.kind for finding in findings} == {"race"}
