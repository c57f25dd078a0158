"""From what a user asked for to a campaign's settings, and from settings back to a command."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from strideproof.models.ir.text import shell_command
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.settings import CampaignBudget, Settings
from strideproof.verify.config import Config
from strideproof.verify.selection import checked_options, stored_options
from strideproof.verify.targets.conditions import versions

DEFAULT_HOME = Path("strideproof-out")


def default_folder(resume: bool) -> Path:
    """A new folder, or with `resume` the latest campaign's. Names sort by time."""
    held = sorted(DEFAULT_HOME.glob(f"*/{folder.STATE}")) if resume else []
    if held:
        return held[-1].parent
    return DEFAULT_HOME / f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{os.getpid()}"


def earlier(root: Path, budget: CampaignBudget, warn: Callable[[str], None]) -> Settings | None:
    """The settings to resume with. A command with a budget may also be the campaign's first."""
    if not folder.holds_campaign(root) and (budget.time_s, budget.cases) != (None, None):
        warn(f"{root} holds no campaign to resume, so one starts there")
        return None
    state = folder.read_state(root)
    for name, now in versions(state.settings.names).items():
        if state.versions.get(name, now) != now:
            warn(f"warning: the campaign began with {name} {state.versions[name]}, not {now}")
    return state.settings


def settings(
    given: Mapping[str, Any], config: Config, earlier: Settings | None = None, narrowed: bool = True
) -> Settings:
    """Options that are not None go first; then an earlier run's settings, or else the file's.

    `narrowed` says whether the command itself narrowed the domain or widened the bound.
    """
    chosen: dict[str, Any] = {"targets": config.targets, **stored_options(config)}
    chosen |= vars(earlier) if earlier else {"seed": secrets.randbelow(10**9)}
    if narrowed or earlier is None:
        chosen |= {"domain": config.domain, "tolerance": config.tolerance}
    chosen |= {name: value for name, value in given.items() if value not in (None, [], ())}
    chosen["targets"] = tuple(dict.fromkeys(chosen["targets"]))
    made = Settings(**chosen)
    return replace(made, **checked_options(made, made.names).chosen)


def command(settings: Settings) -> str:
    """The `fuzz` command for the same sequence of cases. It names every setting of the file too."""
    words = ["strideproof", "fuzz"]
    words += [word for target in settings.targets for word in ("--target", target)]
    words += settings.judging_flags()
    plain = Domain(ops=(settings.op,), graphs=False) if settings.op else EVERYTHING
    for field in fields(Domain):
        value, flag = getattr(settings.domain, field.name), field.name.replace("_", "-")
        if value == getattr(plain, field.name):
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            items = value if isinstance(value, tuple) else (value,)
            words += [f"--{flag}", ",".join(map(str, items))]
    engine = settings.engine != "hypothesis" and settings.engine
    for flag, text in (
        ("--engine", engine),
        ("--corpus", settings.corpus),
        ("--from", settings.vary),
    ):
        words += [flag, text] if text else []
    return shell_command([*words, "--seed", str(settings.seed)])
