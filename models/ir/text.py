"""Text from users and their code, which need not be valid Unicode: a GBK file name is not."""

import re
import shlex
from collections.abc import Iterable

_SURROGATE = re.compile("[\ud800-\udfff]")


def escaped(text: str, backslash: str = "\\") -> str:
    """Valid Unicode, with each byte that Python could not decode spelled out, as `\\xcb`."""

    def spelled(match: re.Match[str]) -> str:
        code = ord(match[0])
        return backslash + (f"x{code & 0xFF:02x}" if 0xDC80 <= code <= 0xDCFF else f"u{code:04x}")

    return text if text.isascii() else _SURROGATE.sub(spelled, text)


def unescaped(text: str) -> str:
    """The path that `escaped` spelled out."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda match: chr(0xDC00 + int(match[1], 16)), text)


def shell_command(words: Iterable[str]) -> str:
    """A line of valid Unicode that gives bash or zsh these very words."""
    return _SURROGATE.sub(lambda match: f"'$'{escaped(match[0])}''", shlex.join(words))
