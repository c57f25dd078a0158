"""Case tables, operator logs, ONNX models and dumps, recognised by content, as case files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from strideproof.models.ir import textfile
from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import parse_json, read_case, write_case
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.form.foreign import Skip
from strideproof.models.ir.form.validity import IndexOutOfRange, prepared
from strideproof.models.ir.limits import MAX_FILE_BYTES
from strideproof.models.ir.ops import NamedOp, find_op, indexed_op
from strideproof.verify.findings import corpus
from strideproof.verify.formats.reading import aten_log, atk, dump, dump_files, pypto, ttk, workbook
from strideproof.verify.formats.reading.cells import Row

MAX_MODEL_BYTES = 2 << 30  # the most that one protobuf holds
MAX_ROWS = 100_000
MOST_LISTED_ELEMS = 1 << 14  # a longer storage goes to a binary file
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_NO_MODEL = "is no ONNX model; leave --dim and --inputs out"
_IR_VERSION_TAG = b"\x08"  # the first field of a model
_JSON_START = re.compile(r"^\s*[\[{]", re.MULTILINE)  # on any line, so that what precedes is named
_UNKNOWN = (
    "is no TTK CSV (columns op_name, input_shapes), PyPTO CSV (input_shape, input_dtype), "
    "ATK or PyPTO JSON, operator log, ONNX model or dump; check the file and its headings"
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
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Options:
    op: NamedOp | None
    sizes: Mapping[str, int]
    inputs: Path | None
    settings: Mapping[str, str]
    types: Mapping[str, str]


def import_file(
    path: str | Path,
    out: str | Path,
    sizes: Mapping[str, int] | None = None,
    op: str | None = None,
    *,
    inputs: Path | None = None,
    settings: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
) -> Imported:
    """Write a case file for each row that can be expressed.

    `sizes` are a model's symbolic ones, and `inputs` a dump to run it on. A row that several ops
    can express becomes `op`, if that is one of them. A dump is a call of `op` with `settings`, and
    `types` say how to read raw bytes.
    A file's name holds a hash of its case, so that importing again overwrites nothing.
    """
    options = _Options(find_op(op or ""), sizes or {}, inputs, settings or {}, types or {})
    check_folder(out)
    with _naming(path):
        form = dump_files.form_of(Path(path))
        if form not in (None, dump_files.WORKBOOK):
            return _import_dump(Path(path), str(form), Path(out), options)
    raw = textfile.read_bytes(path, MAX_MODEL_BYTES if _is_model(path) else MAX_FILE_BYTES)
    with _naming(path):
        form, rows = _recognise(raw, form, options)
    if not rows:
        raise InputError(f"{path}: this {form} holds no gather, scatter or other indexed op")
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: {len(rows):,} rows are over the limit of {MAX_ROWS:,}; split it")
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
        paths.append(save(case, Path(out)))
    return Imported(form, tuple(paths), tuple(skipped))


def check_folder(out: str | Path) -> None:
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"--out {out} is a file; name a folder")


def save(case: Case, folder: Path) -> Path:
    """A file that is there may have been marked since, so it stays unless it cannot be read."""
    path = folder / corpus.name_of(case)
    try:
        read_case(path, runnable=False)
    except InputError:
        write_case(case, path, MOST_LISTED_ELEMS)
    return path


def bad_index(case: Case) -> str | None:
    """What is out of range in a case whose indices are all inputs."""
    for node in (node for node in case.nodes if node.family == "indexed"):
        if case.inputs.keys() >= set(node.index_args):
            values = [
                case.inputs[arg].view() if arg in case.inputs else np.zeros(()) for arg in node.args
            ]
            try:
                prepared(indexed_op(node.op), case.axes(node), values, node.attrs)
            except IndexOutOfRange as error:
                return str(error)
    return None


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _import_dump(path: Path, form: str, out: Path, options: _Options) -> Imported:
    if options.sizes or options.inputs:
        raise InputError(_NO_MODEL)
    notes: list[str] = []
    if (path / dump.MANIFEST).is_file() and not options.types:
        case = dump.from_manifest(path)
    else:
        contents = dump.typed(dump_files.read(path, form), options.types)
        case = dump.case_of(contents, options.op, options.settings, notes)
    case.check_runnable()
    if problem := bad_index(case):
        notes.append(f"{problem}, which kernels leave undefined; the case expects that error")
    case = replace(
        case, origin=f"imported from {path.resolve().name}", expect_index_error=bool(problem)
    )
    return Imported(form, (save(case, out),), (), tuple(notes))


def _model_inputs(options: _Options) -> dict[str, Array]:
    if options.inputs is None:
        return {}
    with _naming(f"--inputs {options.inputs}"):
        form = dump_files.form_of(options.inputs)
        if form is None or form == dump_files.WORKBOOK:
            raise InputError("is no .npz, .pt or .safetensors file, or folder; check the path")
        contents = dump.typed(dump_files.read(options.inputs, form), options.types)
        if not contents:
            raise InputError("holds no tensor; check the path")
        return {name: dump.array_of(name, value) for name, value in contents.items()}


def _is_model(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(1) == _IR_VERSION_TAG


def _seed(name: str, occurrence: int) -> int:
    """From the row's name, so that its values stay when rows are added above it."""
    text = f"{occurrence} {name.lower()}".encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=3).digest(), "big")


def _recognise(raw: bytes, form: str | None, options: _Options) -> tuple[str, list[Row]]:
    op = options.op and options.op.op.name
    if options.settings or (options.types and not options.inputs):
        raise InputError("is no dump of tensors; leave --set and --tensor out")
    if raw.startswith(_OLD_WORKBOOK):
        raise InputError("is an old or encrypted workbook; save it as .xlsx or CSV")
    if raw.startswith(_IR_VERSION_TAG):
        if find_spec("onnx") is None:
            raise InputError(
                "an ONNX model needs the onnx extra; run: pip install 'strideproof[onnx]'"
            )
        from strideproof.verify.formats.reading import onnx_model

        if (rows := onnx_model.read(raw, options.sizes, op, _model_inputs(options))) is None:
            raise InputError("starts as an ONNX model but is damaged or cut short; export it again")
        return "ONNX model", rows
    if options.sizes or options.inputs:
        raise InputError(_NO_MODEL)
    texts = workbook.sheets(raw) if form else [textfile.decode(raw)]
    if not "".join(texts).strip():
        raise InputError("the file is empty; give a table or a model")
    tables = list(filter(None, (_table(text, op) for text in texts)))
    if not tables:
        raise InputError(_UNKNOWN)
    forms = " and ".join(dict.fromkeys(form for form, _ in tables))
    return forms, [row for _, rows in tables for row in rows]


def _table(text: str, op: str | None) -> tuple[str, list[Row]] | None:
    found = [
        ("TTK table", ttk.read(text, op)),
        ("PyPTO table", pypto.read_csv(text, op)),
        ("operator log", aten_log.read_text(text, op)),
    ]
    if all(rows is None for _, rows in found) and _JSON_START.search(text[:4096]):
        document = parse_json(text)
        if isinstance(document, dict) and {"format", "nodes"} <= document.keys():
            raise InputError("is already a case file; run it with `strideproof check`")
        found = [
            ("PyPTO table", pypto.read_json(document, op)),
            ("ATK table", atk.read(document, op)),
            ("operator log", aten_log.read_json(document, op)),
        ]
    return next(((form, rows) for form, rows in found if rows is not None), None)
