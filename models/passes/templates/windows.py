"""How one row of a tensor lies in UB."""

from dataclasses import dataclass

from strideproof.models.address.layout import scan, span
from strideproof.models.address.ub_strides import State, vector_strides
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape
from strideproof.models.machine import BLOCK_BYTES, block_bytes
from strideproof.models.passes.templates.operands import GatherOperand, planned


@dataclass(frozen=True, slots=True)
class Window:
    """The axes from the gather axis on. `shape` is what is stored: 1 along a broadcast axis."""

    dtype: str
    shape: Shape
    strides: Shape

    @classmethod
    def of(cls, dtype: str, sizes: Shape, gm_strides: Shape, aligned: bool = False) -> "Window":
        """Packed, or with its last axis padded to whole blocks."""
        shape = tuple(int(n) if stride else 1 for n, stride in zip(sizes, gm_strides, strict=True))
        state = State.ALIGNED if aligned else State.PACKED
        strides, _ = vector_strides(state, shape, gm_strides, BLOCK_BYTES // itemsize(dtype))
        return cls(dtype, shape, strides)

    @property
    def elems(self) -> int:
        """The physical size: padding after the last element does not count."""
        return int(span(self.shape, self.strides))

    @property
    def size_bytes(self) -> int:
        return block_bytes(self.elems * itemsize(self.dtype))


def check_library_reach(dtype: str, elems: int) -> None:
    """The library gather's byte offsets have 17 bits if its values have 16."""
    if itemsize(dtype) == 2 and 2 * elems > 1 << 17:
        raise Declined("the library gather reaches only 128 KiB of 16-bit values")


def is_gapped(operand: GatherOperand, axis: int) -> bool:
    """Whether an operand is `strided`, and not provably contiguous from the gather axis on."""
    if operand.layout.kind != "strided":
        return False
    numbers = planned(*operand.sizes[axis:], *operand.strides[axis:])
    half = len(numbers) // 2
    return bool(scan(numbers[:half], numbers[half:]).has_gap)
