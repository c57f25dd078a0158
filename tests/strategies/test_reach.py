"""What a few seconds of a campaign reach. Each trigger is a way in which kernels change path."""

from functools import cache
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np
import pytest

from strideproof.models.ir.dtypes import integer_range
from strideproof.strategies import stream
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.strategies.features import features, universe
from strideproof.strategies.traits import has_specials, layout_kinds


def drawn(domain, count, start=0):
    return list(islice(stream.cases(stream.Source(0, domain, engine="random"), start), count))


class Gather(NamedTuple):
    x: object
    index: object
    outer: int
    n: int
    count: int
    inner: int

    @property
    def steps(self):
        small = 8 < self.index.size < 1000
        return np.diff(self.index.view().astype(int).ravel()) if small else np.array([9, -9])


@cache
def gathers():
    found = []
    for case in drawn(Domain(ops=("gather_elements",)), 3000):
        x, index = case.inputs.values()
        axis = case.nodes[0].attrs["axis"] % len(x.shape)
        outer, inner = prod(index.shape[:axis]), prod(index.shape[axis + 1 :])
        found.append(Gather(x, index, outer, x.shape[axis], index.shape[axis], inner))
    return found


TRIGGERS = {
    "whole tiles": lambda g: g.inner > 0 and g.inner % 512 == 0,
    "a tail of one": lambda g: g.count > 128 and g.count % 128 == 1,
    "one short of a tile": lambda g: g.count % 64 == 63,
    "many long rows": lambda g: g.outer > 40 and g.count > 64,
    "an axis past 16 bits": lambda g: g.n > 1 << 16,
    "a count past 16 bits": lambda g: g.index.size > 1 << 16,
    "an axis past the index dtype": lambda g: g.n > integer_range(g.index.dtype)[1],
    "an offset past the index dtype": lambda g: g.n <= integer_range(g.index.dtype)[1] < g.x.size,
    "a high rank with no axis of 1": lambda g: len(g.x.shape) > 5 and min(g.x.shape) > 1,
    "an empty index": lambda g: g.x.size > 0 == g.index.size,
    "an empty axis": lambda g: g.n == 0,
    "one element": lambda g: g.x.size == 1 < g.index.size,
    "as many indices as places": lambda g: g.n == g.count > 16,
    "a misaligned packed x": lambda g: layout_kinds(g.x) == {"offset"} and g.x.offset % 2,
    "only the index strided": lambda g: g.x.is_row_major and not g.index.is_row_major,
    "an expanded index": lambda g: g.inner > 8 and g.index.strides == (1, 0),
    "a wide gap": lambda g: g.x.storage_elems > 30 * g.x.size,
    "a stride on an axis of 1": lambda g: g.x.shape[:1] == (1,) and g.x.strides[0] == 0,
    "consecutive indices": lambda g: (g.steps == 1).all(),
    "sorted runs": lambda g: (g.steps >= 0).all() and g.steps.any() and not g.steps.all(),
    "constant but for one": lambda g: np.count_nonzero(g.steps) == 1,
    "the first place from the end": lambda g: (
        0 < g.index.size < 99 and g.n > 8 and -g.n in g.index.view().ravel().tolist()
    ),
    "NaN or infinity": lambda g: g.x.size < 99 and has_specials(g.x),
    "integers past 2^53": lambda g: (
        g.x.dtype == "int64" and 0 < g.x.size < 99 and g.x.view().max() > 2**53
    ),
}


@pytest.mark.parametrize("name", TRIGGERS)
def test_the_trigger_is_reached(name):
    assert any(map(TRIGGERS[name], gathers()))


def test_large_cases_neither_starve_small_ones_nor_vanish():
    sizes = sorted(gather.x.size + gather.index.size for gather in gathers())
    assert sizes[len(sizes) // 2] < 2000
    assert sizes[-1] > 500_000


def test_sizes_gather_around_the_kernels_own_tile():
    def hits(**own):
        cases = drawn(Domain(ops=("take",), layouts=("contiguous",), **own), 500, start=1)
        sizes = [size for case in cases for one in case.inputs.values() for size in one.shape]
        return sum(size > 2 and (size + 1) % 333 <= 2 for size in sizes)

    assert hits(tiles=(333,)) > 5 * max(1, hits())


@pytest.mark.parametrize(
    "domain", [EVERYTHING, Domain(ops=("paged_gather",), min_size=1, max_elements=200)]
)
def test_the_tags_reached_are_the_universe(domain):
    reached = frozenset().union(*map(features, drawn(domain, 2400)))
    assert reached == set(universe(domain))


def test_indexed_axes_are_often_parted_by_a_slice():
    def is_parted(case):
        axes = [axis % len(case.inputs["x"].shape) for axis in case.nodes[0].attrs["axes"]]
        return max(axes) - min(axes) >= len(axes)

    assert sum(map(is_parted, drawn(Domain(ops=("index",), graphs=False), 1500))) > 65


def test_a_maximum_often_meets_nan():
    cases = drawn(Domain(dtypes=["float32"], graphs=False).around("index_reduce"), 1000)
    ordered = [one for one in cases if one.nodes[0].attrs["reduce"] in ("max", "min")]
    with_nan = [any(np.isnan(t.view()).any() for t in one.inputs.values()) for one in ordered]
    assert np.mean(with_nan) > 0.12
