"""Fuzzing a function from a test, in one call."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import warn

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.declaration import Op
from strideproof.verify import config
from strideproof.verify.campaign import launch, request, summary, unfinished
from strideproof.verify.campaign.executors import Inline
from strideproof.verify.campaign.settings import CampaignBudget, parse_duration
from strideproof.verify.campaign.work.open_targets import CampaignJob
from strideproof.verify.findings.saved import Failure
from strideproof.verify.targets.function import address
from strideproof.verify.targets.protocol import DEFAULT_TIMEOUT_S
from strideproof.verify.targets.resolve import callable_spec

__all__ = ["Failure", "Passed", "fuzz"]
DEFAULT_CASES = 2000


@dataclass(frozen=True, slots=True)
class Passed:
    """`cases` were compared. `declines` counts the others by reason."""

    cases: int
    distinct: int
    seconds: float
    declines: dict[str, int]


def fuzz(
    target: Callable[..., Any] | str,
    op: str | Op | None = None,
    *,
    cases: int | None = None,
    time: float | str | None = None,
    seed: int = 0,
    corpus: str | Path | None = None,
    out: str | Path | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    **narrowing: Any,
) -> Passed:
    """Fuzz a function, and raise `Failure` with the minimized repro if it goes wrong.

    `target` takes the arguments and attributes of `op` or, without one, `(case, inputs)`. It may
    also be text as for `--target`. It runs in a supervised process, so a segfault fails the test
    and not the test run. By default the same 2,000 cases run each time.

    `narrowing` takes the keys of `strideproof.toml`, and overrides that file: `dtypes=["float32"]`,
    `negative_indices=False`, `rtol=1e-3`, `in_place=True`. `op` may be one that you declared.
    Failures that `corpus` marks as known do not fail the
    call. With `out`, the campaign's folder is kept.
    """
    __tracebackhide__ = True
    text = target if isinstance(target, str) else address(target)
    loaded = config.load(config.of_folder([text]), narrowing, op.name if isinstance(op, Op) else op)
    given = {"seed": seed, "targets": [text], "timeout_s": timeout}
    settings = request.settings(given | {"corpus": corpus and str(corpus)}, loaded)
    (spec,) = settings.specs
    if not isinstance(target, str):
        spec = replace(callable_spec(target), **settings.chosen)
    if cases is not None and cases < 1:
        raise InputError(f"cases is {cases}; use 1 or more")
    time_s = None if time is None else parse_duration(str(time))
    cases = DEFAULT_CASES if cases is None and time is None else cases
    budget = CampaignBudget(time_s=time_s, cases=cases, stop_after=1)
    with tempfile.TemporaryDirectory(prefix="strideproof-") as scratch:
        campaign = launch.run(Path(out or scratch), CampaignJob(settings, (spec,)), budget, Inline)
        for finding in campaign.findings:
            if finding.fails_run:
                raise Failure(finding.case, finding.found.corpus or (out and finding.path))
        for path, case in unfinished.cases(campaign):
            raise Failure(case, out and path)
    declines = summary.tallies(campaign)[settings.names[0]].declines
    if doubts := list(summary.doubts(campaign)):
        reasons = sorted(declines, key=declines.__getitem__, reverse=True)
        raise AssertionError("; ".join([*doubts, *(f"declined: {r}" for r in reasons[:3])]))
    for warning in summary.warnings(campaign):
        warn(warning, stacklevel=2)
    state = campaign.state
    return Passed(state.tally.cases, state.distinct, state.seconds, declines)
