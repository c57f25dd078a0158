"""The parts of libstdc++'s `std::set` and `std::map` that are not in its headers.

The tree is never rebalanced, which changes no order.
"""

from typing import Any

from strideproof.verify.proofs.cpp.memory import Heap
from strideproof.verify.proofs.cpp.states import RunState
from strideproof.verify.proofs.cpp.syntax import POINTER, NoModel, Pointer

# Offsets in a node. In the header they hold the root, the first node and the last.
_PARENT, _LEFT, _RIGHT = 8, 16, 24
_COLOUR, _HEADERS_COLOUR = 0, 0  # all other nodes are made black


class Tree:
    def __init__(self, heap: Heap, state: RunState) -> None:
        self._heap, self._state = heap, state

    def _at(self, node: Any, offset: int) -> Pointer:
        if type(node) is not Pointer:
            raise NoModel("a step past the end of a set or a map")
        return Pointer(node.block, node.offset + offset)

    def _get(self, node: Any, link: int) -> Any:
        return self._heap.load(self._state, self._at(node, link), POINTER)

    def _set(self, node: Any, link: int, target: Any) -> None:
        self._heap.store(self._state, self._at(node, link), POINTER, target)

    def _is_header(self, node: Any) -> bool:
        cells = self._heap.read(self._state, self._at(node, _COLOUR), 1)
        return bool(cells == [(0, 1, _HEADERS_COLOUR)])

    def insert(self, to_left: bool, node: Any, parent: Any, header: Any) -> None:
        for link, target in ((_COLOUR, 1), (_PARENT, parent), (_LEFT, 0), (_RIGHT, 0)):
            self._set(node, link, target)
        side = _LEFT if to_left else _RIGHT
        if parent == header:
            for link in (_PARENT, _LEFT, _RIGHT):
                self._set(header, link, node)
            return
        self._set(parent, side, node)
        if self._get(header, side) == parent:
            self._set(header, side, node)

    def neighbour(self, node: Any, forwards: bool) -> Any:
        ahead, behind = (_RIGHT, _LEFT) if forwards else (_LEFT, _RIGHT)
        if self._is_header(node):
            return self._get(0 if forwards else node, _RIGHT)
        if below := self._get(node, ahead):
            while further := self._get(below, behind):
                below = further
            return below
        while not self._is_header(parent := self._get(node, _PARENT)):
            if self._get(parent, behind) == node:
                break
            node = parent
        return parent
