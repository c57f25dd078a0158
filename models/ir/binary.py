"""A large tensor's storage as a raw little-endian file beside its case file."""

import re
from hashlib import sha256
from pathlib import Path

import numpy as np

from strideproof.models.ir import limits
from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.textfile import write_atomic

# Longer lists would take gigabytes to write, and give a file too long to read.
MOST_LISTED_ELEMS = 1 << 22
STORED_NAME = re.compile(r"tensor-([0-9a-f]{16})\.bin")


def store(storage: Array, folder: Path) -> str:
    """The file's name, which is a hash: cases that share a tensor share its file."""
    raw = storage.view(np.uint8).data
    path = folder / f"tensor-{sha256(raw).hexdigest()[:16]}.bin"
    if not path.is_file() or path.stat().st_size != len(raw):
        write_atomic(path, raw)
    return path.name


def load(name: str, dtype: str, folder: Path | None) -> Array:
    """A case file may come from a stranger, so it can name no file in another folder."""
    if not re.fullmatch(r"[^/\\\0]+\.bin", name):
        raise CaseError("file", f"is {name[:60]!r}; name a .bin file beside the case, with no path")
    if folder is None:
        raise CaseError("file", "needs the case's folder; read the case from its file")
    path, step = folder / name, DTYPES[dtype].itemsize
    if not path.is_file():
        raise CaseError("file", f"{name} is not beside the case file; copy it there")
    size_bytes = path.stat().st_size
    if size_bytes > limits.MAX_TENSOR_ELEMS * step:
        raise CaseError("file", f"{name} is over the limit of {limits.MAX_TENSOR_ELEMS:,} elements")
    raw = np.fromfile(path, np.uint8)
    hashed = STORED_NAME.fullmatch(name)
    if size_bytes % step or (hashed and not sha256(raw.data).hexdigest().startswith(hashed[1])):
        raise CaseError("file", f"{name} is damaged or cut short; copy or import it again")
    return raw.view(DTYPES[dtype])
