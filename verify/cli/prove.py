"""`strideproof prove`."""

import os
import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options
from strideproof.verify.cli.domain import Narrowing, with_domain_flags
from strideproof.verify.cli.output import emit_json, finish, printable, say

if TYPE_CHECKING:
    from strideproof.verify.proofs.theorem import Outcome, Theorem

_WIDTH = 100
_MAX_DEFAULT_JOBS = 8


@with_domain_flags
def prove(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME... | FILE.py]",
            help="Built-in theorems (layout, T1, 'magic-*'), or a file of your own. Default: all.",
        ),
    ] = None,
    classifier: Annotated[
        str | None,
        Option(
            metavar="FILE:FUNC",
            help="Prove that FUNC(shape, strides), in Python or C++, accepts no overlap.",
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(
            "--target",
            metavar="triton:FILE.py:FUNC",
            help="Prove that every access of this wrapper's kernels is in bounds.",
        ),
    ] = None,
    op: options.Op = None,
    op_files: options.OpFiles = None,
    in_place: options.InPlace = None,
    rank: Annotated[
        int | None, Option(metavar="R", help="The rank for --classifier or --target.")
    ] = None,
    claim: Annotated[
        str | None,
        Option(
            "--claim",
            metavar="CLAIM",
            help="What accepted layouts are: no-overlap (the default, which lets a stride of 0 "
            "repeat elements), injective, dense or contiguous.",
        ),
    ] = None,
    same_as: Annotated[
        str | None,
        Option(metavar="FILE:FUNC", help="Prove that this rule accepts the same layouts."),
    ] = None,
    case: Annotated[
        str | None,
        Option(
            "--case", metavar="CASE", help="Prove the models in bounds on a case, for any index."
        ),
    ] = None,
    fault: options.Faults = None,
    listing: Annotated[bool, Option("--list", help="Only list the theorems and scopes.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write counterexamples that can run as case files.")
    ] = None,
    smtlib: Annotated[
        Path | None, Option(metavar="DIR", help="Write the queries, for another solver to check.")
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="A theorem that takes longer is unknown.")
    ] = 60,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Proofs run at once.")] = None,
    json: options.Json = False,
    *,
    narrowing: Narrowing,
) -> None:
    """Prove theorems about address arithmetic, for unbounded sizes."""
    from strideproof.verify import user_code
    from strideproof.verify.proofs import request, runner
    from strideproof.verify.proofs.engine import scope_of

    request.check_timeout(timeout)
    if target is not None:
        if names or classifier or case or fault or claim or same_as:
            raise InputError("--target excludes names, --classifier, --case and their flags")
        theorems = [_about_kernel(target, op, op_files, bool(in_place), rank, narrowing)]
        declined: dict[str, str] = {}
    elif op or in_place or narrowing != Narrowing():
        raise InputError("--op and the domain's flags are about a kernel; add --target")
    else:
        user_code.load_ops(op_files or ())
        theorems, declined = request.theorems_for(
            names or [], classifier, rank, case, fault or [], claim, same_as
        )
    if listing:
        _list(
            [{"name": t.name, "expected": t.expected, "scope": scope_of(t)} for t in theorems], json
        )
        finish()
    for folder in filter(None, (out, smtlib)):
        folder.mkdir(parents=True, exist_ok=True)
    jobs = jobs or min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS)
    arriving = runner.prove_all(theorems, timeout, jobs, keep_queries=smtlib is not None)
    results, outcomes = [], []
    for outcome in _in_order(arriving, [theorem.name for theorem in theorems]):
        if smtlib:
            runner.write_queries(outcome, smtlib)
        saved = runner.write_counterexample(outcome, out) if out else None
        outcomes.append(outcome)
        results.append(_document(outcome, saved))
        if not json:
            _print(outcome, saved, in_full=bool(names or classifier or case or target))
    if json:
        skipped = [{"name": name, "reason": reason} for name, reason in declined.items()]
        emit_json({"results": results} | ({"declined": skipped} if case else {}))
    else:
        for name, reason in declined.items():
            say(f"declined {name}: {reason}")
        _summarize(outcomes)
    undecided = not outcomes or any(outcome.status == "unknown" for outcome in outcomes)
    finish(any(outcome.is_surprise for outcome in outcomes), undecided)


def _about_kernel(
    target: str,
    op: str | None,
    op_files: list[str] | None,
    in_place: bool,
    rank: int | None,
    narrowing: Narrowing,
) -> "Theorem":
    from strideproof.verify.triton_proof import LIMITS, kernel_theorem

    if rank is None:
        raise InputError("--target and --rank go together; give the first operand's rank")
    rest = {**narrowing.overrides, "op_files": op_files}
    limits = {key: rest.pop(key) for key in LIMITS if key in rest}
    with redirect_stdout(sys.stderr):  # the wrapper's module may print as it is imported
        loaded = Narrowing(narrowing.config, rest).load(op)
        return kernel_theorem(target, loaded, rank, in_place, limits)


def _in_order(arriving: Iterator["Outcome"], names: Sequence[str]) -> Iterator["Outcome"]:
    """Holds back outcomes that come early. A terminal is told what is being waited for."""
    done: dict[str, Outcome] = {}
    for at, name in enumerate(names):
        while name not in done:
            _status(f"[{at + len(done)}/{len(names)}] proving {printable(name)[:50]}")
            outcome = next(arriving)
            done[outcome.name] = outcome
        _status("")
        yield done.pop(name)


def _status(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _list(entries: list[dict[str, Any]], json: bool) -> None:
    if json:
        emit_json({"theorems": entries})
        return
    for entry in entries:
        say(entry["name"] + (" (expected to be refuted)" * (entry["expected"] == "refuted")))
        _detail(entry["scope"])


def _document(outcome: "Outcome", saved: Path | None) -> dict[str, Any]:
    keys = ("name", "status", "scope", "expected", "reason", "counterexample", "example")
    document = {key: getattr(outcome, key) for key in keys}
    document |= {"seconds": round(outcome.seconds, 3), "case": saved and str(saved)}
    return {key: value for key, value in document.items() if value is not None}


def _detail(text: str) -> None:
    indent = " " * 9
    say(
        textwrap.fill(
            text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )
    )


def _values(values: Mapping[str, Any]) -> None:
    width = max(map(len, values), default=0)
    for name, value in values.items():
        say(f"{'':11}{name:<{width}}  {value}")


def _print(outcome: "Outcome", saved: Path | None, in_full: bool) -> None:
    note = ""
    if outcome.expected and (outcome.is_surprise or outcome.status == "refuted"):
        note = (
            f", but expected to be {outcome.expected}" if outcome.is_surprise else ", as expected"
        )
    color = "red" if outcome.is_surprise else "yellow" if outcome.status == "unknown" else "green"
    say(f"{outcome.status:<8} {outcome.name}  ({outcome.seconds:.2f} s{note})", color)
    if outcome.status == "unknown":
        _detail(outcome.reason or "")
    elif in_full or outcome.is_surprise:
        _detail(f"scope: {outcome.scope}")
        if outcome.counterexample is not None:
            _detail(f"false: {outcome.reason}")
            _values(outcome.counterexample)
        elif outcome.example:
            _detail("it covers, for example:")
            _values(outcome.example)
    if saved and outcome.case:
        record = outcome.case.finding
        switches = "".join(f" --fault {name}" for name in (record.faults if record else ()))
        if record and record.op:
            flags = ["--target", str(record.target), "--op", record.op]
            switches += " " + shlex.join(flags + ["--in-place"] * ("in_place" in record.options))
        say(f"{'':9}run it: strideproof check {saved}{switches}")
    elif outcome.case and in_full:
        _detail("--out DIR writes this counterexample as a case file")


def _summarize(outcomes: Sequence["Outcome"]) -> None:
    if len(outcomes) > 1:
        counts = Counter(
            one.status + " as expected" * (one.status == one.expected == "refuted")
            for one in outcomes
        )
        say("\n" + ", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
