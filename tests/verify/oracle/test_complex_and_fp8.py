"""Complex data has bounds for each part, and fp8 is only moved and cast."""

import numpy as np
import pytest

from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.fill import Fill
from strideproof.verify.compare import accepted
from strideproof.verify.oracle import evaluate
from support.cases import index, single, tensor

Z = tensor([0.1 + 0.7j, 0.3 - 0.2j, 1e-3 + 5j], "complex64")


def right(case, values):
    (expected,) = evaluate(case).values()
    return accepted(expected, np.array(values, expected.value.dtype)).all()


@pytest.mark.parametrize(("op", "fold"), [("reduce_sum", np.add), ("reduce_prod", np.multiply)])
def test_any_order_is_right_and_a_conjugate_is_not(op, fold):
    case, terms = single(op, Z, axes=[0]), Z.view()
    for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0]):
        assert right(case, fold.reduce(terms[order]))
    assert not right(case, fold.reduce(terms).conj())
    assert not right(case, fold.reduce(terms) + 1e-4j)


def test_a_collision_keeps_one_store_whole():
    case = single(
        "index_reduce",
        tensor([0], "complex64"),
        index([0, 0]),
        tensor([1 + 2j, 3 + 4j], "complex64"),
    )
    assert right(case, [1 + 2j]) and right(case, [3 + 4j]) and not right(case, [1 + 4j])


def test_casts():
    to_real = evaluate(single("cast", tensor([2, 2 + 1j], "complex128"), dtype="int8"))["y"]
    assert (to_real.value[0], to_real.unsure.tolist()) == (2, [False, True])
    narrowed = single("cast", tensor([17, 19, 1e4]), dtype="float8_e4m3fn")
    assert right(narrowed, [16, 20, 448]) and not right(narrowed, [16, 16, 448])
    with pytest.raises(CaseError, match="no meaning on float8_e5m2"):
        single("neg", tensor([1], "float8_e5m2"))


def test_a_fill_takes_its_parts_from_two_positions():
    fill = Fill(7, -4, 4)
    assert np.array_equal(
        fill.storage(3, "complex64").view(DTYPES["float32"]), fill.storage(6, "float32")
    )
