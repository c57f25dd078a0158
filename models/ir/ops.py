"""The table of ops: those in `models/ops/`, and any that a user has declared."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import NamedTuple

from strideproof.models.ir.errors import suggest
from strideproof.models.ir.form import declaration
from strideproof.models.ir.form.attributes import Axis
from strideproof.models.ir.form.declaration import OPS as OPS
from strideproof.models.ir.form.declaration import Alias, IndexedOp, Op
from strideproof.models.ir.form.operands import Data, Index

# Ops plug in from above, built-in ones as users' do.
DEFAULT_OPS: tuple[str, ...] = import_module("strideproof.models.ops").DEFAULT_OPS
BUILT_IN_OPS = declaration.seal()
INDEXED_OPS = tuple(name for name in BUILT_IN_OPS if OPS[name].family == "indexed")


class NamedOp(NamedTuple):
    """What the name given to `--op` stands for."""

    op: Op
    alias: Alias = Alias()


def aliases() -> Mapping[str, NamedOp]:
    declared = (one for one in OPS.values() if isinstance(one, IndexedOp))
    return {name: NamedOp(op, alias) for op in declared for name, alias in op.aliases.items()}


def find_op(name: str) -> NamedOp | None:
    """By its own name or an alias."""
    return NamedOp(OPS[name]) if name in OPS else aliases().get(name)


def unknown_op(name: str) -> str:
    """The problem and the fix, for a name that is no op's own."""
    if found := aliases().get(name):
        fixed = "".join(f", {key} {value!r}" for key, value in found.alias.fixed.items())
        return f"{name!r} is called {found.op.name!r} here{fixed}; write that"
    fix = suggest(name, [*OPS, *aliases()])
    own = f"if it is your own, load it with --op FILE.py:{name[:60]} or `op_files`"
    return f"unknown op {name!r}; " + (f"{fix} Or, {own}" if fix.endswith("?") else own)


def indexed_op(name: str) -> IndexedOp:
    op = OPS[name]
    assert isinstance(op, IndexedOp)
    return op


@cache
def gathers() -> tuple[str, ...]:
    """The built-in ops that only pick from one tensor, with one index, along one axis."""
    return tuple(
        name
        for name in INDEXED_OPS
        if [type(one) for one in indexed_op(name).signature.operands.values()] == [Data, Index]
        and isinstance(OPS[name].attrs.get("axis"), Axis)
    )
