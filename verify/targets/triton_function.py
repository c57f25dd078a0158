"""`triton:FILE.py:FUNC` in its runner: the function on tensors, and its launches checked."""

import linecache
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck, Declined, Finding, Raised
from strideproof.verify.process.allowance import Allowance
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import REMARK, off_the_clock
from strideproof.verify.targets.conditions import GROWN
from strideproof.verify.targets.function import Function, OpShape
from strideproof.verify.targets.runner import Backend
from strideproof.verify.targets.torch_function import TensorFunction
from strideproof.verify.targets.triton_target import NO_MORE, TUNED, TritonCall
from strideproof.verify.triton import lowering
from strideproof.verify.triton.device import HUGE_ELEMS, FollowsMemory, simulated_cuda, sparse_zeros
from strideproof.verify.triton.growth import Growth
from strideproof.verify.triton.importing import PartialImports
from strideproof.verify.triton.memory import KernelFault, named
from strideproof.verify.triton.session import Session

HUGE_BUDGET_S = 0.5
_HUGE_CALL_S = 3.0  # with the wrapper's own work, and lowering
_SPARE_TIME = Allowance(0.1, 0.5)
_IMPORTS = PartialImports(off_the_clock)
_INSTALLED = ExitStack()  # for as long as the runner lives


def load(source: str, op: OpShape, spelled: str, timeout_s: float) -> Backend:
    if lowering.RELEASE < lowering.OLDEST:
        raise InputError("Triton is older than 3.2; upgrade it")
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    _INSTALLED.enter_context(lowering.catching_launches())
    with simulated_cuda():
        function = _IMPORTS.load(source, partial(TensorFunction, op=op, spelled=spelled))
    return partial(serve, function, timeout_s)


def serve(
    function: TensorFunction, timeout_s: float, program: TritonCall, inputs: dict[str, Array]
) -> Mapping[str, object]:
    session = Session(timeout_s, program.collisions, program.choice, slow=off_the_clock)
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


def _call(session: Session, program: TritonCall, call: Function, tensors: list[Any]) -> Any:
    for tensor, (role, writable) in zip(tensors, program.roles, strict=True):
        if tensor is not None:
            session.heap.add_input(tensor, role, writable)
    with session.active(), simulated_cuda(), FollowsMemory():
        return call(*tensors)


def _checked(session: Session, program: TritonCall, call: Function, tensors: list[Any]) -> Any:
    dropped, huge_fault = list[str](), None
    if program.growths and (program.growing != "spare" or _SPARE_TIME.left):
        with _SPARE_TIME.spent():
            try:  # first, while an operand that is written is as it was
                grow = partial(_check_huge, session.choice, program, call, tensors)
                dropped = list(map(grow, program.growths))
            except KernelFault as fault:
                huge_fault = fault
    made = _call(session, program, call, tensors)
    for tensor, (role, writable) in zip(tensors, program.roles, strict=True):
        if writable:
            session.heap.check_defined(tensor, role)
    for result in made if isinstance(made, tuple | list) else (made,):
        if isinstance(result, torch.Tensor):
            session.heap.check_defined(result, "the result")
    if huge_fault:
        raise huge_fault
    if program.growing in ("asked", "recorded") and dropped and all(dropped):
        raise CannotCheck(f"--huge: {dropped[0]}")
    return made


def _check_huge(
    choice: int, program: TritonCall, call: Function, tensors: list[Any], growth: Growth
) -> str:
    """Why the call did not end, if it did not. Only a stray access or a grid counts as a fault:
    a wrapper may refuse such sizes in any other way. Unasked, a grid need not hold
    a row of billions."""
    session = Session(HUGE_BUDGET_S, choice=choice, huge=True, slow=off_the_clock)
    try:
        grown = [
            None if tensor is None else _grown(tensor, shape, shift)
            for tensor, shape, shift in zip(tensors, growth.shapes, growth.shifts, strict=True)
        ]
        with off_the_clock(), _interrupted_after(_HUGE_CALL_S):
            _call(session, program, call, grown)
    except KernelFault as fault:
        grids = program.growing != "spare" or growth.of_an_index
        if fault.kind != "out_of_bounds" and not (grids and "the grid" in fault.message):
            return f"a {fault.kind} at {named(fault.line)}"
        pairs = zip(program.roles, growth.shapes, strict=True)
        sizes = ", ".join(f"{role} {list(shape)}" for (role, _), shape in pairs if shape)
        raise KernelFault(fault.kind, f"{fault.message}{GROWN}{sizes}", fault.line) from None
    except Exception as error:
        return crash_site.wording(crash_site.first_line(error))[:100] or type(error).__name__
    return ""


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    """Of processor time. A right wrapper may loop in Python over a size that has grown."""

    def stop(*_: object) -> None:
        raise CannotCheck("the wrapper takes too long on huge tensors")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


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
