"""One valid node of any op: a problem, then dtypes and layouts, then values."""

from contextlib import suppress
from dataclasses import replace

from strideproof.models.ir.case import Case, Node, with_results
from strideproof.models.ir.dtypes import INTEGERS, integer_range, itemsize
from strideproof.models.ir.errors import ReferenceRefuses
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index, Integers, Lengths, Offsets
from strideproof.models.ir.form.results import own_dtypes
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Choose, Seeded
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import indices, layouts, machines, sizes, values
from strideproof.strategies.draw.op_shapes import Problem, problem
from strideproof.strategies.draw.refill import filled, refill
from strideproof.strategies.traits import Layout

_BLANK = Fill(0, 0, 1)
_ATTEMPTS = 20


def single(
    choose: Choose, domain: Domain, op: str, most_elems: int | None = None, machine: bool = True
) -> Case:
    """A case of one node, on a drawn `machine`. It is small unless `most_elems` asks for more."""

    def attempt() -> Case:
        case = structure(choose, domain, op, most_elems)
        if machine:
            case = replace(case, machine=machines.machine(choose, domain, case.elements))
        return refill(choose, domain, case, Seeded(choose.seed()))

    for _ in range(_ATTEMPTS):  # the op's `valid` may refuse a structure, whatever its values
        with suppress(EmptyDomain, ReferenceRefuses):
            return attempt()
    return attempt()


def structure(choose: Choose, domain: Domain, op: str, most_elems: int | None = None) -> Case:
    """A case of one node, for `refill` to fill."""
    most_elems = most_elems or sizes.budget(choose, domain)
    return with_layouts(choose, domain, problem(choose, domain, op, most_elems), most_elems)


def with_layouts(choose: Choose, domain: Domain, problem: Problem, most_elems: int = 0) -> Case:
    """The problem with dtypes and layouts. Its values are 0, unless they decide a size."""
    op = OPS[problem.op]
    if not isinstance(op, IndexedOp):
        return _plain(choose, domain, problem, most_elems)
    node = problem.node
    axes = problem.axes(node)
    shares = [may_share(domain, one) for one in axes.arguments]
    views = layouts.operand_layouts(
        choose, domain, list(problem.shapes.values()), shares, most_elems
    )
    if "broadcast" in domain.layouts:
        views = _idioms(choose, axes, views, shares)
    typed = dtypes(choose, domain, op, node, axes)
    inputs = {
        name: Tensor(dtype, *view, _BLANK)
        for name, dtype, view in zip(node.args, typed, views, strict=True)
    }
    if len(inputs) > 2 and choose.chance(0.05):
        node = _aliased(domain, op, node, axes, inputs)
        inputs = {name: inputs[name] for name in node.args}
    if op.sized_by_values:
        inputs = filled(Seeded(choose.seed()), domain, node, axes, inputs)
    node = with_results(node, inputs)
    return Case(inputs, (node,), node.outs)


def _plain(choose: Choose, domain: Domain, problem: Problem, most_elems: int) -> Case:
    op, shapes, attrs, *_ = problem
    views = layouts.operand_layouts(
        choose, domain, list(shapes.values()), [True] * len(shapes), most_elems
    )
    dtype = values.dtype(choose, domain, OPS[op].dtypes)
    inputs = {
        name: Tensor("bool" if name == "cond" else dtype, *view, _BLANK)
        for name, view in zip(shapes, views, strict=True)
    }
    return Case.single(
        op, inputs, {"dtype": values.dtype(choose, domain)} if op == "cast" else attrs
    )


def may_share(domain: Domain, argument: Argument) -> bool:
    operand = argument.operand
    if isinstance(operand, Index) and not domain.duplicate_indices:
        return False
    return operand.may_share and not (domain.in_place and getattr(operand, "written", False))


def _idioms(
    choose: Choose, axes: NamedAxes, views: list[Layout], shares: list[bool]
) -> list[Layout]:
    """Two everyday calls that frameworks keep fast paths for, and chance would seldom make."""
    lined = [at for at, one in enumerate(axes.arguments) if one.along is not None]
    for at in lined:
        shape = views[at].shape
        if shares[at] and len(shape) > 1 and choose.chance(0.1):
            if choose.chance(0.8):  # whole rows: index[:, None].expand_as(x)
                views = [layouts.packed(view.shape) for view in views]
            views[at] = layouts.expanded(shape, axes.arguments[at].along)
        for later in range(at + 1, len(views)):
            if (
                isinstance(axes.arguments[later].operand, Data)
                and shares[later]
                and choose.chance(0.12)
            ):
                views[later] = layouts.expanded(views[later].shape, None)  # a one-hot, a histogram
    return views


def dtypes(choose: Choose, domain: Domain, op: IndexedOp, node: Node, axes: NamedAxes) -> list[str]:
    shared = steering = ""
    by_role: dict[str, str] = {}
    drawn = []
    for one in axes.arguments:
        own = own_dtypes(one.operand)
        if own == INTEGERS:
            among = _index_dtypes(choose, domain, axes, one, tight=not steering)
            if steering not in among or choose.chance(0.15):
                steering = indices.dtype(choose, domain, among)
            drawn.append(steering)
        elif own is not None:
            asked = domain.dtypes if isinstance(one.operand, Data) else domain.index_dtypes
            drawn.append(choose.pick([name for name in own if name in asked] or own))
        elif isinstance(like := one.operand.dtype, str) and like in by_role:
            drawn.append(by_role[like])
        else:
            shared = shared or values.dtype(choose, domain, op.dtypes_for(node.attrs))
            drawn.append(shared)
        by_role[one.role] = drawn[-1]
    return drawn


def _index_dtypes(
    choose: Choose, domain: Domain, axes: NamedAxes, argument: Argument, tight: bool
) -> tuple[str, ...]:
    """Those that hold valid values. At times only the narrowest that name every place, since
    arithmetic on such an index overflows first."""
    operand, most = argument.operand, max(axes.limits(argument), default=0)
    if isinstance(operand, Integers):
        ends = [(name, *integer_range(name)) for name in domain.index_dtypes]
        fitting = [
            name for name, least, top in ends if least <= operand.high and operand.low <= top
        ]
        return domain.index_dtypes_among(fitting or ("int64",))
    fitting = [name for name in domain.index_dtypes if integer_range(name)[1] >= most]
    whole = isinstance(operand, Offsets) or (isinstance(operand, Lengths) and operand.total)
    if whole or (
        isinstance(operand, Index) and (operand.constrained or not domain.duplicate_indices)
    ):
        return domain.index_dtypes_among(fitting or ("int64",))
    fitting = [name for name in domain.index_dtypes if integer_range(name)[1] >= most - 1]
    if fitting and tight and choose.chance(0.15):
        return tuple(name for name in fitting if itemsize(name) == min(map(itemsize, fitting)))
    return domain.index_dtypes


def _aliased(
    domain: Domain, op: IndexedOp, node: Node, axes: NamedAxes, inputs: dict[str, Tensor]
) -> Node:
    """Pass one tensor for two operands of the same shape, as `x[i, i]` and `x[i] += x` do."""

    def kind(at: int) -> object:
        one, tensor = axes.arguments[at], inputs[node.args[at]]
        if isinstance(one.operand, Data):
            apart = (
                one.operand.constrained
                or one.operand.scale
                or (one.operand.written and domain.in_place)
            )
            return at if apart else (tensor.dtype, tensor.shape)
        plain = isinstance(one.operand, Index) and one.operand.variadic and not op.constrained
        return (one.role, tensor.shape) if plain and domain.duplicate_indices else at

    args = list(node.args)
    for later in range(1, len(args)):
        for earlier in range(later):
            if kind(earlier) == kind(later) and axes.arguments[later].role not in op.written:
                args[later] = args[earlier]
                return replace(node, args=tuple(args))
    return node
