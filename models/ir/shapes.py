"""Types, axes and broadcasting: what the shape rules of all ops share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.tensor import Shape

Attrs = Mapping[str, Any]


class Type(NamedTuple):
    dtype: str
    shape: Shape


def normal_axis(axis: int, rank: int, field: str = "axis") -> int:
    """The non-negative form of an axis."""
    if not -rank <= axis < rank:
        fix = f"use {-rank} to {rank - 1}" if rank else "give the operand at least one axis"
        raise CaseError(field, f"{axis} is out of range for rank {rank}; {fix}")
    return axis % rank


def normal_axes(axes: Sequence[int], rank: int, field: str = "axes") -> Shape:
    normal = tuple(normal_axis(axis, rank, field) for axis in axes)
    if len(set(normal)) != len(normal):
        raise CaseError(field, f"{list(axes)} names an axis twice; name each once")
    return normal


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    result = [1] * rank
    for shape in shapes:
        for d, size in enumerate(shape, rank - len(shape)):
            if size == result[d]:
                if isinstance(size, Dynamic):
                    result[d] = size
            elif result[d] == 1:
                result[d] = size
            elif size != 1:
                listed = " and ".join(str(list(shape)) for shape in shapes)
                raise CaseError("args", f"shapes {listed} do not broadcast; make sizes equal or 1")
    return tuple(result)


def stretches(source: Shape, target: Shape) -> bool:
    """Whether `source` broadcasts to `target`."""
    pairs = zip(reversed(source), reversed(target), strict=False)
    return len(source) <= len(target) and all(have in (1, want) for have, want in pairs)


def same_dtype(*operands: Type) -> str:
    dtype = operands[0].dtype
    for other in operands:
        if other.dtype != dtype:
            raise CaseError("args", f"mixes {dtype} and {other.dtype}; cast one to the other")
    return dtype
