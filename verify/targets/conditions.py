"""What a failure may depend on besides its case: the number of threads, and the device.

A finding records both. A pass under other conditions proves nothing, so the case also runs under
its own, or its run says what was lacking.
"""

import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.limits import MAX_THREADS
from strideproof.models.ir.outcome import Finding, Run
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.protocol import PROMISES, Target, TargetSpec, flag_of

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
GROWN = "; grown to "  # in the message of a failure that needed huge tensors
TO_TAKE = ", to take "  # and after it, before the way in which they grew
_PLANNED = "a search, which grew it to take "


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads(spec: TargetSpec) -> int:
    """As the spec says, or else the environment, or else one for each core."""
    texts = (os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_VARIABLES)
    asked = [int(text) for text in texts if text.isdecimal() and int(text)]
    return min(spec.threads or min(asked, default=cores()), MAX_THREADS)


def environment(spec: TargetSpec) -> dict[str, str]:
    """The variables that give a user's libraries the spec's threads, however few the cores."""
    if spec.threads is None:
        return {}
    fixed = {"OMP_DYNAMIC": "FALSE", "MKL_DYNAMIC": "FALSE"}
    return dict.fromkeys(_THREAD_VARIABLES, str(spec.threads)) | fixed


def recorded(record: Record, spec: TargetSpec) -> Record:
    """The record of a failure, with the threads on which `spec` runs."""
    return record if abilities(spec.text).is_model else replace(record, threads=threads(spec))


def as_it_failed(case: Case, message: str) -> Case:
    """A search grows only some cases. One that failed so is grown whenever it runs again."""
    if GROWN not in message:
        return case
    record, needs = case.finding or Record(), dict[str, object](huge=True)
    if TO_TAKE in message:
        needs["grown"] = message.rpartition(TO_TAKE)[2].rstrip(")")
    return replace(case, finding=replace(record, options={**record.options, **needs}))


def grown_way(case: Case) -> str | None:
    """The label of the way in which the case was grown when it failed."""
    return case.finding.options.get("grown") if case.finding else None


def to_be_grown(label: str | None) -> str | None:
    """The `origin` of a case that a search is to grow in that way. Nothing else heeds it."""
    return label and _PLANNED + label


def planned_way(case: Case) -> str | None:
    return (case.origin or "").partition(_PLANNED)[2] or None


def versions(targets: Iterable[str]) -> dict[str, str]:
    """Of all that decides which cases run and how they end."""
    found = {"python": platform.python_version(), "machine": platform.machine()}
    frameworks = [package for name in targets for package in abilities(name).packages]
    for package in ["strideproof", "numpy", "hypothesis", *frameworks]:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def found_with(record: Record) -> str:
    """For people: `2 threads, device npu, torch 2.13.0`, or nothing if none is recorded."""
    parts = [_count(record.threads)] if record.threads else []
    parts += [f"device {record.device}"] if record.device else []
    then, target = record.found.get("versions"), record.target or ""
    if isinstance(then, dict):
        packages, now = abilities(target).packages, versions([target])
        for name in [*packages, "machine"]:
            if name in then and then[name] != now.get(name):
                parts.append(f"{name} {then[name]} (here {now.get(name, 'none')})")
            elif name in then and name in packages:
                parts.append(f"{name} {then[name]}")
    return ", ".join(parts)


def one_thread_warnings(specs: Iterable[TargetSpec]) -> Iterator[str]:
    for spec in specs:
        if abilities(spec.text).is_framework and threads(spec) == 1:
            yield (
                f"{spec.text} has one thread here, which hides the bugs of its parallel code, "
                "except in a case that records its threads; set OMP_NUM_THREADS=2 or more"
            )


def _count(number: int) -> str:
    return f"{number} thread{'s' * (number != 1)}"


class AsFound:
    """Runs each case as `spec` says, and again on as many threads as the case records."""

    def __init__(self, spec: TargetSpec, start: Callable[[TargetSpec], Target]) -> None:
        self.name, self.promises = spec.text, spec.promises
        self._spec, self._start, self._threads = spec, start, threads(spec)
        self._open = {self._threads: start(spec)}

    def close(self) -> None:
        for target in self._open.values():
            target.close()

    def run(self, cases: Sequence[Case]) -> Iterator[Sequence[Run]]:
        started = self._open[self._threads].run(cases)
        return (
            self._as_found(case, case.finding, runs) if case.finding else runs
            for case, runs in zip(cases, started, strict=True)
        )

    def _as_found(self, case: Case, record: Record, runs: Sequence[Run]) -> Sequence[Run]:
        is_framework = abilities(self.name).is_framework
        if is_framework and record.target not in (None, self.name):
            return runs
        has_device = abilities(self.name).packages and record.target in (None, self.name)
        lacks = self._lacks(record, is_framework) if has_device else ""
        for key in PROMISES if record.target == self.name else ():
            if record.options.get(key) and not getattr(self._spec, key):
                lacks = f"it was found under {flag_of(key)}; add that"
        wanted = record.threads or self._threads
        if wanted != self._threads and not any(isinstance(run.result, Finding) for run in runs):
            try:
                if wanted not in self._open:
                    self._open[wanted] = self._start(replace(self._spec, threads=wanted))
            except InputError as error:
                lacks = f"it was found on {_count(wanted)}, and that did not start ({error})"
            else:
                (more,) = self._open[wanted].run([case])
                runs = [*runs, *(replace(run, threads=wanted) for run in more)]
        return [replace(run, lacks=lacks) for run in runs] if lacks else runs

    def _lacks(self, record: Record, threaded: bool) -> str:
        device = record.device or self._spec.device
        if device.partition(":")[0] != self._spec.device.partition(":")[0]:
            return f"it was found on another device; add --device {device}"
        if threaded and (record.threads or 1) > 1 and cores() == 1:
            return f"it was found on {record.threads} threads, and one core runs none side by side"
        return ""
