"""The three IndirectLoad templates, which fuse a graph around one `gather_elements`."""

from collections.abc import Mapping, Sequence
from functools import partial

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Finding, Run
from strideproof.models.kernels.indirect import simd, simt, sk
from strideproof.models.kernels.indirect.common import Launch
from strideproof.models.kernels.indirect.switches import SWITCHES
from strideproof.models.kernels.protocol import Faults, ModelKernel, Notes, attempt
from strideproof.models.passes import templates

__all__ = ["KERNELS", "SWITCHES"]

_CANDIDATES = {"simd": ("simd", "simd_gather_api"), "simt": ("simt",), "sk": ("sk",)}


def _run_candidate(case: Case, candidate: str, faults: Faults, notes: Notes) -> Mapping[str, Array]:
    plan = templates.plan(case, candidate, faults)
    notes.plan += plan.describe()
    notes.reached |= templates.tags(plan, candidate)
    launch = Launch(plan)
    try:
        if isinstance(plan, templates.SimdPlan):
            simd.run(launch, plan)
        elif isinstance(plan, templates.SimtPlan):
            simt.run(launch, plan)
        else:
            sk.run(launch, plan)
        return launch.results()
    except Finding as finding:
        raise launch.by_role(finding) from None


def _run(target: str, case: Case, faults: Faults) -> Sequence[Run]:
    return [
        attempt(f"{candidate} template", partial(_run_candidate, case, candidate, faults))
        for candidate in _CANDIDATES[target]
    ]


KERNELS = tuple(
    ModelKernel(f"{target} template", target, templates.applies, partial(_run, target))
    for target in _CANDIDATES
)
