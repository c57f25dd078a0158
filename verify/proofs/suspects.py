"""Layouts on which a rule is likely to be wrong, for when it cannot be followed."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random
from typing import Any

from strideproof.verify.proofs.collisions import Undecided, find_overlap
from strideproof.verify.proofs.limit import Overrun, cpu_limit

DRAWS = 1500
_SMALL = (1, 2, 2, 3, 4, 5)
_EDGES = tuple(2**bits + more for bits in (8, 12, 16, 24, 31, 32, 40) for more in (-1, 0, 1, 3))
Layout = tuple[tuple[int, ...], tuple[int, ...]]


def _layout(rng: Random, rank: int) -> Layout:
    """Packed in some order of the axes, but for a stride or two."""
    shape, strides = [rng.choice(_SMALL) for _ in range(rank)], [0] * rank
    if rank and rng.random() < 0.4:
        shape[rng.randrange(rank)] = rng.choice(_EDGES)
    axes, step, extent, span = list(reversed(range(rank))), 1, 1, 1
    if rng.random() < 0.3:
        rng.shuffle(axes)
    for d in axes:
        slips = (extent - 1, extent + 1, extent % 2**32, span - 1, span, step, rng.randrange(13))
        step = strides[d] = rng.choice(slips) if rng.random() * rank < 1.2 else extent
        extent, span = max(step * shape[d], 1), span + (shape[d] - 1) * step
    return tuple(shape), tuple(strides)


def _named(**parts: tuple[int, ...]) -> dict[str, int]:
    return {f"{name}[{d}]": n for name, values in parts.items() for d, n in enumerate(values)}


def suspect_layouts(
    rule: Callable[[Any, Any], object] | None, rank: int, deadline: float
) -> Iterator[dict[str, int]]:
    """As a theorem's values. Given a rule, only those that it accepts, with a collision if any."""
    rng = Random(0)
    for shape, strides in dict.fromkeys(_layout(rng, rank) for _ in range(DRAWS)):
        if time.monotonic() > deadline:
            return
        try:
            with cpu_limit(1):
                if rule and not rule(shape, strides):
                    continue
        except Overrun:
            return
        except (Exception, SystemExit):  # the theorem's own run tells what that means
            pass
        repeats = tuple(int(n > 1 and not s) for n, s in zip(shape, strides, strict=True))
        first, second = (0,) * rank, repeats
        with suppress(Undecided):
            first, second = find_overlap(shape, strides) or (first, second)
        yield _named(shape=shape, strides=strides, first=first, second=second)
