"""One run of one kernel: its allocations, its barriers, and the collection of its results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod

import numpy as np

from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import Conflict, Declined, Finding
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.models.machine.lanes import Lanes
from strideproof.models.machine.memory import ORIGIN_SHIFT, Allocation, Buffer, Space
from strideproof.models.machine.races import find_race
from strideproof.models.machine.value import Value

BLOCK_BYTES = 32
L1_BYTES = 524288
# A filled input above this is never built: each load computes the elements that it asks for.
_LAZY_FILL_ELEMS = 1 << 26
_NO_BYTES = np.zeros(0, np.uint8)

# Once a block this large was freed, glibc reuses smaller ones. Else each run's buffers come as
# fresh pages, whose faults cost more than all the checks. No page of this one is touched.
np.empty(30 << 20, np.uint8)


def block_bytes(count_bytes: int) -> int:
    """Rounded up to whole blocks."""
    return -(-count_bytes // BLOCK_BYTES) * BLOCK_BYTES


class _Timeline:
    """The allocations and the barriers between their accesses.

    It is apart from `Device` so that buffers hold no cycle, and large ones are freed at once.
    """

    def __init__(self) -> None:
        self.allocations: list[Allocation] = []
        self.threaded = False

    def enter(self, lanes: Lanes) -> None:
        """A core waits for its block to end, and a block for its launch."""
        if self.threaded != lanes.threaded:
            self.sync_threads()
            self.threaded = not self.threaded

    def sync_threads(self) -> None:
        for home in self.allocations:
            if len(home.log) > home.synced:
                if self.threaded:
                    _check(home, home.synced, between_cores=False)
                if home.space != "GM":
                    home.log.clear()
                home.synced = len(home.log)

    def barrier(self) -> None:
        for home in self.allocations:
            if home.log:
                if self.threaded:
                    _check(home, home.synced, between_cores=False)
                if home.synced or not self.threaded:
                    _check(home, 0, between_cores=True)
                home.log.clear()
                home.synced = 0


def _check(home: Allocation, first: int, between_cores: bool) -> None:
    race = find_race(home.log[first:], home.data.size, between_cores)
    if race is not None:
        place = home.locate(race.byte)
        problem = f"{place}: {race.description}, with no barrier between them"
        raise Finding("race", problem, home.name, Conflict(place, *race.sides, "barrier"))


class Device:
    """Buffer names become the sites of findings, so they hold no sizes."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._timeline = _Timeline()
        self._free_bytes: dict[Space, int] = {"UB": machine.ub_bytes, "L1": L1_BYTES}

    def input(self, name: str, tensor: Tensor) -> Buffer:
        """Read-only GM. Address 0 is the view's first element, at `tensor.offset`."""
        source, dtype, compute = tensor.source, tensor.dtype, None
        if isinstance(source, Fill) and tensor.storage_elems > _LAZY_FILL_ELEMS:
            data, compute = _NO_BYTES, lambda cells: source.at(cells, dtype)
        else:
            data = tensor.storage()
        home = Allocation(0, name, "GM", itemsize(dtype), 0, data, None, writable=False)
        start, elems = int(tensor.offset), tensor.storage_elems - tensor.offset
        return Buffer(name, dtype, elems, start, start, home, 0, self._timeline.enter, compute)

    def gm(self, name: str, dtype: str, elems: int, cleared: bool = True) -> Buffer:
        """An output or a workspace, with nothing written.

        It is `cleared` so that runs repeat exactly. An output that no one loads need not be.
        """
        return self._allocate("GM", name, dtype, int(elems), 1, 1, cleared)

    def ub(
        self, name: str, dtype: str, elems: int, cores: int | None = None, tiles: int = 1
    ) -> Buffer:
        """A buffer in the UB of each of the first `cores` cores, rounded up to whole blocks.

        Raises `Declined` if it does not fit beside the others. With `tiles`, a core runs that
        many turns of its tile loop in one step, each on a copy of its own, and pays for one.
        """
        return self._local("UB", name, dtype, elems, cores, tiles)

    def l1(
        self, name: str, dtype: str, elems: int, cores: int | None = None, tiles: int = 1
    ) -> Buffer:
        """Like `ub`, in L1."""
        return self._local("L1", name, dtype, elems, cores, tiles)

    @property
    def free_ub_bytes(self) -> int:
        return self._free_bytes["UB"] // BLOCK_BYTES * BLOCK_BYTES

    def reserve(self, count_bytes: int, space: Space = "UB") -> None:
        """Set local memory aside, as for the SIMT data cache."""
        if count_bytes > self._free_bytes[space]:
            raise Declined(f"the buffers do not fit in {space}")
        self._free_bytes[space] -= count_bytes

    @contextmanager
    def stage(self) -> Iterator[None]:
        """A phase that ends in a barrier and gives back the UB and L1 that it took."""
        free_bytes = dict(self._free_bytes)
        yield
        self.barrier()
        self._free_bytes = free_bytes

    def sync_threads(self) -> None:
        """A barrier within each core's block. Raises a race among the threads since the last."""
        self._timeline.sync_threads()

    def barrier(self) -> None:
        """A barrier over all cores. Raises a race among the accesses since the last."""
        self._timeline.barrier()

    def seal(self, buffer: Buffer) -> None:
        """A barrier, after which the buffer is read-only and its loads need no logging."""
        self.barrier()
        home = buffer.allocation
        home.writable = False
        if home.space == "GM" and home.valid is not None:
            home.all_valid = bool(
                home.valid[: home.size_bytes * home.valid.size // max(home.data.size, 1)].all()
            )

    def as_address(self, lanes: Lanes, value: Value, mask: Array | None = None) -> Array:
        """Loaded integers as int64, to address or to branch with. Poison in them is a finding."""
        if value.poison is not None:
            poison = value.poison if mask is None else np.where(mask, value.poison, 0)
            if poison.any():
                at = int(np.argmax(poison != 0))
                who = lanes.describe(poison.shape, at)
                raise self._uninitialized(int(poison.flat[at]), f"an address on {who}")
        return value.data.astype(np.int64, copy=False)

    def result(
        self, buffer: Buffer, shape: Sequence[int], strides: Sequence[int] | None = None
    ) -> Array:
        """An output, after a last barrier. Each element must hold a clean, written value."""
        self.barrier()
        data, invalid = buffer.contents()
        if strides is None or 0 in shape:
            data, invalid = data[: prod(shape)], invalid[: prod(shape)]
            addresses = None
        else:
            layout = Tensor("bool", tuple(shape), tuple(strides), 0, invalid)
            addresses = layout.positions().reshape(-1)
            data, invalid = data[addresses], invalid[addresses]
        if invalid.any():
            at = int(np.argmax(invalid))
            address = at if addresses is None else int(addresses[at])
            where = f"{buffer.name}[{address}]"
            if code := buffer.origin(address):
                raise self._uninitialized(code, where)
            count = f"{np.count_nonzero(invalid)} of {invalid.size} elements"
            raise Finding("unwritten", f"no core wrote {where} ({count})", buffer.name)
        return data.reshape(shape)

    def _uninitialized(self, code: int, sink: str) -> Finding:
        number, byte = divmod(code, 1 << ORIGIN_SHIFT)
        if not number:
            return Finding("uninitialized", f"a masked-off lane reaches {sink}", "masked lane")
        home = self._timeline.allocations[number - 1]
        problem = f"{home.locate(byte)} is padding, stale or never written, and reaches {sink}"
        return Finding("uninitialized", problem, home.name)

    def _local(
        self, space: Space, name: str, dtype: str, elems: int, cores: int | None, tiles: int
    ) -> Buffer:
        size_bytes = block_bytes(elems * itemsize(dtype))
        self.reserve(size_bytes, space)
        cores = self.machine.cores if cores is None else cores
        return self._allocate(space, name, dtype, size_bytes // itemsize(dtype), cores, tiles)

    def _allocate(
        self,
        space: Space,
        name: str,
        dtype: str,
        elems: int,
        cores: int,
        tiles: int,
        cleared: bool = True,
    ) -> Buffer:
        timeline, width = self._timeline, itemsize(dtype)
        pitch_bytes = block_bytes(elems * width)
        data = (np.zeros if cleared else np.empty)(pitch_bytes * cores * tiles, np.uint8)
        valid = np.zeros(data.size // width, np.uint8)
        number = len(timeline.allocations) + 1
        home = Allocation(
            number, name, space, width, pitch_bytes, data, valid, cores, elems * width
        )
        timeline.allocations.append(home)
        return Buffer(name, dtype, elems, 0, 0, home, self.machine.order, timeline.enter)
