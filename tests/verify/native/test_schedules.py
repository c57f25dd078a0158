"""Random programs of accesses, flags and barriers, judged by the checks and by a plain graph."""

import random
from pathlib import Path

import numpy as np
import pytest

from strideproof import native

READS, WRITES, SETS, WAITS, BARRIER = range(5)
S, V, MTE2, MTE3, ALL = range(5)
UB, GLOBAL = (0, 1), (2,)
PLACES = {
    (S, READS): UB + GLOBAL,
    (S, WRITES): UB + GLOBAL,
    (V, READS): UB,
    (V, WRITES): UB,
    (MTE2, READS): GLOBAL,
    (MTE2, WRITES): UB,
    (MTE3, READS): UB,
    (MTE3, WRITES): GLOBAL,
}


def draw_program(draw):
    program, raised = [], []
    for _ in range(draw.randint(3, 24)):
        chance = draw.random()
        if chance < 0.3:
            pipe, what = draw.choice(list(PLACES))
            program.append((what, pipe, draw.choice(PLACES[pipe, what])))
        elif chance < 0.4:
            program.append((BARRIER, draw.choice((V, V, MTE2, MTE2, MTE3, MTE3, ALL)), 0))
        elif raised and chance < 0.75:
            program.append((WAITS, *raised.pop(draw.randrange(len(raised)))))
        elif (pair := tuple(draw.sample(range(4), 2))) not in raised:
            raised.append(pair)
            program.append((SETS, *pair))
    return program + [(WAITS, *pair) for pair in raised]


def has_hazard(program, vectors_in_order):
    """Keeps, as sets of steps, what each pipe has been given and what is over before its next."""
    given, over, flags = [set() for _ in range(4)], [set() for _ in range(4)], {}
    for step, (what, pipe, other) in enumerate(program):
        for known in over:
            known |= over[S] | given[S]
        if vectors_in_order:
            over[V] |= given[V]
        if what == SETS:
            flags[pipe, other] = given[pipe] | over[pipe]
        elif what == WAITS:
            over[other] |= flags[pipe, other]
        elif what == BARRIER:
            over[S if pipe == ALL else pipe] |= set(range(step)) if pipe == ALL else given[pipe]
        else:
            for earlier in set().union(*given) - over[pipe]:
                did, on, place = program[earlier]
                rivals = on == pipe == MTE3  # copies from one line, as in a scatter
                if place == other and WRITES in (did, what) and not rivals:
                    return True
            given[pipe].add(step)
    return False


@pytest.mark.parametrize("chip", ["ascend950", "ascend910b"])
def test_the_checks_report_exactly_the_programs_with_an_unordered_pair(chip):
    source = Path(__file__).parent / "kernels" / "schedule.cpp"
    kernel = native.Kernel(source, chip=chip, auto_sync=False)
    draw, hazards = random.Random(0), 0
    for _ in range(3000):
        program = draw_program(draw)
        fresh = np.arange(1, 8 * (len(program) + 2) + 1, dtype=np.int32)
        try:
            kernel.launch(np.array(program, np.int32), len(program), fresh, np.zeros_like(fresh))
            kind = None
        except native.Finding as found:
            kind = found.kind
        assert kind == ("sync" if has_hazard(program, chip == "ascend950") else None), program
        hazards += bool(kind)
    assert 500 < hazards < 2500
