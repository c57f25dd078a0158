"""The user's own C++ tiling and shape inference, built against stand-in contexts."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.outcome import Finding
from strideproof.verify.decisions import LOG
from strideproof.verify.native import coverage, sources
from strideproof.verify.native.arrays import ViewArgument
from strideproof.verify.native.chips import DEFAULT_CHIP, chip_named
from strideproof.verify.native.host_build import FORMATS, build_host
from strideproof.verify.native.host_library import HostAnswer, HostLibrary, open_library
from strideproof.verify.native.plan import DEVICE, Plan
from strideproof.verify.native.sources import PathLike

Operand = Array | ViewArgument | Sequence[Array | ViewArgument] | None
Sizes = tuple[int, ...]
BASE_TIMEOUT_MS = 1000
ELEMS_PER_MS = 20_000  # a tiling may count through its tensors
LONGEST_TIMEOUT_MS = 60_000
REPEAT_TIMEOUT_MS = 40  # for a loop that has already outlasted the whole timeout
LARGEST_COPY = 1 << 24
_UNKNOWN_RANK = (-2,)


@dataclass(frozen=True, slots=True)
class PackedList:
    """A list attribute whose items are not 64-bit integers, with their `struct` letter."""

    letter: str
    values: Sequence[object]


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
        chip: str = DEFAULT_CHIP,
    ) -> None:
        folder = sources.callers_folder()
        paths, folders, before = (
            [sources.locate(one, folder) for one in sources.listed(given)]
            for given in (files, includes, prelude)
        )
        if not paths:
            raise InputError("HostTiling is given no files; name the tiling's sources")
        sources.include_flags(paths, ())  # refuses what is no source
        self.chip = chip_named(chip)
        macros = sources.macro_flags(sources.macros(defines or {}))
        flags = list(flags) + [coverage.COMPARING] * (coverage.COMPARING not in flags)
        self._build = paths, [*macros, *sources.include_flags(before, folders), *flags]
        self._load()
        rows = self.library.rows
        self._ops = [row[1] for row in rows if row[0] == "tiling"]
        if op is not None and self._ops and op not in self._ops:
            raise InputError(f"the sources register no tiling for {op!r}; {suggest(op, self._ops)}")
        self._op = op or (self._ops[0] if len(self._ops) == 1 else "")
        self._infers = ["infer", self._op] in rows
        self._endless: set[str] = set()
        self._classes = {row[1]: row[2] for row in rows if row[0] == "class"}
        self._records = _records(rows)
        self.structs = self.structs_for(None)

    def _load(self) -> None:
        self.built = build_host(*self._build)
        self.library: HostLibrary = open_library(self.built.library)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "library": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._load()

    def structs_for(self, key: int | None) -> str:
        """The kernel's side of the records that the host defines by macro.

        `GET_TILING_DATA` reads the one registered for this key, else the operator's own.
        """
        classes = self._classes
        unkeyed = [record for name, record in classes.items() if not re.search(r"_\d+$", name)]
        default = classes.get(f"{self._op}_{key}") or classes.get(self._op)
        default = default or next(iter(unkeyed or self._records), None)
        alias = f"using SpTilingData = {default};\n" if default in self._records else ""
        return "".join(self._records.values()) + alias

    def plan(
        self,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        attrs: Sequence[object] = (),
        *,
        cores: int = DEVICE.cores,
        ub_bytes: int = DEVICE.ub_bytes,
        deterministic: bool = False,
        formats: Sequence[str] = (),
    ) -> Plan:
        """Run the tiling for a chip with these cores and UB. A refusal declines the case.

        Operands and attributes come in the operator's declared order. An operand is an array, a
        `view`, a list of those, or None for an absent optional one. `formats` names the format of
        each input and then of each output, where that is not "ND".
        """
        if self._op not in self._ops:
            fix = (
                f"choose `op` among {self._ops}" if self._ops else "use IMPL_OP_OPTILING or OP_ADD"
            )
            raise InputError(f"the sources do not register exactly one tiling function; {fix}")
        if self.chip.name != DEFAULT_CHIP:  # the defaults are those of the largest chip
            cores, ub_bytes = min(cores, self.chip.cores), min(ub_bytes, self.chip.ub_bytes)
        machine = [cores, ub_bytes, deterministic]
        log, library = LOG.get(), self.library
        with nullcontext() if log is None else coverage.watching(library.path, library.handle, log):
            answer = self._call("tiling", machine, inputs, outputs, attrs, formats)
        local_bytes = answer.local or None
        return Plan(answer.data, answer.cores, answer.key, answer.workspace, ub_bytes, local_bytes)

    def infer(
        self,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        attrs: Sequence[object] = (),
        *,
        formats: Sequence[str] = (),
    ) -> list[Sizes | None] | None:
        """The shape of each tensor in `outputs`, or None if the sources have no inference.

        A size that only the kernel decides is the largest that the sources declare, else -1.
        A shape is None if the inference does not set it, or does not know its rank.
        """
        if not self._infers:
            return None
        machine = [self.chip.cores, self.chip.ub_bytes, False]
        answer = self._call("shape inference", machine, inputs, outputs, attrs, formats)
        shapes = _shapes(iter(memoryview(answer.data).cast("q")))
        return [_bounded(shape, next(shapes)) for shape in shapes]

    def _call(
        self,
        what: str,
        machine: Sequence[int],
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        attrs: Sequence[object],
        formats: Sequence[str],
    ) -> HostAnswer:
        kept: list[Array] = []
        words = [0, self.chip.arch, *machine]
        words += _operands(inputs, formats, kept)
        words += _operands(outputs, formats[len(inputs) :], kept)
        elems = sum(array.size for array in kept)
        words[0] = min(BASE_TIMEOUT_MS + elems // ELEMS_PER_MS, LONGEST_TIMEOUT_MS)
        words.append(len(attrs))
        for value in attrs:
            words += _attribute(value)
        if self._endless:
            try:
                soon = REPEAT_TIMEOUT_MS + elems // ELEMS_PER_MS
                return self.library.call(what, self._op, [soon, *words[1:]])
            except Finding as finding:
                if finding.kind != "hang" or finding.site in self._endless:
                    raise
        try:
            return self.library.call(what, self._op, words)
        except Finding as finding:
            self._endless.update([finding.site] * (finding.kind == "hang"))
            raise


def _records(rows: Sequence[Sequence[str]]) -> dict[str, str]:
    records: dict[str, list[str]] = {}
    fields: list[str] = []
    for kind, *row in rows:
        if kind == "record":
            fields = records[row[0]] = []
        elif kind == "field":
            c_type, name, count, nested = row
            alignment = "alignas(8) " if nested == "1" else ""
            c_type = c_type.removeprefix("optiling::")
            fields.append(f"{alignment}{c_type} {name}{f'[{count}]' if count != '0' else ''};")
    return {name: f"struct alignas(8) {name} {{ {' '.join(f)} }};\n" for name, f in records.items()}


def _shapes(words: Iterator[int]) -> Iterator[Sizes | None]:
    for rank in words:
        shape = tuple(islice(words, max(rank, 0)))
        yield None if rank < 0 or shape == _UNKNOWN_RANK else shape


def _bounded(shape: Sizes | None, largest: Sizes | None) -> Sizes | None:
    if shape is None or largest is None or len(shape) != len(largest):
        return largest if shape is None else shape
    return tuple(most if size == -1 else size for size, most in zip(shape, largest, strict=True))


def _operands(operands: Sequence[Operand], formats: Sequence[str], kept: list[Array]) -> list[int]:
    """`kept` takes the dense copies whose values host code may read.

    A huge array that is not dense, such as a broadcast one, gives its shape and no values.
    """
    words = [len(operands)]
    for at, operand in enumerate(operands):
        group = [operand] if isinstance(operand, np.ndarray | ViewArgument) else operand or ()
        words.append(len(group))
        for one in group:
            is_view = isinstance(one, ViewArgument)
            array = one.array if isinstance(one, ViewArgument) else np.asarray(one)
            if not is_view and array.size <= LARGEST_COPY:
                array = np.asarray(array, order="C")
            kept.append(array)
            code = sources.C_TYPES[sources.dtype_name(array.dtype)][2]
            address = array.ctypes.data if is_view or array.flags.c_contiguous else 0
            words += [code, FORMATS[formats[at] if at < len(formats) else "ND"], is_view, address]
            words += [array.ndim, *array.shape]
            words += (
                [s // array.itemsize for s in array.strides] if is_view else _dense(array.shape)
            )
    return words


def _dense(shape: Sizes) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def _attribute(value: object) -> list[int]:
    """A letter for its type, and its values."""
    if isinstance(value, str):
        return [ord("s"), *_packed("B", value.encode() + b"\0")]
    if isinstance(value, Integral | np.bool_):
        return [ord("i"), *_packed("q", [int(value)])]
    if isinstance(value, Real):
        return [ord("f"), *_packed("f", [np.float32(float(value))])]
    if isinstance(value, PackedList) and value.letter == "L":
        inner = (word for one in value.values for word in _attribute(one)[1:])
        return [ord("L"), len(value.values), *inner]
    if isinstance(value, PackedList):
        return [ord("l"), *_packed(value.letter, value.values)]
    if isinstance(value, list | tuple) and all(isinstance(one, Integral) for one in value):
        return [ord("l"), *_packed("q", value)]
    raise InputError(f"attrs holds {value!r}; use numbers, text and lists of integers")


def _packed(letter: str, values: Sequence[object]) -> list[int]:
    try:
        raw = struct.pack(f"{len(values)}{letter}0q", *values)
    except (struct.error, OverflowError) as error:
        raise InputError(f"attrs holds {values!r}, which the device cannot take: {error}") from None
    return [len(values), len(raw) // 8, *memoryview(raw).cast("q")]
