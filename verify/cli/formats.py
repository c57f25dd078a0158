"""`strideproof import` and `strideproof export`."""

from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options
from strideproof.verify.cli.output import emit_json, say, warn


class Form(str, Enum):
    numpy = "numpy"
    torch = "torch"
    pytest = "pytest"
    onnx = "onnx"
    bin = "bin"
    ttk = "ttk"


def import_(
    file: Annotated[
        str, Argument(metavar="FILE", help="A TTK, ATK or PyPTO table, or an ONNX model.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Write the case files here.")],
    dim: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="A model's symbolic size. Repeatable.")
    ] = None,
    op: Annotated[
        str | None,
        Option(
            "--op",
            metavar="OP",
            help="The op for a row that several can express: a name, or FILE.py:NAME.",
        ),
    ] = None,
    op_files: options.OpFiles = None,
    json: options.Json = False,
) -> None:
    """Turn a case table or an ONNX model into case files."""
    from strideproof.models.ir.ops import find_op
    from strideproof.verify.formats.reading import import_file

    sizes = {}
    for name, _, size in (text.rpartition("=") for text in dim or ()):
        if not name or not size.isdecimal() or len(size) > 12:
            raise InputError("--dim takes NAME=N, such as batch_size=4")
        sizes[name] = int(size)
    named = find_op(options.load_ops(op, op_files) or "")
    done = import_file(file, out, sizes, named and named.op.name)
    if json:
        skipped = [asdict(one) for one in done.skipped]
        emit_json({"imported": list(map(str, done.paths)), "skipped": skipped, "format": done.form})
        return
    for one in done.skipped:
        say(f"skipped row {one.row}{f' ({one.name})' if one.name else ''}: {one.reason}")
    say(f"{done.form}: {len(done.paths):,} imported into {out}, {len(done.skipped):,} skipped")


def export(
    case: Annotated[str, Argument(metavar="CASE", help="A case file.")],
    to: Annotated[Form, Option(case_sensitive=False, help="The form of the repro.")],
    out: Annotated[Path, Option(metavar="PATH", help="The file to write; for bin, a folder.")],
    target: Annotated[
        str | None,
        Option(
            "--target",
            metavar="TARGET",
            help="What a script runs: FILE.py:FUNC, MODULE:FUNC, either after torch: or triton:, "
            "torch or inductor. Default: the target noted in the case.",
        ),
    ] = None,
    op: options.Op = None,
    op_files: options.OpFiles = None,
    in_place: options.InPlace = None,
    out_of_range: options.OutOfRange = None,
    negative_out_of_range: options.NegativeOutOfRange = None,
    accumulates_float32: options.AccumulatesFloat32 = None,
    fresh_result: options.FreshResult = None,
    rerun: Annotated[
        bool, Option(help="Run the export, and so its target, to see that it still fails.")
    ] = True,
    json: options.Json = False,
) -> None:
    """Write a repro that needs no strideproof."""
    from strideproof.verify.formats.writing import export_file

    op = options.load_ops(op, op_files)
    flags = {
        "in_place": in_place,
        "out_of_range": out_of_range,
        "negative_out_of_range": negative_out_of_range,
        "accumulates_float32": accumulates_float32,
        "fresh_result": fresh_result,
    }
    promises = {name: value for name, value in flags.items() if value}
    done = export_file(case, to.value, out, target, op, rerun=rerun, promises=promises)
    paths = list(map(str, done.paths))
    if json:
        emit_json({"paths": paths, "notes": done.notes, "fails": done.fails})
        return
    say(f"Wrote {', '.join(paths)}")
    for note in done.notes:
        warn(f"note: {note}")
