"""What the host does to an operand that the tile kernels cannot take as it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels.protocol import Notes
from strideproof.models.kernels.staging import packed_copy
from strideproof.models.kernels.tile.views import View, as_view
from strideproof.models.machine import Device

WORD = "uint32"


@dataclass(frozen=True, slots=True)
class TileHost:
    """Each step goes into the plan. A copy keeps its operand's name, so a bug has one site."""

    device: Device
    notes: Notes

    def did(self, tag: str, text: str) -> None:
        self.notes.reached.add(f"tile_host:{tag}")
        self.notes.plan.append(f"host: {text}")

    def data(self, role: str, tensor: Tensor, shape: Sequence[int] | None = None) -> View:
        """The tensor, reshaped if `shape` is given. A 64-bit element becomes two words."""
        wide = itemsize(tensor.dtype) == 8
        if not wide and shape is None and (view := as_view(self.device, role, tensor)):
            return view
        shape = tensor.shape if shape is None else shape
        buffer = self.device.input(role, tensor)
        if not wide and tensor.is_row_major:
            return View.packed(buffer, shape)
        copy = packed_copy(self.device, role, buffer, tensor.shape, tensor.strides)
        if not wide:
            self.did("copy", f"{role} is no box of a row-major tensor, so it is copied")
            return View.packed(copy, shape, fresh=True)
        self.did("words", f"{role} is copied, and each {tensor.dtype} moves as two 32-bit words")
        return View.packed(copy.view(WORD), (*shape[:-1], shape[-1] * 2), fresh=True)

    def indices(
        self,
        role: str,
        tensor: Tensor,
        dtypes: Sequence[str],
        shape: Sequence[int] | None = None,
        rewrite: Callable[[Array, Array], Array] | None = None,
    ) -> View:
        """The tensor in one of `dtypes`. `rewrite` maps (values, positions) to new values."""
        fits = tensor.dtype in dtypes and rewrite is None
        if fits and shape is None and (view := as_view(self.device, role, tensor)):
            return view
        shape = tensor.shape if shape is None else shape
        buffer = self.device.input(role, tensor)
        if fits and tensor.is_row_major:
            return View.packed(buffer, shape)
        dtype = tensor.dtype if fits else dtypes[-1]
        self.did("index", f"{role} is copied to packed {dtype}")
        copy = packed_copy(self.device, role, buffer, tensor.shape, tensor.strides, dtype, rewrite)
        return View.packed(copy, shape)
