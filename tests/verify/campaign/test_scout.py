"""The search on a tiling alone, against one that is written in Python."""

from collections import defaultdict
from dataclasses import replace
from math import prod

import pytest

from strideproof.models.ir.outcome import Declined, Run
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify import oracle
from strideproof.verify.campaign.plan.edges import at_the_ends
from strideproof.verify.campaign.plan.scout import Scout
from strideproof.verify.huge.growth import unrehearsed, ways
from strideproof.verify.targets.conditions import planned_way
from strideproof.verify.targets.folder_options import Binding, FolderOptions
from strideproof.verify.targets.reach import sign_of

UB_BYTES = 1 << 17
CHIP = FolderOptions(cores=48, ub_bytes=UB_BYTES, least_ub_bytes=UB_BYTES)
ROWS = Domain(ops=("take",), graphs=False, dtypes=("float32",), ranks=(2,), fixed={"axis": 0})


def extents(case):
    x, index = case.inputs.values()
    return index.size, x.shape[1], x.shape[0]


def depth(case):
    """How many of three nested tests it passes, and what those that ran compared."""
    compared = []
    for place, (had, least) in enumerate(zip(extents(case), (300, 700, 90), strict=True)):
        compared.append((place, had, least))
        if had <= least:
            return place, compared
    return 3, compared


def tiling(cases):
    runs = []
    for case in cases:
        passed, compared = depth(case)
        suspect = [-1] * (extents(case)[:2] == (1, 1))
        reached = frozenset(["key:1", *(f"line:t.cpp:{line}" for line in range(passed + 1))])
        runs.append(Run(Declined(""), reached=reached, compared=compared, signs=[1, *suspect]))
    return runs


@pytest.fixture(scope="module", params=[1, 2, 3])
def cases(request):
    return list(Scout(tiling, ROWS, CHIP).cases(Seeded(request.param), [], ROWS))


def test_a_path_behind_several_thresholds_is_reached(cases):
    assert max(depth(case)[0] for case in cases) == 3


def test_a_suspect_plan_comes_first(cases):
    assert extents(cases[0])[:2] == (1, 1)


def test_some_case_gives_each_core_more_than_its_ub_holds(cases):
    assert any(
        case.machine.cores <= 2
        and depth(case)[0] < 2
        and 4 * max(prod(one.shape) for one in case.types.values()) > case.machine.cores * UB_BYTES
        for case in cases
    )


def test_a_dear_case_has_no_axis_of_size_1_that_its_path_can_do_without():
    def two_tests(cases):
        for case, run in zip(cases, tiling(cases), strict=True):
            deep = depth(case)[0] >= 2
            reached = frozenset(["line:t.cpp:9"] * deep)
            yield Run(run.result, reached=reached, compared=run.compared[:2], signs=[1])

    for seed in range(4):
        scout = Scout(lambda cases: list(two_tests(cases)), ROWS, CHIP)
        first = next(scout.cases(Seeded(seed), [], ROWS))
        assert depth(first)[0] >= 2 and extents(first)[2] > 1


def window(cases):
    """Key 2 is for rows of 37 to 1,234 elements. Nothing that it reports says so."""
    keys = (f"key:{1 + (37 <= extents(case)[1] <= 1234)}" for case in cases)
    return [Run(Declined(""), reached=frozenset([key]), signs=[1]) for key in keys]


def test_both_edges_of_a_key_run_with_indices_at_both_ends():
    scout, on_edges = Scout(window, ROWS, CHIP), defaultdict(list)
    for case in (one for turn in range(3) for one in scout.cases(Seeded(turn), [], ROWS)):
        _, length, rows = extents(case)
        places = set(case.inputs["index"].view().flat)
        on_edges[length].append(rows - 1 in places and (0 in places or len(places) == 1))
    assert all(any(on_edges[length]) for length in (37, 1234))


@pytest.mark.parametrize("op", ["gather_nd", "index_put", "paged_scatter", "segment_sum"])
def test_an_index_stays_valid_at_the_ends(op):
    domain = Domain(ops=(op,), graphs=False, duplicate_indices=False, layouts=("contiguous",))
    drawn = [one_op.single(Seeded(seed), domain, op, 64) for seed in range(25)]
    moved = [at_the_ends(domain, case) for case in drawn]
    assert any(a.digest() != b.digest() for a, b in zip(drawn, moved, strict=True))
    assert all(domain.admits(case) and oracle.evaluate(case) for case in moved)


def test_a_key_that_the_kernel_has_not_run_comes_first_until_it_has():
    scout = Scout(window, ROWS, CHIP)
    for turn, (known, first) in enumerate([("key:1", "key:2"), ("line:t.cpp:1", "key:2")]):
        scout.learn([known])
        assert window([next(scout.cases(Seeded(turn), [], ROWS))])[0].reached == {first}


def test_a_view_or_an_empty_tensor_runs_only_for_a_path_that_needs_one():
    def key(case):
        x = case.inputs["x"]
        return "key:0" if not x.size else "key:1" if x.is_row_major else "key:2"

    def by_layout(cases):
        return [Run(Declined(""), reached=frozenset([key(case)]), signs=[1]) for case in cases]

    scout = Scout(by_layout, ROWS, CHIP)
    cases = [case for turn in range(3) for case in scout.cases(Seeded(turn), [], ROWS)]
    assert set(map(key, cases)) == {"key:0", "key:1", "key:2"}
    assert all(one.inputs["index"].is_row_major for one in cases if key(one) == "key:1")


def first_cases(path_of, domain, chip=CHIP, grows=False, count=24):
    """`path_of` gives a case's key, and the number in the one field of its plan."""

    def run(case):
        key, mode = path_of(case)
        reached = frozenset([f"key:{key}", f"line:t.cpp:{mode}"])
        return Run(Declined(""), reached=reached, signs=[sign_of(0, 1, mode)])

    scout = Scout(lambda cases: list(map(run, cases)), domain, chip, grows)
    return list(scout.cases(Seeded(1), [], domain))[:count]


def by_width(case):
    """The key has the dtype, and says whether the result needs 64-bit offsets."""
    planned = (unrehearsed(case, way) for way in ways(case) if way.label == planned_way(case))
    growth = next(filter(None, planned), None)
    is_wide = growth is not None and prod(growth.blocks[case.outputs[0]].shape) > 1 << 31
    return (case.inputs["x"].dtype, is_wide), 0


TYPED = replace(ROWS, dtypes=("float32", "int8", "float16"), layouts=("contiguous",))


def test_each_key_for_huge_tensors_gets_a_case_that_is_to_grow_so():
    keys = {by_width(case)[0] for case in first_cases(by_width, TYPED, grows=True)}
    assert keys == {(dtype, is_wide) for dtype in TYPED.dtypes for is_wide in (False, True)}


def test_none_is_to_grow_if_the_sizes_are_bounded():
    cases = first_cases(by_width, replace(TYPED, max_elements=4096), grows=True, count=None)
    assert cases and not any(map(planned_way, cases))


def test_each_setting_of_a_switch_runs_with_each_dtype():
    def by_length(case):
        return 1, 1 + min(3, extents(case)[0] // 40)

    domain = replace(TYPED, index_dtypes=("int32",))
    seen = {(by_length(case), case.inputs["x"].dtype) for case in first_cases(by_length, domain)}
    assert len(seen) == 4 * 3


def test_a_scalar_and_negative_indices_run_where_the_binding_passes_them_on():
    def by_form(case):
        _, index, source = (case.inputs[name] for name in case.nodes[0].args)
        return (source.is_one_value, bool((index.view() < 0).any())), 0

    values = (("updates", "single(source)"), ("signed", "np.any(index<0)"))
    chip = replace(CHIP, bindings=(Binding("index_reduce", values),))
    domain = replace(ROWS, ops=("index_reduce",), layouts=("contiguous",), max_elements=4096)
    assert len({by_form(case) for case in first_cases(by_form, domain, chip, count=4)}) == 4
