"""`strideproof capture`."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options, skips
from strideproof.verify.cli.minimize import TIME_RAN_OUT, show_shrunk
from strideproof.verify.cli.output import emit_json, finish, say, warn

if TYPE_CHECKING:
    from strideproof.verify.capture.hunt import Hunt

SETTINGS = {"allow_interspersed_args": False}  # what follows the script is the script's


@options.with_target_flags
def capture(
    script: Annotated[
        list[str],
        Argument(metavar="SCRIPT.py [ARG...]", help="A PyTorch script. Our options come before."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Write the case files here.")],
    *,
    targeting: options.Targeting,
    graphs: Annotated[
        bool, Option("--graphs", help="Also save each call with the ops that would fuse with it.")
    ] = False,
    max_calls: Annotated[int, Option(min=1, metavar="N", help="Keep at most this many.")] = 400,
    max_bytes: Annotated[str, Option(metavar="SIZE", help="Of tensors: 500M, 4G.")] = "1G",
    time: Annotated[str, Option("--time", metavar="DURATION", help="Stop shrinking then.")] = "2m",
    rtol: options.Rtol = None,
    atol: options.Atol = None,
    all_reasons: options.AllReasons = False,
    json: options.Json = False,
) -> None:
    """Save a script's indexed calls as cases. With --target, check them and minimize a failure."""
    from strideproof.verify import replay
    from strideproof.verify.campaign.settings import parse_duration
    from strideproof.verify.capture import check_request, hunt
    from strideproof.verify.capture.keeper import Bounds
    from strideproof.verify.capture.script import ScriptJob, run
    from strideproof.verify.minimize import Budget
    from strideproof.verify.process.child import ending
    from strideproof.verify.selection import select

    check_request(out)
    bounds, budget = Bounds(max_calls, _size(max_bytes)), Budget(10**6, parse_duration(time))
    selection = select(targeting, rtol, atol)
    checks = "targets" in targeting or "faults" in targeting
    if checks:  # a mistake in a target should not cost a run of the script
        with replay.opened(selection.specs, selection.tolerance):
            pass
    out.mkdir(parents=True, exist_ok=True)
    home = out.absolute()
    with TemporaryDirectory(prefix=".capture-", dir=home) as scratch:
        extra = scratch if checks else None
        fused = str(home) if graphs else None if selection.specs[0].op else extra
        job = ScriptJob(bounds, selection.specs[0].op_files, scratch, str(home), fused, extra)
        captured, status = run(job, script, quiet=json)
        if status and not captured.entries:
            raise InputError(f"{script[0]} ended with {ending(status)} before any indexed call")
        found = hunt.hunt(captured.entries, selection, out, budget) if checks else hunt.Hunt()
    paths = [out / path.name for path in captured.paths if path.parent == home]
    if (repro := found.repro) and repro.whole not in paths:
        paths.append(repro.whole)
    if json:
        notes = {"repeats": captured.repeats, "script_status": status, **_document(found)}
        emit_json(skips.document(paths, captured.skipped) | notes)
    else:
        skips.show(captured.skipped, "call", all_reasons)
        say(f"{len(paths):,} saved into {out}, {len(captured.skipped):,} skipped")
        if captured.repeats:
            say(f"{captured.repeats:,} more had the shapes and line of an earlier call; not kept")
        _show(found, all_reasons)
    doubts = [f"{script[0]} ended with {ending(status)}; the calls until then are saved"] * bool(
        status
    )
    if not repro:
        doubts += [f"{name} compared no case" for name, n in found.compared.items() if not n]
        if checks and any(one.over for one in captured.entries):
            doubts.append("some calls were left out, and so not checked")
    for line in [*doubts, *[TIME_RAN_OUT] * bool(repro and not repro.small.finished)]:
        warn(f"warning: {line}")
    finish(found=bool(repro), undecided=bool(doubts))


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(?i)(\d{1,15}(?:\.\d+)?) ?([kmg]?)i?b?", text.strip())):
        raise InputError(f"--max-bytes: {text!r} is no size; write it as 500M or 4G")
    return int(float(match[1]) * 1024 ** ("", "k", "m", "g").index(match[2].lower()))


def _document(found: "Hunt") -> dict[str, Any]:
    findings = [
        {
            "path": str(one.path),
            "target": one.small.result.target,
            "kind": one.small.result.kind,
            "message": one.small.result.message,
            "line": one.entry.site.lines[0],
            "call": str(one.whole),
        }
        for one in filter(None, [found.repro])
    ]
    return {"compared": dict(found.compared), "findings": findings}


def _show(found: "Hunt", all_reasons: bool) -> None:
    for name, count in found.compared.items():
        declined = sum(n for (target, _), n in found.declined.items() if target == name)
        say(f"{name}: {count:,} compared, {declined:,} declined")
    skips.show_declines(found.declined, len(found.compared) > 1, all_reasons)
    if repro := found.repro:
        site = repro.entry.site
        fused = ", only with the ops around it" * (repro.entry.sort == "graph")
        say(f"\n{site.lines[0]}: {site.call} fails{fused}", "red")
        for line in [*filter(None, [site.source]), *(f"called from {at}" for at in site.lines[1:])]:
            say(f"    {line}")
        show_shrunk(repro.before, repro.small, [str(repro.path)])
    elif found.compared and all(found.compared.values()):
        say("No findings.")
