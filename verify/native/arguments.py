"""Turns the arguments of a launch into checked buffers and the words that the entry receives."""

import ctypes
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np

from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.huge.sparse import LARGE_ELEMS, Storage, storage_of
from strideproof.verify.native import abi
from strideproof.verify.native.arrays import POISON, ViewArgument, WorkspaceArgument, huge_elems

_WORD = 1 << 64
_NO_FILL = (0, 0, 0, 0, 0.0, 0.0)


@dataclass(slots=True)
class LaunchBuffer:
    """The kernel's pointer leads `origin_bytes` into it. `array` keeps the memory alive.

    `original` is a strided array of which `array` is the dense copy.
    """

    name: str
    address: int
    nbytes: int
    itemsize: int
    flags: int
    array: Array | bytearray | None = None
    origin_bytes: int = 0
    storage: Storage | None = None
    original: Array | None = None

    def pack(self) -> bytes:
        storage = self.storage
        fill = _NO_FILL if storage is None or storage.fill_with is None else self._fill(storage)
        return abi.ARGUMENT.pack(self.address, self.nbytes, self.itemsize, self.flags, *fill)

    def _fill(self, storage: Storage) -> tuple[float, ...]:
        assert storage.fill_with is not None
        fill, dtype = storage.fill_with
        if itemsize(dtype) != self.itemsize:
            raise CannotCheck("a filled sparse array is passed under another item size")
        position = (self.address - storage.ctypes.data) // self.itemsize
        counter = ((fill.seed << 32) + 1 + position) % _WORD
        if dtype in abi.FILL_KINDS:
            low = float(fill.low)
            return abi.FILL_KINDS[dtype], counter, 0, 0, low, float(fill.high) - low
        width = int(fill.high) - int(fill.low)
        return abi.INTEGER_FILL, counter, int(fill.low) % _WORD, width % _WORD, 0.0, 0.0


@dataclass(slots=True)
class Arguments:
    """`inputs` are arrays that no kernel may change. Outputs get `output_flags` as well."""

    runtime: abi.Runtime
    inputs: Sequence[Array]
    output_flags: int
    buffers: list[LaunchBuffer] = field(default_factory=list)
    words: list[bytes] = field(default_factory=list)

    def add(self, name: str, letter: str, value: object) -> None:
        """`letter` is the parameter's type: pointer, integer or float."""
        if letter == "p":
            self.words.append(abi.WORD.pack(self._pointer(name, value), 0.0))
        elif letter == "i" and isinstance(value, Integral | np.bool_):
            self.words.append(abi.WORD.pack(int(value) % _WORD, 0.0))
        elif letter == "f" and isinstance(value, Real | np.generic):
            self.words.append(abi.WORD.pack(0, float(value)))
        else:
            wanted = "an integer" if letter == "i" else "a number"
            raise InputError(f"{name} is given a {type(value).__name__}; pass {wanted}")

    def finish(self, packed: bytearray) -> None:
        """After a clean launch. The runtime has marked the buffers that were written."""
        for buffer, record in zip(self.buffers, abi.ARGUMENT.iter_unpack(packed), strict=True):
            if not record[3] & abi.WRITTEN:
                continue
            if buffer.original is not None:
                buffer.original[...] = buffer.array
            if buffer.storage is not None and buffer.storage.nbytes == buffer.nbytes:
                buffer.storage.undefined = False

    def _pointer(self, name: str, value: object) -> int:
        if isinstance(value, np.ndarray):
            return self._array(name, value, dense=True)
        if isinstance(value, bytes):
            return self._bytes(name, value)
        if isinstance(value, ViewArgument):
            return self._array(name, value.array, dense=False)
        if value is None:
            return 0
        if isinstance(value, WorkspaceArgument):
            flags = abi.UNDEFINED | abi.PLANNED * value.planned
            return self._place(LaunchBuffer(name, 0, value.bytes, 8, flags))
        if isinstance(value, bytearray):
            return self._array(name, np.frombuffer(value, np.uint8), dense=True)
        if isinstance(value, np.generic) and not isinstance(value, np.void):
            return self._array(name, np.array(value), dense=True)
        if isinstance(value, list | tuple):
            return self._bytes(name, self._table(name, value))
        try:
            return self._bytes(name, bytes(memoryview(value)))  # type: ignore[arg-type]
        except TypeError:
            raise InputError(
                f"{name} is a pointer, and is given a {type(value).__name__}; "
                "pass an array, bytes, a list of arrays, a workspace or None"
            ) from None

    def _bytes(self, name: str, raw: bytes) -> int:
        padded = bytearray(raw + bytes(-len(raw) % 8))  # struct.pack omits a C struct's padding
        # Nothing but zeros may well be a workspace.
        flags = abi.PARAMETERS | (abi.READ_ONLY if raw.strip(b"\0") else 0)
        address = _address_of(padded) if padded else 0
        return self._place(LaunchBuffer(name, address, len(padded), 1, flags, padded))

    def _table(self, name: str, tensors: Sequence[object]) -> bytes:
        """The layout that ListTensorDesc reads."""
        shapes: list[int] = []
        pointers = []
        for at, tensor in enumerate(tensors):
            array = tensor.array if isinstance(tensor, ViewArgument) else tensor
            if not isinstance(array, np.ndarray):
                raise InputError(f"{name}[{at}] is a {type(array).__name__}; list only arrays")
            shapes += [array.ndim | len(tensors) << 32, *array.shape]
            pointers.append(self._pointer(f"{name}[{at}]", tensor))
        words = [8 * (1 + len(shapes)), *shapes, *pointers]
        return struct.pack(f"{len(words)}Q", *words)

    def _array(self, name: str, given: Array, *, dense: bool) -> int:
        if given.dtype.hasobject or not given.dtype.isnative:
            raise InputError(f"{name} has the dtype {given.dtype}; pass native-order numbers")
        storage = storage_of(given)
        marks = given.flags
        is_input = not marks.writeable
        for one in self.inputs:
            is_input = is_input or given is one or np.may_share_memory(given, one)
        array, original = given, None
        if dense and not marks.c_contiguous:
            if storage is not None and storage.huge:
                if given.size > LARGE_ELEMS or storage.fill_with is not None:
                    raise CannotCheck("a huge strided array would have to be copied")
                storage = None
            for number, known in enumerate(self.buffers):
                if known.original is given:
                    return self._address(number)
            array, original = given.copy(), given
        quick = marks.writeable and marks.c_contiguous and array.size and array.dtype.kind in "fiub"
        first = _address_of(array) if quick else array.ctypes.data
        start, nbytes = first, array.nbytes
        if nbytes and not dense and not marks.c_contiguous:
            reaches = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
            start = first + sum(reach for reach in reaches if reach < 0)
            nbytes = sum(map(abs, reaches)) + array.itemsize
        huge = nbytes > huge_elems() * array.itemsize or (storage is not None and storage.huge)
        flags = abi.LAZY if huge else 0
        if is_input:
            flags |= abi.READ_ONLY
        elif storage is not None and storage.undefined and (huge or _is_poison(array)):
            flags |= abi.UNDEFINED
            if storage.complete and nbytes == array.nbytes:
                flags |= abi.MUST_WRITE | self.output_flags
        buffer = LaunchBuffer(name, start, nbytes, array.itemsize, flags, array, first - start)
        buffer.storage, buffer.original = storage, original
        return self._place(buffer)

    def _place(self, buffer: LaunchBuffer) -> int:
        """Memory that is passed twice, or as a part of an earlier argument, is one buffer."""
        address, nbytes = buffer.address, buffer.nbytes
        for number, known in enumerate(self.buffers if address and nbytes else ()):
            inside_bytes = address - known.address
            if not -nbytes < inside_bytes < known.nbytes:
                continue
            if buffer.flags & known.flags & abi.READ_ONLY:
                continue  # apart, each keeps its own bounds
            if not 0 <= inside_bytes <= known.nbytes - nbytes:
                raise InputError(
                    f"{known.name} and {buffer.name} overlap in part; pass a copy of one"
                )
            known.flags &= buffer.flags | ~abi.READ_ONLY
            return self._address(number) - known.origin_bytes + inside_bytes + buffer.origin_bytes
        if len(self.buffers) == abi.MAX_BUFFERS:
            raise CannotCheck(f"a launch has more than {abi.MAX_BUFFERS} buffers")
        self.buffers.append(buffer)
        return self._address(len(self.buffers) - 1)

    def _address(self, number: int) -> int:
        slot = self.runtime.first_slot + number * self.runtime.slot_stride
        return slot + self.buffers[number].origin_bytes


def _address_of(memory: Array | bytearray) -> int:
    """Of writable, dense memory. It is several times quicker than NumPy's `ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))  # type: ignore[arg-type]


def _is_poison(array: Array) -> bool:
    """False once Python has stored to an `empty` array, which then counts as defined."""
    raw = array.tobytes()
    return raw.count(POISON) == len(raw)
