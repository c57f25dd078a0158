"""`torch:FILE.py:FUNC`."""

from contextlib import closing

import pytest

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import find_op
from strideproof.models.ops.aten import ATEN
from strideproof.verify import config
from strideproof.verify.campaign import request
from strideproof.verify.check import judge
from strideproof.verify.targets.function import OpShape
from strideproof.verify.targets.protocol import TargetOptions, TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.cases import index, single, tensor, view
from support.cli import cli
from support.extras import need

torch = need("torch")

from strideproof.verify.targets import torch_function  # noqa: E402

KERNELS = """
import torch

def assumes_packed(x, dim, index):
    assert isinstance(x, torch.Tensor) and min(x.stride()) >= 0
    assert index.dtype in (torch.int32, torch.int64) and x.dtype != torch.uint32
    packed = torch.empty(x.shape).stride()
    if x.numel() and x.storage_offset() + x.numel() <= x.untyped_storage().nbytes() // x.itemsize:
        x = x.as_strided(x.shape, packed)
    return x.index_select(dim, index)

def by_keyword(x, index, axis):
    return x.gather(axis, index)

def named_dim(x, index, dim):
    return x.gather(dim, index)

def like_aten(x, dim, index):
    return x.gather(dim, index)

def on_a_copy(x, dim, index, source):
    return x.index_add(dim, index, source)

def too_few(x):
    return x

class Gather(torch.nn.Module):
    def forward(self, x, index, axis):
        return x.gather(axis, index)

module = Gather()

@torch.library.custom_op("strideproof_tests::gather", mutates_args=())
def custom(x: torch.Tensor, index: torch.Tensor, axis: int) -> torch.Tensor:
    return x.gather(axis, index)

registered = torch.ops.strideproof_tests.gather
"""


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "k.py").write_text(KERNELS)
    return tmp_path / "k.py"


def run_here(source, op, case, **options):
    """In this process, which spares a start of PyTorch."""
    named = find_op(op)
    call = torch_function.TensorFunction(source, OpShape.of(named), op)
    _, program = torch_function.describe(TargetOptions(**options), named, case)
    inputs = {}
    for name, one in case.inputs.items():
        flat = one.storage().copy()
        strides = [stride * flat.itemsize for stride in one.strides]
        inputs[name] = type(flat)(one.shape, flat.dtype, flat, one.offset * flat.itemsize, strides)
    (made,) = call(lambda f, tensors: f(*tensors), program, inputs).values()
    assert all((inputs[k] == one.view()).all() for k, one in case.inputs.items())
    return made.tolist()


def test_a_campaign_finds_ignored_strides_and_draws_only_what_pytorch_has(kernels, tmp_path):
    target = f"torch:{kernels}:assumes_packed"
    words = ("--op", "index_select", "--seed", 1, "--cases", 300, "--stop-after", 1, "--jobs", 1)
    ran = cli("fuzz", "--target", target, *words, "--out", tmp_path / "out", "--json")
    assert [(one["target"], one["kind"]) for one in ran.json["findings"]] == [(target, "mismatch")]


def test_the_domain_is_what_pytorch_has_unless_the_user_names_dtypes():
    def domain(**keys):
        loaded = config.load(overrides=keys, op="take")
        return request.settings({"targets": ["torch:k.py:f"]}, loaded).domain

    assert "reversed" not in domain().layouts and "uint32" not in domain().dtypes
    assert domain().index_dtypes == ("int32", "int64")
    assert domain(dtypes=["uint32"], index_dtypes=["int8"]).dtypes == ("uint32",)


@pytest.mark.parametrize(
    "name", ["by_keyword", "named_dim", "like_aten", "module", "custom", "registered"]
)
def test_each_way_to_be_called(kernels, name):
    case = single("gather_elements", view([1, 2, 3, 4], (2, 2), (1, 2)), index([[1], [0]]), axis=1)
    assert run_here(f"{kernels}:{name}", "gather", case) == [[3], [2]]


def test_only_an_aten_signature_gets_negative_indices_wrapped(kernels):
    case = single("gather_elements", tensor([1, 2, 3]), index([-1]), axis=0)
    assert run_here(f"{kernels}:like_aten", "gather", case) == [3]
    with pytest.raises(RuntimeError, match="out of bounds"):
        run_here(f"{kernels}:by_keyword", "gather", case)


X, AT, ONE = tensor([[1, 2], [3, 4]]), index([-1], "int32"), tensor([[5, 6]])
SLICE = {"axis": 0, "include_self": True}
CALLS = {
    "gather": ((X, index([[1, -2]])), {"axis": 0}, [[3, 2]]),
    "index_select": ((X, AT), {"axis": 1}, [[2], [4]]),
    "embedding": ((X, AT), {"axis": 0}, [[3, 4]]),
    "scatter": ((X, index([[1, 0]]), ONE), {"axis": 0, "reduce": "none"}, [[1, 6], [5, 4]]),
    "scatter_add": ((X, index([[1, 0]]), ONE), {"axis": 0, "reduce": "add"}, [[1, 8], [8, 4]]),
    "scatter_reduce": ((X, index([[1, 0]]), ONE), {"axis": 0, "reduce": "mul"}, [[1, 12], [15, 4]]),
    "index_add": ((X, AT, ONE), SLICE | {"reduce": "add"}, [[1, 2], [8, 10]]),
    "index_copy": ((X, AT, ONE), SLICE | {"reduce": "none"}, [[1, 2], [5, 6]]),
    "index_reduce": ((X, AT, ONE), SLICE | {"reduce": "mean"}, [[1, 2], [4, 5]]),
    "index_fill": ((X, AT, tensor(9)), {"axis": 1}, [[1, 9], [3, 9]]),
    "index": ((X, AT), {"axes": (1,)}, [[2], [4]]),
    "index_put": ((X, tensor([[[7]]]), AT), {"axes": (1,), "accumulate": True}, [[1, 9], [3, 11]]),
    "repeat_interleave": ((X, index([0, 2])), {"axis": 0}, [[3, 4], [3, 4]]),
}


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("name", CALLS)
def test_atens_own_ops_need_no_wrapper(name):
    operands, attrs, wanted = CALLS[name]
    case = single(ATEN[name].op, *operands, **attrs)
    assert run_here(f"torch:ops.aten.{name}", name, case) == wanted


def test_in_place_the_result_must_be_left_in_the_operand(kernels):
    case = single("index_reduce", X, index([0]), ONE, reduce="add", **SLICE)
    backwards = single(
        "index_reduce", view([1, 2], (2,), (-1,), 1), AT, tensor([1]), reduce="add", **SLICE
    )
    spec = TargetSpec(f"torch:{kernels}:on_a_copy", "index_add", in_place=True)
    with closing(open_target(spec)) as target:
        copied, declined = (one.results[0] for one in judge([case, backwards], [target]))
    assert (copied.kind, declined.reason) == ("mismatch", "PyTorch has no negative strides")


def test_bad_targets_are_named(kernels):
    with pytest.raises(InputError, match="with --op"):
        open_target(TargetSpec(f"torch:{kernels}:by_keyword"))
    with pytest.raises(InputError, match="no function is named"):
        open_target(TargetSpec(f"torch:{kernels}", "gather"))
    with pytest.raises(InputError, match="does not fit"):
        torch_function.TensorFunction(f"{kernels}:too_few", OpShape.of(find_op("gather")), "gather")
