"""A loaded build of host code: the calls into its driver, and their answers as errors."""

import ctypes
import os
import re
import struct
import threading
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from math import inf
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck, Finding, Kind
from strideproof.verify.native import abi, diagnostics
from strideproof.verify.native.lines import Line, lines_at

Rows = Sequence[Sequence[str]]
_DONE, _REFUSED, _CRASH, _OUT_OF_BOUNDS, _HANG, _WRONG_ATTRIBUTE, _DECLINED = range(7)
_KINDS: dict[int, Kind] = {_OUT_OF_BOUNDS: "out_of_bounds", _HANG: "hang"}
_ONE_CALL = threading.Lock()
_CODE = re.compile(r"\s*(?![{#]|} while)\S")
_LOOP = re.compile(r"\s*(?:for|while|do)\b")


class WrongAttributeError(InputError):
    """Host code read an attribute as another type than it was given in."""

    def __init__(self, message: str, site: str = "") -> None:
        super().__init__(message)
        self.site = site


class _Stack(ctypes.Structure):
    _fields_ = (("depth", ctypes.c_uint32), ("frames", ctypes.c_uint32 * 63))


class HostAnswer(ctypes.Structure):
    _fields_ = (
        *((n, ctypes.c_uint64) for n in ("status", "cores", "key", "workspace", "local", "size")),
        ("address", ctypes.c_uint64),
        ("stack_count", ctypes.c_uint64),
        ("stacks", ctypes.POINTER(_Stack)),
        ("text", ctypes.c_char_p),
    )
    data: bytes

    def keep_data(self) -> None:
        self.data = ctypes.string_at(self.address, self.size)


class HostLibrary:
    """`rows` are what the sources declare, each a kind and its words."""

    def __init__(self, path: Path) -> None:
        self.path, self.handle = path, abi.load(path)
        answer = HostAnswer()
        self.handle.sp_describe(ctypes.byref(answer))
        if answer.status:
            error = self._error(answer, "definition", "the operator")
            raise InputError(error.message if isinstance(error, Finding) else str(error))
        answer.keep_data()
        self.rows: Rows = [row.split("\x1f") for row in os.fsdecode(answer.data).split("\x1e")[:-1]]

    def call(self, what: str, op: str, words: Sequence[int]) -> HostAnswer:
        """Run the "tiling" or the "shape inference"."""
        answer = HostAnswer()
        function = self.handle.sp_tile if what == "tiling" else self.handle.sp_infer
        with _ONE_CALL:  # what the answer points to lasts until the next
            function(op.encode(), struct.pack(f"{len(words)}q", *words), ctypes.byref(answer))
            if answer.status == _REFUSED:
                raise NotImplementedError(f"the {what} refuses the case: {_reason(answer.text)}")
            if answer.status:
                raise self._error(answer, what, op)
            answer.keep_data()
        return answer

    def _error(self, answer: HostAnswer, what: str, op: str) -> Exception:
        text = os.fsdecode(answer.text)
        if answer.status == _DECLINED:
            return CannotCheck(text)
        stacks = [one.frames[: one.depth] for one in answer.stacks[: answer.stack_count]]
        if answer.status == _HANG:
            text, lines = "does not end", self._loop(stacks)
        else:
            lines = self._lines(stacks[0], 2)
        site = lines[0].site if lines else f"{what} of {op}"
        if answer.status == _WRONG_ATTRIBUTE:
            return WrongAttributeError(
                f"{text} than it is given in; check the order of `attrs`", site
            )
        where = f" ({', from '.join(line.site for line in lines)})" if lines else ""
        return Finding(_KINDS.get(answer.status, "crash"), f"the {what}{where} {text}", site)

    def _lines(self, frames: Sequence[int], most: int) -> list[Line]:
        """The innermost of the user's own."""
        lines: list[Line] = []
        for frame in frames:
            if len(lines) < most:
                lines += lines_at(self.path, frame)
        return lines[:most]

    def _loop(self, stacks: Sequence[Sequence[int]]) -> list[Line]:
        """Where the timer strikes is chance, so the site is the loop round all that it struck."""
        levels = zip(*map(reversed, stacks), strict=False)
        shared = len(list(takewhile(lambda frames: len(set(frames)) == 1, levels)))
        parting = {tuple(stack[-shared - 1 :]) for stack in stacks}
        struck = [line for frames in parting for line in self._lines(frames, 1)]
        if not struck:
            return []
        path = min(struck).path
        return [Line(path, _enclosing_loop(path, [n for at, n in struck if at == path]))]


def _enclosing_loop(path: str, numbers: Sequence[int]) -> int:
    """Blocks are told by their indentation."""
    code = ["", *diagnostics.code_of(Path(path)).split("\n")] if os.path.exists(path) else []
    indents = [len(line) - len(line.lstrip()) if _CODE.match(line) else inf for line in code]
    for start in range(min(numbers), 0, -1) if max(numbers) < len(code) else ():
        inside = indents[start + 1 : max(numbers) + 1]
        if _LOOP.match(code[start]) and all(indent > indents[start] for indent in inside):
            return start
    return min(numbers)


open_library = cache(HostLibrary)  # the name covers the content of its inputs


@cache
def _reason(logged: bytes | None) -> str:
    """The place, and the wording without the values that the message would be filled with."""
    text = re.sub(r"^[^:]*/", "", (logged or b"no error was logged").decode(errors="replace"))
    place, _, arguments = text.partition(": ")
    literals = re.findall(r'"(?:\\.|[^"\\])*"', arguments)
    return (f"{place}: {' '.join(literals)}" if literals else text)[:200]
