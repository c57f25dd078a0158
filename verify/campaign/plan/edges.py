"""The least and the greatest size at which a tiling still takes a path.

Buffers fill and offsets overflow at just those sizes, and on the first and last place of an axis.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import integer_range
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.ops import indexed_op
from strideproof.strategies import thresholds
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.verify.campaign.plan.probes import Probe
from strideproof.verify.targets.folder_options import FolderOptions

# It yields each case to try, is sent what the tiling did, and returns the probe at the edge.
Search = Generator[Case, Probe, Probe | None]

_STRIDE = 8


def edge(
    domain: Domain, chip: FolderOptions, start: Probe, path: Hashable, name: str, upward: bool
) -> Search:
    """Moves the size `name` alone. None where the domain ends before the path does."""
    best, inside, outside = start, thresholds.free_sizes(start.case)[name], None
    while outside is None or abs(outside - inside) > 1:
        if outside is not None:
            size = (inside + outside) // 2
        elif upward or inside > domain.min_size:
            size = inside * _STRIDE if upward else max(domain.min_size, inside // _STRIDE)
        else:
            return best
        try:
            case = thresholds.resized(Seeded(0), domain, start.case, {name: size})
        except (CaseError, BrokenReference):
            if upward and size < 2 * inside:
                return None
            outside = size
            continue
        probe = yield start.form.given(case, chip)
        if path in probe.paths:
            best, inside = probe, size
        else:
            outside = size
    return best


def side_by_side(
    searches: Iterable[Search], ask: Callable[[Sequence[Case]], Sequence[Probe]]
) -> list[Probe]:
    """The edges. Each batch has one step of every search."""
    found: list[Probe] = []
    waiting: dict[Search, Probe | None] = dict.fromkeys(searches)
    while waiting:
        asked = {}
        for search, answer in waiting.items():
            try:
                asked[search] = next(search) if answer is None else search.send(answer)
            except StopIteration as end:
                found += filter(None, [end.value])
        waiting = dict(zip(asked, ask(list(asked.values())), strict=True))
    return found


def at_the_ends(domain: Domain, case: Case) -> Case:
    """Each index with its least entry moved to its axis's first place, and its greatest to the
    last. That keeps it sorted or unique. One that is neither also ends on the last place."""
    (node,) = case.nodes
    op, axes, inputs = indexed_op(node.op), case.axes(node), dict(case.inputs)
    if op.valid or op.sized_by_values or op.partly_used:
        return case
    if any(getattr(one.operand, "apart", None) for one in axes.arguments):
        return case
    for name, argument in zip(node.args, axes.arguments, strict=True):
        tensor, index = inputs[name], argument.operand
        if not (isinstance(index, Index) and tensor.size and tensor.is_row_major):
            continue
        is_free = domain.duplicate_indices and not index.constrained
        limits, storage = axes.limits(argument), tensor.storage().copy()
        if node.args.count(name) > 1 or (index.wraps and not is_free and storage.min() < 0):
            continue
        columns = tensor.view_of(storage).reshape(-1, len(limits)).T
        for column, limit in zip(columns, limits, strict=True):
            last = min(limit - 1, integer_range(tensor.dtype)[1])
            with suppress(ValueError):  # it has only padding
                places = column[(column >= 0) & (column <= last)]
                least, greatest = column == places.min(), column == places.max()
                column[least], column[greatest] = 0, last
                column[-1] = last if is_free else column[-1]
        inputs[name] = replace(tensor, source=np.asarray(storage))
    return case.with_values(inputs)
