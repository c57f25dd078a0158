"""A corpus: a folder of case files, kept free of duplicates and named for review."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from hashlib import blake2b
from itertools import chain, count
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.text import unescaped
from strideproof.verify.targets.crash_site import wording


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
    """For file names: the problem, and the target on which it is noted as failing."""
    record = case.finding or Record()
    noted = repr((record.target, sorted(record.faults))).encode("utf-8", "backslashreplace")
    return blake2b(case.digest() + noted, digest_size=16).hexdigest()


def content(case: Case) -> str:
    """Equal for duplicates, which differ at most in their titles, their marks and their history."""
    record = case.finding or Record()
    said = replace(record, known=None, found={}, message=wording(record.message or ""))
    stated = [(name, one.shape, one.tobytes()) for name, one in sorted(case.expect.items())]
    claims = (case.templates and sorted(case.templates), case.expect_index_error, stated)
    text = repr((json.dumps(asdict(said), sort_keys=True), claims))
    return blake2b(case.digest() + text.encode(), digest_size=16).hexdigest()


def main_op(case: Case) -> str:
    """The op that a person would file the case under: its first indexed one."""
    ops = [node.op for node in case.nodes if node.family == "indexed"]
    return next(iter(ops or [node.op for node in case.nodes]), "copy")


def name_of(case: Case) -> str:
    """A file name such as `TARGET-KIND-OP-1f0c9a2e.json`, the same on every run."""
    record = case.finding
    if record and record.target and record.kind:
        words = [
            _slug(re.split(r"[/\\]", unescaped(record.target))[-1]),
            record.kind,
            main_op(case),
        ]
    else:
        words = [_slug(case.title or "") or main_op(case)]
    return "-".join([*filter(None, words), identity(case)[:8]]) + ".json"


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower().replace(".py:", ":"))[:48].strip("-")


class Corpus:
    """A folder that is being added to. It is read once."""

    def __init__(self, folder: str | Path) -> None:
        self._root = Path(folder)
        if self._root.exists() and not self._root.is_dir():
            raise InputError(f"{folder}: is a file; give a folder for the corpus")
        self._root.mkdir(parents=True, exist_ok=True)
        self._held: dict[str, Path] = {}
        for path, case in cases(folder, runnable=False):
            self._held.setdefault(content(case), path)

    def add(self, case: Case) -> tuple[Path, bool]:
        """The case's file, and whether it is new. A duplicate only passes on its `known` mark."""
        key = content(case)
        if (path := self._held.get(key)) is not None:
            if case.finding and case.finding.known:
                write_case(marked(read_case(path, runnable=False), case.finding.known), path)
            return path, False
        plain = self._root / name_of(case)
        longer = (plain.with_stem(f"{plain.stem}-{key[:4]}{n or ''}") for n in count())
        path = next(path for path in chain([plain], longer) if not os.path.lexists(path))
        write_case(case, path)
        self._held[key] = path
        return path, True


def marked(case: Case, known: str | None) -> Case:
    """The case with its failure accepted for a reason or, given None, no longer accepted."""
    return replace(case, finding=replace(case.finding or Record(), known=known))
