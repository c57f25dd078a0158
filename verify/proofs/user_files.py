"""Loads a user's rule or theorems from a Python file."""

import contextlib
import importlib
import linecache
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from inspect import signature
from pathlib import Path
from types import ModuleType

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.textfile import read_text
from strideproof.verify.proofs.classifier import Rule
from strideproof.verify.proofs.library import declared_in
from strideproof.verify.proofs.limit import MAX_IMPORT_CPU_S, Overrun, cpu_limit
from strideproof.verify.proofs.theorem import Theorem


def _execute(path: Path) -> ModuleType:
    text, filename = read_text(path), str(path.resolve())
    module = ModuleType(f"_strideproof_rules_{path.stem}")
    module.__file__ = filename
    # The interpreter reads this very text, whatever the file's encoding or later changes.
    linecache.cache[filename] = (len(text), None, [f"{x}\n" for x in text.split("\n")], filename)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.resolve().parent))
    exec(compile(text, filename, "exec", dont_inherit=True), vars(module))
    return module


@contextlib.contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Also for what a child process or a C library prints, which would spoil `--json`."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _load(where: str) -> ModuleType:
    is_file = where.lower().endswith(".py") or Path(where).is_file()
    try:
        with _printing_to_stderr(), cpu_limit(MAX_IMPORT_CPU_S):
            if is_file:
                return _execute(Path(where))
            sys.path.append(str(Path.cwd()))
            return importlib.import_module(where)
    except InputError:
        raise
    except SyntaxError as error:
        at = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{error.filename or where}{at}: {error.msg}; correct it") from None
    except (Exception, SystemExit, Overrun) as error:
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        at = f", line {own[0].lineno}" if own else ""
        what = "does not end" if isinstance(error, Overrun) else f"raises {error!r}"
        raise InputError(f"{where}{at}: importing it {what}; make it importable") from None


def load_rule(spec: str) -> Rule:
    """`FILE.py:FUNC` or `MODULE:FUNC`."""
    where, _, name = spec.rpartition(":")
    if not where or not name.isidentifier():
        raise InputError(f"--classifier {spec!r} names no function; write FILE.py:FUNC")
    functions = {key: value for key, value in vars(_load(where)).items() if callable(value)}
    if name not in functions:
        fix = suggest(name, functions) if functions else "define it there"
        raise InputError(f"{where} has no function {name!r}; {fix}")
    rule: Rule = functions[name]
    try:
        signature(rule).bind((), ())
    except (TypeError, ValueError):
        raise InputError(f"{spec} cannot be called as {name}(shape, strides); change it") from None
    return rule


def load_theorems(path: str) -> list[Theorem]:
    theorems = declared_in(_load(path))
    if not theorems:
        raise InputError(
            f"{path} declares no theorem; put @strideproof.proofs.theorem on a function, "
            "or use --classifier for a layout rule"
        )
    for name, count in Counter(one.name for one in theorems).items():
        if count > 1:
            raise InputError(f"{path} has {count} theorems named {name!r}; rename all but one")
    return theorems
