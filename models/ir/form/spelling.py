"""What an op's spellings in NumPy, PyTorch and ONNX are handed. It imports no framework."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import COMPLEX, DTYPES, Array


@dataclass(frozen=True, slots=True)
class Symbol:
    """A tensor in a program, which prints as its expression or its name.

    `negative` is whether, as an index, it may hold a negative value.
    """

    code: str
    dtype: str
    shape: list[int]
    negative: bool = False

    def __str__(self) -> str:
        return self.code

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def long(self) -> "Symbol":
        """In PyTorch, as int64."""
        return (
            self if self.dtype == "int64" else replace(self, code=f"{self}.long()", dtype="int64")
        )


Name = Symbol | str


class OnnxNode(NamedTuple):
    """Among `attributes`, `to` is the name of a dtype and `value` an array."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


class OnnxGraph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[OnnxNode] = []
        self.constants: dict[str, Array] = {}

    def add(self, op: str, *args: Name, **attributes: Any) -> str:
        return self.add_many(op, 1, *args, **attributes)[0]

    def add_many(self, op: str, count: int, *args: Name, **attributes: Any) -> tuple[str, ...]:
        names = tuple(f"t{len(self.nodes)}" + f"_{at}" * (at > 0) for at in range(count))
        self.nodes.append(OnnxNode(op, tuple(map(str, args)), names, attributes))
        return names

    def constant(self, values: object, dtype: str = "int64") -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = np.array(values, DTYPES[dtype])
        return name

    def full(self, shape: Sequence[int], value: object, dtype: str) -> str:
        if dtype in COMPLEX:  # which ConstantOfShape lacks
            return self.add("Expand", self.constant(value, dtype), self.constant(shape))
        one = np.full(1, value, DTYPES[dtype])
        return self.add("ConstantOfShape", self.constant(shape), value=one)

    def cast(self, tensor: Symbol, dtype: str = "int64") -> str:
        return tensor.code if tensor.dtype == dtype else self.add("Cast", tensor, to=dtype)

    def reshape(self, name: Name, shape: Sequence[int]) -> str:
        return self.add("Reshape", name, self.constant(shape), allowzero=1)

    def expand(self, name: Name, have: Sequence[int], want: Sequence[int]) -> str:
        same = tuple(have) == tuple(want)
        return str(name) if same else self.add("Expand", name, self.constant(want))

    def transpose(self, name: Name, perm: Sequence[int]) -> str:
        same = list(perm) == sorted(perm)
        return str(name) if same else self.add("Transpose", name, perm=list(perm))

    def slice(self, name: Name, starts: Sequence[int], stops: Sequence[int]) -> str:
        axes = list(range(len(starts)))
        return self.add("Slice", name, *map(self.constant, (starts, stops, axes)))

    def last_axis(self, name: Name) -> str:
        return self.add("Unsqueeze", name, self.constant([-1]))

    def row(self, name: Name, at: int) -> str:
        return self.add("Gather", name, self.constant(at))
