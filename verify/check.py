"""The one pipeline: cases in, verdicts out. Every command that runs a case comes through here."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.facts import fact
from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.models.ir.outcome import Declined, Finding, Raised, Run
from strideproof.models.ir.tensor import Tensor
from strideproof.models.ir.text import escaped
from strideproof.verify import compare, oracle
from strideproof.verify.compare import DERIVED_BOUND, Tolerance
from strideproof.verify.oracle import Expected
from strideproof.verify.oracle.promises import NO_PROMISES, Promises
from strideproof.verify.results import ORACLE, Result, Verdict
from strideproof.verify.targets.protocol import Target, promises_of

UNDEFINED = "an index is out of range, which kernels leave undefined"
NOTHING_TO_COMPARE = "no element has a single right answer"
_DETERMINISTIC = "deterministic:yes"
_MOST_SHARED_ELEMS = 1 << 13
_PASS = Result(ORACLE, "pass")

Answers = Mapping[str, Expected]
# What a target owes: these answers, an exception, or nothing, for this reason.
Owed = Answers | oracle.MustRaise | Declined


def judge(
    cases: Sequence[Case], targets: Sequence[Target], tolerance: Tolerance = DERIVED_BOUND
) -> list[Verdict]:
    """Run a batch of cases on the oracle and on each target, and compare."""
    return list(verdicts(cases, targets, tolerance))


def verdicts(
    cases: Sequence[Case],
    targets: Sequence[Target],
    tolerance: Tolerance = DERIVED_BOUND,
    meanwhile: Callable[[], object] | None = None,
) -> Generator[Verdict, None, None]:
    """`judge`, one verdict at a time as the targets answer. It may be closed midway.

    A search gives `meanwhile`, which is called once the targets are at work. Its cases are valid,
    so where the oracle is sure to have an answer, it too works while the targets do.
    """
    promised = [promises_of(target) for target in targets]
    # The oracle's own verdict goes by a promise if any target made one.
    kinds = sorted(dict.fromkeys(promised or [NO_PROMISES]), key=lambda p: p.out_of_range is None)
    consulted = cache(lambda kind: list(_consult_each(cases, tolerance, kind)))
    streams = []
    for target, kind in zip(targets, promised, strict=True):
        if meanwhile and kind.out_of_range is None and all(map(_is_built_in, cases)):
            sent = [True] * len(cases)
        else:
            sent = [not isinstance(owed, Declined) for _, owed in consulted(kind)]
        batch = list(compress(cases, sent))
        streams.append((sent, iter(target.run(batch) if batch else ())))
    try:
        owns, owes = consulted(kinds[0]), list(map(consulted, promised))
        if meanwhile:
            meanwhile()
        for at, case in enumerate(cases):
            results = [
                _judge_owed(case, owed[at][1], t.name, next(stream) if sent[at] else (), tolerance)
                for t, owed, (sent, stream) in zip(targets, owes, streams, strict=True)
            ]
            yield Verdict(case, owns[at][0], tuple(map(_legible, results)))
        for _, stream in streams:
            next(stream, None)  # lets a target see that its batch is over
    finally:
        for _, stream in streams:
            if isinstance(stream, Generator):
                stream.close()


@fact
def _is_built_in(case: Case) -> bool:
    """Another op's reference may decline."""
    return case.only_node is not None and case.nodes[0].op in BUILT_IN_OPS


def _consult_each(
    cases: Sequence[Case], tolerance: Tolerance, promises: Promises
) -> Iterator[tuple[Result, Owed]]:
    """Cases in a row that differ only in their layouts have the same answers."""
    before: Case | None = None
    alike: set[tuple[Tensor, Tensor]] = set()
    for case in cases:
        if before is None or not _same_values(before, case, alike):
            before, consulted = case, _consult(case, tolerance, promises)
            alike.clear()
        yield consulted


def _same_values(one: Case, other: Case, alike: set[tuple[Tensor, Tensor]]) -> bool:
    if one.types is not other.types or one.elements > _MOST_SHARED_ELEMS:
        return False
    for case in (one, other):
        if case.expect or case.expect_index_error or case.finding:
            return False
    for name, a in one.inputs.items():
        if (b := other.inputs[name]) is not a and (a, b) not in alike:
            if a.view().tobytes() != b.view().tobytes():
                return False
            alike.add((a, b))
    return True


def _consult(case: Case, tolerance: Tolerance, promises: Promises) -> tuple[Result, Owed]:
    """The oracle's answers, and its verdict on the case's own `expect`."""
    try:
        answers = oracle.evaluate(case, promises)
    except oracle.MustRaise as error:
        return _PASS, error.with_traceback(None)
    except Declined as declined:
        own = Result(ORACLE, "declined", reason=declined.reason, gap=declined.gap)
        return own, declined.with_traceback(None)
    except oracle.IndexOutOfRange as error:
        if case.expect_index_error:
            return _PASS, Declined(UNDEFINED)
        if way := case.finding and case.finding.options.get("out_of_range"):
            return _PASS, Declined(f"an index is out of range on purpose; add --out-of-range {way}")
        message = f'{error}; correct the index, or add "expect": {{"error": "index"}}'
        return Result(ORACLE, "fail", "out_of_bounds", "index", message), Declined(UNDEFINED)
    if case.expect_index_error and promises.out_of_range is None:
        message = "the case expects an index error, but every index is in range"
        return Result(ORACLE, "fail", "mismatch", "expect", message), Declined(UNDEFINED)
    if case.expect:
        stated = {name: answers[name] for name in case.expect}
        if wrong := compare.first_difference(stated, case.expect, tolerance, {}):
            message = f'in "expect", {wrong}'
            return Result(ORACLE, "fail", "mismatch", "expect", message, difference=wrong), answers
    uncompared = sum(one.uncompared for one in answers.values())
    own = _unless_vacuous(replace(_PASS, uncompared=uncompared), answers) if uncompared else _PASS
    return own, answers


def _unless_vacuous(passed: Result, answers: Answers) -> Result:
    """Where any values would have passed, none did."""
    if 0 < passed.uncompared == sum(one.value.size for one in answers.values()):
        return replace(passed, status="declined", reason=NOTHING_TO_COMPARE, gap=True)
    return passed


def _legible(result: Result) -> Result:
    """Foreign text enters here, and from here on it is valid Unicode."""
    if (result.target + result.site + result.message + result.reason).isascii():
        return result
    return replace(
        result,
        target=escaped(result.target),
        site=escaped(result.site),
        message=escaped(result.message),
        reason=escaped(result.reason),
    )


def _judge_owed(
    case: Case, owed: Owed, target: str, runs: Sequence[Run], tolerance: Tolerance
) -> Result:
    if isinstance(owed, Declined):
        return Result(target, "declined", reason=owed.reason, gap=owed.gap)
    if isinstance(owed, oracle.MustRaise):
        silent = Finding(
            "mismatch", f"{owed}, and it gave a result where it promised to raise", "no error"
        )
        runs = [
            run if isinstance(run.result, Declined | Finding) else replace(run, result=silent)
            for run in runs
        ]
        runs = [replace(run, result={}) if isinstance(run.result, Raised) else run for run in runs]
        owed = {}
    return _judge_runs(case, owed, target, runs, tolerance)


def _judge_runs(
    case: Case, answers: Answers, target: str, runs: Sequence[Run], tolerance: Tolerance
) -> Result:
    """A target fails if any variant does, and declines only if all do."""
    ran = [run for run in runs if not isinstance(run.result, Declined)]
    plan = tuple([line for run in runs for line in _plan(run)])
    decisions = runs[0].decisions
    if not ran:
        reason = "; ".join(dict.fromkeys(str(run.result) for run in runs))
        if target in (case.templates or ()):
            message = f'the case lists {target} in "templates", but it declined: {reason}'
            return Result(target, "fail", "invariant", "templates", message, plan=plan)
        gap = any(isinstance(run.result, Declined) and run.result.gap for run in runs)
        return Result(target, "declined", reason=reason, plan=plan, gap=gap, decisions=decisions)
    passed = Result(
        target,
        "pass",
        variant=", ".join(dict.fromkeys([run.variant for run in ran if run.variant])),
        reached=frozenset().union(*[run.reached for run in ran]),
        reachable=tuple([tags for run in ran for tags in run.reachable]),
        decisions=decisions,
        plan=plan,
        uncompared=sum([one.uncompared for one in answers.values()]),
    )
    first: dict[str, Mapping[str, Array]] = {}
    for run in ran:
        if failed := _failure(run, answers, tolerance, first, passed):
            return failed
    if lacks := [run.lacks for run in ran if run.lacks]:
        return Result(target, "declined", reason=f"no failure, but {lacks[0]}", unmet=True)
    return _unless_vacuous(passed, answers)


def _failure(
    run: Run,
    answers: Answers,
    tolerance: Tolerance,
    first: dict[str, Mapping[str, Array]],
    base: Result,
) -> Result | None:
    """`first` collects the outputs of deterministic variants, which later runs must repeat."""
    outputs, difference = None, None
    if isinstance(run.result, Finding):
        finding = run.result
    else:
        assert not isinstance(run.result, Declined)
        outputs = run.result
        if form := compare.wrong_form(answers, outputs):
            finding = Finding("mismatch", form[1], form[0])
        elif difference := compare.first_difference(answers, outputs, tolerance, run.slack):
            slight = run.site and compare.is_slight(
                answers[difference.output], outputs[difference.output]
            )
            site = run.site + ", in the last digits" * bool(slight)
            finding = Finding("mismatch", str(difference), site or run.variant)
        elif _DETERMINISTIC in run.reached and not compare.same_outputs(
            first.setdefault(run.variant, outputs), outputs
        ):
            message = "a deterministic kernel gave other bits under another thread order"
            finding = Finding("race", message, run.variant)
        else:
            return None
    return replace(
        base,
        status="fail",
        kind=finding.kind,
        site=finding.site,
        message=f"{finding.message} ({run.remark})" if run.remark else finding.message,
        variant=run.variant,
        threads=run.threads,
        difference=difference,
        conflict=finding.conflict,
        outputs=outputs,
    )


def _plan(run: Run) -> list[str]:
    if isinstance(run.result, Declined):
        return [f"{run.variant}: declined: {run.result.reason}"] if run.variant else []
    return [f"{run.variant}:", *(f"  {line}" for line in run.plan)] if run.plan else []


def agreement(verdict: Verdict) -> list[list[str]]:
    """The targets that ran, grouped by answer. Those that are right stand with the oracle."""
    right = [ORACLE] + [result.target for result in verdict.results if result.status == "pass"]
    wrong: list[list[Result]] = []
    for result in verdict.results:
        if result.status != "fail":
            continue
        for group in wrong:
            theirs = group[0].outputs
            if theirs and result.outputs and compare.same_outputs(theirs, result.outputs):
                group.append(result)
                break
        else:
            wrong.append([result])
    return [right, *([result.target for result in group] for group in wrong)]
