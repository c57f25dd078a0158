"""The ops around an indexed call that a compiler would fuse with it, as one graph.

A graph is judged on its own inputs, so a value that was changed unseen makes no false alarm.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from strideproof.models.ir.case import Case, Node, infer_graph
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.capture.keeper import Site
from strideproof.verify.emit.torch_arrays import laid_out
from strideproof.verify.formats.reading.tensors import as_it_lies

_WINDOW = 48  # calls, before and after the indexed one
_MOST_DEPTH = 4
_MOST_NODES = 24
_MOST_ELEMS = 1 << 24  # of a tensor that is held on to
_REDUCES = {"sum": "sum", "mean": "mean", "amax": "max", "amin": "min", "prod": "prod"}
# A graph is an extra. Where it cannot be built, the call is still saved alone.
_UNFIT = (CaseError, NotImplementedError, RuntimeError, TypeError)


class _Step(NamedTuple):
    """A call as one of our ops. Its operands but a condition are first cast to `dtype`."""

    op: str
    args: list[Any]
    attrs: dict[str, Any]
    dtype: Any
    result: Any


def _key(tensor: Any) -> object:
    """Equal for tensors that are one view. It holds while the tensor is kept alive."""
    if not isinstance(tensor, torch.Tensor):
        return None
    with suppress(RuntimeError):
        if 0 < tensor.numel() <= _MOST_ELEMS and (start := tensor.data_ptr()):
            return start, tuple(tensor.shape), tensor.stride(), tensor.dtype
    return None


def _type(tensor: Any) -> Type:
    return Type(_name(tensor.dtype), tuple(tensor.shape))


def _name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _step(func: Any, args: Any, kwargs: Any, result: Any) -> _Step | None:
    if func.namespace != "aten" or not args or _key(result) is None:
        return None
    name, (x, *rest) = func.overloadpacket.__name__.removesuffix("_"), args
    dtype, known = result.dtype, OPS.get(name)
    op, operands, attrs = name, [x], dict[str, Any]()
    if kwargs.get("alpha", 1) != 1 or kwargs.get("rounding_mode"):
        return None
    if known and known.family == "elementwise" and len(args) == len(known.args):
        operands = list(args)
        dtype = torch.result_type(*args[-2:]) if dtype == torch.bool and rest else dtype
    elif name == "rsub" and len(rest) == 1:
        op, operands = "sub", [rest[0], x]
    elif name == "pow" and isinstance(rest[0], int | float) and rest[0] == 2:
        op, operands = "mul", [x, x]
    elif name == "_to_copy" and dtype != x.dtype:
        op, attrs, dtype = "cast", {"dtype": _name(dtype)}, x.dtype
    elif name == "expand":
        op, attrs = "broadcast", {"shape": tuple(result.shape)}
    elif name in ("permute", "transpose", "t") and x.ndim > 1 and result is not x:
        perm = list(rest[0]) if name == "permute" else list(range(x.ndim))
        if name != "permute":
            a, b = rest or (0, 1)
            perm[a], perm[b] = perm[b], perm[a]
        op, attrs = "transpose", {"perm": perm}
    elif name == "cat":
        op, operands, attrs = "concat", list(x), {"axis": rest[0] if rest else 0}
    elif name in _REDUCES:
        axes = tree_leaves(rest[0]) if rest and rest[0] not in (None, []) else range(x.ndim)
        op, attrs = f"reduce_{_REDUCES[name]}", {"axes": list(axes), "keepdims": any(rest[1:2])}
    else:
        return None
    return _Step(op, operands, attrs, dtype, result)


class _Graph:
    """`names` has our name for each of the script's tensors, and the tensor to keep it alive."""

    def __init__(self, site: Site, case: Case) -> None:
        self.site, self.own = site, case.nodes
        self.inputs, self.nodes = dict(case.inputs), list[Node]()
        self.names: dict[object, tuple[str, Any]] = {}
        self.made: set[object] = set()  # of those, the ones that follow from the indexed call
        self.read_outside: set[str] = set()
        self.age = 0

    def add(self, step: _Step, out: str, earlier: Mapping[object, _Step], depth: int) -> None:
        """With the steps that made its operands, so far back. Nothing changes if it raises."""
        before = dict(self.inputs), list(self.nodes), dict(self.names)
        try:
            args = [
                self._operand(
                    one, torch.bool if step.op == "where" and not at else step.dtype, earlier, depth
                )
                for at, one in enumerate(step.args)
            ]
            self.inputs.pop(out, None)
            self.nodes.append(Node(step.op, tuple(args), out, step.attrs))
            if infer_graph(self.inputs, self.nodes)[0][out] != _type(step.result):
                raise CaseError(out, "is not what PyTorch made")
        except _UNFIT:
            self.inputs, self.nodes, self.names = before
            raise
        self.names[_key(step.result)] = out, step.result

    def fresh(self, stem: str) -> str:
        taken = {*self.inputs, *(node.out for node in self.nodes)}
        return next(name for n in range(len(taken) + 1) if (name := f"{stem}{n}") not in taken)

    def _operand(self, value: Any, dtype: Any, earlier: Mapping[object, _Step], depth: int) -> str:
        if not isinstance(value, torch.Tensor):
            value = torch.tensor(value, dtype=dtype)
        if (key := _key(value)) is None:
            raise NotImplementedError
        if key not in self.names and key in earlier and depth:
            with suppress(*_UNFIT):
                self.add(earlier[key], self.fresh(f"made{depth}_"), earlier, depth - 1)
        if key not in self.names:
            self.names[key] = self.fresh("side"), value
            self.inputs[self.names[key][0]] = _copy(value)
        name = self.names[key][0]
        if value.dtype != dtype:
            self.nodes.append(Node("cast", (name,), self.fresh("cast"), {"dtype": _name(dtype)}))
            return self.nodes[-1].out
        return name

    def case(self) -> Case:
        read = {arg for node in self.nodes for arg in node.args} - self.read_outside
        outputs = [out for node in self.nodes for out in node.outs if out not in read]
        return Case(self.inputs, tuple(self.nodes), tuple(outputs))


def _copy(tensor: Any) -> Tensor:
    return as_it_lies(laid_out(tensor, copy=True))


class Fusion:
    """`open` comes before an indexed call runs, and `ran` after every call."""

    def __init__(self, done: Callable[[Site, Case], None]) -> None:
        self._done = done
        self._recent: dict[object, _Step] = {}
        self._graphs: list[_Graph] = []

    def open(self, site: Site, case: Case, operands: Mapping[str, Any]) -> None:
        graph, node = _Graph(site, case), case.nodes[-1]
        sized = indexed_op(node.op).sized_by_values
        deciding = {arg for arg, role in zip(node.args, node.roles, strict=True) if role in sized}
        for name, tensor in operands.items():
            if name not in deciding and (step := self._recent.get(_key(tensor))):
                with suppress(*_UNFIT):
                    graph.add(step, name, self._recent, _MOST_DEPTH - 1)
        graph.nodes += case.nodes
        self._graphs.append(graph)

    def ran(self, func: Any, args: Any, kwargs: Any, result: Any) -> None:
        step = None
        with suppress(*_UNFIT):
            step = _step(func, args, kwargs, result)
        keys = set(map(_key, tree_leaves((args, kwargs)))) if self._graphs else set()
        changed = _storages(result) if func._schema.is_mutable else set()
        for graph in list(self._graphs):
            self._extend(graph, step, keys, result, changed)
            graph.age += 1
            if graph.age > _WINDOW or len(graph.nodes) >= _MOST_NODES:
                self._finish(graph)
        if changed:
            self._recent = {
                key: one
                for key, one in self._recent.items()
                if changed.isdisjoint(_storages([one.args, one.result]))
            }
        elif step and _key(result) not in map(_key, step.args):
            self._recent[_key(result)] = step
            if len(self._recent) > _WINDOW:
                del self._recent[next(iter(self._recent))]

    def _extend(
        self, graph: _Graph, step: _Step | None, keys: set[object], result: Any, changed: set[int]
    ) -> None:
        out = None
        if not graph.age:
            result, out = tree_leaves(result)[0], graph.own[-1].out
            if _key(result) is None or graph.case().types[out] != _type(result):
                return
        elif step and keys & graph.made:
            with suppress(*_UNFIT):
                graph.add(step, name := graph.fresh("t"), self._recent, 1)
                out = name
        if out is None:
            graph.read_outside.update(graph.names[key][0] for key in keys & graph.made)
        for key, (_, tensor) in list(graph.names.items()) if changed else ():
            if changed & _storages(tensor):
                del graph.names[key]
                graph.made.discard(key)
        if out is not None:
            graph.names[_key(result)] = out, result
            graph.made.add(_key(result))

    def _finish(self, graph: _Graph) -> None:
        self._graphs.remove(graph)
        if len(graph.nodes) > len(graph.own):
            with suppress(CaseError, OSError):
                (case := graph.case()).check_runnable()
                self._done(graph.site, case)

    def close(self) -> None:
        for graph in list(self._graphs):
            self._finish(graph)


def _storages(tensors: Any) -> set[int]:
    return {one.untyped_storage().data_ptr() for one in tree_leaves(tensors) if _key(one)}
