"""The cores and UB for an operator folder's cases. On few, small tensors reach every tile path."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from strideproof.models.ir.case import Case
from strideproof.models.ir.settings import FULL_THREADS, Machine
from strideproof.strategies.choose import Choose
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.single_values import with_single

_CORES = (1, 2, 2, 3, 3, 4, 5, 7, 8, 16)
_REAL_SHARE, _REAL_UB_SHARE = 0.2, 0.45
_SINGLE_SHARE = 0.15


def on_chips(choose: Choose, cases: Iterable[Case], chip: FolderOptions) -> Iterator[Case]:
    """A neighbour mostly keeps its parent's sizes, since those may be what led to its path.

    Some cases pass one value for an operand, if the operator takes that.
    """
    singles = chip.singles
    for case in cases:
        machine = case.machine
        kept = machine.threads == FULL_THREADS and machine != Machine() and not machine.order
        if not (kept and choose.chance(0.8)):
            machine = drawn_machine(choose, chip)
        if singles and choose.chance(_SINGLE_SHARE):
            case = with_single(case, singles)
        yield replace(case, machine=machine, origin=None)  # it may have its parent's way to grow


def drawn_machine(choose: Choose, chip: FolderOptions) -> Machine:
    if choose.chance(_REAL_SHARE):
        return Machine()
    cores, least = choose.pick(_CORES), chip.least_ub_bytes
    if least >= chip.ub_bytes or choose.chance(_REAL_UB_SHARE):
        return Machine(cores, chip.ub_bytes)
    return Machine(cores, least + (choose.pick((0, 0, 1, 2, 4, 8, 16, 24)) << 10))
