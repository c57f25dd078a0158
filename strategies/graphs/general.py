"""Graphs over every op of the table: any indexed op, with others before and after it."""

from contextlib import suppress
from dataclasses import replace
from math import inf, prod

import numpy as np

from strideproof.models.ir.case import Case, Node, computes
from strideproof.models.ir.dtypes import FLOATS, INEXACT, REALS
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import ask
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.limits import MAX_RANK
from strideproof.models.ir.node import overwrites
from strideproof.models.ir.ops import OPS, gathers, indexed_op
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import EVERYTHING, Domain, EmptyDomain, free_indices
from strideproof.strategies.draw import indices, layouts, machines, one_op, sizes
from strideproof.strategies.draw.plain_shapes import reduce_attrs, stretchable
from strideproof.strategies.draw.refill import use_of
from strideproof.strategies.graphs.builder import Builder, Term
from strideproof.strategies.traits import layout_of

_STEPS = (
    ("unary", 4),
    ("binary", 5),
    ("reduce", 3),
    ("cast", 2),
    ("select", 2),
    ("transpose", 2),
    ("concat", 1.5),
    ("broadcast", 1),
    ("gather", 1.5),
)
_PROLOGUES = (("none", 5), ("unary", 2), ("binary", 2), ("transpose", 1), ("broadcast", 1))
_RAMP_CHANCE = 0.2


def graph_budget(choose: Choose, domain: Domain) -> int:
    """Elements per tensor. A campaign narrows `max_elements` to what it means a draw to cost."""
    granted = domain.max_elements < EVERYTHING.max_elements and choose.chance(0.5)
    return max(sizes.budget(choose, domain), domain.max_elements // 2 if granted else 0)


def general_graph(choose: Choose, domain: Domain) -> Case:
    """An indexed op on computed data, then up to five more ops, with one or two outputs."""
    indexed = [op for op in domain.ops if OPS[op].family == "indexed"]
    if not domain.graphs or not indexed:
        raise EmptyDomain("graphs", "must be on, with an indexed op among the ops")
    builder = Builder(choose, domain)
    ramps = [op for name in indexed if (op := indexed_op(name)).ramp]
    fed = [name for name in indexed if _takes_a_list(indexed_op(name))] if ramps else []
    ramp = choose.pick(ramps) if fed and choose.chance(_RAMP_CHANCE) else None
    terms = [_root(builder, choose.pick(fed if ramp else indexed), ramp)]
    for _ in range(choose.integer(0 if ramp else 1, 5) if terms[0].dtype in REALS else 0):
        terms.append(_step(builder, terms[-1], terms))
    outputs = [terms[-1], choose.pick(terms)] if choose.chance(0.3) else terms[-1:]
    elements = max(prod(term.shape) for term in terms)
    return builder.case(outputs, machines.machine(choose, domain, elements))


def _takes_a_list(op: IndexedOp) -> bool:
    """Whether one plain index, which may be 1-D, is all that steers the op."""
    steering = [one for one in op.signature.operands.values() if not isinstance(one, Data)]
    plain = len(steering) == 1 and isinstance(steering[0], Index) and not op.constrained
    return plain and not (op.variadic or op.sized_by_values) and "#" not in steering[0].pattern


def _root(builder: Builder, name: str, ramp: IndexedOp | None) -> Term:
    """A drawn case of one op gives the shapes and the indices. The data is replaced."""
    choose, domain, op = builder.choose, builder.domain, indexed_op(name)
    most_elems = graph_budget(choose, domain)
    if ramp and 1 in domain.index_ranks:
        domain = replace(domain, index_ranks=(1,))
    case = one_op.single(choose, domain, name, most_elems)
    if overwrites(case.nodes[0]) and domain.duplicate_indices:
        # What is computed from colliding stores can seldom be compared.
        with suppress(EmptyDomain):
            case = one_op.single(choose, replace(domain, duplicate_indices=False), name, most_elems)
    node, axes = case.nodes[0], case.axes(case.nodes[0])
    args: dict[str, Term] = {}
    for arg, one in dict(zip(node.args, axes.arguments, strict=True)).items():
        tensor = case.inputs[arg]
        if isinstance(one.operand, Data):
            args[arg] = _root_data(builder, case, arg, one.operand)
        else:
            counted = ramp and _ramp(builder, ramp, one, tensor, min(axes.limits(one)))
            args[arg] = counted or builder.given(arg, tensor, 0, 0)
    terms = [args[arg] for arg in node.args]
    names, out = tuple(term.name for term in terms), f"t{len(builder.nodes)}"
    result = builder.add(Node(name, names, out, node.attrs, absent=node.absent), terms)
    if result.dtype in INEXACT:
        return result._replace(low=-64.0, high=64.0, exact=False) if computes(node) else result
    moves_data = op.written or all(isinstance(one, Data) for one in op.signature.returns[:1])
    return result if moves_data and not computes(node) else builder.anything(result)


def _root_data(builder: Builder, case: Case, name: str, operand: Data) -> Term:
    (node,), tensor = case.nodes, case.inputs[name]
    op = indexed_op(node.op)
    ruled = operand.constrained or operand.compared or op.valid or not op.takes_ref
    if ruled or tensor.dtype not in REALS:  # it keeps the values that were drawn for it
        return builder.given(name, tensor, -inf, inf)
    if tensor.dtype not in FLOATS or not computes(node):
        return _prologue(builder, name, tensor)
    # However many terms meet, their sum or product stays below 64.
    use, count = use_of(node, case.axes(node))
    ends = (2 ** (-2 / count), 2 ** (2 / count)) if use == "product" else _share(count)
    return builder.given(name, replace(tensor, source=Fill(builder.choose.seed(), *ends)), *ends)


def _ramp(
    builder: Builder, op: IndexedOp, index: Argument, like: Tensor, limit: int
) -> Term | None:
    """An index that the graph counts out, which a compiler may turn into a slice."""
    choose, domain = builder.choose, builder.domain
    wraps = getattr(index.operand, "wraps", False) and domain.negative_indices
    least, count = -limit if wraps and choose.chance(0.6) else 0, like.size
    step = choose.pick((1, 1, 1, 2, -1))
    step = step if (count - 1) * abs(step) < limit - least else 1
    span = (count - 1) * abs(step)
    dtypes = [one for one in ("int64", "int32") if one in domain.index_dtypes]
    if len(like.shape) != 1 or not count or span >= limit - least or not dtypes or op.ramp is None:
        return None
    top = limit - 1 - span
    low = min(top, max(least, choose.pick((least, top, -1 - span, 0, choose.integer(least, top)))))
    given = ask(op.ramp, {"first": low if step > 0 else low + span, "count": count, "step": step})
    dtype = choose.pick(dtypes)
    ends = [builder.given(r, Tensor.dense(np.array(given[r], dtype)), 0, 0) for r in op.args]
    return builder.node(op.name, *ends, **{name: given[name] for name in op.attrs})


def _share(count: int) -> tuple[float, float]:
    most = min(2.0, 64 / max(1, count))
    return -most, most


def _prologue(builder: Builder, name: str, tensor: Tensor) -> Term:
    """A term with the tensor's dtype and shape."""
    choose, domain = builder.choose, builder.domain
    kind, shape = choose.weighted(_PROLOGUES), tensor.shape
    if kind == "transpose" and shape:
        perm = choose.shuffled(range(len(shape)))
        stored = tuple(shape[perm.index(d)] for d in range(len(shape)))
        return builder.node("transpose", _data(builder, name, tensor.dtype, stored), perm=perm)
    if kind == "broadcast" and 0 not in shape:
        source = _data(builder, name, tensor.dtype, stretchable(choose, domain, shape))
        return builder.node("broadcast", source, shape=shape)
    term = builder.data(name, tensor.dtype, layout_of(tensor))
    if kind == "binary":
        return builder.binary(term, _operand(builder, term))
    return builder.unary(term) if kind == "unary" else term


def _data(builder: Builder, stem: str, dtype: str, shape: Shape) -> Term:
    return builder.data(stem, dtype, layouts.layout(builder.choose, builder.domain, shape))


def _operand(builder: Builder, term: Term) -> Term:
    """An input that broadcasts to the term. It is a scalar if the domain has no such sizes."""
    choose, domain = builder.choose, builder.domain
    shape = stretchable(choose, domain, term.shape) if choose.chance(0.5) else term.shape
    allowed = 0 not in term.shape and all(domain.min_size <= n <= domain.max_size for n in shape)
    return _data(builder, "side", term.dtype, shape if allowed else ())


def _step(builder: Builder, term: Term, earlier: list[Term]) -> Term:
    choose, domain = builder.choose, builder.domain
    kind, shape, rank = choose.weighted(_STEPS), term.shape, len(term.shape)
    room = domain.max_elements // max(1, prod(shape))
    alike = [one for one in earlier if (one.dtype, one.shape) == (term.dtype, shape)]
    if kind == "binary":
        other = choose.pick(alike) if choose.chance(0.3) else _operand(builder, term)
        return builder.binary(term, other)
    if kind == "select":
        tested = term if term.exact else _operand(builder, term)
        mask = builder.compare(tested, _operand(builder, term))
        return builder.node("where", mask, term, _operand(builder, term))
    if kind == "reduce" and rank:
        return builder.reduce(term, **reduce_attrs(choose, domain, rank))
    if kind == "transpose" and rank > 1:
        return builder.node("transpose", term, perm=choose.shuffled(range(rank)))
    if kind == "concat" and rank and room >= 2:
        axis = sizes.written_axis(choose, domain, choose.integer(0, rank - 1), rank)
        return builder.node("concat", term, builder.unary(choose.pick(alike)), axis=axis)
    if kind == "broadcast" and room >= 3 and rank < MAX_RANK:
        return builder.node("broadcast", term, shape=(choose.integer(2, 3), *shape))
    if kind == "gather" and (gathered := _gather_again(builder, term)):
        return gathered
    return builder.cast(term) if kind == "cast" else builder.unary(term)


def _gather_again(builder: Builder, term: Term) -> Term | None:
    """A second indexed op, on a computed tensor, if the domain has one that fits."""
    choose, domain, shape = builder.choose, builder.domain, term.shape
    fitting = [indexed_op(name) for name in domain.ops if name in gathers()]
    plain = all(max(1, domain.min_size) <= size <= domain.max_size for size in shape)
    if not (fitting and shape and plain and domain.duplicate_indices) or domain.fixed:
        return None
    if len(shape) not in domain.ranks or 1 not in domain.index_ranks:
        return None
    op, axis = choose.pick(fitting), choose.integer(0, len(shape) - 1)
    count = choose.integer(max(1, domain.min_size), shape[axis])
    picked = (count,) if free_indices(op) else (*shape[:axis], count, *shape[axis + 1 :])
    tensor = indices.index(choose, domain, indices.dtype(choose, domain), picked, shape[axis])
    return builder.node(op.name, term, builder.given("picks", tensor, 0, 0), axis=axis)
