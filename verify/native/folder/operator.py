"""One call of an operator folder, as a framework makes it: infer, tile, dispatch, launch."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, INTEGERS, NAMES, Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck, Declined, Finding
from strideproof.models.ir.shapes import Type
from strideproof.verify.huge.grown_call import GROWN_CALL
from strideproof.verify.native import arrays, coverage, sources
from strideproof.verify.native.arrays import ViewArgument
from strideproof.verify.native.folder.definition import Port
from strideproof.verify.native.folder.host import Host
from strideproof.verify.native.folder.kernels import BuiltKernel, Kernels, namer, way_round
from strideproof.verify.native.folder.layout import OperatorFolder, read_folder
from strideproof.verify.native.plan import Plan
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.reach import KEY

_SHAPE_WORDS = 9  # for each output whose shape the kernel reports: its rank, and 8 sizes
_WIDE_SIZES = 1 << 31  # added to the rank, it says that the sizes have 64 bits
_MOST_OUTPUT_ELEMS = 1 << 25


@dataclass(frozen=True, slots=True)
class Blank:
    """An output that is no input. `shape` serves if the inference gives none.

    With `zeros` it starts from those, so that a gap counts as 0.
    """

    shape: Sequence[int] | None = None
    complete: bool = True
    zeros: bool = False


@dataclass(frozen=True, slots=True)
class Tensors:
    """The operands in the definition's order. `dtypes` has their column's, by name."""

    column: int
    dtypes: Mapping[str, str | None]
    inputs: list[Any]
    outputs: list[Any]
    attrs: list[Any]


class Operator:
    def __init__(self, path: Path, chip: str | None, options: FolderOptions) -> None:
        self.folder = read_folder(path, chip)
        self.host = open_host(self.folder, options)
        self.definition = self.host.definition
        self.kernels = Kernels(self.folder, self.host, options)
        keys = (f"{KEY}{key}" for key in self.host.template_keys or ())
        self.host_meter = coverage.Meter(
            self.host.library_path, self.host.library, namer(self.folder), keys
        )
        ports = (*self.definition.inputs, *self.definition.outputs)
        self._columns = {
            at: {port.name: port.dtypes[at] for port in reversed(ports)}
            for at in usable_columns(ports)
        }
        self._chosen: dict[object, int | None] = {}

    def tensors(
        self,
        given: Mapping[str, Any],
        exact: Collection[str],
        results: Sequence[Type] | None,
        infer: bool = True,
        dry: bool = False,
    ) -> Tensors:
        """From values by name. Integers take their port's dtype, but for those that are `exact`.

        `results` has what the reference gives for the first outputs. Others may be left unwritten.
        Outputs that are `dry` serve the tiling only.
        """
        definition = self.definition
        column = self._column(given, exact, results or ())
        dtypes = self._columns[column]
        inputs = [_as(given.get(port.name), dtypes[port.name], port) for port in definition.inputs]
        attrs = [given.get(one.name, one.default) for one in definition.attrs]
        named = dict(zip((port.name for port in definition.inputs), inputs, strict=True))
        made = [port for port in definition.outputs if port.name not in named]
        shapes = {}
        with suppress(*(() if made else (NotImplementedError, Declined))):  # then it can only crash
            shapes = self._inferred(inputs, attrs, named, column) if infer else {}
        outputs = []
        for at, port in enumerate(definition.outputs):
            first = named.get(port.name, given.get(port.name))
            result = results[at] if results and at < len(results) else None
            if port.name in named or isinstance(first, np.ndarray | list):
                outputs.append(first)
            else:
                blank = first or Blank(complete=results is None or result is not None)
                outputs.append(_output(port, column, shapes.get(port.name), result, blank, dry))
        kept = [_unless_among(one, outputs) for one in inputs]
        return Tensors(column, dtypes, kept, outputs, attrs)

    def _inferred(
        self, inputs: list[Any], attrs: list[Any], named: Mapping[str, Any], column: int
    ) -> dict[str, Any]:
        """An output that is a list has as many tensors as the first list among the inputs."""
        outputs = self.definition.outputs
        count = next((len(one) for one in named.values() if isinstance(one, list)), 1)
        dtypes = [port.dtypes[column] for port in outputs]
        asked = [
            [one] * count if one and p.presence == "list" else one
            for p, one in zip(outputs, dtypes, strict=True)
        ]
        shapes = iter(self.host.infer(inputs, attrs, asked, column=column) or ())
        return {
            port.name: [next(shapes, None) for _ in one]
            if isinstance(one, list)
            else next(shapes, None)
            for port, one in zip(outputs, asked, strict=True)
        }

    def _column(
        self, given: Mapping[str, Any], exact: Collection[str], results: Sequence[Type]
    ) -> int:
        have = {port.name: _dtype_of(given.get(port.name)) for port in self.definition.inputs}
        liked = zip(self.definition.outputs, results, strict=False)
        have = {port.name: one.dtype for port, one in liked if one} | have
        wish = (*have.items(), *exact)
        if wish not in self._chosen:
            loose = {name for name, dtype in have.items() if dtype in INTEGERS} - set(exact)
            fitting = [
                at
                for at, column in self._columns.items()
                if all(
                    dtype in (None, column[name]) or (name in loose and column[name] in INTEGERS)
                    for name, dtype in have.items()
                )
            ]
            self._chosen[wish] = max(
                fitting,
                key=lambda at: sum(self._columns[at][k] == v for k, v in have.items()),
                default=None,
            )
        if (chosen := self._chosen[wish]) is None:
            raise Declined("the definition lacks these dtypes")
        return chosen

    def plan(self, tensors: Tensors, cores: int, ub_bytes: int, deterministic: bool) -> Plan:
        return self.host.plan(
            tensors.inputs,
            tensors.outputs,
            tensors.attrs,
            cores=cores,
            ub_bytes=ub_bytes,
            deterministic=deterministic,
            column=tensors.column,
        )

    def launch(
        self,
        built: BuiltKernel,
        tensors: Tensors,
        plan: Plan,
        results: Sequence[Type] = (),
        **options: Any,
    ) -> None:
        """An entry with a parameter to spare reports its outputs' shapes there.

        Those must have as many elements as the reference's `results`.
        """
        operands = [*tensors.inputs, *tensors.outputs]
        if reports := built.parameters == len(operands) + 3:
            words = _SHAPE_WORDS * len(tensors.outputs)
            operands.append(arrays.empty(words, np.uint64, complete=False))
        built.kernel.launch(*operands, plan, **options)
        if reports:
            pairs = zip(self.definition.outputs, results, strict=False)
            _check_shapes(operands[-1], [(port, one) for port, one in pairs if port.computed])


def _check_shapes(words: Array, computed: Sequence[tuple[Port, Type]]) -> None:
    rows = words.reshape(-1, _SHAPE_WORDS).tolist()
    for (port, result), (first, *sizes) in zip(computed, rows, strict=False):
        rank = first - _WIDE_SIZES
        if 0 <= rank < _SHAPE_WORDS and prod(shape := sizes[:rank]) != prod(result.shape):
            message = f"the kernel reports {port.name} as {shape}, not {list(result.shape)}"
            raise Finding("mismatch", message, "reported shape")


def open_host(folder: OperatorFolder, options: FolderOptions) -> Host:
    flags = (*coverage.COMPILE_FLAGS, coverage.COMPARING)
    defines, prelude = dict(options.defines), options.host_prelude
    try:
        return Host(
            folder, includes=options.includes, defines=defines, prelude=prelude, flags=flags
        )
    except InputError as error:
        raise InputError(way_round(str(error).replace("`prelude`", "`host_prelude`"))) from None


def usable_columns(ports: Sequence[Port]) -> list[int]:
    """The columns whose dtypes we have: those in the plain format, if there are any."""
    known = [
        at
        for at in range(min(len(port.dtypes) for port in ports))
        if all(port.dtypes[at] in sources.C_TYPES or port.presence == "optional" for port in ports)
    ]
    plain = [at for at in known if all(port.formats[at] == "ND" for port in ports)]
    return plain or known


def _dtype_of(value: object) -> str | None:
    """None for an absent operand, and for Python's numbers, which take any."""
    if isinstance(value, list) and value:
        return _dtype_of(value[0])
    array = value.array if isinstance(value, ViewArgument) else value
    return NAMES.get(array.dtype) if isinstance(array, np.ndarray | np.generic) else None


def _as(value: Any, dtype: str | None, port: Port) -> Any:
    if value is None or isinstance(value, ViewArgument):
        return value
    if port.presence == "list" and isinstance(value, list):
        return [one if isinstance(one, ViewArgument) else _array(one, dtype) for one in value]
    return _array(value, dtype)


def _array(value: Any, dtype: str | None) -> Array:
    given = np.asarray(value)
    if dtype is None or given.dtype == DTYPES[dtype]:
        return given
    cast = given.astype(DTYPES[dtype])
    if dtype in INTEGERS and (cast != given).any():
        raise Declined("a value does not fit the dtype that the definition gives it")
    return cast


def _unless_among(value: Any, outputs: Sequence[Any]) -> Any:
    """An input is read-only, unless it is also an output."""
    if any(value is one for one in outputs) or value is None:
        return value
    if isinstance(value, list):
        return [_unless_among(one, outputs) for one in value]
    if isinstance(value, ViewArgument):
        return ViewArgument(_unless_among(value.array, outputs))
    locked = value.view()
    locked.flags.writeable = False
    return locked


def _output(
    port: Port, column: int, shape: Any, result: Type | None, blank: Blank, dry: bool
) -> Any:
    """`shape` is the inferred one. If the kernel decides it, that is its largest, or unknown."""
    if (dtype := port.dtypes[column]) is None:
        return None
    if isinstance(shape, list):
        return [_output(port, column, one, None, blank, dry) for one in shape]
    whole = blank.complete
    if shape is None or min(shape, default=0) < 0:
        shape = result.shape if result else blank.shape
        if shape is None:
            raise CannotCheck(f"neither shape inference nor a reference gives {port.name} a shape")
    elif port.computed:
        whole = False
    elif result and whole and prod(shape) != prod(result.shape):
        message = f"shape inference gives {port.name} {list(shape)}, not {list(result.shape)}"
        raise Finding("mismatch", message, "shape")
    if prod(shape) > _MOST_OUTPUT_ELEMS and GROWN_CALL.get() is None:
        raise Declined("an output would be too large")
    if dry or blank.zeros:
        return np.zeros(shape, DTYPES[dtype])
    if port.init_values is not None:
        return np.full(shape, port.init_values[column]).astype(DTYPES[dtype])
    return arrays.empty(shape, DTYPES[dtype], complete=whole)
