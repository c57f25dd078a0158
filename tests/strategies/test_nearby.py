from contextlib import suppress

import pytest

from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.ops import INDEXED_OPS
from strideproof.strategies import nearby
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import layouts, one_op, values
from strideproof.strategies.quantities import quantities, with_value
from strideproof.strategies.traits import layout_kinds
from strideproof.verify import oracle
from support.cases import index, single, tensor


@pytest.mark.parametrize("op", INDEXED_OPS)
def test_every_step_and_every_aim_gives_a_valid_case(op):
    """An invalid one would be declined at best, and a false alarm at worst."""
    choose, domain, made = Seeded(op), Domain(max_elements=1 << 12).around(op), []
    for _ in range(8):
        case = one_op.single(choose, domain, op)
        for _ in range(8):
            with suppress(CaseError, BrokenReference):
                every = list(quantities(case).values())
                kind = choose.pick([*dict.fromkeys(one.kind for one in every)])
                one = choose.pick([one for one in every if one.kind == kind])
                value = choose.pick((-3, 0, 1, 2, 7, 40, 300))
                aimed = choose.chance(0.6) and with_value(choose, domain, case, one, value)
                other = aimed or nearby.step(choose, domain, case)
                if domain.admits(other):
                    made.append(case := other)
    for case in made:  # outside `suppress`, since a stale result type is a `BrokenReference`
        oracle.evaluate(case)
    assert len(made) > 20


def test_a_quantity_gets_the_value_that_is_asked():
    choose, domain = Seeded(1), Domain(min_size=1, ranks=(2, 3), index_ranks=(1, 2)).around("take")
    keys = [(("x", "row"), "x"), ("index", "all"), ("x", 0, "bytes"), ("x", "offset", "elements")]
    for key in keys * 10:
        case = one_op.single(choose, domain, "take", 32)
        moved = with_value(choose, domain, case, quantities(case)[key], 1200)
        assert quantities(moved)[key].value == 1200, key


def test_the_elements_that_an_op_moves_are_a_quantity():
    x, values = tensor([[[0] * 3] * 7] * 2), tensor(1)
    case = single("index_put", x, values, index([0, 1, 2, 3, 4]), axes=(1,))
    assert quantities(case)["moved",].value == 2 * 5 * 3


def test_a_long_row_is_seldom_the_only_one():
    case = single("take", tensor([[1, 2]]), index([0]), axis=0)
    choose, domain, row = Seeded(4), Domain().around("take"), quantities(case)["x", "row"]
    shapes = [with_value(choose, domain, case, row, 5000).inputs["a0"].shape for _ in range(30)]
    assert {length for _, length in shapes} == {5000}
    assert 15 < sum(rows > 1 for rows, _ in shapes) < 30


def test_a_ramp_mostly_goes_on_when_its_index_grows():
    case = single("take", tensor(list(range(50))), index([4, 5, 6]), axis=0)
    choose, domain, size = Seeded(3), Domain().around("take"), quantities(case)["index", "all"]
    grown = (with_value(choose, domain, case, size, 20).inputs["a1"] for _ in range(20))
    assert 10 < sum(one.view().tolist() == list(range(4, 24)) for one in grown) < 20


def test_a_resized_layout_is_of_the_same_kind():
    choose = Seeded(2)
    for _ in range(200):
        old = layouts.strided(choose, Domain(), (3, 4, 5), shares=False)
        assert layout_kinds(layouts.resized(old, (7, 2, 9))) == layout_kinds(old), old


def test_other_layouts_hold_the_same_values():
    choose, domain = Seeded(3), Domain(min_size=2, ranks=(2, 3))
    case = one_op.single(choose, domain, "scatter_elements", 64)
    others = list(nearby.in_other_layouts(choose, domain, case, 12))
    assert len({one.digest() for one in (case, *others)}) == 13
    for name, own in case.inputs.items():
        assert {one.inputs[name].view().tobytes() for one in others} == {own.view().tobytes()}


def test_salt_reaches_even_the_smallest_tensor():
    choose, plain = Seeded(5), tensor([1, 2])
    assert all(values.salted(choose, Domain(), plain).view().tolist() != [1, 2] for _ in range(30))
