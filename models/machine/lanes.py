"""Who makes each access of a lockstep step."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from strideproof.models.ir.dtypes import Array

THREAD_BITS = 11  # a block has at most 2048 threads


@dataclass(slots=True, eq=False)  # never changed; freezing it would slow every tiny case
class Lanes:
    """Core and thread numbers, each an integer or an array that broadcasts with the addresses.

    Without `thread` the core itself acts: its DMA, vector or scalar unit. A core's own accesses
    are in program order, among themselves and with those of its threads.

    `tile` picks one of a core's private copies of a local buffer (see `Device.ub`).
    """

    core: Array | int
    thread: Array | int | None = None
    tile: Array | None = None
    agent: Array = field(init=False)  # one number for each distinct (core, thread)

    def __post_init__(self) -> None:
        agent = self.core << THREAD_BITS
        self.agent = np.asarray(agent if self.thread is None else agent + self.thread, np.int32)
        if self.tile is not None:
            self.agent = spread(self.agent, np.broadcast(self.agent, self.tile).shape)

    @property
    def threaded(self) -> bool:
        return self.thread is not None

    def where(self, mask: Array) -> "Lanes":
        """The lanes that the mask keeps, flattened like `addresses[mask]`."""
        thread = None if self.thread is None else keep(self.thread, mask)
        tile = None if self.tile is None else keep(self.tile, mask)
        return Lanes(keep(self.core, mask), thread, tile)

    def each(self) -> "Lanes":
        """The same lanes with a new last axis, for several accesses by each."""
        thread = None if self.thread is None else np.asarray(self.thread)[..., None]
        tile = None if self.tile is None else np.asarray(self.tile)[..., None]
        return Lanes(np.asarray(self.core)[..., None], thread, tile)

    def describe(self, shape: tuple[int, ...], at: int) -> str:
        """The lane at this flat position of a step of this shape."""
        agent = spread(self.agent, np.broadcast_shapes(shape, self.agent.shape))
        return describe_agent(int(agent.flat[at]), self.thread is not None)


class LazyThreads(Lanes):
    """The threads of a step in runs, one for each element, worked out only if someone asks."""

    __slots__ = ("_make",)

    def __init__(self, make: Callable[[], Lanes]) -> None:
        self._make, self.tile = make, None

    @property
    def threaded(self) -> bool:
        return True

    def __getattr__(self, name: str) -> object:
        made = self._make()
        self.core, self.thread, self.agent = made.core, made.thread, made.agent
        return getattr(made, name)


def describe_agent(agent: int, threaded: bool) -> str:
    core, thread = divmod(agent, 1 << THREAD_BITS)
    return f"core {core} thread {thread}" if threaded else f"core {core}"


def spread(values: Array | int, shape: tuple[int, ...]) -> Array:
    """`values` broadcast to `shape`. NumPy's own call costs more than a small step's work."""
    array = np.asarray(values)
    if array.shape == shape:
        return array
    wide = np.empty(shape, array.dtype)
    wide[...] = array
    return wide


def keep(values: Array | int, mask: Array) -> Array:
    kept: Array = spread(values, mask.shape)[mask]
    return kept
