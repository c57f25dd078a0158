"""`strideproof corpus add`, `list` and `prune`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options
from strideproof.verify.cli.output import emit_json, finish, say, table, warn

app = Typer(help="Keep a folder of repros.", no_args_is_help=True, rich_markup_mode=None)
CorpusDir = Annotated[Path, Argument(metavar="CORPUS", help="A folder of case files.")]


@app.command()
def add(
    corpus_dir: CorpusDir,
    sources: Annotated[
        list[Path], Argument(metavar="CASE...", help="Case files, or a campaign's folder.")
    ],
    known: Annotated[
        str | None, Option(metavar="REASON", help="Accept the failure, for this reason or ticket.")
    ] = None,
    op: options.OwnOp = None,
    op_files: options.OpFiles = None,
    json: options.Json = False,
) -> None:
    """Add cases under readable names. One that is there already is not added again."""
    from strideproof.verify.campaign.folder import repros
    from strideproof.verify.findings import corpus

    if known is not None and not known.strip():
        raise InputError("--known: is empty; give a reason or a ticket")
    options.load_ops(op, op_files)
    incoming = [case for source in sources for case in repros(source)]
    held = corpus.Corpus(corpus_dir)
    added = []
    for case in incoming:
        path, new = held.add(corpus.marked(case, known) if known else case)
        added.append({"path": str(path), "new": new})
    if json:
        emit_json({"cases": added})
        return
    for entry in added:
        say(f"{'added' if entry['new'] else 'marked' if known else 'already in'} {entry['path']}")
    if not added:
        say("Nothing to add.")


@app.command("list")
def list_(
    corpus_dir: CorpusDir,
    op: options.OwnOp = None,
    op_files: options.OpFiles = None,
    json: options.Json = False,
) -> None:
    """List the cases, with how each fails and whether that is accepted."""
    from strideproof.models.ir.case import Record
    from strideproof.verify.findings import corpus

    options.load_ops(op, op_files)
    rows = []
    for path, case in corpus.cases(corpus_dir, runnable=False):
        record = case.finding or Record()
        row = {"path": str(path), "op": corpus.main_op(case), "elements": case.elements}
        rows.append(row | {"target": record.target, "kind": record.kind, "known": record.known})
    if json:
        emit_json({"cases": rows})
    elif rows:
        table(list(rows[0]), [["" if v is None else v for v in row.values()] for row in rows])
    else:
        say(f"{corpus_dir} holds no case.")


@app.command()
@options.with_target_flags
def prune(
    corpus_dir: CorpusDir,
    *,
    targeting: options.Targeting,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    json: options.Json = False,
) -> None:
    """Remove duplicates. With --target, also unmark fixed cases and keep one repro per bug."""
    from strideproof.verify import config
    from strideproof.verify.campaign import request
    from strideproof.verify.campaign.work.open_targets import CampaignJob, OpenTargets
    from strideproof.verify.findings.prune import prune as planned

    if targeting.keys() & {"targets", "faults"}:
        settings = request.settings(targeting, config.load(op=targeting.get("op")))
        with closing(OpenTargets(CampaignJob(settings, settings.specs))) as targets:
            changes, doubts = planned(corpus_dir, targets)
    else:
        options.load_ops(targeting.get("op"), None)
        changes, doubts = planned(corpus_dir, None)
    done = []
    for change in changes:
        if not dry_run:
            change.apply()
        action = "remove" if change.rewritten is None else "unmark"
        done.append({"path": str(change.path), "action": action, "reason": change.reason})
    if json:
        emit_json({"changes": done, "dry_run": dry_run, "undecided": doubts})
    else:
        for entry in done:
            say(f"{'would ' * dry_run}{entry['action']} {entry['path']}: {entry['reason']}")
        if not done:
            say("Nothing to prune.")
    for doubt in doubts:
        warn(f"warning: {doubt}")
    finish(undecided=bool(doubts))
