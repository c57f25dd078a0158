"""Python's `len` and `int` must give a plain integer, and `type` would give a stand-in away. So a
wrapper's module that uses them on a size gets others while it is being proved."""

import linecache
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

_NAMES = ("len", "int", "type")
_LIBRARIES = ("strideproof", "torch", "triton", "numpy")
_SHADOWED: list[dict[str, Any]] = []  # the modules' globals


class Restart(BaseException):
    """The path must be run again, since a module has only now got builtins of its own."""


def shadow(frame: FrameType) -> None:
    """The module gets builtins of its own."""
    scope = frame.f_globals
    if all(scope is not known for known in _SHADOWED) and scope.keys().isdisjoint(_NAMES):
        _SHADOWED.append(scope)
        raise Restart


@contextmanager
def builtins_as(names: dict[str, Any]) -> Iterator[None]:
    """Within it, the wrapper's modules see these in place of the builtins."""
    scopes = list(_SHADOWED)
    before = [{name: scope.pop(name) for name in _NAMES if name in scope} for scope in scopes]
    for scope in scopes:
        scope.update(names)
    try:
        yield
    finally:
        for scope, old in zip(scopes, before, strict=True):
            for name in names:
                del scope[name]
            scope.update(old)


def _caches(scope: dict[str, Any]) -> dict[str, Any]:
    return {name: one for name, one in scope.items() if type(one) is type(_calls_type)}


def look_for_caches(frame: FrameType) -> None:
    """A size is used as a key, which may be for `functools.cache`."""
    if not _is_library(frame) and _caches(frame.f_globals):
        shadow(frame)


@contextmanager
def without_caches() -> Iterator[None]:
    """Within it, the cached functions of the wrapper's modules run at every call."""
    found = [(scope, _caches(scope)) for scope in _SHADOWED]
    for scope, cached in found:
        scope.update({name: one.__wrapped__ for name, one in cached.items()})
    try:
        yield
    finally:
        for scope, cached in found:
            scope.update(cached)


def _is_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


@cache
def _calls_type(file: str) -> bool:
    return bool(re.search(r"(?<![\w.])type\(", "".join(linecache.getlines(file))))


def look_for_type(frame: FrameType) -> None:
    """A call of `type` cannot be noticed, so each module that asks about a tensor is searched."""
    if not _is_library(frame) and _calls_type(frame.f_code.co_filename):
        shadow(frame)
