"""Machines, mostly small ones: a small tensor then spans several tiles, cores and loop steps."""

from dataclasses import replace

from strideproof.models.ir.settings import FULL_THREADS, FULL_UB_BYTES, PRESETS, Machine
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain

_CORES = (1, 2, 3, 4, 2, 3, 5, 7, 8, 48)
_UB_BYTES = (2048, 1024, 4096, 512, 8192, 3072, 16384, 65536)
_THREADS = (8, 4, 16, 2, 32, 64, 128, 512)
# A model steps once per tile or per wave of threads, and each step costs Python time.
_MOST_STEPS = 32
_FEW_ELEMS = 1024


def machine(choose: Choose, domain: Domain, elements: int = 0) -> Machine:
    """A machine that gets through this many elements in a few steps."""
    order = choose.seed() if choose.chance(0.5) else 0
    if choose.chance(0.15):
        return replace(choose.pick(tuple(PRESETS.values())), order=order)
    cores = choose.pick(domain.cores if domain.cores and choose.chance(0.7) else _CORES)
    return roomy(Machine(cores, choose.pick(_UB_BYTES), choose.pick(_THREADS), order), elements)


def roomy(machine: Machine, elements: int) -> Machine:
    """The machine, with more threads and UB if this many elements would take it too many steps."""
    if elements <= _FEW_ELEMS:
        return machine
    threads, ub_bytes = machine.threads, machine.ub_bytes
    while machine.cores * threads * _MOST_STEPS < elements and 2 * threads <= FULL_THREADS:
        threads *= 2
    while ub_bytes * _MOST_STEPS < 4 * elements and 2 * ub_bytes <= FULL_UB_BYTES:
        ub_bytes *= 2
    return replace(machine, threads=threads, ub_bytes=ub_bytes)
