"""`exec:COMMAND`: a long-lived program that takes cases on its input and answers on its output.

docs/targets.md defines the protocol. The program is a child of the runner, so it shares the
runner's time limit and ends with it.
"""

import select
import shlex
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from math import prod
from typing import IO, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, Array, itemsize
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import KINDS, Declined, Finding, Raised
from strideproof.models.ir.shapes import Type
from strideproof.verify.process.child import ending
from strideproof.verify.targets.call_context import GUARD, off_the_clock
from strideproof.verify.targets.runner import Backend

GREETING = b"strideproof 1"
GREETING_TIMEOUT_S = 30.0
_LINE_BYTES = 1 << 16


class ExecRequest(NamedTuple):
    """A request, less the storages. Tensors become t0, t1, ... so that names need no quoting."""

    inputs: list[bytes]  # the line before each storage
    rest: bytes
    outputs: dict[str, tuple[str, Type]]  # the case's name and the type, by the name sent


def _line(word: str, **fields: object) -> bytes:
    def spelled(value: object) -> str:
        if isinstance(value, tuple | list):
            return ",".join(map(spelled, value))
        return str(int(value)) if isinstance(value, int) else "" if value is None else str(value)

    return " ".join([word, *(f"{k}={spelled(v)}" for k, v in fields.items())]).encode() + b"\n"


def describe(case: Case, in_place: bool = False) -> tuple[Case, ExecRequest]:
    sent = {name: f"t{at}" for at, name in enumerate(case.types)}
    inputs = [
        _line(
            "input",
            name=sent[name],
            dtype=tensor.dtype,
            shape=tensor.shape,
            strides=tensor.strides,
            offset=tensor.offset,
            bytes=tensor.storage_elems * itemsize(tensor.dtype),
        )
        for name, tensor in case.inputs.items()
    ]
    lines = []
    for node in case.nodes:
        args = [sent[arg] if arg else "" for arg in node.places]
        fields = {**case.types[node.out]._asdict(), **node.attrs}
        lines.append(_line("node", op=node.op, args=args, out=sent[node.out], **fields))
        lines += [
            _line("also", out=sent[out], **case.types[out]._asdict()) for out in node.more_outs
        ]
    lines.append(
        _line(
            "run",
            outputs=[sent[name] for name in case.outputs],
            **{"in_place": 1} if in_place else {},
        )
    )
    outputs = {sent[name]: (name, case.types[name]) for name in case.outputs}
    return case, ExecRequest(inputs, b"".join(lines), outputs)


def load(command: str, timeout_s: float) -> Backend:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"{error}; quote the command as a shell would") from None
    if not words:
        raise InputError("no command is given; use exec:COMMAND")
    return _Program(words, max(timeout_s, GREETING_TIMEOUT_S))


class _OutOfStep(Exception):
    """The program broke the protocol; with no text, it closed its output."""


class _Program:
    def __init__(self, words: list[str], greeting_timeout_s: float) -> None:
        self._words, self._greeting_timeout_s = words, greeting_timeout_s
        self._start()

    def _start(self) -> None:
        try:
            process = subprocess.Popen(self._words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            problem = f"cannot start {self._words[0]}: {error.strerror}"
            raise InputError(f"{problem}; check the command") from None
        assert process.stdin is not None and process.stdout is not None
        self._process = process
        self._requests: IO[bytes] = process.stdin
        self._replies: IO[bytes] = process.stdout
        with off_the_clock():
            spoke = select.select([self._replies], [], [], self._greeting_timeout_s)[0]
            line = self._replies.readline(200) if spoke else None
        if line is None:
            problem = f"it printed nothing in {self._greeting_timeout_s:g} s"
        elif not line:
            problem = f"it ended with {self._stop(wait_s=5)}"
        elif line.strip() != GREETING:
            problem = f"it printed {line.strip().decode(errors='replace')!r}"
        else:
            return
        self._stop(wait_s=0)
        raise InputError(f"{problem}; it must first print and flush the line {GREETING.decode()!r}")

    def _stop(self, wait_s: float) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait_s)
        self._process.kill()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()
        return ending(self._process.wait())

    def __call__(self, program: ExecRequest, inputs: dict[str, Array]) -> dict[str, Array]:
        if self._process.returncode is not None:
            self._start()
        storages = {f"t{at}": _raw(array) for at, array in enumerate(inputs.values())}
        try:
            self._send(program, storages.values())
            return self._receive(program, storages)
        except (BrokenPipeError, _OutOfStep) as error:
            if isinstance(error, _OutOfStep) and error.args:
                self._stop(wait_s=0)
                raise Finding("crash", f"the program {error}", "protocol") from None
            with off_the_clock():
                ending = self._stop(wait_s=5)
            raise Finding("crash", f"the program ended with {ending}", ending) from None

    def _send(self, program: ExecRequest, storages: Iterable[memoryview]) -> None:
        self._requests.write(_line("case", guard=GUARD.get()))
        for line, storage in zip(program.inputs, storages, strict=True):
            self._requests.write(line)
            self._requests.write(storage)
        self._requests.write(program.rest)
        self._requests.flush()

    def _receive(self, program: ExecRequest, storages: dict[str, memoryview]) -> dict[str, Array]:
        outputs: dict[str, Array] = {}
        while line := self._replies.readline(_LINE_BYTES):
            word, _, rest = line.decode(errors="replace").strip().partition(" ")
            fields = dict(one.partition("=")[::2] for one in rest.split())
            name = fields.get("name", "")
            if word == "done":
                return outputs
            if word == "declined":
                raise Declined(rest or "the program declined")
            if word == "raised":
                raise Raised("crash", f"the program raised: {rest}", "raised")
            if word == "finding" and (kind := fields.get("kind")) in KINDS:
                message = rest.partition("message=")[2] or "reported by the program"
                raise Finding(kind, message, fields.get("site", ""))
            if word == "input" and name in storages:  # the runner then sees any change
                storages[name][:] = self._payload(fields, len(storages[name]))
            elif word == "output" and name in program.outputs:
                output, (dtype, shape) = program.outputs[name]
                raw = self._payload(fields, prod(shape) * itemsize(dtype))
                outputs[output] = np.ndarray(shape, DTYPES[dtype], raw)
            else:
                raise _OutOfStep(f"printed {line[:80]!r}, which is no reply; log to standard error")
        raise _OutOfStep

    def _payload(self, fields: dict[str, str], size_bytes: int) -> bytes:
        if fields.get("bytes") != str(size_bytes):
            raise _OutOfStep(f"gave {fields['name']} bytes={fields.get('bytes')}, not {size_bytes}")
        raw = self._replies.read(size_bytes)
        if len(raw) < size_bytes:
            raise _OutOfStep
        return raw


def _raw(array: Array) -> memoryview:
    assert isinstance(array.base, np.ndarray)
    return array.base.view(np.uint8).data
