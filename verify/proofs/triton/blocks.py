"""The IR's ops that touch no memory and hold no region, as functions from a lane to its value."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from strideproof.models.address.domain import both
from strideproof.verify.proofs.triton import kinds, lanes
from strideproof.verify.proofs.triton.kinds import PYTHON
from strideproof.verify.proofs.triton.lanes import LaneValue, Viewpoint
from strideproof.verify.proofs.triton.run import WrapperPath
from strideproof.verify.triton import arithmetic
from strideproof.verify.triton.ir import IrOp, IrType
from strideproof.verify.triton.marking import MARK
from strideproof.verify.triton.memory import named
from strideproof.verify.triton.values import dtype_of

Lane = tuple[Hashable, ...]  # a name for the position on each axis
ANY_INDEX = "int16"  # stands for the dtype of an index while that is open
MOST_LANES = 1 << 20  # Triton compiles no larger block


class NeedsDtypes(Exception):
    """The kernel does something with an index's type that one lowering cannot stand for."""


class LazyBlock:
    """A value of the IR. `mark` is set if a mark made it."""

    def __init__(self, compute: Callable[[Viewpoint, Lane], LaneValue], mark: str = "") -> None:
        self._compute, self.mark = compute, mark

    @classmethod
    def uniform(cls, value: LaneValue) -> "LazyBlock":
        return cls(lambda *_: value)

    def at(self, view: Viewpoint, lane: Lane = ()) -> LaneValue:
        if (self, lane) not in view.values:
            view.values[self, lane] = self._compute(view, lane)
        return view.values[self, lane]


def kind_of(kind: IrType) -> str | None:
    """The IR's integers have no sign. None for a float or a pointer."""
    return (
        f"int{kind.element[1:]}" if kind.element[1:].isdigit() and kind.element[0] == "i" else None
    )


def loose(path: WrapperPath, kind: IrType, key: Hashable, what: str) -> LaneValue:
    """Any value of this type, the same for the same key."""
    name = kind_of(kind)
    if name is None:
        return LaneValue(None)
    value = path.once(("loose", key), lambda: path.any_value(what, kinds.range_of("int64")))
    return LaneValue(value > 0 if name == "int1" else value, {name: True}, is_loose=True)


def unfollowed(path: WrapperPath, kind: IrType, what: str) -> LazyBlock:
    block = LazyBlock(lambda _, lane: loose(path, kind, (block, lane), what))
    return block


def _moved(op: IrOp, lane: Lane) -> Lane | None:
    """The lane of the operand that this lane of the result holds, if the op only moves lanes."""
    name = op.name.removeprefix("tt.")
    if name == "splat":
        return ()
    if name == "expand_dims":
        return (*lane[: op.number("axis")], *lane[op.number("axis") + 1 :])
    if name == "broadcast":
        return tuple(
            None if n == 1 else at for n, at in zip(op.arg_types[0].shape, lane, strict=True)
        )
    if name == "trans":
        return tuple(lane[op.numbers("order").index(d)] for d in range(len(lane)))
    if name in ("reshape", "unsplat"):
        return tuple((op, lane, d) for d in range(len(op.arg_types[0].shape)))
    return None


class PureOps:
    """With `has_open_index`, the type `ANY_INDEX` stands for several."""

    def __init__(self, path: WrapperPath, has_open_index: bool) -> None:
        self._path, self._has_open_index = path, has_open_index

    def block(self, op: IrOp, args: Sequence[LazyBlock]) -> LazyBlock:
        is_mark = op.name == "tt.extern_elementwise" and op.text("symbol").startswith(MARK)
        mark = op.text("symbol").removeprefix(MARK) if is_mark else ""

        def compute(view: Viewpoint, lane: Lane) -> LaneValue:
            kind = op.types[0]
            if kind_of(kind) is None and not kind.element.startswith("!tt.ptr"):
                return LaneValue(None)
            if mark:
                found = self._marked(mark, args[0], view, lane, made)
            elif (source := _moved(op, lane)) is not None:
                return args[0].at(view, source)
            else:
                found = self._value(op, args, view, lane)
            what = f"the result of {op.name.partition('.')[2]} at {named(op.line)}"
            return found or loose(self._path, kind, (made, lane), what)

        made = LazyBlock(compute, mark)
        return made

    def _exactly(self, kind: str) -> str:
        if kind == ANY_INDEX and self._has_open_index:
            raise NeedsDtypes
        return kind

    def _position(self, at: Hashable, length: Any) -> Any:
        """Ranges of one length share their position on an axis. One of length 1 broadcasts."""
        path = self._path
        key = ("lane", at, path.lift(length))
        return path.once(key, lambda: path.below("lane", length, MOST_LANES - 1))

    def _marked(
        self, mark: str, source: LazyBlock, view: Viewpoint, lane: Lane, own: LazyBlock
    ) -> LaneValue | None:
        name, _, detail = mark.partition(":")
        if name == "python":
            return LaneValue(int(detail), {PYTHON: True})
        value = source.at(view, lane)
        if name == "range":
            return LaneValue(self._position(lane[0], value.value), {"int32": True}, value.exact)
        if name == "tensor" and PYTHON in value.kinds:
            path = self._path
            now = not detail or path.once(own, lambda: path.fresh("typed", (0, 1)) == 1)
            return value._replace(kinds=kinds.as_tensor(value.value, value.kinds, now))
        if name == "to":
            return None if value.is_loose else lanes.cast(value, self._exactly(detail))
        if name == "operand" and detail.startswith("u") and list(value.kinds) == [detail[1:]]:
            return None if value.is_loose else lanes.cast(value, detail)  # the IR had lost its sign
        return value

    def _value(
        self, op: IrOp, args: Sequence[LazyBlock], view: Viewpoint, lane: Lane
    ) -> LaneValue | None:
        name, kind = op.name.partition(".")[2], kind_of(op.types[0])
        if op.name == "arith.constant" and kind:
            number = arithmetic.constant(op).item()
            return LaneValue(number, {self._exactly(kind): True})
        if name == "make_range":
            start, end = op.number("start"), op.number("end")
            return LaneValue(start + self._position(lane[0], end - start), {"int32": True})
        if name not in _FOLLOWED or any(t.element[0] not in "i!" for t in op.arg_types):
            return None
        pairs = zip(args, op.arg_types, strict=True)
        values = [one.at(view, lane if its.shape else ()) for one, its in pairs]
        if any(one.value is None for one in values):
            return None
        if name == "select":
            return self._selected(view, *values)
        if name == "addptr":
            return advanced(values[0], values[1], dtype_of(op.types[0].pointee).itemsize)
        if name == "bitcast":
            return values[0]
        if name == "cmpi":
            return lanes.compared(op.number("predicate"), *values)
        if kind == "int1":
            return lanes.logical(name, *values) if len(values) == 2 else None
        if name in _RESIZES:
            return self._resized(name, str(kind), values[0], args[0].mark.startswith("operand"))
        if name in ("addi", "subi", "muli", "shli") and any(one.is_loose for one in values):
            return None
        return lanes.ARITHMETIC[name](view, *values) if name in lanes.ARITHMETIC else None

    def _selected(self, view: Viewpoint, test: LaneValue, a: LaneValue, b: LaneValue) -> LaneValue:
        made, types = lanes.chosen(view, test, a, b), kinds.promoted(a.kinds, b.kinds)
        if isinstance(made.value, tuple) or list(types) == ["int1"]:
            return made
        exact = both(made.exact, kinds.fits(+made.value, types, up_to_bits=32))
        return LaneValue(+made.value, kinds.as_tensor(made.value, types), exact)

    def _resized(self, name: str, kind: str, value: LaneValue, promotes: bool) -> LaneValue | None:
        """A promotion keeps the value, and the op that needs it works the type out."""
        if promotes:
            return value
        if name == "trunci":
            return None if value.is_loose else lanes.cast(value, self._exactly(kind))
        return value._replace(value=+value.value, kinds=kinds.promoted(value.kinds, {kind: True}))


def advanced(pointer: LaneValue, count: LaneValue, item_bytes: int) -> LaneValue:
    step = +count.value * item_bytes
    moved = tuple(one._replace(offset_bytes=one.offset_bytes + step) for one in pointer.value)
    return LaneValue(moved, exact=both(pointer.exact, count.exact))


_RESIZES = ("extsi", "extui", "trunci")
_FOLLOWED = {*lanes.ARITHMETIC, *_RESIZES, "select", "addptr", "bitcast", "cmpi", "ori", "xori"}
