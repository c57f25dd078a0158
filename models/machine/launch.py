"""Thread loops as lockstep steps: each step gives the lanes that are active and their items.

When iterations are independent, several of them share a step, so that a machine with few threads
costs no Python loop per element. A loop that reads what its earlier iterations wrote is `serial`.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from strideproof.models.address.domain import cdiv
from strideproof.models.address.tiling import chunk_bounds, chunk_item, grid_item, next_item
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Finding
from strideproof.models.machine.lanes import Lanes, LazyThreads, keep, spread
from strideproof.models.machine.runs import STEP_ELEMS, Runs

STEP_LANES = 1 << 15  # keeps a step's temporaries in cache

Step = tuple[Lanes, Array]


def blocks(
    cores: int, threads: int, steps: int, serial: bool = False
) -> Iterator[tuple[Array, Array, Array]]:
    """Every (core, thread, loop step), in batches of three arrays that broadcast together."""
    cores_at_once = cores if serial else max(1, STEP_LANES // threads)
    steps_at_once = 1 if serial else max(1, STEP_LANES // (cores * threads))
    thread = np.arange(threads)
    for first_step in range(0, steps, steps_at_once):
        step = np.arange(first_step, min(steps, first_step + steps_at_once))[:, None, None]
        for first in range(0, cores, cores_at_once):
            yield np.arange(first, min(cores, first + cores_at_once))[:, None], thread, step


def active(core: Array, thread: Array, item: Array, running: Array) -> Step:
    """The lanes whose loop condition holds."""
    if np.count_nonzero(running) == running.size:
        return Lanes(core, thread), spread(item, running.shape)
    return Lanes(core, thread).where(running), keep(item, running)


def grid_loop(
    items: int, cores: int, threads: int, serial: bool = False, bits: int = 64
) -> Iterator[Step]:
    """Thread `t` of core `c` starts at `c * threads + t` and advances by the whole grid.

    `bits` is the width of its counter.
    """
    if not items:
        return
    _check_counter(items, cores * threads, bits)
    busy_cores, steps = min(cores, cdiv(items, threads)), cdiv(items, cores * threads)
    for core, thread, step in blocks(busy_cores, min(threads, items), steps, serial):
        item = grid_item(core, thread, step, cores, threads)
        yield active(core, thread, item, item < items)


def grid_runs(
    items: int, length: int, cores: int, threads: int, bits: int = 64, item_elems: int = 1
) -> Iterator[tuple[Lanes, Runs]]:
    """`grid_loop` in runs of items, each within one row of `length`, with a lane an element."""
    _check_counter(items, cores * threads, bits)

    def each_element(runs: Runs) -> Lanes:
        return grid_lanes(runs.listed().repeat(item_elems, -1), cores, threads)

    at_once = max(1, STEP_ELEMS // item_elems)
    step = max(1, at_once // length) * length
    for start in range(0, items, step):
        rows = np.arange(start, min(items, start + step), length)[:, None]
        for skip in range(0, length, at_once):
            runs = Runs(rows + skip, min(at_once, length - skip))
            yield LazyThreads(partial(each_element, runs)), runs


def grid_lanes(item: Array, cores: int, threads: int) -> Lanes:
    """Who takes these items in a grid-stride loop."""
    return Lanes(item // threads % cores, item % threads)


def _check_counter(items: int, stride: int, bits: int) -> None:
    if next_item(items - 1, stride, bits) < items:
        raise Finding("hang", f"the {bits}-bit loop counter wraps before it passes the end", "loop")


def chunk_loop(items: int, per_core: int, threads: int) -> Iterator[Step]:
    """Each core has a run of `per_core` items, which its threads take in turn."""
    if not items:
        return
    cores, steps = cdiv(items, per_core), cdiv(per_core, threads)
    for core, thread, step in blocks(cores, min(threads, per_core), steps):
        item = chunk_item(core, thread, step, per_core, threads)
        yield active(core, thread, item, item < chunk_bounds(core, per_core, items)[1])
