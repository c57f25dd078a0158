"""`strideproof report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from strideproof.verify.cli import options
from strideproof.verify.cli.output import emit_json, finish, say, warn


def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A campaign's folder; it may be running.")
    ],
    proofs: Annotated[
        Path | None,
        Option(metavar="FILE", help="The output of `prove --json`. Default: DIR/proofs.json."),
    ] = None,
    op: options.OwnOp = None,
    op_files: options.OpFiles = None,
    json: options.Json = False,
) -> None:
    """Write DIR/report.html, DIR/junit.xml and DIR/summary.md."""
    from strideproof.verify.campaign.folder import load
    from strideproof.verify.report import write

    options.load_ops(op, op_files)
    campaign = load(folder)
    paths = [str(path) for path in write(campaign, proofs)]
    if json:
        emit_json({"paths": paths, "damage": campaign.damage})
    else:
        say(f"Wrote {', '.join(paths)}")
    if campaign.damage:
        warn(f"warning: {campaign.damage_report}")
    finish(undecided=bool(campaign.damage))
