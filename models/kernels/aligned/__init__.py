"""A fused kernel with no gather, laid out by the alignment pass. It runs under `simd`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.outcome import Declined, Run
from strideproof.models.ir.settings import ALIGNMENT_STRATEGIES
from strideproof.models.kernels.aligned.routines import execute
from strideproof.models.kernels.aligned.switches import SWITCHES
from strideproof.models.kernels.protocol import Faults, ModelKernel, Notes, attempt
from strideproof.models.passes.alignment import Aligned, Lowering, Rules, align, violations

__all__ = ["KERNELS", "SWITCHES"]


def _wants(case: Case) -> bool:
    return all(node.family != "indexed" for node in case.nodes)


def _run(case: Case, faults: Faults) -> Sequence[Run]:
    """A case that names no strategy runs under both."""
    types = {name: case.types[name] for name in case.outputs}
    if all(0 in shape for _, shape in types.values()):
        empty = {name: np.empty(shape, DTYPES[dtype]) for name, (dtype, shape) in types.items()}
        return [Run(empty, "alignment/empty", ["the results are empty, so nothing is launched"])]
    lowered = Lowering(case, case.alignment.vectorized if case.alignment else None)
    if any(0 in vertex.shape for vertex in lowered.graph.vertices):
        raise Declined("an empty tensor in a fused graph")
    return [
        attempt(f"alignment/{strategy}", partial(_body, lowered, strategy, Rules.under(faults)))
        for strategy in ([case.alignment.strategy] if case.alignment else ALIGNMENT_STRATEGIES)
    ]


def _body(lowered: Lowering, strategy: str, rules: Rules, notes: Notes) -> Mapping[str, Array]:
    result = align(lowered.graph, strategy, rules)
    notes.plan += (
        f"host: {name} has a negative stride, so it is copied" for name in lowered.copied
    )
    notes.plan += _plan(result, rules)
    notes.reached.update(_reached(result))
    for finding in violations(result):
        raise finding
    return execute(lowered, result)


def _plan(result: Aligned, rules: Rules) -> Iterator[str]:
    whose = "repaired" if rules.repaired else "upstream's"
    yield f"{result.strategy} strategy, {whose} rules, blocks of {result.width_bytes} bytes"
    for vertex in result.graph.tensors:
        placed = result.placed[vertex.name]
        slab = placed.layout.slab_axes
        how = f"{slab} axes padded as one" if slab else placed.layout.state.name.lower()
        yield (
            f"{vertex.name} = {vertex.op}({', '.join(vertex.inputs)}): {list(vertex.sizes)} "
            f"{how}, UB strides {list(placed.strides)}"
        )


def _reached(result: Aligned) -> Iterator[str]:
    yield f"align_width:{result.width_bytes}"
    for vertex in result.graph.tensors:
        layout = result.placed[vertex.name].layout
        yield f"align_node:{result.strategy}/{vertex.op}"
        yield f"align_state:{result.strategy}/{'slab' if layout.slab_axes else layout.state.value}"


KERNELS = (ModelKernel("alignment", "simd", _wants, _run),)
