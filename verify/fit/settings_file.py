"""What `init` writes into an operator folder: the settings that say how it is called."""

import json
import os
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.models.ir.textfile import write_atomic
from strideproof.strategies.domain import Domain
from strideproof.verify.config import OWN_FILE
from strideproof.verify.fit.folder import fit
from strideproof.verify.targets.folder_options import PREFIX
from strideproof.verify.targets.protocol import TargetOptions
from strideproof.verify.user_code import split_op

OPS_FILE = "strideproof_ops.py"
_LEFT_TO_THE_DEFINITION = ("ops", "graphs", "dtypes", "index_dtypes", "max_elements", "fixed")


def write_settings(folder: Path, op: str | None, chip: str | None) -> list[Path]:
    path, ops_file = folder / OWN_FILE, folder / OPS_FILE
    for taken in (one for one in (path, ops_file) if one.exists() or one.is_symlink()):
        raise InputError(f"{taken} exists and would be replaced; move it away first")
    name, files = split_op(op) if op else (None, ())
    options = fit(f"{PREFIX}{folder}", TargetOptions(name, chip=chip), ops_file=ops_file)
    binding = options.ascend.bindings[0]
    if binding.op in BUILT_IN_OPS:
        op = options.op
    else:
        file = os.path.relpath(Path(files[0]).resolve(), folder.resolve()) if files else OPS_FILE
        op = f"{file}:{binding.op}"
    write_atomic(path, "\n".join(_lines(options, op)) + "\n")
    return [one for one in (path, ops_file) if one.exists()]


def _lines(options: TargetOptions, op: str | None) -> Iterator[str]:
    """JSON's text, numbers and lists are also TOML's."""
    served, binding = options.ascend.served, options.ascend.bindings[0]
    assert served is not None
    yield "# How strideproof calls this operator. docs/operator-folders.md explains each line."
    yield f'targets = ["{PREFIX}."]'
    yield f"op = {json.dumps(op, ensure_ascii=False)}"
    yield from [f"chip = {json.dumps(options.chip)}"] * bool(options.chip)
    if served.fixed:
        pairs = (f"{k} = {json.dumps(v)}" for k, v in served.fixed if v is not None)
        yield f"fixed = {{ {', '.join(pairs)} }}"
    yield from ("", "# The inputs that it serves. Its dtypes are those of its definition.")
    plain = Domain(ops=served.ops)
    for name in (one.name for one in fields(Domain) if one.name not in _LEFT_TO_THE_DEFINITION):
        if (value := getattr(served, name)) != getattr(plain, name):
            yield f"{name} = {json.dumps(value)}"
    yield "# ranks = [1, 2, 3, 4]"
    yield "# duplicate_indices = false"
    yield from (
        "",
        "[ascend]",
        "# What the layer above never passes on. Such failures are listed apart.",
    )
    yield f"filtered = {json.dumps(options.ascend.filtered)}"
    yield from ("", "# What each input and attribute gets, from the op's operands and attributes.")
    yield "[ascend.bind]"
    yield from (f"{name} = {json.dumps(text, ensure_ascii=False)}" for name, text in binding.values)
