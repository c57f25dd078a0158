"""What the hosts of all SIMT kernels do: stage operands, and run each variant that applies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from strideproof.models.address import layout
from strideproof.models.address.indexing import Divide, packed_strides, peel
from strideproof.models.address.magic import by_magic
from strideproof.models.address.simt_elements import ItemAxis, can_fuse, fuse, narrowed
from strideproof.models.address.tiling import grid_cores
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, INTEGERS, SIGNED, Array, itemsize
from strideproof.models.ir.outcome import Declined, Run
from strideproof.models.ir.tensor import Shape
from strideproof.models.kernels import vector
from strideproof.models.kernels.protocol import Faults, Notes, Switch, attempt
from strideproof.models.machine import Buffer, Device, Lanes, Value
from strideproof.models.machine.launch import Step, grid_loop, grid_runs
from strideproof.models.machine.runs import pays

MAX_RANK = 8
# Up to this cost a case also gets the runs that only repeat another: see `run_variants`.
SMALL_CASE_ELEMS = 1 << 14
# SIMT has atomics for these; any other update is a compare-and-swap loop on the enclosing word.
_ATOMIC_DTYPES = ("int32", "uint32", "int64", "uint64", "float16", "bfloat16", "float32")


@dataclass(frozen=True, slots=True)
class SimtOperand:
    buffer: Buffer
    shape: Shape
    strides: Shape

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def span(self) -> int:
        return int(layout.span(self.shape, self.strides))

    @property
    def is_row_major(self) -> bool:
        axes = zip(self.shape, self.strides, packed_strides(self.shape), strict=True)
        return not self.size or all(n == 1 or step == packed for n, step, packed in axes)

    def stretched(self, shape: Shape) -> "SimtOperand":
        """Broadcast, which only changes strides. Extra leading axes of size 1 are dropped."""
        steps = [0 if n == 1 else step for n, step in zip(self.shape, self.strides, strict=True)]
        steps = [0] * len(shape) + steps
        return SimtOperand(self.buffer, shape, tuple(steps[len(steps) - len(shape) :]))


class SimtHost:
    """One variant's run of a one-node case."""

    def __init__(self, case: Case, faults: Faults, notes: Notes, wide: bool) -> None:
        self.case, self.node, self.machine = case, case.nodes[0], case.machine
        self.device = Device(case.machine)
        self.notes = notes
        self._faults, self._wide = faults, wide
        dtype, shape = case.types[self.node.out]
        self.dtype, self.shape = dtype, tuple(map(int, shape))

    def has(self, switch: Switch) -> bool:
        return switch.name in self._faults

    def note(self, line: str, *tags: str) -> None:
        self.notes.plan.append(line)
        self.notes.reached.update(tags)

    def offset_bits(self, chosen: int) -> int:
        """The host's choice, unless this run is the one that tries the 64-bit build."""
        bits = 64 if self._wide else chosen
        self.note(f"{bits}-bit offsets", f"{self.node.op}.bits:{bits}")
        return bits

    def launching(self, items: int, cores: int, threads: int) -> None:
        tags = [f"simt.cores:{'many' if cores > 1 else 'one'}"]
        tags.append(f"simt.steps:{'many' if items > cores * threads else 'one'}")
        self.note(f"launch: items {items}, cores {cores}, threads {threads}", *tags)

    def grid(self, items: int) -> Iterator[Step]:
        """The launch of a helper operator."""
        return grid_loop(items, *self._helper_launch(items))

    def _helper_launch(self, items: int) -> tuple[int, int]:
        threads = self.machine.scale_threads(512)
        return grid_cores(items, threads, self.machine.cores), threads

    def operand(self, position: int, name: str) -> SimtOperand:
        tensor = self.case.inputs[self.node.args[position]]
        shape, strides = tuple(map(int, tensor.shape)), tuple(map(int, tensor.strides))
        return SimtOperand(self.device.input(name, tensor), shape, strides)

    def copy(
        self, source: SimtOperand, name: str, dtype: str, saturate: bool = False
    ) -> SimtOperand:
        """A new, packed and writable tensor with these elements."""
        target = self.device.gm(name, dtype, source.size)
        packed, size = source.is_row_major, source.size
        whole = packed and pays(size, size)
        steps = grid_runs(size, size, *self._helper_launch(size)) if whole else self.grid(size)
        for lanes, item in steps:
            address = item if packed else layout.offset(peel(item, source.shape), source.strides)
            value = source.buffer.load(lanes, address)
            target.store(lanes, item, (vector.cast if saturate else convert)(value, dtype))
        self.device.barrier()
        return SimtOperand(target, source.shape, tuple(packed_strides(source.shape)))

    def staged(
        self, source: SimtOperand, dense: bool, dtype: str | None = None, saturate: bool = False
    ) -> SimtOperand:
        """The operand as a kernel needs it, copied only if it is not so already.

        Offsets are unsigned, so even a strided kernel cannot run backwards.
        """
        name, have = source.buffer.name, source.buffer.dtype
        if dtype not in (None, have):
            self.note(f"the host converts {name} from {have} to {dtype}", "simt.staging:convert")
        elif source.is_row_major:
            return replace(source, strides=tuple(packed_strides(source.shape)))
        elif not dense and min(source.strides) >= 0:
            return source
        else:
            self.note(f"the host copies {name} to a dense tensor", "simt.staging:copy")
        copied = self.copy(source, name, dtype or have, saturate)
        self.device.seal(copied.buffer)
        return copied

    def staged_index(self, source: SimtOperand, dense: bool) -> SimtOperand:
        """As int32 or int64. A uint64 beyond int64 saturates, and so stays out of range."""
        have = source.buffer.dtype
        dtype = "int32" if have == "int32" or itemsize(have) < 4 else "int64"
        return self.staged(source, dense, dtype, saturate=True)

    def load_index(self, index: Buffer, lanes: Lanes, address: Array | int) -> Array:
        return self.device.as_address(lanes, index.load(lanes, address))

    def note_update(self, op: str, dtype: str) -> None:
        if op != "mul" and dtype in _ATOMIC_DTYPES:
            self.note(f"atomic {op} in {dtype}", f"{self.node.op}.update:atomic")
        else:
            line = f"{op} in {dtype} by a compare-and-swap loop"
            self.note(line, f"{self.node.op}.update:compare_and_swap")

    def finish(self, y: Buffer) -> Array:
        """The result, narrowed first if the kernel worked in a wider dtype."""
        if y.dtype != self.dtype:
            self.note(f"the host narrows the result from {y.dtype} to {self.dtype}")
            self.device.barrier()
            y = self.copy(SimtOperand(y, (y.elems,), (1,)), "y", self.dtype).buffer
        return self.device.result(y, self.shape)


def convert(value: Value, dtype: str) -> Value:
    """Widen, or narrow again. Integers keep their low bits, as wrapping addition would."""
    if value.dtype == dtype:
        return value
    data = value.data
    if dtype in INTEGERS and itemsize(dtype) < data.itemsize:
        data = narrowed(data.astype(np.int64), 8 * itemsize(dtype), dtype in SIGNED)
    return Value(np.asarray(data).astype(DTYPES[dtype]), value.poison)


def magic(bits: int) -> Divide:
    return partial(by_magic, bits=bits)


def fuse_axes(
    axes: Sequence[ItemAxis], fusible: Sequence[bool], in_int32: bool = False
) -> tuple[list[ItemAxis], list[int]]:
    """Join neighbours that are both fusible and line up. Also gives each old axis's new place."""
    fused: list[ItemAxis] = []
    places = []
    for d, axis in enumerate(axes):
        if d and fusible[d - 1] and fusible[d] and can_fuse(fused[-1], axis):
            fused[-1] = fuse(fused[-1], axis, in_int32)
        else:
            fused.append(axis)
        places.append(len(fused) - 1)
    return fused, places


def axes_of(shape: Sequence[int], *strides: Sequence[int]) -> list[ItemAxis]:
    return [ItemAxis(size, tuple(steps)) for size, *steps in zip(shape, *strides, strict=True)]


def columns(axes: Sequence[ItemAxis]) -> list[Shape]:
    """The shape, then each tensor's strides: the inverse of `axes_of`."""
    return list(zip(*((axis.size, *axis.strides) for axis in axes), strict=True))


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    body: Callable[[SimtHost], Array]
    deterministic: bool = False


def single_node(op: str) -> Callable[[Case], bool]:
    return lambda case: (node := case.only_node) is not None and node.op == op


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise Declined(f"the rank is above {MAX_RANK}")


def run_variants(case: Case, faults: Faults, variants: Sequence[Variant]) -> list[Run]:
    """Run them all. The first is the one that the host would launch.

    No case small enough to fuzz makes a host choose 64-bit offsets, so a small case runs the
    first variant that has an offset width again in that build. It also runs each deterministic
    variant again under another order, which must not change a bit.
    """
    node = case.nodes[0]
    dtype, shape = case.types[node.out]

    def run(variant: Variant, on: Case, wide: bool = False) -> Run:
        def body(notes: Notes) -> dict[str, Array]:
            host = SimtHost(on, faults, notes, wide)
            notes.reached.add(f"{node.op}.variant:{variant.name}")
            if variant is variants[0] and not wide:
                host.note("the host's choice", f"{node.op}.chosen:{variant.name}")
            if variant.deterministic:
                host.note(f"deterministic; run under order {on.machine.order}", "deterministic:yes")
            return {node.out: variant.body(host)}

        return attempt(f"{node.op}/{variant.name}{'/64' * wide}", body)

    if 0 in shape:
        empty = {node.out: np.empty(shape, DTYPES[dtype])}
        return [Run(empty, node.op, ("the result is empty, so nothing is launched",))]
    runs = [run(variant, case) for variant in variants]
    if case.elements <= SMALL_CASE_ELEMS:
        narrow = f"{node.op}.bits:32"
        builds = [one for one, ran in zip(variants, runs, strict=True) if narrow in ran.reached]
        runs += [run(variant, case, wide=True) for variant in builds[:1]]
        repeats = [variant for variant in variants if variant.deterministic]
        if repeats:
            other = replace(case, machine=replace(case.machine, order=case.machine.order ^ 1))
            runs += [run(variant, other) for variant in repeats]
    return runs
