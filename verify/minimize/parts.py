"""A dump in parts. Running a case takes several times its size, and a part that fails will do."""

from collections.abc import Iterator
from math import prod

import numpy as np

from strideproof.models.ir.binary import MOST_LISTED_ELEMS
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.verify.minimize import axes

PART_ELEMS = 1 << 22
_PORTABLE_ELEMS = 1 << 17
# Of each byte that goes into a run and comes out of it, about so many copies exist at once.
_INPUT_COPIES, _RESULT_COPIES = 3, 12
_ROOM_BYTES = 512 << 20


def too_large_to_start_with(case: Case) -> bool:
    """Only a case with binary tensors counts: the size of a fill is its author's choice."""
    held = [one.source for one in case.inputs.values() if isinstance(one.source, np.ndarray)]
    results = (case.types[out] for node in case.nodes for out in node.outs)
    cost = _INPUT_COPIES * sum(one.nbytes for one in held)
    cost += _RESULT_COPIES * sum(prod(shape) * itemsize(dtype) for dtype, shape in results)
    return cost > _ROOM_BYTES and any(one.size > MOST_LISTED_ELEMS for one in held)


def portable(case: Case) -> Case:
    """The case, or one part if its data is too long to be sent to workers again and again."""
    listed = sum(
        one.source.size for one in case.inputs.values() if isinstance(one.source, np.ndarray)
    )
    return next(parts(case, _PORTABLE_ELEMS), case) if listed > 2 * _PORTABLE_ELEMS else case


def parts(case: Case, most_elems: int = PART_ELEMS) -> Iterator[Case]:
    """The case cut along the axes that make it large. Indices are moved into each part."""
    if case.elements <= most_elems:
        yield case
        return
    largest = max(case.types, key=lambda name: prod(case.types[name].shape))
    group = next((one for one in axes.groups(case) if largest in dict(one)), frozenset())
    length = axes.length(case, group) if group else 0
    count = min(length, -(-case.elements // most_elems))
    for at in range(count):
        keep = np.arange(length * at // count, length * (at + 1) // count)
        try:
            part = axes.select(case, group, keep)
        except (CaseError, BrokenReference):
            continue
        if part is not None and part.elements < case.elements:
            yield from parts(part, 2 * most_elems)
