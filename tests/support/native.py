"""Starter kernels with planted bugs, and small kernels that misbehave on request."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import pytest

from strideproof import native
from strideproof.verify.native.scaffold import write_starter


@dataclass(frozen=True)
class Bug:
    """`old` becomes `new`, and the finding must name the line that holds `blamed`."""

    op: str
    old: str
    new: str
    kind: str
    blamed: str


BUGS = {
    "plain add": Bug(
        "scatter_elements",
        "asc_atomic_add(y + to, updates[from]);",
        "y[to] += updates[from];",
        "race",
        "y[to] += updates[from];",
    ),
    "no SyncAll": Bug("segment_sum", "SyncAll();", "", "race", "asc_atomic_add("),
    "no block barrier": Bug("segment_sum", "asc_syncthreads();", "", "race", "id = staged["),
    "overrun of one": Bug(
        "gather_elements", "i < items", "i <= items", "out_of_bounds", "= index[i]"
    ),
    "skipped tail": Bug(
        "gather_elements",
        "items = t.items",
        "items = t.items < 4 ? t.items : t.items / 4 * 4",
        "unwritten",
        "y[i] = x[",
    ),
    "32-bit overflow": Bug(
        "gather_elements", "int64_t offset = 0", "int32_t offset = 0", "out_of_bounds", "y[i] = x["
    ),
}


def site_of(source: Path, text: str) -> str:
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return f"{source.name}:{number}"


def starter(folder: Path, op: str, old: str = "", new: str = ""):
    """The starter's target function and its source, with one replacement."""
    (source,) = (path for path in write_starter(folder, op) if path.suffix == ".cpp")
    assert not old or source.read_text().count(old) == 1
    source.write_text(source.read_text().replace(old, new))
    return runpy.run_path(str(folder / "target.py"))["target"], source


def finding(function, *args, **options) -> native.Finding:
    with pytest.raises(native.Finding) as caught:
        function(*args, **options)
    return caught.value


class Modes:
    """A test kernel that starts with `enum Mode {...}` and takes the mode as its tiling key."""

    def __init__(self, source: Path, **options):
        self.source = source
        self.kernel = native.Kernel(source, **options)
        names = source.read_text().partition("enum Mode {")[2].partition("}")[0]
        self.keys = {name.strip(): key for key, name in enumerate(names.split(","))}

    def __call__(self, mode, *arguments, **options):
        self.kernel.launch(*arguments, key=self.keys[mode], **options)

    def site(self, mark):
        return site_of(self.source, f"// @{mark}.")
