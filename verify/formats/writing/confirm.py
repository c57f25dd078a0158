"""Runs an export that was just written, since one that passes is no repro."""

import os
import re
import subprocess
import sys
import tempfile
from importlib.machinery import PathFinder
from importlib.util import find_spec

from strideproof.models.ir.case import Record
from strideproof.verify.formats.writing.export import Export, Rerun
from strideproof.verify.process.child import Child, ending, ready, stop
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import COMPILE_TIMEOUT_S

_LIMIT_S = COMPILE_TIMEOUT_S + 60
_READ_BYTES = 1 << 16
_ON_A_GPU = b"the kernels run on cuda"  # a script for Triton says so first
# Python's last word on an exception or a signal, and faulthandler's on a hang.
_ENDING = re.compile(
    r"^(?:Timeout \(|Fatal Python error|[\w.]+(?:Error|Exception|Finding)\b).*", re.M
)


def confirm(export: Export, rerun: Rerun | None) -> tuple[bool | None, str]:
    """Whether it fails, or None if that is not known; and the same in words."""
    if rerun is None:
        return None, f"not rerun, since this export does not run {export.target}"
    if not _is_at_hand(rerun.needs):
        return None, f"not rerun, since {rerun.needs} is not found from here"
    with tempfile.TemporaryFile() as log:
        command = [sys.executable, "-c", rerun.code, str(export.out)]
        child = Child.fork(lambda line: line.send(subprocess.call(command, stdout=log, stderr=log)))
        try:
            status = child.receive() if ready([child], _LIMIT_S) else None
        finally:
            stop([child])
        if not isinstance(status, int):
            return None, f"rerun: it gave no answer in {_LIMIT_S:g} s"
        end = log.tell()
        log.seek(0)
        had_gpu = _ON_A_GPU in log.read(_READ_BYTES)
        log.seek(max(0, end - _READ_BYTES))
        said = _ENDING.findall(log.read().decode(errors="replace"))
    record = export.case.finding or Record()
    if status == 0:
        if not record.kind:
            return False, "rerun: it passes"
        return False, (
            f"rerun: the export no longer fails, though the case notes a failure ({record.kind}); "
            "`strideproof check` tells whether the bug is fixed or shows only there"
        )
    how = said[-1][:200] if said else ending(status)
    on_device = abilities(export.spec.text).launches and not record.huge
    if on_device and not had_gpu and not re.match(r"Fatal|\w+: (mismatch|input_)", how):
        return None, f"rerun: it stops, perhaps only for want of a GPU: {how}"
    if record.kind in ("mismatch", "input_modified") and not how.startswith("AssertionError"):
        return True, f"rerun: it fails, but perhaps not with the {record.kind} noted: {how}"
    return True, f"rerun: it still fails: {how}"


def _is_at_hand(where: str) -> bool:
    if where.endswith(".py"):
        return os.path.isfile(where)
    top = where.partition(".")[0]
    return top.isidentifier() and bool(PathFinder.find_spec(top, [os.getcwd()]) or find_spec(top))
