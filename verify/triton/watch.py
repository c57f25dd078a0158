"""The decisions of a Triton kernel: those of a launch, and those made as it was compiled."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from strideproof.verify.decisions import FALSE, TRUE, DecisionLog, place_of
from strideproof.verify.triton.ir import IrKernel, IrOp, walk
from strideproof.verify.triton.values import Tile

_COMPARING = ("arith.cmpi", "arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui")
_DIVIDING = ("arith.divsi", "arith.remsi", "arith.divui", "arith.remui")
_BRANCHING = ("scf.if", "cf.cond_br")
_WATCHED = frozenset((*_COMPARING, *_DIVIDING, *_BRANCHING, "scf.for", "arith.andi"))
_ORDERS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


@lru_cache(maxsize=256)
def places(kernel: IrKernel) -> dict[IrOp, int]:
    """The ops that decide something. Their places are alike in each specialization."""
    found: dict[IrOp, int] = {}
    for body in kernel.functions.values():
        for op in (op for op in walk(body) if op.name in _WATCHED):
            kin = sum((one.line, one.name) == (op.line, op.name) for one in found)
            # Of Triton's own library, only `cdiv` works on sizes.
            if Path(op.line.file).parent.name != "language" or op.name in _DIVIDING:
                found[op] = place_of(kernel.name, op.line.number, op.name, kin)
    return found


def note(log: DecisionLog, place: int, op: IrOp, args: Sequence[Tile]) -> None:
    """Of many lanes, the greatest and the least are logged."""
    if op.name in _BRANCHING:
        log.add(place, TRUE * bool(args[0].data.any()) | FALSE * (not args[0].data.all()))
    elif args[0].data.dtype.kind != "i":
        return
    elif op.name == "scf.for":
        log.divided(place, int((args[1].data - args[0].data).max()), int(args[2].data.max()))
    else:
        left, right = (int(one.data.max()) for one in args)
        if op.name in _COMPARING:
            log.compared(place, left, right)
            if args[0].data.size > 1:
                log.compared(place + 1, int(args[0].data.min()), int(args[1].data.min()))
        elif op.name in _DIVIDING:
            log.divided(place, left, right)
        elif not right & (right + 1):
            log.divided(place, left, right + 1)


def note_constants(log: DecisionLog, place: int, method: object, *operands: object) -> None:
    """What the compiler works out from `constexpr` values never reaches the IR."""
    # Some releases' tuples raise ValueError for an attribute that they lack.
    left, right = (getattr(one, "__dict__", {}).get("value", one) for one in operands)
    name = method[0] if isinstance(method, tuple) else method
    if type(left) is int and type(right) is int:
        if name in _ORDERS:
            log.compared(place, left, right)
        elif name in ("__mod__", "__floordiv__"):
            log.divided(place, left, right)
