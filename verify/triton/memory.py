"""The storages that a call's kernels can reach, and which of their elements are defined."""

import ctypes
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Conflict, Kind
from strideproof.verify import source_lines
from strideproof.verify.triton.ir import SourceLine
from strideproof.verify.triton.values import POISON_BYTE, TAINT

# A pointer is its storage's number times this, plus its distance in bytes from that storage's
# start. So it keeps its tensor through any arithmetic, select or loop.
SPACING = 1 << 48


class KernelFault(Exception):
    """A finding, at a line of a kernel or of its wrapper."""

    def __init__(
        self, kind: Kind, message: str, line: SourceLine, conflict: Conflict | None = None
    ) -> None:
        super().__init__(message)
        self.conflict = conflict
        self.kind: Kind = kind
        self.message, self.line = message, line


def named(line: SourceLine) -> str:
    return source_lines.label(Path(line.file).name, line.number, line.file)


@dataclass(slots=True)
class Taint:
    """Why some value is undefined. `stored` says who first put such a value in memory."""

    kind: Kind
    reason: str
    line: SourceLine
    stored: str = ""
    conflict: Conflict | None = None


class TensorStorage:
    """One storage. Its maps have an entry for each `unit` bytes.

    `inside` marks an input's own elements, if the storage has others. `taint` is None while all is
    defined. It is `partial` once a launch that skipped programs has stored to it.
    """

    def __init__(self, number: int, tensor: Any) -> None:
        self.number, self.storage = number, tensor.untyped_storage()
        self.unit: int = tensor.element_size()
        self.name = ""
        self.is_input, self.writable, self.partial = False, True, False
        self.inside: Array | None = None
        self.taint: Array | None = None
        self.last_store: SourceLine | None = None
        self.address, self.size_bytes = self.storage.data_ptr(), self.storage.nbytes()
        self._typed: dict[np.dtype[Any], Array] = {}

    def elements(self, dtype: np.dtype[Any]) -> Array:
        if dtype not in self._typed:
            raw = (ctypes.c_char * self.size_bytes).from_address(self.address or 1)
            self._typed[dtype] = np.frombuffer(raw, dtype, self.size_bytes // dtype.itemsize)
        return self._typed[dtype]

    def refine(self, size: int) -> None:
        """Make the maps fine enough for elements of this size."""
        if size < self.unit:
            times, self.unit = self.unit // size, size
            self.inside = None if self.inside is None else self.inside.repeat(times)
            self.taint = None if self.taint is None else self.taint.repeat(times)

    def taints(self) -> Array:
        if self.taint is None:
            self.taint = np.zeros(self.size_bytes // self.unit, TAINT)
        return self.taint

    def under(self, entries: Array, tensor: Any) -> Array:
        """The entries of a map in the tensor's shape, with a last axis for each element's units."""
        units, step = tensor.element_size() // self.unit, entries.itemsize
        if not tensor.numel():
            return np.zeros((*tensor.shape, units), entries.dtype)
        strides = [*(stride * units * step for stride in tensor.stride()), step]
        offset = tensor.storage_offset() * units * step
        return np.ndarray((*tensor.shape, units), entries.dtype, entries, offset, strides)


class CallMemory:
    """All that one call of a wrapper has shown us. It keeps each storage alive."""

    def __init__(self) -> None:
        self.allocations: list[TensorStorage] = []
        self.taints: list[Taint] = []
        self._by_storage: dict[int, TensorStorage] = {}
        self._numbers: dict[Hashable, int] = {}

    def known(self, tensor: Any) -> TensorStorage | None:
        storage = tensor.untyped_storage()
        found = self._by_storage.get(storage._cdata)
        if found is None or found.size_bytes != storage.nbytes():  # it was resized
            return None
        found.refine(tensor.element_size())
        return found

    def allocation(self, tensor: Any) -> TensorStorage:
        found = self.known(tensor)
        if found is None:
            found = TensorStorage(len(self.allocations) + 1, tensor)
            self.allocations.append(found)
            self._by_storage[found.storage._cdata] = found
        return found

    def add_input(self, tensor: Any, name: str, writable: bool, huge: bool = False) -> None:
        one = self.allocation(tensor)
        one.name, one.is_input, one.writable = name, True, writable
        if not huge and (not tensor.is_contiguous() or tensor.numel() * one.unit != one.size_bytes):
            one.inside = np.zeros(one.size_bytes // one.unit, np.bool_)
            one.under(one.inside, tensor)[...] = True

    def add_empty(self, tensor: Any, line: SourceLine) -> None:
        one = self.allocation(tensor)
        real = tensor.is_floating_point() or tensor.is_complex()
        byte = 0xFF if real else 1 if str(tensor.dtype) == "torch.bool" else POISON_BYTE
        one.elements(np.dtype(np.uint8))[:] = byte
        one.taints()[:] = self.taint("unwritten", f"allocated at {named(line)}", line, one.number)

    def taint(
        self,
        kind: Kind,
        reason: str,
        line: SourceLine,
        key: Hashable = None,
        conflict: Conflict | None = None,
    ) -> int:
        """The number for this kind of reason at this line."""
        key = (kind, line, key)
        if key not in self._numbers and len(self.taints) < np.iinfo(TAINT).max:
            self.taints.append(Taint(kind, reason, line, conflict=conflict))
            self._numbers[key] = len(self.taints)
        return self._numbers.get(key, len(self.taints))

    def taint_of(self, tensor: Any) -> Array | None:
        """For each element, as a view that may be changed."""
        one = self.known(tensor)
        return None if one is None or one.taint is None else one.under(one.taint, tensor)

    def pointer(self, tensor: Any) -> int:
        one = self.allocation(tensor)
        return int(one.number * SPACING + tensor.storage_offset() * tensor.element_size())

    def addresses(self, pointers: Array) -> Array:
        starts = np.array([0, *(one.address for one in self.allocations)])
        numbers = (pointers + SPACING // 2) // SPACING
        return np.asarray(pointers - numbers * SPACING + starts.take(numbers, mode="clip"))

    def pointers(self, addresses: Array) -> Array:
        """An address belongs to the storage that holds it or ends at it. Others belong to none."""
        made = addresses.copy()
        for edge in (1, 0):
            for one in self.allocations:
                distance = addresses - one.address
                held = (distance >= 0) & (distance < one.size_bytes + edge) & bool(one.address)
                made[held] = one.number * SPACING + distance[held]
        return made

    def check_defined(self, tensor: Any, what: str, kinds: tuple[Kind, ...] | None = None) -> None:
        """Raises if an element is undefined, for a reason of one of these kinds."""
        entries = self.taint_of(tensor)
        if entries is None or not entries.any():
            return
        for number in np.unique(entries[entries != 0]).tolist():
            taint = self.taints[number - 1]
            if kinds is not None and taint.kind not in kinds:
                continue
            places = np.argwhere((entries == number).any(-1))
            where = f"{what} at {places[0].tolist()}"
            if taint.kind != "unwritten":
                message = f"{where} is undefined: {taint.reason}{taint.stored}"
                raise KernelFault(taint.kind, message, taint.line, taint.conflict)
            (source,) = (key[2] for key, n in self._numbers.items() if n == number)  # type: ignore[index]
            store = self.allocations[source - 1].last_store
            message = (
                f"{where} was never written, like {len(places)} of its {tensor.numel()} elements; "
                f"{taint.reason}" + (f", and stored to at {named(store)}" if store else "")
            )
            raise KernelFault("unwritten", message, store or taint.line)
