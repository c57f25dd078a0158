"""Cases on the layouts where a slightly wrong rule first fails, as the solver finds them.

Such a layout overlaps by one element, has a gap of one, or has an axis of size 1 with an odd
stride. A kernel that only reads it must still get it right.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from strideproof.models.address.layout import span
from strideproof.models.ir.case import Case
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.proofs.engine import prove, prove_twin
from strideproof.verify.proofs.library import builtin_theorems

_MAX_SPAN = 1 << 16


@cache
def boundary_layouts() -> dict[tuple[tuple[int, ...], tuple[int, ...]], str]:
    """Shapes and strides, each with the false claim or broken twin that it refutes."""
    found = {}
    for name, theorem in builtin_theorems().items():
        if name.startswith("layout-") and (theorem.expected == "refuted" or "whole" in name):
            twins = [prove_twin(theorem, twin) for twin in theorem.twins]
            for outcome in twins or [prove(theorem)]:
                example = outcome.counterexample or {}
                if example and span(example["shape"], example["strides"]) <= _MAX_SPAN:
                    found[tuple(example["shape"]), tuple(example["strides"])] = outcome.name
    return found


def _gather(shape: Sequence[int], strides: Sequence[int], axis: int, title: str) -> Case:
    """Every element of x is read once, in reverse along the axis."""
    storage = np.arange(1, span(shape, strides) + 1, dtype=np.float32)
    index = shape[axis] - 1 - np.indices(tuple(shape), np.int64)[axis]
    x = Tensor("float32", tuple(shape), tuple(strides), 0, storage)
    inputs = {"x": x, "index": Tensor.dense(index)}
    return Case.single("gather_elements", inputs, {"axis": axis}, title=title)


def boundary_cases() -> Iterator[Case]:
    """A float32 `gather_elements` with an int64 index, along each axis of each such layout."""
    for (shape, strides), name in boundary_layouts().items():
        for axis in range(len(shape)):
            yield _gather(shape, strides, axis, f"The layout that refutes {name}, axis {axis}")
