"""Functions of the standard library that are written in C, as Python that can be followed."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any


class _Compared:
    def __init__(self, compare: Callable[[Any, Any], Any], item: Any) -> None:
        self.compare, self.obj = compare, item

    def __lt__(self, other: "_Compared") -> Any:
        return self.compare(self.obj, other.obj) < 0

    def __gt__(self, other: "_Compared") -> Any:
        return self.compare(self.obj, other.obj) > 0

    def __eq__(self, other: Any) -> Any:
        return self.compare(self.obj, other.obj) == 0

    def __ne__(self, other: Any) -> Any:
        return self.compare(self.obj, other.obj) != 0


_Compared.__module__ = "functools"  # the interpreter looks into no class of the prover's


def _cmp_to_key(compare: Callable[[Any, Any], Any]) -> Callable[[Any], _Compared]:
    return lambda item: _Compared(compare, item)


def _compress(items: Iterable[Any], tests: Iterable[Any]) -> Iterator[Any]:
    return (item for item, test in zip(items, tests, strict=False) if test)


IN_PYTHON = {
    id(functools.cmp_to_key): _cmp_to_key,
    id(itertools.compress): _compress,
}
