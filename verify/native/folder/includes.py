"""Follows #include lines without a compiler, whatever `#if` they stand under."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from strideproof.verify.native.build_cache import cache_folder, digest, includes_of
from strideproof.verify.native.diagnostics import code_of

_DEEPEST_KERNEL_FOLDER = 3
Fallback = Callable[[str], Path | None]


def reached(files: Iterable[Path], folders: Sequence[Path], fallback: Fallback) -> list[Path]:
    """These files and all that they include. `fallback` is asked for what the folders lack."""
    found = list(dict.fromkeys(files))
    for path in found:
        for _, name in includes_of(code_of(path).encode("latin-1")):
            places = (os.path.join(folder, name) for folder in (path.parent, *folders))
            header = next(filter(os.path.isfile, places), None) or fallback(name)
            if header and (real := Path(header).resolve()) not in found:
                found.append(real)
    return found


class SideBySide:
    """The vendor's build copies each `op_kernel` to a folder of the operator's name, beside `inc`.

    So a kernel names a sibling's header as "../NAME/x.h". `used` are the folders that were named.
    """

    def __init__(self, folders_named: Callable[[str], Iterable[Path]]) -> None:
        self._folders_named = folders_named
        self.used: dict[str, Path] = {}

    def __call__(self, include: str) -> Path | None:
        if match := re.fullmatch(r"(?:\.\./)+(\w+)/(.+)", include):
            for folder in self._folders_named(match[1]):
                if (folder / match[2]).is_file():
                    return self.used.setdefault(match[1], folder) / match[2]
        return None


def linked_side_by_side(folders: Mapping[str, Path]) -> list[Path]:
    """Include folders, in the cache, from which "../NAME", "../../NAME" and so on lead to these."""
    if not folders:
        return []
    top = cache_folder() / f"siblings-{digest(map(repr, sorted(folders.items())))}"
    levels = [top.joinpath(*"_" * depth) for depth in range(1, _DEEPEST_KERNEL_FOLDER + 1)]
    levels[-1].mkdir(parents=True, exist_ok=True)
    for name, folder in folders.items():
        try:
            (top / name).symlink_to(folder)
        except FileExistsError:
            continue
    return levels
