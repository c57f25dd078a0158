"""Any declared op: check its input, run its reference, and pass doubt on to the results."""

from collections.abc import Sequence

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, NAMES, Array
from strideproof.models.ir.errors import BrokenReference
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.patterns import Dims
from strideproof.models.ir.form.results import call
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.form.validity import IndexOutOfRange, prepared
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import Attrs, Type
from strideproof.verify.oracle import plain, strays
from strideproof.verify.oracle.expected import Expected, with_unsure
from strideproof.verify.oracle.kit import OracleKit
from strideproof.verify.oracle.promises import Promises


def evaluate(
    case: Case, node: Node, args: Sequence[Expected], promises: Promises
) -> Sequence[Expected]:
    op, axes = indexed_op(node.op), case.axes(node)
    types = [case.types[out] for out in node.outs]
    try:
        if promises.out_of_range is None:
            values = prepared(op, axes, [arg.value for arg in args], node.attrs)
            checked = strays.with_indices(axes, args, values)
            results = _run(op, axes, checked, node.attrs, promises)
        else:
            within = strays.contained(op, axes, args, node.attrs, promises)
            made = _run(op, within.axes, within.args, within.attrs, promises)
            results = within.cropped(made, types)
    except (IndexOutOfRange, IndexError) as error:
        kind = type(error) if isinstance(error, IndexOutOfRange) else IndexOutOfRange
        raise kind(f"{node.op} for {node.out!r}: {error}") from None
    except NotImplementedError as error:
        raise Declined(f"the reference declines: {str(error)[:100]}") from None
    results = _as_declared(op, results, types)
    for argument, arg in zip(axes.arguments, args, strict=True):
        if arg.unsure is not None and not isinstance(argument.operand, Data):
            dims = [None] * len(op.written) + list(axes.frame.results)
            dims += [None] * (len(results) - len(dims))
            results = [
                with_unsure(result, _reach(argument, arg.unsure, own, result))
                for result, own in zip(results, dims, strict=True)
            ]
    return results


def _run(
    op: IndexedOp, axes: NamedAxes, args: Sequence[Expected], attrs: Attrs, promises: Promises
) -> list[Expected]:
    if not op.takes_ref:
        return plain.evaluate(op, axes, args, attrs, promises.float32_sums)
    kit, pairs = OracleKit(promises.float32_sums), zip(axes.arguments, args, strict=True)
    operands = [arg if isinstance(one.operand, Data) else arg.value for one, arg in pairs]
    made = call(op, axes, operands, attrs, kit)
    results = [
        one if isinstance(one, Expected) else Expected(np.asarray(one))
        for one in (made if isinstance(made, tuple | list) else [made])
    ]
    if kit.doubts:
        return [with_unsure(one, np.ones(one.shape, bool)) for one in results]
    return results


def _as_declared(
    op: IndexedOp, results: Sequence[Expected], types: Sequence[Type]
) -> list[Expected]:
    """Integers take their declared width, since a reference gets every index as int64."""
    if [(NAMES.get(one.value.dtype), one.shape) for one in results] == types:
        return list(results)
    fitted = [
        Expected(one.value.astype(DTYPES[want.dtype]), unsure=one.unsure)
        if one.value.dtype == np.int64 and want.dtype != "int64" and "int" in want.dtype
        else one
        for one, want in zip(results, types, strict=False)
    ]
    got = [(one.value.dtype.name, one.shape) for one in fitted]
    if len(results) != len(types) or got != list(types):
        gave, declared = (
            ", ".join(f"{dtype} {list(shape)}" for dtype, shape in pairs)
            for pairs in ([(one.value.dtype.name, one.shape) for one in results], types)
        )
        raise BrokenReference(
            f"the reference of {op.name} gave {gave} where the op declares {declared}; "
            "correct the reference, or `returns`"
        )
    return fitted


def _reach(argument: Argument, unsure: Array, dims: Dims | None, result: Expected) -> Array:
    """The elements that an unsure index picks, if they share its axes. Otherwise any may change."""
    own = argument.dims[len(argument.dims) - unsure.ndim :]
    if argument.has_coordinates:
        own, unsure = own[:-1], np.asarray(unsure.any(-1))
    picks = isinstance(argument.operand, Index) and argument.operand.used is None
    if not picks or dims is None or [dim for dim in dims if dim in own] != list(own):
        return np.ones(result.shape, bool)
    return unsure.reshape([unsure.shape[own.index(dim)] if dim in own else 1 for dim in dims])
