"""Cases laid into huge tensors, the sparse copies of them, and Python functions on both."""

import copy
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from strideproof import Domain, read_case
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.ops import BUILT_IN_OPS, OPS
from strideproof.models.ir.outcome import CannotCheck, Run
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Seeded
from strideproof.strategies.draw import one_op
from strideproof.verify.check import judge
from strideproof.verify.huge.grown_call import GrownCall
from strideproof.verify.huge.growth import GrownTensor, ways, worked_out
from strideproof.verify.huge.numpy_calls import sparse_numpy
from strideproof.verify.huge.results import laid_out
from strideproof.verify.huge.sparse import nonzero
from strideproof.verify.targets.call_context import searching
from strideproof.verify.targets.growing import Growing
from strideproof.verify.targets.grown_job import GrownJob
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from strideproof.verify.user_code import load_ops
from support import own_ops
from support.cases import index, single, tensor, view
from support.cli import cli

ROWS = single("take", tensor([[2, 3, 4], [5, 6, 7]]), index([1, -2]), axis=0)
# These hold one value, or all values of which must differ or add up.
NEVER_HUGE = {
    "arange": {"start", "stop"},
    "copy_blocks": {"sources", "targets"},
    "index_fill": {"value"},
    "masked_fill": {"value"},
}


@pytest.mark.parametrize("op", [name for name in BUILT_IN_OPS if hasattr(OPS[name], "signature")])
def test_each_operand_of_each_op_passes_each_limit(op):
    wanted = set(OPS[op].args) - NEVER_HUGE.get(op, set())
    missing = {
        (role, unit, n) for role in wanted for unit in ("elements", "bytes") for n in (31, 32)
    }
    for seed in range(60):
        case = one_op.single(Seeded(seed), Domain(max_elements=64), op)
        (node,) = case.nodes
        for way in ways(case):
            power, unit = way.limit
            if (way.role, unit, power) in missing and (growth := worked_out(case, way)):
                size, name = max(
                    (growth.blocks[arg].farthest, arg)
                    for arg, role in zip(node.args, node.roles, strict=True)
                    if role == way.role
                )
                assert size * itemsize(case.types[name].dtype) ** (unit == "bytes") > 2**power
                missing.remove((way.role, unit, power))
        if not missing:
            break
    assert not missing


def test_an_op_that_declares_no_result_grows_where_the_result_stays():
    case = single(own_ops.lookup.name, tensor([[2, 3, 4], [5, 6, 7]]), index([1, 0]))
    grown = [one for way in ways(case) if (one := worked_out(case, way))]
    assert {(one.way.role, one.way.how, one.comparable) for one in grown} == {
        ("table", "an indexed axis", True)
    }


def test_results_are_compared_only_where_the_oracle_confirms_that_they_stay():
    def comparable(case):
        return {one.comparable for way in ways(case) if (one := worked_out(case, way))}

    assert comparable(ROWS) == {True}
    assert comparable(single("nonzero", tensor([0, 3]))) == {False}


def into_empty(x):
    y = np.empty_like(x)
    y[...] = x
    return y


def copied_to(x):
    np.copyto(y := np.zeros(x.shape, x.dtype), x)
    return y


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x.copy(),
        lambda x: np.array(x, order="C"),
        lambda x: x.astype(np.float64),
        lambda x: np.ascontiguousarray(x.T).T,
        lambda x: x.flatten().reshape(x.shape),
        lambda x: x % 100,
        copy.deepcopy,
        into_empty,
        copied_to,
    ],
)
def test_a_copy_of_a_huge_array_has_its_values_and_takes_no_memory(make):
    block, values = (
        GrownTensor((2**31, 3), (3, 1), (2**31 - 2, 0), (2, 3)),
        ROWS.inputs["a0"].view(),
    )
    with GrownCall(frozenset()).running(), sparse_numpy():
        x = laid_out(block, values)
        y = make(x)
        assert (x.min(), x.max()) == (0, 7) and (x > 6).any() and not (x < 0).any()
        with pytest.raises(CannotCheck, match="calls add"):
            x + 1
    assert not np.may_share_memory(x, y)
    assert y[-2:].tolist() == values.tolist() and nonzero(y)[0].size == 6


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize(
    "make",
    [
        lambda x: np.array(x),
        lambda x: np.array(x, order="f", ndmin=4),
        lambda x: np.require(x, requirements=["F_CONTIGUOUS"]),
        lambda x: np.require(x, np.float64, "C"),
        lambda x: np.empty_like(x),
        lambda x: np.zeros(x.shape),
        lambda x: x.astype(x.dtype, "F", copy=False),
        lambda x: x.copy("A"),
        lambda x: x.copy(),
        lambda x: x * 2,
        copy.copy,
    ],
)
def test_a_sparse_array_is_laid_out_as_numpy_would(make, axes):
    shape = (2**18, 2, 3)
    real = make(np.zeros(shape, np.int8).transpose(axes))
    with GrownCall(frozenset()).running(), sparse_numpy():
        x = laid_out(GrownTensor(shape, (6, 3, 1), (0,) * 3, (1,) * 3), np.ones((1,) * 3, np.int8))
        made = make(x.transpose(axes))
    assert (made.shape, made.squeeze().strides) == (real.shape, real.squeeze().strides)


@pytest.mark.parametrize(("name", "status"), [("right", "pass"), ("narrow", "fail")])
def test_a_reference_that_changes_its_rule_on_a_long_axis_raises_no_alarm(tmp_path, name, status):
    (path := tmp_path / "k.py").write_text(
        "from strideproof.ops import Data, Index, op\n"
        "declared = op(x='n', index=Index('k', into='n'), returns='k')\n"
        "@declared\ndef right_op(x, index): return x[index % 4096]\n"
        "@declared\ndef narrow_op(x, index): return x[index]\n"
        "def right(x, index): return x[index % 4096]\n"
        "def narrow(x, index): return x[index % 2**32]\n"
    )
    load_ops([str(path)])
    spec = TargetSpec(f"{path}:{name}", f"{name}_op", huge=True, op_files=(str(path),))
    with closing(open_target(spec)) as target:
        case = single(f"{name}_op", tensor([2, 3]), index([1]))
        assert judge([case], [target])[0].results[0].status == status


def checked(tmp_path, body, case=ROWS, huge=True):
    (tmp_path / "k.py").write_text(f"import numpy as np\ndef f(x, index, axis):\n    {body}\n")
    with closing(open_target(TargetSpec(f"{tmp_path}/k.py:f", "take", huge=huge))) as target:
        return judge([case], [target])[0].results[0]


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        ("x.view(np.ndarray).tobytes()", "real memory"),
        ("assert x.size < 2**20", "raises AssertionError"),
        pytest.param("x.size > 9 and x.view(np.ndarray).fill(1)", "memory", marks=pytest.mark.slow),
    ],
)
def test_a_function_that_cannot_take_huge_tensors_is_declined(tmp_path, work, reason):
    result = checked(tmp_path, f"{work}; return x[index]")
    assert result.status == "declined" and reason in result.reason


def test_only_a_tensor_with_gaps_gets_a_huge_stride(tmp_path):
    body = "x.size > 9 or np.zeros(1)[x.strides[0] >> 31]; return x[index]"
    assert checked(tmp_path, body).status == "pass"
    gaps = single("take", view(list(range(9)), (2, 2), (4, 1)), index([1]), axis=0)
    assert "x past 2^32 elements by a stride" in checked(tmp_path, body, gaps).message


@pytest.mark.parametrize(("domain", "grows"), [(Domain(), True), (Domain(max_elements=999), False)])
def test_a_search_grows_cases_unless_its_domain_bounds_them(domain, grows):
    sent = []

    def start(describe):
        def run(cases):
            sent.extend(describe(one)[1] for one in cases)
            return [[Run({})] for _ in cases]

        return SimpleNamespace(name="", run=run)

    program = SimpleNamespace(grown=lambda growth: None)
    target = Growing(TargetSpec("k.py:f", "take"), start, lambda c: (c, program), lambda _: {})
    with searching(domain):
        for _ in range(101):
            target.run([ROWS])
    assert [isinstance(one, GrownJob) for one in sent].count(True) == grows


def test_a_finding_shrinks_replays_and_exports(tmp_path):
    body = "return x[index.astype(np.int32)]"
    (tmp_path / "k.py").write_text(f"import numpy as np\ndef f(x, index):\n    {body}\n")
    target = ["--target", f"{tmp_path}/k.py:f", "--op", "embedding"]
    words = ["--dtypes", "float32", "--seed", 1, "--stop-after", 1, "--jobs", 1, "--cases", 300]
    assert cli("fuzz", *target, *words, "--out", tmp_path / "plain").status == 0
    ran = cli("fuzz", *target, *words, "--huge", "--json", "--out", tmp_path / "out")
    (finding,) = ran.json["findings"]
    case = read_case(finding["path"])
    assert case.elements <= 4 and "by an indexed axis" in case.finding.options["grown"]
    assert cli("check", finding["path"], *target).status == 1
    assert cli("check", finding["path"], *target, "--no-huge").status == 0
    cli("minimize", finding["path"], *target, "--out", tmp_path / "again.json")
    assert cli("check", tmp_path / "again.json", *target).status == 1
    exported = cli("export", finding["path"], "--to", "numpy", "--out", tmp_path / "repro.py")
    assert "it still fails" in exported.out + exported.err
    (tmp_path / "k.py").write_text("def f(x, index):\n    return x[index]\n")
    assert subprocess.run([sys.executable, tmp_path / "repro.py"], check=False).returncode == 0


def test_one_value_fills_what_it_grows_by_and_more_work_keeps_negative_indices():
    updates = Tensor("float32", (2, 3), (0, 0), 0, np.array([9], np.float32))
    x = ROWS.inputs[ROWS.nodes[0].args[0]]
    case = single("index_reduce", x, index([1, -2]), updates, axis=0, reduce="add")
    _, ids, source = case.nodes[0].args
    assert "source" in {way.role for way in ways(case)}  # one value would hide a wrong offset
    growth = worked_out(case, next(way for way in ways(case, ["source"]) if way.role == "index"))
    assert (growth.comparable, growth.clean) == (True, False)
    assert growth.blocks[source].span == 1 and growth.blocks[source].shape[0] > 1 << 32
    assert growth.values[ids].tolist() == [2, -2]
