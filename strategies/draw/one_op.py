"""One valid node of any op: a problem, then dtypes and layouts, then values."""

from dataclasses import replace

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import FLOATS, INTEGERS, integer_range, itemsize
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.ops import OPS, is_index_arg
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Choose, Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import indices, layouts, machines, sizes, values
from strideproof.strategies.draw.op_shapes import Problem, problem
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.traits import Layout

OPERAND_DTYPES = dict.fromkeys(("exp", "sqrt", "rsqrt", "div", "reduce_mean"), FLOATS) | {
    "neg": INTEGERS + FLOATS,
    "sub": INTEGERS + FLOATS,
}
_BLANK = Fill(0, 0, 1)


def single(choose: Choose, domain: Domain, op: str, most_elems: int | None = None) -> Case:
    """A case of one node on a drawn machine. It is small unless `most_elems` asks for more."""
    case = structure(choose, domain, op, most_elems)
    case = replace(case, machine=machines.machine(choose, domain, case.elements))
    return refill(Seeded(choose.seed()), domain, case)


def structure(choose: Choose, domain: Domain, op: str, most_elems: int | None = None) -> Case:
    """A case of one node with all its values 0, for `fills.refill` to fill."""
    most_elems = most_elems or sizes.budget(choose, domain)
    return with_layouts(choose, domain, problem(choose, domain, op, most_elems), most_elems)


def with_layouts(choose: Choose, domain: Domain, problem: Problem, most_elems: int = 0) -> Case:
    """The problem with dtypes and layouts, and all its values 0."""
    op, shapes, attrs = problem
    addresses = [is_index_arg(op, at) for at in range(len(shapes))]
    shares = [domain.duplicate_indices or not address for address in addresses]
    views = layouts.operand_layouts(choose, domain, list(shapes.values()), shares, most_elems)
    if op.endswith("_elements") and "broadcast" in domain.layouts:
        views = _idioms(choose, views, attrs["axis"])
    dtype = values.dtype(choose, domain, OPERAND_DTYPES.get(op))
    among = None if domain.duplicate_indices else _wide_enough(domain, problem)
    if among is None and any(addresses) and choose.chance(0.15):
        among = _tight(domain, problem.places)
    index_dtype = indices.dtype(choose, domain, among) if any(addresses) else ""
    inputs = {}
    for name, view, address in zip(shapes, views, addresses, strict=True):
        if address and sum(addresses) > 1 and choose.chance(0.15):
            index_dtype = indices.dtype(choose, domain, among)
        own = index_dtype if address else "bool" if name == "cond" else dtype
        inputs[name] = Tensor(own, *view, _BLANK)
    if op == "cast":
        attrs = {"dtype": values.dtype(choose, domain)}
    args = list(inputs)
    if len(args) > 2 and OPS[op].family == "indexed" and choose.chance(0.05):
        _alias(args, inputs, addresses, domain)
    return Case({name: inputs[name] for name in args}, (Node(op, tuple(args), "y", attrs),), ("y",))


def _idioms(choose: Choose, views: list[Layout], axis: int) -> list[Layout]:
    """Two everyday calls that frameworks keep fast paths for, and chance would seldom make."""
    x, index, *updates = views
    if len(index.shape) > 1 and choose.chance(0.1):  # whole rows: index[:, None].expand_as(x)
        index = layouts.expanded(index.shape, axis % len(index.shape))
        if choose.chance(0.8):
            x, *updates = (layouts.packed(view.shape) for view in (x, *updates))
    if updates and choose.chance(0.12):  # one value everywhere, as in a one-hot or a histogram
        updates = [layouts.expanded(updates[0].shape, None)]
    return [x, index, *updates]


def _tight(domain: Domain, places: int) -> list[str] | None:
    """The narrowest dtypes that name every place. Arithmetic on such an index overflows first."""
    fitting = [dtype for dtype in domain.index_dtypes if integer_range(dtype)[1] >= places - 1]
    narrowest = min(map(itemsize, fitting), default=0)
    return [dtype for dtype in fitting if itemsize(dtype) == narrowest] or None


def _wide_enough(domain: Domain, problem: Problem) -> list[str]:
    longest = max((size for shape in problem.shapes.values() for size in shape), default=0)
    longest = max(longest, problem.attrs.get("num_segments", 0))
    return [dtype for dtype in domain.index_dtypes if integer_range(dtype)[1] >= longest]


def _alias(
    args: list[str], inputs: dict[str, Tensor], addresses: list[bool], domain: Domain
) -> None:
    """Pass one tensor for two operands of the same shape, as `x[i, i]` and `x[i] += x` do."""
    for later in range(1, len(args)):
        for earlier in range(later):
            alike = addresses[earlier] == addresses[later] and (
                inputs[args[earlier]].shape == inputs[args[later]].shape
            )
            if alike and (domain.duplicate_indices or not addresses[later]):
                args[later] = args[earlier]
                return
