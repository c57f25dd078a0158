"""`strideproof init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli.options import Json
from strideproof.verify.cli.output import emit_json, finish, say


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    op: Annotated[
        str | None, Option("--op", metavar="OP", help="The op of the kernel. Default: a gather.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(
            "--dialect",
            metavar="NAME",
            help="simt, vector or register. Default: the first that the chip runs.",
        ),
    ] = None,
    chip: Annotated[
        str | None, Option("--chip", metavar="CHIP", help="ascend950 (default) or ascend910b.")
    ] = None,
    examples: Annotated[
        bool, Option("--examples", help="Write the manual's examples into DIR/examples instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the settings for an operator folder; elsewhere, a working kernel to start from."""
    from strideproof.verify.native.chips import DEFAULT_CHIP
    from strideproof.verify.native.scaffold import write_examples, write_starter

    if examples:
        if op or dialect or chip:
            raise InputError("--examples writes all examples; leave out --op, --dialect and --chip")
        paths = write_examples(folder)
    elif (folder / "op_host").is_dir():
        from strideproof.verify.fit.settings_file import write_settings

        paths = write_settings(folder, op, chip)
    else:
        paths = write_starter(folder, op, dialect, chip or DEFAULT_CHIP)
    if as_json:
        emit_json({"files": list(map(str, paths))})
        finish()
    if examples:
        say(f"wrote {len(paths)} files into {folder / 'examples'}")
        finish()
    for path in paths:
        say(f"wrote {path}")
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    say(f"\nFuzz it with: {enter}strideproof fuzz")
    finish()
