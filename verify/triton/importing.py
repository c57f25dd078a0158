"""Imports a kernel whose package wants a device, a compiled extension or a library that is absent.

The plain import comes first. If it fails inside a package, that package is imported again without
the top-level statements that raise. What they would have defined is missing, never made up.
"""

import __future__

import ast
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any, TypeVar

from strideproof.models.ir.errors import InputError
from strideproof.verify.triton.device_names import supply_device

T = TypeVar("T")
_WHOLE = {"torch", "triton", "numpy", "strideproof", *sys.stdlib_module_names}
_LACKS = re.compile(
    r"(\w+)'? is not defined|cannot import name '(\w+)'|No module named '([\w.]+)'"
    r"|(?:module '[\w.]+'|'_OpNamespace' '\w+' object) has no attribute '(\w+)'"
)


class PartialImports:
    """The finder for the `packages` that are imported in part. `skipped` has, for each statement
    left out, its place and error, and `lost` has the same by the names that it defines.

    `progress` is entered for each module, since a wrapper may import hundreds on its first call.
    """

    def __init__(self, progress: Callable[[], AbstractContextManager[Any]] = nullcontext) -> None:
        self._progress = progress
        self.packages: list[str] = []
        self.skipped: list[str] = []
        self.lost: dict[str, str] = {}

    def load(self, source: str, load: Callable[[str], T]) -> T:
        """`load(source)`, with each obstacle removed in turn. Else its first error is raised."""
        first = None
        sys.meta_path.insert(0, self)
        while True:
            try:
                return load(source)
            except Exception as error:
                if isinstance(error, InputError) and source.rpartition(":")[2] not in self.lost:
                    raise
                first, failed = first or error, list(_packages(error))
                fresh = [name for name in failed if name not in self.packages]
                if supply_device(error):
                    first = None
                elif (in_package := _as_module(source)) != source:
                    source = in_package
                elif fresh:
                    self.packages.append(fresh[0])
                else:
                    raise first from None
                for name in [name for name in sys.modules if name.partition(".")[0] in failed]:
                    del sys.modules[name]

    def blame(self, error: Exception) -> str:
        """Why a call cannot be checked, if its error may come from an import. A package that the
        call failed to import is imported in part by the next."""
        if supply_device(error) or isinstance(error, ModuleNotFoundError):
            self.packages += {*_packages(error)}.difference(self.packages)
            return f"an import failed: {error}"
        if not self.skipped or not (found := _LACKS.search(str(error))):
            return ""
        name = found[found.lastindex or 0]
        return f"it needs {name}, and the import failed at {self.lost.get(name, self.skipped[0])}"

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        with self._progress():
            if name.partition(".")[0] not in self.packages:
                return None
        spec = PathFinder.find_spec(name, path)
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _StatementLoader(name, spec.loader.path, self)
        return spec


class _StatementLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, imports: PartialImports) -> None:
        super().__init__(name, path)
        self._imports = imports

    def exec_module(self, module: ModuleType) -> None:
        flags = 0
        for statement in _statements(ast.parse(self.get_data(self.path), self.path)):
            code = compile(ast.Module([statement], []), self.path, "exec", flags, dont_inherit=True)
            flags = code.co_flags & __future__.annotations.compiler_flag
            while True:
                try:
                    exec(code, vars(module))
                except Exception as error:
                    if supply_device(error):
                        continue
                    self._skip(vars(module), statement, error)
                break

    def _skip(self, scope: dict[str, Any], statement: ast.stmt, error: Exception) -> None:
        """A name that it would have changed has no value that can be trusted."""
        text = str(error).strip().partition("\n")[0][:100]
        lacking = _LACKS.search(text)
        why = self._imports.lost.get(lacking[lacking.lastindex or 0], "") if lacking else ""
        why = why or f"{Path(self.path).name}:{statement.lineno} ({type(error).__name__}: {text})"
        self._imports.skipped.append(why)
        for name in _bound(statement):
            scope.pop(name, None)
            self._imports.lost[name] = why


def _statements(module: ast.Module) -> Iterator[ast.stmt]:
    """Each imported name stands or falls alone."""
    for one in module.body:
        if isinstance(one, ast.Import):
            yield from (ast.copy_location(ast.Import([name]), one) for name in one.names)
        elif isinstance(one, ast.ImportFrom):
            parts = (ast.ImportFrom(one.module, [name], one.level) for name in one.names)
            yield from (ast.copy_location(part, one) for part in parts)
        else:
            yield one


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        if node.asname or "." not in node.name:
            yield node.asname or node.name
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def _packages(error: Exception) -> Iterator[str]:
    """Those whose import it ended, the outermost first."""
    for frame, _ in walk_tb(error.__traceback__):
        top = (frame.f_globals.get("__package__") or "").partition(".")[0]
        if frame.f_code.co_name == "<module>" and top and top not in _WHOLE:
            yield top


def _as_module(source: str) -> str:
    """A file of a package by its dotted name, with the package's folder on the path."""
    where, _, function = source.rpartition(":")
    path = Path(where).resolve().with_suffix("")
    homes = [one for one in path.parents if (one / "__init__.py").is_file()]
    if not where.endswith(".py") or not homes:
        return source
    sys.path.insert(0, str(homes[-1].parent))
    return f"{'.'.join(path.relative_to(homes[-1].parent).parts)}:{function}"
