"""`triton:` as a target, on the examples and on faults planted in them."""

import linecache
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import pytest

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import find_op
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.verify.check import judge
from strideproof.verify.targets.function import OpShape
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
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


class Here:
    """The target in this process, which spares a start of PyTorch."""

    name = "here"

    def __init__(self, source, huge):
        op = OPS[source.rpartition(":")[2]]
        spec = TargetSpec("", op, in_place=op == "paged_scatter", huge=huge)
        self.describe = partial(triton_target.describe, spec, find_op(op), 0)
        self.function = TensorFunction(source, OpShape.of(find_op(op)), op)

    def run(self, cases):
        for case in cases:
            inputs = {}
            for name, one in case.inputs.items():
                flat, size = one.storage().copy(), one.storage().itemsize
                strides = [stride * size for stride in one.strides]
                inputs[name] = np.ndarray(one.shape, flat.dtype, flat, one.offset * size, strides)
            _, program = self.describe(case)
            try:
                made = triton_function.serve(self.function, 10, program, inputs)
                left = {out: inputs[name] for out, name in program.call.call.updated.items()}
                yield [Run({**made, **left})]
            except (Finding, Declined) as stop:
                yield [Run(stop)]


def results(source, huge):
    linecache.checkcache()
    with catching_launches():
        verdicts = judge(CASES[source.rpartition(":")[2]], [Here(source, huge)])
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


def test_a_case_that_cannot_grow_is_declined_and_does_not_pass(tmp_path):
    text = EXAMPLES.read_text().replace("assert x.is_cuda", "x.sum(), index.sum()")
    (tmp_path / "k.py").write_text(text)
    (result,) = results(f"{tmp_path}/k.py:embedding", True)
    assert result.gap and result.reason.startswith("--huge: the wrapper calls sum")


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
