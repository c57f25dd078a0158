import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import groupby, islice

import pytest

from strideproof.models.ir.case import MODELS
from strideproof.models.ir.casefile import from_document, to_document
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import BUILT_IN_OPS, INDEXED_OPS, OPS
from strideproof.ops import op
from strideproof.strategies import stream
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.strategies.draw import one_op
from strideproof.strategies.features import features
from strideproof.strategies.stream import Source
from strideproof.strategies.traits import layout_of
from strideproof.verify import oracle
from strideproof.verify.check import judge
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.domains import DOMAINS


def first(source, count, start=0):
    return list(islice(stream.cases(source, start), count))


def digests(source, number=0):
    return [case.digest().hex() for case in islice(stream.batch(source, number), 20)]


@pytest.mark.parametrize("engine", ["hypothesis", "random"])
def test_a_batch_depends_on_its_seed_and_number_alone(engine):
    source = Source(5, engine=engine)
    before = digests(source, 3)
    assert digests(source, 2) != before != digests(replace(source, seed=6), 3)
    assert digests(source, 3) == before


def test_another_process_draws_the_same_cases():
    script = (
        "from itertools import islice; from strideproof.strategies.stream import *\n"
        "for case in islice(batch(Source(5, audience='models'), 0), 20): print(case.digest().hex())"
    )
    env = os.environ | {"PYTHONHASHSEED": "77"}
    output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert output.split() == digests(Source(5, audience="models"))


@pytest.mark.parametrize("audience", ["op", "graphs", "models"])
@pytest.mark.parametrize("name", DOMAINS)
def test_cases_are_valid_and_inside_the_domain(name, audience):
    domain = DOMAINS[name]
    for case in first(
        Source(1, domain, audience, engine="random"), 200 if audience == "op" else 50
    ):
        assert domain.objection(case) is None
        oracle.evaluate(case)  # raises on an index out of range


@pytest.mark.parametrize("op", BUILT_IN_OPS)
def test_every_op_is_drawn_and_survives_its_file(op):
    for seed in range(12 if op in INDEXED_OPS else 3):
        case = one_op.single(Seeded(seed), EVERYTHING, op)
        assert case.only_node.op == op
        assert to_document(from_document(to_document(case))) == to_document(case)
        oracle.evaluate(case)


def test_a_round_without_floats_skips_the_ops_that_need_them():
    domain = Domain(ops=("exp", "abs"), dtypes=("int8", "float32"), max_elements=8)
    cases = first(Source(0, domain, "graphs", engine="random"), 200)
    assert {case.nodes[0].op for case in cases} == {"exp", "abs"}


def test_nearly_every_element_can_be_compared():
    stores = Domain(ops=("scatter_elements", "index_put", "segment_sum"), dtypes=("float16",))
    answers = [
        oracle.evaluate(case)["y"] for case in first(Source(2, stores, engine="random"), 200)
    ]
    assert sum(one.uncompared / max(1, one.value.size) for one in answers) < 0.02 * len(answers)


def test_a_compiler_gets_many_inputs_of_each_structure():
    def structure(case):
        return repr((case.nodes, [(t.dtype, layout_of(t)) for t in case.inputs.values()]))

    cases = stream.batch(Source(3, audience="graphs", fills=8), 0)
    runs = [[case.digest() for case in run] for _, run in groupby(cases, structure)]
    assert {len(run) for run in runs} == {8}
    assert sum(len(set(run)) for run in runs) > 7 * len(runs)


def test_steering_favours_the_tags_that_it_weighs():
    def seen(steering):
        source = Source(4, Domain(max_elements=64), steering=steering, engine="random")
        return Counter(tag for case in first(source, 500) for tag in features(case))

    rare = ("dtype:uint16", "dtype:uint32", "dtype:bool", "dtype:int16")
    dtypes = {f"dtype:{dtype}": 0.5 for dtype in EVERYTHING.dtypes} | dict.fromkeys(rare, 4.0)
    plain, steered = seen({}), seen({"op:take": 4.0, **dtypes})
    assert steered["op:take"] > 2 * plain["op:take"]
    assert sum(steered[tag] for tag in rare) > 1.5 * sum(plain[tag] for tag in rare)


def test_each_model_compares_a_third_of_its_cases():
    cases = first(Source(0, Domain(max_elements=256), "models", engine="random"), 150)
    verdicts = judge(cases, [open_target(TargetSpec(name)) for name in MODELS])
    compared = Counter(r.target for v in verdicts for r in v.results if r.status == "pass")
    assert min(compared[name] for name in MODELS) >= len(cases) / 3


def test_now_and_then_an_axis_is_longer_than_float32_counts():
    domain = Domain(ops=("take",), ranks=(1,), min_size=1)
    *_, far = stream.batch(Source(0, domain, engine="random"), 32)
    assert far.inputs["x"].shape[0] > 2**24 > far.inputs["index"].size
    assert domain.admits(far)


def test_an_empty_domain_is_an_error_that_names_the_field():
    with pytest.raises(InputError, match="ranks: has none from 2 to 2"):
        first(Source(0, Domain(ops=("paged_gather",), ranks=(1,))), 1)


def test_a_size_on_several_axes_keeps_its_tensor_within_the_limit(monkeypatch):
    monkeypatch.setitem(OPS, "cube_of", None)

    @op(x="n m n n", returns="n m n n")
    def cube_of(x):
        return x

    domain = Domain(ops=("cube_of",), graphs=False, max_elements=1 << 18)
    drawn = islice(stream.cases(stream.Source(1, domain, engine="random"), start=6), 300)
    assert 1 << 14 < max(case.inputs["x"].size for case in drawn) <= 1 << 18
