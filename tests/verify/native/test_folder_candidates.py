"""The bindings that are tried for a definition, and what scripts get. Nothing is built here."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from strideproof.models.ir.errors import ReferenceRefuses
from strideproof.models.ir.form.foreign import TableTensor
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.strategies.domain import EVERYTHING
from strideproof.verify import oracle
from strideproof.verify.fit.candidates import OperatorFacts, candidates, flipped_if_negative
from strideproof.verify.fit.declarations import HEADER, declarations
from strideproof.verify.fit.examples import Example, examples, variations
from strideproof.verify.fit.known_ops import Guess, OpSearch, Tried
from strideproof.verify.fit.own_ops import on_trial
from strideproof.verify.fit.trial import Score, small_cases
from strideproof.verify.native.folder import scripts
from strideproof.verify.native.folder.definition import Attr, Definition, Port


def defined(inputs, *attrs):
    ports = tuple(Port(name, "required", (dtype,), ("ND",)) for name, dtype in inputs.items())
    return Definition("Some", ports, ports[:1], attrs)


def tried(op, inputs, *attrs):
    subject = OperatorFacts(defined(inputs, *attrs), frozenset(), {})
    return list(candidates(subject, indexed_op(op), {}))


def test_an_integer_input_beside_a_mask_may_count_its_set_places():
    inputs = {"x": "float32", "mask": "bool", "counts": "int64", "fresh": "float32"}
    first, *_ = tried("masked_scatter", inputs)
    assert first.values["counts"] == "np.cumsum(mask).reshape(mask.shape)"


def test_a_flag_may_choose_between_storing_and_adding_rows_of_a_given_length():
    inputs = {"x": "float32", "index": "int32", "rows": "float32"}
    attrs = Attr("row_length", "int", True, 0), Attr("accumulate", "bool", False, False)
    found = tried("index_reduce", inputs, *attrs)
    assert {(one.values["accumulate"], one.reduces) for one in found} == {
        ("reduce == 'add'", ("none", "add"))
    }
    assert "int(np.prod(x.shape[1:]))" in {one.values.get("row_length") for one in found}


def test_a_script_is_told_the_dtypes_and_shapes_of_its_inputs_if_it_asks(tmp_path):
    asking, plain = tmp_path / "asking.py", tmp_path / "plain.py"
    asking.write_text(
        "def golden(x, more, **told):\n    return told['input_dtypes'], told['input_ori_shapes']"
    )
    plain.write_text("def golden(x, more):\n    return len(more)")
    inputs = [None, [np.zeros((2, 3), np.int8)]]
    assert scripts.load(asking, "golden")(inputs, {}) == [[None, ["int8"]], [None, [(2, 3)]]]
    assert scripts.load(plain, "golden")(inputs, {}) == [1]


def test_an_input_that_is_called_sorted_never_gets_an_unsorted_index():
    inputs = {"x": "float32", "rows": "float32", "sorted_ids": "int32", "order": "int32"}
    found = [one for one in tried("index_reduce", inputs) if "index" in one.values["sorted_ids"]]
    assert {one.values["sorted_ids"] for one in found} >= {"np.sort(index.reshape(-1))"}
    assert all(one.values["sorted_ids"] != "index" for one in found)
    for op in ("scatter_nd", "scatter_elements"):
        assert not any("np.sort" in str(one.values) for one in tried(op, inputs))


def test_a_tiling_test_s_variables_are_read_and_its_integers_may_start_windows(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_tiling.cpp").write_text("""TEST(Some, one) {
        Shape x = {{20, 50, 30}, {20, 50, 30}}, starts = {{20}, {20}};
        Shape part = {{20, 12, 30}, {20, 12, 30}};
        int64_t chosen = -2;
        Attrs({{"axis", AnyValue::CreateFrom<int64_t>(chosen)}});
    }""")
    inputs = {"x": "float32", "starts": "int32", "part": "float32"}
    definition = defined(inputs, Attr("axis", "int", False, 0))
    example = next(examples(tmp_path, definition))
    assert example.values == {"axis": -2}
    plain, window, *_ = declarations(example, definition)
    assert plain.values["starts"] == "starts"
    assert window.values["starts"] == "np.minimum(starts, x.shape[1] - part.shape[1])"


def test_names_and_defaults_that_python_cannot_spell_reach_the_golden_script(tmp_path):
    ports = [Port(name, "required", ("float32",), ("ND",)) for name in ("x.0", "y")]
    attrs = (Attr("from", "float", False, -np.inf), Attr("to-be", "ints", False, (1,)))
    definition = Definition("Clip", (ports[0],), (ports[1],), attrs)
    first = next(declarations(next(examples(tmp_path, definition)), definition))
    names = {}
    exec(HEADER, names)
    names |= {"op": lambda **_: lambda function: function, "golden": lambda _, **told: told}
    exec(first.text("clip", definition, golden=True), names)
    told = names["clip"](np.zeros((2, 3)))
    assert (told["from"], told["to-be"]) == (-np.inf, (1,))


def test_an_input_script_that_hangs_is_not_asked_again(tmp_path, monkeypatch):
    (tmp_path / "input.py").write_text("import time\ndef make_input(x):\n    time.sleep(60)")
    monkeypatch.setitem(scripts._TIMEOUT_S, "input", 0.05)
    script = scripts.IsolatedScript(tmp_path / "input.py", "input")
    with pytest.raises(NotImplementedError, match="hangs"):
        script(1)
    monkeypatch.setattr(scripts, "Child", None)
    with pytest.raises(NotImplementedError, match="hangs"):
        script(1)


@pytest.mark.parametrize(("failure", "shares"), [("unwritten", True), ("mismatch", False)])
def test_an_output_gets_its_input_s_memory_only_if_the_kernel_leaves_gaps(failure, shares):
    def score(binding, cases):
        kinds = [None] * 20 if "y" in dict(binding.values) else [None] * 8 + [failure] * 12
        results = [SimpleNamespace(kind=k, status="pass", reason="") for k in kinds]
        return Score(len(kinds), kinds.count(None), results)

    inputs = defined({"x": "float32", "index": "int32", "source": "float32"}).inputs
    definition = Definition("Some", inputs, defined({"y": "float32"}).inputs, ())
    trials = SimpleNamespace(score=score)
    search = OpSearch(OperatorFacts(definition, frozenset(), {}), trials, EVERYTHING, False)
    fixed = {"axis": 0, "reduce": "none", "include_self": True}
    best = search.best([Guess(indexed_op("index_reduce"), fixed)])
    assert ("y" in best.candidate.values) == shares


@pytest.mark.parametrize("default", [False, True])
def test_a_flag_for_negative_indices_keeps_its_default_where_there_is_none(default):
    flag = Attr("wrap", "bool", False, default)
    subject = OperatorFacts(defined({"x": "float32", "index": "int32"}, flag), frozenset(), {})
    plain = next(candidates(subject, indexed_op("gather_nd"), {}))
    (made,) = flipped_if_negative(subject, plain, "index")
    given = [eval(made.values["wrap"], {"index": np.array([[1], [last]])}) for last in (0, -1)]
    assert given == [default, not default]


def test_a_script_s_refusal_is_still_one_when_its_node_is_named():
    """Generators skip such a draw, and any other error ends the campaign."""
    assert isinstance(ReferenceRefuses("args", "no").within("nodes[0]"), ReferenceRefuses)


def declared(declaration, definition, golden):
    names = {}
    exec(HEADER, names)
    names["golden"] = golden
    exec(declaration.text("op_on_trial", definition, golden=True), names)
    return names["op_on_trial"]


def test_rows_as_long_as_a_shape_that_is_spelled_out_are_distinct_places_in_it():
    inputs = defined({"places": "int32", "shape": "int32", "values": "float32"}).inputs
    definition = Definition("Some", inputs, defined({"y": "float32"}).inputs, ())
    shapes = {"places": (50, 3), "shape": (3,), "values": (50,)}
    tensors = {name: [TableTensor("", shape)] for name, shape in shapes.items()}
    example = Example("table", tensors, {"shape": [20, 1, 30]}, {"y": (20, 1, 30)})

    def golden(places, shape, values, **_):
        assert len(np.unique(places, axis=0)) == len(values) and shape.dtype == places.dtype
        y = np.zeros(shape, values.dtype)
        y[tuple(places.T)] = values
        return y

    try:
        op = declared(next(declarations(example, definition)), definition, golden)
        cases = small_cases(on_trial(op.name), 10)
        assert not op.typed_by_reference
        assert len(cases) == 10 and all(map(oracle.evaluate, cases))
    finally:
        del OPS["op_on_trial"]


def test_the_tensors_of_a_list_are_of_one_kind_and_what_is_updated_is_data():
    ports = (Port("table", "required", ("int8",), ("ND",)), Port("x", "list", ("int32",), ("ND",)))
    tensors = {"table": [TableTensor("", (40,))], "x": [TableTensor("", (30,))] * 9}
    found = list(declarations(Example("table", tensors), Definition("Some", ports, ports[:1], ())))
    assert all(one.operands["table"].startswith("Data") for one in found)
    assert any("low=1, high=1" in one.operands["x0"] for one in found)
    assert all(len({one.operands[f"x{at}"] for at in range(1, 9)}) == 1 for one in found)


def test_an_example_is_varied_in_its_flags_its_axis_and_its_optional_inputs():
    x, bias = (Port(n, p, ("float32",), ("ND",)) for n, p in (("x", "required"), ("b", "optional")))
    attrs = Attr("dim", "int", False, 0), Attr("keep", "bool", False, True)
    example = Example("table", {"x": [TableTensor("", (40, 30))]})
    found = list(variations(example, Definition("Some", (x, bias), (x,), attrs)))
    assert [one.values for one in found if one.values] == [{"dim": 0}, {"dim": 1}, {"keep": False}]
    assert [one.tensors["b"][0].shape for one in found[3:]] == [(40, 30), (40,), (30,)]


def test_two_cases_that_a_script_takes_by_chance_confirm_no_op():
    candidate = tried("take", {"x": "float32", "index": "int32"})[0]
    assert not Tried(candidate, {}, Score(8, 2, [None] * 20), Score(2, 2, [None] * 20)).convincing
    assert Tried(candidate, {}, Score(8, 2, [None] * 20), Score(9, 9, [None] * 20)).convincing


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_script_may_take_a_number_out_of_a_vector_of_one(tmp_path):
    (tmp_path / "golden.py").write_text("def golden(n, more):\n    return int(n) + float(more[0])")
    script = scripts.load(tmp_path / "golden.py", "golden")
    assert script([np.array([2]), [np.array([0.5])]], {}) == [2.5]


def test_the_package_that_a_script_lacks_is_named(tmp_path):
    (tmp_path / "golden.py").write_text("def golden(x):\n    import no_such_framework.v1")
    script = scripts.IsolatedScript(tmp_path / "golden.py", "golden")
    with closing(script), pytest.raises(NotImplementedError) as raised:
        script(1)
    assert str(raised.value) == "golden.py imports no_such_framework, which is not installed"


@pytest.mark.parametrize("reads_strides", [False, True])
def test_views_are_passed_at_the_only_ranks_that_take_them(reads_strides):
    def score(binding, cases, witness):
        ranks = [[len(case.inputs[k].shape) for k in ("x", "index")] for case in cases]
        return Score(len(cases), ranks.count([2, 1]))

    facts = OperatorFacts(
        defined({"x": "float32", "index": "int32"}), frozenset(), {}, reads_strides
    )
    made = next(candidates(facts, indexed_op("take"), {}))
    search = OpSearch(facts, SimpleNamespace(score=score), EVERYTHING, False)
    widened, keys, _ = search.widened(Tried(made, {}, Score(20, 20)))
    wanted = "view(x, [x.ndim, index.ndim] in [[2, 1]])" if reads_strides else "x"
    assert (widened.values["x"], "gapped" in keys["layouts"]) == (wanted, reads_strides)
