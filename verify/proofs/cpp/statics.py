"""A function's `static` variables that the first call sets.

The initializer runs with all that the call knows hidden from it. So what it makes cannot depend on
which call was the first, and every state may share it.
"""

from itertools import count
from typing import Any

from strideproof.verify.proofs.cpp.memory import Heap
from strideproof.verify.proofs.cpp.states import MemoryBlock, RunState
from strideproof.verify.proofs.cpp.syntax import UNSET, NoModel, Pointer


class Statics:
    def __init__(self, heap: Heap) -> None:
        self._heap, self._families = heap, count(-1, -1)
        self._done: set[Pointer] = set()
        self._hidden: dict[int, RunState] = {}  # by the family that its state has meanwhile

    def begin(self, state: RunState, guard: Pointer) -> int:
        """Whether the initializer must run."""
        if guard in self._done or not self._heap.is_sealed:  # a global's constructor has no input
            return int(guard not in self._done)
        hidden = RunState((), state.known, dict(state.registers), state.memory, (), state.family)
        state.family, state.token = next(self._families), object()  # so that it merges with none
        self._hidden[state.family] = hidden
        state.registers |= {
            name: UNSET for name, x in hidden.registers.items() if not self._is_place(x)
        }
        state.memory = {at: MemoryBlock(block.size, {}) for at, block in hidden.memory.items()}
        self._heap.unseal(state, str(guard.block).replace("_ZGV", "_Z", 1))
        return 1

    def end(self, state: RunState, guard: Pointer) -> None:
        if self._heap.is_sealed:
            self._reveal(state, self._hidden.pop(state.family))
        self._done.add(guard)

    def _reveal(self, state: RunState, hidden: RunState) -> None:
        known = {name: x for name, x in hidden.registers.items() if x is not UNSET}
        kept = (
            state.registers.get(name, UNSET) for name, x in known.items() if not self._is_place(x)
        )
        blocks = (state.memory.get(at) for at, block in hidden.memory.items() if block.cells)
        if any(x is not UNSET for x in kept) or any(not block or block.cells for block in blocks):
            raise NoModel("a static variable whose initializer changes another variable")
        made = {at: one for at, one in state.memory.items() if at not in hidden.memory}
        if any(type(at) is str and not one.cells for at, one in made.items()):
            raise NoModel("a static variable that is set from what the first call knows")
        self._heap.keep(made)
        state.registers |= known
        state.memory, state.family, state.token = hidden.memory, hidden.family, object()

    def _is_place(self, value: Any) -> bool:
        """Whether it points into the memory that is hidden."""
        return type(value) is Pointer and not self._heap.is_lasting(value.block)
