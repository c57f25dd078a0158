"""`ascend:DIR` outside its runner: what a call is told."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.node import overwrites
from strideproof.models.ir.ops import BUILT_IN_OPS, OPS
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.traits import has_duplicates, has_negatives
from strideproof.verify.huge.growth import Growth
from strideproof.verify.targets.call_context import ONLY_TILING, UNBUILT, Unbuilt
from strideproof.verify.targets.folder_options import GUESSED_OP, Binding, FolderOptions
from strideproof.verify.targets.runner import Backend

# A trial asks only whether the values agree with the kernel's or the golden script's, and soon
# gives up. Only one of the `capacity` minds whether the buffers fit in UB. The `tiling` alone
# gives no values, but what it compared. One of more `inputs` for a settled binding minds no
# fault in shape inference.
Witness = Literal["kernel", "inputs", "capacity", "golden", "tiling"]
PASSES = 3  # see native/folder/serve.py
NO_SCRIPT = "the golden script does not load"
_ZEROS, _MINUS_ONES = Fill(0, 0, 1), Fill(0, -1, 0)
_NO_VALUES = Case.single("neg", {"x": Tensor.dense(np.zeros((), np.float32))}, {})


class FolderCall(NamedTuple):
    """`operands` names the input, or the list of inputs, behind each operand of the op.

    Without a `machine` the chip has its own sizes. With `collisions`, plain stores may meet.
    `whole` has the shape to which an operand broadcasts. A `witness` makes the call a trial.
    The tiling alone gets no inputs, but `blanks` with their dtypes, layouts and signs.
    """

    binding: Binding
    operands: Mapping[str, str | list[str] | None]
    attrs: Mapping[str, Any]
    results: Mapping[str, Type]
    machine: Machine | None
    collisions: bool
    unbuilt: Unbuilt
    whole: Mapping[str, Shape]
    witness: Witness | None = None
    blanks: Mapping[str, Tensor] = {}

    @property
    def guessed(self) -> bool:
        """Whether its valid inputs are a guess."""
        return GUESSED_OP in self.binding.op

    def grown(self, growth: Growth) -> "FolderCall":
        """On the real chip, whose sizes the tiling's thresholds are meant for."""
        if self.guessed:
            raise Declined("the valid inputs are a guess")
        return self._replace(
            attrs={**self.attrs, **growth.attrs},
            results={k: Type(one.dtype, growth.blocks[k].shape) for k, one in self.results.items()},
            machine=None,
            whole=_whole(growth.axes),
            blanks={},
        )


def _whole(axes: NamedAxes) -> dict[str, Shape]:
    return {one.role: axes.shape(one.dims) for one in axes.arguments if one.operand.broadcasts}


def load(*args: Any) -> Backend:
    return import_module("strideproof.verify.native.folder.serve").load(*args)  # type: ignore[no-any-return,unused-ignore]


def describe(options: FolderOptions, case: Case) -> tuple[Case, FolderCall]:
    node = case.only_node
    binding = next((one for one in options.bindings if node and one.op == node.op), None)
    if binding is None:
        ops = " or ".join(one.op for one in options.bindings[:3])
        raise Declined(f"the case is not a single {ops}")
    return sent(binding, case, "tiling" if ONLY_TILING.get() else None)


def sent(binding: Binding, case: Case, witness: Witness | None) -> tuple[Case, FolderCall]:
    call = _call_of(binding, case, witness)
    if witness == "tiling":
        signed = [name for name in case.nodes[0].index_args if has_negatives(case.inputs[name])]
        blanks = {
            name: replace(one, source=_MINUS_ONES if name in signed else _ZEROS)
            for name, one in case.inputs.items()
        }
        return _NO_VALUES, call._replace(blanks=blanks)
    return case, call


def _call_of(binding: Binding, case: Case, witness: Witness | None) -> FolderCall:
    (node,) = case.nodes
    op, axes = OPS[node.op], case.axes(node)
    operands: dict[str, str | list[str] | None] = dict.fromkeys(op.args)
    operands |= zip(node.roles, node.args, strict=True)
    if op.variadic:
        operands[op.args[-1]] = list(node.args[len(op.args) - 1 :])
    stores = witness != "tiling" and (overwrites(node) or node.op not in BUILT_IN_OPS)
    return FolderCall(
        binding,
        operands,
        {**{name: one.default for name, one in op.attrs.items()}, **node.attrs},
        {out: case.types[out] for out in node.outs},
        None if case.machine == Machine() else case.machine,
        stores and (node.op not in BUILT_IN_OPS or has_duplicates(case, node)),
        UNBUILT.get(),
        _whole(axes),
        witness,
    )
