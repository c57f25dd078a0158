"""Text files as people really save them, and writes that never leave half a file."""

import math
import os
import secrets
from pathlib import Path

from charset_normalizer import from_bytes

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.limits import MAX_FILE_BYTES

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]


def read_bytes(path: str | Path, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            too_long = os.fstat(file.fileno()).st_size > limit_bytes
            raw = b"" if too_long else file.read(limit_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; check the path") from None
    if too_long or len(raw) > limit_bytes:
        raise InputError(
            f"{path}: the file is over the limit of {limit_bytes >> 20} MiB; "
            'split it, or give large tensors as a "fill"'
        )
    return raw


def decode(raw: bytes) -> str:
    """UTF-8 or UTF-16 with a byte-order mark or without, UTF-32 with one, GBK or cp1252.

    The library ranks readings as prose, and its `best()` takes UTF-8 JSON with a "€" in it for GBK.
    A wrong encoding inflates the text, so the shortest reading is taken.
    """
    readings = from_bytes(
        raw,
        cp_isolation=_ENCODINGS,
        threshold=math.inf,
        steps=1,
        chunk_size=256,
        preemptive_behaviour=False,
    )
    if not readings:
        raise InputError("the file is not text in a known encoding; save it as UTF-8")
    text = min(map(str, readings), key=lambda reading: len(reading.encode()))
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path) -> str:
    raw = read_bytes(path)
    try:
        return decode(raw)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_atomic(path: str | Path, content: str | bytes | memoryview) -> None:
    """After a crash or a full disk, the file has its old content or all of its new."""
    path = Path(path)
    raw = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(raw)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(raw)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
