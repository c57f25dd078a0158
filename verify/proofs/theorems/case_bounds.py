"""Theorems about one case: a template's plan stays in bounds whatever its index holds.

Sizes and strides are the plan's own numbers. The core, the row, the lane and the index value are
the unknowns, so nothing is allocated.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

from strideproof.models.address import indirect_simd, indirect_simt, indirect_sk
from strideproof.models.address.domain import Int, div, wrap_unsigned
from strideproof.models.address.indexing import wrap_index
from strideproof.models.address.indirect import coordinates, dot
from strideproof.models.address.magic import by_magic
from strideproof.models.address.tiling import chunk_bounds
from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import row_major
from strideproof.models.kernels.indirect.common import reduced_view
from strideproof.models.passes import templates
from strideproof.models.passes.templates import Plan, SimdPlan, SimtPlan, SkPlan
from strideproof.verify.proofs.proof import Proof
from strideproof.verify.proofs.theorem import Parameters, Theorem

_SCOPE = (
    "For this case's shapes, strides and machine, and every index value from {least} to {most} at "
    "every position, the plan's accesses stay within their buffers. {detail}"
)
_SIMD = "That covers the copies into UB, the {kernel} kernel, any repack, and the stores."
_SIMT = (
    "That covers every load and store of a thread, in {bits} bits. Division by multiplication is "
    "taken as exact where `magic-exact` proves it."
)
_SK = "That covers the workspaces and the gather stage; the other stages are ordinary graphs."


def _row(p: Proof, plan: Plan) -> Int:
    """Any row that some core takes."""
    split = plan.split
    start, stop = chunk_bounds(p.below("core", split.cores), split.rows_per_core, split.rows)
    return p.integer("row", start, stop - 1)


def _index_value(p: Proof, plan: Plan) -> Int:
    extent = int(plan.x.sizes[plan.graph.axis])
    value = p.integer("index_value", -extent, extent - 1)
    return wrap_index(value, extent) if plan.wraps_negatives else value


def _window_address(
    p: Proof, name: str, outer: Sequence[Int], shape: Sequence[int], strides: Sequence[int]
) -> Int:
    """Any address of a row's window, given the row's coordinates."""
    return dot([*outer, *p.coordinates(f"in {name}", shape)], strides)


def _load(p: Proof, plan: Plan, name: str, address: Int) -> None:
    tensor = plan.graph.case.inputs[name]
    p.in_bounds(tensor.offset + address, tensor.storage_elems, f"a load stays within {name}")


def _store(p: Proof, plan: Plan, name: str, address: Int) -> None:
    p.in_bounds(address, prod(plan.graph.case.types[name].shape), f"a store stays within {name}")


def _store_reduced(p: Proof, plan: SimdPlan | SimtPlan, row: Int) -> None:
    if plan.reduce:
        cut, name = plan.split.boundary, plan.reduce.output
        shape, strides = reduced_view(plan.reduce, plan.graph.sizes)
        outer = coordinates(row, plan.graph.sizes[:cut])
        _store(p, plan, name, _window_address(p, f"reduced {name}", outer, shape[cut:], strides))


def _simd(plan: SimdPlan, p: Proof) -> None:
    sizes, axis, strides = plan.graph.sizes, plan.graph.axis, plan.x_strides
    row, lane, value = _row(p, plan), p.below("lane", plan.lanes), _index_value(p, plan)
    x = plan.x_frame.window(plan.graph.gather.args[0])
    index = plan.frame.window(plan.graph.gather.args[1])
    width = itemsize(x.dtype)
    if plan.mode is None:
        start = row * plan.split.row_elems
        slot, base = indirect_simd.strided_slots(
            start, lane, sizes, strides, plan.index_strides, axis
        )
        element = div(indirect_simd.byte_offset(base, value, strides[axis], width), width)
    else:
        slot, base = lane, indirect_simd.dense_base(plan.mode, lane, sizes, strides, axis)
        element = indirect_simd.dense_element(
            plan.mode, base, wrap_unsigned(value, 32), strides[axis]
        )
    p.in_bounds(p.show("slot", slot), index.elems, "a lane reads within the index window")
    p.in_bounds(p.show("element", element), x.elems, "a lane reads within the x window")
    p.in_bounds(lane, plan.result.elems, "a lane writes within the result")
    if plan.repacks:
        target = indirect_simd.repack_slot(lane, sizes[axis:], plan.result.strides)
        p.in_bounds(target, plan.result.elems, "the repack stays within the result")
    outer = coordinates(row, sizes[:axis])
    for side, frame in (("x", plan.x_frame), ("row", plan.frame)):
        for name, steps in frame.loads.items():
            shape = frame.windows[name].shape
            _load(p, plan, name, _window_address(p, f"{name} ({side})", outer, shape, steps))
    for name in plan.stores:
        address = _window_address(p, f"output {name}", outer, sizes[axis:], row_major(sizes))
        _store(p, plan, name, address)
    _store_reduced(p, plan, row)


def _simt(plan: SimtPlan, p: Proof) -> None:
    def divide(n: Int, d: int) -> Int:
        exact = d < 1 << bits - 1 and n >= 0 and n <= 1 << bits - 1
        return div(n, int(d)) if exact else by_magic(n, int(d), bits)

    sizes, axis, x, bits = plan.graph.sizes, plan.graph.axis, plan.x, plan.bits
    row, split = _row(p, plan), plan.split
    if plan.reduce:
        position = row * split.row_elems + p.below("lane", split.row_elems)
    else:
        core = p.shown["core"]
        start = indirect_simt.core_start(core, split.rows_per_core, plan.narrow_start)
        position = start + row - core * split.rows_per_core
    p.show("position", position)
    value = _index_value(p, plan)
    for name in plan.stores:
        _store(p, plan, name, position)
    index_offset, base = indirect_simt.policy_offsets(
        plan.policy, position, sizes, axis, x.sizes[axis], x.strides, plan.index_strides, divide
    )
    shared = {"index offset": index_offset, "position": position, "scalar": 0}
    for read in plan.index_chain.reads + plan.output_chain.reads:
        own = read.at not in shared
        address = (
            dot(coordinates(position, sizes, divide), read.strides) if own else shared[read.at]
        )
        _load(p, plan, read.name, wrap_unsigned(address, bits))
    element = indirect_simt.x_offset(base, value, x.strides[axis], bits)
    _load(p, plan, plan.graph.gather.args[0], p.show("element", element))
    _store_reduced(p, plan, row)


def _sk(plan: SkPlan, p: Proof) -> None:
    sizes, axis, strides = plan.graph.sizes, plan.graph.axis, plan.x.strides
    row, lane, value = _row(p, plan), p.below("lane", plan.split.row_elems), _index_value(p, plan)
    width, window = itemsize(plan.graph.types[plan.graph.gather.args[0]].dtype), plan.index_window
    for name, space in (("x", plan.x_workspace), ("the index", plan.index_workspace)):
        address = _window_address(p, name, (), space.shape, space.strides)
        p.in_bounds(address, space.elems, f"{name} is written within its workspace")
    copied = indirect_sk.slice_start(row, sizes, axis, strides) + p.below(
        "copied", plan.slice_elems
    )
    p.in_bounds(copied, plan.x_workspace.elems, "the slice is copied from within the workspace")
    outer = coordinates(row, sizes[:axis])
    source = _window_address(p, "the index window", outer, window.shape, plan.index.strides)
    p.in_bounds(source, plan.index_workspace.elems, "so is the index window")
    slot, base = indirect_sk.lane_slots(lane, sizes, axis, strides, window.strides)
    p.in_bounds(slot, window.elems, "a lane reads within the index window")
    found = p.show("byte_offset", indirect_simd.byte_offset(base, value, strides[axis], width))
    p.in_bounds(found, plan.slice_elems * width, "a lane reads within the slice")
    p.claim(plan.slice_elems * width <= plan.offsets_start_bytes, "the offsets follow the slice")
    p.in_bounds(row * plan.split.row_elems + lane, prod(sizes), "the result fits its workspace")


def _with_index_value(plan: Plan, record: Record, example: Parameters) -> Case | None:
    """The case with the offending value all over its index, if that is an input and it can run."""
    case = plan.graph.case
    name = plan.graph.gather.args[1]
    chain = plan.graph.unary_chain(name)
    name = chain[-1].args[0] if chain else name
    if name not in case.inputs or any(node.op != "broadcast" for node in chain):
        return None
    value = example["index_value"]
    try:
        index = replace(case.inputs[name], source=Fill(0, value, value + 1))
        changed = replace(case, inputs={**case.inputs, name: index}, expect={}, finding=record)
        changed.check_runnable()
    except CaseError:
        return None
    return changed


def _theorem(candidate: str, plan: Plan, faults: frozenset[str]) -> Theorem:
    if isinstance(plan, SimdPlan):
        body, target, detail = partial(_simd, plan), "simd", _SIMD.format(kernel=plan.kernel)
    elif isinstance(plan, SimtPlan):
        body, target, detail = partial(_simt, plan), "simt", _SIMT.format(bits=plan.bits)
    else:
        body, target, detail = partial(_sk, plan), "sk", _SK
    extent = int(plan.x.sizes[plan.graph.axis])
    scope = _SCOPE.format(least=-extent, most=extent - 1, detail=detail)
    record = Record(target, tuple(sorted(faults)))
    return Theorem(candidate, body, scope, case=partial(_with_index_value, plan, record))


def case_theorems(
    case: Case, faults: frozenset[str] = frozenset()
) -> tuple[list[Theorem], dict[str, str]]:
    """A theorem for each template that takes the case, and why each of the others declines."""
    if not templates.applies(case):
        raise InputError("no template plans this case; give a graph around one gather_elements")
    theorems, declined = [], {}
    for candidate in templates.CANDIDATES:
        try:
            theorems.append(_theorem(candidate, templates.plan(case, candidate, faults), faults))
        except Declined as decline:
            declined[candidate] = decline.reason
    return theorems, declined
