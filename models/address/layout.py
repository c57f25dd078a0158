"""Offsets and spans of strided views, and the classifier that decides which kernel may read one.

The classifier is a fold of `add_axis` from the last axis outwards. The prover runs that same step
on terms, which is how its theorems hold for every rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from strideproof.models.address.domain import Bool, Int, both, either, negate, select
from strideproof.models.address.symbols import Formula
from strideproof.models.ir.dynamic import Dynamic

Kind = Literal["dense", "zero_stride_compact", "strided", "unsupported"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DENSE, COMPACT, STRIDED, UNSUPPORTED = range(4)  # positions in KINDS: formulas select integers


def offset(coordinates: Sequence[Int], strides: Sequence[Int]) -> Int:
    """Where an element lies, relative to the view's first."""
    total = 0
    for coordinate, stride in zip(coordinates, strides, strict=True):
        total = total + coordinate * stride
    return total


def span(shape: Sequence[Int], strides: Sequence[Int]) -> Int:
    """One past the last offset of a non-empty view without negative strides."""
    return 1 + offset([size - 1 for size in shape], strides)


class Scan(NamedTuple):
    """What is known of a view's inner axes. The default describes no axes at all."""

    span: Int = 1
    legal: Bool = True  # no axis is empty or runs backwards
    ordered: Bool = True  # each axis of nonzero stride steps over all that lies inside it
    has_zero: Bool = False
    has_gap: Bool = False


def add_axis(inner: Scan, size: Int, stride: Int) -> Scan:
    """Put one more axis outside those scanned.

    On symbolic sizes a comparison means "provably", so `negate(a == b)` is not `a != b`.
    """
    zero = stride == 0
    return Scan(
        span=inner.span + (size - 1) * stride,
        legal=both(inner.legal, negate(either(size <= 0, stride < 0))),
        ordered=both(inner.ordered, either(zero, stride >= inner.span)),
        has_zero=either(inner.has_zero, zero),
        has_gap=either(inner.has_gap, negate(either(zero, stride == inner.span))),
    )


def scan(shape: Sequence[Int], strides: Sequence[Int]) -> Scan:
    state = Scan()
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        state = add_axis(state, size, stride)
    return state


def static_kind(state: Scan, allow_zero_stride: Bool = False) -> Int:
    """The kind of a view whose sizes are all constants."""
    packed = select(state.has_zero, COMPACT, DENSE)
    gapped = select(either(negate(state.has_zero), allow_zero_stride), STRIDED, UNSUPPORTED)
    kind = select(state.has_gap, gapped, packed)
    return select(both(state.legal, state.ordered), kind, UNSUPPORTED)


def dynamic_kind(state: Scan, *, compact: bool = True, strict: bool = False) -> Int:
    """The kind of a view with a symbolic size.

    Upstream accepts whatever is not provably illegal, overlapping views included. `strict` is the
    repair: it also wants the order of the axes proved.
    """
    kind = select(both(compact, state.has_zero, negate(state.has_gap)), COMPACT, STRIDED)
    return select(both(state.legal, either(not strict, state.ordered)), kind, UNSUPPORTED)


def stored_size(size: Int, stride: Int) -> Int:
    """How much of an axis is really stored."""
    return select(stride == 0, 1, size)


def physical_repeats(shape: Sequence[Int], strides: Sequence[Int], cut: Bool) -> tuple[Int, ...]:
    """With `cut`, an axis of stride 0 counts once. Upstream cuts no static `strided` view."""
    return tuple(select(cut, stored_size(n, s), n) for n, s in zip(shape, strides, strict=True))


def take_axis(extent: Int, size: Int, stride: Int, used: Bool) -> tuple[Int, Bool]:
    """Use an axis of a permuted view if it continues the `extent` elements packed so far."""
    fits = both(negate(used), stride == extent)
    return select(fits, extent * size, extent), either(used, fits)


def packs_permuted(shape: Sequence[Int], strides: Sequence[Int], zero_ok: Bool = False) -> Bool:
    """Whether some order of the axes is row-major. Axes of size 1 may be left over, and with
    `zero_ok` those of stride 0 too."""
    extent, used = 1, [size == 1 for size in shape]
    for _ in shape:
        for d, (size, stride) in enumerate(zip(shape, strides, strict=True)):
            extent, used[d] = take_axis(extent, size, stride, used[d])
    return both(*(either(u, both(zero_ok, s == 0)) for u, s in zip(used, strides, strict=True)))


@dataclass(frozen=True, slots=True)
class ClassifiedLayout:
    """`repeats` is how much of each axis is stored; it means nothing for `unsupported`.

    `span` is the run-time value. `dynamic` says that the sizes were planned on as symbols.
    """

    kind: Kind
    repeats: tuple[int, ...]
    span: int
    dynamic: bool = False

    @property
    def accepted(self) -> bool:
        return self.kind != "unsupported"


def classify(
    shape: Sequence[int],
    strides: Sequence[int],
    allow_zero_stride: bool = False,
    *,
    dynamic_compact: bool = True,
    strict: bool = False,
    permuted: bool = False,
    permuted_zero_stride: bool = False,
) -> ClassifiedLayout:
    """Classify a view of rank 1 or more, whose sizes and strides may be `Dynamic`.

    `allow_zero_stride` lets a zero stride and a gap pass together. Without `dynamic_compact`
    every symbolic view is `strided`; for `strict` see `dynamic_kind`. `permuted` adds the later
    test for transposed views, and `permuted_zero_stride` lets that pass over zero strides.
    """
    if not shape or len(shape) != len(strides):
        raise ValueError("a layout needs at least one axis, and one stride for each")
    sizes, steps = tuple(shape), tuple(strides)
    if Dynamic not in map(type, sizes + steps):
        return _classify_numbers(sizes, steps, allow_zero_stride, permuted, permuted_zero_stride)
    planned_sizes, planned_steps = [Formula(n) for n in sizes], [Formula(s) for s in steps]
    dynamic = not all(size.is_constant for size in planned_sizes)
    if dynamic:
        state = scan(planned_sizes, planned_steps)
        code, cut = dynamic_kind(state, compact=dynamic_compact, strict=strict), True
    else:
        code, cut = _static(
            planned_sizes, planned_steps, allow_zero_stride, permuted, permuted_zero_stride
        )
    repeats = physical_repeats(sizes, planned_steps, cut)
    return ClassifiedLayout(KINDS[code], repeats, span(sizes, steps), dynamic)


def _static(
    shape: Sequence[Int], strides: Sequence[Int], allow_zero: bool, permuted: bool, zero_ok: bool
) -> tuple[int, bool]:
    """The kind, and whether axes of stride 0 count as stored once."""
    state = scan(shape, strides)
    if permuted and state.legal and not state.ordered and packs_permuted(shape, strides, zero_ok):
        return STRIDED, True
    code = static_kind(state, allow_zero)
    return code, code == COMPACT


# A Dynamic equals its run-time value and would share its entry, so only plain numbers come here.
@lru_cache(maxsize=8192)
def _classify_numbers(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    allow_zero: bool,
    permuted: bool,
    zero_ok: bool,
) -> ClassifiedLayout:
    code, cut = _static(shape, strides, allow_zero, permuted, zero_ok)
    return ClassifiedLayout(
        KINDS[code], physical_repeats(shape, strides, cut), span(shape, strides)
    )
