"""From what a user asked for to a campaign's settings, and from settings back to a command."""

import json
import os
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from strideproof.models.ir.dtypes import INTEGERS, REALS
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import INDEXED_OPS, OPS
from strideproof.models.ir.text import shell_command
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.campaign import folder, operators
from strideproof.verify.campaign.settings import CampaignBudget, Settings
from strideproof.verify.config import FROM_PROMISES, Config
from strideproof.verify.selection import checked_options, fitted, stored_options, with_given
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.conditions import versions
from strideproof.verify.targets.folder_options import LEFT_OUT

DEFAULT_HOME = Path("strideproof-out")


def default_folder(resume: bool) -> Path:
    """A new folder, or with `resume` the latest campaign's. Names sort by time."""
    states = (folder.STATE, operators.STATE)
    held = sorted(one for name in states for one in DEFAULT_HOME.glob(f"*/{name}") if resume)
    if held:
        return held[-1].parent
    return DEFAULT_HOME / f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{os.getpid()}"


def earlier(root: Path, budget: CampaignBudget, warn: Callable[[str], None]) -> Settings | None:
    """The settings to resume with. A command with a budget may also be the campaign's first."""
    if not folder.holds_campaign(root) and (budget.time_s, budget.cases) != (None, None):
        warn(f"{root} holds no campaign to resume, so one starts there")
        return None
    state = folder.read_state(root, load_its_ops=True)
    for name, now in versions(state.settings.names).items():
        if state.versions.get(name, now) != now:
            warn(f"warning: the campaign began with {name} {state.versions[name]}, not {now}")
    return state.settings


def settings(
    given: Mapping[str, Any],
    config: Config,
    earlier: Settings | None = None,
    narrowed: bool = True,
    home: Path | None = None,
) -> Settings:
    """Options that are not None go first; then an earlier run's settings, or else the file's.

    `narrowed` says whether the command itself narrowed the domain or widened the bound. An op
    that is worked out for an operator folder is kept in the campaign's `home`.
    """
    chosen: dict[str, Any] = {"targets": config.targets, **stored_options(config)}
    chosen |= vars(earlier) if earlier else {"seed": secrets.randbelow(10**9)}
    if narrowed or earlier is None:
        chosen |= {"domain": config.domain, "tolerance": config.tolerance}
    chosen = with_given(chosen, {k: v for k, v in given.items() if v not in (None, [], ())})
    chosen["targets"] = tuple(dict.fromkeys(chosen["targets"]))
    made = Settings(**chosen)
    made = replace(made, **checked_options(made, made.names).chosen)
    if earlier and not narrowed:
        return made
    for name in _one_folder(made.targets):
        made = replace(
            made, **fitted(name, made, made.domain, home and home / folder.OPS_FILE).chosen
        )
        made = replace(made, domain=_within(made.domain, config.said, made.ascend.served))
        if made.domain.negative_indices:  # the user asks for them all the same
            notes = tuple(note for note in made.ascend.notes if note != LEFT_OUT)
            made = replace(made, ascend=replace(made.ascend, notes=notes))
    outside = made.negative_out_of_range or bool(
        made.out_of_range and not made.domain.negative_indices
    )
    return replace(made, domain=_for_targets(made, made.domain), negative_out_of_range=outside)


def _one_folder(targets: Sequence[str]) -> list[str]:
    folders = [name for name in targets if abilities(name).is_folder]
    if folders[1:]:
        raise InputError(f"{folders[1]}: a campaign has one ascend: target; name their parent")
    return folders


def _within(domain: Domain, said: Collection[str], served: Domain | None) -> Domain:
    """What an operator folder serves, as far as the user has not said otherwise."""
    assert served is not None
    keys: dict[str, Any] = {}
    for name in (one.name for one in fields(Domain) if one.name not in ("ops", "graphs")):
        ours, theirs = getattr(domain, name), getattr(served, name)
        if name == "fixed":
            keys[name] = dict(theirs) | dict(ours)
        elif name in said and name in ("dtypes", "index_dtypes", "reduces", "layouts"):
            keys[name] = [one for one in ours if one in theirs]
            if not keys[name]:
                raise InputError(f"{name}: the operator has none of these; use {', '.join(theirs)}")
        elif name in said:
            keys[name] = ours
    return replace(served, **keys)


def _for_targets(settings: Settings, domain: Domain) -> Domain:
    """The domain as the targets' options shape it.

    Frameworks know every op, so they get all. Cases that are given to vary may have any op.
    """
    knows_all = all(abilities(name).is_framework for name in settings.names)
    if domain.is_default("ops") and (knows_all or settings.vary):
        domain = replace(domain, ops=INDEXED_OPS)
    for able in map(abilities, settings.names):
        domain = _for_tensors(domain, able.lacks_dtypes) if able.tensors else domain
    if settings.in_place:
        writing = [op for op in domain.ops if getattr(OPS[op], "written", ())]
        if not writing:
            raise InputError("--in-place: none of the ops writes to an operand; drop the flag")
        domain = replace(domain, ops=tuple(writing), graphs=False, in_place=True)
    return replace(domain, stray_indices=settings.out_of_range is not None)


def _for_tensors(domain: Domain, lacking: tuple[str, ...]) -> Domain:
    """Only what PyTorch has. Dtypes that the user chose stay as they are."""
    layouts = tuple(name for name in domain.layouts if name != "reversed")
    dtypes, index_dtypes = domain.dtypes, domain.index_dtypes
    if set(dtypes) >= set(REALS):
        dtypes = tuple(name for name in dtypes if name not in lacking)
    if index_dtypes == INTEGERS:
        index_dtypes = ("int32", "int64")
    return replace(domain, layouts=layouts, dtypes=dtypes, index_dtypes=index_dtypes)


def command(settings: Settings) -> str:
    """The `fuzz` command for the same sequence of cases. It names every setting of the file too."""
    words = ["strideproof", "fuzz"]
    words += [word for target in settings.targets for word in ("--target", target)]
    words += settings.judging_flags()
    plain = Domain(graphs=False).around(settings.op) if settings.op else EVERYTHING
    plain = _for_targets(settings, settings.ascend.served or plain)
    if settings.domain.ops != plain.ops:
        words += ["--ops", ",".join(settings.domain.ops)]
        plain = _for_targets(settings, Domain(ops=settings.domain.ops))
    for field in fields(Domain):
        value, flag = getattr(settings.domain, field.name), field.name.replace("_", "-")
        if value == getattr(plain, field.name) or field.name in FROM_PROMISES:
            continue
        if field.name == "fixed":
            words += [word for k, v in value for word in ("--fixed", f"{k}={json.dumps(v)}")]
        elif isinstance(value, bool):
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
    words += ["--no-feedback"] * (not settings.feedback)
    return shell_command([*words, "--seed", str(settings.seed)])
