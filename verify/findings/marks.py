"""What a corpus case's record says of a result: is the failure known, and is the decline news?"""

import os
from collections.abc import Iterable

from strideproof.models.ir.case import GROWTH_KEYS, Case, Record
from strideproof.models.ir.text import escaped
from strideproof.verify.findings.experiments import Trial, uncured
from strideproof.verify.findings.grouping import Cause, family, same_bug
from strideproof.verify.findings.subject import Subject
from strideproof.verify.findings.traits import traits
from strideproof.verify.results import Result, Signature
from strideproof.verify.targets.abilities import split_prefix
from strideproof.verify.targets.crash_site import wording


def same_target(a: str, b: str) -> bool:
    """`k.py:f` and `./k.py:f` are one target."""

    def spelled_out(target: str) -> str:
        prefix, source = split_prefix(target)
        file, _, name = source.rpartition(":")
        return escaped(
            f"{prefix}{os.path.abspath(file)}:{name}" if file.endswith(".py") else target
        )

    return spelled_out(a) == spelled_out(b)


def names(record: Record, target: str) -> bool:
    return record.target is not None and same_target(record.target, target)


def as_found(record: Record, subject: Subject) -> bool:
    """Whether the target runs with the op, faults and options under which the case failed."""
    now = subject.options.noted_for(subject.target.name)
    asked = {
        k: value for k, value in record.options.items() if k not in ("timeout_s", *GROWTH_KEYS)
    }
    if record.huge and subject.options.huge is False:
        return False
    if device := record.device:  # any card of a kind will do
        asked["device"] = now.device if _kind(device) == _kind(now.device or "") else device
    if record.op and now.op and record.op != now.op:
        return False
    return set(record.faults) <= set(now.faults) and all(
        now.options.get(key) == value for key, value in asked.items()
    )


def _kind(device: str) -> str:
    return device.partition(":")[0]


def known_reason(case: Case, result: Result) -> str | None:
    """The mark, if the failure is the one that the record describes."""
    record = case.finding
    if record is None or result.status != "fail" or record.kind not in (None, result.kind):
        return None
    if record.target is not None and not names(record, result.target):
        return None
    return (record.known or None) if _same_place(record, result) else None


def _same_place(record: Record, result: Result) -> bool:
    """An edit above a bug moves its line, but leaves its words."""
    if record.site in (None, result.site):
        return True
    then = result.signature._replace(site=record.site)
    if family(then) == then:
        return False
    if record.message is None:
        return family(then) == family(result.signature)
    return wording(record.message) == wording(result.message)


def second_bug(
    subject: Subject, case: Case, signature: Signature, others: Iterable[Case] = ()
) -> tuple[Trial, str] | None:
    """A variant of a known case that lacks what its bug needs and still fails, and that in words.

    Nothing if one of the `others` is known to fail like that.
    """
    cause = Cause.noted_in(case, signature)
    if cause is None or (found := uncured(subject, case, cause.cures)) is None:
        return None
    variant, result = found
    failure = Cause.unexamined(variant, result.signature)
    for other in others:
        if known_reason(other, result):
            theirs = Cause.noted_in(other, result.signature)
            if same_bug(theirs or Cause.unexamined(other, result.signature), failure):
                return None
    if subject.run(variant).status != "fail":
        return None
    gone = "; ".join(sorted(cause.cures - traits(variant)))
    return found, f"another bug: it fails also without what the known one needs ({gone})"


def undecided(subject: Subject, case: Case, result: Result) -> str | None:
    """Why a decline leaves the case's own bug untested, if it does."""
    record = case.finding or Record()
    if result.unmet:
        return result.reason
    if result.status != "declined" or record.may_decline or case.expect_index_error:
        return None
    if not (names(record, result.target) and as_found(record, subject)):
        return None
    return (
        f"the case was found on this target, which now declines it ({result.reason}); "
        'if that is meant, add "may_decline": true to its "finding", or remove the file'
    )
