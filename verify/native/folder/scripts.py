"""A folder's golden script and input script. They are the user's code: call them in a child."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import numpy as np

from strideproof.models.ir.errors import InputError
from strideproof.verify.process import child
from strideproof.verify.process.child import Child, Died
from strideproof.verify.targets.crash_site import first_line
from strideproof.verify.user_code import import_file

Role = Literal["golden", "input"]
Script = Callable[[Sequence[Any], Mapping[str, Any]], list[Any]]
# An input script gives only hints, and one that looks for free places may never find enough.
_TIMEOUT_S = {"golden": 120.0, "input": 15.0}
_MOST_DEATHS = {"golden": 3, "input": 1}


def script_of(folder: Path, role: Role) -> Path | None:
    path = folder / "tests" / "assets" / f"{role}.py"
    return path if path.is_file() else None


def compares_by_itself(path: Path) -> bool:
    """Whether a golden script has a comparison of its own, which may pass over some elements."""
    text = path.read_text(encoding="utf-8", errors="replace")
    return bool(re.search(r"^\s*(def (pre_)?compare\(|(pre_)?compare\s*=)", text, re.MULTILINE))


def load(path: Path, role: Role) -> Script:
    """It takes the inputs in the definition's order, and the attributes, and gives a list."""
    function = _function(vars(import_file(path)), role)
    if function is None:
        raise InputError(f'{path} names no function; add __{role}__ = {{"kernel": {{OP: FUNC}}}}')
    parameters = inspect.signature(function).parameters
    takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters.values())

    def call(inputs: Sequence[Any], attrs: Mapping[str, Any]) -> list[Any]:
        taken = list(parameters)[: len(inputs)]
        attrs = {**facts("input", inputs), **attrs}
        named = {
            k: v for k, v in attrs.items() if k not in taken and (takes_any or k in parameters)
        }
        if tensorflow := sys.modules.get("tensorflow"):  # else each call is slower than the last
            tensorflow.compat.v1.reset_default_graph()
        try:
            made = function(*inputs, **named)
        except TypeError as error:
            if "0-dimensional" not in str(error):
                raise
            made = function(*map(_as_in_old_numpy, inputs), **named)
        return list(made) if isinstance(made, tuple | list) else [made]

    return call


class _OldArray(np.ndarray):  # type: ignore[type-arg,unused-ignore]
    """Scripts count on `int` and `float` of an array of one element, which NumPy 2.4 refuses."""

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())


def _as_in_old_numpy(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_in_old_numpy, value))
    return value.view(_OldArray) if isinstance(value, np.ndarray) else value


def facts(side: Literal["input", "output"], tensors: Sequence[Any]) -> dict[str, list[Any]]:
    """What the vendor's test tool tells a script of its operands, beside the attributes."""

    def each(tell: Callable[[Any], Any], some: Sequence[Any]) -> list[Any]:
        return [
            each(tell, one) if isinstance(one, list) else None if one is None else tell(one)
            for one in some
        ]

    return {
        f"{side}_dtypes": each(lambda one: np.asarray(one).dtype.name, tensors),
        f"{side}_ori_shapes": each(np.shape, tensors),
    }


def _function(names: Mapping[str, Any], role: Role) -> Callable[..., Any] | None:
    """The one that the script registers for the kernel, or else its only one that is so named."""

    def registered(table: object) -> list[Any]:
        values = table.values() if isinstance(table, dict) else ()
        return [names.get(one) if isinstance(one, str) else one for one in values]

    table = names.get(f"__{role}__")
    found = registered(table.get("kernel") if isinstance(table, dict) else None)
    members = ("golden",) if role == "golden" else ("customize_inputs", "input")
    found += [getattr(spec, m, None) for spec in registered(names.get("__spec__")) for m in members]
    plain = [one for name, one in names.items() if role in name and inspect.isfunction(one)]
    return next((one for one in (*found, *plain[: len(plain) == 1]) if callable(one)), None)


class IsolatedScript:
    """A script in a process of its own. Whatever goes wrong there declines the case."""

    def __init__(self, path: Path, role: Role) -> None:
        self._path, self._serve = path, partial(_serve, path, role)
        self._child: Child | None = None
        self._role = role
        self._owner = 0
        self._deaths = 0  # in a row
        self.last_error = ""

    @property
    def is_unusable(self) -> bool:
        """It needs a module that is not installed, or keeps dying."""
        return self._deaths >= _MOST_DEATHS[self._role]

    def __call__(self, /, *inputs: Any, **attrs: Any) -> tuple[Any, ...]:
        return tuple(one for one in self.results(inputs, attrs) if one is not None)

    def results(self, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> list[Any]:
        if self.is_unusable:
            raise NotImplementedError(self.last_error)
        if self._child is None or self._owner != os.getpid():  # a fork needs its own
            self._child, self._owner = Child.spawn(self._serve), os.getpid()
        self._child.send((inputs, attrs))
        reply = (
            self._child.receive() if child.ready([self._child], _TIMEOUT_S[self._role]) else None
        )
        self._deaths = 0 if isinstance(reply, list | str) else self._deaths + 1
        if isinstance(reply, list):
            return reply
        if not isinstance(reply, str):
            self.close()
            reply = (
                f"ends with {child.ending(reply.status)}" if isinstance(reply, Died) else "hangs"
            )
        if missing := re.match(r"raises ModuleNotFoundError: No module named '(\w+)", reply):
            self._deaths = _MOST_DEATHS[self._role]
            reply = f"imports {missing[1]}, which is not installed"
        self.last_error = f"{self._path.name} {reply}"
        raise NotImplementedError(self.last_error)

    def close(self) -> None:
        if self._child is not None and self._owner == os.getpid():
            child.stop([self._child], grace_s=0)
        self._child = None


def golden_script(path: str | Path) -> IsolatedScript:
    """An operator folder's `golden.py`, to call from an op's reference.

    It takes the operator's inputs in order and its attributes by name, and gives the results.
    """
    return IsolatedScript(Path(path).absolute(), "golden")


def _serve(path: Path, role: Role, line: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # such scripts print on every call
    script = None
    while True:
        inputs, attrs = line.recv()
        try:
            script = script or load(path, role)
            np.random.seed(0)
            made = script(inputs, attrs)
            line.send([np.asarray(one) if hasattr(one, "__array__") else one for one in made])
        except Exception as error:
            line.send(f"raises {type(error).__name__}: {first_line(error)}")
