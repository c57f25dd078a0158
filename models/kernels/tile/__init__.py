"""PyPTO's tile gathers, which serve `take` and `paged_gather` under `simd`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.outcome import Run
from strideproof.models.kernels.protocol import Faults, ModelKernel, Notes, attempt
from strideproof.models.kernels.tile import paged, take
from strideproof.models.kernels.tile.switches import SWITCHES

__all__ = ["KERNELS", "PAGES", "ROWS", "SWITCHES", "VARIANTS"]

ROWS, PAGES = "take", "paged_gather"  # the ops that they serve

_Body = Callable[[Case, Node, str, Faults, Notes], Mapping[str, Array]]
_BODIES: dict[str, dict[str, _Body]] = {
    ROWS: {"tile_gather": take.run},
    PAGES: {"paged_ub": paged.into_ub, "paged_l1": paged.into_l1},
}
_PATHS = ("layout", "legacy")
VARIANTS = tuple(f"{name}/{path}" for op in _BODIES.values() for name in op for path in _PATHS)


def _wants(case: Case) -> bool:
    return case.only_node is not None and case.nodes[0].op in _BODIES


def _run(case: Case, faults: Faults) -> Sequence[Run]:
    (node,) = case.nodes
    dtype, shape = case.types[node.out]
    if 0 in shape:
        plan = ["the result is empty, so nothing is launched"]
        return [Run({node.out: np.empty(shape, DTYPES[dtype])}, "tile/empty", plan)]
    return [
        attempt(f"{name}/{path}", partial(body, case, node, path, faults))
        for name, body in _BODIES[node.op].items()
        for path in _PATHS
    ]


KERNELS = (ModelKernel("tile", "simd", _wants, _run),)
