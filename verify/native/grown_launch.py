"""A launch in a grown call: whole if it touches little of its huge tensors, and else in part."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.huge.grown_call import GrownCall, Stored
from strideproof.verify.native import abi
from strideproof.verify.native.arguments import LaunchBuffer

_WHOLE_S, _BRIEF_S, _THOROUGH_S = 0.5, 0.5, 2.5
_WHOLE_BUDGET, _PART_BUDGET = 1 << 16, 128
_OVER_BUDGET = "over the budget"  # as runtime/lazy.h has it
_LAZY_WORKSPACE_BYTES = 1 << 25
_MOST_VALUES = 1 << 15
_NOBODY = 2**64 - 1


class Share(NamedTuple):
    """How much of a launch runs: see `Request` in runtime/state.h."""

    budget: int = 0
    sampled: bool = False
    core: int = _NOBODY
    item: int = _NOBODY


WHOLE = Share()


def launch(
    call: GrownCall,
    buffers: Sequence[LaunchBuffer],
    cores: int,
    run: Callable[[float, Share], None],
) -> None:
    for buffer in buffers:
        if not buffer.address and buffer.nbytes > _LAZY_WORKSPACE_BYTES:
            buffer.flags |= abi.LAZY
        elif buffer.address and (buffer.nbytes, buffer.itemsize) in call.results:
            buffer.flags |= abi.RESULT
        if buffer.storage is not None and buffer.storage.huge:
            buffer.flags |= abi.SPARSE
    with call.unlimited():
        if not any(one.flags & abi.LAZY and one.flags & abi.MUST_WRITE for one in buffers):
            try:
                return run(_WHOLE_S, Share(_WHOLE_BUDGET))
            except CannotCheck as reason:  # it has changed nothing yet
                if _OVER_BUDGET not in str(reason):
                    raise
        if call.effort == "whole":
            raise CannotCheck("the launch cannot run whole")
        call.partial = True
        if call.effort == "thorough":
            core = cores - 1 if call.last else 0
            with suppress(CannotCheck):  # it takes too long, or needs what was left out
                run(_THOROUGH_S, Share(_PART_BUDGET, True, core, call.aim or _NOBODY))
                return _keep_stores(call, buffers)
        run(_BRIEF_S, Share(_PART_BUDGET, True))
        _keep_stores(call, buffers)


def _keep_stores(call: GrownCall, buffers: Sequence[LaunchBuffer]) -> None:
    """Notes them all, and makes those that are not zero in the array itself. A store that is not
    made must not be noted, since a briefer run may follow."""
    samples = abi.samples()
    for number, buffer in enumerate(buffers):
        own = samples[samples["buffer"] == number]
        if not own.size:
            continue
        offsets, counts = own["offset"].astype(np.int64), own["count"].astype(np.int64)
        first, sites = buffer.address + offsets, frozenset(np.unique(own["pc"]).tolist())
        valued = np.flatnonzero(own["value"])
        if counts[valued].sum() > _MOST_VALUES or not isinstance(buffer.array, np.ndarray):
            raise CannotCheck("the kernel fills a huge tensor")
        flat = buffer.array.view(np.ndarray).reshape(-1).view(f"u{buffer.itemsize}")
        for at in valued.tolist():
            start = offsets[at] // buffer.itemsize
            flat[start : start + counts[at]] = own["value"][at]
        call.stored.append(Stored(first, first + counts * buffer.itemsize, sites))
