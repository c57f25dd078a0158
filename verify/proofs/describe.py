"""All that `strideproof layout` says about one layout, whose sizes may be formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from strideproof.models.address import layout
from strideproof.models.ir import dynamic
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.limits import MAX_RANK
from strideproof.verify.proofs.collisions import Undecided, Witness, find_overlap

if TYPE_CHECKING:
    from strideproof.verify.proofs.proof import Proof

MAX_NUMBER = 1 << 64
MAX_FORMULA_FACTORS = 48
SYMBOLIC_TIMEOUT_S = 20.0


@dataclass(frozen=True, slots=True)
class Description:
    """`overlaps` is None if undecided. With formulas it says whether any values of the symbols give
    an overlap, and `symbols` holds those of the witness.

    `numbers` is the shape and the strides as plain integers, where those are known.
    """

    kind: layout.Kind
    span: int | str
    repeats: tuple[int | str, ...]
    overlaps: bool | None = None
    witness: Witness | None = None
    symbols: Mapping[str, int] = field(default_factory=dict)
    numbers: tuple[Sequence[int], Sequence[int]] | None = None


def parse_numbers(text: str, option: str) -> list[int]:
    """A list such as `2,3,4` or `[m, 4*m + 1]`. A formula's run-time value means nothing."""
    words = text.strip().strip("[]").removesuffix(",")
    if words.startswith("(") and words.find(")") == len(words) - 1:
        words = words[1:-1].removesuffix(",")
    if not words.strip() or words.count(",") >= MAX_RANK:
        raise InputError(f"{option} needs 1 to {MAX_RANK} entries; separate them with commas")
    if words.count("*") > MAX_FORMULA_FACTORS * 4 or words.count("(") > MAX_FORMULA_FACTORS:
        raise InputError(f"{option} is too intricate; use shorter formulas")
    numbers: list[int] = []
    for word in words.split(","):
        try:
            number = Dynamic(word, dict.fromkeys(dynamic.names(dynamic.parse(word)), 1))
        except CaseError as error:
            raise InputError(f"{option}: {error}") from None
        if abs(number) > MAX_NUMBER:
            raise InputError(f"{option}: an entry is over the limit of 2^64; use a smaller one")
        numbers.append(number if number.symbols else int(number))
    return numbers


def describe(shape: Sequence[int], strides: Sequence[int], allow_zero_stride: bool) -> Description:
    if len(shape) != len(strides):
        raise InputError(
            f"--shape has {len(shape)} entries and --strides {len(strides)}; give as many of each"
        )
    if any(size < 0 and not isinstance(size, Dynamic) for size in shape):
        raise InputError("--shape has a negative size; use 0 or more")
    found = layout.classify(shape, strides, allow_zero_stride)
    repeats = tuple(map(dynamic.spell, found.repeats))
    if dynamic.symbols_of([*shape, *strides]):
        return _with_symbols(Description(found.kind, 0, repeats), shape, strides)
    span = 0 if 0 in shape else layout.span(shape, [abs(stride) for stride in strides])
    known = Description(found.kind, span, repeats, numbers=(shape, strides))
    try:
        witness = find_overlap(shape, strides)
    except Undecided:
        return known
    return replace(known, overlaps=witness is not None, witness=witness)


def _with_symbols(known: Description, shape: Sequence[int], strides: Sequence[int]) -> Description:
    from strideproof.models.address.domain import negate
    from strideproof.models.address.symbols import Formula
    from strideproof.verify.proofs.classifier import overlap
    from strideproof.verify.proofs.engine import prove
    from strideproof.verify.proofs.theorem import Theorem

    names = sorted(dynamic.symbols_of([*shape, *strides]))
    sizes = [Formula(size) for size in shape]
    if any(size <= 0 for size in sizes):
        return replace(known, overlaps=False)
    span = layout.span(sizes, [0 - s if s < 0 else s for s in map(Formula, strides)])
    known = replace(known, span=span.constant if span.is_constant else str(span))

    def never_overlaps(p: "Proof") -> None:
        values = {name: p.integer(f"symbol {name}", 0) for name in names}
        sizes, steps = (
            [dynamic.evaluate(dynamic.parse(str(dynamic.spell(n))), values) for n in numbers]
            for numbers in (shape, strides)
        )
        p.claim(negate(overlap(p, p.show("shape", sizes), p.show("strides", steps))))

    outcome = prove(Theorem("overlap", never_overlaps, ""), SYMBOLIC_TIMEOUT_S)
    example = outcome.counterexample
    if example is None:
        return replace(known, overlaps=False) if outcome.status == "proved" else known
    first, second = sorted(tuple(example[key]) for key in ("first", "second"))
    return replace(
        known,
        overlaps=True,
        witness=(first, second),
        symbols={name: example[f"symbol {name}"] for name in names},
        numbers=(example["shape"], example["strides"]),
    )
