"""The graph generators stay in their domain, reach every op, and keep results comparable."""

from contextlib import suppress

import pytest

from strideproof.models.ir.ops import BUILT_IN_OPS, INDEXED_OPS
from strideproof.strategies.aimed.gather_graphs import gather_graph, general_graph
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.verify import oracle

BOTH = pytest.mark.parametrize("generator", [gather_graph, general_graph])
DOMAINS = [
    Domain(),
    Domain(max_elements=24),
    Domain(dtypes=("uint8", "int64", "bool"), index_dtypes=("int8", "uint8"), ranks=(1, 2)),
    Domain(dtypes=("float16",), layouts=("contiguous",), min_size=2, max_size=9),
    Domain(layouts=("gapped",), negative_axes=False, partial_index=False, special_values=False),
    Domain(negative_indices=False, duplicate_indices=False),
]


def draws(generator, domain, count):
    for seed in range(count):
        with suppress(EmptyDomain):
            yield generator(Seeded(seed), domain)


@BOTH
@pytest.mark.parametrize("domain", DOMAINS)
def test_cases_lie_in_the_domain_with_indices_in_range(generator, domain):
    cases = list(draws(generator, domain, 100))
    assert len(cases) >= 85
    for case in cases:
        assert domain.objection(case) is None
        oracle.evaluate(case)


@BOTH
def test_a_domain_without_graphs_is_refused(generator):
    with pytest.raises(EmptyDomain, match="graphs"):
        generator(Seeded(0), Domain(graphs=False))


def test_general_graphs_use_every_op():
    cases = draws(general_graph, Domain(ops=INDEXED_OPS), 1000)
    assert {node.op for case in cases for node in case.nodes} == set(BUILT_IN_OPS)


@BOTH
def test_cases_with_an_uncompared_element_are_rare(generator):
    expected = [oracle.evaluate(case).values() for case in draws(generator, Domain(), 300)]
    assert sum(any(one.uncompared for one in outputs) for outputs in expected) <= 3


def test_some_gather_graphs_have_symbolic_sizes():
    assert 15 <= sum(bool(case.symbols) for case in draws(gather_graph, Domain(), 200)) <= 60
