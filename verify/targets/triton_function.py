"""`triton:FILE.py:FUNC` in its runner: the function on tensors, and its launches checked."""

import linecache
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck, Declined, Finding, Raised
from strideproof.verify.huge.grown_call import GROWN_CALL
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import REMARK, off_the_clock
from strideproof.verify.targets.function import Function, OpShape
from strideproof.verify.targets.runner import Backend
from strideproof.verify.targets.torch_function import TensorFunction
from strideproof.verify.targets.triton_target import NO_MORE, TUNED, TritonCall
from strideproof.verify.triton import lowering
from strideproof.verify.triton.device import FollowsMemory, simulated_cuda
from strideproof.verify.triton.importing import PartialImports
from strideproof.verify.triton.memory import KernelFault, named
from strideproof.verify.triton.session import Session

HUGE_BUDGET_S = 0.5
_IMPORTS = PartialImports(off_the_clock)
_INSTALLED = ExitStack()  # for as long as the runner lives


def load(source: str, op: OpShape, spelled: str, timeout_s: float) -> Backend:
    return partial(serve, loaded(source, op, spelled), timeout_s)


def loaded(source: str, op: OpShape, spelled: str) -> TensorFunction:
    if lowering.RELEASE < lowering.OLDEST:
        raise InputError("Triton is older than 3.2; upgrade it")
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    _INSTALLED.enter_context(lowering.catching_launches())
    with simulated_cuda():
        return _IMPORTS.load(source, partial(TensorFunction, op=op, spelled=spelled))


def serve(
    function: TensorFunction, timeout_s: float, program: TritonCall, inputs: dict[str, Array]
) -> Mapping[str, object]:
    grown = GROWN_CALL.get()
    budget_s = HUGE_BUDGET_S if grown else timeout_s
    session = Session(budget_s, program.collisions, program.choice, grown, off_the_clock)
    try:
        made = function(partial(_checked, session, program), program.call, inputs)
    except (KernelFault, NameError, ImportError, AttributeError) as error:
        if lacking := _IMPORTS.blame(error):
            raise CannotCheck(lacking) from None
        if isinstance(error, KernelFault):
            raise _finding(error) from None
        raise
    finally:
        tuned = "; ".join(f"{name} with {words}" for name, words in session.chosen.items())
        remarks = [f"{name} was imported in part" for name in _IMPORTS.packages]
        REMARK.set("; ".join([TUNED + tuned] * bool(tuned) + remarks))
    if program.in_turn and program.choice >= session.choices:
        raise Declined(NO_MORE)
    return made


def _checked(session: Session, program: TritonCall, call: Function, tensors: list[Any]) -> Any:
    for tensor, (role, writable) in zip(tensors, program.roles, strict=True):
        if tensor is not None:
            session.heap.add_input(tensor, role, writable, session.huge)
    with session.active(), simulated_cuda(), FollowsMemory():
        made = call(*tensors)
    for tensor, (role, writable) in zip(tensors, program.roles, strict=True):
        if writable:
            session.heap.check_defined(tensor, role)
    for result in made if isinstance(made, tuple | list) else (made,):
        if isinstance(result, torch.Tensor):
            session.heap.check_defined(result, "the result")
    return made


def _finding(fault: KernelFault) -> Finding:
    """A generated file's name and lines differ from case to case, so its words are the site."""
    site = named(fault.line)
    if crash_site.is_generated(Path(fault.line.file)):
        words = crash_site.wording(linecache.getline(*fault.line))[:100]
        site = f"{crash_site.GENERATED}: {words}"
    made = Raised if "assertion" in fault.message else Finding
    return made(fault.kind, fault.message, site, fault.conflict)
