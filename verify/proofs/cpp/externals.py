"""The functions that have no IR: LLVM's intrinsics, the allocator, and the ways to fail."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from strideproof.models.address.domain import wrap_signed
from strideproof.verify.proofs.cpp.integers import MAX_CHOICES, MachineIntegers
from strideproof.verify.proofs.cpp.memory import Heap
from strideproof.verify.proofs.cpp.running import ARGUMENT_OVERFLOW, CHECKS, WRONG_ARGUMENTS
from strideproof.verify.proofs.cpp.states import RunState
from strideproof.verify.proofs.cpp.statics import Statics
from strideproof.verify.proofs.cpp.syntax import NONZERO, UNSET, NoModel, Shape
from strideproof.verify.proofs.cpp.trees import Tree

_BYTE = Shape(1, 1, 8)
# Each pattern with the method that models it, which gets the pattern's groups first.
_MODELS = {
    r"llvm\.lifetime\.(start|end).*": "_lifetime",
    r"llvm\.([su](?:add|sub|mul))\.with\.overflow\.i(\d+)": "_with_overflow",
    r"llvm\.([su])(min|max)\.i(\d+)": "_extreme",
    r"(?:llvm\.abs\.i(\d+)|(abs|labs|llabs))": "_absolute",
    r"llvm\.(ctpop|ctlz|cttz)\.i(\d+)": "_count_bits",
    r"(?:llvm\.)?mem(?:cpy|move)\b.*": "_copy",
    r"(?:llvm\.)?memset\b.*": "_fill",
    r"memcmp|bcmp": "_compare",
    r"_ZSt29_Rb_tree_insert_and_rebalance.*": "_insert",
    r"_ZSt18_Rb_tree_(in|de)crement.*": "_step",
    r"strlen": "_length",
    r"_Zn[wa]m(?:RKSt9nothrow_t)?|malloc": "_allocate",
    r"_Zd[la]Pvm?|free": "_release",
    r"llvm\.expect\..*|_ZNSolsE.*|_ZStls.*St13basic_ostream.*": "_first",
    r"llvm\.is\.constant\..*": "_false",
    r"llvm\.(?:stack(?:save|restore)|invariant|experimental\.noalias).*": "_nothing",
    r"f?printf|f?puts|fflush|__cxa_atexit|_ZNSt8ios_base4InitC1Ev": "_nothing",
    r"strideproof_put(_truth)?": "_put",
    r"strideproof_(wrong_arguments|argument_overflow)": "_refuse_arguments",
    rf"__ubsan_handle_({'|'.join(CHECKS)})(?:_abort)?": "_undefined",
    r"__assert_fail|_ZSt\d+__glibcxx_assert_fail.*|_ZSt20__replacement_assert.*": "_assertion",
    r"__cxa_allocate_exception|_ZSt\d+__throw_.*|abort|exit|llvm\.trap": "_exception",
    r"__cxa_guard_(acquire|release)": "_static",
}


class GoesWrong(Exception):
    """The real code goes wrong here. The argument says how."""


@cache
def _model(name: str) -> tuple[str, tuple[Any, ...]] | None:
    found = ((method, re.fullmatch(pattern, name[1:])) for pattern, method in _MODELS.items())
    return next(((method, match.groups()) for method, match in found if match), None)


class Externals:
    def __init__(self, integers: MachineIntegers, heap: Heap) -> None:
        self._integers, self._heap, self._statics = integers, heap, Statics(heap)

    def model_of(self, name: str, is_defined: bool) -> Callable[..., Any] | None:
        """It takes a state and the arguments. A user's own `abs` or `operator new` is followed."""
        found = _model(name)
        if not found or (is_defined and not name.startswith(("@_ZSt", "@_ZNSo"))):
            return None
        return partial(getattr(self, found[0]), *found[1])

    def _size(self, state: RunState, value: Any) -> int:
        size = self._integers.wrapped(state, value, 64, False)
        return self._integers.constant(state, size, range(MAX_CHOICES), "a size used as a count")

    def _lifetime(self, edge: str, state: RunState, *args: Any) -> None:
        if edge == "start":
            self._heap.renew(state, args[-1])
        else:
            state.memory.pop(args[-1].block, None)

    def _with_overflow(self, name: str, bits: str, state: RunState, *args: Any) -> Any:
        a, b = (self._heap.number(state, x, int(bits)) for x in args)
        return self._integers.overflows(state, name, a, b, int(bits))

    def _extreme(self, sign: str, name: str, bits: str, state: RunState, a: Any, b: Any) -> Any:
        a, b = (self._integers.wrapped(state, x, int(bits), sign == "s") for x in (a, b))
        return self._integers.choose(a <= b if name == "min" else a >= b, a, b)

    def _absolute(self, width: str | None, name: str, state: RunState, value: Any, *_: Any) -> Any:
        bits = int(width or (32 if name == "abs" else 64))
        value = self._integers.wrapped(state, value, bits, True)
        if self._integers.is_evident(value >= 0, state):
            return value
        if self._integers.decide(state, value == -(1 << bits - 1)):
            raise NoModel("the absolute value of the least integer")
        return self._integers.choose(value >= 0, +value, -value)

    def _count_bits(
        self, name: str, width: str, state: RunState, value: Any, zero_is_undefined: bool = True
    ) -> Any:
        decide, bits = partial(self._integers.decide, state), int(width)
        value = self._integers.wrapped(state, value, bits, False)
        if name == "ctpop":
            return self._integers.constant(state, value, range(MAX_CHOICES), "popcount").bit_count()
        if decide(value == 0):
            return UNSET if zero_is_undefined else bits
        if name == "ctlz":
            return bits - next((n for n in range(1, bits) if decide(value < 1 << n)), bits)
        value = self._integers.constant(state, value, range(0), "a size's trailing zeros, or gcd")
        return int(value & -value).bit_length() - 1

    def _copy(self, state: RunState, target: Any, source: Any, size: Any, *_: Any) -> Any:
        if size := self._size(state, size):
            self._heap.write(state, target, size, self._heap.read(state, source, size))
        return target

    def _fill(self, state: RunState, target: Any, byte: Any, size: Any, *_: Any) -> Any:
        byte = self._size(state, byte) % 256
        if size := self._size(state, size):
            self._heap.allocation(state, target, size)
            widths = [(at, min(8, size - at)) for at in range(0, size, 8)]
            cells = [(at, n, wrap_signed(byte * (256**n // 255), 8 * n)) for at, n in widths]
            self._heap.write(state, target, size, cells)
        return target

    def _compare(self, state: RunState, left: Any, right: Any, size: Any) -> Any:
        """Of a result that is not 0 nothing more is known."""
        integers, size = self._integers, self._size(state, size)
        a, b = (self._heap.read(state, one, size) if size else [] for one in (left, right))
        if [cell[:2] for cell in a] != [cell[:2] for cell in b] or sum(n for _, n, _ in a) < size:
            a, b = (
                [(at, 1, self._byte(state, one, at)) for at in range(size)] for one in (left, right)
            )
        for (_, width, x), (_, _, y) in zip(a, b, strict=True):
            if not integers.decide(state, integers.binary(state, "eq", x, y, 8 * width)):
                return NONZERO
        return 0

    def _byte(self, state: RunState, pointer: Any, at: int) -> Any:
        self._heap.allocation(state, pointer, 0)
        return self._heap.load(state, pointer._replace(offset=pointer.offset + at), _BYTE)

    def _length(self, state: RunState, text: Any) -> int:
        at = 0
        while self._integers.decide(
            state, self._integers.binary(state, "ne", self._byte(state, text, at), 0, 8)
        ):
            at += 1
        return at

    def _insert(self, state: RunState, to_left: Any, *nodes: Any) -> None:
        Tree(self._heap, state).insert(self._integers.decide(state, to_left), *nodes)

    def _step(self, way: str, state: RunState, node: Any) -> Any:
        return Tree(self._heap, state).neighbour(node, way == "in")

    def _allocate(self, state: RunState, size: Any, *_: Any) -> Any:
        return self._heap.allocate(state, self._size(state, size))

    def _release(self, state: RunState, pointer: Any, *_: Any) -> None:
        self._heap.release(state, pointer)

    def _first(self, _: RunState, value: Any, *__: Any) -> Any:
        return value

    def _false(self, *_: Any) -> bool:
        return False

    def _nothing(self, *_: Any) -> Any:
        return UNSET

    def _put(self, is_truth: str | None, state: RunState, *parts: Any) -> None:
        integers = self._integers
        if is_truth:
            value = integers.wrapped(state, parts[0], 1, False) != 0
        else:
            value = integers.wrapped(state, parts[0], 64, bool(parts[1]))
        state.results += (value if is_truth else +value,)

    def _refuse_arguments(self, why: str, _: RunState) -> None:
        if why == "wrong_arguments":
            raise GoesWrong(f"raises TypeError ({WRONG_ARGUMENTS})")
        raise GoesWrong(f"may get an {ARGUMENT_OVERFLOW}")

    def _undefined(self, check: str, *_: Any) -> None:
        raise GoesWrong(f"may have undefined behaviour: {CHECKS[check]}")

    def _assertion(self, *_: Any) -> None:
        raise GoesWrong("raises a failed assertion, or indexes outside a container")

    def _exception(self, *_: Any) -> None:
        raise GoesWrong("raises an exception, or exits; no `catch` is followed")

    def _static(self, edge: str, state: RunState, guard: Any) -> Any:
        return (self._statics.begin if edge == "acquire" else self._statics.end)(state, guard)
