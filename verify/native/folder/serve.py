"""`ascend:DIR` inside its runner.

A case comes in three passes. The first is the usual call. The second is in deterministic mode, if
the tiling then plans otherwise. A broken rule that changes no value, such as a missing flag, does
not stop those two: it is held for the third, so that it hides no wrong result behind it. So is a
fault in shape inference, which a caller that brings its own outputs never meets. On one core
such a case skips the second pass, so that a faulty deterministic mode does not hide these in turn.
"""

from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck, Declined, Finding
from strideproof.verify.native.chips import chip_named
from strideproof.verify.native.folder import scripts
from strideproof.verify.native.folder.bound_call import BoundCall
from strideproof.verify.native.folder.operator import Operator, Tensors
from strideproof.verify.native.folder.survey import survey
from strideproof.verify.native.plan import Plan
from strideproof.verify.targets.call_context import MARKS, REMARK, THEN_SITE
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.folder_target import NO_SCRIPT, FolderCall
from strideproof.verify.targets.reach import KEY, Marks
from strideproof.verify.targets.runner import Backend

_HELD_KINDS = ("sync", "misaligned")
_TRIAL_TIMEOUT_S = 0.1
_AMPLE_UB_BYTES = 1 << 19
_REFUSALS = ("assertion failed", "the kernel calls Trap")
_NO_ROOM_FOR_THREADS = "but a kernel with threads has"


def load(path: Path, chip: str | None, options: FolderOptions) -> Backend:
    return _Server(Operator(path, chip, options), options).serve


@dataclass(slots=True)
class _Case:
    """What the passes so far have left. `held` has a finding with its remark."""

    call: FolderCall
    passes: int = 0
    infers: bool = True
    tensors: Tensors | None = None
    plan: Plan | None = None
    results: Mapping[str, object] | None = None
    remark: str = ""
    held: tuple[Finding, str] | None = None


class _Server:
    def __init__(self, operator: Operator, options: FolderOptions) -> None:
        self._operator, self._options = operator, options
        self._chip = chip_named(operator.folder.chip)
        self._case: _Case | None = None
        self._golden: scripts.Script | None = None

    def serve(self, call: FolderCall, inputs: dict[str, Array]) -> Mapping[str, object]:
        if self._case is None or self._case.call is not call:
            self._case = _Case(call)
        case, marks = self._case, Marks()
        case.passes += 1
        REMARK.set("")
        MARKS.set(b"")
        if case.passes < 3:
            try:
                self._run(case, BoundCall(call, inputs), marks)
            finally:
                self._operator.host_meter.mark(marks)
                MARKS.set(msgspec.json.encode(marks))
        elif case.held:
            REMARK.set(case.held[1])
            raise case.held[0]
        REMARK.set(case.remark)
        return case.results or {}

    def _run(self, case: _Case, bound: BoundCall, marks: Marks) -> None:
        call, deterministic = case.call, case.passes == 2
        tensors = case.tensors or self._tensors(case, bound)
        if call.witness == "golden":
            case.results = bound.results(self._by_golden(tensors))
            return
        cores, ub_bytes = self._sizes(call)
        if call.witness == "tiling":
            survey(self._operator, tensors, cores, ub_bytes, marks)
            raise case.held[0] if case.held else Declined("only the tiling ran")
        if deterministic and case.held and cores == 1:
            return
        try:
            plan = self._plan(tensors, cores, ub_bytes, deterministic)
        except NotImplementedError:
            if deterministic:
                return
            raise
        if call.witness == "capacity" and plan.ub_bytes > ub_bytes:
            raise Declined("the tiling sets more UB aside than this case's machine has")
        if plan != case.plan:
            singles = [f"a scalar for {one}" for one in bound.scalars(self._options.singles)]
            REMARK.set(", ".join([f"tiling key {plan.key}", *singles, REMARK.get()]))
            case.tensors = self._launch(
                case, bound, None if deterministic else tensors, plan, marks
            )
            site = self._part(plan, marks) + " in deterministic mode" * deterministic
            case.plan, case.remark = plan, REMARK.get() + THEN_SITE + site
            case.results = bound.results(case.tensors.outputs)

    def _plan(self, tensors: Tensors, cores: int, ub_bytes: int, deterministic: bool) -> Plan:
        """With the chip's UB, if the tiling sets more aside than `ub_bytes` and the rest wraps."""
        REMARK.set(self._where(cores, ub_bytes) + " in deterministic mode" * deterministic)
        plan = self._operator.plan(tensors, cores, ub_bytes, deterministic)
        if ub_bytes < self._chip.ub_bytes < (plan.local_bytes or 0):
            return self._plan(tensors, cores, self._chip.ub_bytes, deterministic)
        return plan

    def _part(self, plan: Plan, marks: Marks) -> str:
        """The kernel's files that have run, or its key if that is only the entry's.

        Files come first: one key may stand for many ways to work, and many keys for one.
        """
        files = marks.files() - {self._operator.folder.entry_file.name}
        return ", ".join(sorted(files)) or f"tiling key {plan.key}"

    def _tensors(self, case: _Case, bound: BoundCall) -> Tensors:
        """If the inference fails, outputs have the reference's shapes."""
        try:
            return bound.tensors(self._operator, case.infers)
        except Finding as finding:
            witness, is_wrong = case.call.witness, finding.kind == "mismatch"
            if witness not in (None, "inputs", "tiling") and is_wrong:
                raise  # it tells against the binding
            is_held = witness is None or (witness == "tiling" and is_wrong)
            case.infers, case.held = False, (finding, "") if is_held else None
            try:
                return bound.tensors(self._operator, infer=False)
            except CannotCheck:
                raise finding from None

    def _launch(
        self, case: _Case, bound: BoundCall, unused: Tensors | None, plan: Plan, marks: Marks
    ) -> Tensors:
        """Gives the operands after the launch. It starts again past each finding that is held."""
        call, operator = case.call, self._operator
        tensors = unused or self._tensors(case, bound)
        templates = operator.host.template_keys
        if templates is not None and plan.key not in templates:
            raise Finding("unwritten", "the entry's templates lack the key", "no such key")
        built = operator.kernels.get(tensors.dtypes, plan.key, call.unbuilt)
        if built.keys and plan.key not in built.keys:
            REMARK.set(f"{REMARK.get()}; the entry has no branch for this key")
        marks.tags.append(f"{KEY}{plan.key}")
        ample = replace(plan, ub_bytes=_AMPLE_UB_BYTES, local_bytes=None)
        plan = ample if call.witness in ("kernel", "inputs") else plan
        ignore = [*self._options.ignore, *("race", *_HELD_KINDS) * bool(call.witness)]
        options = {
            "collisions": "any" if call.collisions else "none",
            "timeout_s": _TRIAL_TIMEOUT_S if call.witness else None,
        }
        as_they_are = not call.guessed and "result" not in dict(call.binding.values)
        results = list(call.results.values()) if as_they_are else []
        while True:
            try:
                operator.launch(built, tensors, plan, results, ignore=ignore, **options)
            except Finding as finding:
                if call.guessed and not call.witness and any(map(finding.message.count, _REFUSALS)):
                    raise Declined("the kernel's assertion refuses a guessed input") from None
                if _NO_ROOM_FOR_THREADS in finding.message:  # each start of threads would be news
                    finding.site = finding.site.rpartition(":")[0]
                if finding.kind in _HELD_KINDS and finding.kind not in ignore:
                    ignore.append(finding.kind)
                elif finding.kind == "out_of_bounds" and plan is not ample and not call.witness:
                    plan = ample  # if UB was full, that is held too
                else:
                    again = plan is ample and f"{_AMPLE_UB_BYTES}" in finding.message
                    raise case.held[0] if again and case.held else finding from None
                case.held, tensors = (finding, REMARK.get()), self._tensors(case, bound)
            else:
                return tensors
            finally:
                built.meter.mark(marks)

    def _by_golden(self, tensors: Tensors) -> list[Any]:
        path = scripts.script_of(self._operator.folder.path, "golden")
        assert path is not None
        names = (one.name for one in self._operator.definition.attrs)
        attrs = dict(zip(names, tensors.attrs, strict=True))
        attrs = {**scripts.facts("output", tensors.outputs), **attrs}
        try:
            with redirect_stdout(None), redirect_stderr(None):
                self._golden = self._golden or scripts.load(path, "golden")
                return self._golden(deepcopy(tensors.inputs), attrs)
        except Exception as error:
            unusable = self._golden is None or isinstance(error, ImportError)
            raise Declined(NO_SCRIPT if unusable else "the golden script raises") from None

    def _sizes(self, call: FolderCall) -> tuple[int, int]:
        chip, machine = self._chip, call.machine
        if machine is None:
            return chip.cores, chip.ub_bytes
        ub_bytes = max(machine.ub_bytes, self._options.least_ub_bytes)
        return min(machine.cores, chip.cores), min(ub_bytes, chip.ub_bytes)

    def _where(self, cores: int, ub_bytes: int) -> str:
        chip = self._chip
        if (cores, ub_bytes) == (chip.cores, chip.ub_bytes):
            return f"on the real sizes of {chip.name}"
        ub = "the real UB" if ub_bytes == chip.ub_bytes else f"{ub_bytes:,} bytes of UB"
        return f"on {cores} of {chip.name}'s {chip.cores} cores, with {ub}"
