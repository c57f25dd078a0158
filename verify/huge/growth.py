"""The ways to lay a small case into tensors of over 2^31 elements or bytes.

The case's values keep together in one block of each tensor, and all else is zero. Indices follow
their axis. So the results' blocks should hold the small case's own results, and the oracle
confirms that on the same growth by a few elements before it is relied on.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import Array, integer_range, itemsize
from strideproof.models.ir.errors import BrokenReference, InputError
from strideproof.models.ir.form.attributes import Place, Reduce, Size
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape, Tensor, reach, row_major
from strideproof.verify.oracle import IndexOutOfRange, evaluate

# An axis that indices point into, one that adds work, an operand's excess over the others, or gaps.
How = Literal["an indexed axis", "more work", "a wider margin", "a stride"]
LIMITS = ((32, "elements"), (31, "elements"), (32, "bytes"), (31, "bytes"))
RESULT = "the result"
_MOST_BYTES = 1 << 36
_MOST_PIECES, _FAR_STRIDE = 1 << 15, 1 << 10
_SIXTEENTHS = (
    25  # of a limit. Past 1.5 times 2^32, a signed offset is negative and so names its line
)
_ROUND = 64  # so a size keeps its alignment
_REHEARSALS = (2, 5)
_FAR_ELEMS = 3 << 19  # of the rehearsal that a failure asks for


class Way(NamedTuple):
    """What grows, and how far. `what` is a named size, or else an input and one of its axes.

    `last` asks a launch that cannot run whole for its last core, and not its first. The inputs
    in `singles` stay one value, and thus fill all that they grow by.
    """

    role: str
    limit: tuple[int, str]
    how: How
    last: bool
    what: str | tuple[str, int]
    by: int
    singles: tuple[str, ...]

    @property
    def label(self) -> str:
        """It holds no sizes, so that it outlasts shrinking."""
        core = ", on the last core" * (self.last and self.how != "more work")
        return f"{self.role} past 2^{self.limit[0]} {self.limit[1]} by {self.how}{core}"


class GrownTensor(NamedTuple):
    """A grown tensor, in which the small one lies from `start` on."""

    shape: Shape
    strides: Shape
    start: Shape
    small: Shape

    @property
    def window(self) -> tuple[Any, ...]:
        return (*(slice(at, at + n) for at, n in zip(self.start, self.small, strict=True)), ...)

    @property
    def span(self) -> int:
        low, high = reach(self.shape, self.strides)
        return high - low + 1

    @property
    def pieces(self) -> int:
        """In how many places far apart the block lies. Each takes a page of memory."""
        steps = zip(self.small, self.strides, strict=True)
        return prod(n for n, stride in steps if abs(stride) > _FAR_STRIDE)

    @property
    def farthest(self) -> int:
        """The largest distance from the first element to one of the block."""
        ends = zip(self.start, self.small, self.strides, strict=True)
        return sum((at + n - 1) * abs(stride) for at, n, stride in ends)


class Growth(NamedTuple):
    """A way, worked out. `values` go into the blocks of the inputs.

    If `comparable`, the results' blocks owe the small case's answers. If `clean`, all else in them
    stays zero. If `moved`, each element of a result is stored once, with its final value.
    """

    way: Way
    blocks: dict[str, GrownTensor]
    values: dict[str, Array]
    attrs: dict[str, Any]
    axes: NamedAxes
    of_an_index: bool
    moved: bool
    comparable: bool = False
    clean: bool = False


def ways(case: Case, scalar_roles: Collection[str] = ()) -> Iterator[Way]:
    """For each size that can grow, each tensor that has it, and each limit.

    An operand in `scalar_roles` that holds one value reaches the target as a scalar.
    """
    node = case.only_node
    if node is None or node.family != "indexed" or any(0 in t.shape for t in case.types.values()):
        return
    if len(set(node.args)) < len(node.args):
        return
    roles = dict.fromkeys(node.outs, RESULT) | dict(zip(node.args, node.roles, strict=True))
    scalars = (name for name in node.args if roles[name] in scalar_roles)
    singles = tuple(name for name in scalars if case.inputs[name].is_one_value)
    for how, what in _growable(case, node):
        once, twice = (_blocks(case, node, how, what, by, singles)[0] for by in (1, 2))
        for name in (name for name in roles if name not in node.written):
            first, step = once[name].farthest, twice[name].farthest - once[name].farthest
            for power, unit in LIMITS if step else ():
                elems = (
                    (_SIXTEENTHS << power)
                    // 16
                    // (itemsize(case.types[name].dtype) ** (unit == "bytes"))
                )
                by = max(1, -((first - elems) // (step * _ROUND))) * _ROUND
                way = Way(roles[name], (power, unit), how, how == "more work", what, by, singles)
                yield way
                if how == "an indexed axis" and any(
                    twice[n].shape != once[n].shape for n in node.outs
                ):
                    yield way._replace(last=True)


def _growable(case: Case, node: Node) -> Iterator[tuple[How, str | tuple[str, int]]]:
    """A margin or a gap is only widened, since the target may not take one that the case lacks."""
    axes = case.axes(node)
    dims = [dim for one in axes.arguments for dim in (*one.dims, *one.into) if dim.names]
    inner = {name for dim in dims for name in dim.names[1:]}
    indexed = {dim.names[0] for one in axes.arguments for dim in one.into if dim.names}
    for name in () if axes.partial else sorted({dim.names[0] for dim in dims} - inner):
        yield "an indexed axis" if name in indexed else "more work", name
    for arg, one in zip(node.args, axes.arguments, strict=True):
        tensor = case.inputs[arg]
        for d, dim in enumerate(one.dims if one.larger else ()):
            if dim.name in one.larger and tensor.shape[d] > dim.size(axes.sizes):
                yield "a wider margin", (arg, d)
        steps = {d: abs(s) for d, s in enumerate(tensor.strides) if s and tensor.shape[d] > 1}
        low, high = reach(tensor.shape, tensor.strides)
        if high - low >= prod(tensor.shape[d] for d in steps):
            yield "a stride", (arg, max(steps, key=steps.__getitem__))


def _blocks(
    case: Case, node: Node, how: How, what: str | tuple[str, int], by: int, singles: Collection[str]
) -> tuple[dict[str, GrownTensor], NamedAxes]:
    axes = after = case.axes(node)
    if isinstance(what, str):
        more = {what: by}
        indices = [one for one in axes.arguments if isinstance(one.operand, Index)]
        if any(what in dim.names for one in indices for dim in one.dims):
            # The new indices are zeros, so each indexed axis gets a first place for them alone.
            more = {dim.names[0]: 1 for one in indices for dim in one.into if dim.names} | more
        after = axes._replace(sizes=axes.sizes | {n: axes.sizes[n] + k for n, k in more.items()})
    blocks = {}
    patterns = [*(one.dims for one in axes.arguments), *axes.frame.results]
    names = [*node.args, *(out for out in node.outs if out not in node.written)]
    # A result that is not declared stays as it is, and a rehearsal tells whether it may.
    patterns += [()] * (len(names) - len(patterns))
    for name, dims in zip(names, patterns, strict=True):
        small = tuple(map(int, case.types[name].shape))
        start = [0] * len(small)
        for d in range(-min(len(small), len(dims)), 0):
            if all(one in axes.sizes for one in dims[d].names):
                old = dims[d].size(axes.sizes)  # an axis that broadcasts stays as it is
                start[d] = int(dims[d].size(after.sizes) - old) * (small[d] >= old)
        shape = [size + at for size, at in zip(small, start, strict=True)]
        strides = [0] * len(shape) if name in singles else None
        if not isinstance(what, str) and what[0] == name:
            if how == "a stride":
                strides = list(map(int, case.inputs[name].strides))
                strides[what[1]] *= 1 + by
            else:
                shape[what[1]] += by
        blocks[name] = GrownTensor(
            tuple(shape), tuple(strides or row_major(shape)), tuple(start), small
        )
    return blocks | {out: blocks[name] for out, name in node.written.items()}, after


def worked_out(case: Case, way: Way) -> Growth | None:
    """Nothing if the grown call would not be valid."""
    growth = unrehearsed(case, way)
    return growth and _as_rehearsed(case, growth, _REHEARSALS)


def unrehearsed(case: Case, way: Way) -> Growth | None:
    """Enough to ask a tiling about."""
    growth = _growth(case, way)
    if growth is None or any(
        block.span * itemsize(case.types[name].dtype) > _MOST_BYTES or block.pieces > _MOST_PIECES
        for name, block in growth.blocks.items()
    ):
        return None
    return growth


def rehearsed_far(case: Case, growth: Growth) -> Growth | None:
    """A user's reference may clamp, hash or page its indices, which a few more elements hide."""
    added = max(prod(one.shape) - prod(one.small) for one in growth.blocks.values())
    if not added:
        return growth
    by = min(growth.way.by, growth.way.by * _FAR_ELEMS // added) | 1
    return _as_rehearsed(case, growth, (*_REHEARSALS, by))


def _as_rehearsed(case: Case, growth: Growth, steps: Sequence[int]) -> Growth | None:
    try:
        owed = {name: one.value for name, one in evaluate(case).items()}
        trials = [_rehearsed(case, growth.way._replace(by=by), owed) for by in steps]
    except (InputError, BrokenReference, Declined, IndexOutOfRange):
        return None
    comparable, clean = map(all, zip(*trials, strict=True))
    return growth._replace(comparable=comparable, clean=comparable and clean)


def _growth(case: Case, way: Way) -> Growth | None:
    (node,) = case.nodes
    op, axes = indexed_op(node.op), case.axes(node)
    blocks, after = _blocks(case, node, way.how, way.what, way.by, way.singles)
    values = {}
    for arg, one in zip(node.args, axes.arguments, strict=True):
        moved = _following(case.inputs[arg], one, axes, after, way.how == "more work")
        if moved is None:
            return None
        values[arg] = moved
    if not all(map(after.holds, op.signature.relations)):
        return None
    attrs = dict(node.attrs)
    for key, kind in op.attrs.items():
        if isinstance(kind, Size | Place) and attrs.get(key) is not None:
            attrs[key] += int(after.sizes[kind.of] - axes.sizes[kind.of])
    pairs = list(zip(node.args, axes.arguments, strict=True))
    of_an_index = any(
        blocks[arg].shape != blocks[arg].small
        for arg, one in pairs
        if not isinstance(one.operand, Data)
    )
    indexed = {name for one in axes.arguments for dim in one.into for name in dim.names}
    scatters = any(n in indexed for dims in axes.frame.results for dim in dims for n in dim.names)
    combines = any(isinstance(one, Reduce) for one in op.attrs.values())
    once = not (node.written or scatters or combines)
    return Growth(way, blocks, values, attrs, after, of_an_index, once)


def _following(
    tensor: Tensor, one: Argument, axes: NamedAxes, after: NamedAxes, signed: bool
) -> Array | None:
    """An operand's values. An index names the same places as before. Unless it stays `signed`,
    it counts them from the start, and so is as large as its axis."""
    values = np.array(tensor.view())
    if not isinstance(one.operand, Index) or not one.into:
        return values
    old, new = (np.array(sizes.limits(one), np.int64) for sizes in (axes, after))
    if not one.has_coordinates:
        old, new = old.prod(), new.prod()
    most = min(integer_range(tensor.dtype)[1], integer_range("int64")[1])
    wraps = (one.operand.wraps and not signed) & (values < 0)
    if not wraps.any() and np.array_equal(old, new):
        return values
    if new.max() > most:  # an index of this dtype is not meant for such an axis
        return None
    wide = np.minimum(values, values.dtype.type(most)).astype(np.int64) + wraps * old
    shifted = np.minimum(wide, most - (new - old)) + (new - old)
    return np.asarray(np.where(wide < 0, wide, shifted).astype(values.dtype))


def _rehearsed(case: Case, way: Way, owed: Mapping[str, Array]) -> tuple[bool, bool]:
    """Whether the results' blocks are as owed, and whether all else in them is zero."""
    growth, (node,) = _growth(case, way), case.nodes
    if growth is None:
        raise Declined("it cannot grow")
    inputs = {}
    for name, values in growth.values.items():
        whole = np.zeros(growth.blocks[name].shape, values.dtype)
        whole[growth.blocks[name].window] = values
        if name in way.singles:
            whole[...] = values.flat[0]
        inputs[name] = Tensor.dense(whole)
    same = clean = True
    for name, answer in evaluate(
        Case(inputs, (replace(node, attrs=growth.attrs),), node.outs)
    ).items():
        block, whole = growth.blocks[name], np.array(answer.value)
        if whole.shape != block.shape:
            raise Declined("the size of a result depends on the new elements")
        same &= whole[block.window].tobytes() == owed[name].tobytes()
        whole[block.window] = 0
        clean &= not np.any(whole != 0)
    return same, clean
