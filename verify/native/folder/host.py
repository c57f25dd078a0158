"""The host side of an operator folder: its definition, shape inference and tiling."""

import ctypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import NAMES
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.outcome import Finding
from strideproof.verify.native.diagnostics import code_of
from strideproof.verify.native.folder.definition import Attr, read_definition
from strideproof.verify.native.folder.layout import OperatorFolder
from strideproof.verify.native.folder.template_keys import selected_keys
from strideproof.verify.native.host_library import WrongAttributeError
from strideproof.verify.native.plan import DEVICE, Plan
from strideproof.verify.native.sources import PathLike
from strideproof.verify.native.tiling import HostTiling, Operand, PackedList, Sizes
from strideproof.verify.native.toolchain import BuildError

Attrs = Sequence[object] | Mapping[str, object]
OutputDtype = str | Sequence[str] | None
_LIST_LETTERS = {"ints": "q", "floats": "f", "bools": "?", "int_lists": "L"}
_SCALARS = {name: np.zeros((), dtype) for dtype, name in NAMES.items()}


class Host:
    """Built once and cached; a pickled one loads from the cache.

    `template_keys` is None for a plain entry. Else it maps every selected key to the entry's
    template arguments, such as "4, 0, 1". `flags` and `prelude` reach the folder's sources only.
    """

    def __init__(
        self,
        folder: OperatorFolder,
        *,
        includes: Iterable[PathLike] = (),
        defines: Mapping[str, object] | None = None,
        prelude: Iterable[PathLike] = (),
        flags: Sequence[str] = (),
    ) -> None:
        self.folder = folder
        includes, prelude = list(includes), list(prelude)
        # Many sources name the JSON library and never use it. It takes seconds to compile.
        if not includes and not prelude and not _uses_json(folder.host_files):
            flags = [*flags, "-DINCLUDE_NLOHMANN_JSON_HPP_"]
        sources, spares = list(folder.host_sources), list(folder.spare_sources)
        while True:
            try:
                self._tiling = HostTiling(
                    sources,
                    folder.op_type,
                    defines,
                    includes=[*includes, *folder.host_includes],
                    prelude=prelude,
                    flags=flags,
                    chip=folder.chip,
                )
                break
            except BuildError as error:
                more = {one for name in error.undefined for one in _defining(name, spares)[:1]}
                if more <= set(sources):
                    raise
                sources += sorted(more - set(sources))
        rows = self._tiling.library.rows
        self.definition = read_definition(rows, folder.op_type, folder.chip)
        self.template_keys = selected_keys(rows, folder.kernel_files, self.definition)
        self.structs = self._tiling.structs

    @property
    def library_path(self) -> Path:
        return self._tiling.library.path

    @property
    def library(self) -> ctypes.PyDLL:
        return self._tiling.library.handle

    @property
    def inputs_read(self) -> tuple[Path, ...]:
        """The user's files that the compiler read."""
        return self._tiling.built.inputs

    def structs_for(self, key: int) -> str:
        """`structs`, with the record that is registered for this key as the default one."""
        return self._tiling.structs_for(key)

    def infer(
        self,
        inputs: Sequence[Operand],
        attrs: Attrs,
        dtypes: Sequence[OutputDtype],
        *,
        column: int | None = None,
    ) -> list[Sizes | None] | None:
        """One shape for each tensor that `dtypes` names, as `HostTiling.infer` gives them.

        An output has a dtype, several if it is a list, or None if it is absent, and then gets the
        shape None. With a `column`, operands have that column's formats, and else "ND".
        """
        groups = [[one] if isinstance(one, str) else one or () for one in dtypes]
        outputs = [[_SCALARS[dtype] for dtype in group] for group in groups]
        with _declared_types():
            shapes = self._tiling.infer(
                inputs, outputs, self._attrs(attrs), formats=self._formats(column)
            )
        if shapes is None:
            return None
        rest = iter(shapes)
        return [
            None if one is None else next(rest)
            for one, group in zip(dtypes, groups, strict=True)
            for _ in ([None] if one is None else group)
        ]

    def plan(
        self,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        attrs: Attrs = (),
        *,
        cores: int = DEVICE.cores,
        ub_bytes: int = DEVICE.ub_bytes,
        deterministic: bool = False,
        column: int | None = None,
    ) -> Plan:
        """Run TilingParse and then the tiling, by default with all of the chip's cores and UB.

        Attributes come by name or in their order, and those left out have their defaults.
        """
        with _declared_types():
            return self._tiling.plan(
                inputs,
                outputs,
                self._attrs(attrs),
                cores=cores,
                ub_bytes=ub_bytes,
                deterministic=deterministic,
                formats=self._formats(column),
            )

    def _formats(self, column: int | None) -> list[str]:
        ports = (*self.definition.inputs, *self.definition.outputs)
        return [] if column is None else [port.formats[column] for port in ports]

    def _attrs(self, given: Attrs) -> list[object]:
        declared = {attr.name: attr for attr in self.definition.attrs}
        if not isinstance(given, Mapping):
            if len(given) > len(declared):
                raise InputError(
                    f"{len(given)} attributes are given; the operator has {[*declared]}"
                )
            given = dict(zip(declared, given, strict=False))
        for name in given.keys() - declared.keys():
            raise InputError(f"the operator has no attribute {name!r}; {suggest(name, declared)}")
        return [_typed(attr, given.get(name, attr.default)) for name, attr in declared.items()]


def _typed(attr: Attr, value: Any) -> object:
    if attr.kind in _LIST_LETTERS and isinstance(value, list | tuple | np.ndarray):
        return PackedList(_LIST_LETTERS[attr.kind], list(value))
    if attr.kind == "str" and isinstance(value, str):
        return value
    if attr.kind in ("int", "bool", "float") and isinstance(value, int | np.integer | np.bool_):
        return float(value) if attr.kind == "float" else int(value)
    if attr.kind == "float" and isinstance(value, float | np.floating):
        return value
    raise InputError(f"the attribute {attr.name} is {value!r}; its type is {attr.kind}")


@contextmanager
def _declared_types() -> Iterator[None]:
    """Attributes are given as the definition declares them, so a wrong read is the folder's."""
    try:
        yield
    except WrongAttributeError as error:
        message = f"{error.site} reads an attribute as another type than the definition gives it"
        raise Finding("crash", message, error.site) from None


def _uses_json(files: Iterable[Path]) -> bool:
    return any(re.search(r"\bnlohmann\b(?!/)", code_of(path)) for path in files)


def _defining(symbol: str, files: Iterable[Path]) -> list[Path]:
    """The sources that seem to define a function, a variable or a class's table of methods."""
    name = re.findall(r"~?\w+", re.split(r"[(<\[]", symbol)[0])[-1]
    body = r"::~?\w+\s*\(" if " for " in symbol else r"\s*(?:\([^;{]*\{|=)"
    return [one for one in files if re.search(rf"(?m)^(?:\w[^\n(]*\W)?{name}{body}", code_of(one))]
