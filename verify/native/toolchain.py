"""Finds the compiler, and keeps what it builds in a cache keyed by content."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from pathlib import Path

from platformdirs import user_cache_dir

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.native import diagnostics
from strideproof.verify.targets.call_context import off_the_clock

PACKAGE = Path(__file__).resolve().parent
OLDEST_GCC = 11
_INSTALL = "install g++ 11 or newer (apt install g++, or dnf install gcc-c++), or set CXX to it"
_COMMON_FLAGS = (
    *("-std=gnu++17", "-shared", "-fPIC", "-fno-strict-aliasing"),
    *("-ffp-contract=off", "-fsigned-char"),  # so that AArch64 computes what x86-64 does
)


@dataclass(frozen=True, slots=True)
class Compiler:
    path: str
    identity: str
    major: int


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


@dataclass(frozen=True, slots=True)
class Built:
    """`inputs` are the files that the compiler read, but for the system's."""

    library: Path
    inputs: tuple[Path, ...]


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
        macros = _run([path, "-dM", "-E", "-x", "c++", os.devnull]).stdout
        major = re.search(r"#define __GNUC__ (\d+)", macros)
        if major and int(major[1]) >= OLDEST_GCC and "__clang__" not in macros:
            return Compiler(path, _digest(sorted(macros.splitlines())), int(major[1]))
    raise InputError(f"native kernels need GCC, and none that fits was found; {_INSTALL}")


def cache_folder() -> Path:
    home = os.environ.get("STRIDEPROOF_CACHE") or user_cache_dir("strideproof")
    folder = Path(home).absolute() / "native"
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise _unusable_cache(folder, error) from None
    return folder


def build(spec: BuildSpec) -> Built:
    """The library, compiled only if the spec or a file that it read has changed."""
    found = compiler()
    key = _digest([found.identity, repr(spec)])
    manifest = cache_folder() / f"{key}.json"
    if built := _lookup(spec, manifest):
        return built
    with off_the_clock(), _locked(manifest.with_suffix(".lock")):
        return _lookup(spec, manifest) or _compile(found, spec, manifest)


def _lookup(spec: BuildSpec, manifest: Path) -> Built | None:
    try:
        inputs = tuple(map(Path, json.loads(manifest.read_bytes())))
        library = _library_path(spec, manifest, inputs)
    except (OSError, ValueError, TypeError):
        return None
    return Built(library, inputs) if library.is_file() else None


def _library_path(spec: BuildSpec, manifest: Path, inputs: Iterable[Path]) -> Path:
    contents = _digest([manifest.stem, *(path.read_bytes() for path in inputs)])
    return manifest.with_name(f"{re.sub(r'[^A-Za-z0-9_]', '_', spec.name)[:60]}-{contents}.so")


def _compile(found: Compiler, spec: BuildSpec, manifest: Path) -> Built:
    with tempfile.TemporaryDirectory(dir=manifest.parent, prefix="build-") as scratch:
        folder = Path(scratch)
        for name, text in spec.generated.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.fsencode(text))
        while True:
            started_ns = time.time_ns()
            inputs = _compile_once(found, spec, folder, manifest.with_suffix(".log"))
            library = _library_path(spec, manifest, inputs)
            # A file saved during the build would put old code under the new content's name.
            if not any(started_ns <= path.stat().st_mtime_ns <= time.time_ns() for path in inputs):
                break
        write_atomic(library, (folder / "library.so").read_bytes())
    write_atomic(manifest, json.dumps(list(map(str, inputs))))
    return Built(library, inputs)


def _compile_once(found: Compiler, spec: BuildSpec, folder: Path, log: Path) -> tuple[Path, ...]:
    def run(*arguments: str) -> None:
        done = _run([found.path, *_COMMON_FLAGS, *arguments], folder)
        if done.returncode:
            write_atomic(log, done.stderr)
            raise InputError(f"{diagnostics.summarize(done.stderr, PACKAGE)} (full output: {log})")

    objects = [f"{at}.o" for at in range(len(spec.sources))]
    read: set[Path] = set()
    for source, target in zip(spec.sources, objects, strict=True):
        run(*spec.compile_flags, "-MMD", "-MF", "inputs.d", "-c", source, "-o", target)
        read.update(_prerequisites(os.fsdecode((folder / "inputs.d").read_bytes())))
    run(*objects, *spec.link_flags, "-Wl,--no-undefined", "-o", "library.so")
    # Generated files have relative names, and are part of the spec.
    return tuple(sorted(path for path in read if path.is_absolute()))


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


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Parallel jobs wait for one build. The lock ends with its process, however that ends."""
    from filelock import FileLock  # slow to import, and needed only for a build

    lock = FileLock(path)
    try:
        lock.acquire()
    except OSError as error:
        raise _unusable_cache(path.parent, error) from None
    try:
        yield
    finally:
        lock.release()


def _unusable_cache(folder: Path, error: OSError) -> InputError:
    return InputError(f"{folder}: {error.strerror}; set STRIDEPROOF_CACHE to a writable folder")


def _digest(parts: Iterable[str | bytes]) -> str:
    state = blake2b(digest_size=12)
    for part in parts:
        raw = os.fsencode(part)
        state.update(len(raw).to_bytes(8, "little") + raw)
    return state.hexdigest()
