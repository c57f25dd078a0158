"""`triton:` as a target, on the examples and on faults planted in them."""

import linecache
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import pytest

from strideproof import Domain
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import find_op
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.verify.check import judge
from strideproof.verify.huge import grown_call
from strideproof.verify.process.allowance import Allowance
from strideproof.verify.targets import growing, grown_job
from strideproof.verify.targets.call_context import searching
from strideproof.verify.targets.function import OpShape
from strideproof.verify.targets.growing import Growing
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from strideproof.verify.targets.results_promised import updated
from support import huge_faults
from support.cases import index, single, tensor, view
from support.cli import cli
from support.extras import need
from support.triton_faults import EXAMPLES, OPS, PLANTS

need("torch")
need("triton")

from strideproof.verify.targets import triton_function, triton_target  # noqa: E402
from strideproof.verify.targets.torch_function import TensorFunction  # noqa: E402
from strideproof.verify.triton.lowering import catching_launches  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
ADD = {"axis": 0, "reduce": "add", "include_self": True}
CASES = {
    "embedding": [
        single("take", view(list(range(9)), (2, 2), (4, 2)), index([1, 0, 1]), axis=0),
    ],
    "index_add": [
        single("index_reduce", tensor([1]), index([0]), tensor([2]), **ADD),
        single("index_reduce", tensor([1, 2]), index([1] * 20), tensor([2] * 20), **ADD),
    ],
    "write_cache": [
        single(
            "paged_scatter",
            tensor([[[1, 2], [3, 4]]]),
            tensor([[5, 6], [7, 8], [9, 9]]),
            index([1, -1, 1], "int32"),
        ),
        single("paged_scatter", tensor([[1]]), tensor([2]), index([0])),
    ],
}


@pytest.fixture(autouse=True)
def time_for_imports(monkeypatch):
    monkeypatch.setattr(grown_call, "CALL_S", 60)


class Here:
    """The target in this process, which spares a start of PyTorch."""

    name = "here"

    def __init__(self, source, op, describe):
        function = TensorFunction(source, OpShape.of(find_op(op)), op)
        self.serve = grown_job.load(lambda: partial(triton_function.serve, function, 10))
        self.describe = describe

    def run(self, cases):
        for case in cases:
            inputs = {}
            for name, one in case.inputs.items():
                flat, size = one.storage().copy(), one.storage().itemsize
                strides = [stride * size for stride in one.strides]
                inputs[name] = np.ndarray(one.shape, flat.dtype, flat, one.offset * size, strides)
            _, program = self.describe(case)
            try:
                made = self.serve(program, inputs)
                updated = getattr(program, "small", program).call.call.updated
                left = {out: inputs[name] for out, name in updated.items()}
                yield [Run({**made, **left})]
            except (Finding, Declined) as stop:
                yield [Run(stop)]


def results(source, huge, cases=None):
    linecache.checkcache()
    name = source.rpartition(":")[2]
    op = OPS[name]
    spec = TargetSpec(f"triton:{source}", op, in_place=op == "paged_scatter", huge=huge)
    describe = partial(triton_target.describe, spec, find_op(op), 0)
    target = Growing(spec, partial(Here, source, op), describe, partial(updated, spec))
    with catching_launches():
        verdicts = judge(cases or CASES[name], [target])
    return [verdict.results[0] for verdict in verdicts]


@pytest.mark.parametrize("name", OPS)
def test_each_example_passes_with_huge_tensors_too(name):
    assert {result.status for result in results(f"{EXAMPLES}:{name}", True)} == {"pass"}


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_fault_is_found_at_its_line(tmp_path, name):
    plant = PLANTS[name]
    source, site = plant.write(tmp_path)
    failed = (result for result in results(source, plant.huge) if result.status != "pass")
    assert [(one.kind, one.site) for one in islice(failed, 1)] == [(plant.kind, site)]
    if plant.huge:
        assert {result.status for result in results(source, False)} == {"pass"}


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        ("x.sum(), index.sum()", "calls sum"),
        ("x.tolist(), index.tolist()", "calls tolist"),
        ("[*x, *index]", "calls "),
        ("[_ for _ in range(x.numel() + len(index)) if not _]", "takes too long"),
    ],
)
def test_a_case_that_cannot_grow_is_declined_and_does_not_pass(tmp_path, monkeypatch, work, reason):
    monkeypatch.setattr(grown_call, "CALL_S", 0.1 if "range" in work else 60)
    text = EXAMPLES.read_text().replace("assert x.is_cuda", work)
    (tmp_path / "k.py").write_text(text)
    packed = single("take", tensor([[1, 2]]), index([0]), axis=0)
    (result,) = results(f"{tmp_path}/k.py:embedding", True, [packed])
    assert result.gap and result.reason.startswith(f"--huge: the wrapper {reason}")


def test_an_undefined_size_is_a_finding_and_an_enormous_one_is_not_allocated(tmp_path):
    for size, status in (("index.new_empty(1)[0]", "fail"), ("1 << 29", "declined")):
        text = EXAMPLES.read_text().replace("assert x.is_cuda", f"torch.empty({size}, dtype=bool)")
        (tmp_path / "k.py").write_text(text)
        (result,) = results(f"{tmp_path}/k.py:embedding", False)
        assert result.status == status and "the wrapper" in result.message + result.reason


def test_in_place_a_wrapper_may_return_anything(tmp_path):
    (tmp_path / "k.py").write_text(f"{EXAMPLES.read_text()}    return write_slots\n")
    assert {one.status for one in results(f"{tmp_path}/k.py:write_cache", False)} == {"pass"}


def test_a_campaign_finds_the_one_wrong_configuration_and_records_it(tmp_path):
    text = EXAMPLES.read_text().replace("inside = at < total", "inside = at < total - BLOCK // 128")
    (tmp_path / "k.py").write_text(f"import os\nos.environ['TRITON_INTERPRET'] = '1'\n{text}")
    words = ["--target", f"triton:{tmp_path}/k.py:index_add", "--op", "index_add", "--json"]
    words += ["--dtypes", "float32", "--seed", 1, "--cases", 50, "--stop-after", 1, "--jobs", 1]
    (finding,) = cli("fuzz", *words, "--out", tmp_path / "out").json["findings"]
    assert finding["kind"] == "mismatch"
    with open(finding["path"]) as saved:
        assert "autotuned: add_slices with BLOCK=128" in saved.read()


def test_a_plain_campaign_finds_an_offset_that_wraps_and_the_finding_replays(tmp_path):
    source, site = PLANTS["offset_wraps"].write(tmp_path)
    target = ["--target", f"triton:{source}", "--op", "paged_scatter", "--in-place", "--json"]
    words = ["--dtypes", "float32", "--index-dtypes", "int32", "--ranks", 3, "--seed", 1]
    words += ["--cases", 2000, "--stop-after", 1, "--jobs", 1, "--out", tmp_path / "out"]
    (finding,) = cli("fuzz", *target, *words).json["findings"]
    case = read_case(finding["path"])
    assert (case.finding.kind, case.finding.site, case.finding.huge) == (
        "out_of_bounds",
        site,
        True,
    )
    assert results(source, None, [case])[0].site == site
    assert results(source, False, [case])[0].status == "pass"


@pytest.mark.parametrize(
    ("plant", "found"), [("grid_of_tokens_too_tall", True), ("grid_too_tall", False)]
)
def test_unasked_a_grid_must_hold_many_indices_but_no_endless_row(
    tmp_path, monkeypatch, plant, found
):
    for name, value in (("_FIRST_CASES", 0), ("_PATIENT_S", -1), ("_CASES_PER_CALL", 1)):
        monkeypatch.setattr(growing, name, value)
    monkeypatch.setattr(growing, "Allowance", lambda *_: Allowance(1, 1e9))
    source, _ = PLANTS[plant].write(tmp_path)
    with searching(Domain()):
        searched = results(source, None, CASES["write_cache"][:1] * 24)
    assert any(one.kind == "crash" for one in searched) == found


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("how", ["unsigned", "unsigned bytes"])
def test_an_offset_that_wraps_back_into_its_tensor_gives_a_wrong_result(tmp_path, name, how):
    source = huge_faults.triton_kernel(tmp_path, how, name).target.removeprefix("triton:")
    assert "mismatch" in {one.kind for one in results(source, True)}


def test_the_last_rounds_of_a_huge_loop_are_run(tmp_path):
    text = EXAMPLES.read_text().replace("col = start +", "col = start.to(tl.int32) +")
    (tmp_path / "k.py").write_text(text)
    case = single("paged_scatter", tensor([[[1]]]), tensor([[2]]), index([0]))
    assert "wrapped at 32 bits" in results(f"{tmp_path}/k.py:write_cache", True, [case])[0].message


def test_bad_usage_is_named():
    with (
        pytest.raises(InputError, match="use torch:"),
        closing(
            open_target(TargetSpec(f"triton:{EXAMPLES}:embedding", "embedding", device="cuda"))
        ),
    ):
        pass
    ran = cli("fuzz", "--huge", "--cases", 1)
    assert ran.status == 2 and "--target triton:" in ran.err
