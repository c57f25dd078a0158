import json
import operator
import re
import subprocess
import sys
from itertools import product
from math import prod
from pathlib import Path

import pytest

from strideproof.models.address.layout import classify, offset
from strideproof.models.address.symbols import Formula, decide
from strideproof.models.ir.dynamic import Dynamic, spell

UPSTREAM = json.loads(Path(__file__).with_name("layouts.json").read_text())
VALUES = {"s0": 2, "s1": 3, "s2": 4, "m": 2, "t": 4}


def numbers(entries):
    return [Dynamic(entry, VALUES) if isinstance(entry, str) else entry for entry in entries]


@pytest.mark.parametrize("entry", UPSTREAM, ids=lambda entry: entry["origin"].split(".")[1])
def test_upstreams_kinds(entry):
    found = classify(numbers(entry["shape"]), numbers(entry["strides"]), entry["allow_zero_stride"])
    assert found.kind == entry["kind"]
    assert found.dynamic == entry.get("symbolic", False)
    if found.accepted:
        assert list(map(spell, found.repeats)) == entry["physical_repeats"]


@pytest.mark.parametrize(
    ("shape", "strides", "options", "kind"),
    [
        ([2, 0], [1, 1], {}, "unsupported"),
        ([2, 1, 4], [4, 1, 1], {}, "unsupported"),
        ([1, 4], [0, 1], {}, "zero_stride_compact"),
        ([1, 4], [9, 1], {}, "strided"),
        ([2, 4], ["t", 1], {}, "unsupported"),
        (["m", 4], [2, 1], {}, "strided"),
        (["m", 4], [2, 1], {"strict": True}, "unsupported"),
        (["m", 4], [4, 1], {"strict": True}, "strided"),
        (["m", 4], [-4, 1], {}, "unsupported"),
        (["m", 3, 4], [8, 0, 1], {}, "strided"),
        (["m", 4], [1, 0], {}, "zero_stride_compact"),
        (["m", 4], [1, 0], {"dynamic_compact": False}, "strided"),
        ([2, 3, "m"], ["m", 0, 1], {}, "zero_stride_compact"),
        ([2, 3], [1, 2], {"permuted": True}, "strided"),
        ([2, 3], [3, 2], {"permuted": True}, "unsupported"),
        ([2, 3], [1, 4], {"permuted": True}, "unsupported"),
        ([2, 3, 2], [1, 0, 2], {"permuted": True}, "unsupported"),
        ([2, 3, 2], [1, 0, 2], {"permuted": True, "permuted_zero_stride": True}, "strided"),
    ],
)
def test_edges(shape, strides, options, kind):
    assert classify(numbers(shape), numbers(strides), **options).kind == kind


def test_a_symbol_is_not_mistaken_for_its_value():
    assert classify([2, 4], [4, 1]).kind == "dense"
    assert classify(numbers(["m", 4]), [4, 1]).kind == "strided"


def test_accepted_layouts_keep_their_promises_when_listed():
    kinds = set()
    for shape, strides in product(product((1, 2, 3), repeat=3), product((0, 1, 2, 3, 6), repeat=3)):
        found = classify(shape, strides, True, permuted=True, permuted_zero_stride=True)
        kinds.add(found.kind)
        if found.accepted:
            stored = [n if s else 1 for n, s in zip(shape, strides, strict=True)]
            offsets = {offset(at, strides) for at in product(*map(range, stored))}
            assert (len(offsets), max(offsets)) == (prod(stored), found.span - 1)
    assert len(kinds) == 4


def test_comparisons_have_three_values():
    m = Formula(Dynamic("m", VALUES))
    assert [decide(m + k, operator.gt, m) for k in (1, 0)] == [True, False]
    assert decide(m, operator.gt, 0) is None
    assert (m == 2, m != 2, m < 2, m >= 2) == (False,) * 4
    assert Dynamic(str((m + 1) * (m + 1)), VALUES) == 9


@pytest.mark.parametrize("factor", ["(a{0}+b{0}-1)", "(a+b+c+d+e+f-5)", "((a{0}+1)*(b{0}+c)-3)"])
def test_a_product_of_sums_is_never_expanded(factor):
    factors = [factor.format(k) for k in range(16)]
    values = dict.fromkeys(re.findall(r"[a-f]\d*", "".join(factors)), 1)
    size, mirrored = (Dynamic("*".join(order), values) for order in (factors, factors[::-1]))
    assert decide(Formula(size) + 1, operator.gt, mirrored) is True
    assert classify([size, size], [mirrored, 1]).dynamic
    assert len(str(Formula(size) * mirrored)) < 2000


def test_classifying_does_not_load_sympy():
    code = (
        "import sys; from strideproof.models.address.layout import classify;"
        "classify([2, 3], [3, 1]); sys.exit('sympy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
