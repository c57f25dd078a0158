"""Which stores of a plain reference collide: its results change when the index runs backwards.

Where such a result is a copy, any element that the index sends to the same place is right.
Where it is computed, it is not compared.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from strideproof.models.ir.dtypes import Array, widened
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.form.validity import lines, places_of, repeats
from strideproof.verify.oracle.expected import Expected, Stores, with_unsure
from strideproof.verify.oracle.plain_call import PlainCall


def with_collisions(probe: PlainCall, results: Sequence[Expected]) -> list[Expected]:
    op, axes, results = probe.op, probe.axes, list(results)
    repeating = [
        one
        for one in axes.arguments
        if isinstance(one.operand, Index)
        and not one.operand.unique
        and op.combines(probe.attrs) in (None, "none")
        and repeats(lines(op, axes, probe.values, probe.attrs, one.role))
    ]
    if not (turned := _order_axes(probe, repeating)):
        return results
    values, forwards = (
        (probe.values, probe.results) if probe.tagged is None else (probe.tags, probe.tagged)
    )
    backwards = probe.again([_reversed(probe, at, one, turned) for at, one in enumerate(values)])
    for at, (one, other) in enumerate(zip(forwards, backwards or (), strict=False)):
        one, other = widened(one), widened(other)
        differs = np.asarray(~_close(one, other))
        # A result that only came out in another order was gathered, and not stored.
        if differs.any() and not _close(np.sort(one, None), np.sort(other, None)).all():
            found = (
                _stores(probe, index, source, turned, results[at], (one, other, differs))
                for index in repeating
                for source in (probe.data if probe.tagged else ())
            )
            stores = next(filter(None, found), None)
            results[at] = (
                replace(results[at], stores=stores) if stores else with_unsure(results[at], differs)
            )
    return results


def _close(one: Array, other: Array) -> Array:
    return np.isclose(one, other, rtol=1e-9, atol=0, equal_nan=True)


def _order_axes(probe: PlainCall, repeating: Sequence[Argument]) -> set[str]:
    """The axes along which these indices list their entries, and that mean nothing else."""
    arguments, first = probe.axes.arguments, probe.axes.arguments[0]
    fixed = [one.into for one in arguments]
    fixed += [one.dims for one in arguments if one.role in probe.op.written]
    if any(not set(first.dims).isdisjoint(one.into) for one in arguments):
        fixed.append(first.dims)
    listed = {name for one in repeating for name in names_in(one.dims)}
    return listed - {name for dims in fixed for name in names_in(dims)}


def _reversed(probe: PlainCall, at: int, values: Array, names: set[str]) -> Array:
    """An operand that is larger than an axis keeps what lies beyond it."""
    dims = probe.axes.arguments[at].dims[::-1]
    for d, dim in zip(range(-1, -values.ndim - 1, -1), dims, strict=False):
        if dim.name in names and values.shape[d] > 1:
            size = probe.axes.sizes[str(dim.name)]
            values = np.take(values, np.r_[size - 1 : -1 : -1, size : values.shape[d]], d)
    return values


def _stores(
    probe: PlainCall,
    index: Argument,
    source: int,
    turned: set[str],
    result: Expected,
    runs: tuple[Array, Array, Array],
) -> Stores | None:
    """The stores, if all that differs between the two runs is which rival from `source` stayed."""
    (forwards, backwards, differs), values = runs, probe.values[source]
    dims, own = (
        probe.axes.arguments[source].dims,
        index.dims[: len(index.dims) - index.has_coordinates],
    )
    whole = values.shape == probe.axes.shape(dims) and values.dtype == result.value.dtype
    if not (whole and values.size) or [dim for dim in dims if dim in own] != list(own):
        return None
    places = places_of(probe.op, probe.axes, probe.values, probe.attrs, index.role)
    places = np.broadcast_to(places, probe.axes.shape(own))
    places = places.reshape(
        [n if dim in own else 1 for n, dim in zip(values.shape, dims, strict=True)]
    )
    # Rivals name one place, and lie alike on every axis but those that list the entries.
    others = [1 if dim.name in turned else n for n, dim in zip(values.shape, dims, strict=True)]
    lanes = np.arange(np.prod(others, dtype=np.int64)).reshape(others)
    keys = np.broadcast_to(np.where(places < 0, -1, places * lanes.size + lanes), values.shape)
    group = np.unique(keys, return_inverse=True)[1].reshape(-1)
    first, last = (probe.origins(one, source)[differs] for one in (forwards, backwards))
    if min(first.min(), last.min()) < 0 or (group[first] != group[last]).any():
        return None
    home = np.full(group.max() + 1, -1)
    home[group[first]] = np.flatnonzero(differs)
    if np.count_nonzero(home >= 0) != len(first):  # one store went to several elements
        return None
    rivals = home[group] >= 0
    return Stores(home[group][rivals], Expected(values.reshape(-1)[rivals]))
