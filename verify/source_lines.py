"""Which file is behind each `kernel.cpp:17` that a message has named in this process.

A message has no folders, so that a finding keeps its identity on another machine. The report and
SARIF need the file itself.
"""

import re
from collections.abc import Mapping

_PATHS: dict[str, str] = {}
_LABEL = re.compile(r":\d+")
_MOST_NAME_CHARS = 120


def label(name: str, number: int, path: str) -> str:
    _PATHS[text := f"{name}:{number}"] = path
    return text


def learn(paths: Mapping[str, str]) -> None:
    """From the process that made the message."""
    _PATHS.update(paths)


def named_in(text: str) -> dict[str, str]:
    """The path for each label in the text, in its order."""
    found = {}
    for number in _LABEL.finditer(text) if _PATHS else ():
        before = text[: number.start()][-_MOST_NAME_CHARS:]
        starts = re.finditer(r"(?:^|(?<=[\s(]))\S", before)
        tries = (before[one.start() :] + number[0] for one in starts)  # a name may hold spaces
        if known := next((one for one in tries if one in _PATHS), None):
            found[known] = _PATHS[known]
    return found
