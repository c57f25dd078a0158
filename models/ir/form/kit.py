"""What a reference that asks for `ref` works with. The oracle supplies it.

Data then comes as `Values`, which carry their error bounds through every step, so the comparison
is as tight as for a built-in op. Indices, lengths and masks come as plain arrays.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.tensor import Shape


class Values(Protocol):
    """Data that can be indexed and reshaped as an array is."""

    @property
    def shape(self) -> Shape: ...

    @property
    def ndim(self) -> int: ...

    @property
    def dtype(self) -> str: ...

    def __getitem__(self, key: Any) -> "Values": ...

    def reshape(self, *shape: int) -> "Values": ...


class Kit(Protocol):
    def store(
        self, x: Any, key: Any, values: Any, combine: str = "none", include_self: bool = True
    ) -> Values:
        """A copy of x after `x[key] = values`, where any of the stores that collide may stay.

        `combine` may be add, mul, max, min or mean instead, in any order. Without `include_self`,
        a place that is named drops its old value.
        """

    def full(self, shape: Sequence[int], value: float, dtype: str) -> Values: ...

    def move(self, how: Callable[..., Array], *operands: Any) -> Values:
        """The result of any NumPy function that only rearranges elements."""

    def apply(self, op: str, *operands: Any, **attrs: Any) -> Values:
        """An elementwise op or a reduction of the case format, such as `mul` or `cast`."""

    def values(self, x: Any) -> Array:
        """The numbers themselves, floats as float64, for an op that compares them."""

    def slices(self, axis: int | Sequence[int], index: Array | Sequence[Array]) -> Any:
        """The key that has the index on this axis, or one on each of these, and `:` before."""

    def elements(self, axis: int, index: Array) -> Any:
        """The key that has the index on this axis, and elsewhere each element's own position."""

    def runs(self, lengths: Array) -> tuple[Array, Array]:
        """For runs of these lengths laid end to end: each item's run, and its place in the run."""
