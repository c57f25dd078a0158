"""The three templates against the oracle, with their switches off and on."""

from collections import Counter
from dataclasses import replace
from importlib.resources import files
from math import prod

import numpy as np
import pytest

from strideproof.models.address import indirect_simd, indirect_simt
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels.indirect import KERNELS, SWITCHES
from strideproof.strategies.aimed.gather_graphs import gather_graph
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.verify.check import judge
from strideproof.verify.compare import Tolerance
from strideproof.verify.minimize import Budget, minimize
from support.cases import graph, index, model, node, run_on, tensor, view
from support.tangles import tangle
from support.triggers import TRIGGERS, gather, total

TEMPLATES = ("simd", "simt", "sk")


class Template:
    """One template alone, without the other kernels of its model."""

    def __init__(self, name, *faults):
        self.name, self.faults = name, frozenset(faults)
        (self.kernel,) = (kernel for kernel in KERNELS if kernel.target == name)

    def run(self, cases):
        return (self.kernel.run(case, self.faults) for case in cases)


def results_of(cases):
    verdicts = judge(cases, [Template(name) for name in TEMPLATES])
    return [result for verdict in verdicts for result in verdict.results]


def filled(dtype, shape, low=-4, high=4):
    return Tensor.filled(dtype, shape, Fill(7, low, high))


def seed_case(name):
    return read_case(files("strideproof.corpus") / "seed" / f"{name}.json")


@pytest.fixture(scope="module")
def campaign():
    return results_of([gather_graph(Seeded(i), Domain()) for i in range(600)])


def test_generated_graphs_pass_and_each_template_compares_most(campaign):
    assert [(r.target, r.message) for r in campaign if r.status == "fail"] == []
    passes = Counter(result.target for result in campaign if result.status == "pass")
    assert min(passes[name] for name in TEMPLATES) >= 0.7 * 600


def test_every_kernel_policy_and_layout_kind_is_reached(campaign):
    reached = {name: set() for name in TEMPLATES}
    for result in campaign:
        if result.status == "pass":
            reached[result.target] |= set(result.reached)
    shared = {
        "template_x": ("dense", "zero_stride_compact", "strided"),
        "template_index": ("dense", "zero_stride_compact", "strided"),
        "template_sizes": ("constant", "symbolic"),
        "template_cores": ("one", "several"),
        "template_rows": ("one", "several", "tail"),
    }
    own = {
        "simd": {
            "simd_kernel": ("dense", "gather_api", "strided"),
            "simd_mode": ("direct", "coordinates", "reuse", "power_of_two", "generic"),
            "simd_repack": ("yes", "no"),
            "template_sinks": ("yes", "no"),
        },
        "simt": {
            "simt_policy": indirect_simt.POLICIES,
            "simt_offset_bits": (32, 64),
            "template_sinks": ("yes", "no"),
        },
        "sk": {},
    }
    for name in TEMPLATES:
        wanted = {f"{key}:{one}" for key, many in (shared | own[name]).items() for one in many}
        assert wanted - reached[name] == set(), name
    assert any("unsupported" in (result.reason or "") for result in campaign)


def test_whatever_is_accepted_of_a_tangled_graph_is_right():
    results = results_of([tangle(Seeded(i)) for i in range(400)])
    assert [(r.target, r.message) for r in results if r.status == "fail"] == []
    passes = Counter(result.target for result in results if result.status == "pass")
    assert min(passes[name] for name in TEMPLATES) > 60


@pytest.mark.parametrize(
    "switch", [s for s in SWITCHES if s.found_by != "prove"], ids=lambda switch: switch.code
)
def test_a_switch_breaks_its_trigger(switch):
    case = TRIGGERS[switch.name]
    off, on = (
        judge([case], [Template(switch.target, *faults)])[0].results[0].status
        for faults in ((), (switch.name,))
    )
    refused = switch.code in ("F3", "F6")  # the repair is to decline
    assert (off, on) == (
        "declined" if refused else "pass",
        "fail" if switch.found_by else "declined",
    )


@pytest.mark.parametrize(
    ("name", "target", "output", "wrong"),
    [
        ("simd_no_repack", "simd", "y", [15, 9]),
        ("simt_one_index_offset", "simt", "g", [[1, 2], [5, 6]]),
    ],
)
def test_a_switch_gives_the_wrong_values_that_upstream_would(name, target, output, wrong):
    (runs,) = Template(target, name).run([TRIGGERS[name]])
    assert runs[0].result[output].tolist() == wrong


@pytest.mark.parametrize("name", TEMPLATES)
def test_no_template_wraps_a_raw_negative_index(name):
    (verdict,) = judge([TRIGGERS["raw_negative_index"]], [Template(name, "raw_negative_index")])
    assert verdict.results[0].kind == "out_of_bounds"


def test_the_unrepacked_regression_graph_minimizes_to_small_tensors():
    case = seed_case("graph_hint_simd_repro")
    small = minimize(case, model("simd", "F1"), Tolerance(), Budget()).case
    assert max(prod(one.shape) for one in small.types.values()) <= 16


def test_a_dead_branch_of_a_real_fan_out_is_seen():
    assert run_on(seed_case("fanout_direct_stores_simt"), "simt", "L1").kind == "unwritten"


def test_a_wrong_repack_is_caught_by_the_poison_in_the_padding(monkeypatch):
    monkeypatch.setattr(indirect_simd, "repack_slot", lambda lane, sizes, strides: lane)
    result = run_on(TRIGGERS["simd_no_repack"], "simd")
    assert (result.kind, result.site) == ("uninitialized", "gather result")


def test_a_16_bit_window_is_visited_in_pieces():
    picks = index([0, 65535, 65536, 69999, -1, 3])
    case = graph({"x": filled("float16", (70_000,)), "i": picks}, gather())
    (runs,) = Template("simd").run([case])
    assert runs[0].result["g"].tolist() == case.inputs["x"].view()[picks.view()].tolist()
    assert "128 KiB" in runs[1].result.reason


@pytest.mark.parametrize("name", ["simd", "sk"])
@pytest.mark.parametrize(("length", "status"), [(65_536, "pass"), (65_537, "declined")])
def test_no_library_gather_goes_past_its_reach(name, length, status):
    repeated = view([length - 1], (2,), (0,), 0, "int64")
    case = graph({"x": filled("float16", (length,)), "i": repeated}, gather())
    assert judge([case], [Template(name)])[0].results[0].status == status


@pytest.mark.parametrize("cores", [1, 7])
def test_more_rows_than_one_step_holds(cores):
    inputs = {"x": filled("int32", (20_001, 3)), "i": filled("int32", (20_001, 2), -3, 3)}
    case = graph(inputs, gather(1), total(), machine=Machine(cores=cores))
    assert [result.status for result in results_of([case])] == ["pass"] * 3


def test_moved_values_keep_their_bits():
    x = tensor([-0.0, np.nan, np.inf, 1e-45])
    case = graph({"x": x, "i": index([3, 0, 2, 1])}, gather())
    for name in TEMPLATES:
        (runs,) = Template(name).run([case])
        assert runs[0].result["g"].tobytes() == x.view()[[3, 0, 2, 1]].tobytes()


def test_a_site_does_not_depend_on_the_names_in_the_case():
    case = TRIGGERS["simt_side_load_at_output"]
    inputs = {name.replace("bias", "b"): one for name, one in case.inputs.items()}
    renamed = replace(case, inputs=inputs, nodes=(gather(), node("add", "g b", "y")))
    first, second = (run_on(one, "simt", "L2") for one in (case, renamed))
    assert first.signature == second.signature
    assert "bias[2]" in first.message
