"""A failure on a small UB is grown until the chip's own shows it, whatever holds the size."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from strideproof.models.ir.case import Case
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.domain import Domain
from strideproof.verify.findings.apart import on_the_real_chip
from strideproof.verify.targets.folder_options import FolderOptions

ONE = Tensor.dense(np.ones(1, np.float32))


def integer(value):
    return Tensor.dense(np.array([value], np.int32))


@pytest.mark.parametrize(
    "small",
    [
        Case.single("repeat_interleave", {"x": ONE, "repeats": integer(2100)}, {"axis": 0}),
        Case.single("segment_sum", {"data": ONE, "ids": integer(0)}, {"num_segments": 2100}),
    ],
    ids=["counts", "attribute"],
)
def test_a_result_that_overfills_ub_is_grown(small):
    def run(case):
        (length,) = case.types[case.outputs[0]].shape
        is_short = all(one.size == 1 for one in case.inputs.values())
        return SimpleNamespace(signature=is_short and 4 * length > case.machine.ub_bytes)

    domain = Domain(ops=(small.nodes[0].op,), graphs=False)
    options = SimpleNamespace(ascend=FolderOptions(ub_bytes=Machine().ub_bytes))
    subject = SimpleNamespace(run=run, admits=domain.admits, domain=domain, options=options)
    found = on_the_real_chip(subject, replace(small, machine=Machine(2, 8192)), True, 60)
    assert found.machine == Machine()
