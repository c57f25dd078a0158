"""A step in runs means what the step that lists every address means."""

import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from strideproof.models.catalog import SWITCHES, run_model
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels.tile import tasks
from strideproof.models.machine import Device, Lanes, Runs, Value, runs
from strideproof.models.machine.lanes import LazyThreads
from strideproof.models.machine.launch import grid_loop, grid_runs
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op


def random_program(seed, spelled):
    rng, device = random.Random(seed), Device(Machine(cores=2))
    x = device.input("x", Tensor("int32", (12,), (1,), 2, np.arange(14, dtype=np.int32)))
    y, tile = device.gm("y", "int32", 12), device.ub("tile", "int32", 12)
    if rng.random() < 0.7:
        y.store(Lanes(0), spelled(Runs(np.array([0]), 12)), Value(np.zeros(12, np.int32)))
        device.barrier()
    try:
        for _ in range(3):
            length, cores = rng.randint(1, 4), np.array([[0], [rng.randrange(2)]])
            threads = Lanes(cores, np.arange(length) + rng.randrange(2) * np.array([[0], [4]]))
            lanes = LazyThreads(lambda made=threads: made) if rng.random() < 0.5 else Lanes(cores)
            source, target = (
                spelled(Runs(np.array([[rng.randint(-1, 10)], [rng.randint(0, 9)]]), length))
                for _ in range(2)
            )
            value = rng.choice([x, x, y, tile]).load(lanes, source)
            rng.choice([y, y, tile]).store(lanes, target, value, collide=rng.random() < 0.3)
            if rng.random() < 0.4:
                device.barrier()
        return "pass", device.result(y, (12,)).tolist()
    except Finding as finding:
        return finding.kind, str(finding)


def test_runs_and_their_addresses_give_the_same_results_and_findings():
    kinds = set()
    for seed in range(1000):
        listed = random_program(seed, Runs.listed)
        assert random_program(seed, lambda whole: whole) == listed
        kinds.add(listed[0])
    assert kinds == {"pass", "race", "out_of_bounds", "uninitialized", "unwritten"}


def test_a_grid_in_runs_deals_items_as_the_loop_does():
    def owners(steps):
        each = (np.broadcast_arrays(item, lanes.agent) for lanes, item in steps)
        return sorted(
            pair for items, who in each for pair in zip(items.flat, who.flat, strict=True)
        )

    in_runs = ((lanes, row.listed()) for lanes, row in grid_runs(70, 7, 3, 4))
    assert owners(in_runs) == owners(grid_loop(70, 3, 4))


@pytest.mark.parametrize(
    ("model", "op"),
    [("simd", "take"), ("simd", "paged_gather"), ("simt", "index"), ("simt", "index_put")],
)
def test_models_answer_alike_in_runs_with_each_switch(monkeypatch, model, op):
    def answers(case, faults, least):
        monkeypatch.setattr(runs, "LEAST_RUN_ELEMS", least)
        monkeypatch.setattr(runs, "LEAST_STEP_ELEMS", least)
        monkeypatch.setattr(tasks, "LEAST_DIRECT_ELEMS", least)
        return [
            (type(run.result), getattr(run.result, "site", ""))
            if isinstance(run.result, Finding | Declined)
            else run.result["y"].tobytes()
            for run in run_model(model, case, faults)
        ]

    switches = [frozenset(), *(frozenset({one.name}) for one in SWITCHES if one.op == op)]
    cases = [one_op.single(Seeded(seed), Domain(), op) for seed in range(25)]
    for case, faults in product(cases, switches):
        case = replace(case, machine=replace(case.machine, order=0))
        assert answers(case, faults, 1) == answers(case, faults, 1 << 60)
