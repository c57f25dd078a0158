"""What a folder's CMake files, and its repository's table of options, say for a chip."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from strideproof.models.ir.errors import InputError

# The vendor's names for the chips. Those that share a core run the same kernels.
_CHIPS = {
    **dict.fromkeys(("ascend950", "ascend910_95"), "ascend950"),
    **dict.fromkeys(("ascend910b", "ascend910_93"), "ascend910b"),
}
ARCH_FOLDERS = {"ascend950": ("arch35",), "ascend910b": ("arch22", "arch32")}
_OPTIONS_TABLE = "scripts/kernel/binary_config/ascendc_config.json"
_Arguments = dict[str, list[str]]


def chip_of(unit: str) -> str | None:
    return _CHIPS.get(unit.lower())


@dataclass(frozen=True, slots=True)
class BuildSettings:
    """`tiling_folder` is None if no file pairs chips with folders, and "" if this chip has none."""

    tiling_folder: str | None
    kernel_source: str | None
    dependencies: tuple[str, ...]
    auto_sync: bool
    defines: tuple[tuple[str, str], ...]


def read_settings(folder: Path, root: Path | None, op_type: str, chip: str) -> BuildSettings:
    tiling_folder = kernel_source = None
    dependencies: list[str] = []
    options = _listed_options(root, op_type, chip)
    for command, words in _commands(folder):
        given = _by_keyword(words)
        units = given.get("COMPUTE_UNIT") or given.get("COMPUTE_UNITS") or [chip]
        places = [at for at, unit in enumerate(units) if chip_of(unit) == chip]
        if command == "add_modules_sources":
            dependencies += given.get("DEPENDENCIES", ())
            if folders := given.get("TILING_DIR"):
                tiling_folder = next((folders[at] for at in places if at < len(folders)), "")
        elif command == "add_kernel_sources" and places:
            kernel_source = next(iter(given.get("KERNEL_SRC", ())), kernel_source)
            options += given.get("OPTIONS", ())
            if switch := given.get("AUTO_SYNC"):
                options.append(_sync_option(switch[0].lower() != "false"))
        elif command.endswith("compile_options") and places:
            names = {*given.get("OP_NAME", ()), *words[:1]}
            if names & {"ALL", op_type}:
                options += given.get("OPTIONS", ())
    switches = re.findall(r"--cce-auto-sync(=off)?", " ".join(options))
    macros = (
        option[2:].partition("=") for option in options if re.match(r"-D\w+(=[^$]*)?$", option)
    )
    defines = tuple((name, text if sign else "1") for name, sign, text in macros)
    auto_sync = switches[-1:] != ["=off"]
    return BuildSettings(tiling_folder, kernel_source, (*dependencies,), auto_sync, defines)


def _sync_option(on: bool) -> str:
    return f"--cce-auto-sync={'on' if on else 'off'}"


def _commands(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each command with its words. Variables that these files set are filled in."""
    variables: _Arguments = {}
    for path in (folder / part / "CMakeLists.txt" for part in ("", "op_host", "op_kernel")):
        text = path.read_bytes().decode("latin-1") if path.is_file() else ""
        for command, inside in re.findall(r"(\w+)\s*\(([^()]*)\)", re.sub(r"#[^\r\n]*", "", text)):
            words = [
                value
                for word in re.findall(r'[^\s";]+', inside)
                for value in (variables.get(word[2:-1], [word]) if word[:2] == "${" else [word])
            ]
            if command.lower() == "set" and words:
                variables[words[0]] = words[1:]
            yield command.lower(), words


def _by_keyword(words: list[str]) -> _Arguments:
    given: _Arguments = {}
    values: list[str] = []
    for word in words:
        if re.fullmatch("[A-Z_]+", word) and word not in ("TRUE", "FALSE", "ALL"):
            values = given.setdefault(word, [])
        else:
            values.append(word)
    return given


def _listed_options(root: Path | None, op_type: str, chip: str) -> list[str]:
    """Only this operator's rows are parsed, so that a slip in another's stops nothing."""
    if root is None or not (root / _OPTIONS_TABLE).is_file():
        return []

    def for_chip(value: object) -> object:
        if not isinstance(value, dict):
            return value
        units = [unit for unit in (chip, *value) if unit in value and chip_of(unit) == chip]
        return value[units[0]] if units else None

    text = re.sub(r",(?=\s*[}\]])", "", (root / _OPTIONS_TABLE).read_bytes().decode("latin-1"))
    options: list[str] = []
    for start in re.finditer(rf'\{{[^{{}}]*"name"\s*:\s*"{op_type}"', text):
        try:
            row = json.JSONDecoder().raw_decode(text, start.start())[0]
        except ValueError as error:
            raise InputError(f"{root / _OPTIONS_TABLE}: mend {op_type}'s row: {error}") from None
        if chip in map(chip_of, row.get("compute_units") or [chip]):
            listed = for_chip(row.get("compile_options"))
            options.append(_sync_option(for_chip(row.get("auto_sync")) is not False))
            options += map(str, listed if isinstance(listed, list) else ())
    return options
