"""What a campaign came to, for the exit status, for `--json` and for people."""

from collections.abc import Iterator
from typing import Any

from strideproof.verify.campaign import unfinished
from strideproof.verify.campaign.counts.tally import TargetTally
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.findings.saved import SavedFinding
from strideproof.verify.targets.conditions import one_thread_warnings


def failed(campaign: Campaign, fail_flaky: bool = False) -> bool:
    return any(one.fails_run or (fail_flaky and one.status == "flaky") for one in campaign.findings)


def tallies(campaign: Campaign) -> dict[str, TargetTally]:
    """One for every target, also for one that never ran."""
    counted = campaign.state.tally.targets
    return {name: counted.get(name, TargetTally()) for name in campaign.state.settings.names}


def doubts(campaign: Campaign) -> Iterator[str]:
    """Why finding nothing would not mean a pass."""
    state = campaign.state
    if campaign.damage:
        yield campaign.damage_report
    yield from state.undecided
    if state.ending in ("interrupted", "running"):
        yield "the campaign was interrupted; --resume spends the rest of its budget"
    for name, tally in tallies(campaign).items():
        if state.settings.targets and not tally.compared:
            yield f"{name} compared no case"
    if not state.settings.targets and not state.tally.cases:
        yield "no model compared any case"
    if state.ending == "declined" and state.tally.cases:
        yield "the search gave up before --cases was reached, since nearly all were declined"
    yield from state.tally.doubts()
    yield from unfinished.doubts(campaign)


def warnings(campaign: Campaign) -> Iterator[str]:
    """What weakens the result without putting it in doubt."""
    state = campaign.state
    if state.settings.targets:
        for name, tally in tallies(campaign).items():
            if 0 < tally.compared < tally.declined and not (tally.held_back or campaign.code):
                share = tally.declined / (tally.declined + tally.compared)
                yield (
                    f"{name} declined {share:.0%} of the cases; narrow the domain to what it "
                    "serves, with --op, --dtypes and the like, or in strideproof.toml"
                )
    elif 0 < 2 * state.tally.cases < state.tally.drawn:
        yield "the models declined most of the cases; narrow the domain, with --op for one"
    yield from state.settings.ascend.warnings
    yield from one_thread_warnings(state.settings.specs)
    if state.unreplayed:
        yield f"no target ran {state.unreplayed:,} of the cases in {state.settings.corpus}"
    if flaky := [finding.path for finding in campaign.findings if finding.status == "flaky"]:
        more = f" and {len(flaky) - 1} more" if flaky[1:] else ""
        yield f"flaky, since the failure did not recur on any rerun: {flaky[0]}{more}"
    if campaign.pending:
        yield (
            f"{campaign.folder / 'pending'} holds failing cases that are not yet told apart from "
            f"the findings ({campaign.pending} in all); --resume with a larger budget does that"
        )


def document(campaign: Campaign) -> dict[str, Any]:
    state = campaign.state
    entries = [(one.status, _entry(campaign, one)) for one in campaign.findings]
    return {
        "cases": state.tally.cases,
        "distinct": state.distinct,
        "seconds": round(state.seconds, 3),
        "findings": [entry for status, entry in entries if status not in ("fixed", "apart")],
        "fixed": [entry for status, entry in entries if status == "fixed"],
        "out": str(campaign.folder),
        "seed": state.settings.seed,
        "ended_by": state.ending,
        "drawn": state.tally.drawn,
        "distinct_exact": state.distinct_exact,
        "replayed": state.replayed or 0,
        "undecided": state.undecided,
        "pending": campaign.pending,
        "untriaged": state.tally.untriaged,
        "builtin_models": not state.settings.targets,
        "targets": {
            name: {
                "compared": tally.compared,
                "failed": tally.failed,
                "declined": tally.declined,
                "declines": dict(sorted(tally.declines.items(), key=lambda item: -item[1])),
                "gaps": sum(tally.gaps.values()),
                "uncompared_elements": tally.uncompared,
            }
            for name, tally in tallies(campaign).items()
        },
        "holes": campaign.coverage.holes,
        "warnings": [*doubts(campaign), *warnings(campaign)],
        "versions": state.versions,
    } | _of_folder(campaign, [entry for status, entry in entries if status == "apart"])


def _of_folder(campaign: Campaign, apart: list[dict[str, Any]]) -> dict[str, Any]:
    if (code := campaign.code) is None:
        return {}
    options = campaign.state.settings.ascend
    coverage = {
        "keys": code.key_counts,
        "lines": code.line_counts,
        "missed_keys": code.missed_keys,
        "missed_lines": code.missed_lines,
    }
    compared = not options.warnings
    return {
        "coverage": coverage,
        "apart": apart,
        "notes": options.notes,
        "values_compared": compared,
    }


def _entry(campaign: Campaign, finding: SavedFinding) -> dict[str, Any]:
    record = finding.record
    return {
        "path": str(finding.path),
        "target": record.target,
        "kind": record.kind,
        "status": finding.status,
        "site": record.site,
        "message": record.message,
        "known": record.known,
        "threads": record.threads,
        "hits": campaign.hits(finding),
        "seconds": finding.found.seconds,
        "command": campaign.command(finding),
    }
