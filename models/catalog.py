"""Which kernels serve `simd`, `simt` and `sk`, and the table of fault switches."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import REALS
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.models.kernels import aligned, indirect, simt, tile
from strideproof.models.kernels.protocol import Faults, ModelKernel, Switch

_FAMILIES = (indirect, simt, tile, aligned)
KERNELS: tuple[ModelKernel, ...] = tuple(k for family in _FAMILIES for k in family.KERNELS)
SWITCHES: tuple[Switch, ...] = tuple(s for family in _FAMILIES for s in family.SWITCHES)


def find_switch(word: str) -> Switch:
    """A switch by its name or its code, in any letter case."""
    for switch in SWITCHES:
        if word.lower() in (switch.name, switch.code.lower()):
            return switch
    fix = suggest(word, [switch.name for switch in SWITCHES])
    fix = fix if fix.endswith("?") else "`strideproof faults` lists them"
    raise InputError(f"unknown fault {word!r}; {fix}")


def resolve_faults(words: Iterable[str]) -> Faults:
    return frozenset(find_switch(word).name for word in words)


@cache
def _kernels_of(model: str) -> tuple[ModelKernel, ...]:
    return tuple(kernel for kernel in KERNELS if kernel.target == model)


def run_model(model: str, case: Case, faults: Faults = frozenset()) -> list[Run]:
    """Every variant of every kernel of the model that wants the case."""
    runs: list[Run] = []
    for dtype, _ in case.types.values():
        if dtype not in REALS:
            return [Run(Declined(f"no kernel for {dtype}"))]
    for kernel in _kernels_of(model):
        if kernel.wants(case):
            try:
                with np.errstate(all="ignore"):
                    runs += kernel.run(case, faults)
            except (Finding, Declined) as stop:
                runs.append(Run(stop.with_traceback(None), kernel.name))
    if runs:
        return runs
    node = case.only_node
    return [Run(Declined(f"no kernel for {node.op if node else 'this kind of graph'}"))]
