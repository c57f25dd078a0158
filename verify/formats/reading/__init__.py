"""Case tables and ONNX models, recognised by content, as case files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

from strideproof.models.ir import textfile
from strideproof.models.ir.casefile import parse_json, write_case
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.form.foreign import Skip
from strideproof.models.ir.limits import MAX_FILE_BYTES
from strideproof.verify.findings import corpus
from strideproof.verify.formats.reading import atk, pypto, ttk
from strideproof.verify.formats.reading.cells import Row

MAX_MODEL_BYTES = 2 << 30  # the most that one protobuf holds
MAX_ROWS = 100_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_IR_VERSION_TAG = b"\x08"  # the first field of a model
_JSON_START = re.compile(r"^\s*[\[{]", re.MULTILINE)  # on any line, so that what precedes is named
_UNKNOWN = (
    "is no TTK CSV (columns op_name, input_shapes), PyPTO CSV (input_shape, input_dtype), "
    "ATK or PyPTO JSON, or ONNX model; check the file and its headings"
)


@dataclass(frozen=True, slots=True)
class Skipped:
    """`row` counts cases from 1; headings and blank rows do not count."""

    row: int
    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Imported:
    form: str
    paths: tuple[Path, ...]
    skipped: tuple[Skipped, ...]


def import_file(
    path: str | Path, out: str | Path, sizes: Mapping[str, int] | None = None, op: str | None = None
) -> Imported:
    """Write a case file for each row that can be expressed. `sizes` are a model's symbolic ones.

    A row that several ops can express becomes `op`, if that is one of them.
    A file's name holds a hash of its case, so that importing again overwrites nothing.
    """
    raw = textfile.read_bytes(path, MAX_MODEL_BYTES if _is_model(path) else MAX_FILE_BYTES)
    try:
        form, rows = _recognise(raw, sizes or {}, op)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not rows:
        raise InputError(f"{path}: this {form} holds no gather, scatter or other indexed op")
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: {len(rows):,} rows are over the limit of {MAX_ROWS:,}; split it")
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"--out {out} is a file; name a folder")
    paths, skipped, seen = [], [], Counter[str]()
    for number, row in enumerate(rows, 1):
        row = row._replace(name=unicodedata.normalize("NFC", row.name))
        seen[row.name.lower()] += 1
        try:
            case = row.make(_seed(row.name, seen[row.name.lower()]))
            case.check_runnable()
        except (Skip, CaseError) as reason:
            skipped.append(Skipped(number, row.name, str(reason)))
            continue
        case = replace(case, title=row.name or None, origin=f"imported from {form}")
        paths.append(Path(out, corpus.name_of(case)))
        if not paths[-1].exists():
            write_case(case, paths[-1])
    return Imported(form, tuple(paths), tuple(skipped))


def _is_model(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(1) == _IR_VERSION_TAG


def _seed(name: str, occurrence: int) -> int:
    """From the row's name, so that its values stay when rows are added above it."""
    text = f"{occurrence} {name.lower()}".encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=3).digest(), "big")


def _recognise(raw: bytes, sizes: Mapping[str, int], op: str | None) -> tuple[str, list[Row]]:
    if raw.startswith(_WORKBOOKS):
        raise InputError("is a workbook or an archive; save the sheet as CSV")
    if raw.startswith(_IR_VERSION_TAG):
        if find_spec("onnx") is None:
            raise InputError(
                "an ONNX model needs the onnx extra; run: pip install 'strideproof[onnx]'"
            )
        from strideproof.verify.formats.reading import onnx_model

        if (rows := onnx_model.read(raw, sizes, op)) is None:
            raise InputError("starts as an ONNX model but is damaged or cut short; export it again")
        return "ONNX model", rows
    if sizes:
        raise InputError("is no ONNX model; leave --dim out")
    text = textfile.decode(raw)
    found = [("TTK table", ttk.read(text, op)), ("PyPTO table", pypto.read_csv(text, op))]
    if not text.strip():
        raise InputError("the file is empty; give a table or a model")
    if all(rows is None for _, rows in found) and _JSON_START.search(text[:4096]):
        document = parse_json(text)
        if isinstance(document, dict) and {"format", "nodes"} <= document.keys():
            raise InputError("is already a case file; run it with `strideproof check`")
        found = [
            ("PyPTO table", pypto.read_json(document, op)),
            ("ATK table", atk.read(document, op)),
        ]
    for form, rows in found:
        if rows is not None:
            return form, rows
    raise InputError(_UNKNOWN)
