"""The generators as Hypothesis strategies, for anyone's `@given`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from hypothesis import reject
from hypothesis.strategies import DrawFn, SearchStrategy, composite

from strideproof.models.ir.case import Case
from strideproof.models.ir.form.declaration import Op
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies import mutate
from strideproof.strategies.aimed.gather_graphs import gather_graph
from strideproof.strategies.choose import Choose, Drawn, Seeded
from strideproof.strategies.domain import EVERYTHING, Domain, EmptyDomain
from strideproof.strategies.draw import indices, layouts, machines, one_op, sizes, values
from strideproof.strategies.graphs.general import general_graph
from strideproof.strategies.traits import Layout

T = TypeVar("T")

_PROBES = 64


def from_generator(
    generator: Callable[[Choose, Domain], T], domain: Domain = EVERYTHING
) -> SearchStrategy[T]:
    """The strategy of any generator. Raises `EmptyDomain` at once if it can build nothing."""
    for probe in range(_PROBES):
        try:
            generator(Seeded(probe), domain)
            break
        except EmptyDomain:
            if probe == _PROBES - 1:
                raise
    return drawn_by(generator, domain)


@composite
def drawn_by(draw: DrawFn, generator: Callable[[Choose, Domain], T], domain: Domain) -> T:
    """Every strategy here is this one, and a campaign draws through it too."""
    try:
        return generator(Drawn(draw), domain)
    except EmptyDomain:  # only in a domain so tight that some ranks have no case
        reject()


def _shape(choose: Choose, domain: Domain, shape: Sequence[int] | None = None) -> Shape:
    return (
        sizes.shape(choose, domain, sizes.rank(choose, domain)) if shape is None else tuple(shape)
    )


def shapes(*, domain: Domain = EVERYTHING) -> SearchStrategy[Shape]:
    return from_generator(_shape, domain)


def strided_layouts(
    shape: Sequence[int] | None = None, *, domain: Domain = EVERYTHING
) -> SearchStrategy[Layout]:
    """Shapes with strides and an offset, of every kind that the domain allows."""
    return from_generator(lambda c, d: layouts.layout(c, d, _shape(c, d, shape)), domain)


def tensors(
    dtype: str | None = None,
    shape: Sequence[int] | None = None,
    *,
    use: values.Use = "move",
    terms: int = 1,
    domain: Domain = EVERYTHING,
) -> SearchStrategy[Tensor]:
    """Data tensors. `.view()` gives the strided NumPy array."""

    def tensor(choose: Choose, domain: Domain) -> Tensor:
        own = values.dtype(choose, domain, None if dtype is None else [dtype])
        return values.data(choose, domain, own, _shape(choose, domain, shape), use, terms)

    return from_generator(tensor, domain)


def index_tensors(
    limit: int,
    shape: Sequence[int] | None = None,
    *,
    axis: int | None = None,
    domain: Domain = EVERYTHING,
) -> SearchStrategy[Tensor]:
    """Valid indices into an axis of size `limit`, in patterns that run along `axis`."""
    if limit < 1:
        raise EmptyDomain("limit", f"is {limit}; an index needs an axis of size 1 or more")
    if axis is not None and (shape is None or not -len(shape) <= axis < len(shape)):
        raise EmptyDomain("axis", f"is {axis}; give a shape that has this axis")

    def tensor(choose: Choose, domain: Domain) -> Tensor:
        dtype, own = indices.dtype(choose, domain), _shape(choose, domain, shape)
        return indices.index(choose, domain, dtype, own, limit, axis)

    return from_generator(tensor, domain)


def small_machines(*, domain: Domain = EVERYTHING) -> SearchStrategy[Machine]:
    return from_generator(machines.machine, domain)


def cases(op: str | Op | None = None, *, domain: Domain = EVERYTHING) -> SearchStrategy[Case]:
    """Cases of one node: of `op`, or of any of the domain's ops."""
    domain = domain if op is None else domain.around(op if isinstance(op, str) else op.name)
    return from_generator(lambda c, d: one_op.single(c, d, c.pick(d.ops)), domain)


def gather_graphs(*, domain: Domain = EVERYTHING) -> SearchStrategy[Case]:
    """Graphs around one gather, of the forms that the IndirectLoad templates fuse."""
    return from_generator(gather_graph, domain)


def fused_graphs(*, domain: Domain = EVERYTHING) -> SearchStrategy[Case]:
    """Any indexed op, with elementwise, layout and reduce ops before and after it."""
    return from_generator(general_graph, domain)


def neighbours(case: Case, *, domain: Domain = EVERYTHING) -> SearchStrategy[Case]:
    return from_generator(lambda c, d: mutate.neighbour(c, d, case), domain)
