"""The user's own C++ tiling code, built against a stand-in context."""

import ctypes
import os
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from pathlib import Path

import numpy as np

from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.outcome import Finding
from strideproof.verify.native import abi, headers, sources
from strideproof.verify.native.arrays import ViewArgument
from strideproof.verify.native.plan import DEVICE, Plan
from strideproof.verify.native.sources import PathLike
from strideproof.verify.native.toolchain import PACKAGE, BuildSpec, build

Operand = Array | ViewArgument | Sequence[Array | ViewArgument] | None
_DONE, _REFUSED, _THREW, _MISUSED = range(4)
_ERROR_SUBJECTS = (
    "ARGUMENT CONFIG DTYPE FORMAT LISTSIZE SHAPE SHAPEDIM SHAPESIZE STRIDE TENSORNUM VALUE"
)


class _Answer(ctypes.Structure):
    _fields_ = (
        *((n, ctypes.c_uint64) for n in ("status", "cores", "key", "workspace", "size", "data")),
        ("reason", ctypes.c_char_p),
    )


class HostTiling:
    """Host sources that register a tiling function, by IMPL_OP_OPTILING or by OP_ADD.

    `op` picks one of several. Given to a `Kernel` as `tiling`, it supplies the structs that the
    sources define by macro; a header that holds only such definitions will do for that.
    """

    def __init__(
        self,
        files: PathLike | Iterable[PathLike],
        op: str | None = None,
        defines: Mapping[str, object] | None = None,
        *,
        includes: PathLike | Iterable[PathLike] = (),
        prelude: PathLike | Iterable[PathLike] = (),
        flags: Sequence[str] = (),
    ) -> None:
        folder = sources.callers_folder()
        paths, folders, before = (
            [sources.locate(one, folder) for one in sources.listed(given)]
            for given in (files, includes, prelude)
        )
        if not paths:
            raise InputError("HostTiling is given no files; name the tiling's sources")
        sources.include_flags(paths, ())  # refuses what is no source
        all_flags = [
            *("-x", "c++", "-O0", "-fwrapv", "-fvisibility=hidden", "-fpermissive", "-w"),
            "-fsanitize=integer-divide-by-zero",
            *("-fmax-errors=3", "-iquote", "generated", *headers.SEARCH_FLAGS),
            *sources.macro_flags(sources.macros(defines or {})),
            *sources.include_flags([PACKAGE / "host" / "host_api.h", *before], folders),
            *flags,
        ]
        units = [str(path) for path in (*paths, PACKAGE / "host" / "driver.cpp")]
        self._spec = BuildSpec(paths[0].stem, units, all_flags, (), _generated())
        self._library = _open(build(self._spec).library)
        rows = [line.split() for line in self._library.sp_describe().decode().splitlines()]
        self._ops = [row[1] for row in rows if row[0] == "op"]
        if op is not None and self._ops and op not in self._ops:
            raise InputError(f"the sources register no tiling for {op!r}; {suggest(op, self._ops)}")
        self._op = op or (self._ops[0] if len(self._ops) == 1 else None)
        self.structs = _structs(rows, self._op)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_library": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._library = _open(build(self._spec).library)

    def plan(
        self,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        attrs: Sequence[object] = (),
        *,
        cores: int = DEVICE.cores,
        ub_bytes: int = DEVICE.ub_bytes,
        deterministic: bool = False,
    ) -> Plan:
        """Run the tiling for a chip with these cores and UB. A refusal declines the case.

        Operands and attributes come in the operator's declared order. An operand is an array, a
        `view`, a list of those, or None for an absent optional one.
        """
        if self._op not in self._ops:
            fix = (
                f"choose `op` among {self._ops}" if self._ops else "use IMPL_OP_OPTILING or OP_ADD"
            )
            raise InputError(f"the sources do not register exactly one tiling function; {fix}")
        kept: list[Array] = []
        words = [
            cores,
            ub_bytes,
            deterministic,
            *_operands(inputs, kept),
            *_operands(outputs, kept),
        ]
        words.append(len(attrs))
        for letter, values in map(_attribute, attrs):
            words += [ord(letter), len(values), *values]
        answer = _Answer()
        packed = struct.pack(f"{len(words)}q", *words)
        self._library.sp_tile(f"{self._op}".encode(), packed, ctypes.byref(answer))
        reason = re.sub(r"^[^:]*/", "", os.fsdecode(answer.reason or b"no error was logged"))
        if answer.status == _REFUSED:
            raise NotImplementedError(f"the tiling refuses the case: {reason[:200]}")
        if answer.status == _THREW:
            raise Finding("crash", f"the tiling throws: {reason}", f"tiling of {self._op}")
        if answer.status == _MISUSED:
            raise InputError(f"{reason} than it is given in; check the order of `attrs`")
        if answer.cores > cores:
            message = f"the tiling asks for {answer.cores} cores, and the chip has {cores}"
            raise Finding("crash", message, f"tiling of {self._op}")
        data = ctypes.string_at(answer.data, answer.size)
        return Plan(data, answer.cores, answer.key, answer.workspace, ub_bytes)


@cache
def _open(path: Path) -> ctypes.PyDLL:
    library = abi.load(path)
    library.sp_describe.restype = ctypes.c_char_p
    return library


def _generated() -> dict[str, str]:
    codes = ", ".join(f"{name} = {code}" for name, code in sources.DT_CODES.items())
    names = "".join(f'if (t == {name}) return "{name}";\n' for name in sources.DT_CODES)
    sizes = "".join(
        f"if (t == {name}) return {itemsize(dtype)};\n"
        for dtype, (_, name, _) in sources.C_TYPES.items()
    )
    logs = (
        f"#define OP_LOGE_FOR_INVALID_{subject}{plural}{reason} SP_ERROR\n"
        for subject in _ERROR_SUBJECTS.split()
        for plural in ("", "S")
        for reason in ("", "_WITH_REASON")
    )
    return headers.forwarders(headers.HOST, str(PACKAGE / "host" / "host_api.h")) | {
        "generated/error_logs.h": "".join(logs),
        "generated/dtypes.h": (
            f"namespace ge {{\nenum DataType {{ {codes} }};\n"
            f"inline int GetSizeByDataType(DataType t) {{\n{sizes}return -1; }}\n"
            f'inline const char* sp_dtype_name(DataType t) {{\n{names}return "unknown"; }}\n}}\n'
        ),
    }


def _structs(rows: Sequence[Sequence[str]], op: str | None) -> str:
    """The kernel's side of the records that the host defines by macro."""
    records: dict[str, list[str]] = {}
    fields: list[str] = []
    for kind, *row in rows:
        if kind == "record":
            fields = records[row[0]] = []
        elif kind == "field":
            c_type, name, count, nested = row
            alignment = "alignas(8) " if nested == "1" else ""
            fields.append(f"{alignment}{c_type} {name}{f'[{count}]' if count != '0' else ''};")
    text = "".join(f"struct alignas(8) {n} {{ {' '.join(f)} }};\n" for n, f in records.items())
    classes = {row[1]: row[2] for row in rows if row[0] == "class"}
    unkeyed = [record for name, record in classes.items() if not re.search(r"_\d+$", name)]
    default = classes.get(op or "") or next(iter(unkeyed or records), None)
    return text + (f"using SpTilingData = {default};\n" if default else "")


def _operands(operands: Sequence[Operand], kept: list[Array]) -> list[int]:
    """`kept` takes the dense copies whose values the tiling may read."""
    words = [len(operands)]
    for operand in operands:
        group = [operand] if isinstance(operand, np.ndarray | ViewArgument) else operand or ()
        words.append(len(group))
        for one in group:
            array = one.array if isinstance(one, ViewArgument) else np.asarray(one, order="C")
            kept.append(array)
            code = sources.C_TYPES[sources.dtype_name(array.dtype)][2]
            words += [code, isinstance(one, ViewArgument), array.ctypes.data, array.ndim]
            for size, stride_bytes in zip(array.shape, array.strides, strict=True):
                words += [size, stride_bytes // array.itemsize]
    return words


def _attribute(value: object) -> tuple[str, Sequence[int]]:
    if isinstance(value, str):
        return "s", value.encode()
    if isinstance(value, Integral | np.bool_):
        return "i", [int(value)]
    if isinstance(value, Real):
        return "f", struct.unpack("q", struct.pack("d", value))
    if isinstance(value, list | tuple) and all(isinstance(one, Integral) for one in value):
        return "l", value
    raise InputError(f"attrs holds {value!r}; use numbers, text and lists of integers")
