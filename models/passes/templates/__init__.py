"""Fusing a graph around one gather: each candidate's legality rules, rewrites and plan.

A plan is plain data. Making one allocates no tensor, so it works on a case of any size.
"""

from collections.abc import Callable
from functools import partial

from strideproof.models.ir.case import Case
from strideproof.models.passes.templates import simd, simt, sk
from strideproof.models.passes.templates.graph import GATHER, GatherGraph, match
from strideproof.models.passes.templates.simd import SimdPlan
from strideproof.models.passes.templates.simt import SimtPlan
from strideproof.models.passes.templates.sk import SkPlan
from strideproof.models.passes.templates.tail import TailReduce, find_reduce

__all__ = ["CANDIDATES", "Plan", "SimdPlan", "SimtPlan", "SkPlan", "applies", "plan", "tags"]

Plan = SimdPlan | SimtPlan | SkPlan

CANDIDATES: dict[str, Callable[[GatherGraph, TailReduce | None, frozenset[str]], Plan]] = {
    "simd": simd.plan,
    "simd_gather_api": partial(simd.plan, gather_api=True),
    "simt": simt.plan,
    "sk": sk.plan,
}


def applies(case: Case) -> bool:
    """Whether the case is for the templates at all. They may still decline it."""
    return case.alignment is None and any(node.op == GATHER for node in case.nodes)


def plan(case: Case, candidate: str, faults: frozenset[str] = frozenset()) -> Plan:
    """One candidate's plan. Raises `Declined` with the rule that the case breaks."""
    graph = match(case)
    return CANDIDATES[candidate](graph, find_reduce(graph, faults), faults)


def tags(made: Plan, candidate: str) -> set[str]:
    """What a plan reaches, as coverage tags."""
    graph = made.graph
    shared = {
        f"template:{candidate}",
        f"template_x:{made.x.layout.kind}",
        f"template_index:{made.index.layout.kind}",
        f"template_sizes:{'symbolic' if made.index.layout.dynamic else 'constant'}",
        f"template_sinks:{'yes' if len(graph.types) > len(graph.case.types) else 'no'}",
    }
    return shared | made.split.tags | made.tags
