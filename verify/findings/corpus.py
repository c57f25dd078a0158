"""A corpus: a folder of case files, kept free of duplicates and named for review."""

import re
from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError


def paths(folder: str | Path) -> list[Path]:
    """Every case file under the folder, sorted. Hidden files and folders are left out."""
    root = Path(folder)
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{folder}: no such file or folder; check the path")
    return sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() == ".json"
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )


def cases(folder: str | Path, runnable: bool = True) -> Iterator[tuple[Path, Case]]:
    """The folder's cases, read one at a time."""
    for path in paths(folder):
        yield path, read_case(path, runnable=runnable)


def identity(case: Case) -> str:
    """Equal for duplicates: the same problem, noted as failing on the same target."""
    record = case.finding or Record()
    noted = repr((record.target, sorted(record.faults))).encode("utf-8", "backslashreplace")
    return blake2b(case.digest() + noted, digest_size=16).hexdigest()


def main_op(case: Case) -> str:
    """The op that a person would file the case under: its first indexed one."""
    ops = [node.op for node in case.nodes if node.family == "indexed"]
    return next(iter(ops or [node.op for node in case.nodes]), "copy")


def name_of(case: Case) -> str:
    """A file name such as `simd-mismatch-gather_elements-1f0c9a2e.json`, the same on every run."""
    record = case.finding
    if record and record.target and record.kind:
        words = [_slug(re.split(r"[/\\]", record.target)[-1]), record.kind, main_op(case)]
    else:
        words = [_slug(case.title or "") or main_op(case)]
    return "-".join([*filter(None, words), identity(case)[:8]]) + ".json"


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower().replace(".py:", ":"))[:48].strip("-")


def find(folder: str | Path, case: Case) -> Path | None:
    """The file that already holds the case, under any name."""
    if not Path(folder).is_dir():
        return None
    wanted = identity(case)
    return next((path for path, held in cases(folder, False) if identity(held) == wanted), None)


def add(folder: str | Path, case: Case) -> Path:
    """Save the case and return its file. A duplicate only passes on its `known` mark."""
    if Path(folder).exists() and not Path(folder).is_dir():
        raise InputError(f"{folder}: is a file; give a folder for the corpus")
    path = find(folder, case)
    if path is None:
        path = Path(folder) / name_of(case)
        write_case(case, path)
    elif case.finding and case.finding.known:
        held = read_case(path, runnable=False)
        write_case(marked(held, case.finding.known), path)
    return path


def marked(case: Case, known: str | None) -> Case:
    """The case with its failure accepted for a reason or, given None, no longer accepted."""
    return replace(case, finding=replace(case.finding or Record(), known=known))
