"""Graphs of several nodes.

The two public generators load on first use, since one of them builds on this package.
"""

from importlib import import_module
from typing import Any

_HOMES = {"gather_graph": "aimed.gather_graphs", "general_graph": "graphs.general"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"strideproof.strategies.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
