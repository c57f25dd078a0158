"""`strideproof minimize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options
from strideproof.verify.cli.output import emit_json, finish, say, warn

if TYPE_CHECKING:
    from strideproof.models.ir.case import Case
    from strideproof.verify.minimize import Minimized

TIME_RAN_OUT = "time ran out; minimize the result again, or give more --time"


@options.with_target_flags
def minimize(
    case: Annotated[str, Argument(metavar="CASE", help="A case file that fails.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the repro here.")] = None,
    save: Annotated[
        Path | None, Option(metavar="DIR", help="Add the repro to this corpus.")
    ] = None,
    *,
    targeting: options.Targeting,
    time: Annotated[str, Option("--time", metavar="DURATION", help="Stop shrinking then.")] = "2m",
    rtol: options.Rtol = None,
    atol: options.Atol = None,
    json: options.Json = False,
) -> None:
    """Shrink a failing case, keeping the same failure."""
    from strideproof.models.ir.casefile import dumps, to_document, write_case
    from strideproof.verify.campaign.settings import parse_duration
    from strideproof.verify.findings import corpus
    from strideproof.verify.minimize import Budget
    from strideproof.verify.replay import minimize_file
    from strideproof.verify.selection import select

    if out is not None and out.is_dir():
        raise InputError(f"--out {out} is a folder; name a file, or use --save for a corpus")
    if save is not None and save.exists() and not save.is_dir():
        raise InputError(f"--save {save} is a file; name a folder, or use --out for a file")
    selection = select(targeting, rtol, atol)
    budget = Budget(calls=10**6, seconds=parse_duration(time))
    before, small = minimize_file(case, selection.specs, selection.tolerance, budget)
    result, paths = small.result, []
    if out is not None:
        write_case(small.case, out)
        paths.append(str(out))
    if save is not None:
        paths.append(str(corpus.Corpus(save).add(small.case)[0]))
    if json:
        failure = {"target": result.target, "kind": result.kind, "message": result.message}
        effort = {"runs": small.calls, "finished": small.finished}
        emit_json({"paths": paths, **failure, **effort, "case": to_document(small.case)})
    elif not paths:
        say(dumps(small.case).rstrip())
    else:
        if not selection.named:
            say("No --target given: ran the built-in models.")
        show_shrunk(before, small, paths)
    if small.from_part:
        warn("note: to save memory, a failing part of the case was shrunk; `check` runs the whole")
    if not small.finished:
        warn(f"warning: {TIME_RAN_OUT}")
    finish()


def show_shrunk(before: "Case", small: "Minimized", paths: list[str]) -> None:
    say(f"{small.result.target}: {small.result.kind}: {small.result.message}")
    say(f"{_size(before)} -> {_size(small.case)}, in {small.calls:,} runs")
    say(f"Wrote {' and '.join(paths)}")


def _size(case: "Case") -> str:
    nodes, elements = len(case.nodes), sum(tensor.size for tensor in case.inputs.values())
    return f"{nodes} node{'s' * (nodes != 1)}, {elements:,} input elements"
