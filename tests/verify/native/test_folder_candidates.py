"""The bindings that are tried for a definition, and what scripts get. Nothing is built here."""

import numpy as np

from strideproof.models.ir.ops import indexed_op
from strideproof.verify.fit.candidates import Subject, candidates
from strideproof.verify.native.folder import scripts
from strideproof.verify.native.folder.definition import Attr, Definition, Port


def tried(op, inputs, *attrs):
    ports = tuple(Port(name, "required", (dtype,), ("ND",)) for name, dtype in inputs.items())
    subject = Subject(Definition("Some", ports, ports[:1], attrs), frozenset(), {})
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
