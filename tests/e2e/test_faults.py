"""Every switch of the table: the fuzzer finds it, and the corpus holds its repro."""

from itertools import islice

import pytest

from strideproof.models.catalog import SWITCHES
from strideproof.models.ir.casefile import read_case
from strideproof.strategies import stream
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.replay import shipped_corpus
from support.cases import run_on
from support.cli import cli

FUZZED = [switch for switch in SWITCHES if switch.found_by == "fuzz"]
# These skip a legality rule, so their repair is to refuse the graph.
REPAIRED_BY_DECLINING = {"stop_at_fork", "any_op_after_reduce"}
each_fuzzed = pytest.mark.parametrize("switch", FUZZED, ids=lambda switch: switch.name)


def test_the_table():
    listed = cli("faults", "--json").json["faults"]
    assert len(FUZZED) >= 18
    for key in ("name", "code"):
        assert len({fault[key].lower() for fault in listed}) == len(SWITCHES)
    assert all({"name", "target", "op", "found_by", "summary"} <= fault.keys() for fault in listed)


@each_fuzzed
def test_its_repro_fails_with_it_on_and_passes_with_it_off(switch):
    case = read_case(shipped_corpus() / "faults" / f"{switch.name}.json")
    assert run_on(case, switch.target, switch.name).kind == case.finding.kind
    repaired = "declined" if switch.name in REPAIRED_BY_DECLINING else "pass"
    assert run_on(case, switch.target).status == repaired


@each_fuzzed
@pytest.mark.slow
def test_the_generator_reaches_it(switch):
    domain = Domain(ops=(switch.op,), graphs=False) if switch.op else EVERYTHING
    cases = islice(stream.cases(stream.Source(1, domain, "models")), 4000)
    failing = next(c for c in cases if run_on(c, switch.target, switch.name).status == "fail")
    assert run_on(failing, switch.target).status != "fail"
