"""What the unmodified wrapper gets in place of integers and tensors."""

import ast
import linecache
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from inspect import isroutine
from math import prod
from typing import Any, NoReturn

import numpy as np
import torch

from strideproof.models.address.domain import Int, both
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm
from strideproof.verify.proofs.triton import views
from strideproof.verify.proofs.triton.functions import FACTORIES, FUNCTIONS, dtype_of, number_in
from strideproof.verify.proofs.triton.pointwise import pointwise
from strideproof.verify.proofs.triton.regions import RegionView
from strideproof.verify.proofs.triton.run import WrapperPath
from strideproof.verify.proofs.triton.shadows import (
    builtins_as,
    look_for_caches,
    look_for_type,
    shadow,
    without_caches,
)
from strideproof.verify.triton.device_names import NAMES

_BINARY = "add sub mul floordiv mod lshift rshift and or xor pow"
_TAKE_A_DTYPE = {*FACTORIES, "to", *(n for n in FUNCTIONS if n.startswith("new_") or "_like" in n)}


class WrapperInt:
    """A symbolic integer that passes for an `int`. Comparing it takes one side of the branch."""

    __slots__ = ("term",)
    __array_ufunc__ = None

    def __init__(self, term: Any) -> None:
        self.term = term

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def _apply(self, function: Callable[..., Any], reflected: bool, other: Any) -> Any:
        if isinstance(other, torch.Tensor | Fraction):
            return NotImplemented
        if function is operator.mul and isinstance(other, list | tuple | str):
            return other * self.__index__()
        pair = self.term, unwrapped(other)
        return wrapped(function(*pair[:: -1 if reflected else 1]))

    def __truediv__(self, other: Any) -> "Fraction":
        if isinstance(other, torch.Tensor):
            self.term.algebra.refuse("a size divided by a tensor")
        return Fraction(self.term.algebra, self.term, unwrapped(other))

    def __rtruediv__(self, other: Any) -> "Fraction":
        return Fraction(self.term.algebra, unwrapped(other), self.term)

    def __bool__(self) -> bool:
        return bool(self.term)

    def __index__(self) -> int:
        return int(self.term.algebra.plain(self.term, "a count, a position or a float"))

    def __int__(self) -> int:
        shadow(sys._getframe(1))
        return self.__index__()

    def __hash__(self) -> int:
        look_for_caches(sys._getframe(1))
        return hash(self.term.algebra.plain(self.term, "a key"))

    def __format__(self, _: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        path = self.term.algebra
        path.texts.append(path.here())
        return f"<size {hash(self.term.polynomial):x}>"

    def bit_length(self) -> Any:
        return wrapped(self.term.algebra.bit_length(self.term if self.term >= 0 else -self.term))


def _method(function: Callable[..., Any], reflected: bool) -> Any:
    return lambda self, other: self._apply(function, reflected, other)


def _unary(function: Callable[..., Any]) -> Any:
    return lambda self: wrapped(function(self.term))


for _name in (*_BINARY.split(), "lt", "le", "gt", "ge", "eq", "ne", "divmod"):
    _function = getattr(operator, f"__{_name}__", divmod)
    setattr(WrapperInt, f"__{_name}__", _method(_function, False))
    setattr(WrapperInt, f"__r{_name}__", _method(_function, True))
for _name in ("neg", "pos", "abs", "invert"):
    setattr(WrapperInt, f"__{_name}__", _unary(getattr(operator, _name)))
for _name in ("ceil", "floor", "trunc"):
    setattr(WrapperInt, f"__{_name}__", lambda n: n)


@dataclass(frozen=True, eq=False)
class Fraction:
    """A float. A quotient of integers below 2^53 rounds up and down as the exact one does."""

    path: WrapperPath
    top: Any = None
    bottom: Any = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def _parts(self) -> tuple[Int, Int]:
        top, bottom = (
            int(one) if type(one) is float and one.is_integer() else one
            for one in (self.top, self.bottom)
        )
        if not all(isinstance(one, int | IntTerm) for one in (top, bottom)):
            self._refuse()
        self.path.require(bottom != 0, ZeroDivisionError, "division by zero")
        if not self.path.holds((), both(top >= 0, top < 1 << 53, bottom > 0, bottom < 1 << 53)):
            self._refuse()
        return top, bottom

    def __floor__(self) -> Any:
        top, bottom = self._parts()
        return wrapped(top // bottom)

    def __ceil__(self) -> Any:
        top, bottom = self._parts()
        return wrapped((top + bottom - 1) // bottom)

    def __int__(self) -> int:
        shadow(sys._getframe(1))
        self._refuse()

    def _refuse(self, *_: Any) -> NoReturn:
        self.path.refuse("floating-point arithmetic on sizes, other than ceil and floor of a / b")

    def _another(self, *_: Any) -> "Fraction":
        return Fraction(self.path)

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __float__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _another
    __truediv__ = __rtruediv__ = __pow__ = _another


class WrapperShape(tuple[Any, ...]):
    def numel(self) -> Any:
        return prod(self)

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return WrapperShape(found) if isinstance(key, slice) else found

    def __add__(self, other: Any) -> "WrapperShape":
        return WrapperShape((*self, *other))


class WrapperTensor(torch.Tensor):  # type: ignore[misc]
    """It holds no data. All that PyTorch would do with it is looked up in `FUNCTIONS`."""

    region_view: RegionView
    is_cuda, is_cpu, is_meta, is_sparse, requires_grad = True, False, False, False, False
    layout, grad_fn, __hash__ = torch.strided, None, object.__hash__
    ndim = property(lambda self: len(self.region_view.shape))
    device = property(lambda self: torch.device(NAMES[-1], 0))
    itemsize = property(lambda self: self.element_size())
    data = property(lambda self: self)
    T = property(lambda self: self.permute(list(range(self.ndim))[::-1]))
    mT = property(lambda self: self.transpose(-2, -1))

    @property
    def shape(self) -> Any:
        look_for_type(sys._getframe(1))
        return wrapped(self.region_view.shape)

    @property
    def dtype(self) -> Any:
        """It stays open where it is only passed on to PyTorch."""
        kind, frame = self.region_view.dtype, sys._getframe(1)
        if frame.f_lineno in _lines_that_pass_dtypes(frame.f_code.co_filename):
            return kind
        return getattr(torch, kind.settled())

    def __len__(self) -> int:
        if isinstance(size := self.region_view.shape[0], IntTerm):
            shadow(sys._getframe(1))
        return self.region_view.path.plain(size, "a length")

    def __iter__(self) -> Iterator[Any]:
        count = self.region_view.path.plain(self.region_view.shape[0], "a count")
        return (self[at] for at in range(count))

    def __bool__(self) -> bool:
        return bool(number_in(self.region_view))

    def __int__(self) -> int:
        shadow(sys._getframe(1))
        return self.__index__()

    def __index__(self) -> int:
        return self.region_view.path.plain(+number_in(self.region_view), "a count or a position")

    def __repr__(self, *_: Any) -> str:
        return f"<tensor of shape {self.shape}>"

    __format__ = __repr__

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        own = torch._library.custom_ops.OPDEFS.get(
            str(func).replace(".default", "").replace(".", "::")
        )
        if own is not None:  # an op of `torch.library` is a wrapper itself
            return own._init_fn(*args, **kwargs or {})
        name = getattr(func, "__name__", str(func)).removesuffix(".default")
        return _called(func.__self__.__name__ if name == "__get__" else name, *args, **kwargs or {})


def _called(name: str, /, *args: Any, **named: Any) -> Any:
    look_for_type(sys._getframe(2))
    plain = unwrapped(args)
    function = FUNCTIONS.get(name) or pointwise(name)
    if function is None or "out" in named:
        _ACTIVE[-1].refuse(f"PyTorch's {name}")
    made = function(*plain, **{key: unwrapped(value) for key, value in named.items()})
    if name == "item" and made is None:
        return Fraction(_ACTIVE[-1])
    if name == "sort":
        return torch.return_types.sort(wrapped(made))
    return args[0] if plain and made is plain[0] else wrapped(made)


for _name in FUNCTIONS.keys() - {"where"}:
    if hasattr(torch.Tensor, _name):
        setattr(WrapperTensor, _name, lambda *args, _own=_name, **k: _called(_own, *args, **k))
WrapperTensor.where = lambda self, condition, other: _called("where", condition, self, other)
_ACTIVE: list[WrapperPath] = []
_BLANK = torch.empty(0, device="meta")


def wrapped(value: Any) -> Any:
    if isinstance(value, RegionView):
        with torch._C.DisableTorchFunction():
            tensor = torch.Tensor._make_subclass(WrapperTensor, _BLANK)
        tensor.region_view = value
        return tensor
    if isinstance(value, tuple | list):
        return (WrapperShape if isinstance(value, tuple) else list)(map(wrapped, value))
    if isinstance(value, Condition):
        return bool(value)
    return WrapperInt(value) if isinstance(value, IntTerm) else value


def unwrapped(value: Any) -> Any:
    if type(value) is WrapperInt:
        return value.term
    if isinstance(value, WrapperTensor):
        if value.region_view.path is not _ACTIVE[-1]:
            _ACTIVE[-1].refuse("a tensor that is kept from an earlier call")
        return value.region_view
    if isinstance(value, torch.Tensor):
        path, kind = _ACTIVE[-1], dtype_of(_ACTIVE[-1], value.dtype, "")
        whole = views.allocated(path, (value.untyped_storage().nbytes() // value.itemsize,), kind)
        return views.as_strided(whole, value.shape, value.stride(), value.storage_offset())
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(unwrapped, value))
    if isinstance(value, slice):
        return slice(*unwrapped((value.start, value.stop, value.step)))
    return int(value) if isinstance(value, np.integer) else value


@cache
def _lines_that_pass_dtypes(file: str) -> frozenset[int]:
    """Those on which each `.dtype` is an argument of a call such as `torch.empty` or `x.to`."""
    nodes = list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    passed = {
        id(argument)
        for call in nodes
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _TAKE_A_DTYPE
        for argument in (*call.args, *(one.value for one in call.keywords))
    }
    reads = [one for one in nodes if isinstance(one, ast.Attribute) and one.attr == "dtype"]
    lines = [{one.end_lineno or 0 for one in reads if (id(one) in passed) == ok} for ok in (1, 0)]
    return frozenset(lines[0] - lines[1])


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, WrapperTensor) else len(value)


class _PassesForType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, type)

    def __call__(cls, *args: Any) -> Any:
        return _REAL_TYPES.get(real := type(*args), real)


class _PassesForInt(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, int)

    def __eq__(cls, other: Any) -> bool:
        return other is int or other is cls

    def __hash__(cls) -> int:
        return hash(int)

    def __call__(cls, value: Any = 0, *rest: Any) -> Any:
        if isinstance(value, WrapperTensor):
            return wrapped(+number_in(value.region_view))
        if isinstance(value, Fraction):
            return value.__floor__()
        return value if type(value) is WrapperInt else int(value, *rest)


_INT = _PassesForInt("int", (int,), {})
_SHADOWS = {"len": _len, "int": _INT, "type": _PassesForType("type", (), {})}
_REAL_TYPES = {int: _INT, WrapperInt: _INT, Fraction: float, WrapperTensor: torch.Tensor}


def _in_place_of(name: str, original: Any, *args: Any, **named: Any) -> Any:
    """PyTorch's own parser of arguments would refuse the stand-ins."""
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if not _ACTIVE or caller.startswith(("strideproof.verify", "torch.")):
        return original(*args, **named)
    if name not in FACTORIES:
        return _called(name, *([named.pop("input")] if "input" in named else args), **named)
    keywords = {key: unwrapped(value) for key, value in named.items()}
    return wrapped(FACTORIES[name](_ACTIVE[-1], *unwrapped(args), **keywords))


_ORIGINALS = {
    name: vars(torch)[name]
    for name in (*FACTORIES, *FUNCTIONS)
    if isroutine(vars(torch).get(name)) and not name.startswith("_")
}
_NUMPY_PROD = np.prod
_REPLACEMENTS = {name: partial(_in_place_of, name, one) for name, one in _ORIGINALS.items()}


def _prod(values: Any, *args: Any, **named: Any) -> Any:
    """`np.prod` of a shape."""
    if args or named or not isinstance(values, tuple | list) or WrapperInt not in map(type, values):
        return _NUMPY_PROD(values, *args, **named)
    return prod(values) if abs(prod(values)) < 1 << 63 else _ACTIVE[-1].refuse("np.prod past int64")


@contextmanager
def symbolic_torch(path: WrapperPath) -> Iterator[None]:
    _ACTIVE.append(path)
    vars(torch).update(_REPLACEMENTS)
    vars(np)["prod"] = _prod
    try:
        with builtins_as(_SHADOWS), without_caches():
            yield
    finally:
        vars(torch).update(_ORIGINALS)
        vars(np)["prod"] = _NUMPY_PROD
        _ACTIVE.pop()
