"""The search on a tiling alone, against one that is written in Python."""

from math import prod

import pytest

from strideproof.models.ir.outcome import Declined, Run
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.verify.campaign.plan.scout import Scout
from strideproof.verify.targets.folder_options import FolderOptions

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
    return list(Scout(Seeded(request.param), ROWS, CHIP, frozenset()).cases(tiling, []))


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
        scout = Scout(Seeded(seed), ROWS, CHIP, frozenset())
        first = next(scout.cases(lambda cases: list(two_tests(cases)), []))
        assert depth(first)[0] >= 2 and extents(first)[2] > 1
