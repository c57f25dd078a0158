"""Runs of consecutive addresses, which a buffer checks and moves whole.

A step given as runs means exactly the step that lists every address. Buffers take the short way
only where it shows that nothing is wrong, and else list the addresses to say what is.
"""

from dataclasses import dataclass

import numpy as np

from strideproof.models.ir.dtypes import Array

STEP_ELEMS = 1 << 19  # of a step in runs
LEAST_RUN_ELEMS = 8
LEAST_STEP_ELEMS = 1024


def pays(length: int, elems: int) -> bool:
    """Whether runs of this length, so many elements in all, are quicker than their addresses."""
    return length >= LEAST_RUN_ELEMS and elems >= LEAST_STEP_ELEMS


@dataclass(slots=True, eq=False)  # never changed
class Runs:
    """Like `first`, with each entry of its last axis replaced by `length` addresses from there.

    It can be added to and multiplied, so address formulas run on it as they do on lanes.
    """

    first: Array
    length: int

    __array_ufunc__ = None  # an array on the left leaves the sum to this class

    @classmethod
    def among(cls, addresses: Array) -> "Runs | Array":
        """One run, if that is what these addresses are."""
        if addresses.ndim == 1 and addresses.size and (np.diff(addresses) == 1).all():
            return cls(addresses[:1], addresses.size)
        return addresses

    def __add__(self, other: Array | int) -> "Runs | Array":
        if isinstance(other, np.ndarray) and other.shape[-1:] not in ((), (1,)):
            return np.asarray(self.listed() + other)
        return Runs(self.first + other, self.length)

    __radd__ = __add__

    def __mul__(self, factor: Array | int) -> "Runs | Array":
        if isinstance(factor, int) and factor == 1:
            return self
        return np.asarray(self.listed() * factor)

    def listed(self) -> Array:
        every = self.first[..., None] + np.arange(self.length)
        return np.asarray(every.reshape(*self.first.shape[:-1], -1))

    def read(self, flat: Array) -> Array:
        return np.ascontiguousarray(self._windows(flat)[self.first]).view(flat.dtype)

    def write(self, flat: Array, values: Array) -> None:
        """`values` broadcast to the addresses, and have a last axis of one run or of all."""
        windows = self._windows(flat)
        windows[self.first] = np.ascontiguousarray(values).view(windows.dtype)

    def fill(self, flat: Array, value: np.generic) -> None:
        """Runs that ascend and leave no gap are filled as one."""
        first = self.first.reshape(-1)
        steps = first[1:] - first[:-1]
        if steps.min(initial=0) == 0 and steps.max(initial=0) <= self.length:
            flat[first[0] : first[-1] + self.length] = value
        else:
            self.write(flat, np.full(self.length, value))

    def _windows(self, flat: Array) -> Array:
        """The run from each element on, as one item."""
        item = np.dtype((np.void, self.length * flat.itemsize))
        count = flat.size - self.length + 1
        return np.ndarray((count,), item, flat.view(np.uint8).data, strides=(flat.itemsize,))


Address = Array | int | Runs
