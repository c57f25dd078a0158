"""The dtypes and shapes that a declared op gives, also where they hang on its operands' values."""

from collections.abc import Callable, Sequence
from traceback import extract_tb
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, INTEGERS, NAMES, Array
from strideproof.models.ir.errors import BrokenReference, CaseError, ReferenceRefuses
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes, ask
from strideproof.models.ir.form.operands import Data, Index, Lengths, Mask, Operand
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.shapes import Attrs, Type

_LONGEST = 1 << 33  # a count above this gives a result past every limit, and sums stay in 64 bits


def own_dtypes(operand: Operand) -> Sequence[str] | None:
    """The dtypes that an operand may have. None if it has the op's, or another operand's."""
    dtype = operand.dtype
    if dtype is None:
        return (
            None if isinstance(operand, Data) else ("bool",) if type(operand) is Mask else INTEGERS
        )
    if isinstance(dtype, str):
        return (dtype,) if dtype in DTYPES else None
    return dtype


def check_dtypes(op: IndexedOp, axes: NamedAxes, types: Sequence[Type], attrs: Attrs) -> str | None:
    """Returns the dtype that the op's data shares, if it has such data."""
    shared = None
    for (role, operand, *_), (dtype, _) in zip(axes.arguments, types, strict=True):
        own = own_dtypes(operand)
        if own is not None:
            if dtype not in own:
                wanted = "an integer dtype" if own == INTEGERS else " or ".join(own)
                raise CaseError("args", f"{role} is {dtype}; give it {wanted}")
            continue
        like = shared = (shared or dtype) if operand.dtype is None else shared
        if operand.dtype is not None:
            like = _dtype_of(str(operand.dtype), axes, types) or dtype
        if dtype != like:
            raise CaseError("args", f"mixes {like} and {dtype}; cast one to the other")
    if shared is not None and shared not in (able := op.dtypes_for(attrs)):
        how = f" with {op.reduce[0]} {attrs[op.reduce[0]]!r}" if op.reduce else ""
        raise CaseError("args", f"{op.name}{how} takes no {shared}; use {', '.join(able)}")
    return shared


def _dtype_of(role: str, axes: NamedAxes, types: Sequence[Type]) -> str | None:
    pairs = zip(axes.arguments, types, strict=True)
    return next((one.dtype for argument, one in pairs if argument.role == role), None)


def result_types(
    op: IndexedOp,
    axes: NamedAxes,
    types: Sequence[Type],
    attrs: Attrs,
    values_of: Callable[[int], Array],
) -> list[Type]:
    """`values_of` gives an argument's values by position. `axes` gains the sizes that they set."""
    shared = check_dtypes(op, axes, types, attrs)
    written = [t for one, t in zip(axes.arguments, types, strict=True) if one.role in op.written]
    if op.sizes or op.typed_by_reference:
        values = [
            _tamed(axes, one, values_of(at)) if one.role in op.sized_by_values else None
            for at, one in enumerate(axes.arguments)
        ]
        if op.typed_by_reference:
            return _by_running(op, axes, values, attrs)
        known = everything(op, axes, values, attrs)
        axes.sizes.update({name: max(0, int(ask(size, known))) for name, size in op.sizes.items()})
    for result, dims in zip(op.signature.returns, axes.frame.results, strict=True):
        own = own_dtypes(result)
        if own is None:
            dtype = _dtype_of(str(result.dtype), axes, types) or shared or types[0].dtype
        else:
            dtype = "int64" if own == INTEGERS else own[0]
        written.append(Type(dtype, axes.shape(dims)))
    return written


def everything(
    op: IndexedOp, axes: NamedAxes, values: Sequence[Any], attrs: Attrs
) -> dict[str, Any]:
    """What a function of the declaration may ask for. An operand hides a size of its name."""
    defaults = {name: one.default for name, one in op.attrs.items()}
    return {**axes.by_name(), **defaults, **attrs, **dict.fromkeys(op.args), **axes.by_role(values)}


def _tamed(axes: NamedAxes, argument: Argument, values: Array) -> Array:
    """The values as a reference takes them. The oracle tells later whether they were valid."""
    operand = argument.operand
    if isinstance(operand, Data | Mask):
        return values
    values = as_int64(values)
    if isinstance(operand, Lengths):
        return np.asarray(values.clip(0, _LONGEST))
    if isinstance(operand, Index):
        limits = np.array(axes.limits(argument)).squeeze()
        if operand.padding is not None:
            return np.where((values < 0) | (values >= limits), padding_value(operand), values)
        return np.asarray(values % np.maximum(limits, 1))
    return values


def as_int64(values: Array) -> Array:
    """An unsigned value that is too large stays large."""
    if values.dtype == np.uint64:
        values = np.asarray(np.minimum(values, np.uint64(2**63 - 1)))
    return values.astype(np.int64, copy=False)


def padding_value(index: Index) -> int:
    """What a reference sees in place of any padding entry."""
    return index.padding if isinstance(index.padding, int) else -1


def _by_running(op: IndexedOp, axes: NamedAxes, values: Sequence[Any], attrs: Attrs) -> list[Type]:
    try:
        results = run_plain(op, axes, values, attrs)
    except (IndexError, NotImplementedError) as error:
        raise ReferenceRefuses(
            "args", f"the reference of {op.name} refuses them: {error}"
        ) from None
    for dims, result in zip(axes.frame.results, results[len(op.written) :], strict=False):
        pairs = zip(dims, result.shape, strict=False)
        axes.sizes.update({dim.name: n for dim, n in pairs if dim.name in op.open_sizes})
    return [Type(NAMES[result.dtype], result.shape) for result in results]


def call(op: IndexedOp, axes: NamedAxes, values: Sequence[Any], attrs: Attrs, *ref: object) -> Any:
    """Call the reference. IndexError says that the input is invalid, and NotImplementedError that
    the reference does not serve it."""
    given = axes.by_role(values)
    operands: list[Any] = [given.get(role) for role in op.args]
    if op.variadic:
        operands += operands.pop()
    try:
        return op.reference(*ref, *operands, **attrs)
    except (IndexError, NotImplementedError, MemoryError):
        raise
    except Exception as error:
        frames = extract_tb(error.__traceback__)
        place = next((one for one in frames if one.name == op.name), frames[-1])
        shapes = ", ".join(f"{one.dtype} {list(one.shape)}" for one in values)
        fix = "correct it, or narrow the op with `dtypes`, `requires` or `valid`"
        if "Tensor" in str(error) or "numpy.ndarray" in str(error):
            fix = "if it is written for PyTorch, put @on_torch under @op"
        raise BrokenReference(
            f"{place.filename}:{place.lineno}: the reference of {op.name} raised "
            f"{type(error).__name__}: {str(error).partition(chr(10))[0]} on {shapes}; {fix}"
        ) from None


def run_plain(
    op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs, copy: bool = True
) -> list[Array]:
    """The results of a reference on plain arrays. It gets copies, which it may change.

    It returns all the results, or leaves the written ones in its operands and returns the rest.
    """
    arrays = [np.array(value, order="C") for value in values] if copy else values
    with np.errstate(all="ignore"):
        made = call(op, axes, arrays, attrs)
    made = [] if made is None else list(made) if isinstance(made, tuple | list) else [made]
    if op.written and len(made) == len(op.signature.returns):
        pairs = zip(axes.arguments, arrays, strict=True)
        made = [array for one, array in pairs if one.role in op.written] + made
    results = [np.asarray(one) for one in made]
    declared = len(op.written) + len(op.signature.returns)
    if not results or len(results) != (declared or len(results)):
        raise BrokenReference(
            f"the reference of {op.name} gave {len(results)} results; return "
            + (
                f"{declared}"
                if declared
                else "them, or mark the operands that it changes as written"
            )
        )
    for result in results:
        if result.dtype not in NAMES:
            raise BrokenReference(f"the reference of {op.name} gave {result.dtype}; return arrays")
    return results
