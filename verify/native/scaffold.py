"""Writes a working kernel, its adapter and its settings, for a user to start from."""

from importlib.resources import files
from pathlib import Path

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.textfile import write_atomic

_TEMPLATES = files("strideproof.models") / "starters"


def write_starter(folder: Path, op: str | None = None) -> list[Path]:
    """Nothing is written if any of the files exists with other content."""
    ops = sorted(one.name for one in _TEMPLATES.iterdir())
    op = op or ops[0]
    if op not in ops:
        raise InputError(f"there is no starter kernel for {op!r}; {suggest(op, ops)}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    # The suffix keeps a template from being taken for a part of this package.
    contents = {
        folder / template.name.removesuffix(".jinja"): template.read_bytes()
        for template in (_TEMPLATES / op).iterdir()
    }
    for path, content in contents.items():
        if path.is_symlink() or (path.exists() and path.read_bytes() != content):
            raise InputError(f"{path} exists and would be replaced; name another folder")
    for path, content in contents.items():
        write_atomic(path, content)
    return sorted(contents)
