import sys
from pathlib import Path

import numpy as np
import pytest

import strideproof
from strideproof.verify import compare, oracle
from strideproof.verify.emit.torch_arrays import from_torch
from support.cli import cli
from support.extras import need

torch = need("torch")
F = torch.nn.functional
EXAMPLES = Path(__file__).parents[3] / "examples" / "capture"


def operands(dtype):
    torch.manual_seed(0)
    x = torch.randn(9, 8).to(dtype)[1:, 2:].t()[:, :5]  # 6 x 5, with gaps and an offset
    return {
        "torch": torch,
        "F": F,
        "x": x,
        "rows": torch.tensor([4, 0, 4, 2]),
        "free": torch.tensor([3, 0, 1]),
        "picks": torch.randint(5, (6, 3)),
        "src": torch.randn(6, 3).to(dtype),
        "mask": x > 0,
    }


CALLS = {
    "x[rows]": "index",
    "x[:, [-1, 0]]": "index",
    "x[mask]": "index",
    "x[mask[:, 0], 1:]": "index",
    "x[None, rows[:, None], free]": "index",
    "x.__setitem__((slice(None), free), src) or x": "index_put",
    "x.__setitem__(mask, 2.5) or x": "index_put",
    "x.index_put((rows,), x[0].clone(), accumulate=True)": "index_put",
    "x.put(free, src[0])": "index_put",
    "x.gather(-1, picks)": "gather_elements",
    "torch.gather(x, 1, picks, out=torch.empty_like(src))": "gather_elements",
    "torch.take_along_dim(x, picks, 1)": "gather_elements",
    "x.index_select(0, rows[0])": "take",
    "x.take(picks)": "take",
    "F.embedding(picks, x)": "take",
    "x.scatter_(1, picks, src)": "scatter_elements",
    "x.scatter(1, picks, 0.3)": "scatter_elements",
    "x.scatter_(1, picks, 2, reduce='multiply')": "scatter_elements",
    "x.scatter_add_(1, picks, src)": "scatter_elements",
    "x.scatter_reduce(1, picks, src, 'amax')": "scatter_elements",
    "x.index_add_(1, free, src, alpha=2)": "index_reduce",
    "x.index_copy(1, free, src)": "index_reduce",
    "x.index_reduce(1, free, src, 'amin', include_self=False)": "index_reduce",
    "x.index_fill_(0, rows, -1)": "index_fill",
    "x.masked_fill(mask[0], float('-inf'))": "masked_fill",
    "x[0].masked_select(mask)": "masked_select",
    "x.masked_scatter(mask, src.repeat(2, 1))": "masked_scatter",
    "x.repeat_interleave(free.repeat(2), 0)": "take",
    "torch.repeat_interleave(free)": "repeat_interleave",
    "mask.nonzero()": "nonzero",
    "picks.unique()": "unique",
    "torch.bucketize(picks, free.sort()[0], right=True)": "bucketize",
    "F.embedding_bag(rows, x, torch.tensor([0, 1]), mode='mean', padding_idx=2)": "embedding_bag",
    "F.embedding_bag(picks, x, mode='max')": "embedding_bag",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("mode", "dtype"), [(torch.enable_grad, torch.float32), (torch.inference_mode, torch.bfloat16)]
)
def test_the_saved_case_computes_what_the_call_did(tmp_path, mode, dtype):
    for text, op in CALLS.items():
        scope = operands(dtype)
        with mode(), strideproof.capture(tmp_path) as captured:
            result = eval(text, scope)
        assert not captured.skipped, text
        case = strideproof.read_case(captured.paths[-1])
        assert case.nodes[-1].op == op, text
        expected = oracle.evaluate(case)["y"]
        got = from_torch(result).reshape(expected.shape)
        assert compare.accepted(expected, got).all(), text


def test_strides_offset_and_line_are_the_real_ones(tmp_path):
    x, index = operands(torch.float32)["x"], torch.tensor([[1], [0]]).expand(2, 4)
    with strideproof.capture(tmp_path) as captured:
        line = sys._getframe().f_lineno + 1
        x.gather(1, index)
    case = strideproof.read_case(*captured.paths)
    assert [(one.strides, one.offset) for one in case.inputs.values()] == [
        ((1, 8), 10),
        ((1, 0), 0),
    ]
    assert case.title == f"test_capture.py:{line} gather"
    assert case.origin.endswith(": x.gather(1, index)")


def test_a_backward_pass_is_captured_and_gives_the_same_gradient(tmp_path):
    table, ids = torch.nn.Embedding(7, 3, padding_idx=1), torch.tensor([[1, 2, 2]])
    with strideproof.capture(tmp_path) as captured:
        table(ids)[:, [0, 2, 2]].sum().backward()
    cases = list(map(strideproof.read_case, captured.paths))
    assert [case.nodes[0].op for case in cases] == ["take", "index", "index_put", "embedding_grad"]
    np.testing.assert_array_equal(oracle.evaluate(cases[-1])["y"].value, table.weight.grad)


def test_bounds_repeats_and_bad_calls_are_accounted_for(tmp_path):
    x = torch.ones(40)
    with strideproof.capture(tmp_path, max_calls=3, max_bytes=1000) as captured:
        for index in ([0, 1], [1, 2], [2, 3], [2, 2]):
            x[index]
        with pytest.raises(IndexError):
            x[[40]]
        torch.ones(300)[[0]]
        x.scatter_reduce(0, torch.tensor([0]), x, "mean")
        x[[0]]
        x[[0, 1, 2]]
    assert (len(captured.paths), captured.repeats) == (3, 2)
    reasons = [one.reason for one in captured.skipped]
    for reason, part in zip(
        reasons, ("outside", "--max-bytes", "'mean'", "--max-calls"), strict=True
    ):
        assert part in reason


def test_a_graph_has_the_ops_before_and_after(tmp_path):
    x, bias = torch.randn(5, 4), torch.randn(4, dtype=torch.float16)
    rows = torch.tensor([3, 1], dtype=torch.int32)
    with strideproof.capture(tmp_path, graphs=True) as captured:
        picked = (x * 2).index_select(0, (rows - 1).long())
        picked += bias
        angles = picked.sin()
        total = picked.relu_().sum(1)
    _, graph = map(strideproof.read_case, captured.paths)
    ops = [node.op for node in graph.nodes]
    assert ops == ["mul", "sub", "cast", "take", "cast", "add", "relu", "reduce_sum"]
    before, after = oracle.evaluate(graph).values()
    np.testing.assert_allclose(np.sin(before.value), angles, atol=1e-6)
    assert compare.accepted(after, total.numpy()).all()


@pytest.mark.slow
def test_one_command_gives_a_small_repro_and_the_line(tmp_path):
    target = ["--target", f"{EXAMPLES}/backend.py:scatter", "--op", "scatter_elements"]
    ran = cli("capture", "--out", tmp_path, "--json", *target, EXAMPLES / "transformer.py")
    (finding,) = ran.json["findings"]
    lines = (EXAMPLES / "transformer.py").read_text().splitlines()
    assert ran.status == 1
    assert "scatter_add" in lines[int(finding["line"].rpartition(":")[2]) - 1]
    assert max(one.size for one in strideproof.read_case(finding["path"]).inputs.values()) <= 2
    assert cli("check", finding["path"], *target).status == 1


FUSES_WRONGLY = """
import numpy as np
from strideproof.verify import oracle

def run(case, inputs):
    outputs = {name: one.value for name, one in oracle.evaluate(case.typed).items()}
    if {"take", "exp"} <= {node.op for node in case.nodes}:
        return {name: one + 1 for name, one in outputs.items()}
    return outputs
"""


@pytest.mark.slow
def test_where_only_the_fused_graph_fails_the_repro_keeps_it(tmp_path):
    (tmp_path / "fuser.py").write_text(FUSES_WRONGLY)
    (script := tmp_path / "model.py").write_text(
        "import sys, torch\n"
        "f = torch.compile(lambda x, i: (x.index_select(0, i) * 2).exp().sum(1), fullgraph=True)\n"
        "f(torch.rand(50, 9), torch.tensor([3, 7]))\n"
        "sys.exit(0)\n"
    )
    ran = cli("capture", "--out", tmp_path / "o", "--target", tmp_path / "fuser.py:run", script)
    (repro,) = (tmp_path / "o" / "findings").iterdir()
    assert (ran.status, "model.py:2: aten.index_select fails, only with" in ran.out) == (1, True)
    assert [node.op for node in strideproof.read_case(repro).nodes] == ["take", "exp"]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["raise ValueError('no')", "os.abort()"])
def test_calls_outlive_a_script_that_fails(tmp_path, end, capfd):
    (tmp_path / "sizes.py").write_text("N = 4")
    (script := tmp_path / "model.py").write_text(
        "import os, sys, torch, sizes\n"
        "assert __name__ == '__main__' and sys.argv[1:] == ['--out', 'mine']\n"
        f"print(torch.ones(sizes.N)[[1]], flush=True)\n{end}\n"
    )
    ran = cli("capture", "--json", "--out", tmp_path / "o", script, "--out", "mine")
    assert (ran.status, len(ran.json["imported"])) == (3, 1)
    printed = capfd.readouterr()
    assert (printed.out, "tensor([1.])" in printed.err, "runpy" in printed.err) == ("", True, False)


def test_a_call_that_is_recorded_into_a_cuda_graph_is_not_read(tmp_path, monkeypatch):
    x, at = torch.arange(4.0), torch.tensor([1])
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    with strideproof.capture(tmp_path, graphs=True) as captured:
        made = x[at] + 1
    assert made.tolist() == [2] and not captured.paths
    assert [one.reason for one in captured.skipped] == ["it is recorded into a CUDA graph"]
