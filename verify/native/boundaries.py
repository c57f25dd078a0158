"""Gather cases at the sizes where 32-bit offsets and division by a magic number go wrong."""

from dataclasses import replace
from math import prod
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.ops import gathers
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.models.passes.templates.graph import GATHER

_MAX_OUTPUT_ELEMS = 2**33

# Title, the shapes of x and of the index, and the axis.
_DENSE = (
    ("x has 2^31 elements", (2, 2**30), (2, 3), 1),
    ("offsets into x pass 2^31", (4, 2**30 - 1), (4, 63), 1),
    ("offsets into x pass 2^32", (8, 2**30), (8, 63), 1),
    ("an index times a stride passes 2^32", (2**27, 64), (16, 64), 0),
    ("index values pass 2^32", (2**33,), (64,), 0),
    ("the output passes 2^31 elements", (3, 2), (3, 2**30 + 1), 1),
    ("the output passes 2^32 elements", (5, 2), (5, 2**30 + 1), 1),
)


def boundary_cases(op: str = GATHER, dtype: str = "float32") -> list[Case]:
    """Cases for `check_huge` that cross each 32-bit limit. The last has a strided x."""
    if op not in gathers():
        raise InputError(f"there are no boundary cases for {op!r}; use {' or '.join(gathers())}")
    cases = [_case(op, dtype, *row) for row in _DENSE]
    small = _case(
        op,
        dtype,
        "no size times its stride passes 2^31, but offsets pass 2^32",
        (2,) * 5,
        (2,) * 5,
        0,
    )
    spread = replace(small.inputs["x"], strides=tuple(2**30 - 1 - axis for axis in range(5)))
    cases.append(replace(small, inputs={**small.inputs, "x": spread}))
    return [case for case in cases if prod(case.types["y"].shape) < _MAX_OUTPUT_ELEMS]


def solver_cases() -> list[Case]:
    """float32 gathers of elements on the prover's counterexamples, which it finds in some seconds.

    They are the layouts on which a slightly wrong layout rule first fails, and shapes that defeat
    a magic number computed in double precision, or a width chosen from x alone.
    """
    from strideproof.verify.proofs import engine, library  # loads the solver
    from strideproof.verify.proofs.theorems import boundary

    def example(name: str) -> Any:
        return engine.prove(library.builtin_theorems()[name]).counterexample

    shapes = {}
    if found := example("magic-host"):
        shapes["magic-host"] = (2, 1), (2, found["d"])
    if found := example("simt-width-from-x"):
        shapes["simt-width-from-x"] = tuple(found["x_shape"]), tuple(found["index_shape"])
    huge = (
        _case(GATHER, "float32", f"The shape that refutes {name}", *pair, 1)
        for name, pair in shapes.items()
        if prod(pair[1]) < _MAX_OUTPUT_ELEMS and pair[1][0] <= pair[0][0]
    )
    return [*boundary.boundary_cases(), *huge]


def _case(op: str, dtype: str, title: str, x_shape: Shape, index_shape: Shape, axis: int) -> Case:
    size = x_shape[axis]
    inputs = {
        "x": Tensor.filled(dtype, x_shape, Fill(1, 0, 2 if dtype == "bool" else 127)),
        "index": Tensor.filled(
            "int32" if size < 2**31 else "int64",
            index_shape if op == GATHER else (index_shape[axis],),
            Fill(2, 0, size),
        ),
    }
    return Case.single(op, inputs, {"axis": axis}, title=title)
