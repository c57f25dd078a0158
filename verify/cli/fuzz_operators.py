"""`strideproof fuzz` on a folder of operator folders."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from strideproof.models.ir.errors import InputError
from strideproof.verify import report
from strideproof.verify.campaign import folder, launch, operators, origin, request, summary
from strideproof.verify.campaign.settings import CampaignBudget, Settings
from strideproof.verify.campaign.turns import Turns
from strideproof.verify.cli import fuzz_output
from strideproof.verify.cli.domain import Narrowing
from strideproof.verify.cli.output import emit_json, finish, say, table, warn
from strideproof.verify.report.overview import COLUMNS, rows
from strideproof.verify.targets.folder_options import PREFIX


def expanded(targets: Sequence[str], chip: str | None, revision: str | None) -> list[str] | None:
    """A target for each operator; None if the targets need no campaign of campaigns."""
    paths = [Path(text.removeprefix(PREFIX)) for text in targets if text.startswith(PREFIX)]
    if revision is not None and not paths:
        raise InputError("--changed-since picks operator folders; add --target ascend:DIR")
    if not paths:
        return None
    from strideproof.verify.native.folder.changes import changed_since
    from strideproof.verify.native.folder.layout import operator_folders

    found = list(dict.fromkeys(one for path in paths for one in operator_folders(path) or [path]))
    if revision is None and len(found) == 1 and found[0].resolve() == paths[0].resolve():
        return None
    if len(paths) < len(targets):
        raise InputError("a campaign over many operator folders has no other target; drop it")
    kept = found if revision is None else changed_since(revision, found, chip)
    return [f"{PREFIX}{one}" for one in kept]


def run(
    root: Path,
    targets: Sequence[str] | None,
    asked: Mapping[str, Any],
    narrowing: Narrowing,
    budget: CampaignBudget,
    workers: launch.Workers,
    *,
    resume: bool,
    json: bool,
    fail_flaky: bool,
) -> NoReturn:
    if folder.holds_campaign(root) or (operators.holds_operators(root) and not resume):
        raise InputError(f"{root}: holds a campaign; add --resume, or use another --out")
    if operators.holds_operators(root):
        state = operators.load(root).state
        state.budget = budget.over(state.budget)
    else:
        config = narrowing.config and str(narrowing.config)
        stored = {**asked, "config": config, "narrowing": dict(narrowing.overrides)}
        state = operators.begin(targets or (), stored, budget)
        state.way_back = origin.way_back(root)

    def settings_for(target: str, home: Path) -> Settings:
        given = {**state.asked, "targets": [target], "seed": state.seed}
        config, keys = given.pop("config"), given.pop("narrowing")
        loaded = Narrowing(config and Path(config), keys).load(given.get("op"), [target])
        return request.settings(given, loaded, home=home)

    def announce(name: str, text: str) -> None:
        (warn if json else say)(f"{name}: {text}")

    if not json:
        say(f"Fuzzing {len(state.entries):,} operators; seed {state.seed}; folder {root}")
    with launch.stopping_on_signals() as stop:
        display = fuzz_output.Display(None, quiet=json)
        turns = Turns(root, state, settings_for, workers, display, stop, announce)
        overview = turns.run()
        page, *_ = report.write_overview(overview)
    if json:
        emit_json(overview.document() | {"report": str(page)})
    else:
        say()
        table(COLUMNS, [row.cells for row in rows(overview)])
        say(f"\nReport: {page}")
    doubts = list(overview.doubts())
    for line in [*doubts, *overview.warnings()]:
        warn(f"warning: {line}")
    found = any(summary.failed(one, fail_flaky) for one in overview.campaigns.values())
    finish(found=found, undecided=bool(doubts))
