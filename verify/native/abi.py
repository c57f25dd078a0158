"""The checking runtime as Python sees it. The layouts mirror runtime/state.h."""

import ctypes
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.verify.native.memory_limits import explain_refusal
from strideproof.verify.native.toolchain import PACKAGE, BuildSpec, build

MAX_BUFFERS = 128
SCALAR_CODE = NO_BUFFER = 0xFFFFFFFF
READ_ONLY, UNDEFINED, MUST_WRITE, EXCLUSIVE, LAZY, PARAMETERS, WRITTEN = (1 << n for n in range(7))
PLANNED, RESULT, SPARSE = 1 << 7, 1 << 8, 1 << 9
ANY_COLLISION, SCATTERS, AUTO_SYNC, ORDERED_VECTORS, QUEUE_LOCKS, STRICT = (
    1 << n for n in range(6)
)
PIPES = ("S", "V", "MTE2", "MTE3")
KINDS = (
    "none",
    "out_of_bounds",
    "uninitialized",
    "unwritten",
    "race",
    "input_modified",
    "crash",
    "hang",
    "declined",
    "fenced_race",
    "no_memory",
    "sync",
    "misaligned",
    "shared_line",
    "cached_store",
)
FILL_KINDS = {"float16": 2, "bfloat16": 3, "float32": 4, "float64": 5}
INTEGER_FILL = 1
_LEAST_RESERVED_BYTES = 100 << 30

WORD = struct.Struct("Qd")
ARGUMENT = struct.Struct("QQIIQQQQdd")
REQUEST = struct.Struct("17Q")
SAMPLE = np.dtype(
    [("offset", "u8"), ("value", "u8"), ("buffer", "u4"), ("pc", "u4"), ("count", "u8")]
)


class Side(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("pc", "core", "thread")),
        *((name, ctypes.c_uint8) for name in ("access", "pipe")),
    )


class RuntimeReport(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint32),
        ("buffer", ctypes.c_uint32),
        ("offset", ctypes.c_int64),
        ("bytes", ctypes.c_uint64),
        ("buffer_bytes", ctypes.c_uint64),
        ("now", Side),
        ("other", Side),
        ("text", ctypes.c_char * 200),
    )


@dataclass(frozen=True, slots=True)
class Runtime:
    """The data of buffer `n` lies at `first_slot + n * slot_stride` in every launch."""

    path: Path
    library: ctypes.PyDLL
    first_slot: int
    slot_stride: int


def samples() -> Array:
    """The stores that the last launch noted."""
    count = ctypes.c_uint64()
    address = runtime().library.sp_samples(ctypes.byref(count))
    return np.frombuffer(ctypes.string_at(address, count.value * SAMPLE.itemsize), SAMPLE)


def load(path: Path) -> ctypes.PyDLL:
    """Calls keep the interpreter lock, so no Python code runs under the runtime signal handlers."""
    try:
        return ctypes.PyDLL(str(path))
    except OSError as error:
        raise InputError(f"{error}; delete that file, or set STRIDEPROOF_CACHE") from None


@cache
def runtime() -> Runtime:
    flags = ["-O2", "-fvisibility=hidden", "-fno-exceptions", f"-I{PACKAGE / 'include'}"]
    flags += ["-U_FORTIFY_SOURCE", "-fcf-protection=none"]  # both forbid jumps between stacks
    source = str(PACKAGE / "runtime" / "runtime.cpp")
    # Kernels find the loaded runtime by this name, wherever the cache has been moved to.
    link = ["-Wl,-soname,libstrideproof_runtime.so", "-Wl,-z,now"]
    path = build(BuildSpec("runtime", [source], flags, link)).library
    library = load(path)
    library.sp_open.restype = library.sp_samples.restype = ctypes.c_uint64
    library.sp_launch.restype = library.sp_collisions.restype = ctypes.POINTER(RuntimeReport)
    stride = ctypes.c_uint64()
    first_slot = library.sp_open(ctypes.byref(stride))
    if not first_slot:
        reason = explain_refusal(_LEAST_RESERVED_BYTES)
        raise InputError(f"native kernels reserve 100 GiB of address space, but {reason}")
    return Runtime(path, library, first_slot, stride.value)
