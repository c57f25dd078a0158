"""Writes files for a user to start from: a kernel with its adapter and settings, or the examples.

An op's folder of templates holds its SIMT kernel. Its `simd` folder, if it has one, holds a kernel
`DIALECT_CHIP.cpp` for each other dialect and chip, and the files that those share.
"""

from importlib.resources import files
from pathlib import Path

from jinja2 import Template

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.native.chips import DEFAULT_CHIP, Chip, chip_named

DIALECTS = ("simt", "vector", "register")
_TEMPLATES = files("strideproof.models") / "starters"


def write_starter(
    folder: Path, op: str | None = None, dialect: str | None = None, chip: str = DEFAULT_CHIP
) -> list[Path]:
    return _write_new(folder, _files(op, dialect, chip_named(chip)))


def write_examples(folder: Path) -> list[Path]:
    """Copy the manual's examples to `folder/examples`, where its commands look for them."""
    home = Path(str(files("strideproof.examples")))
    shipped = [one for one in home.rglob("*.*") if one.is_file() and one.suffix != ".pyc"]
    shipped.remove(home / "__init__.py")
    contents = {f"examples/{one.relative_to(home)}": one.read_bytes() for one in shipped}
    return _write_new(folder, contents)


def _write_new(folder: Path, by_name: dict[str, bytes]) -> list[Path]:
    """Nothing is written if any of the files exists with other content."""
    contents = {folder / name: text for name, text in by_name.items()}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    for path, content in contents.items():
        if path.is_symlink() or (path.exists() and path.read_bytes() != content):
            raise InputError(f"{path} exists and would be replaced; name another folder")
    for path, content in contents.items():
        write_atomic(path, content)
    return sorted(contents)


def _files(op: str | None, dialect: str | None, chip: Chip) -> dict[str, bytes]:
    ops = sorted(one.name for one in _TEMPLATES.iterdir())
    op = op or ops[0]
    if op not in ops:
        raise InputError(f"there is no starter kernel for {op!r}; {suggest(op, ops)}")
    has_threads = bool(chip.cache_bytes)
    dialect = dialect or ("simt" if has_threads else "vector")
    if dialect not in DIALECTS:
        raise InputError(f"dialect is {dialect!r}; {suggest(dialect, DIALECTS)}")
    if dialect != "vector" and not has_threads:
        raise InputError(f"{chip.name} runs no {dialect} kernels; use the dialect vector")
    templates = {one.name: one for one in (_TEMPLATES / op).iterdir() if one.is_file()}
    if dialect != "simt":
        simd = _TEMPLATES / op / "simd"
        if not simd.is_dir():
            others = ", ".join(one for one in ops if (_TEMPLATES / one / "simd").is_dir())
            raise InputError(f"there is no {dialect} starter for {op}; use the op {others}")
        (source,) = (name for name in templates if name.endswith(".cpp"))
        templates = {one.name: one for one in simd.iterdir() if not one.name.endswith(".cpp")}
        templates[source] = simd / f"{dialect}_{chip.name}.cpp"
    contents = {}
    for name, template in templates.items():
        text = template.read_text(encoding="utf-8")
        if name.endswith(".jinja"):
            text = Template(text, keep_trailing_newline=True).render(chip=chip)
        contents[name.removesuffix(".jinja")] = text.encode()
    return contents
