"""One kernel source, built with instrumentation and loaded."""

import ctypes
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from strideproof.verify.native import abi, coverage, diagnostics, headers, sources
from strideproof.verify.native.chips import CHIPS, DEFAULT_CHIP, Chip
from strideproof.verify.native.lines import Line
from strideproof.verify.native.toolchain import PACKAGE, BuildSpec, Built, build, compiler

_FLAGS = (
    "-O1",  # inlines, and keeps each access on its own line
    "-gdwarf-4",  # older addr2line misnames included files under version 5
    "-g1",  # after the version, which would raise the level again
    "-fsanitize=thread,bounds,integer-divide-by-zero",
    "--param=tsan-instrument-func-entry-exit=0",
    "-fwrapv",  # an overflowing offset must wrap, and not be reasoned away
    "-fno-delete-null-pointer-checks",
    "-fno-tree-sink",
    "-fno-builtin-memcpy",
    "-fno-builtin-memmove",
    "-fno-builtin-memset",
    "-fno-threadsafe-statics",
    "-fno-exceptions",
    "-fno-plt",
    "-fvisibility=hidden",
    "-fpermissive",  # the vendor's compiler is Clang, which takes some things that GCC does not
    "-fmax-errors=3",
    "-ftrack-macro-expansion=0",  # an error in a macro is reported where the macro is used
    "-w",
    "-U_FORTIFY_SOURCE",
    f"-I{PACKAGE / 'include'}",
    *headers.SEARCH_FLAGS,
)
_WRAPPED = "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset"


@dataclass(frozen=True, slots=True)
class KernelSource:
    """`prelude` files and then `structs` are read before the kernel."""

    path: Path
    entry: str
    macros: tuple[tuple[str, str], ...]
    includes: tuple[Path, ...]
    prelude: tuple[Path, ...]
    structs: str
    flags: tuple[str, ...]
    chip: Chip = CHIPS[DEFAULT_CHIP]
    auto_sync: bool = True


@dataclass(frozen=True, slots=True)
class LoadedKernel:
    """`parameters` holds a name and a letter for each: pointer, integer or float."""

    path: Path
    library: ctypes.PyDLL
    entry_address: int
    entry_line: Line
    parameters: tuple[tuple[str, str], ...]


def build_spec(source: KernelSource, more_macros: Mapping[str, object]) -> BuildSpec:
    stand_ins = [PACKAGE / "include" / n for n in ("kernel_operator.h", "strideproof/entry.h")]
    flags = [
        *_FLAGS,
        # A local that was never written then holds a huge value, and not whatever the stack held.
        *(["-ftrivial-auto-var-init=pattern"] if compiler().major >= 12 else []),
        *sources.macro_flags(
            {**sources.DT_CODES, **source.chip.macros, **dict(source.macros), **more_macros}
        ),
        *sources.include_flags([*stand_ins, *source.prelude], source.includes),
        *("-include", "tiling_structs.h"),
        *sources.include_flags([source.path], ()),
        *source.flags,
    ]
    generated = headers.forwarders(headers.KERNEL, "kernel_operator.h")
    generated["tiling_structs.h"] = source.structs
    generated["entry.cpp"] = f"SP_ENTRY({source.entry})\n"
    link = [str(abi.runtime().path), _WRAPPED, "-Wl,-z,now"]
    return BuildSpec(source.path.stem, ["entry.cpp"], flags, link, generated)


def compiled(source: KernelSource, key: int | None = None) -> Built:
    spec = build_spec(source, {} if key is None else {"TILING_KEY_VAR": f"{key}UL"})
    return build(spec, *coverage.parts(source.flags))


def load(source: KernelSource, key: int | None) -> LoadedKernel:
    """With a `key`, the tiling key is a constant of the build."""
    built = compiled(source, key)
    return _open(built.library, built.inputs, source.path, source.entry)


@cache  # the library's name covers the content of its inputs
def _open(path: Path, inputs: tuple[Path, ...], main: Path, entry: str) -> LoadedKernel:
    inputs = tuple(one for one in inputs if not one.is_relative_to(PACKAGE))
    diagnostics.refuse_misread(inputs)
    library = abi.load(path)
    library.sp_signature.restype = ctypes.c_char_p
    letters = library.sp_signature().decode()
    line, names = _definition([main, *inputs], entry)
    if len(names) != len(letters):
        names = [f"argument {at + 1}" for at in range(len(letters))]
    address = ctypes.cast(library.sp_entry, ctypes.c_void_p).value or 0
    return LoadedKernel(path, library, address, line, tuple(zip(names, letters, strict=True)))


def _definition(paths: list[Path], entry: str) -> tuple[Line, list[str]]:
    """Where the entry is and what it calls its parameters. It serves messages only."""
    name = re.escape(entry.partition("<")[0].rpartition("::")[2].strip())
    for path in paths:
        code = diagnostics.code_of(path)
        if match := re.search(rf"\b{name}\s*\(([^()]*)\)\s*{{", code):
            line = Line(str(path), code.count("\n", 0, match.start()) + 1)
            return line, re.findall(r"(\w+)\s*(?:,|$)", match[1])
    return Line(str(paths[0]), 1), []


def selects_key_when_built(path: Path) -> bool:
    pattern = r"^\s*#\s*(?:el)?if\b(?:\\\n|.)*\bTILING_KEY_VAR\b"
    return bool(re.search(pattern, diagnostics.code_of(path), re.MULTILINE))
