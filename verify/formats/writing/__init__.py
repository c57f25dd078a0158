"""Repros that need no strideproof."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.text import unescaped
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.formats.writing import onnx_file, raw, script, ttk
from strideproof.verify.formats.writing.confirm import confirm
from strideproof.verify.formats.writing.export import Export, Files
from strideproof.verify.oracle import IndexOutOfRange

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
) -> Exported:
    """Without `target`, a script runs the one that the case notes, called as it was then."""
    case = read_case(path)
    if out.exists() and (out.is_dir() != (form == "bin") or os.path.samefile(path, out)):
        wanted = "a folder" if form == "bin" else "a new file"
        raise InputError(f"--out {out} is in the way; name {wanted} for --to {form}")
    record, node = case.finding or Record(), case.only_node
    noted = record.target and unescaped(record.target)
    op = op or (record.op if target in (None, noted) else None)
    if op is not None and (node is None or node.op != op):
        raise InputError(f"{path}: is not one {op}; leave --op out")
    export = Export(case, out, target or noted, op)
    try:
        made = FORMS[form](export)
    except IndexOutOfRange as error:
        raise InputError(f"{path}: {error}, so there is no right answer to export") from None
    except (InputError, Declined) as error:
        raise InputError(f"{path}: {error}") from None
    for file, content in made.contents.items():
        write_atomic(file, content)
    fails = None
    if rerun and export.target:
        fails, note = confirm(export, made.rerun)
        made.notes.append(note)
    return Exported(tuple(made.contents), tuple(made.notes), fails)
