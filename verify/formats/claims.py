"""Which ops claim each name that a format has for an op."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.foreign import Foreign
from strideproof.models.ir.ops import BUILT_IN_OPS, OPS


class Claim(NamedTuple):
    op: IndexedOp
    how: Foreign


Claims = dict[str, list[Claim]]


def plain_name(name: object) -> str:
    """`aclnnTopK` and `top_k` are one name."""
    return re.sub(r"[^a-z0-9]", "", str(name).lower()).removeprefix("aclnn")


def entries(op: IndexedOp, form: str) -> Iterator[tuple[str, Foreign]]:
    """What the op declares, and then its own name, if it gave that no other meaning."""
    declared = [(name, how) for how in op.imports for name in how.names_in(form)]
    yield from declared
    own = {"ttk": op.name, "atk": op.name, "onnx": op.onnx}.get(form)
    if isinstance(own, str) and all(plain_name(name) != plain_name(own) for name, _ in declared):
        yield own, Foreign(f"{form}:{own}", attrs=" ".join(op.attrs))


def claims(form: str, preferred: str | None = None) -> Claims:
    """By plain name, in the order of trial: the preferred op, users' ops, then the built-in."""
    ops = [one for one in OPS.values() if isinstance(one, IndexedOp)]
    found: Claims = {}
    for op in sorted(ops, key=lambda op: (op.name != preferred, op.name in BUILT_IN_OPS)):
        for name, how in entries(op, form):
            found.setdefault(plain_name(name), []).append(Claim(op, how))
    return found
