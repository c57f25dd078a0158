"""NumPy in a grown call: it makes, copies and converts huge arrays sparsely, and declines
what would fill them. Whatever gets past this meets the call's limits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.huge.grown_call import GROWN_CALL
from strideproof.verify.huge.sparse import LARGE_ELEMS, assign, flat_zeros, is_large, nonzero

_BY_ZERO = (np.minimum, np.maximum, np.logical_or, np.logical_and, np.add)
_CONVERSIONS = {  # with the parameters that follow the array
    **dict.fromkeys(("array", "asarray", "asanyarray", "ascontiguousarray"), ("dtype", "order")),
    "copy": ("order",),
    "require": ("dtype", "requirements"),
}


def _large(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.size > LARGE_ELEMS and bool(GROWN_CALL.get())


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, SparseArray) else value


class SparseArray(np.ndarray[Any, Any]):
    """Its small slices behave like any array."""

    def copy(self, order: Any = "C") -> Any:
        return _copy(self, self.dtype, order) if _large(self) else _plain(self).copy(order)

    def __copy__(self, memo: object = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __copy__

    def flatten(self, order: Any = "C") -> Any:
        return self.copy(order).reshape(-1, order=order)

    def astype(self, dtype: Any, order: Any = "K", *rest: Any, **options: Any) -> Any:
        if not _large(self):
            return _plain(self).astype(dtype, order, *rest, **options)
        same = self.dtype == dtype and _is_in_order(self, order)
        return self if same and not options.get("copy", True) else _copy(self, dtype, order)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __setitem__(self, key: Any, value: Any) -> None:
        part = _plain(self)[key]
        if _large(part) and np.may_share_memory(part, self):
            assign(part, value)
        else:
            _plain(self)[key] = value

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        """A wrapper may well look at an index's extremes."""
        inputs = tuple(map(_plain, inputs))
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        if method == "reduce" and ufunc in _BY_ZERO and options.get("axis", 0) is None:
            (array,) = inputs
            if _large(array) and not options.get("keepdims"):
                inputs = (np.append(array[nonzero(array)], np.zeros(1, array.dtype)),)
        if method == "__call__" and not options and ufunc.nout == 1 and any(map(_large, inputs)):
            return _mapped(ufunc, inputs)
        if method != "at" and any(map(_large, (*inputs, *options.get("out", ())))):
            raise CannotCheck(f"the wrapper calls {ufunc.__name__} on a huge tensor")
        return getattr(ufunc, method)(*inputs, **options)


def _mapped(ufunc: Any, inputs: tuple[Any, ...]) -> Array:
    """One huge array and scalars, where zeros stay zeros: `index < 0`, or `index % size`."""
    arrays = [one for one in inputs if np.ndim(one)]
    if len(arrays) == 1:
        places = nonzero(arrays[0])
        own = np.append(arrays[0][places], np.zeros(1, arrays[0].dtype))
        values = ufunc(*(own if np.ndim(one) else one for one in inputs))
        if not values[-1]:
            made = _zeros(arrays[0].shape, values.dtype, "K", arrays[0])
            _plain(made)[places] = values[:-1]
            return made
    raise CannotCheck(f"the wrapper calls {ufunc.__name__} on a huge tensor")


def _zeros(shape: Any, dtype: Any, order: Any, model: Any = None) -> Array:
    """The orders "K" and "A" follow the `model`, as in NumPy."""
    sizes = tuple(map(int, np.atleast_1d(shape)))
    order, axes = str(order or "K").upper(), list(range(len(sizes)))
    if isinstance(model, np.ndarray) and not model.flags.c_contiguous:
        if order in "KA" and model.flags.f_contiguous:
            order = "F"
        elif order == "K" and model.ndim == len(sizes):
            axes.sort(key=lambda d: -abs(model.strides[d]))
    axes = axes[::-1] if order == "F" else axes
    flat = flat_zeros(prod(sizes), dtype)
    strides = [prod(sizes[d] for d in axes[axes.index(one) + 1 :]) for one in range(len(sizes))]
    return SparseArray(sizes, flat.dtype, flat, 0, [step * flat.itemsize for step in strides])


def _is_in_order(array: Array, order: Any) -> bool:
    return str(order).upper() not in ("C", "F") or array.flags[order.upper()]


def _copy(source: Array, dtype: Any, order: Any) -> Array:
    made = _zeros(source.shape, dtype, order, source)
    assign(made, source)
    return made


def _conversion(real: Callable[..., Any], name: str) -> Callable[..., Any]:
    def convert(*args: Any, **options: Any) -> Any:
        if not args or not _large(source := args[0]):
            return real(*args, **options)
        options = dict(zip(_CONVERSIONS[name], args[1:], strict=False)) | options
        if (missing := options.get("ndmin", 0) - source.ndim) > 0:
            source = source[(None,) * missing]
        dtype = source.dtype if options.get("dtype") is None else options["dtype"]
        order = "C" if name == "ascontiguousarray" else options.get("order")
        copies = options.get("copy", name in ("array", "copy"))
        if name == "require":
            needs = {word[0].upper() for word in options.get("requirements") or ()}
            order, copies = min(needs & {"C", "F"}, default="A"), "O" in needs
        if source.dtype == dtype and _is_in_order(source, order) and not copies:
            return source
        return _copy(source, dtype, order)

    return convert


def _creation(real: Callable[..., Any], name: str) -> Callable[..., Any]:
    like, filled = name.endswith("_like"), name.startswith("full")
    names = ("prototype" if like else "shape", *["fill_value"] * filled, "dtype", "order")

    def create(*args: Any, **options: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | options
        model: Any = given.get("prototype")
        shape = np.shape(model) if given.get("shape") is None else given["shape"]
        if not is_large(shape) or GROWN_CALL.get() is None:
            return real(*map(_plain, args), **options)
        if name.startswith("ones") or np.any(given.get("fill_value", 0)):
            raise CannotCheck("the wrapper fills a huge tensor")
        dtype = given.get("dtype")
        if dtype is None:
            dtype = np.asarray(model if like else given.get("fill_value", 0.0)).dtype
        return _zeros(shape, dtype, given.get("order"), model)

    return create


def _copying_to(real: Callable[..., Any]) -> Callable[..., Any]:
    def copyto(dst: Array, src: Any, *rest: Any, **options: Any) -> None:
        if _large(dst) and "where" not in options:
            assign(dst, src)
        else:
            real(dst, src, *rest, **options)

    return copyto


@contextmanager
def sparse_numpy() -> Iterator[None]:
    """No hook of an array sees `np.array` or `np.zeros`, so the module's functions are replaced."""
    made = [word + like for word in ("empty", "zeros", "ones", "full") for like in ("", "_like")]
    functions = {name: _conversion(getattr(np, name), name) for name in _CONVERSIONS}
    functions |= {name: _creation(getattr(np, name), name) for name in made}
    functions["copyto"] = _copying_to(np.copyto)
    real = {name: getattr(np, name) for name in functions}
    vars(np).update(functions)
    try:
        yield
    finally:
        vars(np).update(real)
