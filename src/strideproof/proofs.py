"""Everything that a file of theorems needs. `strideproof prove FILE.py` runs such a file.

>>> from strideproof.proofs import offset, prove, span, theorem
>>> @theorem
... def stays_inside(p):
...     shape, strides = p.integers("shape", 3, low=1), p.integers("strides", 3)
...     p.in_bounds(offset(p.coordinates("at", shape), strides), span(shape, strides))
>>> prove(stays_inside).status
'proved'
"""

from strideproof.models.address.domain import (
    both,
    cdiv,
    div,
    either,
    implies,
    maximum,
    minimum,
    mod,
    mul_high,
    negate,
    select,
    wrap_signed,
    wrap_unsigned,
)
from strideproof.models.address.layout import offset, span
from strideproof.verify.proofs.cpp.function import cpp
from strideproof.verify.proofs.cpp.simt_kernel import GmBuffer, simt_kernel
from strideproof.verify.proofs.engine import prove
from strideproof.verify.proofs.proof import Proof
from strideproof.verify.proofs.theorem import Outcome, Theorem, theorem

__all__ = [
    "GmBuffer",
    "Outcome",
    "Proof",
    "Theorem",
    "both",
    "cdiv",
    "cpp",
    "div",
    "either",
    "implies",
    "maximum",
    "minimum",
    "mod",
    "mul_high",
    "negate",
    "offset",
    "prove",
    "select",
    "simt_kernel",
    "span",
    "theorem",
    "wrap_signed",
    "wrap_unsigned",
]
