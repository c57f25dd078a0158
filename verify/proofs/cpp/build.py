"""Has clang turn a user's function into IR, and that IR into a program."""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from strideproof.models.ir.errors import InputError

SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".h", ".hpp", ".hh")
MAX_NUMBERS = 4096  # in the arguments of one call
TIMEOUT_S = 120
_CHECKS = "signed-integer-overflow,integer-divide-by-zero,shift-exponent,array-bounds,return"
# An optimizer takes undefined behaviour not to happen, so none runs. -O1 is only for the marks of
# where each variable's life ends.
_FLAGS = (
    *("-std=gnu++20", "-O1", "-Xclang", "-disable-llvm-passes", "-gline-tables-only", "-w"),
    *(f"-fsanitize={_CHECKS}", "-fno-sanitize-recover=all", "-D_GLIBCXX_ASSERTIONS"),
    *("-fsigned-char", "-fPIC", "-fno-stack-protector", "-U_FORTIFY_SOURCE"),
    *("-Wno-c++11-narrowing", "-Dmain=strideproof_users_main"),
    *("-include", "stddef.h", "-include", "stdint.h"),  # other libraries let these go unsaid
)
_LINK_FLAGS = (
    *("-std=gnu++20", "-w", "-fPIC", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
    f"-DSTRIDEPROOF_MAX_NUMBERS={MAX_NUMBERS}",
)


class BuildExtras(NamedTuple):
    """More flags for the user's file, a change to its IR, and more sources for the program."""

    flags: Sequence[str] = ()
    rewrite: Callable[[str], str] = str
    sources: Sequence[Path] = ()


def rule_call(name: str, rank: int) -> str:
    return (
        f"auto rule = [](auto&&... a) -> decltype({name}(a...)) {{ return {name}(a...); }};\n"
        f"strideproof_put_truth(strideproof_calls::accepts<{rank}>(rule, in));"
    )


def function_call(name: str, fields: Sequence[str]) -> str:
    parts = [f"result.{field}" for field in fields] or ["result"]
    puts = "".join(f"strideproof_calls::put({part});\n" for part in parts)
    return f"auto result = strideproof_calls::call(&::{name}, in, end);\n{puts}"


def _clang(source: Path, *words: str | Path) -> None:
    clang = shutil.which("clang++")
    if clang is None:
        raise InputError("a C++ proof needs clang++ 14 or newer; install it (apt install clang)")
    try:
        ran = subprocess.run(
            [clang, *words], capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{source} does not compile in {TIMEOUT_S} s; simplify it") from None
    if ran.returncode:
        raise InputError(f"{source} does not build: {_first_error(ran.stderr)}")


def _first_error(log: str) -> str:
    if missing := re.search(r"undefined (?:reference to|symbol:) (.*)", log):
        return f"{missing[1]} has no definition; #include the file that has it"
    line = next((line for line in log.splitlines() if "error: " in line), log.strip()[:300])
    if re.search(r"(entry\.h|call\.cpp):\d+", line):
        return re.sub(r'.*error: (static.assert.*\'(: | "))?', "", line).rstrip('"')
    return line


def build(source: Path, call: str, folder: Path, extras: BuildExtras) -> tuple[str, Path]:
    """The IR and the program. `call` is the body of `strideproof_entry`."""
    text, ir, program = (folder / name for name in ("call.cpp", "call.ll", "call"))
    head = "void strideproof_entry(const __int128* in, const __int128* end)"
    text.write_text(f"{head} {{\n{call}\n}}\n")
    included = ("-include", source.resolve(), "-include", Path(__file__).with_name("entry.h"))
    try:
        _clang(source, *_FLAGS, *extras.flags, *included, "-S", "-emit-llvm", text, "-o", ir)
    except InputError:  # an open bracket in the file would be blamed on what comes after it
        _clang(source, *_FLAGS, *extras.flags, "-fsyntax-only", "-x", "c++", source.resolve())
        raise
    ir.write_text(extras.rewrite(ir.read_text(errors="replace")))
    sources = (Path(__file__).with_name("serve.cpp"), *extras.sources)
    _clang(source, *_LINK_FLAGS, ir, *sources, "-o", program)
    return ir.read_text(), program
