"""The process in which foreign code runs: it loads a backend and serves batches until it dies."""

import faulthandler
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import KINDS, Declined, Finding
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import CALL, FATAL, GUARD, MARKS, REMARK, SERVING
from strideproof.verify.targets.call_watcher import CallWatcher
from strideproof.verify.targets.guards import Arenas
from strideproof.verify.targets.shared_batch import DONE, Job, Note, SharedBatch, Slot

# A backend maps a job's program and its inputs to its outputs by name. A loader makes one.
Backend = Callable[[Any, dict[str, Array]], Mapping[str, object]]
Loader = Callable[[], Backend]

SPENT = ("spent",)  # the last word of a runner whose current job has left it of no use

# Slow to import, and known to start no thread pool or device until used, so safe to fork.
FORK_SAFE_MODULES = ("torch", "torch._dynamo", "onnx", "strideproof.native")


def serve(load: Loader, mailbox_fd: int, dump_fd: int, work: Connection) -> None:
    mailbox = SharedBatch(mailbox_fd)
    faulthandler.enable(dump_fd)
    try:
        backend = load()
    except BaseException as error:
        text = str(error) if isinstance(error, InputError) else None
        work.send(("refused", text, crash_site.raised(error).message))
        return
    work.send(("ready", [name for name in FORK_SAFE_MODULES if name in sys.modules]))
    SERVING.append(mailbox)
    arenas, watcher, steps = Arenas(), CallWatcher(backend), count(1)

    def run(at: int, job: Job, backend: Backend) -> Note | None:
        mailbox.set_progress(at, -next(steps))  # each repeat has the whole time limit
        return _run_job(backend, job, mailbox.memory, arenas)

    while True:
        size_bytes, start, stop, first = work.recv()
        mailbox.follow(size_bytes)
        jobs: list[Job] = pickle.loads(mailbox.memory[start:stop])
        for at in range(first, len(jobs)):
            job = jobs[at]
            if not job.repeats or mailbox.memory[jobs[at - 1].note_start_bytes] == DONE:
                mailbox.set_progress(at)
                if job.watched:
                    note, marks = watcher.run(job, partial(run, at))
                else:
                    note, marks = _run_job(backend, job, mailbox.memory, arenas), MARKS.get()
                mailbox.write_note(job, note or FATAL.get(), REMARK.get(), marks)
                if FATAL.get():
                    break
        with suppress(OSError, ValueError, AttributeError):  # the target may have closed it
            sys.stdout.flush()
        if FATAL.get():
            work.send(SPENT)
            return
        work.send(("done",))


def _run_job(backend: Backend, job: Job, memory: memoryview, arenas: Arenas) -> Note | None:
    placed = [
        arenas.place(at, one, memory[one.start_bytes : one.start_bytes + one.size_bytes], job.side)
        for at, one in enumerate(job.inputs)
    ]
    inputs = {layout.name: one.array for layout, one in zip(job.inputs, placed, strict=True)}
    note: Note | None = None
    GUARD.set(job.side)
    try:
        outputs = dict(backend(job.program, inputs))
        outputs |= {one.result: inputs[one.name] for one in job.inputs if one.result is not None}
        for slot in job.outputs:
            target = np.ndarray(slot.shape, DTYPES[slot.dtype], memory, slot.start_bytes)
            target[...] = _checked(outputs, slot)
    except Finding as finding:
        note = finding if finding.kind in KINDS else crash_site.raised(finding)
    except (Declined, InputError) as error:
        note = error
    except NotImplementedError as error:
        note = Declined(crash_site.first_line(error) or "NotImplementedError")
    except BaseException as error:
        note = crash_site.raised(error)
    CALL.set(None)  # or it would keep these inputs in memory until the next call
    damage = None
    for one in placed:
        damage = damage or one.damage()
        one.wipe()
    # Damage explains a wrong result, but a finding that names a source line says more.
    if isinstance(note, InputError) or (isinstance(note, Finding) and note.kind != "mismatch"):
        return note
    return damage or note


def _checked(outputs: Mapping[str, object], slot: Slot) -> Array:
    wanted = f"{slot.dtype} {list(slot.shape)}"
    if slot.name not in outputs:
        message = f"returned no output {slot.name!r}, only {list(outputs)[:8]}"
        raise Finding("mismatch", message, "missing output")
    value = outputs[slot.name]
    if not hasattr(value, "__array__"):
        what = "None" if value is None else f"a {type(value).__name__}"
        message = f"returned {what} for {slot.name}; return a NumPy array of {wanted}"
        raise Finding("mismatch", message, "return type")
    array = np.asarray(value)
    if array.shape != slot.shape or array.dtype != DTYPES[slot.dtype]:
        message = f"returned {array.dtype} {list(array.shape)} for {slot.name}, not {wanted}"
        raise Finding("mismatch", message, "shape" if array.shape != slot.shape else "dtype")
    return array
