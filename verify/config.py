"""A project's settings, from `strideproof.toml` or `[tool.strideproof]` in `pyproject.toml`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import tomli

from strideproof.models.ir.errors import CaseError, InputError, suggest
from strideproof.models.ir.textfile import read_text
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.compare import DERIVED_BOUND, Tolerance
from strideproof.verify.folder_settings import folder_options
from strideproof.verify.oracle.promises import OUT_OF_RANGE
from strideproof.verify.targets.abilities import split_prefix
from strideproof.verify.targets.folder_options import PREFIX, FolderOptions
from strideproof.verify.user_code import load_ops, split_op

OWN_FILE, PROJECT_FILE = "strideproof.toml", "pyproject.toml"
FROM_PROMISES = ("in_place", "stray_indices")  # the domain's fields that follow a target's options
_DOMAIN_KEYS = tuple(one.name for one in fields(Domain) if one.name not in FROM_PROMISES)
_SWITCHES = ("in_place", "negative_out_of_range", "accumulates_float32", "fresh_result", "huge")
KEYS = (
    *_DOMAIN_KEYS,
    "contiguous",
    "rtol",
    "atol",
    "targets",
    "op",
    "op_files",
    "out_of_range",
    *_SWITCHES,
    "chip",
    "ascend",
)


@dataclass(frozen=True, slots=True)
class Config:
    """`op` is the one op that the targets serve, if so. `path` is the file that was read.

    The fields after it are those of `TargetOptions`, and `said` has the keys that were given.
    """

    domain: Domain = EVERYTHING
    tolerance: Tolerance = DERIVED_BOUND
    targets: tuple[str, ...] = ()
    op: str | None = None
    path: Path | None = None
    op_files: tuple[str, ...] = ()
    out_of_range: str | None = None
    in_place: bool = False
    negative_out_of_range: bool = False
    accumulates_float32: bool = False
    fresh_result: bool = False
    huge: bool | None = None
    chip: str | None = None
    ascend: FolderOptions = field(default_factory=FolderOptions)
    said: frozenset[str] = field(default=frozenset(), compare=False)


def load(
    path: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    op: str | None = None,
    *,
    flags: Mapping[str, str] | None = None,
) -> Config:
    """The file's settings, with `overrides` and `op` in their place where those are not None.

    Without `path` the nearest file of the project is read, if there is one. `flags` spells the
    keys of `overrides` for error messages.
    """
    path = find(Path.cwd()) if path is None else Path(path)
    given = {**(overrides or {}), **({} if op is None else {"op": op})}
    given = {key: value for key, value in given.items() if value is not None}
    stored = {} if path is None else _table(path) or {}
    if given.keys() & {"layouts", "contiguous"}:  # two spellings of one setting
        stored = {k: value for k, value in stored.items() if k not in ("layouts", "contiguous")}
    if "ops" in given:
        stored.pop("op", None)
    try:
        files = [] if path is None else _stored_op_files(stored, path)
        files += _texts("op_files", given.get("op_files", ()))
        load_ops(files)
        if isinstance(given.get("op"), str):
            given["op"], more = split_op(given["op"])
            files += more
        table = stored | given | {"op_files": tuple(dict.fromkeys(files))}
        return _config(table, path, "targets" not in given)
    except CaseError as error:
        if error.field in stored.keys() - given.keys():
            raise InputError(f"{path}: {error}") from None
        raise InputError(
            f"{(flags or {}).get(error.field, error.field)}: {error.problem}"
        ) from None


def _stored_op_files(stored: dict[str, Any], path: Path) -> list[str]:
    """The files of ops that the settings name. Their `op` is left as a plain name."""
    files = _texts("op_files", stored.get("op_files", ()))
    where, _, name = str(stored.get("op", "")).rpartition(":")
    if where:
        stored["op"], (file,) = split_op(f"{_from(path, where)}:{name}")
        return [*(_from(path, one) for one in files), file]
    return [_from(path, one) for one in files]


def _from(path: Path, file: str) -> str:
    """A Python file is named from the folder of the settings, wherever the command runs."""
    return os.path.relpath(path.parent / file) if file.endswith(".py") else file


def _texts(key: str, value: object) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        example = "kernel.py:gather" if key == "targets" else "ops.py"
        raise CaseError(key, f'must be a list of text, such as ["{example}"]')
    return list(texts)


def of_folder(targets: Iterable[str]) -> Path | None:
    """The settings in the operator folder that is the target, if it has its own."""
    files = (
        Path(text.removeprefix(PREFIX), OWN_FILE) for text in targets if text.startswith(PREFIX)
    )
    return next((file for file in files if file.is_file()), None)


def find(start: Path) -> Path | None:
    """The nearest settings file, from `start` up to the root of its project.

    Outside any project only `start` is looked in, since a file can name a command to run.
    """
    folders = [start, *start.parents]
    roots = (f for f in folders if any(os.path.exists(f / n) for n in (".git", PROJECT_FILE)))
    for folder in folders[: folders.index(next(roots, start)) + 1]:
        if os.path.isfile(folder / OWN_FILE):
            return folder / OWN_FILE
        project = folder / PROJECT_FILE
        mentioned = os.path.isfile(project) and "strideproof" in read_text(project)
        if mentioned and _table(project) is not None:
            return project
    return None


def _table(path: Path) -> dict[str, Any] | None:
    """The settings in a file. Either file may hold them under `[tool.strideproof]`."""
    try:
        document = tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}; correct the TOML") from None
    except RecursionError:
        raise InputError(f"{path}: the TOML nests too deeply; use plain keys and lists") from None
    tool = document.get("tool")
    table = tool.get("strideproof") if isinstance(tool, dict) else None
    if path.name != PROJECT_FILE and (table is None or len(document) > 1):
        table = document
    if table is None:
        return None
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.strideproof is not a table; write [tool.strideproof]")
    return {key.replace("-", "_"): value for key, value in table.items()}


def _config(table: Mapping[str, Any], path: Path | None, targets_from_file: bool) -> Config:
    for key, value in table.items():
        if key not in KEYS:
            fix = "put its keys at the top level" if isinstance(value, dict) else suggest(key, KEYS)
            raise CaseError(key, f"unknown key; {fix}")
    narrowed = {key: table[key] for key in _DOMAIN_KEYS if key in table}
    switches = {key: table.get(key, False) for key in ("contiguous", *_SWITCHES)}
    if "huge" not in table:  # neither on nor off
        del switches["huge"]
    for key, value in switches.items():
        if not isinstance(value, bool):
            raise CaseError(key, f"is {value!r}; give true or false")
    if (promise := table.get("out_of_range")) not in (None, *OUT_OF_RANGE):
        raise CaseError("out_of_range", f"is {promise!r}; {suggest(str(promise), OUT_OF_RANGE)}")
    if switches.pop("contiguous"):
        if Domain(layouts=table.get("layouts", "contiguous")).layouts != ("contiguous",):
            raise CaseError("contiguous", "rules out the layouts that are listed; drop one of them")
        narrowed["layouts"] = ("contiguous",)
    op = table.get("op")
    if op is None:
        domain = Domain(**narrowed)
    else:
        fixed = narrowed.pop("fixed", ())
        domain = Domain(**{**narrowed, "ops": EVERYTHING.ops, "graphs": False}).around(str(op))
        domain = replace(domain, fixed=Domain(ops=domain.ops, fixed=fixed).fixed + domain.fixed)
    tolerance = Tolerance(*(_bound(key, table.get(key, 0.0)) for key in ("rtol", "atol")))
    targets = _targets(table.get("targets", ()), path if targets_from_file else None)
    return Config(
        domain,
        tolerance,
        targets,
        op,
        path,
        table["op_files"],
        promise,
        **switches,
        chip=table.get("chip"),
        ascend=folder_options(table.get("ascend", {}), path),
        said=frozenset(narrowed),
    )


def _bound(key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e300:
        raise CaseError(key, f"is {value!r}; use a finite number, 0 or more")
    return float(value)


def _targets(value: object, path: Path | None) -> tuple[str, ...]:
    targets = []
    for text in _texts("targets", value):
        prefix, source = split_prefix(text)
        file, _, function = source.rpartition(":")
        if path is not None and text.startswith(PREFIX):
            text = PREFIX + os.path.relpath(path.parent / text.removeprefix(PREFIX))
        elif path is not None and file.endswith(".py") and not text.startswith("exec:"):
            text = f"{prefix}{_from(path, file)}:{function}"
        targets.append(text)
    return tuple(dict.fromkeys(targets))
