"""Loading what a user names as `FILE.py:NAME` or `MODULE:NAME`: a function, or an op."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.ops import BUILT_IN_OPS, OPS, NamedOp, find_op, unknown_op

Function = Callable[..., Any]
_OP_FILES: dict[str, tuple[bytes, ModuleType]] = {}


def load_ops(files: Iterable[str]) -> None:
    """Run each file or module that declares ops, unless it has run as it now is."""
    for file in files:
        _op_module(file)


def reload_ops(files: Iterable[str]) -> None:
    """Run each file again, so that its ops replace any of the same name that were loaded since."""
    for file in files:
        _OP_FILES.pop(os.path.realpath(file), None)
        _op_module(file)


def _op_module(where: str) -> ModuleType:
    is_file = where.endswith(".py")
    key = os.path.realpath(where) if is_file else where
    text = Path(where).read_bytes() if is_file and os.path.isfile(where) else b""
    if key not in _OP_FILES or _OP_FILES[key][0] != text:
        try:
            _OP_FILES[key] = text, import_file(Path(where)) if is_file else _import_module(where)
        except InputError as error:
            raise InputError(f"{where}: {error}" if text else str(error)) from None
        except (Exception, SystemExit) as error:
            lines = [one.lineno for one in extract_tb(error.__traceback__) if one.filename == key]
            place = f"{where}:{lines[-1]}" if lines else where
            raise InputError(f"{place}: {type(error).__name__}: {error}") from None
    return _OP_FILES[key][1]


def split_op(text: str) -> tuple[str, tuple[str, ...]]:
    """The op's name, and the file that it is from if the text names one. Loads that file."""
    where, _, name = text.rpartition(":")
    if text.endswith(".py"):
        raise InputError(f"{text} names no op; use {text}:NAME")
    if not where:
        return text, ()
    found = getattr(_op_module(where), name, None)
    if getattr(found, "name", None) not in OPS:
        own = [op for op in OPS if op not in BUILT_IN_OPS]
        fix = suggest(name, own) if own and found is None else "declare it with @strideproof.ops.op"
        raise InputError(f"{where} has no op {name!r}; {fix}")
    return str(found.name), (where,)  # type: ignore[union-attr]


def named_op(name: str) -> NamedOp:
    found = find_op(name)
    if found is None:
        raise InputError(unknown_op(name))
    return found


def find(text: str) -> Function:
    """The function named by `FILE.py:FUNC` or `MODULE:FUNC`."""
    where, _, name = text.rpartition(":")
    module = import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    try:
        found: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        fix = suggest(name, public) if public else "define it there"
        raise InputError(f"{where} has no {name!r}; {fix}") from None
    if not callable(found):
        raise InputError(f"{name} is a {type(found).__name__}; name a function")
    function: Function = found
    return function


def _import_module(name: str) -> ModuleType:
    sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"there is no module {name!r}; install it, or give FILE.py:FUNC") from None


def import_file(path: Path) -> ModuleType:
    """Import it as Python would run it, with its folder first on the path."""
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the path")
    path = path.resolve()
    sys.path.insert(0, str(path.parent))
    name = f"{path.stem}_target" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None  # every .py path has both
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Cached bytecode is keyed on whole seconds and size, so it can hide a quick one-character fix.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
