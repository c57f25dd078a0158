"""Buffers with shadow state: checked loads, stores and atomics."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.fill import splitmix64
from strideproof.models.ir.outcome import Finding
from strideproof.models.machine import races
from strideproof.models.machine.lanes import Lanes, LazyThreads, keep, spread
from strideproof.models.machine.runs import Address, Runs, pays
from strideproof.models.machine.value import Value

Space = Literal["GM", "UB", "L1"]
ORIGIN_SHIFT = 48  # a poison code is (the allocation's number << 48) + the byte that was read
_MASKED_LANE = 1  # allocations count from 1, so this names none
ATOMICS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
_VALID = {width: np.dtype(f"u{width}").type(256**width - 1) for width in (1, 2, 4, 8)}


@dataclass(slots=True, eq=False)
class Allocation:
    """Bytes and their shadows. Copy `tile * cores + core` of a local buffer has `pitch_bytes`.

    `valid` has 0xFF for each element that holds a clean value, and is refined once a view has
    narrower ones. It is None for an input, which costs nothing beyond its data.
    `origins` appears with the first store of poison, and says per
    `width_bytes` which read that came from. `log` has the accesses since the last barrier, of
    which the first `synced` precede the last block barrier.
    """

    number: int
    name: str
    space: Space
    width_bytes: int
    pitch_bytes: int
    data: Array
    valid: Array | None
    cores: int = 1
    size_bytes: int = 0  # of one copy, without the rounding to blocks
    writable: bool = True
    all_valid: bool = False  # only once it is sealed
    origins: Array | None = None
    log: list[races.Access | races.RunAccess] = field(default_factory=list)
    synced: int = 0

    def locate(self, byte: int) -> str:
        if self.space == "GM":
            return f"{self.name}[{byte // self.width_bytes}]"
        copy, local = divmod(byte, self.pitch_bytes)
        core = copy % self.cores
        return f"{self.name}[{local // self.width_bytes}] in the {self.space} of core {core}"


@dataclass(slots=True, eq=False)  # never changed; freezing it would slow every tiny case
class Buffer:
    """A typed pointer into an allocation. Addresses count elements from the pointer.

    A step's `lanes`, `address`, `value` and `mask` broadcast together, and lanes whose mask is
    false do nothing. In UB and L1 an address is local, and each lane reaches its own core's copy.
    Legal addresses are `[-before, elems)`. Get buffers from a `Device`.
    """

    name: str
    dtype: str
    elems: int
    before: int
    start: int
    allocation: Allocation
    order: int
    enter: Callable[[Lanes], None]
    compute: Callable[[Array], Array] | None = None
    _data: Array = field(init=False)

    def __post_init__(self) -> None:
        home = self.allocation
        self._data = home.data.view(DTYPES[self.dtype])
        if home.valid is not None and home.valid.size < self._data.size:
            home.valid = home.valid.repeat(self._data.size // home.valid.size)

    @property
    def _valid(self) -> Array:
        """The shadow, with one item for each element."""
        valid = self.allocation.valid
        assert valid is not None
        if valid.size == self._data.size:
            return valid
        return valid.view(f"u{valid.size // self._data.size}")

    def _invalid(self, cells: Array | slice) -> Array:
        flags = self._valid[cells] if isinstance(cells, slice) else self._valid.take(cells)
        return np.asarray(flags != _VALID[flags.itemsize])

    def view(
        self, dtype: str, start_bytes: int = 0, elems: int | None = None, name: str | None = None
    ) -> "Buffer":
        """The same bytes from `start_bytes` on, as another dtype and perhaps cut short."""
        old, new = self._data.itemsize, DTYPES[dtype].itemsize
        name = name or self.name
        start, skew = divmod(self.start * old + start_bytes, new)
        room = (self.elems * old - start_bytes) // new
        if skew or start_bytes < 0 or room < (elems or 0):
            problem = f"a view from byte {start_bytes} is misaligned or leaves {self.name}"
            raise Finding("out_of_bounds", problem, name)
        if self.allocation.valid is None and dtype != self.dtype:
            raise ValueError("an input keeps its dtype")
        elems = room if elems is None else elems
        return replace(self, name=name, dtype=dtype, elems=elems, before=0, start=start)

    def load(self, lanes: Lanes, address: Address, mask: Array | None = None) -> Value:
        """Lanes that find nothing valid, and lanes that are masked off, get poison."""
        home = self.allocation
        if mask is None and self.compute is None and (runs := self._runs(lanes, address)):
            if home.valid is None or home.all_valid:
                return Value(runs.read(self._data))
            if runs.read(self._valid).min() == _VALID[self._valid.itemsize]:
                self._record_runs(races.LOAD, lanes, runs)
                return Value(runs.read(self._data))
        if isinstance(address, Runs):
            address = address.listed()
        if mask is not None and np.count_nonzero(mask) < mask.size:
            return self._load_masked(lanes, address, mask)
        cells = self._cells(lanes, address, "loads", mask)
        if self.compute is not None:
            return Value(self.compute(cells.reshape(-1)).reshape(cells.shape))
        data = np.asarray(self._data.take(cells))
        if home.valid is None or home.all_valid:
            return Value(data)
        self._record(races.LOAD, lanes, cells)
        invalid = self._invalid(cells)
        return Value(data, self._poison(cells, invalid) if np.count_nonzero(invalid) else None)

    def store(
        self,
        lanes: Lanes,
        address: Address,
        value: Value,
        mask: Array | None = None,
        *,
        collide: bool = False,
    ) -> None:
        """With `collide`, unordered stores may meet, and the drawn order picks the survivor."""
        kind = races.COLLIDING_STORE if collide else races.STORE
        simple = mask is None and value.poison is None and value.data.dtype == self._data.dtype
        simple = simple and self.allocation.writable and not (collide and self.order)
        if simple and (runs := self._runs(lanes, address)):
            *outer, count = runs.first.shape
            if value.data.shape == (*outer, count * runs.length):
                self._record_runs(kind, lanes, runs)
                runs.write(self._data, value.data)
                runs.fill(self._valid, _VALID[self._valid.itemsize])
                return
        cells, value = self._begin_write(kind, lanes, address, value, mask)
        self._data[cells] = value.data
        valid = self._valid
        valid[cells] = _VALID[valid.itemsize]
        self._keep_poison(cells, value.poison)

    def atomic(
        self,
        lanes: Lanes,
        address: Address,
        value: Value,
        op: str = "add",
        mask: Array | None = None,
    ) -> None:
        """One indivisible update a lane, in the drawn order, rounding to the dtype each time."""
        self._combine(op, *self._begin_write(races.ATOMIC, lanes, address, value, mask))

    def accumulate(self, lanes: Lanes, address: Array | int, value: Value) -> None:
        """Plain load, add and store, lane after lane: a loop of each thread, run in one step.

        Unlike with `atomic`, two threads that meet are a race.
        """
        self._combine("add", *self._begin_write(races.STORE, lanes, address, value, None))

    def _combine(self, op: str, cells: Array, value: Value) -> None:
        with np.errstate(all="ignore"):
            ATOMICS[op].at(self._data, cells, value.data)
        invalid = self._invalid(cells)
        if np.count_nonzero(invalid):
            self._keep_poison(cells, self._poison(cells, invalid))
        self._keep_poison(cells, value.poison)

    def spoil(self, lanes: Lanes, address: Array | int, mask: Array | None = None) -> None:
        """Write junk, as a burst does between its last element and the end of its block."""
        junk = Value(np.zeros((), DTYPES[self.dtype]))
        cells, _ = self._begin_write(races.STORE, lanes, address, junk, mask)
        if self.allocation.space != "GM" and self.allocation.origins is None:
            self._valid[cells] = 0  # a load blames the cell itself
        else:
            self._keep_poison(cells, self._code(cells))

    def discard(self) -> None:
        """Declare the whole allocation stale, on every core, as when a tile buffer is reused."""
        assert self.allocation.valid is not None
        self.allocation.valid[:] = 0
        self.allocation.all_valid = False
        self.allocation.origins = None

    def contents(self) -> tuple[Array, Array]:
        """For the host: a GM buffer's elements, and which of them are not valid."""
        window = slice(self.start, self.start + self.elems)
        return self._data[window], self._invalid(window)

    def origin(self, address: int) -> int:
        """The poison code stored at a GM address, or 0."""
        home = self.allocation
        byte = (self.start + address) * self._data.itemsize
        return 0 if home.origins is None else int(home.origins[byte // home.width_bytes])

    def _cells(self, lanes: Lanes, address: Array | int, verb: str, *peers: Array | None) -> Array:
        """Checked positions in the allocation, one for each lane of the step."""
        self.enter(lanes)
        cells = address = np.asarray(address, np.int64)
        if self.allocation.space != "GM":
            pitch = self.allocation.pitch_bytes // self._data.itemsize
            cells = np.asarray(address + (self._copies(lanes) * pitch + self.start))
        elif self.start:
            cells = np.asarray(address + self.start)
        for peer in (lanes.agent, *peers):
            if peer is not None and peer.ndim and peer.shape != cells.shape:
                cells = spread(cells, np.broadcast(cells, peer).shape)
        # Seen as unsigned, an address before the first is larger than any legal one.
        from_first = address + self.before if self.before else address
        outside = from_first.view(np.uint64) >= self.before + self.elems
        if cells.size and np.count_nonzero(outside):
            at = int(np.argmax(spread(outside, cells.shape)))
            raise Finding(
                "out_of_bounds",
                f"{lanes.describe(cells.shape, at)} {verb} "
                f"{self.name}[{spread(address, cells.shape).flat[at]}] in "
                f"{self.allocation.space}, outside [{-self.before}, {self.elems})",
                self.name,
            )
        return cells

    def _copies(self, lanes: Lanes) -> Array:
        core = np.asarray(lanes.core, np.int64)
        return core if lanes.tile is None else core + lanes.tile * self.allocation.cores

    def _runs(self, lanes: Lanes, address: Address) -> Runs | None:
        """The step's runs in the allocation, if it has runs and all are legal."""
        local = self.allocation.space != "GM"
        if not isinstance(address, Runs):
            burst = local and isinstance(address, np.ndarray) and address.ndim == 1
            if not burst or not pays(np.size(address), np.size(address) * lanes.agent.size):
                return None
            address = Runs.among(np.asarray(address))
        if not isinstance(address, Runs) or not address.first.size:
            return None
        first = address.first
        if first.min() < -self.before or first.max() > self.elems - address.length:
            return None
        if local or not isinstance(lanes, LazyThreads):
            if lanes.threaded or lanes.agent.shape[-1:] not in ((), (1,)):
                return None
            pitch = self.allocation.pitch_bytes // self._data.itemsize if local else 0
            first = first + (self._copies(lanes) * pitch + self.start)
        elif self.start:
            first = first + self.start
        self.enter(lanes)
        return Runs(first, address.length)

    def _record_runs(self, kind: int, lanes: Lanes, runs: Runs) -> None:
        if self.allocation.writable and self.allocation.space == "GM":
            self.allocation.log.append(races.RunAccess(kind, runs, self._data.itemsize, lanes))

    def _record(self, kind: int, lanes: Lanes, cells: Array) -> None:
        home, threaded = self.allocation, lanes.thread is not None
        if home.writable and (threaded or home.space == "GM"):
            compact = cells.astype(np.int32 if home.data.size < 2**31 else np.int64)
            width = self._data.itemsize
            home.log.append(races.Access(kind, compact, width, lanes.agent, threaded))

    def _load_masked(self, lanes: Lanes, address: Array | int, mask: Array) -> Value:
        mask = spread(mask, np.broadcast(mask, address, lanes.agent).shape)
        active = self.load(lanes.where(mask), keep(address, mask))
        data = np.zeros(mask.shape, active.data.dtype)
        poison = np.full(mask.shape, _MASKED_LANE, np.int64)
        data[mask] = active.data
        poison[mask] = 0 if active.poison is None else active.poison
        return Value(data, poison)

    def _begin_write(
        self, kind: int, lanes: Lanes, address: Address, value: Value, mask: Array | None
    ) -> tuple[Array, Value]:
        """Check and log a write. Gives its cells and values, in the order that they land."""
        if isinstance(address, Runs):
            address = address.listed()
        if value.data.dtype != DTYPES[self.dtype]:
            raise TypeError(f"{self.name} holds {self.dtype}, not {value.data.dtype}")
        if mask is not None and np.count_nonzero(mask) < mask.size:
            active = spread(mask, np.broadcast(mask, address, lanes.agent, value.data).shape)
            lanes, address = lanes.where(active), keep(address, active)
            value, mask = value.move(lambda part: keep(part, active)), None
        cells = self._cells(lanes, address, "stores", value.data, mask)
        if cells.size and not self.allocation.writable:
            where = self.allocation.locate(int(cells.flat[0]) * value.data.itemsize)
            problem = f"{lanes.describe(cells.shape, 0)} stores {where}, which is read-only"
            raise Finding("input_modified", problem, self.name)
        self._record(kind, lanes, cells)
        if kind == races.STORE:
            return cells, value
        shape = cells.shape
        turn = drawn_order(self.order, cells.size) if self.order else slice(None)
        return cells.reshape(-1)[turn], value.move(lambda part: spread(part, shape).ravel()[turn])

    def _code(self, cells: Array) -> Array:
        return np.asarray(cells * self._data.itemsize + (self.allocation.number << ORIGIN_SHIFT))

    def _poison(self, cells: Array, invalid: Array) -> Array:
        home, codes = self.allocation, self._code(cells)
        if home.origins is not None:
            earlier = home.origins.take(cells * self._data.itemsize // home.width_bytes)
            codes = np.where(earlier, earlier, codes)
        return np.where(invalid, codes, 0)

    def _keep_poison(self, cells: Array, poison: Array | None) -> None:
        if poison is None or not poison.any():
            return
        home, poison = self.allocation, spread(poison, cells.shape)
        spoiled = poison != 0
        if home.origins is None:
            home.origins = np.zeros(home.data.size // home.width_bytes, np.int64)
        self._valid[cells[spoiled]] = 0
        width = self._data.itemsize
        home.origins[cells[spoiled] * width // home.width_bytes] = poison[spoiled]


@lru_cache(maxsize=8)
def drawn_order(seed: int, count: int) -> Array:
    """The turn that each of `count` unordered things takes. Seed 0 is ascending."""
    turns = np.arange(count)
    if seed:
        turns = np.argsort(splitmix64(seed ^ seed >> 32, turns))
    turns.flags.writeable = False
    return turns
