"""Files of saved tensors, as named arrays. Reading one never runs code from it."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, FLOAT8, Array
from strideproof.models.ir.errors import InputError
from strideproof.verify.emit.torch_arrays import laid_out

Contents = dict[str, Any]  # arrays, and the plain values that were saved with them

NPZ, NPY, TORCH, SAFETENSORS = "NumPy archive", "NumPy array", "PyTorch file", "safetensors file"
WORKBOOK, FOLDER = "workbook", "folder of tensors"
_BY_SUFFIX = {".npz": NPZ, ".npy": NPY, ".pt": TORCH, ".pth": TORCH, ".safetensors": SAFETENSORS}
_SAFETENSORS_DTYPES = {
    **{f"{kind[0].upper()}{n}": f"{kind}{n}" for kind in ("int", "uint") for n in (8, 16, 32, 64)},
    **{f"F{n}": f"float{n}" for n in (16, 32, 64)},
    **dict(zip(("F8_E4M3", "F8_E5M2"), FLOAT8, strict=True)),
    **{"BOOL": "bool", "BF16": "bfloat16", "C64": "complex64"},
}
_PICKLED = "holds pickled Python objects{}, and loading them could run code; save only tensors"
_MOST_ENTRIES = 100_000


def form_of(path: Path) -> str | None:
    """By content, or by the suffix where damage hides that. None for a table or a model."""
    if path.is_dir():
        return FOLDER
    if not path.is_file():
        return None
    with open(path, "rb") as file:
        head = file.read(9)
    by_suffix = (_BY_SUFFIX | {".xlsx": WORKBOOK}).get(path.suffix.lower())
    if head.startswith(b"PK"):
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            raise InputError(
                f"is a damaged or cut short {by_suffix or 'zip'}; save it again"
            ) from None
        for ending, form in (("data.pkl", TORCH), ("workbook.xml", WORKBOOK), (".npy", NPZ)):
            if any(name.endswith(ending) for name in names):
                return form
        raise InputError("is an archive of neither tensors nor sheets; unpack it")
    if head.startswith(b"\x93NUMPY"):
        return NPY
    if head[5:] == b"\0\0\0{":
        return SAFETENSORS
    if re.match(rb"\x80[\x02-\x05]", head) and by_suffix != SAFETENSORS:
        return TORCH
    return None if by_suffix == WORKBOOK else by_suffix


def read(path: Path, form: str) -> Contents:
    """In a folder, each .npy file is an array, and each .bin file an array of bytes."""
    if form == FOLDER:
        return dict(_folder(path))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _READERS[form](path)
    except (InputError, PermissionError):
        raise
    except MemoryError:
        raise InputError("is damaged, or declares more data than fits in memory") from None
    except Exception as error:  # each library has its own errors, and leaks others on damage
        if "allow_pickle" in str(error) and form in (NPY, NPZ) and "Object" in str(error):
            raise InputError(_PICKLED.format("")) from None
        raise InputError(f"is a damaged or cut short {form}; save it again") from None


def _folder(path: Path) -> Iterator[tuple[str, Array]]:
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in (".npy", ".bin") and file.is_file() and file.name[0] != "."
    ]
    stems = [file.stem for file in files]
    for file in files:
        if stems.count(file.stem) > 1:
            raise InputError(f"has {file.stem} both as .npy and as .bin; keep one")
        try:
            is_raw = file.suffix.lower() == ".bin"
            yield file.stem, np.fromfile(file, "V1") if is_raw else read(file, NPY)[file.stem]
        except InputError as error:
            raise InputError(f"{file.name} {error}") from None


def _npy(path: Path) -> Contents:
    with open(path, "rb") as file:
        return {path.stem: np.lib.format.read_array(file, allow_pickle=False)}


def _npz(path: Path) -> Contents:
    with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def _safetensors(path: Path) -> Contents:
    import safetensors

    contents: Contents = {}
    for name, one in sorted(safetensors.deserialize(path.read_bytes()), key=lambda pair: pair[0]):
        if dtype := _SAFETENSORS_DTYPES.get(one["dtype"]):
            contents[name] = np.frombuffer(one["data"], DTYPES[dtype]).reshape(one["shape"])
        else:
            contents[name] = f"a tensor of {one['dtype']}"
    return contents


def _torch(path: Path) -> Contents:
    if find_spec("torch") is None:
        raise InputError("is a pickle, which only PyTorch reads safely; run: pip install torch")
    import torch

    if torch.__version__ < "2.6":  # its comparison knows versions
        raise InputError("PyTorch before 2.6 can run code from such a file; upgrade, or use .npz")
    try:
        with open(path, "rb") as file:
            saved = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if named := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise InputError(_PICKLED.format(f" ({named[1][:60]})")) from None
        raise InputError("is damaged, or a pickle that could run code; save only tensors") from None
    except RuntimeError as error:
        if "TorchScript" in str(error):
            raise InputError("is a TorchScript program; save only tensors") from None
        raise
    contents: Contents = {}
    waiting = [("", saved)]
    for _ in range(_MOST_ENTRIES):  # a pickle can hold itself
        if not waiting:
            return contents
        name, value = waiting.pop()
        if isinstance(value, torch.Tensor):
            contents[name or path.stem] = _array(value)
        elif members := _members(value):
            waiting += [(f"{name}.{key}"[-200:].lstrip("."), one) for key, one in members[::-1]]
        else:
            contents[name] = value
    raise InputError(f"holds over {_MOST_ENTRIES:,} entries; save only the call's tensors")


def _members(value: object) -> list[tuple[object, object]]:
    """A list of plain values stays one value, since it may be an attribute."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple) and not all(isinstance(one, int | float) for one in value):
        return list(enumerate(value))
    return []


def _array(tensor: Any) -> Array | str:
    try:
        return laid_out(tensor)
    except NotImplementedError as error:
        return str(error)


_READERS: dict[str, Callable[[Path], Contents]] = {
    NPY: _npy,
    NPZ: _npz,
    SAFETENSORS: _safetensors,
    TORCH: _torch,
}
