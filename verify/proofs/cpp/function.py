"""A C++ function that Python code can call, on plain integers or on symbolic ones."""

import operator
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections import namedtuple
from collections.abc import Callable, Sequence
from pathlib import Path as FilePath
from typing import Any

from strideproof.models.address.domain import Bool, Int
from strideproof.models.ir.errors import InputError
from strideproof.verify.proofs.cpp import build
from strideproof.verify.proofs.cpp.machine import IrExecutor
from strideproof.verify.proofs.cpp.program import Module
from strideproof.verify.proofs.cpp.running import CompiledProgram
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import SymbolicValue

_SPEC = re.compile(
    r"(.*?[^:]):((?:[A-Za-z_]\w*::)*[A-Za-z_]\w*(?:<[\w:, ]+>)?)", re.ASCII | re.DOTALL
)


def is_cpp(spec: str) -> bool:
    found = _SPEC.fullmatch(spec)
    return (found[1] if found else spec.rstrip(":")).lower().endswith(build.SUFFIXES)


def split_spec(spec: str, folder: FilePath) -> tuple[FilePath, str]:
    found = _SPEC.fullmatch(spec)
    if not found:
        raise InputError(f"{spec!r} names no function; write FILE.cpp:FUNC")
    if not (folder / found[1]).is_file():
        raise InputError(f"{folder / found[1]} is no file; check the path")
    return folder / found[1], found[2]


def as_numbers(args: Sequence[Any]) -> list[Int]:
    """As `entry.h` reads them."""
    numbers: list[Any] = []
    for arg in args:
        numbers += [len(arg), *arg] if isinstance(arg, list | tuple) else [-1, arg]
    if len(numbers) > build.MAX_NUMBERS:
        raise ValueError(f"a C++ function takes at most {build.MAX_NUMBERS} numbers")
    return [n if isinstance(n, SymbolicValue) else int(operator.index(n)) for n in numbers]


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class CppFunction:
    """A call runs the compiled code. The prover follows the IR that it was compiled from."""

    def __init__(
        self,
        source: FilePath,
        name: str,
        call: str,
        fields: Sequence[str] = (),
        extras: build.BuildExtras | None = None,
    ) -> None:
        self.__name__ = name
        self._record: Any = namedtuple("Result", fields) if fields else None
        folder = tempfile.mkdtemp(prefix="strideproof-")
        weakref.finalize(self, _remove, folder, os.getpid())
        text, program = build.build(source, call, FilePath(folder), extras or build.BuildExtras())
        self._module, self._program = Module(text), CompiledProgram(program)

    def _result(self, values: Sequence[Any]) -> Any:
        if self._record:
            return self._record(*values)
        return values[0] if len(values) == 1 else tuple(values)

    def __call__(self, *args: Any) -> Any:
        return self._result(self._program.run(as_numbers(args)))

    def cases(self, path: Path, *args: Any) -> list[tuple[Bool, tuple[Any, ...]]]:
        """The numbers that it returns, under each of some disjoint conditions."""
        return IrExecutor(self._module, path).run(as_numbers(args))

    def follow(self, path: Path, *args: Any) -> Any:
        """The result. What follows supposes that the call returned."""
        cases = self.cases(path, *args)
        returns = path.disjoin(condition for condition, _ in cases)
        path.assume(path.opposite(path.conjoin((*path.guard, path.opposite(returns)))))
        if not cases:
            path.refuse(f"{self.__name__}, which never returns")
        values = cases.pop()[1]
        for condition, others in cases:
            values = tuple(
                path.choose(condition, *pair) for pair in zip(others, values, strict=True)
            )
        return self._result(values)


def cpp_rule(spec: str, rank: int) -> CppFunction:
    source, name = split_spec(spec, FilePath())
    return CppFunction(source, name, build.rule_call(name, rank))


def cpp(spec: str, *, fields: Sequence[str] = ()) -> Callable[..., Any]:
    """The function `FILE.cpp:FUNC`, for theorems to call. The path is relative to the calling file.

    It takes integers, and lists of them for a `std::vector` or `std::array`. It returns an integer,
    or a tuple of several. For a struct, `fields` names the members to return as a named tuple.
    """
    caller = FilePath(sys._getframe(1).f_globals.get("__file__", "."))
    source, name = split_spec(spec, caller.parent)
    if isinstance(fields, str) or not all(field.isidentifier() for field in fields):
        raise InputError(f"fields is {fields!r}; give a list of the struct's members")
    return CppFunction(source, name, build.function_call(name, fields), fields)
