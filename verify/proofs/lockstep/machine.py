"""The machine under a kernel that is being proved: each access is a claim, and moves no data.

A load gets any of the values that were stored through the same buffer. Integers that come from an
index are followed that way, and data is not.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import count
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from strideproof.models.address.domain import both, implies, select
from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels import protocol, vector
from strideproof.models.kernels.simt import fixed_point, runs
from strideproof.models.kernels.tile import take
from strideproof.models.machine import Buffer, Device, Runs, Value
from strideproof.verify.proofs.lockstep.arrays import (
    Held,
    LaneArray,
    Position,
    Reading,
    common_shape,
    lifted,
    masked,
)
from strideproof.verify.proofs.lockstep.numpy_stand_in import NumpyStandIn
from strideproof.verify.proofs.proof import Proof

_HOMES = ("strideproof.models.kernels", "strideproof.models.machine")
_NEVER = 1 << 400
_NO_BYTES = np.zeros(0, np.uint8)
_INPUT, _ELEMENTWISE = Device.input, vector.elementwise
Range = tuple[int, int]


def _data(dtype: Any) -> Value:
    return Value(LaneArray(dtype=dtype))  # type: ignore[arg-type]


def _elementwise(op: str, args: list[Value], attrs: Any = None) -> Value:
    """Of the result only the dtype matters, which the real function gives."""
    with patch.object(vector, "np", np), patch.object(sys.modules[Value.__module__], "np", np):
        made = _ELEMENTWISE(op, [Value(np.zeros((), one.data.dtype)) for one in args], attrs)
    return _data(made.data.dtype)


def _members(heads: LaneArray, lengths: LaneArray) -> tuple[LaneArray, LaneArray]:
    def member(reading: Reading, at: Position) -> Held:
        (head, kept), (length, _) = heads.at(reading, at), lengths.at(reading, at)
        step = reading.any("member", 0, heads.size)
        return head + step, both(kept, step < length)

    return LaneArray(), LaneArray(heads.shape, member)


# What stands in for the kernels' own functions and constants. None of them makes an address.
_REPLACED: list[tuple[Any, Any]] = [
    (vector.elementwise, _elementwise),
    (vector.reduce, lambda _, value, *a, **k: _data(value.data.dtype)),
    (vector.concat, lambda values, _: _data(values[0].data.dtype)),
    (runs.fold_runs, lambda _, rows, *a: _data(rows.data.dtype)),
    (runs.members, _members),
    (fixed_point.error_bound, lambda *_: LaneArray()),
    (np, NumpyStandIn()),
]
# One step holds a whole loop, and lists its addresses.
_CONSTANTS = dict.fromkeys(("STEP_LANES", "STEP_ELEMS", "LEAST_STEP_ELEMS"), _NEVER)


@cache
def _places() -> list[tuple[dict[str, Any], str, Any]]:
    """Each module's own name for something that is replaced, with the stand-in."""
    stand_ins = {id(real): own for real, own in _REPLACED}
    scopes = [vars(module) for name, module in sys.modules.items() if name.startswith(_HOMES)]
    return [
        (scope, name, _CONSTANTS.get(name) or stand_ins.get(id(value)))
        for scope in scopes
        for name, value in scope.items()
        if name in _CONSTANTS or id(value) in stand_ins or value is protocol.attempt
    ]


class ClaimingMachine:
    """`ranges` has the least and the greatest value of each input that is an index, by its source.

    `computed` is that range for an index that the case's graph computes.
    """

    def __init__(
        self, proof: Proof | None, ranges: Mapping[int, tuple[str, Range]], computed: Range | None
    ) -> None:
        self._proof, self._ranges, self._computed = proof, dict(ranges), computed
        self._names = count()
        self._stored: dict[Buffer, list[LaneArray]] = {}
        self._shapes: dict[Any, tuple[int, ...]] = {}  # of the data that loads gave
        self._tables: dict[Buffer, list[int]] = {}

    def _any(self, name: str, low: int, high: int, shape: Any = ()) -> LaneArray:
        return LaneArray(shape, lambda reading, _: (reading.any(name, low, high), True))

    def _input(self, device: Device, name: str, tensor: Tensor) -> Buffer:
        with patch.object(Tensor, "storage", lambda _: _NO_BYTES):
            buffer = _INPUT(device, name, tensor)
        if id(tensor.source) in self._ranges:
            role, ends = self._ranges[id(tensor.source)]
            self._stored[buffer] = [self._any(f"value of {role}", *ends)]
        elif name == "mask":  # the host's own
            self._tables[buffer] = tensor.storage().tolist()
        return buffer

    def _view(self, tensor: Tensor) -> Any:
        """A host may ask whether an index has a negative value, and how large it may get."""
        role, (low, high) = self._ranges[id(tensor.source)]

        def least() -> int:
            if low < 0 and self._proof and not self._proof.boolean(f"{role} has a negative value"):
                self._ranges[id(tensor.source)] = role, (0, high)
                return 0
            return low

        return SimpleNamespace(min=least, max=lambda: high)

    def _claim(self, verb: str, buffer: Buffer, address: Any, mask: Any) -> LaneArray:
        lanes = masked(lifted(address.listed() if isinstance(address, Runs) else address), mask)
        if self._proof and lanes.size:
            reading = Reading(self._proof, self._names)
            value, kept = lanes.at(reading, reading.anywhere(lanes.shape))
            self._proof.show("address", value)
            inside = both(value >= -buffer.before, value < buffer.elems)
            self._proof.claim(implies(kept, inside), f"a {verb} stays within {buffer.name}")
            shown = self._proof.shown
            for name in [name for name in shown if name[-1].isdigit() or name == "address"]:
                del shown[name]
        return lanes

    def _load(self, buffer: Buffer, _: Any, address: Any, mask: Any = None) -> Value:
        lanes = self._claim("load", buffer, address, mask)
        if buffer in self._tables:
            table = self._tables[buffer]
            return Value(np.array(table + [0] * lanes.size)[: lanes.size])
        choices = list(self._stored.get(buffer, ()))
        if not choices or any(one.element is None for one in choices):
            loaded = LaneArray(dtype=DTYPES[buffer.dtype])
            self._shapes[loaded] = lanes.shape
            return Value(loaded)  # type: ignore[arg-type]

        def element(reading: Reading, at: Position) -> Held:
            other, which = reading.elsewhere(), reading.any("store", 0, len(choices) - 1)
            found = [one.at(other, other.anywhere(one.shape)) for one in choices]
            value, kept = found[0]
            for number, held in enumerate(found[1:], 1):
                value, kept = (
                    select(which == number, *pair) for pair in zip(held, (value, kept), strict=True)
                )
            return value, both(kept, lanes.at(reading, at)[1])

        return Value(LaneArray(lanes.shape, element, DTYPES[buffer.dtype]))  # type: ignore[arg-type]

    def _store(
        self, buffer: Buffer, _: Any, address: Any, value: Value, mask: Any = None, **__: Any
    ) -> None:
        lanes, data = self._claim("store", buffer, address, mask), lifted(value.data)
        if data.element:
            data = masked(data.spread(common_shape(data, lanes)), lanes == lanes)
        if lanes.size:
            self._stored.setdefault(buffer, []).append(data)

    def _combine(
        self, buffer: Buffer, lanes: Any, address: Any, _: Any, op: str = "", mask: Any = None
    ) -> None:
        self._store(buffer, lanes, address, _data(DTYPES[buffer.dtype]), mask)

    def _spoil(self, buffer: Buffer, _: Any, address: Any, mask: Any = None) -> None:
        self._claim("store", buffer, address, mask)

    def _as_address(self, _: Device, __: Any, value: Value, mask: Any = None) -> Any:
        if isinstance(value.data, np.ndarray):
            return value.data
        if self._computed and value.data.element is None:
            return self._any("index value", *self._computed, self._shapes.get(value.data, ()))
        return value.data.astype(np.int64)

    def _result(self, _: Device, buffer: Buffer, shape: Any, strides: Any = None) -> Any:
        quiet, self._proof = self._proof, None
        whole = self._load(buffer, None, NumpyStandIn().zeros(tuple(shape), np.int64))
        self._proof = quiet
        return whole.data

    @contextmanager
    def installed(self, attempt: Callable[..., Any]) -> Iterator[None]:
        """`attempt` is called in place of the kernels' own, for each variant."""

        def method(own: Callable[..., Any]) -> Any:
            return lambda *args, **named: own(*args, **named)

        def begin(buffer: Buffer) -> None:
            buffer._data = np.zeros(0, DTYPES[buffer.dtype])

        nothing = method(lambda *_: None)
        methods: dict[Any, dict[str, Any]] = {
            Buffer: {
                "__post_init__": begin,
                "discard": nothing,
                **{name: method(getattr(self, f"_{name}")) for name in ("load", "store", "spoil")},
                **dict.fromkeys(("atomic", "accumulate"), method(self._combine)),
            },
            Device: {
                "seal": nothing,
                **{n: method(getattr(self, f"_{n}")) for n in ("input", "as_address", "result")},
            },
            Tensor: {"view": method(self._view)},
            take._Kernel: {"_check_loops": nothing, "_check_bursts": nothing},
        }
        with ExitStack() as stack:
            for owner, named in methods.items():
                stack.enter_context(patch.multiple(owner, **named))
            for scope, name, own in _places():
                stack.callback(partial(scope.__setitem__, name, scope[name]))
                scope[name] = attempt if own is None else own
            yield
