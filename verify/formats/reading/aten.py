"""From an ATen call to a case, by what the ops declare in `imports`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.foreign import Foreign, Skip, TableRow, TableTensor
from strideproof.verify.formats.claims import Claims, plain_name
from strideproof.verify.formats.reading import calls

_INDEXED = re.compile(r"index|gather|(?<!slice_)(?<!select_)scatter|embedding")


def _plain(name: str) -> str:
    """`aten.add_.Tensor` and `aten.add.out` are both `add`."""
    return plain_name(name.split(".")[1] if "." in name else name)


def is_indexed(name: str, ops: Claims) -> bool:
    """Whether an op claims the call, or its name says that a user would miss it."""
    return _plain(name) in ops or bool(_INDEXED.search(name))


def case_of(
    name: str, args: Sequence[Any], keywords: Mapping[str, Any], ops: Claims, seed: int = 0
) -> calls.RowCase:
    """Each tensor among the arguments is a `TableTensor`. Raises `Skip`."""
    attrs = {key: value for key, value in keywords.items() if not isinstance(value, TableTensor)}
    unknown = f"{'.'.join(name.split('.')[:2])[:60]} has no counterpart"
    claimed = ops.get(_plain(name), [])
    return calls.build(TableRow(name, [], attrs), claimed, seed, unknown, partial(_as, args))


def _as(
    args: Sequence[Any], op: IndexedOp, how: Foreign, row: TableRow, seed: int
) -> calls.RowCase:
    """The words of `how.tensors` name all positional arguments, whether tensors or not."""
    attrs, named = dict(row.attrs), {}
    for at, word in enumerate((how.tensors or " ".join(op.args)).split()):
        name, value = word.removesuffix("?"), args[at] if at < len(args) else None
        if name in op.attrs or name in how.attrs.split():
            attrs |= {} if value is None else {name: value}
        elif name != "_":
            named[name] = _operand(value)
            if value is None and word == name and name not in op.optional:
                raise Skip(f"it has no tensor for {name} of {op.name}")
    try:
        return calls.from_named(op, how, replace(row, attrs=attrs), named, seed)
    except (TypeError, AttributeError):  # a list where the declaration has a tensor, or the reverse
        raise Skip(f"its arguments are not those of {op.name}") from None


def _operand(value: Any) -> Any:
    if isinstance(value, float | complex) or (isinstance(value, int) and abs(value) < 2**63):
        return TableTensor.of(np.array(value))
    members = value if isinstance(value, list | tuple) else [value]
    if not all(one is None or isinstance(one, TableTensor) for one in members):
        raise Skip(f"{str(value)[:40]!r} is no tensor")
    return value
