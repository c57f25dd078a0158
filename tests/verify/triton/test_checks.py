"""What the executor reports, and what it lets pass, on small kernels in this process."""

import linecache
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from strideproof.models.ir.outcome import Declined
from support.extras import need

torch = need("torch")
triton = need("triton")

import triton.language as tl  # noqa: E402

from strideproof.verify.decisions import DecisionLog  # noqa: E402
from strideproof.verify.triton import watch  # noqa: E402
from strideproof.verify.triton.device import FollowsMemory, simulated_cuda  # noqa: E402
from strideproof.verify.triton.lowering import catching_launches  # noqa: E402
from strideproof.verify.triton.memory import KernelFault  # noqa: E402
from strideproof.verify.triton.session import Session  # noqa: E402
from support.triton_programs import imported  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
HEAD = """import triton
import triton.language as tl

@triton.jit
def kernel(x, y, n):
    p = tl.program_id(0)
    at = p * 4 + tl.arange(0, 4)
"""


@contextmanager
def checked(**options):
    session = Session(**options)
    with catching_launches(), session.active(), simulated_cuda(), FollowsMemory():
        yield session


def run(folder, body, grid=(2,), y=torch.zeros, **options):
    """x is 1 to 8, and n is 6. Gives y."""
    (folder / "k.py").write_text(HEAD + "".join(f"    {line}\n" for line in body.split("; ")))
    linecache.checkcache()
    x = torch.arange(1, 9, dtype=torch.int32)
    with checked(**options) as session:
        session.heap.add_input(x, "x", writable=False)
        out = y(8, dtype=torch.int32, device="cuda")
        imported(folder / "k.py").kernel[grid](x, out, 6)
        out = out.flip(0).flip(0) if y is torch.zeros else out.clone()
    session.heap.check_defined(out, "y")
    return out.tolist()


RIGHT = {
    "tl.store(y + at, tl.flip(tl.load(x + at), 0))": [4, 3, 2, 1, 8, 7, 6, 5],
    "tl.store(y + at, 1, mask=(at < n) and (at > 3))": [0, 0, 0, 0, 1, 1, 0, 0],
    "tl.store(y + at, tl.where(at < n, tl.load(x + at, mask=at < n), 0))": [1, 2, 3, 4, 5, 6, 0, 0],
    "i = tl.load(x + at, mask=at < n); tl.store(y + i, i, mask=(at < n) & (i > 4))": [0] * 5
    + [5, 6, 0],
    "i = tl.load(x + at, mask=at < n); v = tl.load(x + tl.minimum(tl.maximum(i, 0), 7))"
    "; tl.store(y + at, v, mask=at < 2)": [2, 3] + [0] * 6,
    "tl.store(y, 7); tl.store(y + 1 + p, tl.load(y))": [7, 7, 7] + [0] * 5,
    "tl.store(y + p, p + 1); tl.store(y + p, tl.load(y + p) * 2)": [2, 4] + [0] * 6,
    "tl.store(y + at, tl.load(tl.where(at % 2 == 0, x + at, x)))": [1, 1, 3, 1, 5, 1, 7, 1],
    "q = (x.to(tl.int64) + 4).to(tl.pointer_type(tl.int32)); tl.store(y, tl.load(q))": [2]
    + [0] * 7,
    "tl.store(y.to(tl.pointer_type(tl.int8)) + p, 1)": [257] + [0] * 7,
    "tl.store(y + p, ((n * 1073741824) < 0) + (-7 // (n - 4)) * 10 + (-7 % n) * 100)": [-129] * 2
    + [0] * 6,
    "while tl.atomic_cas(y, 0, 1) == 1:;     pass; tl.store(y + 1, tl.load(y + 1) + 5)"
    "; tl.atomic_xchg(y, 0)": [0, 10] + [0] * 6,
    "to = y + at * 0; old = tl.load(to); todo = at >= 0; while tl.max(todo.to(tl.int32), 0) > 0:"
    ";     seen = tl.atomic_cas(to, old, tl.where(todo, old + at, old))"
    ";     todo = todo & (seen != old);     old = seen": [28] + [0] * 7,
    "tl.store(y + 2 + p, p + 3); if tl.atomic_add(y, 1) == 1:"
    ";     tl.store(y + 1, tl.load(y + 2) + tl.load(y + 3))": [2, 7, 3, 4] + [0] * 4,
}
if hasattr(tl, "gather"):
    RIGHT["tl.store(y + at, tl.gather(at, 3 - tl.arange(0, 4), 0))"] = [3, 2, 1, 0, 7, 6, 5, 4]


@pytest.mark.parametrize("body", RIGHT)
def test_a_right_kernel_passes(tmp_path, body):
    assert run(tmp_path, body) == RIGHT[body]


WRONG = {  # the kind, the statement that is blamed, and words of the message
    "tl.load(x + at + 1)": ("out_of_bounds", 0, "program 1, lane 3, loads element 8 of x"),
    "tl.load(x + at.to(tl.int64) * 2**50)": ("out_of_bounds", 0, "far outside"),
    "tl.load(tl.where(at == 2, y - 1, x))": ("out_of_bounds", 0, "element -1 of y"),
    "tl.store(x + at, 0)": ("input_modified", 0, "program 0, lane 0, stores element 0 of x"),
    "v = tl.load(y); tl.store(y, v + 1)": ("race", 1, "loads it at k.py:8"),
    "tl.store(y + p, 0); tl.load(y + 1 - p)": ("race", 1, "program 1 stores it at k.py:8"),
    "tl.store(y + p, 0); tl.atomic_add(y, 1)": ("race", 1, "program 1 atomically updates"),
    "tl.store(y + at + 1 - p, at)": ("race", 0, "lane 3, stores element 4 of y"),
    "tl.store(y + p, 1); tl.store(y + 1 - p, 2)": ("race", 1, "stores it at k.py:8"),
    "i = tl.load(x + at, mask=at < n); tl.load(x + i - 1)": ("uninitialized", 0, "the address"),
    "i = tl.load(x + at, mask=at < n); tl.store(y + at, 1, mask=i < 0)": (
        "uninitialized",
        0,
        "in program 1, lane 2, the mask",
    ),
    "if tl.sum(tl.load(x + at, mask=at < n), 0) > 0:;     tl.store(y, 1)": (
        "uninitialized",
        0,
        "in program 1, a condition",
    ),
    "tl.load((x.to(tl.int64) + 2).to(tl.pointer_type(tl.int32)))": ("crash", 0, "misaligned"),
    "tl.load(x); tl.arange(0, 3)": ("crash", 1, "does not compile"),
    "while n > 0:;     n = n | 1": ("hang", 0, "nothing changing"),
}


@pytest.mark.parametrize("body", WRONG)
def test_a_fault_is_found_at_its_line(tmp_path, body):
    kind, statement, words = WRONG[body]
    with pytest.raises(KernelFault, match=words) as caught:
        run(tmp_path, body)
    assert (caught.value.kind, caught.value.line.number) == (kind, 8 + statement)
    if kind == "race":
        _, first, second, _ = caught.value.conflict
        assert first.who != second.who and first.line.startswith("k.py:")


def test_a_race_is_seen_between_batches_of_programs(tmp_path):
    body = "tl.load(y + tl.arange(0, 65536) * 0, mask=p == 0, other=0); tl.store(y, 0, mask=p == 1)"
    with pytest.raises(KernelFault, match="program 1 stores element 0 of y, and program 0 loads"):
        run(tmp_path, body)


def test_stores_may_meet_where_the_op_says_so(tmp_path):
    assert run(tmp_path, "tl.store(y, p + 1)", collisions=True)[0] in (1, 2)


def test_an_empty_tensor_stays_undefined_through_a_copy(tmp_path):
    with pytest.raises(KernelFault, match=r"y at \[6\] was never written"):
        run(tmp_path, "tl.store(y + at, 1, mask=at < n)", y=torch.empty)
    with pytest.raises(KernelFault, match="not yet written") as caught:
        run(tmp_path, "tl.store(y + at, tl.load(y + at) + 1)", y=torch.empty)
    assert caught.value.kind == "uninitialized"


def test_a_grid_past_the_limit_is_a_crash_at_the_launch(tmp_path):
    with pytest.raises(KernelFault, match="outside the limits") as caught:
        run(tmp_path, "pass", grid=(1, 65536))
    assert "kernel[grid]" in linecache.getline(*caught.value.line)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (
            "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [at], tl.int32, True, 1)",
            "lacks the op tt.elementwise_inline_asm",
        ),
        ("while tl.atomic_add(y, 0) < 1 - p:;     pass; tl.atomic_add(y, 1)", "a later one"),
    ],
)
def test_what_the_executor_lacks_is_declined_by_name(tmp_path, body, reason):
    with pytest.raises(Declined, match=reason) as caught:
        run(tmp_path, body)
    assert caught.value.gap


def test_a_tiled_view_is_checked_at_its_edges(tmp_path):
    """Block pointers, or the tensor descriptors that replaced them."""
    if hasattr(tl, "make_tensor_descriptor"):
        body = "tl.store(y + at, tl.make_tensor_descriptor(x, [{}], [1], [4]).load([p * 4 + 4]))"
    else:
        body = "b = tl.make_block_ptr(x, ({},), (1,), (p * 4 + 4,), (4,), (0,))"
        body += "; tl.store(y + at, tl.load(b, boundary_check=(0,), padding_option='zero'))"
    assert run(tmp_path, body.format("n")) == [5, 6] + [0] * 6
    with pytest.raises(KernelFault, match="element 8 of x"):
        run(tmp_path, body.format("n + 3"))


@triton.jit
def _fill(out, pair, BLOCK: tl.constexpr):
    tl.atomic_add(out + tl.arange(0, BLOCK), pair)


def test_a_wrapper_finds_a_device_and_cannot_swallow_a_fault():
    with pytest.raises(KernelFault, match="element 2 of out"), checked():
        torch.set_default_device("cuda")
        out = torch.zeros(2).to("cuda:0").cuda().to(torch.accelerator.current_accelerator())
        assert out.is_cuda and out.device == torch.device("cuda", torch.cuda.current_device())
        assert torch.cuda.get_device_properties(out.device).multi_processor_count
        with torch.cuda.device(out.device), pytest.raises(KernelFault):
            _fill[(1,)](out, 2.0, 4)
    assert not out.is_cuda


def test_anything_with_an_address_may_stand_for_a_tensor():
    out = torch.zeros(3)
    tail = SimpleNamespace(
        dtype=out.dtype, data_ptr=out[1:].data_ptr, untyped_storage=out.untyped_storage, held=out
    )
    with checked():
        _fill[(1,)](tail, 2.0, 2)
        _fill[(1,)](triton.reinterpret(out.view(torch.int32), tl.float32), 1.0, 1)
    assert out.tolist() == [1, 2, 2]
    with pytest.raises(KernelFault, match="element 3 of out"), checked():
        _fill[(1,)](tail, 2.0, 4)


def test_a_custom_op_is_a_wrapper_too():
    def filled(x):
        assert x.is_cuda
        out = torch.empty(2, device="cuda")
        _fill[(1,)](out, 2.0, 2)
        return out

    library = torch.library.Library("strideproof_test", "DEF")
    library.impl(library.define("filled(Tensor x) -> Tensor"), filled, "CUDA")
    with checked() as session:
        out = torch.ops.strideproof_test.filled(torch.zeros(1))
    with pytest.raises(KernelFault, match="not yet written"):
        session.heap.check_defined(out, "out")


@pytest.mark.parametrize(("reset", "total"), [(["out"], 2), (None, 4)])
def test_an_autotuner_times_a_launch_before_the_real_one(reset, total):
    configs = [triton.Config({"BLOCK": size}) for size in (1, 2)]
    with checked(choice=1) as session:
        out = torch.zeros(2)
        triton.autotune(configs, [], reset_to_zero=reset)(_fill)[(1,)](out, 2.0)
    assert (out.tolist(), session.chosen) == ([total] * 2, {"_fill": "BLOCK=2, num_warps=4"})


def test_watching_constants_asks_nothing_of_other_operands():
    class Shape:  # as the tuples of Triton 3.6 do
        def __getattr__(self, name):
            raise ValueError(name)

    log = DecisionLog()
    watch.note_constants(log, 1, "__add__", Shape(), [2])
    watch.note_constants(log, 2, "__lt__", tl.constexpr(3), 4)
    assert list(log) == [2]
