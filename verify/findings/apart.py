"""Failures of an operator folder that its users may never meet, and so are listed apart.

They need an input that the layer above may filter out, or less UB than the chip has.
"""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, integer_range
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.operands import Lengths
from strideproof.models.ir.settings import Machine
from strideproof.strategies import mutate, thresholds
from strideproof.strategies.choose import Choose, Seeded
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.strategies.draw.refill import refill
from strideproof.verify.findings.subject import Subject
from strideproof.verify.findings.traits import SMALLER_UB, traits
from strideproof.verify.findings.variants import changed, changes
from strideproof.verify.results import Signature
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import if_unbuilt
from strideproof.verify.targets.folder_options import FILTERABLE
from strideproof.verify.targets.single_values import has_single, with_single, without_single

_MOST_ELEMS = (1 << 14, 1 << 17, 1 << 17, 1 << 19, 1 << 19, 1 << 21)
_MOST_TRIES = 150


def doubtful(subject: Subject, case: Case) -> frozenset[str]:
    """Those traits of the case."""
    if not abilities(subject.target.name).is_folder:
        return frozenset()
    wanted = {SMALLER_UB, *(FILTERABLE[name] for name in subject.options.ascend.filtered)}
    found = traits(without_single(case, subject.options.ascend.singles))
    return frozenset(trait for trait in found if trait.rpartition(": ")[2] in wanted)


def needed(subject: Subject, case: Case, signature: Signature) -> frozenset[str]:
    """Those that a minimized case has, and does not fail alike without."""
    for trait in sorted(doubtful(subject, case)):
        change = changes(case).get(trait)
        variant = change and changed(case, change)
        if variant and subject.admits(variant) and subject.run(variant).signature == signature:
            case = variant
    return doubtful(subject, case)


def reason(needs: Collection[str]) -> str:
    if inputs := sorted(set(needs) - {SMALLER_UB}):
        return (
            f"listed apart: it needs what the layer above may filter out ({'; '.join(inputs)}). "
            "If that is passed on, say so with `filtered` under [ascend]"
        )
    return "listed apart: no case was found that fails so with the chip's real UB" * bool(needs)


def _grown(choose: Choose, domain: Domain, case: Case, ub_bytes: int) -> Case:
    """Larger by any factor, or else in one size or its counts by about as much as UB is."""
    if choose.chance(0.5):
        return mutate.enlarged(choose, domain, case, choose.pick(_MOST_ELEMS))
    factor = -(-ub_bytes // min(case.machine.ub_bytes, ub_bytes)) * choose.pick((1, 2, 8, 64))
    (node,) = case.nodes
    sizes, inputs = thresholds.free_sizes(case), dict(case.inputs)
    counts = [
        name
        for name, one in zip(node.args, case.axes(node).arguments, strict=True)
        if isinstance(one.operand, Lengths) and one.operand.limit is None
    ]
    name = choose.pick([*sizes, *counts * len(sizes)] or [""])
    if name in counts:
        tensor = inputs[name]
        longer = tensor.storage().astype(np.int64) * factor
        longer = longer.clip(0, integer_range(tensor.dtype)[1]).astype(DTYPES[tensor.dtype])
        inputs[name] = replace(tensor, source=longer)
        return Case(inputs, case.nodes, case.outputs, case.machine)
    moved = {name: sizes[name] * factor + choose.pick((0, 1))} if name else {}
    is_packed = all(one.is_row_major for one in inputs.values())
    domain = replace(domain, layouts=("contiguous",)) if is_packed else domain
    return refill(choose, domain, thresholds.resized(choose, domain, case, moved))


def on_the_real_chip(
    subject: Subject, case: Case, signature: Signature, seconds: float
) -> Case | None:
    """A case like this one, mostly a larger one, that fails alike on the chip's own sizes.

    Failing that, one that does so with the chip's UB on fewer cores, as a user can ask for.
    """
    choose, deadline = Seeded(1), time.monotonic() + seconds
    domain, ub_bytes = subject.domain or EVERYTHING, subject.options.ascend.ub_bytes
    fewer_cores = replace(case.machine, ub_bytes=ub_bytes)
    found, singles = None, subject.options.ascend.singles
    with if_unbuilt("build later"):
        for attempt in range(_MOST_TRIES):
            with suppress(CaseError):
                grown = _grown(choose, domain, without_single(case, singles), ub_bytes)
                grown = with_single(grown, singles) if has_single(case, singles) else grown
                for machine in (Machine(), fewer_cores)[: 1 if found else 2]:
                    tried = replace(grown if attempt else case, machine=machine)
                    if subject.admits(tried) and subject.run(tried).signature == signature:
                        if machine == Machine():
                            return tried
                        found = tried
            if time.monotonic() > deadline:
                break
    return None if found is None or case.machine == fewer_cores else found
