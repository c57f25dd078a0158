"""Which operators a change to their repository touches."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.verify.native.folder.layout import read_folder


def changed_since(revision: str, operators: Sequence[Path], chip: str | None) -> list[Path]:
    """Those with a file that differs from where this branch left the revision, committed or not.

    An operator's files are those in its folder, and all that its sources include.
    """
    place = operators[0] if operators[0].is_dir() else operators[0].parent
    top = Path(_git(place, "rev-parse", "--show-toplevel").rstrip("\n"))
    base = _git(top, "merge-base", "--end-of-options", revision, "HEAD").strip()
    listed = _git(top, "diff", "--name-only", "--no-renames", "-z", base)
    listed += _git(top, "ls-files", "--others", "--exclude-standard", "-z")
    changed = {top / name for name in listed.split("\0") if name}
    return [one for one in operators if changed and _touched(one, chip, changed)]


def _touched(operator: Path, chip: str | None, changed: set[Path]) -> bool:
    if any(operator.resolve() in (path, *path.parents) for path in changed):
        return True
    try:
        folder = read_folder(operator, chip)
    except InputError:
        return False
    return any(path.resolve() in changed for path in (*folder.host_files, *folder.kernel_files))


def _git(place: Path, *words: str) -> str:
    try:
        done = subprocess.run(["git", "-C", place, *words], capture_output=True, check=False)
    except FileNotFoundError:
        raise InputError("--changed-since needs git; install it") from None
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip().removeprefix("fatal: ") or "no common history"
        raise InputError(
            f"--changed-since: {cause.splitlines()[0]}; name a revision of its checkout"
        )
    return os.fsdecode(done.stdout)
