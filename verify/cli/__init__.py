"""The command line: arguments, printing and exit status. Commands load their work on first use."""

import io
import os
import sys
from typing import Annotated

import typer

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import (
    capture,
    check,
    corpus,
    doctor,
    faults,
    formats,
    fuzz,
    init,
    layout,
    minimize,
    prove,
    report,
    schema,
)
from strideproof.verify.cli.output import BAD_INPUT, refuse

app = typer.Typer(
    help="Find bugs in gather, scatter and index kernels, or prove them absent.",
    epilog="Exit status: 0 nothing found, 1 a finding, 2 bad input, 3 undecided.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"strideproof {version('strideproof')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for _command in (
    fuzz.fuzz,
    check.check,
    minimize.minimize,
    check.replay,
    prove.prove,
    layout.layout,
    faults.faults,
    report.report,
    capture.capture,
    formats.import_,
    formats.export,
    schema.schema,
    init.init,
    doctor.doctor,
):
    _settings = capture.SETTINGS if _command is capture.capture else None
    app.command(_command.__name__.rstrip("_"), context_settings=_settings)(_command)
app.add_typer(corpus.app, name="corpus")
_root_command = typer.main.get_command(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal's encoding may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _root_command(prog_name="strideproof")
    except InputError as error:
        refuse(str(error))
    except MemoryError:
        refuse("out of memory; use smaller tensors, or a machine with more")
    except OSError as error:
        if error.errno is None:
            raise
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        refuse(f"{where}{error.strerror}")
    sys.exit(BAD_INPUT)
