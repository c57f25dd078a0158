"""What the kernels get for `np`. The result of a function that is not listed is not followed."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from strideproof.models.address import domain
from strideproof.verify.proofs.lockstep.arrays import (
    LaneArray,
    common_shape,
    lifted,
    mapped,
    masked,
)


class _Unfollowed:
    """Any function or ufunc. Through `at` it changes its first operand."""

    def __init__(self, formula: Any = None) -> None:
        self._formula = formula

    def __call__(self, *args: Any, **_: Any) -> LaneArray:
        if self._formula:
            return mapped(self._formula, *args)
        return LaneArray(dtype=lifted(args[0]).dtype)

    def at(self, target: LaneArray, *_: Any) -> None:
        target.element = None

    def accumulate(self, *_: Any) -> LaneArray:
        return LaneArray()


class NumpyStandIn:
    minimum, maximum = _Unfollowed(domain.minimum), _Unfollowed(domain.maximum)
    where = _Unfollowed(domain.select)
    ndarray, array = LaneArray, staticmethod(np.array)

    def __getattr__(self, name: str) -> Any:
        real = getattr(np, name)
        return real if not callable(real) or isinstance(real, type) else _Unfollowed()

    def arange(self, *ends: int) -> LaneArray:
        run = range(*ends)
        return LaneArray((len(run),), lambda _, at: (run.start + at[0].value * run.step, True))

    def indices(self, shape: Sequence[int], sparse: bool) -> list[LaneArray]:
        rank = len(shape)
        return [self.arange(n).reshape(n, *[1] * (rank - 1 - d)) for d, n in enumerate(shape)]

    def zeros(self, shape: Any, dtype: Any = float) -> LaneArray:
        sizes = shape if isinstance(shape, tuple | list) else (shape,)
        return LaneArray(sizes, lambda *_: (0, True), dtype)

    empty = zeros

    def asarray(self, values: Any, dtype: Any = None) -> LaneArray:
        return lifted(values) if dtype is None else lifted(values).astype(dtype)

    def broadcast(self, *values: Any) -> Any:
        return SimpleNamespace(shape=common_shape(*map(lifted, values)))

    def broadcast_to(self, values: Any, shape: Sequence[int]) -> LaneArray:
        return lifted(values).spread(shape)

    def clip(self, values: Any, low: int, high: int) -> LaneArray:
        return self.minimum(self.maximum(values, low), high)

    def divmod(self, values: Any, divisor: int) -> tuple[Any, Any]:
        return values // divisor, values % divisor

    def frexp(self, values: LaneArray) -> tuple[LaneArray, LaneArray]:
        return LaneArray(dtype=values.dtype), LaneArray()

    def count_nonzero(self, mask: LaneArray) -> int:
        """A kernel asks this only to spare a mask that keeps every lane."""
        return -1

    def nonzero(self, mask: LaneArray) -> list[LaneArray]:
        return [masked(axis, mask).reshape(-1) for axis in self.indices(mask.shape, True)]

    def searchsorted(self, keys: LaneArray, wanted: LaneArray, side: str) -> LaneArray:
        return LaneArray(wanted.shape, lambda r, _: (r.any("place", 0, keys.size), True))

    def argsort(self, keys: LaneArray, **_: Any) -> LaneArray:
        if keys.element is None:
            return LaneArray()
        return LaneArray(keys.shape, lambda r, _: (r.any("place", 0, keys.size - 1), True))
