"""How much of an operator folder's code a campaign has reached."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from strideproof.verify.targets.reach import KEY, LINE


@dataclass(frozen=True, slots=True)
class CodeCoverage:
    """Compared cases for each tiling key, and for each line by its file.

    Lines are those that some build so far has code for. A template that no build used has none.
    """

    keys: Mapping[int, int]
    lines: Mapping[str, Mapping[int, int]]

    @classmethod
    def of(cls, counts: Mapping[str, int], reachable: Iterable[str]) -> "CodeCoverage":
        keys: dict[int, int] = {}
        lines: dict[str, dict[int, int]] = {}
        for tag in {*reachable, *counts}:
            if tag.startswith(KEY):
                keys[int(tag.removeprefix(KEY))] = counts.get(tag, 0)
            elif tag.startswith(LINE):
                file, _, number = tag.removeprefix(LINE).rpartition(":")
                lines.setdefault(file, {})[int(number)] = counts.get(tag, 0)
        ordered = {file: dict(sorted(lines[file].items())) for file in sorted(lines)}
        return cls(dict(sorted(keys.items())), ordered)

    @property
    def key_counts(self) -> tuple[int, int]:
        """Reached, and all."""
        return _share(self.keys.values())

    @property
    def line_counts(self) -> tuple[int, int]:
        return _share([count for file in self.lines.values() for count in file.values()])

    def counts_in(self, file: str) -> tuple[int, int]:
        return _share(self.lines[file].values())

    @property
    def missed_keys(self) -> list[int]:
        return [key for key, count in self.keys.items() if not count]

    @property
    def missed_lines(self) -> dict[str, str]:
        """By file, as `17, 30-42`. A range has no line that was reached."""
        missed = {file: ", ".join(_ranges(lines)) for file, lines in self.lines.items()}
        return {file: text for file, text in missed.items() if text}


def _share(counts: Collection[int]) -> tuple[int, int]:
    return sum(map(bool, counts)), len(counts)


def _ranges(lines: Mapping[int, int]) -> Iterator[str]:
    for missed, run in groupby(lines, key=lambda number: not lines[number]):
        first, *rest = run
        if missed:
            yield f"{first}-{rest[-1]}" if rest else str(first)
