"""`prove --case`."""

from collections import Counter
from importlib.resources import files

import pytest

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.aimed.gather_graphs import gather_graph
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.verify.proofs.engine import prove
from strideproof.verify.proofs.theorems.case_bounds import case_theorems
from support.cli import cli

CORPUS = files("strideproof.corpus")


def statuses(ran):
    return {result["name"]: result["status"] for result in ran.json["results"]}


def test_the_plans_of_generated_graphs_are_in_bounds():
    proved = Counter()
    for seed in range(25):
        for theorem in case_theorems(gather_graph(Seeded(seed), Domain()))[0]:
            outcome = prove(theorem)
            assert outcome.status == "proved", (seed, outcome)
            proved[theorem.name] += 1
    assert min(proved[name] for name in ("simd", "simt", "sk")) >= 5


@pytest.mark.parametrize("fault", ["raw_negative_index", "simt_side_load_at_output"])
def test_a_fault_is_refuted_with_a_case_that_fails(fault, tmp_path):
    path = CORPUS / "faults" / f"{fault}.json"
    assert cli("prove", "--case", path).status == 0
    ran = cli("prove", "--case", path, "--fault", fault, "--out", tmp_path, "--json")
    saved = [result["case"] for result in ran.json["results"] if result["status"] == "refuted"]
    assert ran.status == 1
    assert saved
    for one in saved:
        assert (
            cli("check", one, "--target", read_case(one).finding.target, "--fault", fault).status
            == 1
        )


def test_three_billion_elements_are_not_allocated(tmp_path):
    inputs = {
        "x": Tensor.filled("float32", (1_100_000_000, 3), Fill(0, 0, 1)),
        "index": Tensor.filled("int32", (1_100_000_000, 3), Fill(0, 0, 3)),
    }
    path = tmp_path / "huge.json"
    write_case(Case.single("gather_elements", inputs, {"axis": 1}), path)
    ran = cli("prove", "--case", path, "--json")
    assert (ran.status, statuses(ran)["simt"]) == (0, "proved")
    ran = cli("prove", "--case", path, "--fault", "S1", "--json")
    assert (ran.status, statuses(ran)["simt"]) == (1, "refuted")


def test_a_case_that_no_template_takes_is_not_called_proved(tmp_path):
    path = tmp_path / "case.json"
    inputs = {name: Tensor.filled("int8", (2,), Fill(0, 0, 1)) for name in ("x", "index")}
    write_case(Case.single("gather_elements", inputs, {"axis": 0}), path)
    ran = cli("prove", "--case", path, "--json")
    assert (ran.status, ran.json["results"], len(ran.json["declined"])) == (3, [], 4)
    write_case(Case.single("take", inputs, {"axis": 0}), path)
    assert cli("prove", "--case", path).status == 2
