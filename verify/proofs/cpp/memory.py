"""Loads and stores. Memory holds whole values, and cuts or joins them only where the code does."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from strideproof.models.address.domain import wrap_signed
from strideproof.verify.proofs.cpp.integers import MachineIntegers, require_number
from strideproof.verify.proofs.cpp.program import Module
from strideproof.verify.proofs.cpp.states import MemoryBlock, RunState
from strideproof.verify.proofs.cpp.syntax import UNSET, NoModel, Pointer, Shape

MAX_ALLOCATION_BYTES = 1 << 20
_WIDEST = 16
Cells = list[tuple[int, int, Any]]  # offsets, widths and values


class PackedCells(tuple[tuple[int, int, Any], ...]):
    """Cells that were loaded as one integer, as the fields of a small struct are to pass it."""


def _flattened(offset: int, shape: Shape, value: Any) -> Iterator[tuple[int, int, Any]]:
    if type(value) is list:
        for (at, part), item in zip(shape.parts(), value, strict=True):
            yield from _flattened(offset + at, part, item)
    elif type(value) is PackedCells:
        yield from ((offset + at, width, item) for at, width, item in value)
    elif value is not UNSET and shape.size:
        if shape.size > _WIDEST:
            raise NoModel("vector arithmetic")
        yield offset, _width(shape), value


def _width(shape: Shape) -> int:
    return -(-shape.bits // 8) or shape.size


class Heap:
    """Globals can be written only until `is_sealed`, which is after their constructors."""

    def __init__(self, module: Module, integers: MachineIntegers) -> None:
        self._module, self._integers = module, integers
        self._blocks = count()
        self._sizes: dict[int | str, int] = {}
        self._lasting: dict[int | str, MemoryBlock] = {}
        self.is_sealed = False

    def seal(self, state: RunState) -> None:
        self._lasting |= state.memory
        state.memory, self.is_sealed = {}, True

    def unseal(self, state: RunState, name: str) -> None:
        """Let one state write to a global, until it is kept again."""
        shape, _ = self._module.initial_value(name)
        cells = self.allocation(state, Pointer(name, 0), 0).cells
        state.memory[name] = MemoryBlock(shape.size, dict(cells), state.token)

    def keep(self, blocks: dict[int | str, MemoryBlock]) -> None:
        self._lasting |= blocks

    def is_lasting(self, block: int | str) -> bool:
        return type(block) is str or block in self._lasting

    def allocate(self, state: RunState, size: int) -> Pointer:
        if not 0 <= size <= MAX_ALLOCATION_BYTES:
            raise NoModel(f"an allocation of over {MAX_ALLOCATION_BYTES:,} bytes")
        self._sizes[block := next(self._blocks)] = size
        self.renew(state, pointer := Pointer(block, 0))
        return pointer

    def renew(self, state: RunState, pointer: Pointer) -> None:
        state.memory[pointer.block] = MemoryBlock(self._sizes[pointer.block], {}, state.token)

    def release(self, state: RunState, pointer: Any) -> None:
        if type(pointer) is not int or pointer:
            self._writable(state, pointer, 0)
            del state.memory[pointer.block]

    def allocation(self, state: RunState, pointer: Any, width: int) -> MemoryBlock:
        if type(pointer) is not Pointer:
            raise NoModel("a use of a pointer that is null or was never set")
        block, offset = pointer
        found = state.memory.get(block) or self._lasting.get(block)
        if found is None and type(block) is str:
            shape, value = self._module.initial_value(block)
            cells = {at: (width, item) for at, width, item in _flattened(0, shape, value)}
            found = self._lasting[block] = MemoryBlock(shape.size, cells)
        if found is None:
            raise NoModel("a use of memory whose life has ended")
        if not 0 <= offset <= found.size - width:
            raise NoModel("an access outside its array or object")
        return found

    def _writable(self, state: RunState, pointer: Any, width: int) -> MemoryBlock:
        found = self.allocation(state, pointer, width)
        if pointer.block not in state.memory and self.is_sealed:
            raise NoModel("a change to a global or a static variable, which outlives the call")
        if found.owner is not state.token:
            found = MemoryBlock(found.size, dict(found.cells), state.token)
            state.memory[pointer.block] = found
        return found

    def _cut(self, state: RunState, cell: tuple[int, Any], start: int, stop: int) -> Any:
        width, value = cell
        if stop - start == width:
            return value
        shifted = self._integers.binary(state, "lshr", value, 8 * start, 8 * width)
        return self._integers.cast(state, "trunc", shifted, 8 * width, 8 * (stop - start))

    def read(self, state: RunState, pointer: Any, size: int) -> Cells:
        cells, first = self.allocation(state, pointer, size).cells, pointer.offset
        found = []
        for at in range(first - _WIDEST + 1, first + size):
            if at in cells and at + cells[at][0] > first:
                start, stop = max(at, first), min(at + cells[at][0], first + size)
                value = self._cut(state, cells[at], start - at, stop - at)
                found.append((start - first, stop - start, value))
        return found

    def write(self, state: RunState, pointer: Any, size: int, new: Cells) -> None:
        cells, first = self._writable(state, pointer, size).cells, pointer.offset
        last, kept, touched = first + size, {}, []
        for at in range(first - _WIDEST + 1, last):
            if at in cells and (end := at + cells[at][0]) > first:
                touched.append(at)
                for start, stop in ((at, first), (last, end)):
                    if start < stop:
                        kept[start] = (
                            stop - start,
                            self._cut(state, cells[at], start - at, stop - at),
                        )
        for at in touched:
            del cells[at]
        cells.update(kept | {first + at: (width, value) for at, width, value in new})

    def load(self, state: RunState, pointer: Any, shape: Shape) -> Any:
        width = _width(shape)
        cells = self.allocation(state, pointer, width).cells
        if not shape.bits and (parts := shape.parts()):
            return [self.load(state, Pointer(pointer[0], pointer[1] + at), s) for at, s in parts]
        if (cell := cells.get(pointer.offset)) and cell[0] == width:
            return cell[1]
        found = self.read(state, pointer, width)
        if sum(one[1] for one in found) == width and all(type(one[2]) is int for one in found):
            return self.number(state, PackedCells(found), 8 * width)
        return PackedCells(found) if found else UNSET

    def number(self, state: RunState, cells: Any, bits: int) -> Any:
        """A value as arithmetic needs it: of a `PackedCells` one, its low bits."""
        if type(cells) is not PackedCells:
            return cells
        total, end = 0, 0
        for at, width, value in cells:
            if at == end and 8 * at < bits:
                require_number(value)
                if 8 * (at + width) >= bits and not at:
                    return value
                total += self._integers.wrapped(state, value, 8 * width, False) * (1 << 8 * at)
                end += width
        if 8 * end < bits:
            return UNSET
        return wrap_signed(total, bits) if type(total) is int else total

    def store(self, state: RunState, pointer: Any, shape: Shape, value: Any) -> None:
        width = _width(shape)
        cells = self._writable(state, pointer, width).cells
        is_whole = value is not UNSET and type(value) not in (list, PackedCells)
        if is_whole and cells.get(pointer.offset, (0,))[0] == width:
            cells[pointer.offset] = width, value
        else:
            self.write(state, pointer, width, list(_flattened(0, shape, value)))
