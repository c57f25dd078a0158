"""A user's op: declared in a file, judged from a plain reference, and refused clearly if wrong."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import strideproof
from strideproof import InputError
from strideproof.models.ir.casefile import dumps, loads, read_case
from strideproof.models.ir.outcome import Run
from strideproof.ops import Axis, Data, Index, Number, on_torch, op
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify import oracle
from strideproof.verify.check import judge
from strideproof.verify.compare import accepted
from strideproof.verify.minimize import minimize
from strideproof.verify.oracle.promises import Promises
from support import own_ops
from support.cases import index, single, tensor
from support.cli import cli
from support.extras import need

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "ops" / "kv_write.py"


class Kernel:
    name = "kernel"

    def __init__(self, function):
        self._function = function

    def run(self, cases):
        for case in cases:
            (node,) = case.nodes
            args = [arg and case.inputs[arg].view() for arg in node.places]
            with np.errstate(all="ignore"):
                made = self._function(*args, **node.attrs)
            made = made if isinstance(made, tuple) else (made,)
            yield [Run(dict(zip(node.outs, map(np.asarray, made), strict=True)))]


def drawn(declared, count=120):
    domain = Domain(ops=[declared.name], graphs=False)
    return [one_op.single(Seeded(n), domain, declared.name) for n in range(count)]


def status(case, function):
    return judge([case], [Kernel(function)])[0].results[0].status


@pytest.mark.parametrize("declared", own_ops.OWN_OPS, ids=lambda one: one.name)
def test_a_right_kernel_passes_and_a_wrong_one_shrinks(declared):
    right, cases = getattr(own_ops, f"{declared.name}_right"), drawn(declared)
    verdicts = judge(cases, [Kernel(right)])
    assert [one for verdict in verdicts for one in verdict.failures] == []
    assert sum(verdict.compared for verdict in verdicts) > len(cases) * 0.7

    def wrong(*args, **attrs):
        made = right(*args, **attrs)
        first, *rest = made if isinstance(made, tuple) else (made,)
        return np.roll(first, 1), *rest

    failing = [verdict.case for verdict in judge(cases, [Kernel(wrong)]) if verdict.failures]
    assert len(failing) > len(cases) * 0.4
    small = minimize(max(failing, key=lambda case: case.elements), Kernel(wrong)).case
    assert max(one.size for one in small.inputs.values()) <= 4, dumps(small)
    assert loads(dumps(small)).digest() == small.digest()


@pytest.mark.parametrize(
    ("stays", "wanted"), [(1, "pass"), (2, "pass"), (3, "pass"), (6, "fail"), (4, "fail")]
)
def test_any_store_that_collides_may_stay_but_no_other(stays, wanted):
    case = single(
        "put_rows", tensor([[0], [0]]), index([0, -2, 1, 0]), tensor([[1], [2], [4], [3]])
    )
    assert status(case, lambda *_: np.array([[stays], [4]], np.float32)) == wanted


def test_moved_values_are_exact_and_computed_ones_have_a_bound():
    moved = single("lookup", tensor([[2, 3], [-0.0, 1]]), index([1]))
    assert status(moved, lambda table, ids: table[ids]) == "pass"
    assert status(moved, lambda table, ids: table[ids] + np.float32(0)) == "fail"
    assert status(moved, lambda table, ids: np.nextafter(table[ids], table[ids] * 2)) == "fail"
    rows = tensor([[1000.1], [0.3]])
    cancels = single("take_away_rows", tensor([[1000.4]]), index([0, 0]), rows)
    for error, wanted in ((1e-4, "pass"), (0.1, "fail")):
        assert status(cancels, lambda *_, alpha, by=error: np.float32([[by]])) == wanted


def test_a_cast_has_one_rounding_and_a_maximum_either_zero():
    @op(x="n", y=Index("k", into="n"))
    def widen(x, y):
        return x[y].astype(np.float32)

    @op(x="n")
    def greatest(x):
        return x.max()

    case = single("widen", tensor([3, 1025], "float16"), index([1]))
    assert [status(case, lambda *_, v=v: np.float32([v])) for v in (1025, 1024)] == ["pass", "fail"]
    assert all(one.outputs == ("y_",) for one in drawn(widen, 3))
    zeros = single("greatest", tensor([0.0, -0.0]))
    assert [status(zeros, lambda x, v=v: np.float32(v)) for v in (0.0, -0.0)] == ["pass", "pass"]


def test_a_quantized_value_near_a_tie_is_not_compared():
    @op(x="n", dtypes="float32")
    def quantize(x):
        return np.rint(x / (abs(x).max() / 127)).astype(np.int8)

    case = single("quantize", tensor([100, 50, 10]))
    got = ([127, 63, 13], [127, 64, 13], [127, 64, 12])
    assert [status(case, lambda x, v=v: np.int8(v)) for v in got] == ["pass", "pass", "fail"]


@pytest.mark.parametrize(
    ("case", "promises", "right", "wrong"),
    [
        (("lookup", tensor([[1], [2]]), index([2, 1])), Promises("skip"), [[0], [2]], [[2], [2]]),
        (
            (
                "combine_rows",
                tensor([[2048]], "float16"),
                index([0] * 4),
                tensor([[1]] * 4, "float16"),
            ),
            Promises(float32_sums=True),
            [[2052]],
            [[2048]],
        ),
    ],
)
def test_promises_hold_for_a_plain_reference(case, promises, right, wrong):
    (expected,) = oracle.evaluate(single(*case), promises).values()
    verdicts = [accepted(expected, np.array(v, expected.value.dtype)).all() for v in (right, wrong)]
    assert verdicts == [True, False]


def test_optional_operands_and_several_results_in_a_file():
    text = dumps(single("route", tensor([[1], [2]]), index([1, 0]), num_experts=2))
    assert json.loads(text)["nodes"][0]["out"] == ["y", "y1", "y2"]
    with pytest.raises(InputError, match="route has 3 results"):
        loads(text.replace('"out": ["y", "y1", "y2"]', '"out": "y"'))
    bare = dumps(single("csr_times", tensor([2]), index([0]), index([0, 1]), tensor([3])))
    assert json.loads(bare)["nodes"][0]["args"] == ["a0", "a1", "a2", "a3", None]
    assert loads(bare.replace(", null", "")).digest() == loads(bare).digest()
    with pytest.raises(InputError, match="x of csr_times is not optional"):
        loads(bare.replace('"a3", null', 'null, "a3"'))


def test_a_reference_on_pytorch():
    torch = need("torch")

    @op(x=Data("n d", written=True), index=Index("k", into="n"), rows="k d")
    @on_torch
    def add_on_torch(x, index, rows):
        return torch.index_add(x, 0, index, rows)

    def adds(x, index, rows):
        np.add.at(out := x.copy(), index.astype(np.int64), rows)
        return out

    def stores(x, index, rows):
        (out := x.copy())[index.astype(np.int64)] += rows
        return out

    cases = drawn(add_on_torch, 60)
    assert {status(case, adds) for case in cases} == {"pass", "declined"}
    assert "fail" in {status(case, stores) for case in cases}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"x": "n", "i": Index("k", into="m")}, "i: no axis is named 'm'"),
        ({"x": "n", "i": Index("k")}, "say which axis it indexes"),
        ({"x": "n-1", "i": "k"}, "'n-1' in 'n-1' is no axis"),
        ({"x": "n", "j": "k"}, r"make it take \(x, j\)"),
        ({"x": "*a", "i": Axis("a")}, "it must name one axis"),
        ({"x": Data("n", dtype="float"), "i": "k"}, "unknown dtype 'float'"),
        ({"x": "n", "i": "k", "edges": Index("k", into="n")}, "edges is a keyword"),
        ({"x": "n", "i": 3}, "give a pattern, an operand or an attribute"),
    ],
)
def test_a_wrong_declaration_names_its_mistake(parts, message):
    def mine(x, i):
        return x

    with pytest.raises(InputError, match=f"op mine: .*{message}"):
        op(**parts)(mine)


def test_a_broken_reference_is_an_error_and_no_finding():
    @op(x="n", by=Number(0, 3), returns="n")
    def broken(x, by):
        return x[1:] if by else x.no_such_method()

    for by, message in ((0, r"test_own_ops.py:\d+: .* raised AttributeError"), (1, "declares")):
        with pytest.raises(InputError, match=message):
            status(single("broken", tensor([1, 2]), by=by), None)


def test_the_manual_shows_the_example_whole_in_25_lines():
    text = EXAMPLE.read_text()
    assert len(text.splitlines()) <= 25
    assert f"```python\n{text}```" in (ROOT / "docs" / "ops.md").read_text()


def run(folder, *words):
    command = [sys.executable, "-m", "strideproof", *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_a_file_of_ops_from_the_flag_to_the_corpus(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "mine.py")
    flags = ["--op", "mine.py:kv_write", "--target", "mine.py:kernel", "--in-place"]
    ran = run(
        tmp_path, "fuzz", *flags, "--cases", 40, "--seed", 1, "--out", "run", "--json", "-j", 2
    )
    (finding,) = json.loads(ran.stdout)["findings"]
    text = (tmp_path / finding["path"]).read_text()
    assert (ran.returncode, finding["kind"]) == (1, "mismatch")
    assert max(np.prod(one["shape"]) for one in json.loads(text)["inputs"].values()) == 1

    unloaded = run(tmp_path, "check", finding["path"])
    assert unloaded.returncode == 2 and "--op FILE.py:kv_write" in unloaded.stderr
    assert "--op-file mine.py" in run(tmp_path, "report", "run").stderr
    assert run(tmp_path, "fuzz", "--resume", "--out", "run", "--cases", 50).returncode == 1

    settings = 'op = "mine.py:kv_write"\ntargets = ["mine.py:kernel"]\nin_place = true\n'
    (tmp_path / "strideproof.toml").write_text(settings)
    assert run(tmp_path, "corpus", "add", "kept", "run", "--known", "T-1").returncode == 0
    replayed = json.loads(run(tmp_path, "replay", "kept", "--json").stdout)["results"]
    assert [one["status"] for one in replayed] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("import no_such_module", "f", r"ops.py:1: ModuleNotFoundError"),
        ("def f(x): return x", "f", "declare it with @strideproof.ops.op"),
        ("from strideproof.ops import *\n@op(x='n')\ndef take(x): ...", "take", "a built-in op"),
    ],
)
def test_a_file_without_the_op_gives_one_line(tmp_path, text, name, message):
    (tmp_path / "ops.py").write_text(text)
    ran = cli("fuzz", "--op", f"{tmp_path / 'ops.py'}:{name}", "--out", tmp_path / "run")
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert message in ran.err


def test_the_python_api_takes_the_op_itself(tmp_path):
    def drops_the_sign(x, ids, rows):
        return own_ops.put_rows_right(x, abs(ids.astype(np.int64)) % max(len(x), 1), rows)

    assert strideproof.fuzz(own_ops.put_rows_right, own_ops.put_rows, cases=60).cases == 60
    with pytest.raises(strideproof.Failure) as failure:
        strideproof.fuzz(drops_the_sign, own_ops.put_rows, cases=300, out=tmp_path)
    assert read_case(failure.value.path).inputs["ids"].view().min() < 0
