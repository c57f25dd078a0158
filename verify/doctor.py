"""What this machine can run, found by trying, and the one command that adds each of the rest."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import requires
from importlib.util import find_spec
from typing import NamedTuple

from strideproof.models.ir.errors import InputError
from strideproof.verify.native import toolchain

_PROBE_S = 120
_INSTALLERS = {
    "apt-get": {"g++": "g++", "binutils": "binutils", "clang": "clang"},
    "dnf": {"g++": "gcc-c++", "binutils": "binutils", "clang": "clang"},
    "yum": {"g++": "gcc-c++", "binutils": "binutils", "clang": "clang"},
}


class Part(NamedTuple):
    """`detail` is its version, or else what is wrong. It comes with an `extra`, or a `package`."""

    works: bool
    detail: str
    extra: str = ""
    package: str = ""


class Ability(NamedTuple):
    name: str
    ready: bool
    detail: str
    fix: str | None


def _module(name: str, extra: str) -> Part:
    """In a process of its own, since a broken install may crash."""
    if find_spec(name) is None:
        return Part(False, f"no {name}", extra)
    code = f"import {name} as m; print(getattr(m, '__version__', '') or m.get_version_string())"
    works, said = _try(sys.executable, "-c", code)
    return Part(works, f"{name} {said}" if works else f"{name} does not load: {said}", extra)


def _try(*words: str) -> tuple[bool, str]:
    try:
        done = subprocess.run(words, capture_output=True, errors="replace", timeout=_PROBE_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)[:120]
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines() or ["no output"]
    return not done.returncode, lines[-1][:120]


def _gcc() -> Part:
    try:
        return Part(True, f"g++ {toolchain.compiler().major}")
    except InputError as error:
        return Part(False, str(error).partition(";")[0], package="g++")


def _binutils() -> Part:
    lacking = [name for name in ("addr2line", "readelf") if not shutil.which(name)]
    return Part(not lacking, f"no {lacking[0]}" if lacking else "", package="binutils")


def _clang() -> Part:
    works, said = _try("clang++", "-dumpversion") if shutil.which("clang++") else (False, "")
    major = said.partition(".")[0]
    if works and major.isdecimal() and int(major) >= 14:
        return Part(True, f"clang++ {major}")
    return Part(False, "no clang++ 14 or newer", package="clang")


_PARTS: dict[str, Callable[[], Part]] = {
    "z3": partial(_module, "z3", "core"),
    "torch": partial(_module, "torch", "torch"),
    "triton": partial(_module, "triton", "triton"),
    "onnx": partial(_module, "onnx", "onnx"),
    "onnxruntime": partial(_module, "onnxruntime", "onnx"),
    "dask": partial(_module, "distributed", "cluster"),
    "g++": _gcc,
    "binutils": _binutils,
    "clang": _clang,
}
_NEEDS = {
    "--target simd, simt, sk": "",
    "--target FILE.py:FUNC, exec:COMMAND": "",
    "--target torch, torch:FILE.py:FUNC": "torch",
    "--target inductor": "torch g++",
    "--target triton:FILE.py:FUNC": "torch triton",
    "--target onnxruntime": "onnx onnxruntime",
    "--target ascend:DIR, native kernels": "g++ binutils",
    "prove: theorems, Python rules": "z3",
    "prove: C++ rules": "z3 clang",
    "prove: Triton kernels": "z3 torch triton",
    "capture, import of .pt": "torch",
    "import of ONNX models": "onnx onnxruntime",
    "fuzz --scheduler": "dask",
}


def abilities() -> Iterator[Ability]:
    part = cache(lambda name: _PARTS[name]())
    for name, needs in _NEEDS.items():
        parts = list(map(part, needs.split()))
        lacking = [one for one in parts if not one.works]
        detail = ", ".join(filter(None, (one.detail for one in lacking or parts)))
        yield Ability(name, not lacking, detail, _fix(lacking) if lacking else None)


def _fix(lacking: list[Part]) -> str:
    """The packages themselves, which works however strideproof was installed."""
    wanted = [one for part in lacking if part.extra for one in _requirements(part.extra)]
    commands = [[sys.executable, "-m", "pip", "install", *dict.fromkeys(wanted)]] * bool(wanted)
    if packages := [part.package for part in lacking if part.package]:
        tool = next(filter(shutil.which, _INSTALLERS), "apt-get")
        commands.append(["sudo", tool, "install", *map(_INSTALLERS[tool].__getitem__, packages)])
    return " && ".join(map(shlex.join, commands))


def _requirements(extra: str) -> list[str]:
    listed = (line.partition(";") for line in requires("strideproof") or ())
    if extra == "core":
        return [need for need, _, marker in listed if need.startswith("z3") and not marker]
    return [
        need.strip() for need, _, marker in listed if extra in marker.replace("'", '"').split('"')
    ]
