"""`strideproof report`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from strideproof.verify.cli import options
from strideproof.verify.cli.output import emit_json, finish, say, warn
from strideproof.verify.cli.skips import show_declines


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
    all_reasons: options.AllReasons = False,
    json: options.Json = False,
) -> None:
    """Write report.html, junit.xml, summary.md and report.sarif into DIR."""
    from strideproof.verify.campaign import operators
    from strideproof.verify.campaign.folder import load
    from strideproof.verify.report import write, write_overview
    from strideproof.verify.report.content import Report

    options.load_ops(op, op_files)
    if operators.holds_operators(folder):
        many = operators.load(folder)
        campaigns, written = list(many.campaigns.values()), write_overview(many)
    else:
        campaigns = [load(folder)]
        written = write(campaigns[0], proofs)
    paths, damaged = list(map(str, written)), [one for one in campaigns if one.damage]
    if json:
        emit_json({"paths": paths, "damage": [text for one in damaged for text in one.damage]})
    else:
        say(f"Wrote {', '.join(paths)}")
        if all_reasons:
            rows = (row for one in campaigns for row in Report(one, (), "").declines())
            show_declines(Counter({(name, why): n for name, why, n in rows}), True, every=True)
    for campaign in damaged:
        warn(f"warning: {campaign.damage_report}")
    finish(undecided=bool(damaged))
