from random import Random

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from strideproof import Domain, InputError, strategies
from strideproof.models.ir.settings import Machine
from strideproof.strategies.traits import layout_kinds
from strideproof.verify import oracle

few = settings(max_examples=25)


@few
@given(strategies.cases("take"))
def test_a_case_gives_arrays_for_a_plain_test(case):
    x, index = (tensor.view() for tensor in case.inputs.values())
    taken = np.take(x, index.astype(np.int64), case.only_node.attrs["axis"])
    assert taken.tobytes() == oracle.evaluate(case)["y"].value.tobytes()


@few
@given(
    st.one_of(strategies.cases(), strategies.gather_graphs(), strategies.fused_graphs()), st.data()
)
def test_cases_graphs_and_their_neighbours_are_valid(case, data):
    for one in (case, data.draw(strategies.neighbours(case))):
        assert oracle.evaluate(one).keys() == set(one.outputs)


@few
@given(
    strategies.tensors("bfloat16", (2, 3)),
    strategies.index_tensors(5, (4, 3), axis=1, domain=Domain(duplicate_indices=False)),
    strategies.strided_layouts(domain=Domain(layouts=["permuted"])),
    strategies.shapes(domain=Domain(ranks=[3], max_size=4)),
    strategies.small_machines(),
)
def test_the_building_blocks_follow_their_arguments(tensor, index, layout, shape, machine):
    assert (tensor.dtype, tensor.view().shape) == ("bfloat16", (2, 3))
    for row in index.view().tolist():
        assert len({range(5)[at] for at in row}) == 3
    assert layout_kinds(layout) <= {"contiguous", "permuted"}
    assert len(shape) == 3 and max(shape) <= 4
    assert isinstance(machine, Machine)


def test_a_failing_case_shrinks():
    def strided(case):
        return not case.inputs["x"].is_row_major

    # Under some seeds, the oldest Hypothesis that is supported stops at 16 elements.
    cases, enough = strategies.cases("gather_elements"), settings(max_examples=200)
    case = find(cases, strided, settings=enough, random=Random(2))
    assert case.inputs["x"].size <= 8


@pytest.mark.parametrize(
    "make",
    [
        lambda: strategies.cases("gahter"),
        lambda: strategies.cases("exp", domain=Domain(dtypes=["int8"])),
        lambda: strategies.index_tensors(0),
        lambda: strategies.index_tensors(3, (2,), axis=1),
    ],
)
def test_bad_arguments_fail_at_once(make):
    with pytest.raises(InputError):
        make()
