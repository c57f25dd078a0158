"""Findings for exceptions and deaths, with a site that is the same for every case of one bug."""

import os
import re
import stat
import sysconfig
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from strideproof.models.ir.outcome import Finding, Raised
from strideproof.verify import source_lines

Frame = tuple[str, int, str]  # file, line, function

_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_PARTICULARS = re.compile(r"[\[({][-\d, ]*[\])}]|\S*/|-?\d+")  # shapes, folders, numbers
_UNIQUE = re.compile(r"tmp[a-z0-9_]{8}|0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f]{8,}|[a-z2-7]{32,}|\d{4,}")
GENERATED = "a generated file"
_OURS = (
    Path(__file__).resolve().parent,
    *(Path(__file__).resolve().parents[1] / n for n in ("native", "triton")),
)
_LIBRARIES = tuple(
    Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")
)


@cache
def _distance(file: str) -> int:
    """0 for the user's code, 1 for a library, 2 for the harness."""
    path = Path(file).resolve()
    if file.startswith("<") or any(map(path.is_relative_to, _OURS)):
        return 2
    return int(any(map(path.is_relative_to, _LIBRARIES)))


def is_users(file: str) -> bool:
    return not _distance(file)


def place(frames: Sequence[Frame], exact: bool = False) -> str:
    """The innermost frame of the user's, or else of a library. `frames` is innermost first.

    A generated file's name and lines may differ from call to call, so only `exact` gives them.
    """
    entered = next((n for n, f in enumerate(frames) if f[2] == "_run_job"), len(frames))
    nearest = min(frames[:entered], key=lambda frame: _distance(frame[0]), default=None)
    if nearest is None or _distance(nearest[0]) == 2:
        return ""
    file, line, function = nearest
    called = next(frame[0] for frame in reversed(frames[:entered]) if _distance(frame[0]) < 2)
    if not exact and file != called and is_generated(Path(file)):
        return f" at {GENERATED} in {wording(function)}"
    return f" at {source_lines.label(Path(file).name, line, os.path.abspath(file))} in {function}"


def is_generated(path: Path) -> bool:
    """Whether it is gone, or is named by a number, a hash or `tempfile`, whose files are 0600."""
    try:
        private = stat.S_IMODE(path.stat().st_mode) == 0o600
    except OSError:
        return True
    drawn = private and re.search(r"[a-z0-9_]{8}$", path.stem)
    return bool(drawn or _UNIQUE.search(path.stem) or re.search(r"\d\d|[_-]\d", path.stem))


def steady_name(file: str) -> str:
    """A source file's name, without a pid, a hash or a temporary name in it."""
    return _UNIQUE.sub("#", Path(file).name)


def wording(text: str) -> str:
    """The text without what may differ between two failures of one bug."""
    return " ".join(_PARTICULARS.sub("#", _UNIQUE.sub("#", text)).split())


def first_line(error: BaseException) -> str:
    try:
        return next((line for line in str(error).splitlines() if line.strip()), "")[:600]
    except Exception:
        return ""


def raised(error: BaseException) -> Finding:
    walked = traceback.walk_tb(error.__traceback__)
    frames = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in walked]
    site, where = (type(error).__name__ + place(frames[::-1], exact) for exact in (False, True))
    text = first_line(error)
    return Raised("crash", f"{where}: {text}" if text else where, site)


def raised_by_library(error: BaseException, text: str | None = None) -> Finding:
    """A framework raises from compiled code, so its words, less numbers, are the site."""
    text = text or first_line(error)
    words = wording(text)
    name = type(error).__name__
    site = f"{name}: {words[-150:]}" if words else raised(error).site
    return Raised("crash", f"{name}: {text[:600]}" if text else site, site)


def dumped_place(dump: str) -> str:
    """Where the calling thread was in what `faulthandler` printed, whichever thread faulted."""
    dump = next((stack for stack in dump.split("\n\n") if " in _run_job" in stack), dump)
    return place([(file, int(line), name) for file, line, name in _DUMPED_FRAME.findall(dump)])
