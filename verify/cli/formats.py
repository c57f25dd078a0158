"""`strideproof import` and `strideproof export`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options, skips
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
        str,
        Argument(
            metavar="FILE",
            help="A TTK, ATK or PyPTO table, an operator log, an ONNX model, or a dump: "
            ".npz, .pt, .safetensors, or a folder of .npy or .bin files.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Write the case files here.")],
    op: Annotated[
        str | None,
        Option(
            "--op",
            metavar="OP",
            help="The op that a dump is a call of, or that is preferred for a row: "
            "a name, or FILE.py:NAME.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="For a dump: an attribute, or which tensor an operand is. Repeatable.",
        ),
    ] = None,
    tensor: Annotated[
        list[str] | None,
        Option(metavar="NAME=DTYPE:2x3", help="What a dump's raw bytes are. Repeatable."),
    ] = None,
    dim: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="A model's symbolic size. Repeatable.")
    ] = None,
    inputs: Annotated[
        Path | None, Option(metavar="DUMP", help="Run the model on these, and keep its indices.")
    ] = None,
    op_files: options.OpFiles = None,
    all_reasons: options.AllReasons = False,
    json: options.Json = False,
) -> None:
    """Turn a dump, a model, a log or a case table into case files."""
    from strideproof.verify.formats.reading import import_file

    sizes = {}
    for name, _, size in (text.rpartition("=") for text in dim or ()):
        if not name or not size.isdecimal() or len(size) > 12:
            raise InputError("--dim takes NAME=N, such as batch_size=4")
        sizes[name] = int(size)
    done = import_file(
        file,
        out,
        sizes,
        options.load_ops(op, op_files),
        inputs=inputs,
        settings=_pairs(settings, "--set takes NAME=VALUE, such as axis=1"),
        types=_pairs(tensor, "--tensor takes NAME=DTYPE:SHAPE, such as x=float32:2x3"),
    )
    if json:
        emit_json(skips.document(done.paths, done.skipped) | {"format": done.form})
    else:
        skips.show(done.skipped, "row", all_reasons)
        where = done.paths[0] if len(done.paths) == 1 else out
        say(
            f"{done.form}: {len(done.paths):,} imported into {where}, {len(done.skipped):,} skipped"
        )
    for note in done.notes:
        warn(f"note: {note}")


def _pairs(texts: list[str] | None, usage: str) -> dict[str, str]:
    parts = [text.partition("=") for text in texts or ()]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise InputError(usage)
    return {name.strip(): value.strip() for name, _, value in parts}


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
