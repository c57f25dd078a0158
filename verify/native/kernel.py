"""A user's kernel, and one checked launch of it."""

import ctypes
import re
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Literal, get_args

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.outcome import CannotCheck, Finding
from strideproof.verify.decisions import LOG
from strideproof.verify.huge.grown_call import GROWN_CALL, LAUNCHED
from strideproof.verify.native import abi, coverage, grown_launch, program, sources
from strideproof.verify.native.arguments import Arguments
from strideproof.verify.native.arrays import WorkspaceArgument
from strideproof.verify.native.chips import DEFAULT_CHIP, Chip, chip_named
from strideproof.verify.native.plan import DEVICE, Plan
from strideproof.verify.native.program import KernelSource, LoadedKernel
from strideproof.verify.native.report import Reporter
from strideproof.verify.native.sources import PathLike
from strideproof.verify.native.tiling import HostTiling
from strideproof.verify.native.trace import TRACE
from strideproof.verify.targets.call_context import CALL

Collisions = Literal["auto", "none", "rivals", "any"]
IGNORABLE = ("race", "uninitialized", "unwritten", "sync", "misaligned")
BASE_TIMEOUT_S = 2.0
TIMEOUT_S_PER_ELEM = 5e-6
HUGE_TIMEOUT_S = 120.0
_NO_PLAN = Plan(b"", cores=1)
_ONE_LAUNCH = threading.Lock()


class Kernel:
    """An Ascend C source file, built for the CPU. The build is cached by content.

    Relative paths are looked for beside the calling file, and then in the current folder.
    `entry` may carry a namespace and template arguments; it defaults to the file's stem.
    A value of `defines` is text, a number or a NumPy dtype. `tiling` supplies the structs that the
    host code defines by macro, and `prelude` headers are read before the source. `per_key` makes
    one build for each tiling key, as a source that tests TILING_KEY_VAR in `#if` gets anyway.
    `chip` chooses sizes and rules, and `auto_sync` is the vendor compiler's option of that name.
    """

    def __init__(
        self,
        source: PathLike,
        entry: str | None = None,
        defines: Mapping[str, object] | None = None,
        *,
        includes: PathLike | Iterable[PathLike] = (),
        prelude: PathLike | Iterable[PathLike] = (),
        tiling: HostTiling | None = None,
        flags: Sequence[str] = (),
        per_key: bool = False,
        chip: str = DEFAULT_CHIP,
        auto_sync: bool = True,
    ) -> None:
        folder = sources.callers_folder()
        path = sources.locate(source, folder)
        if not path.is_file():
            raise InputError(f"{path} is not a file; name a C++ source")
        entry = entry or path.stem
        if not re.fullmatch(r"[\w:]+(<[\w\s:,<>+-]*>)?", entry):
            raise InputError(f"entry {entry!r} is not a function's name; give one like gather<0>")
        described = KernelSource(
            path,
            entry,
            tuple(sources.macros(defines or {}).items()),
            tuple(sources.locate(one, folder) for one in sources.listed(includes)),
            tuple(sources.locate(one, folder) for one in sources.listed(prelude)),
            tiling.structs if tiling else "",
            (*flags, coverage.COMPARING),
            chip_named(chip),
            bool(auto_sync),
        )
        self._adopt(described, per_key or program.selects_key_when_built(path))

    @classmethod
    def of(cls, source: KernelSource) -> "Kernel":
        """The one build of a source that is described whole."""
        kernel = cls.__new__(cls)
        kernel._adopt(source, per_key=False)
        return kernel

    def _adopt(self, source: KernelSource, per_key: bool) -> None:
        self._source, self._per_key = source, per_key
        self._options = _chip_options(source)
        self._programs: dict[int | None, LoadedKernel] = {}
        if not per_key:
            self._program(0)

    def __getstate__(self) -> dict[str, object]:
        """Another process loads the builds from the cache."""
        return {**vars(self), "_programs": {}}

    def launch(
        self,
        *arguments: object,
        cores: int | None = None,
        key: int | None = None,
        ub_bytes: int | None = None,
        collisions: Collisions = "auto",
        ignore: Collection[str] = (),
        timeout_s: float | None = None,
        strict: bool = False,
    ) -> None:
        """Run the entry on every core, and raise `Finding` for the first thing that goes wrong.

        An array, bytes, a list of arrays or a workspace becomes one GM_ADDR. Strided arrays are
        made dense unless wrapped in `view`. A final `Plan` brings `cores`, `key` and `ub_bytes`.
        `collisions` says which unordered plain stores of different values may meet in an output.
        `ignore` names kinds of finding to pass over. `timeout_s` is in CPU time.
        `strict` adds the documented rules that a device or its compiler may forgive.
        """
        last = arguments[-1] if arguments else None
        plan = last if isinstance(last, Plan) else _NO_PLAN
        if cores is not None or key is not None or ub_bytes is not None:
            plan = Plan(
                plan.data,
                plan.cores if cores is None else cores,
                plan.key if key is None else key,
                plan.workspace_bytes,
                plan.ub_bytes if ub_bytes is None else ub_bytes,
                plan.local_bytes,
            )
        if collisions != "auto" or ignore or timeout_s is not None:
            _check_options(collisions, ignore, timeout_s)
        built = self._program(plan.key)
        if isinstance(last, Plan):
            room = len(built.parameters) > len(arguments)
            arguments = (
                *arguments[:-1],
                *[WorkspaceArgument(plan.workspace_bytes, planned=True)] * room,
                plan.data,
            )
        if len(arguments) != len(built.parameters):
            names = ", ".join(name for name, _ in built.parameters)
            raise InputError(
                f"{self._source.entry}({names}) is launched with {len(arguments)} arguments; "
                "pass one for each parameter"
            )
        if plan.cores == 0:
            raise Finding("crash", "the kernel is launched on 0 cores", built.entry_line.site)

        call = CALL.get()
        if collisions == "auto":
            collisions = "rivals" if call is None or call.overwrites else "none"
        output_flags = abi.EXCLUSIVE if collisions == "none" else 0
        packer = Arguments(abi.runtime(), call.arrays if call else (), output_flags)
        for (name, letter), value in zip(built.parameters, arguments, strict=True):
            packer.add(name, letter, value)
        options = self._options
        if collisions == "any":
            options |= abi.ANY_COLLISION
        if call is not None and call.overwrites:
            options |= abi.SCATTERS
        if strict:
            options |= abi.STRICT
        run = partial(_run, built, packer, plan, self._source.chip, options, ignore)
        LAUNCHED.set(True)
        if grown := GROWN_CALL.get():
            return grown_launch.launch(grown, packer.buffers, plan.cores, run)
        log = LOG.get()
        with nullcontext() if log is None else coverage.watching(built.path, built.library, log):
            run(timeout_s)

    def _program(self, key: int) -> LoadedKernel:
        constant = key if self._per_key else None
        if constant not in self._programs:
            self._programs[constant] = program.load(self._source, constant)
        return self._programs[constant]


def _chip_options(source: KernelSource) -> int:
    chip = source.chip
    return (
        abi.AUTO_SYNC * source.auto_sync
        | abi.ORDERED_VECTORS * (source.auto_sync or chip.orders_vectors)
        | abi.QUEUE_LOCKS * chip.locks_queues
    )


def _check_options(collisions: str, ignore: Collection[str], timeout_s: float | None) -> None:
    if collisions not in get_args(Collisions):
        raise InputError(
            f"collisions is {collisions!r}; {suggest(collisions, get_args(Collisions))}"
        )
    if isinstance(ignore, str) or not all(kind in IGNORABLE for kind in ignore):
        raise InputError(f"ignore is {ignore!r}; give a list of some of {', '.join(IGNORABLE)}")
    if timeout_s is not None and not 0 < timeout_s < 1e9:
        raise InputError(f"timeout_s is {timeout_s}; give a positive number of seconds")


def _run(
    built: LoadedKernel,
    packer: Arguments,
    plan: Plan,
    chip: Chip,
    options: int,
    ignore: Collection[str],
    timeout_s: float | None,
    share: grown_launch.Share = grown_launch.WHOLE,
) -> None:
    buffers, library, trace = packer.buffers, packer.runtime.library, TRACE.get()
    lazy = sampled = False
    elems = 0
    for buffer in buffers:
        if buffer.flags & abi.LAZY:
            lazy, sampled = True, sampled or bool(buffer.flags & abi.MUST_WRITE)
        elif buffer.address:
            elems += buffer.nbytes // buffer.itemsize
    if share.budget:
        sampled = share.sampled
    elif sampled and trace is None:
        raise CannotCheck("the output is too large to check whole; see native.check_huge")
    if timeout_s is None:
        timeout_s = HUGE_TIMEOUT_S if lazy else BASE_TIMEOUT_S + TIMEOUT_S_PER_ELEM * elems
    # A plan that was made for no chip in particular has the largest UB.
    ub_bytes = chip.ub_bytes if plan.ub_bytes == DEVICE.ub_bytes else plan.ub_bytes
    words = b"".join(packer.words)
    memory = bytearray().join([words, *[buffer.pack() for buffer in buffers], b"\0"])
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    request = abi.REQUEST.pack(
        built.entry_address,
        address,
        address + len(words),
        len(buffers),
        plan.cores,
        plan.key,
        ub_bytes,
        max(1, int(timeout_s * 1e6)),
        sum(1 << abi.KINDS.index(kind) for kind in set(ignore)) if ignore else 0,
        options,
        trace is not None,
        sampled,
        chip.ub_beside_threads(ub_bytes, plan.local_bytes),
        chip.cores,
        share.budget,
        share.core,
        share.item,
    )
    with _ONE_LAUNCH:  # the runtime's reports last only until the next launch
        outcome = library.sp_launch(request)
        if outcome or trace is not None:
            reporter = Reporter(built.path, built.entry_line, buffers, chip)
            if outcome:
                _raise_first(reporter, outcome.contents)
            if trace is not None:
                trace.record(reporter, sampled)
    packer.finish(memory[len(words) : -1])


def _raise_first(reporter: Reporter, final: abi.RuntimeReport) -> None:
    """Collisions were noted before the launch ended, and so come before its final report."""
    count = ctypes.c_uint64()
    for collision in abi.runtime().library.sp_collisions(ctypes.byref(count))[: count.value]:
        if not reporter.are_rivals(collision):
            raise reporter.error(collision)
    if final.kind:
        raise reporter.error(final)
