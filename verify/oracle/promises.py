"""What a kernel may promise beyond the contract, which changes the set of right answers."""

from dataclasses import dataclass
from typing import Literal

from strideproof.models.ir.form.declaration import IndexedOp

OUT_OF_RANGE = ("raise", "skip", "clamp")


@dataclass(frozen=True, slots=True)
class Promises:
    """`out_of_range` is what becomes of such an index, and `negative` says whether one that the op
    would wrap is among them. With `float32_sums`, narrower floats accumulate in float32."""

    out_of_range: str | None = None
    negative: Literal["wraps", "outside", "as_torch"] = "wraps"
    float32_sums: bool = False

    def wraps(self, op: IndexedOp) -> bool:
        return self.negative == "wraps" or (self.negative == "as_torch" and op.torch_wraps)


NO_PROMISES = Promises()
