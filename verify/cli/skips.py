"""What was skipped or declined, counted by reason."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strideproof.verify.cli.output import say

if TYPE_CHECKING:
    from strideproof.verify.formats.reading import Skipped

_MOST_REASONS = 8
_MOST_DECLINES = 3
_MOST_DECLINE_CHARS = 80
_PARTICULARS = re.compile(r"'[^']*'|\[[^\]]*\]|(?<![A-Za-z\d])-?\d[\d,]*")


def _by_reason(skipped: Iterable["Skipped"]) -> list[list["Skipped"]]:
    """Reasons that differ only in names, shapes or numbers are one. The commonest is first."""
    groups: dict[str, list[Skipped]] = {}
    for one in skipped:
        groups.setdefault(_PARTICULARS.sub("", one.reason), []).append(one)
    return sorted(groups.values(), key=len, reverse=True)


def document(paths: Iterable[Path], skipped: Sequence["Skipped"]) -> dict[str, Any]:
    return {
        "imported": list(map(str, paths)),
        "skipped": list(map(asdict, skipped)),
        "skipped_by_reason": {some[0].reason: len(some) for some in _by_reason(skipped)},
    }


def show(skipped: Sequence["Skipped"], noun: str, every: bool) -> None:
    groups = [[one] for one in skipped] if every else _by_reason(skipped)
    shown = groups if every else groups[:_MOST_REASONS]
    for first, *others in shown:
        which = f"{noun} {first.row}{f' ({first.name})' if first.name else ''}"
        many = f"{len(others) + 1:,} {noun}s, such as " * bool(others)
        say(f"skipped {many}{which}: {first.reason}")
    if len(shown) < len(groups):
        rest = sum(map(len, groups[len(shown) :]))
        say(f"skipped {rest:,} more for other reasons; --all-reasons lists each")


def show_declines(counts: Counter[tuple[str, str]], name_targets: bool, every: bool) -> None:
    """`counts` is by target and reason. Unless `every`, the commonest few, one line each."""
    if not counts:
        return
    shown = counts.most_common(None if every else _MOST_DECLINES)
    if len(shown) < len(counts):
        say(f"\nCommonest reasons to decline (--all-reasons lists all {len(counts):,}):")
    else:
        say("\nReasons to decline:")
    for (name, why), count in shown:
        line = " ".join(why.splitlines())
        if len(line) > _MOST_DECLINE_CHARS and not every:
            line = f"{line[:_MOST_DECLINE_CHARS]}..."
        say(f"  {count:>8,}  {f'{name}: ' * name_targets}{line}")
