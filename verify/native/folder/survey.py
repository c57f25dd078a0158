"""What a tiling does with some shapes, when no kernel is to run."""

from collections.abc import Iterator
from contextlib import suppress

from strideproof.verify.native.folder.operator import Operator, Tensors
from strideproof.verify.native.plan import Plan
from strideproof.verify.targets.reach import KEY, MOST_SWITCH, TILE, Marks, sign_of

_MOST_COMPARED, _MOST_WORDS = 300, 160
_LEAST_TILE = 16
_SMALL_NEGATIVES = range(-(1 << 16), 0)  # others are more likely the bits of a float or a divisor


def survey(operator: Operator, tensors: Tensors, cores: int, ub_bytes: int, marks: Marks) -> None:
    """Plans in both modes. Among the numbers in a plan's record are the lengths of its tiles."""
    meter, tiles, signs = operator.host_meter, set[int](), set[int]()
    meter.compared()
    plans = []
    for deterministic in (False, True):
        with suppress(NotImplementedError):
            plans.append(operator.plan(tensors, cores, ub_bytes, deterministic))
    for plan in plans[:1] if plans[:1] == plans[1:] else plans:
        words = memoryview(plan.data[: len(plan.data) // 4 * 4]).cast("i")[:_MOST_WORDS].tolist()
        tiles.update(word for word in words if _LEAST_TILE <= word <= ub_bytes)
        signs.update(_signs(plan, words))
        marks.tags.append(f"{KEY}{plan.key}")
    marks.signs = sorted(signs)
    lengths = ((TILE, 0, length) for length in sorted(tiles))
    marks.compared = [*meter.compared(), *lengths][:_MOST_COMPARED]


def _signs(plan: Plan, words: list[int]) -> Iterator[int]:
    """Kernels branch on small numbers, and on whether a tail is a whole tile."""
    kind = hash((plan.key, plan.cores > 1))
    yield sign_of(kind, 0, 0)
    for at, word in enumerate(words):
        if word in _SMALL_NEGATIVES:
            yield ~at
        elif word or at % 2 == 0:
            large = MOST_SWITCH + 1 + (word in words[max(0, at - 4) : at])
            field = len(plan.data) // 4 * _MOST_WORDS + at  # records of other lengths have others
            yield sign_of(kind, field, word if 0 <= word <= MOST_SWITCH else large)
