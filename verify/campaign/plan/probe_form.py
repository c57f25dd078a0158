"""How a case of an operator folder is called, apart from its sizes and dtypes."""

from dataclasses import replace
from typing import NamedTuple

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import SIGNED
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.settings import Machine
from strideproof.strategies.traits import has_negatives
from strideproof.verify.targets.conditions import planned_way, to_be_grown
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.single_values import has_single, with_single

_MINUS_ONES = Fill(0, -1, 0)


class ProbeForm(NamedTuple):
    """What resizing a case loses. `single` passes one value where the operator takes one.

    `negative` has an index with such entries, where the binding tells the operator so.
    `grown` is the label of a way to grow it into huge tensors.
    """

    machine: Machine
    single: bool = False
    negative: bool = False
    grown: str | None = None

    @classmethod
    def of(cls, case: Case, chip: FolderOptions) -> "ProbeForm":
        negative = chip.minds_signs and any(has_negatives(case.inputs[n]) for n in _wrapping(case))
        return cls(case.machine, has_single(case, chip.singles), negative, planned_way(case))

    def given(self, structure: Case, chip: FolderOptions) -> Case:
        """Of a case without values."""
        if self.single:
            structure = with_single(structure, chip.singles)
        inputs = dict(structure.inputs)
        for name in _wrapping(structure) if self.negative else ():
            inputs[name] = replace(inputs[name], source=_MINUS_ONES)
        machine = Machine() if self.grown else self.machine
        return replace(structure, inputs=inputs, machine=machine, origin=to_be_grown(self.grown))


def _wrapping(case: Case) -> list[str]:
    (node,) = case.nodes
    return [
        name
        for name, one in zip(node.args, case.axes(node).arguments, strict=True)
        if isinstance(one.operand, Index) and one.operand.wraps
        if case.inputs[name].dtype in SIGNED
    ]
