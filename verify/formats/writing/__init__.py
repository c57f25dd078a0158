"""Repros that need no strideproof."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.text import unescaped
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.formats.writing import onnx_file, raw, script, ttk
from strideproof.verify.formats.writing.confirm import confirm
from strideproof.verify.formats.writing.export import PROMISES, Export, Files
from strideproof.verify.oracle import IndexOutOfRange
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.user_code import named_op

FORMS: dict[str, Callable[[Export], Files]] = {
    "numpy": script.numpy_script,
    "torch": script.torch_script,
    "pytest": script.pytest_module,
    "onnx": onnx_file.model,
    "bin": raw.folder,
    "ttk": ttk.row,
}


@dataclass(frozen=True, slots=True)
class Exported:
    """`fails` is whether the export failed when it was run, and None if it was not."""

    paths: tuple[Path, ...]
    notes: tuple[str, ...]
    fails: bool | None = None


def export_file(
    path: str,
    form: str,
    out: Path,
    target: str | None = None,
    op: str | None = None,
    *,
    rerun: bool = False,
    promises: Mapping[str, Any] | None = None,
) -> Exported:
    """Without `target`, a script runs the one that the case notes, called as it was then.

    It is held to the promises that the case notes, and to `promises`.
    """
    case = read_case(path)
    if out.exists() and (out.is_dir() != (form == "bin") or os.path.samefile(path, out)):
        wanted = "a folder" if form == "bin" else "a new file"
        raise InputError(f"--out {out} is in the way; name {wanted} for --to {form}")
    try:
        export = _export(case, out, target, op, promises or {})
        made = FORMS[form](export)
    except IndexOutOfRange as error:
        raise InputError(f"{path}: {error}, so there is no right answer to export") from None
    except (InputError, Declined) as error:
        raise InputError(f"{path}: {error}") from None
    if case.finding and case.finding.huge and made.rerun is None:
        made.notes.append("it has the case's own sizes; the finding's message has the grown ones")
    for file, content in made.contents.items():
        write_atomic(file, content)
    fails = None
    if rerun and export.target:
        fails, note = confirm(export, made.rerun)
        made.notes.append(note)
    return Exported(tuple(made.contents), tuple(made.notes), fails)


def _export(
    case: Case, out: Path, target: str | None, op: str | None, promises: Mapping[str, Any]
) -> Export:
    record, node = case.finding or Record(), case.only_node
    noted = record.target and unescaped(record.target)
    op = op or (record.op if target in (None, noted) else None)
    named = None if op is None else named_op(op)
    if named is not None:
        if node is None or node.op != named.op.name:
            raise InputError(f"is not one {op}; leave --op out")
        for name, value in named.alias.fixed.items():
            if node.attrs.get(name, value) != value:
                raise InputError(f"has another {name} than {op} has; use --op {node.op}")
    promised = {k: v for k, v in {**record.options, **promises}.items() if k in PROMISES}
    for name, value in promised.items():
        if value not in PROMISES[name]:
            known = ", ".join(str(one).lower() for one in PROMISES[name] if one is not None)
            raise InputError(f"{name} is {str(value)[:40]!r}; use one of {known}")
    device, text = record.device or "cpu", target or noted or ""
    spec = TargetSpec(text, op, device=device, threads=record.threads, **promised)
    return Export(case, out, spec, named)
