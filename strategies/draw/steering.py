"""Valid values for the operands that steer a declared op: indices, offsets, lengths and masks."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from strideproof.models.ir.case import Node
from strideproof.models.ir.dtypes import DTYPES, Array, integer_range
from strideproof.models.ir.form.attributes import Place
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index, Integers, Lengths, Mask, Offsets
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.form.validity import as_int64, limits_of, true_count, used_entries
from strideproof.models.ir.ops import DEFAULT_OPS, indexed_op
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import counts, indices, sizes
from strideproof.strategies.draw.values import noise
from strideproof.strategies.traits import layout_kinds, layout_of

_STRAY_CHANCE = 0.4
_ROOMY_ELEMS = 2048


def steered(
    choose: Choose, domain: Domain, node: Node, axes: NamedAxes, inputs: dict[str, Tensor]
) -> dict[str, Tensor]:
    """New values for each of the node's steering operands, which must be among the inputs."""
    draw = _Steering(choose, domain, node, axes, inputs)
    draw.everything()
    return draw.made


class _Steering:
    def __init__(
        self, choose: Choose, domain: Domain, node: Node, axes: NamedAxes, inputs: dict[str, Tensor]
    ) -> None:
        self._choose, self._domain, self._node, self._axes = choose, domain, node, axes
        self._op, self._inputs = indexed_op(node.op), inputs
        pairs = zip(node.args, axes.arguments, strict=True)
        self._mine = [(name, one) for name, one in pairs if not isinstance(one.operand, Data)]
        self.made: dict[str, Tensor] = {}

    def everything(self) -> None:
        if self._op.variadic:
            self._jointly()
        for name, argument in self._mine:
            if name not in self.made:
                tensor = self._inputs[name]
                self.made[name] = self._one(name, argument, tensor) if tensor.size else tensor
        indices = [(n, one, one.operand) for n, one in self._mine if isinstance(one.operand, Index)]
        for name, argument, index in indices:
            if index.apart and self.made[name].size:
                self._keep_apart(name, index.apart)
            if index.used and self.made[name].size:
                self._pad_unused(name, argument)
        if self._domain.stray_indices and indices and self._choose.chance(_STRAY_CHANCE):
            name, argument, index = self._choose.pick(indices)
            if self.made[name].size and not (index.sorted or index.apart):
                self._stray(name, argument)

    def _one(self, name: str, argument: Argument, tensor: Tensor) -> Tensor:
        operand = argument.operand
        if isinstance(operand, Index):
            return self._index(name, argument, operand, tensor)
        if isinstance(operand, Integers):
            return self._integers(argument.role, operand, tensor)
        return (self._mask if isinstance(operand, Mask) else self._runs)(argument, tensor)

    def _integers(self, role: str, operand: Integers, tensor: Tensor) -> Tensor:
        least, top = integer_range(tensor.dtype)
        low, high = max(operand.low, least), min(operand.high, top)
        low = low if self._domain.negative_indices else min(max(low, 0), high)
        reach = self._room() // 2 if role in self._op.sized_by_values else None
        low, high = sorted(sizes.between(self._choose, low, high, reach) for _ in range(2))
        storage = low + noise(self._choose, tensor.storage_elems, min(high - low + 1, 1 << 62))
        return replace(tensor, source=storage.astype(DTYPES[tensor.dtype]))

    def _runs(self, argument: Argument, tensor: Tensor) -> Tensor:
        """Lengths, or offsets."""
        choose, operand, layout = self._choose, argument.operand, layout_of(tensor)
        top, limits = integer_range(tensor.dtype)[1], self._axes.limits(argument)
        if isinstance(operand, Lengths) and operand.total is None:
            most, page = min([top, *limits]), self._unit(argument)
            return counts.lengths(choose, tensor.dtype, layout, most, self._room(), page)
        (total,) = limits
        if total > top:
            raise EmptyDomain("index_dtypes", f"has none that counts to {total}; add a wider one")
        if isinstance(operand, Offsets):
            chosen = counts.offsets(choose, layout.shape, total)
        else:
            chosen = np.diff(counts.offsets(choose, (tensor.size + 1,), total))
        return indices.laid_out(
            choose, tensor.dtype, layout, chosen.reshape(layout.shape), total + 1
        )

    def _room(self) -> int:
        """How large a size that hangs on values may be."""
        size = self._axes.sizes
        largest = max(self._inputs[name].size for name in self._node.args if name in self._inputs)
        most = min(
            self._domain.max_elements, max(2 * largest, self._choose.pick((64, _ROOMY_ELEMS)))
        )
        known = self._op.signature.names
        rows = (
            prod(size[name] for name in names_in(dims) if name.partition(".")[0] in known)
            for dims in self._axes.frame.results
        )
        return most // max(1, max(rows, default=1))

    def _unit(self, argument: Argument) -> int:
        """A page size, if the limit is a product."""
        names = names_in(argument.into)
        return self._axes.sizes[names[-1]] if len(names) > 1 else 0

    def _mask(self, argument: Argument, tensor: Tensor) -> Tensor:
        limits, copies = (
            self._axes.limits(argument),
            prod(self._axes.shape(argument.dims)) // tensor.size,
        )
        mask = counts.mask(
            self._choose, layout_of(tensor), limits[0] // copies if limits and copies else None
        )
        for most in limits:  # a layout that repeats elements may have left too many true
            while true_count(self._axes, argument, mask.view()) > most:
                storage = mask.storage().copy()
                (true,) = storage.nonzero()
                storage[true[len(true) // 2 :]] = False
                mask = replace(mask, source=storage)
        return mask

    def _index(self, name: str, argument: Argument, index: Index, tensor: Tensor) -> Tensor:
        choose, domain, layout, dtype = self._choose, self._domain, layout_of(tensor), tensor.dtype
        if argument.has_coordinates:
            limits = self._axes.limits(argument)
            columns = self._columns(index, layout.shape[:-1], [dtype] * len(limits), limits)
            reach = indices.reachable(dtype, min(limits))
            chosen = np.stack(list(columns)[::-1], -1)
            if not layout_kinds(layout).isdisjoint(("broadcast", "overlapping")):
                chosen = np.fmod(chosen, max(reach, 1))  # one address may serve two coordinates
            return indices.laid_out(choose, dtype, layout, chosen, reach)
        limit = min(self._axes.limits(one)[0] for other, one in self._mine if other == name)
        place = self._place(argument)
        if not (index.constrained or index.padding is not None or place is not None):
            if not limit:
                return tensor
            return indices.index(choose, domain, dtype, layout, limit, argument.along, index.wraps)
        reach = max(1, indices.reachable(dtype, limit))
        chosen = self._places(index, layout.shape, reach, argument.along)
        if index.wraps:
            chosen = indices.signed(choose, domain, dtype, chosen, reach)
        extras: tuple[int, ...] = ()
        if index.padding is not None and choose.chance(0.45):
            extras = indices.paddings(choose, domain, dtype, index.padding, limit)
        elif (
            place is not None
            and place < reach
            and domain.duplicate_indices
            and not index.constrained
            and choose.chance(0.6)
        ):
            extras = (place,)
        return indices.laid_out(choose, dtype, layout, indices.mixed(choose, chosen, extras), reach)

    def _places(self, index: Index, shape: tuple[int, ...], reach: int, along: int | None) -> Array:
        unique = index.unique or not self._domain.duplicate_indices
        chosen = indices.places(self._choose, shape, reach, along, unique=unique)
        return np.sort(chosen, along).reshape(shape) if index.sorted else chosen

    def _place(self, argument: Argument) -> int | None:
        """The place on this index's axis that an attribute singles out."""
        for name, one in self._op.attrs.items():
            if isinstance(one, Place) and names_in(argument.into) == (one.of,):
                place: int | None = self._node.attrs[name]
                return place
        return None

    def _columns(
        self, index: Index, shape: tuple[int, ...], dtypes: list[str], limits: tuple[int, ...]
    ) -> Iterator[Array]:
        """Coordinates that follow one pattern through the places that they name. The last first."""
        reaches = [max(1, indices.reachable(d, n)) for d, n in zip(dtypes, limits, strict=True)]
        flat = self._places(index, shape, prod(reaches), None)
        for dtype, reach in list(zip(dtypes, reaches, strict=True))[::-1]:
            column = np.asarray(flat % reach)
            yield (
                indices.signed(self._choose, self._domain, dtype, column, reach)
                if index.wraps
                else column
            )
            flat = flat // reach

    def _jointly(self) -> None:
        mine = [(name, one) for name, one in self._mine if one.role == self._mine[-1][1].role]
        tensors, index = [self._inputs[name] for name, _ in mine], mine[0][1].operand
        assert isinstance(index, Index)
        limits = tuple(self._axes.limits(one)[0] for _, one in mine)
        alike = len({t.shape for t in tensors}) == 1 and len(dict(mine)) == len(mine) > 1
        if not alike or not tensors[0].size or 0 in limits:
            return
        listed = all(t.storage_elems <= indices.MAX_LISTED_ELEMS for t in tensors)
        forced = index.constrained or not self._domain.duplicate_indices
        if forced or (listed and self._choose.chance(0.4)):
            columns = self._columns(index, tensors[0].shape, [t.dtype for t in tensors], limits)
            for (name, _), tensor, limit in list(zip(mine, tensors, limits, strict=True))[::-1]:
                reach = indices.reachable(tensor.dtype, limit)
                self.made[name] = indices.laid_out(
                    self._choose, tensor.dtype, layout_of(tensor), next(columns), reach
                )

    def _keep_apart(self, name: str, role: str) -> None:
        """Move the other index off the places that this one names."""
        for other, argument in self._mine:
            if argument.role == role and (tensor := self.made[other]).size:
                limit = self._axes.limits(argument)[0]
                taken = as_int64(self.made[name].view()) % limit
                free = np.setdiff1d(np.arange(indices.reachable(tensor.dtype, limit)), taken)
                if not free.size:
                    raise EmptyDomain("min_size", f"leaves no place for {role}; lower it")
                old = as_int64(tensor.view())
                distinct = argument.operand.constrained or not self._domain.duplicate_indices
                order = (
                    np.unique(old, return_inverse=True)[1].reshape(old.shape) if distinct else old
                )
                new = np.where(old < 0, old, free[order % free.size])
                self.made[other] = indices.laid_out(
                    self._choose, tensor.dtype, layout_of(tensor), new, 1
                )

    def _pad_unused(self, name: str, argument: Argument) -> None:
        """Entries that nobody may read: -1 or 0 as servers pad theirs, or far out of range."""
        choose, domain, tensor = self._choose, self._domain, self.made[name]
        if not (domain.duplicate_indices and choose.chance(0.3)) or self._node.args.count(name) > 1:
            return
        given = [self.made.get(arg) or self._inputs.get(arg) for arg in self._node.args]
        kinds = [isinstance(one.operand, Data | Mask) for one in self._axes.arguments]
        values = [
            t and (t.view() if plain else as_int64(t.view()))
            for t, plain in zip(given, kinds, strict=True)
        ]
        used = used_entries(self._op, self._axes, argument, values, self._node.attrs)
        least, top = integer_range(tensor.dtype)
        junk = [-1, -1] * bool(least and domain.negative_indices)
        if self._op.name not in DEFAULT_OPS:  # a target for one of those may never have met more
            junk += [0, top, min(top, self._axes.limits(argument)[0])]
        if junk and used is not None:
            storage = np.full_like(tensor.storage(), choose.pick(junk))
            tensor.view_of(storage)[used] = tensor.view()[used]
            self.made[name] = replace(tensor, source=storage)

    def _stray(self, name: str, argument: Argument) -> None:
        tensor, limit = self.made[name], int(np.max(limits_of(self._axes, argument)))
        everywhere = replace(self._domain, negative_indices=True)
        strays = indices.paddings(self._choose, everywhere, tensor.dtype, "outside", limit)
        strays += (-limit - 1,) * (-limit - 1 >= integer_range(tensor.dtype)[0])
        if strays:
            storage, at = tensor.storage().copy(), self._choose.integer(0, tensor.size - 1)
            at = self._choose.pick((0, tensor.size - 1, at))
            tensor.view_of(storage)[np.unravel_index(at, tensor.shape)] = self._choose.pick(strays)
            self.made[name] = replace(tensor, source=storage)
