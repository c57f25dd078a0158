"""Runs the compiled function on plain integers."""

import os
import subprocess
import weakref
from collections.abc import Sequence
from pathlib import Path

from strideproof.verify.proofs.limit import Overrun
from strideproof.verify.proofs.symbolic.path import UndefinedBehaviour

NUMBER_BYTES = 16
WRONG_ARGUMENTS = "the arguments do not suit the C++ function's parameters"
ARGUMENT_OVERFLOW = "argument that is too large for its C++ parameter"
CHECKS = {
    **{f"{name}_overflow": "signed overflow" for name in ("add", "sub", "mul", "negate")},
    "divrem_overflow": "division by zero, or of the least integer by -1",
    "shift_out_of_bounds": "shift by a count outside the type's width",
    "out_of_bounds": "index outside an array",
    "missing_return": "missing return",
}
THREAD_CHECKS = {
    "stray_access": "an access outside its GM buffer",
    "inexact_division": "an operand too large for UintDiv",
}


class Aborted(RuntimeError):
    """The function threw, failed an assert, exited or crashed."""


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        with process:  # which closes its pipes and waits
            process.kill()


class CompiledProgram:
    """Each process that calls it starts a copy, which ends when its input is closed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: dict[int, subprocess.Popen[bytes]] = {}

    def _ask(self, request: bytes) -> str:
        process = self._idle.pop(os.getpid(), None)  # not put back if the exchange is cut short
        if process is None:
            process = subprocess.Popen([self._path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            weakref.finalize(self, _stop, process, os.getpid())
        assert process.stdin and process.stdout
        process.stdin.write(request)
        process.stdin.flush()
        line = process.stdout.readline()
        self._idle[os.getpid()] = process
        return line.decode(errors="replace").strip()

    def run(self, numbers: Sequence[int]) -> list[int]:
        if any(abs(number) >> 64 for number in numbers):
            raise UndefinedBehaviour(f"there is no {ARGUMENT_OVERFLOW}")
        cells = (n.to_bytes(NUMBER_BYTES, "little", signed=True) for n in (len(numbers), *numbers))
        match self._ask(b"".join(cells)).split(" "):
            case [*results, "returned"]:
                return [word == "True" if word.isalpha() else int(word) for word in results]
            case [check, line, *file] if check in CHECKS:
                place = f"{Path(' '.join(file)).name}, line {line}"
                raise UndefinedBehaviour(f"there is no {CHECKS[check]} ({place})")
            case [check] if check in THREAD_CHECKS:
                raise UndefinedBehaviour(f"no thread has {THREAD_CHECKS[check]}")
            case ["argument_overflow"]:
                raise UndefinedBehaviour(f"there is no {ARGUMENT_OVERFLOW}")
            case ["wrong_arguments"]:
                raise TypeError(WRONG_ARGUMENTS)
            case ["overrun"]:
                raise Overrun
        raise Aborted("the C++ function did not return")
