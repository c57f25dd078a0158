"""Whether a folder's hang is listed apart. The targets are mocks, so nothing waits."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from strideproof.models.ir.settings import Machine
from strideproof.verify.findings.grouping import Causes
from strideproof.verify.findings.subject import Subject
from strideproof.verify.findings.triage import Examine
from strideproof.verify.results import Result
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.protocol import TargetOptions
from support.cases import index, single, tensor

NAME = "ascend:rows"
CHIP = TargetOptions(ascend=FolderOptions(ub_bytes=196608))


@pytest.mark.parametrize("needs_small_ub", [False, True])
def test_a_hang_is_apart_only_if_it_needs_the_small_ub(monkeypatch, needs_small_ub):
    """A copy of the target that gives up early cannot name the line."""
    small = Machine(2, 8192)

    def run(subject, case):
        if needs_small_ub and case.machine != small:
            return Result(NAME, "pass")
        return Result(NAME, "fail", "hang", subject.target.site)

    def subject(site):
        return Subject(SimpleNamespace(name=NAME, site=site, close=lambda: None), options=CHIP)

    monkeypatch.setattr(Subject, "run", run)
    monkeypatch.setattr(Examine, "_minimize", lambda *_: None)
    targets = SimpleNamespace(subject=lambda _: subject("k.h:9"), impatient=lambda *_: subject(""))
    case = replace(single("take", tensor([1, 2]), index([0])), machine=small)
    signature = run(subject("k.h:9"), case).signature
    examined = Examine(Path(), case, signature, False, Causes({}), 0).run(targets)
    assert bool(examined.apart) == needs_small_ub
