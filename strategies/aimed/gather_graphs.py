"""Graphs around the one gather that the templates serve, in the forms that fusing compilers match.

Most are legal for all three templates. Each rule that parts them is broken now and then.
"""

from dataclasses import replace
from math import prod

from strideproof.models.address.indirect_simd import PIECE_ELEMS
from strideproof.models.ir import dynamic
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import SIGNED, integer_range
from strideproof.models.ir.settings import FULL_UB_BYTES, Machine
from strideproof.models.ir.tensor import Shape
from strideproof.models.passes.templates.graph import GATHER
from strideproof.models.passes.templates.operands import INDEX_DTYPES, VALUE_DTYPES, is_symbolic
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import indices, layouts, machines, sizes, values
from strideproof.strategies.draw.op_shapes import problem
from strideproof.strategies.draw.plain_shapes import reduce_attrs
from strideproof.strategies.generator import Generators
from strideproof.strategies.graphs.builder import Builder, Term
from strideproof.strategies.graphs.general import general_graph, graph_budget
from strideproof.strategies.traits import Layout, layout_kinds

__all__ = ["GENERATORS", "gather_graph", "general_graph"]

_VIEWS = (("packed", 28), ("gapped", 13), ("repeated", 3), ("any", 1))
_INDEX_FORMS = (("load", 20), ("cast", 2), ("clamp", 1.5), ("wrap", 1), ("sum", 4))
_STEPS = (("unary", 5), ("binary", 6), ("cast", 2), ("select", 1.5), ("index_mask", 2))
_UB_BYTES_PER_ELEM = 48  # of the longer row: room for the index, a few tensors and scratch
_LONGEST_ROW_ELEMS = 90_000  # of 16-bit values that fit in UB, and are fetched in two pieces


class _Draft(Builder):
    """While `dense` is set, every input is packed and none is broadcast."""

    def __init__(self, choose: Choose, domain: Domain, dense: bool) -> None:
        super().__init__(choose, domain)
        self.dense = dense


def gather_graph(choose: Choose, domain: Domain) -> Case:
    """Broadcasts and elementwise ops before a gather; more of them, forks and a reduce after it."""
    if not domain.graphs or GATHER not in domain.ops:
        raise EmptyDomain("graphs", f"must be on, with {GATHER} among the ops")
    _, shapes, attrs, *_ = problem(choose, domain, GATHER, graph_budget(choose, domain))
    axis = attrs["axis"] % len(shapes["x"])
    x_shape, shape = shapes["x"], shapes["index"]
    if 0 in x_shape + shape and choose.chance(0.8):  # no template takes an empty tensor
        x_shape, shape = (tuple(max(1, size) for size in one) for one in (x_shape, shape))
    longest = min(domain.max_elements, domain.max_size, _LONGEST_ROW_ELEMS)
    long_row = longest > PIECE_ELEMS and domain.min_size <= 1 and choose.chance(0.03)
    if long_row:
        lengths = choose.integer(PIECE_ELEMS + 1, longest), min(shape[axis], 200) or 1
        x_shape, shape = (tuple(n if d == axis else 1 for d in range(len(shape))) for n in lengths)
    elif choose.chance(0.16):
        x_shape, shape = _with_symbols(choose, x_shape, shape)
    # Only operands that are both dense reach the fast kernels and policies.
    dense = not is_symbolic(*shape) and choose.chance(0.8 if long_row else 0.3)
    narrowable = domain.partial_index and axis < len(shape) - 2 and shape[-1] > domain.min_size
    if dense and narrowable and shape[-1] > 1 and choose.chance(0.5):
        shape = (*shape[:-1], shape[-1] - 1)  # the inner axes then need coordinates of their own
    builder = _Draft(choose, domain, dense)
    bare = choose.chance(0.12)
    x = _table(builder, x_shape, bare)
    ids, index = _index(builder, shape, axis, x_shape[axis])
    gathered = builder.node(GATHER, x, index, **attrs)
    builder.dense = False
    outputs = [gathered] if bare else _after_gather(builder, gathered, ids, axis)
    if choose.chance(0.2 if dense else 0.04):
        outputs.append(index)
    row_elems = max(prod(shape[axis:]), prod(x_shape[axis:]))
    return builder.case(outputs, _machine(choose, domain, prod(shape), row_elems))


def _with_symbols(choose: Choose, x_shape: Shape, shape: Shape) -> tuple[Shape, Shape]:
    """Most often the first size is the one that varies, as a batch does."""
    x_sizes, index_sizes = list(x_shape), list(shape)
    for name in "mn"[: choose.pick((1, 1, 1, 2))]:
        d = choose.integer(0, len(shape) - 1) if choose.chance(0.3) else 0
        index_sizes[d] = dynamic.Dynamic(name, {name: shape[d]})
        if x_shape[d] == shape[d]:
            x_sizes[d] = index_sizes[d]
    return tuple(x_sizes), tuple(index_sizes)


def _machine(choose: Choose, domain: Domain, elements: int, row_elems: int) -> Machine:
    """A tile is one row, so a small UB adds no tiles: it only makes a template decline."""
    machine = machines.machine(choose, domain, elements)
    if choose.chance(0.05):
        return machine
    wanted = min(FULL_UB_BYTES, 1024 + _UB_BYTES_PER_ELEM * row_elems)
    return replace(machine, ub_bytes=max(machine.ub_bytes, wanted))


def _view(builder: _Draft, shape: Shape, may_repeat: bool = True) -> Layout:
    """Mostly a view that the classifier accepts. Strides are formulas where the sizes are."""
    choose, domain = builder.choose, builder.domain
    if builder.dense or not shape or 0 in shape:
        return layouts.packed(shape)
    # The symbolic path accepts a gap beside a zero stride, so gaps cost no declines there.
    kind = "gapped" if is_symbolic(*shape) and choose.chance(0.3) else choose.weighted(_VIEWS)
    if kind == "any":
        return layouts.strided(choose, domain, shape, shares=may_repeat)
    # A row pitch, which is a gap on the last axis but one, is the commonest.
    odd_axis = choose.pick((max(0, len(shape) - 2), choose.integer(0, len(shape) - 1)))
    ones_are_zero = kind != "gapped" and choose.chance(0.15)
    strides, extent = [], 1
    for d in reversed(range(len(shape))):
        if (d == odd_axis and kind == "repeated" and may_repeat) or (
            ones_are_zero and shape[d] == 1
        ):
            strides.append(0)
            continue
        if d == odd_axis and kind == "gapped":
            plain = type(extent) is int and choose.chance(0.6)
            extent = extent + choose.pick((1, 4, 3)) if plain else dynamic.product(2, extent)
        strides.append(extent)
        extent = dynamic.product(extent, shape[d])
    offset = choose.pick((1, 3, 8)) if choose.chance(0.1) else 0
    view = Layout(shape, tuple(reversed(strides)), offset)
    fits = view.storage_elems <= domain.max_elements
    return view if fits and layout_kinds(view) <= set(domain.layouts) else layouts.packed(shape)


def _narrowed(builder: _Draft, shape: Shape, keep: int | None = None) -> Shape:
    """A shape that broadcasts to this one, with the axis `keep` whole."""
    choose = builder.choose
    free = [d for d, size in enumerate(shape) if d != keep and size > 1]
    if not free or builder.dense or builder.domain.min_size > 1:
        return shape
    one = choose.pick((free[-1], choose.pick(free)))
    ones = free if choose.chance(0.3) else [one]
    narrow = tuple(1 if d in ones else size for d, size in enumerate(shape))
    return narrow[1:] if ones[0] == 0 and len(shape) > 1 and choose.chance(0.5) else narrow


def _spread(builder: _Draft, term: Term, shape: Shape) -> Term:
    if term.shape == shape:
        return term
    if len(term.shape) < len(shape) and builder.choose.chance(0.3):  # in two steps
        term = builder.node("broadcast", term, shape=(1, *term.shape))
    return builder.node("broadcast", term, shape=shape)


def _usual(builder: _Draft, usual: tuple[str, ...], allowed: tuple[str, ...]) -> list[str] | None:
    """The dtypes that the templates take, or now and then (None) any."""
    among = [dtype for dtype in usual if dtype in allowed]
    return among if among and not builder.choose.chance(0.025) else None


def _table(builder: _Draft, shape: Shape, moved_only: bool) -> Term:
    choose, domain = builder.choose, builder.domain
    among = _usual(builder, VALUE_DTYPES, domain.dtypes)
    dtype = values.dtype(choose, domain, among)
    stored = _narrowed(builder, shape) if choose.chance(0.08) else shape
    if moved_only:  # any bit pattern will do
        x = builder.given("x", values.data(choose, domain, dtype, _view(builder, stored)), 0, 0)
        return _spread(builder, x, shape)
    x = builder.data("x", dtype, _view(builder, stored))
    early = choose.chance(0.5)
    x = _spread(builder, x, shape) if early else x
    for _ in range(choose.weighted(((0, 15), (1, 4), (2, 1)))):
        x = builder.cast(x, among) if choose.chance(0.3) else builder.unary(x)
    if choose.chance(0.025):
        x = builder.binary(x, _side(builder, x, 0.2))
    return _spread(builder, x, shape)


def _index(builder: _Draft, shape: Shape, axis: int, limit: int) -> tuple[Term, Term]:
    """The input that holds the index values, and the index as the gather gets it."""
    choose, domain = builder.choose, builder.domain
    dtype = indices.dtype(choose, domain, _usual(builder, INDEX_DTYPES, domain.index_dtypes))
    reach, repeats = indices.reachable(dtype, limit), domain.duplicate_indices
    form = choose.weighted(_INDEX_FORMS) if repeats and reach > 1 and 0 not in shape else "load"

    def load(stored: Shape, own_dtype: str, most: int, wraps: bool) -> Term:
        at = axis - len(shape) + len(stored)
        view = _view(builder, stored, repeats)
        tensor = indices.index(
            choose, domain, own_dtype, view, most, at if at >= 0 else None, wraps
        )
        return builder.given("ids", tensor, -most if wraps else 0, most - 1)

    whole_axis = axis if not repeats or choose.chance(0.7) else None
    broadcast = choose.chance(0.75 if is_symbolic(*shape) else 0.5)
    stored = _narrowed(builder, shape, whole_axis) if broadcast else shape
    if form == "sum":
        share = choose.integer(1, reach - 1)
        stored = stored if choose.chance(0.5) else shape
        ids, other = load(stored, dtype, share + 1, False), load(shape, dtype, reach - share, False)
        first = _spread(builder, ids, shape) if choose.chance(0.5) else ids
        return ids, builder.node("add", first, other)
    if form == "cast":
        source = indices.dtype(choose, domain)
        ids = load(stored, source, reach, dtype in SIGNED and limit <= integer_range(source)[1])
        index = builder.node("cast", ids, dtype=dtype)
    elif form == "clamp":
        ids = load(stored, dtype, min(2 * reach, integer_range(dtype)[1]), True)
        index = builder.node("maximum", ids, builder.constant("first", dtype, 0))
        index = builder.node("minimum", index, builder.constant("last", dtype, reach - 1))
    elif form == "wrap" and limit <= integer_range(dtype)[1]:
        ids = load(stored, dtype, limit, True)
        negative = builder.node("lt", ids, builder.constant("zero", dtype, 0))
        wrapped = builder.node("add", ids, builder.constant("size", dtype, int(limit)))
        index = builder.node("where", negative, wrapped, ids)
    else:
        index = ids = load(stored, dtype, limit, True)
    return ids, _spread(builder, index, shape)


def _side(builder: _Draft, term: Term, broadcast_chance: float) -> Term:
    """A second operand: a run-time scalar, a whole tensor, or one that is broadcast."""
    choose = builder.choose
    shape = term.shape
    if choose.chance(broadcast_chance):
        shape = _narrowed(builder, shape)
    elif choose.chance(0.35):
        shape = ()
    side = builder.data("side", term.dtype, _view(builder, shape))
    return _spread(builder, side, term.shape) if shape and choose.chance(0.3) else side


def _step(builder: _Draft, term: Term, ids: Term, first: bool) -> Term:
    """One more op. SK wants the `first` to be the gather's only consumer, without a Broadcast."""
    choose = builder.choose
    kind, broadcast_chance = choose.weighted(_STEPS), 0.12 if first else 0.55
    if kind == "binary":
        other = term if choose.chance(0.15) else _side(builder, term, broadcast_chance)
        return builder.binary(term, other)
    if kind == "select":
        tested = term if term.exact and not first else _side(builder, term, broadcast_chance)
        mask = builder.compare(tested, _side(builder, tested, 0))
        return builder.node("where", mask, term, _side(builder, term, broadcast_chance))
    stays = not first or ids.shape == term.shape or choose.chance(0.3)
    if kind == "index_mask" and stays and ids.dtype in builder.domain.dtypes:
        least = min(1, integer_range(ids.dtype)[1])
        mask = builder.node("ge", ids, builder.constant("least", ids.dtype, least))
        return builder.node("where", mask, term, builder.constant("filler", term.dtype, 0))
    return builder.cast(term) if kind == "cast" else builder.unary(term)


def _after_gather(builder: _Draft, gathered: Term, ids: Term, axis: int) -> list[Term]:
    choose = builder.choose
    chain = [gathered]
    for at in range(choose.weighted(((0, 5), (1, 6), (2, 4), (3, 1.5), (5, 0.5)))):
        chain.append(_step(builder, chain[-1], ids, first=at == 0))
    last, outputs = chain[-1], []
    if choose.chance(0.3 if len(chain) > 1 else 0.1):
        fork = choose.pick(chain if choose.chance(0.15) else chain[1:] or chain)
        branch = _step(builder, fork, ids, first=False) if choose.chance(0.7) else fork
        if branch.dtype == last.dtype and choose.chance(0.3):
            last = builder.binary(last, branch)
        else:
            outputs.append(branch)
    if choose.chance(0.6 if outputs else 0.45):
        last = _reduce(builder, last, axis, forked=bool(outputs))
    return [last, *outputs]


def _reduce(builder: _Draft, term: Term, axis: int, forked: bool) -> Term:
    choose, domain, rank = builder.choose, builder.domain, len(term.shape)
    live = [d for d in range(axis, rank) if term.shape[d] > 1]
    outer = [d for d in range(axis) if term.shape[d] > 1]
    if outer and choose.chance(0.7 if forked else 0.08):  # across rows, which SIMD must decline
        axes = list(range(choose.pick(outer), choose.integer(axis, rank)))
    elif choose.chance(0.08):
        axes = reduce_attrs(choose, domain, rank)["axes"]
    elif live:  # one run of axes, at either end of the row
        count = choose.pick((1, choose.integer(1, len(live))))
        run = live[:count] if choose.chance(0.35) else live[-count:]
        axes = [sizes.written_axis(choose, domain, d, rank) for d in run]
    else:
        return term
    result = builder.reduce(term, axes, keepdims=choose.chance(0.4))
    if result.dtype != "bool" and choose.chance(0.09):  # which no template may fuse
        return builder.node("neg", result)
    return builder.cast(result) if choose.chance(0.2) else result


GENERATORS: Generators = {
    "gather_graph": (None, gather_graph),
    "general_graph": (None, general_graph),
}
