"""From an open claim to cases that may break it. Only running one of them refutes anything."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from strideproof.models.address.domain import Bool, Int, either
from strideproof.models.ir.case import Case, Node, with_results
from strideproof.models.ir.dtypes import DTYPES, integer_range
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.operands import Data, Index, Integers, Lengths, Mask, Offsets
from strideproof.models.ir.tensor import Tensor, reach, row_major
from strideproof.verify.proofs.symbolic.encode import Query
from strideproof.verify.proofs.symbolic.hints import atoms_of
from strideproof.verify.proofs.symbolic.solver import QUICK_EFFORT, Model
from strideproof.verify.proofs.symbolic.terms import SymbolicValue
from strideproof.verify.proofs.triton.claims import OpenClaim
from strideproof.verify.proofs.triton.operands import SymbolicCall
from strideproof.verify.proofs.triton.stand_ins import Fraction

MOST_RUN_ELEMS = 1 << 22
_SMALL_SIZES = (3, 20, 300, 5000, MOST_RUN_ELEMS)


def _model(call: SymbolicCall, claim: OpenClaim, wishes: Sequence[Bool]) -> Model | None:
    """An input that breaks the claim as it is modelled."""
    solver, query = call.path.solver, Query(call.path, [*claim.conditions, *wishes], 0)
    if solver.ask(query.linear, QUICK_EFFORT).status == "unsat":
        return None
    answers = (solver.ask(one, 2 * QUICK_EFFORT) for one in (query.enumerated(4, {}), query.exact))
    settled = (one for one in answers if one.status == "sat")
    return next((one.model for one in settled), None)


def _sizes(call: SymbolicCall) -> list[Int]:
    return [size for view in call.operands for size in view.shape] + list(call.axes.sizes.values())


def small_models(call: SymbolicCall, claim: OpenClaim) -> Iterator[Model]:
    """Those that can be run as they are, the smallest first."""
    strides = [stride for view in call.operands for stride in view.strides]
    for most in _SMALL_SIZES:
        wishes = [size <= most for size in _sizes(call)]
        wishes += [stride <= min(8 * most**2, MOST_RUN_ELEMS) for stride in strides]
        wishes += [view.numel <= MOST_RUN_ELEMS for view in call.operands]
        if model := _model(call, claim, wishes):
            yield model


def large_model(call: SymbolicCall, claim: OpenClaim) -> tuple[Model | None, bool]:
    """And whether its tensors are packed. One that a small case can grow into is preferred."""
    indices = [view.dtype.kinds for view in call.operands if view.dtype.is_integer]
    wide = [either(*(kinds.get(name, False) for name in ("int32", "int64"))) for kinds in indices]
    packed = [view.is_packed for view in call.operands]
    plural = [size >= 2 for size in _sizes(call) if not isinstance(size, int)]
    for wishes in ([*packed, *wide, *plural], [*packed, *wide], wide, []):
        if model := _model(call, claim, wishes):
            return model, len(wishes) > len(wide)
    return None, False


def value_in(call: SymbolicCall, model: Model, term: Any) -> Any:
    """An atom that the model lacks takes its least value, and a stride 1."""
    if not isinstance(term, SymbolicValue):
        return term
    path = call.path

    def of(atom: int) -> int:
        least = max(path.intervals[atom][0], path.atoms[atom].name == "stride")
        return model.get(atom, int(least))

    return sum(c * prod(map(of, monomial)) for monomial, c in path.lift(term))


def shrunk(call: SymbolicCall, model: Model, packed: bool) -> Iterator[Model]:
    """The model with small sizes, for growing again. Tensors that were not packed get gaps."""
    path = call.path
    atoms = [atom for atom in sorted(path.inputs) if path.atoms[atom].name == "size"]
    for least in (1, 4):
        made = {atom: n for atom, n in model.items() if path.atoms[atom].name == "dtype"}
        for atom in atoms:
            size = value_in(call, model, path.term((((atom,), 1),)))
            made[atom] = max(4 if size > 256 else size, least, int(path.intervals[atom][0]))
        for view in call.operands:
            steps = row_major([value_in(call, made, size) + (not packed) for size in view.shape])
            for stride, step in zip(view.strides, steps, strict=True):
                own = atoms_of(path.lift(stride)) if view.region.has_own_strides else ()
                made |= dict.fromkeys(own, step * (2 - packed))
        yield made


def cases(call: SymbolicCall, model: Model) -> Iterator[Case]:
    """With the entries that the model chose, and then with each index at an end of its range."""
    for style in ("model", "last", "first", "count"):
        with suppress(InputError, OverflowError):
            yield _case(call, model, style)


def _case(call: SymbolicCall, model: Model, style: str) -> Case:
    def number(term: Any) -> Any:
        return value_in(call, model, term)

    arguments, inputs = call.form.frame.arguments, {}
    roles = [one.role for one in arguments]
    for at, (argument, view) in enumerate(zip(arguments, call.operands, strict=True)):
        shape = tuple(map(number, view.shape))
        known = view.region.has_own_strides
        known = known and any(a in model for s in view.strides for a in atoms_of(call.path.lift(s)))
        strides = tuple(map(number, view.strides)) if known else row_major(shape)
        span = 0 if 0 in shape else reach(shape, strides)[1] + 1
        if max(span, prod(shape)) > 4 * MOST_RUN_ELEMS:
            raise OverflowError
        atoms = atoms_of(call.path.lift(view.dtype.number))
        dtype = view.dtype.in_model(next((model.get(atom) for atom in atoms), None))
        source: Any = Fill(at, 0, 2 if dtype == "bool" else 9)
        if not isinstance(argument.operand, Data) or argument.operand.sorted:
            limits = [number(one) for one in call.axes.limits(argument)]
            read = {
                tuple(map(number, one.coordinates)): number(one.value) for one in call.reads[at]
            }
            values = _values(call, argument.operand, shape, limits, read, style)
            source = np.zeros(span, DTYPES[dtype])
            if "int" in dtype:
                values = values.clip(*(np.clip(integer_range(dtype), -(2**62), 2**62).tolist()))
            Tensor(dtype, shape, strides, 0, source).view_of(source)[...] = values
        name = argument.role + (
            str(roles[:at].count(argument.role)) * (roles.count(argument.role) > 1)
        )
        inputs[name] = Tensor(dtype, shape, strides, 0, source)
    op = call.scope.op
    attrs = {
        name: getattr(op.attrs[name], "low", 0) if isinstance(value, Fraction) else number(value)
        for name, value in call.attrs.items()
    }
    absent = tuple(role for role in op.optional if role not in roles)
    node = with_results(Node(op.name, tuple(inputs), "result", attrs, absent=absent), inputs)
    case = Case(inputs, (node,), node.outs)
    if case.elements > 8 * MOST_RUN_ELEMS:  # small operands may still make much work
        raise OverflowError
    return case


def _values(
    call: SymbolicCall,
    operand: Any,
    shape: tuple[int, ...],
    limits: Sequence[int],
    read: Mapping[tuple[int, ...], Int],
    style: str,
) -> Any:
    count = np.arange(prod(shape)).reshape(shape)
    if isinstance(operand, Data | Mask):
        return count if isinstance(operand, Data) else np.full(shape, style != "first")
    if isinstance(operand, Offsets):
        ends = np.linspace(0, limits[0], shape[-1]).astype(np.int64)
        return np.broadcast_to(
            ends if style != "last" else ends // max(limits[0], 1) * limits[0], shape
        )
    if isinstance(operand, Lengths) and operand.total:
        return (count + limits[0]) // max(count.size, 1)
    low, high = 0, np.array(limits or [2]).squeeze()
    if isinstance(operand, Integers):
        low, high = operand.low, np.array(operand.high)
    elif isinstance(operand, Index):
        high = np.maximum(high - 1, 0)
        if call.scope.domain.negative_indices and (operand.padding or operand.wraps):
            low = operand.padding if isinstance(operand.padding, int) else -1 - high * operand.wraps
    if style == "count":
        return high - count % (high + 1)
    if style != "model" or not read:
        return np.broadcast_to(low if style == "first" else high, shape)
    values = np.full(shape, np.clip(max(read.values(), key=abs), -(2**62), 2**62))
    for place, value in read.items():
        if all(0 <= at < size for at, size in zip(place, shape, strict=True)):
            values[place] = np.clip(value, -(2**62), 2**62)
    return values
