"""Finds the compiler and runs it. Headers, objects and libraries are each cached by content."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.native import diagnostics
from strideproof.verify.native.build_cache import CacheEntry, Product, digest, shadows
from strideproof.verify.native.build_cache import cache_folder as cache_folder
from strideproof.verify.targets.call_context import off_the_clock

PACKAGE = Path(__file__).resolve().parent
OLDEST_GCC = 11
_INSTALL = "install g++ 11 or newer (apt install g++, or dnf install gcc-c++), or set CXX to it"
_ONLY_LOOK = ContextVar("only_look", default=False)
_COMMON_FLAGS = (
    *("-std=gnu++17", "-shared", "-fPIC", "-fno-strict-aliasing"),
    *("-ffp-contract=off", "-fsigned-char"),  # so that AArch64 computes what x86-64 does
)
_HEADER = "precompiled.h"
# Errors of the machine, which may pass, and not of the sources.
_PASSING = re.compile(
    r"internal compiler error|signal terminated|out of memory|memory exhausted|No space left"
    r"|quota exceeded|Permission denied|Too many open files|Cannot allocate"
)


@dataclass(frozen=True, slots=True)
class Compiler:
    path: str
    identity: str
    major: int
    system_folders: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Precompiled:
    """A header that is compiled once, and read before every source of the builds that name it.

    Its `flags` come before a build's own, and its `generated` files lie beside the build's. If
    the build's flags do not suit it, as when they define a macro that it tests, it is read as text.
    """

    text: str
    flags: Sequence[str]
    generated: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class BuildSpec:
    """One shared library. `generated` files are written to the build folder, by relative name.

    Sources are compiled one by one and linked apart, so `compile_flags` never reach the linker.
    """

    name: str
    sources: Sequence[str]
    compile_flags: Sequence[str]
    link_flags: Sequence[str] = ()
    generated: Mapping[str, str] = field(default_factory=dict)
    precompiled: Precompiled | None = None


@dataclass(frozen=True, slots=True)
class Built:
    """`inputs` are the files that the compiler read, but for the system's."""

    library: Path
    inputs: tuple[Path, ...]


class BuildError(InputError):
    """`undefined` are the names that the linker missed."""

    def __init__(self, message: str, undefined: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.undefined = undefined


def compiler() -> Compiler:
    return _find_compiler(os.environ.get("CXX"), os.environ.get("PATH"))


@cache
def _find_compiler(wanted: str | None, search_path: str | None) -> Compiler:
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise InputError("native kernels need Linux on x86-64 or AArch64; use WSL or a container")
    for name in filter(None, (wanted, "g++", "c++")):
        path = shutil.which(name, path=search_path)
        if path is None:
            continue
        done = _run([path, "-dM", "-E", "-v", "-x", "c++", os.devnull])
        macros, folders = done.stdout, re.findall(r"^ (/\S+)$", done.stderr, re.MULTILINE)
        major = re.search(r"#define __GNUC__ (\d+)", macros)
        if major and int(major[1]) >= OLDEST_GCC and "__clang__" not in macros:
            return Compiler(path, digest(sorted(macros.splitlines())), int(major[1]), (*folders,))
    raise InputError(f"native kernels need GCC, and none that fits was found; {_INSTALL}")


def build(spec: BuildSpec, *parts: BuildSpec) -> Built:
    """The library, compiled only as far as the spec or a file that it read has changed.

    `parts` are linked into it. They have flags of their own, so many libraries can share them.
    """
    products = [product for one in (spec, *parts) for product in _objects(one)]
    objects = [str(product.path) for product in products if product.path.suffix == ".o"]
    words = [compiler().identity, *map(os.path.basename, objects), *spec.link_flags]
    entry = CacheEntry(spec.name, ".so", words)
    library = entry.find()
    if library is None:
        with off_the_clock(), entry.locked(), _build_folder(spec.generated) as folder:
            library = entry.find() or _link(entry, [*objects, *spec.link_flags], folder)
    return Built(library.path, tuple(sorted({path for one in products for path in one.inputs})))


def is_compiled(spec: BuildSpec) -> bool:
    """Whether `build` has at most the linker left to run, or a failure to repeat."""
    token = _ONLY_LOOK.set(True)
    try:
        _objects(spec)
    except LookupError:
        return False
    except InputError:
        pass
    finally:
        _ONLY_LOOK.reset(token)
    return True


def _objects(spec: BuildSpec) -> list[Product]:
    """They follow the precompiled header, if there is one."""
    flags, generated, before = list(spec.compile_flags), dict(spec.generated), []
    if header := spec.precompiled:
        files = {**header.generated, _HEADER: header.text}
        before = _compiled([_HEADER], ".gch", [*header.flags, "-x", "c++-header"], files, None)
        flags, generated = [*header.flags, "-include", _HEADER, *flags], files | generated
    return before + _compiled(spec.sources, ".o", flags, generated, next(iter(before), None))


def _compiled(
    sources: Sequence[str],
    suffix: str,
    flags: Sequence[str],
    generated: Mapping[str, str],
    header: Product | None,
) -> list[Product]:
    shared = digest(
        [compiler().identity, repr((flags, generated)), header.path.name if header else ""]
    )
    entries = {
        source: CacheEntry(Path(source).stem, suffix, [shared, source]) for source in sources
    }
    products = {source: entry.find() for source, entry in entries.items()}
    if all(products.values()):
        return list(filter(None, products.values()))
    if _ONLY_LOOK.get():
        raise LookupError

    def make(source: str) -> Product:
        with entries[source].locked():
            return entries[source].find() or _compile(entries[source], source, flags, folder)

    with off_the_clock(), _build_folder(generated) as folder:
        if header:
            (folder / f"{_HEADER}.gch").symlink_to(header.path)
        if len(entries) == 1:
            return [make(*entries)]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(make, entries))


@contextmanager
def _build_folder(generated: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=cache_folder(), prefix="build-") as scratch:
        for name, text in generated.items():
            path = Path(scratch, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.fsencode(text))
        yield Path(scratch)


def _compile(entry: CacheEntry, source: str, flags: Sequence[str], folder: Path) -> Product:
    command = [compiler().path, *_COMMON_FLAGS, *flags]
    output, rule = folder / f"{entry.key}.out", folder / f"{entry.key}.d"
    while True:
        started_ns = time.time_ns()
        done = _run([*command, "-MMD", "-MF", rule.name, "-c", source, "-o", output.name], folder)
        folders = _search_folders(flags)
        if done.returncode:
            listed = _run([*command, "-MM", "-MG", source], folder).stdout
            if not listed or ": error" not in done.stderr.replace("fatal ", ""):
                raise _failure(entry, done.stderr)
            folders += compiler().system_folders  # what is missing may get installed
        else:
            listed = os.fsdecode(rule.read_bytes())
        # Generated files have relative names, and are part of the spec.
        inputs = sorted({path for path in _prerequisites(listed) if path.is_absolute()})
        record = entry.record(inputs, shadows(inputs, folders))
        # A file saved during the build would put old code under the new content's name.
        if not any(started_ns <= path.stat().st_mtime_ns <= time.time_ns() for path in inputs):
            break
    if not done.returncode:
        return entry.keep(record, output)
    error = _failure(entry, done.stderr)
    if not _PASSING.search(done.stderr):
        entry.keep_failure(record, str(error))
    raise error


def _link(entry: CacheEntry, arguments: Iterable[str], folder: Path) -> Product:
    command = [
        compiler().path,
        *_COMMON_FLAGS,
        *arguments,
        "-Wl,--no-undefined",
        "-o",
        "library.so",
    ]
    done = _run(command, folder)
    if done.returncode:
        raise _failure(entry, done.stderr)
    return entry.keep(entry.record((), ()), folder / "library.so")


def _failure(entry: CacheEntry, output: str) -> InputError:
    write_atomic(entry.log, output)
    message = f"{diagnostics.summarize(output, PACKAGE)} (full output: {entry.log})"
    return BuildError(message, re.findall(r"undefined reference to `(.*)'", output))


def _search_folders(flags: Sequence[str]) -> list[str]:
    return re.findall(r"\0-(?:I|iquote|isystem|idirafter)\0?(/[^\0]*)", "\0".join(["", *flags]))


def _prerequisites(rule: str) -> Iterator[Path]:
    for word in re.findall(r"(?:\\[ #]|\S)+", rule.partition(":")[2].replace("\\\n", " ")):
        yield Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$"))


def _run(command: Sequence[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
