"""The shape of a format 1 document. It validates files, and gives editors their JSON Schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from strideproof.models.ir.limits import MAX_THREADS

FORMAT = 1

Extent = int | str  # a number, or a formula over `symbols`
Real = bool | int | float | str  # a string is "nan", "inf" or "-inf"
Element = Real | tuple[Real, Real]  # a pair is complex


class _Strict(Struct, forbid_unknown_fields=True):
    pass


class UniqueDoc(_Strict):
    """No value repeats among `length` storage positions that are `stride` apart."""

    length: int
    stride: int = 1
    among: int | None = None
    divide: int = 1


class FillDoc(_Strict):
    """Stands in for `data`: values in [low, high), from SplitMix64 of the storage position."""

    seed: int
    low: int | float
    high: int | float
    unique: UniqueDoc | None = None


class TensorDoc(_Strict):
    """A view of flat storage, row-major without `strides`. A raw `file` can stand in for `data`."""

    dtype: str
    shape: list[Extent]
    strides: list[Extent] | None = None
    offset: int = 0
    data: list[Element] | None = None
    fill: FillDoc | None = None
    file: str | None = None


class ExpectDoc(_Strict):
    """Row-major values that the oracle must accept."""

    shape: list[int]
    data: list[Element]


class MachineDoc(_Strict):
    """The machine that the built-in models run on. Other keys override the preset."""

    preset: str | None = None
    cores: int | None = None
    ub_bytes: int | None = None
    threads: int | None = None
    order: int | None = None


class AlignmentDoc(_Strict):
    """Runs the graph through the alignment pass."""

    strategy: str = "unaligned"
    vectorized: list[int] | None = None
    output_strides: dict[str, list[int]] = {}


class FindingDoc(_Strict):
    """How the case fails. `known` holds a reason or ticket while that failure is accepted."""

    target: str | None = None
    faults: list[str] = []
    kind: str | None = None
    site: str | None = None
    message: str | None = None
    known: str | None = None
    found: dict[str, Any] = {}
    op: str | None = None
    options: dict[str, Any] = {}
    may_decline: bool = False
    threads: Annotated[int, Meta(ge=1, le=MAX_THREADS)] | None = None


class CaseDoc(_Strict, rename={"schema": "$schema"}):
    """One runnable problem."""

    format: Literal[1]
    inputs: dict[str, TensorDoc]
    nodes: list[dict[str, Any]]
    outputs: list[str]
    schema: str | None = None
    title: str | None = None
    origin: str | None = None
    templates: list[str] | None = None
    symbols: dict[str, int] = {}
    expect: dict[str, ExpectDoc | Literal["index"]] = {}
    machine: MachineDoc | None = None
    alignment: AlignmentDoc | None = None
    finding: FindingDoc | None = None


KEYS: dict[type, tuple[str, ...]] = {
    doc: doc.__struct_encode_fields__ for doc in _Strict.__subclasses__()
}

# The objects inside each object: their form, and whether the key holds a mapping of them.
PARTS: dict[type, dict[str, tuple[type, bool]]] = {
    FillDoc: {"unique": (UniqueDoc, False)},
    TensorDoc: {"fill": (FillDoc, False)},
    CaseDoc: {
        "inputs": (TensorDoc, True),
        "expect": (ExpectDoc, True),
        "machine": (MachineDoc, False),
        "alignment": (AlignmentDoc, False),
        "finding": (FindingDoc, False),
    },
}
