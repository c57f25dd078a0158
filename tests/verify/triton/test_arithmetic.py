"""Lane by lane, at the edges where NumPy's own answer is not a chip's."""

import numpy as np
import pytest

from strideproof.verify.triton.arithmetic import formula
from strideproof.verify.triton.ir import IrOp, IrType
from strideproof.verify.triton.values import dtype_of

INF = float("inf")
ROUND, TOWARDS_ZERO = {"symbol": '"__nv_round"'}, {"rounding": "0"}
LANES = [  # the op, its attributes, the types before and after, the operands, the result
    ("arith.truncf", {}, "f64", "bf16", [1 + 2**-8 + 2**-30], 1 + 2**-7),
    ("arith.truncf", {}, "f64", "bf16", [-1 - 3 * 2**-8 + 2**-30], -1 - 2**-7),
    ("arith.truncf", {}, "f64", "bf16", [1 + 2**-8], 1),
    ("arith.truncf", {}, "f64", "bf16", [1e300], INF),
    ("arith.sitofp", {}, "i32", "bf16", [2**24 + 2**16 + 1], 2**24 + 2**17),
    ("arith.sitofp", {}, "i64", "bf16", [-(2**62) - 2**54 - 1], -(2.0**62) - 2**55),
    ("arith.uitofp", {}, "i64", "bf16", [-(2**63) + 2**55 + 1], 2.0**63 + 2**56),
    ("arith.fptosi", {}, "f32", "i8", [300], 44),
    ("arith.fptoui", {}, "f32", "i8", [300], 44),
    ("arith.fptosi", {}, "f32", "i32", [INF], 2**31 - 1),
    ("tt.fp_to_fp", {}, "f32", "f8E5M2", [INF], 57344),
    ("tt.fp_to_fp", TOWARDS_ZERO, "f32", "f8E5M2", [INF], INF),
    ("tt.fp_to_fp", TOWARDS_ZERO, "f32", "f8E5M2", [1e10], 57344),
    ("math.fma", {}, "f64", "f64", [1 + 2**-30, 1 - 2**-30, -1], -(2**-60)),
    ("math.fma", {}, "f64", "f64", [1e308, 2, -1e308], 1e308),
    ("math.fma", {}, "f64", "f64", [1e308, 2, -INF], -INF),
    ("math.fma", {}, "f64", "f64", [1e308, -3, 1e308], -INF),
    ("math.fma", {}, "f32", "f32", [1 + 2**-12, 1 + 2**-12, 2**-80], 1 + 2**-11 + 2**-23),
    ("tt.extern_elementwise", ROUND, "f64", "f64", [0.5 - 2**-54], 0),
    ("tt.extern_elementwise", ROUND, "f64", "f64", [2**52 + 1], 2**52 + 1),
    ("tt.extern_elementwise", ROUND, "f64", "f64", [-2.5], -3),
    *[
        (f"arith.{name}", {}, "f32", "f32", zeros, -0.0 if name.startswith("min") else 0.0)
        for name in ("minnumf", "maxnumf", "minimumf", "maximumf")
        for zeros in ([0.0, -0.0], [-0.0, 0.0])
    ],
]


@pytest.mark.parametrize(("name", "attrs", "before", "after", "operands", "result"), LANES)
def test_a_lane_has_the_chips_bits(name, attrs, before, after, operands, result):
    op = IrOp(name, ["%0"], [], [], attrs, types=(IrType(after, ()),))
    with np.errstate(all="ignore"):
        made = formula(op)(*(np.array([one], dtype_of(before)) for one in operands))
    assert made.tobytes() == np.array([result], dtype_of(after)).tobytes(), made
