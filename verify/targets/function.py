"""A Python function as a target: for one op, or for a whole graph."""

import importlib
import importlib.util
import inspect
import io
import marshal
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.casefile import to_document
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.ops import INDEXED_OPS, OPS
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.verify.targets.call_context import CALL, Call
from strideproof.verify.targets.runner import Backend

Function = Callable[..., Any]


class CaseDocument(dict[str, Any]):
    """What a whole-graph function gets: `case["nodes"]` as in the file, `case.nodes` as typed."""

    def __init__(self, case: Case) -> None:
        super().__init__(to_document(case))
        self.typed = case

    def __getattr__(self, name: str) -> Any:
        if name == "typed":
            raise AttributeError(name)
        return getattr(self.typed, name)


class Portable:
    """A callable that pickles by value, so that it may be a closure or live in a test module."""

    def __init__(self, function: Function | bytes) -> None:
        self._function = function

    def get(self) -> Function:
        if isinstance(self._function, bytes):
            function: Function = pickle.loads(self._function)
            return function
        return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        # It stays bytes until the runner asks, since unpickling imports the user's modules.
        function = self._function
        return Portable, (function if isinstance(function, bytes) else _by_value(function),)


def _by_value(function: Function) -> bytes:
    import cloudpickle

    class KeepingFileNames(cloudpickle.Pickler):  # type: ignore[misc]
        """cloudpickle blanks them, and a finding's site needs them."""

        def reducer_override(self, value: object) -> Any:
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    inner = function.func if isinstance(function, partial) else function
    home = sys.modules.get(getattr(inner, "__module__", None) or "")
    registered = cloudpickle.list_registry_pickle_by_value()
    copied = home is not None and not _installed(home) and home.__name__ not in registered
    if copied:
        cloudpickle.register_pickle_by_value(home)
    try:
        KeepingFileNames(buffer := io.BytesIO()).dump(function)
        return buffer.getvalue()
    except Exception as error:
        raise pickle.PicklingError(
            f"the function cannot be sent to another process ({error}); "
            "use one job, or name it as FILE.py:FUNC"
        ) from None
    finally:
        if copied:
            cloudpickle.unregister_pickle_by_value(home)


def _installed(module: ModuleType) -> bool:
    """Whether it is an installed library, and not a script, a notebook or a test file."""
    file = getattr(module, "__file__", None)
    return file is None or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def address(function: Function) -> str:
    """`FILE.py:FUNC` where that would find the function, and otherwise a name in that style."""
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__qualname__", type(inner).__qualname__)
    code = getattr(inspect.unwrap(inner), "__code__", None)
    if code is None or not code.co_filename.endswith(".py"):
        return f"{getattr(inner, '__module__', None) or 'function'}:{name}"
    path = Path(code.co_filename).absolute()
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{name}"


def describe(op: str | None, case: Case) -> tuple[Case, Case | Node]:
    if op is None:
        return case, replace(case, expect={}, finding=None) if case.expect or case.finding else case
    node = case.only_node
    if node is None or node.op != op:
        raise Declined(f"the case is not a single {op}")
    return case, node


def load(source: str | Portable, op: str | None) -> Backend:
    function = find(source) if isinstance(source, str) else source.get()
    if op is None:
        _check_graph_signature(function)
        return partial(_call_graph, function)
    return partial(_call_op, function, _refused_extensions(function, op))


def _call_op(
    function: Function, refused: frozenset[str], node: Node, inputs: dict[str, Array]
) -> Mapping[str, object]:
    if refused and (unknown := refused.intersection(node.attrs)):
        raise Declined(f"the function has no parameter {min(unknown)}")
    arrays = tuple([inputs[arg] for arg in node.args])
    CALL.set(Call((node,), arrays))
    return {node.out: function(*arrays, **node.attrs)}


def _call_graph(function: Function, case: Case, inputs: dict[str, Array]) -> Mapping[str, object]:
    CALL.set(Call(case.nodes, tuple(inputs.values())))
    outputs = function(CaseDocument(case), inputs)
    if not isinstance(outputs, Mapping):
        what = "None" if outputs is None else f"a {type(outputs).__name__}"
        message = f"returned {what}; return a dict with the keys {list(case.outputs)}"
        raise Finding("mismatch", message, "return type")
    return outputs


def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled functions may have none
        return None


def _takes(function: Function, count: int, keywords: list[str]) -> bool:
    signature = _signature(function)
    try:
        if signature is not None:
            signature.bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _check_graph_signature(function: Function) -> None:
    signature = _signature(function)
    first = next(iter(signature.parameters), None) if signature else None
    if not _takes(function, 2, []) or first in {OPS[op].args[0] for op in INDEXED_OPS}:
        raise InputError(
            f"it takes {signature}, but without an op it is called as f(case, inputs); "
            "say which op it computes with --op"
        )


def _refused_extensions(function: Function, op: str) -> frozenset[str]:
    """The optional attributes that the function does not take. It must take all the others."""
    row = OPS[op]
    needed = [name for name, attribute in row.attrs.items() if not attribute.extension]
    counts = range(len(row.args), len(row.args) + (8 if row.variadic else 1))
    count = next((n for n in counts if _takes(function, n, needed)), None)
    if count is None:
        args = [*row.args[:-1], f"*{row.args[-1]}"] if row.variadic else row.args
        raise InputError(
            f"it takes {_signature(function)}, which does not fit {op}; "
            f"define it as f({', '.join([*args, *needed])})"
        )
    optional = set(row.attrs) - set(needed)
    return frozenset(name for name in optional if not _takes(function, count, [*needed, name]))


def find(text: str) -> Function:
    """The function named by `FILE.py:FUNC` or `MODULE:FUNC`."""
    where, _, name = text.rpartition(":")
    module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    try:
        found: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        fix = suggest(name, public) if public else "define it there"
        raise InputError(f"{where} has no {name!r}; {fix}") from None
    if not callable(found):
        raise InputError(f"{name} is a {type(found).__name__}; name a function")
    function: Function = found
    return function


def _import_module(name: str) -> ModuleType:
    sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"there is no module {name!r}; install it, or give FILE.py:FUNC") from None


def _import_file(path: Path) -> ModuleType:
    """Import it as Python would run it, with its folder first on the path."""
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the path")
    path = path.resolve()
    sys.path.insert(0, str(path.parent))
    name = f"{path.stem}_target" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None  # every .py path has both
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Cached bytecode is keyed on whole seconds and size, so it can hide a quick one-character fix.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
