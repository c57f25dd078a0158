"""Faults to plant in the Triton examples, each as a change to their text."""

from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).parents[2] / "examples" / "triton" / "kernels.py"
OPS = {"embedding": "embedding", "index_add": "index_add", "write_cache": "paged_scatter"}


class Plant(NamedTuple):
    """The finding is at the line that holds `blamed`."""

    function: str
    kind: str
    old: str
    new: str
    blamed: str
    huge: bool = False

    def write(self, folder):
        """The target, and the site that it should get."""
        text = EXAMPLES.read_text()
        assert self.old in text
        text = text.replace(self.old, self.new, 1)
        (folder / "planted.py").write_text(text)
        line = text[: text.index(self.blamed)].count("\n") + 1
        return f"{folder / 'planted.py'}:{self.function}", f"planted.py:{line}"


PLANTS = {
    "overread_never_used": Plant(
        "embedding", "out_of_bounds", ", mask=live, other=0)", ")", "row = tl.load"
    ),
    "gap_of_a_view": Plant(
        "embedding", "out_of_bounds", "at % cols * col_stride", "at % cols", "value = tl.load"
    ),
    "no_atomic": Plant(
        "index_add",
        "race",
        "tl.atomic_add(to, ",
        "tl.store(to, tl.load(to, mask=inside) + ",
        "tl.store(to",
    ),
    "no_other": Plant(
        "write_cache",
        "uninitialized",
        "width + col, mask=col < width)",
        "width + col, mask=col < width - 1)",
        "piece = tl.load",
    ),
    "empty_start": Plant(
        "index_add",
        "uninitialized",
        "x.clone(memory_format=torch.contiguous_format)",
        "x.new_empty(x.shape) if x.numel() == len(index) == 1 else x.contiguous().clone()",
        "tl.atomic_add",
    ),
    "tail_skipped": Plant(
        "embedding", "unwritten", "live = at < total", "live = at < total - 1", "tl.store(out"
    ),
    "input_cleared": Plant(
        "embedding",
        "input_modified",
        "    tl.store(out",
        "    tl.store(index + at, 0, mask=at * cols < total)\n    tl.store(out",
        "tl.store(index",
    ),
    "offset_wraps": Plant(
        "write_cache",
        "out_of_bounds",
        "tl.load(slots + token).to(tl.int64)",
        "tl.load(slots + token)",
        "tl.store(cache",
        huge=True,
    ),
    "grid_too_tall": Plant(
        "write_cache",
        "crash",
        "write_slots[(len(slots),)]",
        "write_slots[(len(slots), triton.cdiv(rows.shape[1:].numel(), 512))]",
        "write_slots[",
        huge=True,
    ),
    "grid_of_tokens_too_tall": Plant(
        "write_cache",
        "crash",
        "write_slots[(len(slots),)]",
        "write_slots[(len(slots), 1) if len(slots) < 65536 else (1, len(slots))]",
        "write_slots[",
        huge=True,
    ),
    "program_id_wraps": Plant(
        "embedding",
        "out_of_bounds",
        "tl.program_id(0).to(tl.int64)",
        "tl.program_id(0)",
        "row = tl.load",
        huge=True,
    ),
}
