"""What each of PyTorch's functions and methods does to symbolic tensors, by its name.

Integers and truth values are followed element by element. Other results are known by shape alone.
"""

import operator
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import torch

from strideproof.models.address.domain import Int, both, implies, maximum, minimum, negate, select
from strideproof.models.ir.dtypes import INTEGERS
from strideproof.verify.proofs.symbolic.terms import Condition, SymbolicValue
from strideproof.verify.proofs.triton import views
from strideproof.verify.proofs.triton.kinds import OpenDtype, fits
from strideproof.verify.proofs.triton.rearranging import REARRANGING
from strideproof.verify.proofs.triton.regions import Guard, Ints, RegionView, is_dense
from strideproof.verify.proofs.triton.run import WrapperPath
from strideproof.verify.proofs.triton.views import allocated, axis_of, demand, listed

Function = Callable[..., Any]
_DTYPES = torch.dtype | OpenDtype | type
_PLACING = ("device", "requires_grad", "pin_memory", "layout", "non_blocking")
_CASTS = {"long": "int64", "int": "int32", "short": "int16", "bool": "bool", "float": "float32"}
_CASTS |= {"double": "float64", "half": "float16", "bfloat16": "bfloat16", "byte": "uint8"}


def dtype_of(path: WrapperPath, given: Any, default: OpenDtype | str) -> OpenDtype:
    given = default if given is None else given
    if isinstance(given, OpenDtype):
        return given
    name = {int: "int64", float: "float32", bool: "bool"}.get(given, str(given))
    return OpenDtype(path, [name.removeprefix("torch.")])


def _stored(path: WrapperPath, value: Any, dtype: OpenDtype, line: str) -> Any:
    """What a tensor of this dtype keeps of a value."""
    if not isinstance(value, int | SymbolicValue):
        return None
    if dtype.options == ["bool"]:
        return path.truth(value)
    if not dtype.is_integer:
        return None
    value = +value
    kinds = dtype.kinds
    kept = fits(value, kinds)
    if kept is True or path.holds((), kept):
        return value
    key = ("wrapped", line, path.lift(value), dtype)
    what = f"an integer that wraps at {line}"
    other = path.once(key, lambda: path.any_value(what, (-inf, inf), lambda v: fits(v, kinds)))
    return select(kept, value, other)


def _filled(path: WrapperPath, value: Any, dtype: OpenDtype) -> dict[str, Any]:
    line = path.here()
    return {"element": lambda *_: _stored(path, value, dtype, line)}


def _full(path: WrapperPath, size: Any, fill_value: Any, dtype: Any = None) -> RegionView:
    natural = int if isinstance(fill_value, SymbolicValue) else type(fill_value)
    kind = dtype_of(path, dtype or natural, "float32")
    shape = tuple(number_in(one) if isinstance(one, RegionView) else one for one in size)
    return allocated(path, shape, kind, **_filled(path, fill_value, kind))


def _sized(value: Any, path: WrapperPath, *sizes: Any, size: Any = None, dtype: Any = None) -> Any:
    kind = dtype_of(path, dtype, "float32")
    return _full(path, listed(sizes or (size,)), value, kind)


def _new(value: Any, x: RegionView, *sizes: Any, size: Any = None, dtype: Any = None) -> Any:
    return _sized(value, x.path, *sizes, size=size, dtype=dtype or x.dtype)


def _like(x: RegionView, fill_value: Any, dtype: Any = None, memory_format: Any = None) -> Any:
    kind = dtype_of(x.path, dtype, x.dtype)
    return views.like(x, kind, memory_format, **_filled(x.path, fill_value, kind))


def _strided(path: WrapperPath, size: Any, stride: Any, dtype: Any = None) -> RegionView:
    span = 1 + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    whole = _sized(None, path, span if both(*(n > 0 for n in size)) else 0, dtype=dtype)
    return views.as_strided(whole, size, stride)


def _arange(path: WrapperPath, *ends: Int, dtype: Any = None) -> RegionView:
    start, stop, step = (*((0, *ends) if len(ends) == 1 else ends), 1)[:3]
    demand(stop >= start if step > 0 else path.refuse("a descending range"), "an empty range")
    kind, line = dtype_of(path, dtype, "int64"), path.here()
    return allocated(
        path,
        ((stop - start + step - 1) // step,),
        kind,
        element=lambda at, _: _stored(path, start + at[0] * step, kind, line),
        is_positional=True,
    )


def _tensor(path: WrapperPath, data: Any, dtype: Any = None) -> RegionView:
    if isinstance(data, RegionView):
        converted: RegionView = _to(data, dtype or data.dtype)
        return converted
    if not isinstance(data, tuple | list):
        return _full(path, (), data, dtype)
    if not data or not all(isinstance(one, int | SymbolicValue) for one in data):
        path.refuse("a tensor made from anything but a list of integers")
    kind = dtype_of(path, dtype or (bool if type(data[0]) is bool else int), "int64")
    values = [_stored(path, one, kind, path.here()) for one in data]

    def element(at: Ints, _: Guard) -> Any:
        found = values[-1]
        for place, value in enumerate(values[:-1] if found is not None else ()):
            found = select(at[0] == place, value, found)
        return found

    return allocated(path, (len(data),), kind, element=element, is_positional=True)


def _to(
    x: RegionView, *args: Any, copy: bool = False, memory_format: Any = None, **named: Any
) -> Any:
    given = [one.dtype if isinstance(one, RegionView) else one for one in (*args, *named.values())]
    wanted = next((one for one in given if isinstance(one, _DTYPES)), x.dtype)
    kind, line = dtype_of(x.path, wanted, x.dtype), x.path.here()
    if not copy and memory_format in (None, torch.preserve_format):
        if kind is x.dtype or x.dtype.narrow(kind.settled()):
            return x
    elif not copy:
        x.path.refuse("a cast with a memory format")
    made = views.like(x, kind, memory_format, **views.copy_of(x))
    made.region.element = lambda at, guard: _stored(x.path, x.at(at, guard), kind, line)
    return made


def _type(x: RegionView, dtype: Any = None, **_: Any) -> Any:
    if not isinstance(dtype, torch.dtype | OpenDtype):
        x.path.refuse("Tensor.type with anything but a dtype")
    return _to(x, dtype)


def _result_dtype(path: WrapperPath, args: tuple[Any, ...]) -> OpenDtype:
    tensors = [one for one in args if isinstance(one, RegionView)]
    plain = all(isinstance(one, RegionView | int | SymbolicValue) for one in args)
    alike = tensors and plain and all(one.dtype is tensors[0].dtype for one in tensors)
    if alike and (len(tensors) == len(args) or not tensors[0].dtype.narrow("bool")):
        return tensors[0].dtype
    samples = [
        torch.ones([1] * bool(one.shape), dtype=getattr(torch, one.dtype.settled()))
        if isinstance(one, RegionView)
        else 1
        if isinstance(one, SymbolicValue)
        else one
        for one in args
    ]
    with torch._C.DisableTorchFunction():
        return dtype_of(path, torch.result_type(samples[0], samples[-1]), "")


def _elementwise(
    formula: Function | None, *args: Any, test: bool = False, typed: Any = None
) -> Any:
    """`typed` are the operands that decide the result's dtype, if not all do."""
    tensors = [one for one in args if isinstance(one, RegionView)]
    path, shape = tensors[0].path, views.broadcast_shapes(*(one.shape for one in tensors))
    kind = dtype_of(path, bool, "") if test else _result_dtype(path, typed or args)
    spread = [views.expand(one, shape) if isinstance(one, RegionView) else one for one in args]
    line = path.here()

    def element(at: Ints, guard: Guard) -> Any:
        values = [one.at(at, guard) if isinstance(one, RegionView) else one for one in spread]
        if formula is None or not all(isinstance(one, int | SymbolicValue) for one in values):
            return None
        common = tensors[-1].dtype if test else kind  # PyTorch wraps a number to the tensor's dtype
        if common.is_integer and any(not isinstance(one, RegionView) for one in args):
            values = [
                value if isinstance(one, RegionView) else _stored(path, value, common, line)
                for one, value in zip(args, values, strict=True)
            ]
        return _stored(path, formula(path, *values), kind, line)

    positional = any(one.region.is_positional for one in tensors)
    return views.laid_out_like(tensors, shape, kind, element=element, is_positional=positional)


def _divides(part: int, path: WrapperPath, a: Int, b: Int) -> Any:
    return path.divide_by_nonzero(+a, +b)[part] if path.holds((), b > 0) else None


def _on_truths(formula: Function) -> Function:
    return lambda _, *values: (
        formula(*values) if all(isinstance(v, Condition | bool) for v in values) else None
    )


def _plainly(formula: Function) -> Function:
    return lambda _, *values: formula(*values)


def _clamp(x: RegionView, min: Any = None, max: Any = None) -> RegionView:
    x = x if min is None else _elementwise(_plainly(maximum), x, min)
    return x if max is None else _elementwise(_plainly(minimum), x, max)


def _where(condition: RegionView, a: Any, b: Any) -> Any:
    return _elementwise(_plainly(select), condition, a, b, typed=(a, b))


def _reduced(
    name: str,
    x: RegionView,
    dim: Any = None,
    keepdim: bool = False,
    dtype: Any = None,
    axis: Any = None,
) -> Any:
    """The least or the greatest of all is one of the elements. Of the rest the shape is known."""
    path, rank, dim = x.path, len(x.shape), axis if dim is None else dim
    if name in ("min", "max") and dim is not None:
        if isinstance(dim, RegionView):
            return FUNCTIONS[f"{name}imum"](x, dim)
        path.refuse(f"{name} along an axis")
    axes = range(rank) if dim is None else [axis_of(d, rank) for d in listed([dim])]
    shape = tuple(1 if d in axes else n for d, n in enumerate(x.shape) if keepdim or d not in axes)
    if name.endswith(("min", "max")) and dim is None:
        demand(x.numel > 0, "an empty tensor has no least or greatest element")
        somewhere = tuple(path.below("at", size) for size in x.shape)
        return allocated(path, shape, x.dtype, element=lambda *_: x.at(somewhere, ()))
    kind = dtype_of(path, dtype, "bool" if name in ("any", "all") else _summed(name, x))
    return allocated(path, x.shape if name == "cumsum" else shape, kind)


def _summed(name: str, x: RegionView) -> OpenDtype | str:
    whole = [one for one in x.dtype.options if "int" in one or one == "bool"]
    return "int64" if name.endswith("sum") and x.dtype.narrow(*whole) else x.dtype


def _item(x: RegionView) -> Any:
    """None is a float."""
    path = x.path
    demand(x.numel == 1, "a tensor of several elements is no number")
    if not x.dtype.narrow(*INTEGERS) and not x.dtype.narrow("bool"):
        return None
    value = x.at((0,) * len(x.shape), ())
    if value is None:
        value = path.any_value(f"the number read at {path.here()}")
        return value if x.dtype.is_integer else value > 0
    return value


def number_in(x: RegionView) -> Any:
    if (value := _item(x)) is None:
        x.path.refuse("a float that the wrapper reads from a tensor")
    return value


def _changed(x: RegionView, *_: Any, **__: Any) -> RegionView:
    x.region.contents.is_changed = True
    return x


def _isin(x: RegionView, among: RegionView) -> RegionView:
    """True at least where one of the elements that were read so far is equal."""
    path = x.path

    def element(at: Ints, guard: Guard) -> Any:
        facts = []
        for places, when in list(path.looked_at[tuple(map(path.lift, among.shape))]):
            mine, its = x.at(at, guard), among.at(places, when)
            if mine is not None and its is not None:
                facts.append(both(*when, mine == its))
        return path.fresh("isin", (0, 1), lambda v: implies(path.disjoin(facts), v == 1)) == 1

    return allocated(path, x.shape, dtype_of(path, bool, ""), element=element, is_positional=True)


def _one(values: Ints, dim: int | None) -> Any:
    return values if dim is None else values[axis_of(dim, len(values))]


def _unplaced(function: Function) -> Function:
    return lambda *args, **named: function(
        *args, **{key: value for key, value in named.items() if key not in _PLACING}
    )


_FILLS = {"empty": None, "zeros": 0, "ones": 1}
# These get the path, and then the call's arguments.
_FACTORIES: dict[str, Function] = {
    **{name: partial(_sized, value) for name, value in _FILLS.items()},
    "full": _full,
    "empty_strided": _strided,
    "arange": _arange,
    "tensor": _tensor,
    "as_tensor": _tensor,
    "broadcast_shapes": lambda _, *shapes: views.broadcast_shapes(*shapes),
}
FACTORIES = {name: _unplaced(function) for name, function in _FACTORIES.items()}
_ARITHMETIC: dict[str, Function] = {
    **{name: _plainly(getattr(operator, name)) for name in ("add", "sub", "mul", "neg", "abs")},
    **dict.fromkeys(("floordiv", "floor_divide"), partial(_divides, 0)),
    **dict.fromkeys(("mod", "remainder"), partial(_divides, 1)),
    **dict.fromkeys(("and", "bitwise_and"), _on_truths(operator.and_)),
    **dict.fromkeys(("or", "bitwise_or"), _on_truths(operator.or_)),
    **dict.fromkeys(("invert", "bitwise_not"), _on_truths(negate)),
    "minimum": _plainly(minimum),
    "maximum": _plainly(maximum),
}
_TESTS: dict[str, Function] = {
    **{name: _plainly(getattr(operator, name)) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "logical_and": _on_truths(operator.and_),
    "logical_or": _on_truths(operator.or_),
    "logical_not": _on_truths(negate),
}
_OPERATORS = ("add", "sub", "mul", "floordiv", "mod", "and", "or")
_IN_PLACE = "copy zero fill add sub mul div clamp remainder clamp_min clamp_max"
FUNCTIONS: dict[str, Function] = {
    **{name: partial(_elementwise, formula) for name, formula in _ARITHMETIC.items()},
    **{name: partial(_elementwise, formula, test=True) for name, formula in _TESTS.items()},
    **{f"{n}_like": _unplaced(partial(_like, fill_value=v)) for n, v in _FILLS.items()},
    **{f"new_{name}": _unplaced(partial(_new, value)) for name, value in _FILLS.items()},
    **{name: partial(_to, dtype=getattr(torch, dtype)) for name, dtype in _CASTS.items()},
    **{
        n: partial(_reduced, n)
        for n in ("min", "max", "amin", "amax", "sum", "any", "all", "cumsum")
    },
    **dict.fromkeys((f"{name}_" for name in _IN_PLACE.split()), _changed),
    **dict.fromkeys(("__setitem__", *(f"__i{name}__" for name in _OPERATORS)), _changed),
    **dict.fromkeys(("detach", "cuda", "cpu", "requires_grad_"), lambda x, *_, **__: x),
    **dict.fromkeys(("numel", "nelement"), lambda x: x.numel),
    **dict.fromkeys(("dim", "ndimension"), lambda x: len(x.shape)),
    **dict.fromkeys(("expand", "broadcast_to"), views.expand),
    **dict.fromkeys(("transpose", "swapaxes"), views.transpose),
    **dict.fromkeys(("movedim", "moveaxis"), views.movedim),
    **dict.fromkeys(("clamp", "clip", "clamp_min"), _clamp),
    **dict.fromkeys(("to", "type_as"), _unplaced(_to)),
    **{
        one.__name__: one
        for one in (views.clone, views.contiguous, views.reshape, views.flatten, views.permute)
    },
    **{
        one.__name__: one
        for one in (views.unsqueeze, views.squeeze, views.as_strided, views.narrow)
    },
    "item": _item,
    "isin": _isin,
    "where": _where,
    "select": views.select_at,
    "type": _type,
    **REARRANGING,
    "full_like": _unplaced(_like),
    "new_full": _unplaced(
        lambda x, size, fill_value, dtype=None: _new(fill_value, x, size, dtype=dtype)
    ),
    "clamp_max": lambda x, max: _clamp(x, None, max),
    "view": partial(views.reshape, is_view=True),
    "view_as": lambda x, other: views.reshape(x, other.shape, is_view=True),
    "reshape_as": lambda x, other: views.reshape(x, other.shape),
    "ravel": lambda x: views.reshape(views.contiguous(x), x.numel),
    "expand_as": lambda x, other: views.expand(x, other.shape),
    "broadcast_tensors": lambda *xs: [
        views.expand(x, views.broadcast_shapes(*(one.shape for one in xs))) for x in xs
    ],
    "t": lambda x: views.transpose(x, 0, -1),
    "size": lambda x, dim=None: _one(x.shape, dim),
    "stride": lambda x, dim=None: _one(x.strides, dim),
    "storage_offset": lambda x: x.region.start + x.offset,
    "data_ptr": lambda x: x.path.any_value("an address"),
    "get_device": lambda x: 0,
    "is_contiguous": lambda x: x.is_packed,
    "is_non_overlapping_and_dense": lambda x: is_dense(x.shape, x.strides),
    "is_floating_point": lambda x: x.dtype.narrow(*(n for n in x.dtype.options if "float" in n)),
    "is_complex": lambda x: False,
    "element_size": lambda x: getattr(torch, x.dtype.settled()).itemsize,
    "equal": lambda x, other: x.path.any_value(f"the comparison at {x.path.here()}") > 0,
}
FUNCTIONS |= {
    f"__{n}__": FUNCTIONS[n] for n in (*_OPERATORS, "neg", "abs", "invert", *list(_TESTS)[:6])
}
FUNCTIONS |= {
    f"__r{name}__": partial(lambda own, a, b: FUNCTIONS[own](b, a), name) for name in _OPERATORS
}
