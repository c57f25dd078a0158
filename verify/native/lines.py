"""From a code address to the user's source line."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from strideproof.verify import source_lines
from strideproof.verify.native.toolchain import PACKAGE
from strideproof.verify.targets.call_context import off_the_clock
from strideproof.verify.targets.crash_site import steady_name

STAND_INS = "strideproof_host"  # the folder of a host build that holds ours
_NOT_THE_USERS = (f"{PACKAGE}/include/", "/usr/include/", "/usr/lib/gcc/")


class Line(NamedTuple):
    path: str
    number: int

    @property
    def site(self) -> str:
        """Without the folder, so that a stored finding keeps its identity on another machine."""
        return source_lines.label(steady_name(self.path), self.number, self.path)


@cache
def lines_at(library: Path, return_address: int) -> tuple[Line, ...]:
    """The user's lines behind the call that returns to this offset, innermost first."""
    tool = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if tool is None or not return_address:
        return ()
    with off_the_clock():
        command = [tool, "--inlines", "-e", str(library), hex(return_address - 1)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    frames = re.findall(r"^(/.*):([1-9]\d*)", os.fsdecode(done.stdout), re.MULTILINE)
    return tuple(Line(path, int(number)) for path, number in frames if is_users(path))


def is_users(path: str) -> bool:
    return not path.startswith(_NOT_THE_USERS) and not re.search(
        rf"/include/c\+\+/|{STAND_INS}", path
    )
