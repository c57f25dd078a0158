"""One call of a wrapper: its memory, its launches, and the configurations chosen for it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from time import process_time
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck, Declined
from strideproof.verify.huge.grown_call import GrownCall
from strideproof.verify.triton.access import Grid
from strideproof.verify.triton.executor import Execution
from strideproof.verify.triton.ir import ENTRY, IrKernel, IrType, SourceLine
from strideproof.verify.triton.memory import CallMemory, KernelFault, named
from strideproof.verify.triton.transfers import Transfers
from strideproof.verify.triton.values import Tile, dtype_of

GRID_LIMITS = (2**31 - 1, 65535, 65535)  # CUDA's
_MOST_PROGRAMS = 1024  # with huge tensors, a launch of more runs only at its edges
_ACTIVE: list["Session"] = []
_NOTES: list[list["LaunchNote"]] = []


class LaunchNote(NamedTuple):
    """`values` has each integer argument, and the shape and the strides of each tensor."""

    kernel: str
    line: SourceLine
    grid: Grid
    values: dict[str, Any]


@contextmanager
def noting_launches() -> Iterator[list[LaunchNote]]:
    _NOTES.append([])
    try:
        yield _NOTES[-1]
    finally:
        _NOTES.pop()


@dataclass
class Session:
    """Each autotuner takes its configuration number `choice`, counting round, and `chosen` says
    which that was. `choices` is the most that one had. `slow` surrounds lowering and launches.

    In a `grown` call no maps are kept, so races and undefined values go unseen.
    """

    budget_s: float = 60.0
    collisions: bool = False
    choice: int = 0
    grown: GrownCall | None = None
    slow: Callable[[], AbstractContextManager[Any]] = nullcontext
    heap: CallMemory = field(default_factory=CallMemory)
    choices: int = 1
    chosen: dict[str, str] = field(default_factory=dict)
    _stopped: KernelFault | Declined | None = None

    @property
    def huge(self) -> bool:
        return self.grown is not None

    @contextmanager
    def active(self) -> Iterator[None]:
        """What stopped a launch is raised again at the end, in case the wrapper caught it."""
        _ACTIVE.append(self)
        try:
            yield
        except Exception:
            if self._stopped is None:
                raise
        finally:
            _ACTIVE.pop()
        if self._stopped is not None:
            raise self._stopped

    @contextmanager
    def checking(self) -> Iterator[None]:
        import torch

        try:
            with self.slow(), torch._C.DisableTorchFunction():
                yield
        except (KernelFault, Declined) as stop:
            self._stopped = self._stopped or stop
            raise

    def launch(self, kernel: IrKernel, grid: Grid, args: Sequence[tuple[str, Any]]) -> None:
        """`args` has the name and the value of each parameter of the IR."""
        with self.checking():
            if self.huge and grid[0] > GRID_LIMITS[0]:  # so many rows, and not so many elements
                raise CannotCheck("the grown call has over 2^31 programs")
            if any(not 0 <= size <= most for size, most in zip(grid, GRID_LIMITS, strict=True)):
                line = caller()
                message = f"the grid {grid} of {kernel.name} is outside the limits {GRID_LIMITS}"
                raise KernelFault("crash", f"{named(line)}: {message}", line)
            for notes in _NOTES:
                values = {k: (v.shape, v.stride()) if hasattr(v, "stride") else v for k, v in args}
                notes.append(LaunchNote(kernel.name, caller(), grid, values))
            types = kernel.body[ENTRY].types
            if len(types) != len(args):
                raise CannotCheck("a kernel has an argument of an unknown kind")
            transfers = Transfers(self.heap, grid, self.collisions, self.grown)
            if self.huge and prod(grid) > _MOST_PROGRAMS:
                transfers.skip()
            started = process_time()
            execution = Execution(kernel, grid, self.heap, transfers, started + self.budget_s)
            try:
                tiles = [self._argument(kind, *arg) for kind, arg in zip(types, args, strict=True)]
                execution.run(tiles, _edges(grid) if transfers.partial else None)
            except (KernelFault, Declined):
                raise
            except Exception as error:  # ours, and so no fault of the kernel's
                raise CannotCheck(f"the Triton executor raised {type(error).__name__}") from error
            self.budget_s -= process_time() - started

    def _argument(self, kind: IrType, name: str, value: Any) -> Tile:
        dtype = dtype_of(kind.element)
        if kind.element.startswith("!tt.ptr"):
            if hasattr(value, "storage_offset"):
                pointer, one = self.heap.pointer(value), self.heap.allocation(value)
                one.name = one.name if one.is_input else name
                return Tile(np.array([pointer]))
            return Tile(self._at_address(name, value))
        if dtype.kind == "i":
            return Tile(
                np.array([int(value) % 256**dtype.itemsize], f"u{dtype.itemsize}").view(dtype)
            )
        return Tile(np.array([value]).astype(dtype))

    def _at_address(self, name: str, value: Any) -> Array:
        """Anything with a `data_ptr` may stand for a tensor."""
        for held in getattr(value, "__dict__", {}).values():  # as in `triton.reinterpret`'s
            if hasattr(held, "storage_offset"):
                self.heap.allocation(held)
        address = np.array([value.data_ptr() if hasattr(value, "data_ptr") else value or 0])
        pointer = self.heap.pointers(address)
        for one in self.heap.allocations:
            one.name = one.name or name
        return pointer


def current() -> Session:
    """Outside a call, as while a module is imported, each launch has a session of its own."""
    return _ACTIVE[-1] if _ACTIVE else Session()


def caller(*others: str) -> SourceLine:
    """The innermost line that is a wrapper's: not ours, Triton's, PyTorch's or a launcher's,
    and in no file whose path begins with one of `others`."""
    homes = [Path(str(sys.modules[name].__file__)).parent for name in ("torch", "triton")]
    skipped = (*(f"{home}/" for home in (*homes, Path(__file__).parent)), "<", *others)
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        launcher = code.co_name == "run" and "grid" in frame.f_locals.get("kwargs", ())
        if not (code.co_filename.startswith(skipped) or launcher):
            return SourceLine(code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return SourceLine("", 0)


def _edges(grid: Grid) -> Array:
    """The programs at both ends and in the middle of each axis."""
    axes = [np.unique(np.clip([0, 1, n // 2, n - 2, n - 1], 0, n - 1)) for n in grid]
    return np.sort(np.ravel_multi_index(np.ix_(*axes), grid, order="F"), axis=None)
