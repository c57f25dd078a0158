"""A repro as a short script or test, on NumPy or PyTorch.

Names and titles from a case reach the code only through `ascii`, as string literals.
"""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

from strideproof.models.ir.case import Record
from strideproof.models.ir.casewriter import elements, to_document
from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor, reach
from strideproof.models.ir.textfile import read_text
from strideproof.verify import oracle
from strideproof.verify.emit import numpy_source, torch_source
from strideproof.verify.emit.numpy_source import dtype_code
from strideproof.verify.formats.writing.export import Export, Files, Rerun, answers, collisions
from strideproof.verify.targets import conditions, pytorch
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import COMPILE_TIMEOUT_S
from strideproof.verify.targets.guards import POISON
from strideproof.verify.targets.protocol import DEFAULT_TIMEOUT_S, TargetSpec
from strideproof.verify.targets.resolve import EXEC_PREFIX

MAX_SCRIPT_ELEMS = 1 << 22
_MOST_INLINE = 256  # longer lists go to a file beside the script
_TORCH_TARGETS = ("torch", "inductor")
_STANDARD_MODULES = ("ctypes", "faulthandler", "mmap", "pkgutil", "runpy", "sys")
_RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv[1])"
_RUN_TEST = (
    "import runpy, sys; "
    "[test() for name, test in runpy.run_path(sys.argv[1]).items() if name.startswith('test_')]"
)

_VIEW = """
def view(data, dtype, shape, strides, offset=0):
    flat = np.array(data, dtype)
    step = flat.itemsize
    return np.ndarray(shape, dtype, flat, offset * step, [s * step for s in strides])
"""
# What `targets/guards.py` does to an input, in a form that can be read in a bug report.
_GUARDED = """
def place(flat, poison, shape, strides, offset, side):
    "A view whose storage has an unreadable page at that side, and poison at the other."
    gap, size = 1 << 20, (flat.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    pages = mmap.mmap(-1, gap + size + gap)
    memory = np.frombuffer(pages, np.uint8)[gap:-gap]
    memory[:] = poison
    for at in (memory.ctypes.data - gap, memory.ctypes.data + size):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(at), ctypes.c_size_t(gap), 0)
    start = gap + (size - flat.nbytes if side == "end" else 0)
    layout = offset * flat.itemsize, [s * flat.itemsize for s in strides]
    x = np.ndarray(shape, flat.dtype, np.frombuffer(pages, flat.dtype, flat.size, start), *layout)
    if side == "start" and 0 < x.size < flat.size:  # poison stays wherever the view skips
        x[...] = np.ndarray(shape, flat.dtype, flat, *layout)
    else:
        x.base[:] = flat
    watched.append((memory, memory.tobytes()))
    return x


watched = []
faulthandler.enable(sys.__stderr__)
"""
_AS_TORCH = """
def tensor(flat, poison, shape, strides, offset, side):
    raw = flat.view(getattr(torch, f"int{8 * flat.element_size()}")).numpy()
    storage = torch.from_numpy(place(raw, poison, shape, strides, offset, side).base)
    offset += sum((n - 1) * s for n, s in zip(shape, strides) if s < 0 and 0 not in shape)
    x = storage.view(flat.dtype).to(DEVICE).as_strided(shape, [abs(s) for s in strides], offset)
    backward = [d for d, s in enumerate(strides) if s < 0 and shape[d] > 1]
    return x.flip(backward) if backward else x
"""
_UNTOUCHED = (
    "assert all(now.tobytes() == was for now, was in watched), "
    '"input_modified, or a write beside an input"'
)
_FILL = """
def fill(count, seed, low, high):  # SplitMix64; floats if `low` is one
    u = np.uint64
    z = (np.arange(count, dtype=u) + u((seed * 2**32 + 1) % 2**64)) * u(0x9E3779B97F4A7C15)
    z = (z ^ z >> u(30)) * u(0xBF58476D1CE4E5B9)
    z = (z ^ z >> u(27)) * u(0x94D049BB133111EB)
    z = (z ^ z >> u(31)).tolist()
    if isinstance(low, float):
        return [low + (v >> 11) * 2.0**-53 * (high - low) for v in z]
    return [low + v % (high - low) for v in z]
"""
CHECK = """
def right(value, want):  # None: anything. [low, high]: legal rounding. "any": colliding stores.
    if isinstance(want, dict):
        return any(right(value, one) for one in want["any"])
    if isinstance(want, list):
        return want[0] <= value <= want[1]
    return want is None or repr(value) == repr(want)


def check(name, got, dtype, shape, want):
    form = str(got.dtype).split(".")[-1], list(got.shape)
    assert form == (dtype, shape), f"{name} is {form}, expected {(dtype, shape)}"
    for at, (value, one) in enumerate(zip(got.reshape(-1).tolist(), want)):
        assert right(value, one), f"mismatch: {name}, element {at}, is {value}, expected {one}"
"""


def numpy_script(export: Export) -> Files:
    return _Script(export, on_torch=False).files(as_test=False)


def torch_script(export: Export) -> Files:
    return _Script(export, on_torch=True).files(as_test=False)


def pytest_module(export: Export) -> Files:
    return _Script(export, on_torch=export.target in _TORCH_TARGETS).files(as_test=True)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return f'{{"any": {_literal(value["any"])}}}'
    is_special = isinstance(value, float) and not isfinite(value)
    return f'float("{value}")' if is_special else repr(value)


class _Script:
    def __init__(self, export: Export, on_torch: bool) -> None:
        self.export, self.on_torch = export, on_torch
        self.case = torch_source.wrap_indices(export.case) if on_torch else export.case
        self.record = export.case.finding or Record()
        self.made = Files()
        self.long_lists: list[list[Any]] = []
        on_tensors = abilities(export.target or "").tensors
        where = "" if on_tensors else (export.target or "").rpartition(":")[0]
        self.calls_function = (
            bool(where) and not on_torch and not f"{where}:".startswith(EXEC_PREFIX)
        )
        self.runs_target = self.calls_function or (on_torch and export.target in _TORCH_TARGETS)
        if self.case.elements > MAX_SCRIPT_ELEMS:
            raise InputError(
                f"{self.case.elements:,} elements are over a script's limit of "
                f"{MAX_SCRIPT_ELEMS:,}; minimize the case, or use --to bin"
            )

    def files(self, as_test: bool) -> Files:
        case, out = self.case, self.export.out
        kernel = self._kernel()
        steps = [self._input(f"x{at}", name) for at, name in enumerate(case.inputs)]
        steps += self._run_and_check()
        if self.runs_target:
            steps = self._on_both_sides(steps)
            self.made.rerun = Rerun(_RUN_TEST if as_test else _RUN_SCRIPT, self._needs())
        code = "\n".join([kernel, *steps])
        used = {
            _VIEW: "= view(" in code,
            _GUARDED: self.runs_target,
            _AS_TORCH: self.runs_target and self.on_torch,
            _FILL: "= fill(" in code,
        }
        helpers = [text for text in used if used[text]]
        whole = code + "".join(helpers)
        standard = [name for name in _STANDARD_MODULES if re.search(rf"\b{name}\.", whole)]
        imports = {f"import {', '.join(standard)}": bool(standard)}
        imports |= dict.fromkeys(self._threads(), True)
        imports |= {
            "import numpy as np": "np." in whole,
            "import torch": self.on_torch,
            "import ml_dtypes": "ml_dtypes." in code,
        }
        if self.long_lists:
            beside = out.with_name(out.name + ".data.json")
            self.made.contents[beside] = json.dumps(self.long_lists)
            self.made.notes.append(f"the longer lists do not fit a script; keep {beside} beside it")
            imports = {"import json": True} | imports
            steps.insert(
                0, 'with open(__file__ + ".data.json") as file:\n    lists = json.load(file)'
            )
        body = "\n".join(steps) + "\n"
        if as_test:
            words = re.sub(r"[^a-z0-9]+", "_", (case.title or "").lower())[:50].strip("_")
            body = f"def test_{words or 'repro'}():\n{textwrap.indent(body, '    ')}"
        else:
            body += 'print("ok")\n'
        head = [ascii(text) for text in filter(None, [self._about()])]
        head = ["\n".join([*head, *(line for line, used in imports.items() if used)])]
        parts = [*head, *helpers, CHECK, kernel, body]
        script = "\n\n\n".join(part.strip("\n") for part in parts) + "\n"
        self.made.contents = {out: script, **self.made.contents}
        return self.made

    def _about(self) -> str:
        record = self.record
        failure = record.kind and f"{record.kind} in {record.target}: {record.message}"
        return ". ".join(filter(None, [self.case.title, failure]))[:400]

    def _threads(self) -> list[str]:
        """Libraries read these as they are imported."""
        if not (self.runs_target and self.record.threads):
            return []
        variables = conditions.environment(TargetSpec("", threads=self.record.threads))
        return ["import os", f"os.environ.update({variables!a})"]

    def _needs(self) -> str:
        """The file or module without which the script cannot run."""
        return "torch" if self.on_torch else (self.export.target or "").rpartition(":")[0]

    def _on_both_sides(self, steps: list[str]) -> list[str]:
        if self.record.kind == "hang":
            limit_s = COMPILE_TIMEOUT_S if self.export.target == "inductor" else DEFAULT_TIMEOUT_S
            alarm = (
                f"faulthandler.dump_traceback_later({limit_s:g}, exit=True, file=sys.__stderr__)"
            )
            steps = [alarm, *steps, "faulthandler.cancel_dump_traceback_later()"]
        return ['for side in ("end", "start"):', textwrap.indent("\n".join(steps), "    ")]

    def _kernel(self) -> str:
        """Code that defines `graph`, from the inputs in order to a tuple of the outputs."""
        target, notes = self.export.target, self.made.notes
        if self.on_torch:
            code = self._torch_graph()
        elif self.calls_function:
            where, _, name = (target or "").rpartition(":")
            is_file = where.endswith(".py")
            first, *rest = name.split(".")
            load = f"runpy.run_path({where!a})[{first!a}]"
            for attribute in rest:
                load = f"getattr({load}, {attribute!a})"
            load = load if is_file else f"pkgutil.resolve_name({target!a})"
            folder = str(Path(where).parent) if is_file else "."
            code = f"sys.path.insert(0, {folder!a})\nkernel = {load}\n\n\n{self._call()}"
            if Path(where).is_file() and "strideproof" in read_text(where):
                notes.append(
                    f"{where} uses strideproof, as a native adapter does, so the script needs it"
                )
        else:
            code = numpy_source.source(self.case, "graph")
        if target and not self.runs_target:
            what = f"the built-in model {target}" if abilities(target).is_model else target
            runs = "PyTorch" if self.on_torch else "NumPy"
            notes.append(
                f"this script cannot hold {what}; it runs {runs}, so put your kernel in graph()"
            )
        return code

    def _torch_graph(self) -> str:
        lines = [torch_source.source(self.case)]
        if self.runs_target:
            device = self.record.device or "cpu"
            plugin = pytorch.PLUGINS.get(device.partition(":")[0])
            lines += ["", *([f"import {plugin}"] if plugin else []), f"DEVICE = {device!a}"]
            lines += [f"torch.set_num_threads({self.record.threads})"] * bool(self.record.threads)
        if self.export.target == "inductor":
            lines.append("graph = torch.compile(graph, fullgraph=True, dynamic=False)")
        return "\n".join(lines)

    def _call(self) -> str:
        """`graph` as a call of the user's function, in the form that the target takes."""
        case, node = self.case, self.case.only_node
        codes = {name: f"x{at}" for at, name in enumerate(case.inputs)}
        head = f"def graph({', '.join(codes.values())}):\n"
        if node is not None and self.export.op:
            attrs = (f"{key}={value!a}" for key, value in node.attrs.items())
            arguments = ", ".join([*(codes[arg] for arg in node.args), *attrs])
            return f"{head}    return (kernel({arguments}),)\n"
        self.made.notes.append("the function gets the case as a plain dict, without its data")
        document = to_document(replace(case, finding=None, expect={}, title=None, origin=None))
        for tensor in document["inputs"].values():
            tensor.pop("data", None)
        inputs = ", ".join(f"{name!a}: {code}" for name, code in codes.items())
        return (
            f"{head}    case = {document!a}\n    outputs = kernel(case, {{{inputs}}})\n"
            '    return [outputs[name] for name in case["outputs"]]\n'
        )

    def _list(self, values: list[Any]) -> str:
        if len(values) <= _MOST_INLINE:
            return _literal(values)
        if len(set(map(repr, values))) == 1:
            return f"{_literal(values[:1])} * {len(values)}"
        self.long_lists.append(values)
        return f"lists[{len(self.long_lists) - 1}]"

    def _data(self, tensor: Tensor) -> tuple[str, str]:
        """A statement that may be needed first, and an expression for the storage."""
        fill, count = tensor.source, tensor.storage_elems
        if isinstance(fill, Fill) and fill.unique is None and count > 32:
            kind = float if tensor.dtype in FLOATS else int
            return (
                f"data = fill({count}, {fill.seed}, {kind(fill.low)}, {kind(fill.high)})\n",
                "data",
            )
        values = elements(tensor.storage())
        return "", self._list([float(v) if isinstance(v, str) else v for v in values])

    def _input(self, code: str, name: str) -> str:
        tensor = self.case.inputs[name]
        first, data = self._data(tensor)
        shape, strides = [int(n) for n in tensor.shape], [int(s) for s in tensor.strides]
        backward = [d for d, s in enumerate(strides) if s < 0 and shape[d] > 1]
        if self.on_torch and backward:
            self.made.notes.append(
                f"PyTorch has no negative strides, so {name!r} is a flipped copy"
            )
        layout = f"{POISON[tensor.dtype][0]:#x}, {shape}, {strides}, {tensor.offset}, side"
        if self.calls_function:
            made = f"place(np.array({data}, {dtype_code(tensor.dtype)}), {layout})"
        elif self.runs_target:
            made = f"tensor(torch.tensor({data}, dtype=torch.{tensor.dtype}), {layout})"
        elif not self.on_torch:
            offset = f", offset={tensor.offset}" if tensor.offset else ""
            made = f"view({data}, {dtype_code(tensor.dtype)}, {shape}, {strides}{offset})"
        else:
            offset_elems = tensor.offset + (reach(shape, strides)[0] if tensor.size else 0)
            forward = [abs(stride) for stride in strides]
            made = f"torch.tensor({data}, dtype=torch.{tensor.dtype})"
            made += f".as_strided({shape}, {forward}, {offset_elems})"
            made += f".flip({backward})" if backward else ""
        lines = [f"{first}{code} = {made}  # {name!a}"]
        if self.on_torch and self.export.target == "inductor":
            dynamic = (d for d, size in enumerate(tensor.shape) if isinstance(size, Dynamic))
            lines += [f"torch._dynamo.maybe_mark_dynamic({code}, {d})" for d in dynamic]
        return "\n".join(lines)

    def _run_and_check(self) -> Iterator[str]:
        case = self.case
        inputs = ", ".join(f"x{at}" for at in range(len(case.inputs)))
        yield f"got = graph({inputs})"
        if self.runs_target:
            yield _UNTOUCHED
        for at, (name, expected) in enumerate(oracle.evaluate(case).items()):
            if self._numpy_is_exact(expected) and expected.value.size > _MOST_INLINE:
                yield numpy_source.source(case, "reference")
                want = f"reference({inputs})[{at}].reshape(-1).tolist()"
            else:
                want = self._list(answers(expected))
            got = f"got[{at}]" if self.on_torch else f"np.asarray(got[{at}])"
            if self.calls_function:  # a list will not do
                got = f"got[{at}].__array__()"
            shape = list(expected.value.shape)
            yield f"check({name!a}, {got}, {expected.dtype!r}, {shape}, {want})"

    def _numpy_is_exact(self, expected: oracle.Expected) -> bool:
        """Whether a long answer can be worked out in the script, apart from what it tests."""
        return (
            self.calls_function
            and expected.low is None
            and expected.unsure is None
            and not collisions(expected)
        )
