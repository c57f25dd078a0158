"""`strideproof fuzz`."""

import os
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from strideproof.verify.cli import options
from strideproof.verify.cli.domain import Narrowing, with_domain_flags
from strideproof.verify.cli.output import emit_json, finish, say, warn


class Engine(str, Enum):
    hypothesis = "hypothesis"
    random = "random"


@with_domain_flags
@options.with_target_flags
def fuzz(
    *,
    targeting: options.Targeting,
    time: Annotated[
        str | None,
        Option("--time", metavar="DURATION", help="Search this long: 30s (default), 10m, 8h."),
    ] = None,
    cases: Annotated[
        int | None, Option("--cases", min=0, metavar="N", help="Stop after N compared cases.")
    ] = None,
    stop_after: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after N new or regressed findings.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="With --cases, fixes which cases run. Default: fresh.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The campaign's folder. Default: new, in strideproof-out/."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the campaign in --out, or with the latest.")
    ] = False,
    corpus: Annotated[
        Path | None, Option(metavar="DIR", help="Replay this corpus first, and triage against it.")
    ] = None,
    vary: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Search the neighbours of these cases.")
    ] = None,
    changed_since: Annotated[
        str | None,
        Option(metavar="REVISION", help="Only the operator folders that differ from this in git."),
    ] = None,
    jobs: Annotated[
        int, Option("--jobs", "-j", min=1, max=1024, metavar="N", help="Worker processes.")
    ] = 1,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Dask cluster; `local` starts one on loopback."),
    ] = None,
    upload: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="One more file or folder for Dask's workers. Repeatable."),
    ] = None,
    engine: Annotated[
        Engine | None, Option(help="What makes the generator's decisions. Default: hypothesis.")
    ] = None,
    feedback: Annotated[
        bool | None,
        Option(help="Let the branches and comparisons of your code steer the search. Default: on."),
    ] = None,
    fail_flaky: Annotated[
        bool, Option("--fail-flaky", help="Also fail on a finding that no rerun repeats.")
    ] = False,
    all_reasons: options.AllReasons = False,
    json: options.Json = False,
    narrowing: Narrowing,
) -> None:
    """Search for bugs, and save one minimized repro for each."""
    from strideproof.verify import report
    from strideproof.verify.campaign import folder, launch, operators, origin, request, summary
    from strideproof.verify.campaign.settings import CampaignBudget, parse_duration
    from strideproof.verify.campaign.work.open_targets import CampaignJob
    from strideproof.verify.cli import fuzz_operators, fuzz_output

    time_s = None if time is None else parse_duration(time)
    budget = CampaignBudget(time_s=time_s, cases=cases, stop_after=stop_after)
    root = out or request.default_folder(resume)
    states = (root / folder.STATE, root / operators.STATE)
    if resume and not targeting.get("targets") and (home := origin.left_behind(states)):
        warn(f"Resuming in {home}, where the campaign began; files are named from there")
        root = root.resolve()
        os.chdir(home)
    given = {
        "seed": seed,
        **targeting,
        "engine": engine and engine.value,
        "feedback": feedback,
        "corpus": corpus and str(corpus),
        "vary": vary and str(vary),
    }
    workers = launch.Workers(jobs, scheduler, tuple(upload or ()))
    named = targeting.get("targets") or (
        () if resume else narrowing.load(targeting.get("op")).targets
    )
    many = fuzz_operators.expanded(named, targeting.get("chip"), changed_since)
    if many is not None or operators.holds_operators(root):
        flags = {"resume": resume, "json": json, "fail_flaky": fail_flaky}
        fuzz_operators.run(root, many, given, narrowing, budget, workers, **flags)
    earlier = request.earlier(root, budget, warn) if resume else None
    named = named or (earlier.targets if earlier else ())
    config = narrowing.load(targeting.get("op") or (earlier.op if earlier else None), named)
    settings = request.settings(given, config, earlier, narrowing != Narrowing(), root)
    if config.path and not earlier and not json:
        say(f"Settings from {config.path}")
    with (
        launch.stopping_on_signals() as stop,
        fuzz_output.watching(root, settings, quiet=json) as watcher,
    ):
        campaign = launch.run(
            root,
            CampaignJob(settings, settings.specs),
            budget,
            workers,
            resume=resume,
            watcher=watcher,
            stop=stop,
        )
        page, *_ = report.write(campaign)
    if json:
        emit_json(summary.document(campaign) | {"report": str(page)})
    else:
        fuzz_output.conclude(campaign, all_reasons)
        say(f"Report: {page}")
    doubts = list(summary.doubts(campaign))
    for line in [*doubts, *summary.warnings(campaign)]:
        warn(f"warning: {line}")
    finish(found=summary.failed(campaign, fail_flaky), undecided=bool(doubts))
