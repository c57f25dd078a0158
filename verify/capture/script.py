"""Running a script under the watch, in a process of its own: it may crash, fork or exit."""

import os
import runpy
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from traceback import print_exception
from typing import NamedTuple

import msgspec

from strideproof.models.ir.errors import InputError
from strideproof.verify import user_code
from strideproof.verify.capture.keeper import Bounds, Captured, Entry, Keeper

_BOOT = f"import sys; del sys.path[0]; from {__name__} import main; main()"
_JOURNAL = "journal"


class ScriptJob(msgspec.Struct, frozen=True):
    """The folders are as for `Keeper`. The journal goes to `scratch`."""

    bounds: Bounds
    op_files: Sequence[str]
    scratch: str
    calls: str
    graphs: str | None
    again: str | None


class Ended(NamedTuple):
    """`status` is as `subprocess` gives it."""

    captured: Captured
    status: int


def run(job: ScriptJob, words: Sequence[str], *, quiet: bool) -> Ended:
    """As `python WORDS` would, on this terminal. If `quiet`, it prints to standard error."""
    if not Path(words[0]).is_file():
        raise InputError(f"there is no script {words[0]}; check the path")
    (journal := Path(job.scratch, _JOURNAL)).touch()
    command = [sys.executable, "-c", _BOOT, msgspec.json.encode(job).decode(), *words]
    environment = {**os.environ, "TORCHDYNAMO_DISABLE": "1"}  # compiled code hides its calls
    with subprocess.Popen(command, stdout=2 if quiet else None, env=environment) as script:
        with suppress(KeyboardInterrupt):  # the script has had it too, and its calls still count
            script.wait()
        status = script.wait()
    captured = Captured()
    for line in journal.read_bytes().split(b"\n")[:-1]:
        captured.add(msgspec.json.decode(line, type=Entry | int))
    return Ended(captured, status)


def main() -> None:
    from strideproof.verify.capture.watch import watching

    job = msgspec.json.decode(sys.argv[1], type=ScriptJob)
    user_code.load_ops(job.op_files)
    del sys.argv[:2]
    path = os.path.abspath(sys.argv[0])
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    graphs, again = (Path(one) if one else None for one in (job.graphs, job.again))
    with open(Path(job.scratch, _JOURNAL), "ab", buffering=0) as journal:

        def tell(event: Entry | int) -> None:
            journal.write(msgspec.json.encode(event) + b"\n")

        with watching(Keeper(job.bounds, tell, Path(job.calls), graphs, again)):
            try:
                runpy.run_path(path, run_name="__main__")
            except Exception as error:
                trace = error.__traceback__
                while trace and trace.tb_frame.f_code.co_filename != path:
                    trace = trace.tb_next
                print_exception(type(error), error, trace)
                sys.exit(1)
