"""`strideproof check` and `strideproof replay`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Exit, Option

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.text import escaped
from strideproof.verify.cli import options
from strideproof.verify.cli.output import BAD_INPUT, emit_json, finish, refuse, say, warn

if TYPE_CHECKING:
    from strideproof.verify.replay import CheckedFile
    from strideproof.verify.results import Result
    from strideproof.verify.selection import Selection

Explain = Annotated[bool, Option("--explain", help="Print each model's plan.")]
_COLORS = {"pass": "green", "fail": "red", "known": "yellow"}


@options.with_target_flags
def check(
    cases: Annotated[
        list[str], Argument(metavar="CASE...", help="Case files, or folders of them.")
    ],
    *,
    targeting: options.Targeting,
    explain: Explain = False,
    rtol: options.Rtol = None,
    atol: options.Atol = None,
    json: options.Json = False,
) -> None:
    """Run case files on the oracle and the targets, and compare."""
    from strideproof.verify.selection import select

    paths = [
        path for given in cases for path in (_within(given) if Path(given).is_dir() else [given])
    ]
    _run(paths, select(targeting, rtol, atol), explain, json, brief=False)


@options.with_target_flags
def replay(
    folder: Annotated[
        str | None, Argument(metavar="[DIR]", help="A corpus. Default: the one that ships.")
    ] = None,
    *,
    targeting: options.Targeting,
    explain: Explain = False,
    rtol: options.Rtol = None,
    atol: options.Atol = None,
    json: options.Json = False,
) -> None:
    """Run every case of a corpus. Failures that are marked as known do not fail the run."""
    from strideproof.verify.replay import shipped_corpus
    from strideproof.verify.selection import select

    paths = _within(folder or str(shipped_corpus()))
    selection = select(targeting, rtol, atol)
    _run(paths, selection, explain, json, brief=not explain)


def _within(folder: str) -> list[str]:
    from strideproof.verify.findings import corpus

    if Path(folder, "campaign.json").is_file():
        from strideproof.verify.campaign.folder import load_whole

        paths = sorted(one.path for one in load_whole(folder).findings if one.status != "fixed")
    else:
        paths = corpus.paths(folder)
    if not paths:
        raise InputError(f"{folder}: holds no case files; give a folder with *.json cases")
    return [str(path) for path in paths]


def _run(
    paths: list[str], selection: "Selection", explain: bool, json: bool, brief: bool
) -> NoReturn:
    """A bad file is reported and the others still run."""
    from strideproof.verify.replay import check_file, opened
    from strideproof.verify.targets.conditions import one_thread_warnings

    entries: list[dict[str, Any]] = []
    errors: list[str] = []
    doubts: list[str] = []
    found = False
    with opened(selection.specs, selection.tolerance) as subjects:
        for path in paths:
            try:
                checked = check_file(path, subjects, beside=paths)
            except InputError as error:
                errors.append(str(error))
                refuse(str(error))
                continue
            if not json:
                if not entries and not selection.named:
                    say("No --target given: running the built-in models.")
                _print(checked, explain, brief)
            entries += [_entry(checked, result, explain) for result in checked.results]
            found = found or checked.fails_run
            untested = checked.undecided.items()
            doubts += [f"{path} is undecided on {name}: {why}" for name, why in untested]
    if json:
        notes = {"builtin_models": not selection.named, "errors": errors, "undecided": doubts}
        emit_json({"results": entries, **notes})
    elif entries:
        say(_totals(entries))
    if errors:
        raise Exit(BAD_INPUT)
    ran = {entry["target"] for entry in entries if entry["status"] != "declined"}
    idle = [s.text for s in selection.specs if selection.named and escaped(s.text) not in ran]
    doubts += [f"{name} compared no case" for name in idle]
    if not ran:
        doubts.append("no element of any case has a single right answer")
    for line in [*doubts, *one_thread_warnings(selection.specs)]:
        warn(f"warning: {line}")
    finish(found=found, undecided=bool(doubts))


def _entry(checked: "CheckedFile", result: "Result", explain: bool) -> dict[str, Any]:
    from strideproof.verify.check import agreement

    entry: dict[str, Any] = {"case": checked.path, "target": result.target, "status": result.status}
    if result.status == "declined":
        entry["reason"] = result.reason
    else:
        entry |= {"variant": result.variant, "uncompared": result.uncompared}
    if result.status == "fail":
        entry |= {
            "kind": result.kind,
            "site": result.site,
            "threads": result.threads,
            "message": result.message,
            "known": checked.known.get(result.target),
            "agreement": agreement(checked.verdict),
        }
    if wrong := result.difference:
        keys = ("output", "coordinate", "got", "wanted", "count")
        entry["difference"] = {key: getattr(wrong, key) for key in keys}
    if explain:
        entry["plan"] = result.plan
    return entry


def _print(checked: "CheckedFile", explain: bool, brief: bool) -> None:
    from strideproof.verify.check import agreement
    from strideproof.verify.targets.conditions import found_with

    verdict = checked.verdict
    ran = [result.target for result in checked.results if result.status == "pass"]
    if brief and ran and not verdict.failures and not checked.undecided:
        say(f"pass  {checked.path}  ({', '.join(ran)})")
        return
    say(checked.path)
    if verdict.case.finding and (conditions := found_with(verdict.case.finding)):
        say(f"  found with {conditions}")
    width = max(len(result.target) for result in checked.results)
    for result in checked.results:
        known = checked.known.get(result.target)
        status = "known" if known else result.status
        notes = [result.reason, result.variant and f"[{result.variant}]"]
        if result.threads:
            notes.append(f"[threads: {result.threads}]")
        if result.status == "fail":
            notes += [f"{result.kind}: {result.message}", f"({known})" if known else ""]
        if result.uncompared:
            notes.append(f"({result.uncompared:,} elements have no single right answer)")
        line = f"  {result.target:{width}}  {status:8}  {' '.join(filter(None, notes))}"
        say(line.rstrip(), _COLORS.get(status))
        for step in result.plan if explain else ():
            say(f"      {step}")
    if any(result.status == "fail" for result in verdict.results):
        say("  agree: " + "  |  ".join(" = ".join(group) for group in agreement(verdict)))


def _totals(entries: list[dict[str, Any]]) -> str:
    counts = Counter("known" if entry.get("known") else entry["status"] for entry in entries)
    cases = len({entry["case"] for entry in entries})
    parts = [f"{counts[status]} {status}" for status in ("pass", "fail", "known", "declined")]
    return f"{cases} case{'s' * (cases != 1)}: {', '.join(parts)}"
