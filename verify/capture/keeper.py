"""Which calls are kept, within the bounds, and the account of those that are not."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from strideproof.models.ir.case import Case
from strideproof.verify.formats.reading import Skipped, save

MAX_CALLS = 400
MAX_BYTES = 1 << 30
_MOST_SKIPS = 10_000
_FAIR_SHARE = 8  # cases of one line, once half of all are taken: a loop must not starve later lines

# A first call of its form, one of that form with other values, and one with its neighbours.
Sort = Literal["call", "again", "graph"]


class Bounds(NamedTuple):
    """They hold for each sort of case apart."""

    calls: int = MAX_CALLS
    size_bytes: int = MAX_BYTES


class Site(msgspec.Struct, frozen=True):
    """`row` counts indexed calls from 1. `lines` are the user's, innermost first."""

    row: int
    call: str
    lines: tuple[str, ...]
    source: str = ""

    @property
    def label(self) -> str:
        return f"{self.call} at {self.lines[0]}"


class Entry(msgspec.Struct, frozen=True):
    """A case that was saved at `path`, or else the `reason` why not. `over` blames a bound."""

    site: Site
    sort: Sort
    path: str = ""
    reason: str = ""
    over: bool = False


@dataclass
class Captured:
    """`repeats` counts the calls that had the form of an earlier one, and were not kept."""

    entries: list[Entry] = field(default_factory=list)
    repeats: int = 0

    def add(self, event: Entry | int) -> None:
        if isinstance(event, int):
            self.repeats += event
        else:
            self.entries.append(event)

    @property
    def paths(self) -> list[Path]:
        return [Path(one.path) for one in self.entries if one.path]

    @property
    def skipped(self) -> list[Skipped]:
        left = (one for one in self.entries if not one.path)
        return [Skipped(one.site.row, one.site.label, one.reason) for one in left]


class Keeper:
    """Each case is on disk, and `tell` has heard of it, before the call runs: that may crash.

    A sort of case without a folder is not wanted.
    """

    def __init__(
        self,
        bounds: Bounds,
        tell: Callable[[Entry | int], object],
        calls: Path,
        graphs: Path | None,
        again: Path | None,
    ) -> None:
        self._bounds, self.tell = bounds, tell
        self.folders: dict[Sort, Path | None] = {"call": calls, "graph": graphs, "again": again}
        self._counts, self._bytes = Counter[Sort](), Counter[Sort]()
        self._by_line = Counter[tuple[Sort, str]]()
        self._files: set[Path] = set()
        self._skips = 0

    def lacks_room(self, sort: Sort, site: Site, size_bytes: int) -> str | None:
        calls, most_bytes = self._bounds
        if self._counts[sort] >= calls:
            return f"{calls:,} calls are kept already; raise --max-calls"
        if self._by_line[sort, site.lines[0]] >= _FAIR_SHARE and 2 * self._counts[sort] >= calls:
            return f"its line has had its share of the {calls:,} calls; raise --max-calls"
        if self._bytes[sort] + size_bytes > most_bytes:
            return f"its {size_bytes:,} bytes do not fit in what is left; raise --max-bytes"
        return None

    def keep(self, sort: Sort, site: Site, case: Case) -> None:
        folder = self.folders[sort]
        assert folder is not None
        fused = ", fused" * (sort == "graph")
        origin = f"captured from {site.call} at {', called from '.join(site.lines)}"
        origin += f": {site.source}" * bool(site.source)
        title = f"{Path(site.lines[0]).name} {site.call.partition('.')[2]}{fused}"
        path = save(replace(case, title=title, origin=origin), folder)
        if path not in self._files:
            self._files.add(path)
            self._counts[sort] += 1
            self._bytes[sort] += size_of(case)
            self._by_line[sort, site.lines[0]] += 1
            self.tell(Entry(site, sort, str(path)))

    def skip(self, sort: Sort, site: Site, reason: str, over: bool = False) -> None:
        self._skips += 1
        if self._skips == _MOST_SKIPS:
            reason = "too many calls were left out, so this one and later ones are not listed"
        if self._skips <= _MOST_SKIPS:
            self.tell(Entry(site, sort, reason=reason, over=over))


def size_of(case: Case) -> int:
    return sum(tensor.storage().nbytes for tensor in case.inputs.values())
