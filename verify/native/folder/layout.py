"""Finds the files of an operator folder for a chip, as the vendor's build would."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.verify.native.chips import CHIPS, chip_named
from strideproof.verify.native.diagnostics import code_of
from strideproof.verify.native.folder.build_files import (
    ARCH_FOLDERS,
    BuildSettings,
    chip_of,
    read_settings,
)
from strideproof.verify.native.folder.includes import SideBySide, linked_side_by_side, reached
from strideproof.verify.native.sources import PathLike

_SOURCES = (".cpp", ".cc")
_NOT_HOST = re.compile(r"op_api|config|tests?|build.*|\..*")
_NOT_SEARCHED = re.compile(r"op_host|op_kernel|tests?|build|build_out|\..*")
_DEFINES = re.compile(r"^\s*OP_ADD\s*\(\s*(\w+)", re.MULTILINE)
_DEFINES_ONE = r"\bOP_ADD\s*\(\s*{}\b"
_TILES = r"\bIMPL_OP\w*\s*\(\s*{}\s*\)[^;]*\.\s*Tiling\s*\("
_INFERS = r"\bIMPL_OP\w*\s*\(\s*{}\s*\)[^;]*\.\s*InferShape\s*\("
_ADDS_TILING_CLASS = r'\bREGISTER_\w*TILING_TEMPLATE\w*\s*\(\s*"?{}\b'
# A macro may hold the qualifiers. An entry's last parameter is then the sign of it.
_ENTRY = re.compile(
    r"(?:\b__global__\b[^;(){}#]*|^[A-Z_]+\s+(?=[^;{}]*GM_ADDR\s+\w+\s*\)))\bvoid\s+(\w+)\s*\(",
    re.M,
)


@dataclass(frozen=True, slots=True)
class OperatorFolder:
    """`chips` are those that it supports, newest first. `siblings` hold files that it needs.

    `host_files` and `kernel_files` are the sources and every header that they may include.
    One of `spare_sources` is built only if the linker misses something that it defines.
    `kernel_includes` may lead through links, so resolve the paths that a compiler reports.
    """

    path: Path
    name: str
    op_type: str
    chip: str
    chips: tuple[str, ...]
    host_sources: tuple[Path, ...]
    host_includes: tuple[Path, ...]
    host_files: tuple[Path, ...]
    spare_sources: tuple[Path, ...]
    entry_file: Path
    entry: str
    kernel_includes: tuple[Path, ...]
    kernel_files: tuple[Path, ...]
    kernel_defines: tuple[tuple[str, str], ...]
    siblings: tuple[Path, ...]
    auto_sync: bool


def operator_folders(path: PathLike) -> list[Path]:
    """The path itself if it is an operator folder, and else those below it.

    A project that keeps several operators in one `op_host` gives the file that defines each.
    """
    path = _existing(path)
    if path.is_file():
        return [path]
    found = []
    for parent, names, _ in os.walk(path):
        folder = Path(parent)
        definitions = _definitions(folder) if "op_host" in names else {}
        if definitions and any(_ENTRY.search(code_of(one)) for one in _entry_files(folder)):
            tiled = [file for op, file in definitions.items() if _is_tiled(folder, op, file)]
            found += tiled if len(definitions) > 1 else [folder] * len(tiled)
        names[:] = [] if definitions else sorted(n for n in names if not _NOT_SEARCHED.fullmatch(n))
    return found


def read_folder(path: PathLike, chip: str | None = None) -> OperatorFolder:
    """`path` is the folder, or the file in its `op_host` that defines the operator."""
    folder, op_type, definition = _operator_at(_existing(path))
    root = next((one for one in folder.parents if (one / "common" / "inc").is_dir()), None)
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", op_type).lower()
    if folder.name.replace("_", "") == op_type.lower():
        name = folder.name
    chip, chips = _chips(definition, chip)
    settings = read_settings(folder, root, op_type, chip)
    entry_file, entry = _entry(folder, name, definition, chip, settings)

    def kernel_folders(named: str) -> Iterator[Path]:
        if root and named == "inc":
            yield root / "common" / "inc" / "op_kernel"
        yield from (one / "op_kernel" for one in _folders_named(named, folder, root))

    side_by_side = SideBySide(kernel_folders)
    kernel_folder = list(dict.fromkeys([entry_file.parent, folder / "op_kernel"]))
    common = [root / "common" / "inc"] if root else []
    kernel_files = reached([entry_file], [*kernel_folder, *common], side_by_side)
    if kernel_files != reached([entry_file], kernel_folder, side_by_side):
        kernel_folder += common
    sources, includes, host_files = _host(folder, root, op_type, definition, chip, settings)
    # The keys of a templated entry are listed by a header that the tiling need not include.
    sources += (
        one
        for one in kernel_files[1:]
        if one not in host_files and re.search(r"^\s*ASCENDC_TPL_SEL\b", code_of(one), re.M)
    )
    owners = {_owner(one) for one in (*host_files, *kernel_files)}
    return OperatorFolder(
        folder,
        name,
        op_type,
        chip,
        chips,
        tuple(sources),
        tuple(includes),
        tuple(host_files),
        tuple(one for one in _spares(host_files, root) if one not in sources),
        entry_file,
        entry,
        (*kernel_folder, *linked_side_by_side(side_by_side.used)),
        tuple(kernel_files),
        settings.defines,
        tuple(sorted(one for one in owners if one and one != folder)),
        settings.auto_sync,
    )


def _existing(path: PathLike) -> Path:
    if not os.path.exists(path):
        raise InputError(f"{os.fspath(path)} does not exist; name an operator's folder")
    return Path(path).resolve()


def _operator_at(path: Path) -> tuple[Path, str, Path]:
    folder = _owner(path) if path.is_file() else path
    if folder is None or not (folder / "op_host").is_dir():
        raise InputError(f"{path} has no op_host; name the folder that holds op_host and op_kernel")
    found = {op: file for op, file in _definitions(folder).items() if path in (folder, file)}
    if not found:
        raise InputError(f"{path} has no definition; a source in op_host must call OP_ADD")
    own = [op for op in found if len(found) == 1 or op.lower() == folder.name.replace("_", "")]
    if not own:
        files = ", ".join(str(file.relative_to(folder)) for file in found.values())
        raise InputError(f"{folder} defines several operators; name one of {files}")
    return folder, own[0], found[own[0]]


def _owner(file: Path) -> Path | None:
    """The operator or library folder that a file belongs to. The repository's `common` is none."""
    part = next((one for one in file.parents if one.name in ("op_host", "op_kernel")), None)
    return part.parent if part and part.parents[1].name != "common" else None


def _sources(folder: Path) -> list[Path]:
    return sorted(one for one in folder.glob("*") if one.suffix in _SOURCES and one.is_file())


def _host_sources(folder: Path, skipped: Iterable[str] = ()) -> list[Path]:
    found = []
    for parent, names, _ in os.walk(folder / "op_host"):
        names[:] = sorted(n for n in names if n not in skipped and not _NOT_HOST.fullmatch(n))
        found += _sources(Path(parent))
    return found


def _definitions(folder: Path) -> dict[str, Path]:
    files = (one for one in _host_sources(folder) if b"OP_ADD" in one.read_bytes())
    return {op: file for file in files for op in _DEFINES.findall(code_of(file))}


def _matching(files: Iterable[Path], pattern: str, op_type: str) -> list[Path]:
    named = (one for one in files if op_type.encode() in one.read_bytes())
    return [one for one in named if re.search(pattern.format(op_type), code_of(one))]


def _is_tiled(folder: Path, op_type: str, definition: Path) -> bool:
    def tiles(one: Path) -> bool:
        return bool(_matching(_host_sources(one), _TILES, op_type))

    if "SetTiling" in code_of(definition) or tiles(folder):
        return True
    return any(map(tiles, _others(_neighbours(folder), folder, op_type)))


def _others(folders: Iterable[Path], own: Path, op_type: str) -> list[Path]:
    """One that defines the same operator is a copy, and no sibling."""
    return [
        one
        for one in dict.fromkeys(folders)
        if one != own and not _matching(_host_sources(one), _DEFINES_ONE, op_type)
    ]


def _neighbours(folder: Path) -> list[Path]:
    return sorted(one.parent for one in folder.parent.glob("*/op_host") if one.parent != folder)


def _folders_named(name: str, folder: Path, root: Path | None) -> list[Path]:
    """A repository keeps its operators in one folder for each category."""
    return [folder.parent / name, *(sorted(root.glob(f"*/{name}")) if root else ())]


def _chips(definition: Path, wanted: str | None) -> tuple[str, tuple[str, ...]]:
    units = re.findall(r'"((?:ascend|kirin)\w+)"', code_of(definition), re.IGNORECASE)
    chips = tuple(chip for chip in CHIPS if chip in map(chip_of, units))
    if wanted is None and not chips:
        raise InputError(
            f"{definition} is for {', '.join(dict.fromkeys(units)) or 'no chip'}; to run it as "
            f"another, give --chip {' or '.join(CHIPS)}"
        )
    chip = chip_named(wanted or chips[0]).name
    if chips and chip not in chips:
        raise InputError(f"{definition} has no configuration for {chip}; use --chip {chips[0]}")
    return chip, chips


def _entry_files(folder: Path) -> list[Path]:
    kernels = folder / "op_kernel"
    return [one for part in (kernels, *sorted(kernels.glob("*/"))) for one in _sources(part)]


def _entry(
    folder: Path, name: str, definition: Path, chip: str, settings: BuildSettings
) -> tuple[Path, str]:
    configured = _configured(code_of(definition), chip)
    stems = [settings.kernel_source, configured.get("opFile"), name, f"{name}_apt"]
    if chip == "ascend950" and not configured:  # a helper may have set the file
        stems.insert(2, f"{name}_apt" if f'"{name}_apt"' in code_of(definition) else None)
    parts = [*ARCH_FOLDERS[chip], ""]
    named = [
        folder / "op_kernel" / part / f"{stem.removesuffix('.cpp')}.cpp"
        for stem in filter(None, stems)
        for part in parts
    ]
    file = next((one for one in named if one.is_file()), None)
    if file is None:
        entries = [one for one in _entry_files(folder) if _ENTRY.search(code_of(one))]
        if len(entries) != 1:
            raise InputError(f"{folder} has no kernel for {chip}; op_kernel/{name}.cpp is missing")
        file = entries[0]
    code = "".join(map(code_of, reached([file], [folder / "op_kernel"], lambda _: None)))
    functions = _ENTRY.findall(code)
    if not functions:
        raise InputError(f"{file} has no entry; it must define a __global__ function {name}")
    wanted = configured.get("opInterface", name)
    return file.resolve(), wanted if wanted in functions else functions[0]


def _configured(code: str, chip: str) -> dict[str, str]:
    """The ExtendCfgInfo values of the configuration that is added for the chip."""
    configs: dict[str, dict[str, str]] = {}
    found: dict[str, dict[str, str]] = {}
    for statement in re.split(r"[;{}]\s*(?=\w)", code):
        if subject := re.match(r"(?:OpAICoreConfig\s+)?(\w+)", statement):
            values = re.findall(r'"(\w+)\.value"\s*,\s*"([^"]*)"', statement)
            configs[subject[1]] = configs.get(subject[1], {}) | dict(values)
        for unit, variable in re.findall(r'AddConfig\s*\(\s*"(\w+)"\s*,\s*(\w+)', statement):
            found[unit] = configs.get(variable, {})
    return found.get(chip, next((v for unit, v in found.items() if chip_of(unit) == chip), {}))


def _sources_for(folder: Path, chip: str, settings: BuildSettings) -> list[Path]:
    """Without the folders of other chips."""
    own = {settings.tiling_folder} if settings.tiling_folder else set(ARCH_FOLDERS[chip])
    parts = {one.name for one in (folder / "op_host").rglob("arch*") if one.is_dir()}
    return _host_sources(folder, parts - own)


def _host(
    folder: Path,
    root: Path | None,
    op_type: str,
    definition: Path,
    chip: str,
    settings: BuildSettings,
) -> tuple[list[Path], list[Path], list[Path]]:
    """The sources, the include folders, and all the files that the sources include."""

    def of_sibling(sibling: Path) -> list[Path]:
        return _sources_for(sibling, chip, read_settings(sibling, None, op_type, chip))

    others = set(_definitions(folder).values()) - {definition}
    sources = [
        definition,
        *(one for one in _sources_for(folder, chip, settings) if one not in others),
    ]
    named = (one for name in settings.dependencies for one in _folders_named(name, folder, root))
    related = _others([*named, *_neighbours(folder)], folder, op_type)
    # The vendor links all operators together, so any of them may register something for this one.
    nearby = [one for sibling in related for one in of_sibling(sibling)]
    sources += _matching(nearby, _ADDS_TILING_CLASS, op_type)
    for pattern, setter in ((_TILES, "SetTiling"), (_INFERS, "SetInferShape")):
        if setter not in code_of(definition) and not _matching(sources, pattern, op_type):
            found = _matching(nearby, pattern, op_type)[:1]
            if not found and pattern == _TILES:
                raise InputError(
                    f"{folder} has no tiling for {chip}; a source in op_host must call SetTiling, "
                    f"or IMPL_OP_OPTILING({op_type}).Tiling"
                )
            sources += found

    includes = [folder / "op_host", folder.parent]
    if root:
        includes += [root, root / "common" / "inc", root / "common" / "inc" / "op_host"]

    def in_sibling(name: str) -> Path | None:
        for part in (sibling / "op_host" for sibling in related):
            if "." in name and (part / name).is_file():
                includes.append(part)
                return part / name
        return None

    while True:
        sources = list(dict.fromkeys(sources))
        files = reached(sources, includes, in_sibling)
        more = [one for one in _implementations(files, related) if one not in sources]
        if not more:
            included = {
                one for source in sources for one in reached([source], includes, in_sibling)[1:]
            }
            return (
                [one for one in sources if one not in included],
                list(dict.fromkeys(includes)),
                files,
            )
        sources += more


def _implementations(files: Sequence[Path], siblings: Sequence[Path]) -> Iterator[Path]:
    """The sources that go with the headers of siblings, by their names."""
    for header in files:
        if _owner(header) in siblings and {"op_kernel", "common"}.isdisjoint(header.parts[-4:]):
            yield from filter(Path.is_file, map(header.with_suffix, _SOURCES))


def _spares(files: Sequence[Path], root: Path | None) -> list[Path]:
    folders = [file.parent for file in files if "op_kernel" not in file.parts]
    folders += [root / "common" / "src" / part for part in ("op_host", "")] if root else []
    return [one for folder in dict.fromkeys(folders) for one in _sources(folder)]
