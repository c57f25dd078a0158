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
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import REMARK, off_the_clock
from strideproof.verify.targets.function import Function, OpShape
from strideproof.verify.targets.runner import Backend
from strideproof.verify.targets.torch_function import TensorFunction
from strideproof.verify.targets.triton_target import NO_MORE, TritonCall
from strideproof.verify.triton import lowering
from strideproof.verify.triton.device import HUGE_ELEMS, FollowsMemory, simulated_cuda, sparse_zeros
from strideproof.verify.triton.growth import Growth
from strideproof.verify.triton.memory import KernelFault, named
from strideproof.verify.triton.session import Session

HUGE_BUDGET_S = 0.5
_INSTALLED = ExitStack()  # for as long as the runner lives


def load(source: str, op: OpShape, spelled: str, timeout_s: float) -> Backend:
    if lowering.RELEASE < lowering.OLDEST:
        raise InputError("Triton is older than 3.2; upgrade it")
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    _INSTALLED.enter_context(lowering.catching_launches())
    with simulated_cuda():
        return partial(serve, TensorFunction(source, op, spelled), timeout_s)


def serve(
    function: TensorFunction, timeout_s: float, program: TritonCall, inputs: dict[str, Array]
) -> Mapping[str, object]:
    session = Session(timeout_s, program.collisions, program.choice, slow=off_the_clock)
    try:
        made = function(partial(_checked, session, program), program.call, inputs)
    except KernelFault as fault:
        raise _finding(fault) from None
    finally:
        tuned = "; ".join(f"{name} with {words}" for name, words in session.chosen.items())
        REMARK.set(tuned and f"autotuned: {tuned}")
    if program.in_turn and program.choice >= session.choices:
        raise Declined(NO_MORE)
    return made


def _call(session: Session, program: TritonCall, call: Function, tensors: list[Any]) -> Any:
    for tensor, (role, writable) in zip(tensors, program.roles, strict=True):
        if tensor is not None:
            session.heap.add_input(tensor, role, writable)
    with session.active(), simulated_cuda(), FollowsMemory():
        return call(*tensors)


def _checked(session: Session, program: TritonCall, call: Function, tensors: list[Any]) -> Any:
    # First, while an operand that is written is as it was.
    dropped = [_check_huge(session.choice, program, one, call, tensors) for one in program.growths]
    made = _call(session, program, call, tensors)
    for tensor, (role, writable) in zip(tensors, program.roles, strict=True):
        if writable:
            session.heap.check_defined(tensor, role)
    for result in made if isinstance(made, tuple | list) else (made,):
        if isinstance(result, torch.Tensor):
            session.heap.check_defined(result, "the result")
    if dropped and all(dropped):
        raise CannotCheck(f"--huge: {dropped[0]}")
    return made


def _check_huge(
    choice: int, program: TritonCall, growth: Growth, call: Function, tensors: list[Any]
) -> str:
    """Why the call did not end, if it did not. Only a stray access or a grid counts as a fault:
    a wrapper may refuse such sizes in any other way."""
    session = Session(HUGE_BUDGET_S, choice=choice, huge=True, slow=off_the_clock)
    try:
        grown = [
            None if tensor is None else _grown(tensor, shape, shift)
            for tensor, shape, shift in zip(tensors, growth.shapes, growth.shifts, strict=True)
        ]
        _call(session, program, call, grown)
    except KernelFault as fault:
        if fault.kind != "out_of_bounds" and "the grid" not in fault.message:
            return f"a {fault.kind} at {named(fault.line)}"
        pairs = zip(program.roles, growth.shapes, strict=True)
        sizes = ", ".join(f"{role} {list(shape)}" for (role, _), shape in pairs if shape)
        raise KernelFault(fault.kind, f"{fault.message}; grown to {sizes}", fault.line) from None
    except Exception as error:
        return crash_site.wording(crash_site.first_line(error))[:100] or type(error).__name__
    return ""


def _grown(tensor: Any, shape: tuple[int, ...], shift: int) -> Any:
    if shape == tuple(tensor.shape):
        packed = tensor.clone(memory_format=torch.contiguous_format)
        return torch.where(packed >= 0, packed + shift, packed) if shift else packed
    like = torch.empty(shape, dtype=tensor.dtype, device="meta")
    return sparse_zeros(like) if like.numel() > HUGE_ELEMS else tensor.new_zeros(shape)


def _finding(fault: KernelFault) -> Finding:
    """A generated file's name and lines differ from case to case, so its words are the site."""
    site = named(fault.line)
    if crash_site.is_generated(Path(fault.line.file)):
        words = crash_site.wording(linecache.getline(*fault.line))[:100]
        site = f"{crash_site.GENERATED}: {words}"
    return (Raised if "assertion" in fault.message else Finding)(fault.kind, fault.message, site)
