"""Catches launches. Triton's private interfaces are used here, and in `marking.py`.

Triton itself binds, types and specializes a launch's arguments. Where it would then compile for a
GPU, it gets a kernel that stops at the IR and runs on the executor.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton
import triton.runtime.interpreter
from triton._C.libtriton import ir as mlir
from triton._C.libtriton import passes
from triton.backends.compiler import GPUTarget
from triton.compiler.code_generator import CodeGenerator
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import Autotuner, Heuristics, JITFunction, KernelInterface

from strideproof.models.ir.outcome import CannotCheck, Declined
from strideproof.verify.decisions import LOG, DecisionLog, place_of
from strideproof.verify.triton import ir, watch
from strideproof.verify.triton.device import CAPABILITY, MULTIPROCESSORS, SHARED_BYTES
from strideproof.verify.triton.memory import KernelFault, named
from strideproof.verify.triton.session import current

RELEASE = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
OLDEST = (3, 2)
_TARGET = GPUTarget("cuda", 10 * CAPABILITY[0] + CAPABILITY[1], 32)
_NO_DTYPE = re.compile(
    r"atomic_\w+ (?:does not support \w+|only supports .*)|type \w+ not supported in this arch\w+"
)
_LOWERED: dict[object, tuple[ir.IrKernel, DecisionLog]] = {}


class _Driver:
    utils = SimpleNamespace(
        get_device_properties=lambda device: {
            "max_shared_mem": SHARED_BYTES,
            "multiprocessor_count": MULTIPROCESSORS,
            "max_num_regs": 65536,
            "warpSize": 32,
        }
    )
    get_current_device = staticmethod(lambda: 0)
    set_current_device = staticmethod(lambda device: None)
    get_current_stream = staticmethod(lambda device=0: 0)
    get_current_target = staticmethod(lambda: _TARGET)
    get_active_torch_device = staticmethod(lambda: torch.device("cuda", 0))
    get_device_interface = staticmethod(lambda: torch.cuda)
    get_benchmarker = staticmethod(lambda: _untimed)


def _untimed(call: Any, quantiles: Any = None, **_: Any) -> Any:
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


@contextmanager
def catching_launches() -> Iterator[None]:
    driver = triton.runtime.driver
    with ExitStack() as stack:
        for owner, name, value in (
            (driver, "active" if RELEASE < (3, 4) else "_active", _Driver()),
            (triton.compiler, "compile", _Compiled),
            (triton, "compile", _Compiled),
            (triton.runtime.interpreter, "InterpretedFunction", JITFunction),  # TRITON_INTERPRET
            (Autotuner, "run", _run_one_configuration),
            (KernelInterface, "__getitem__", _launcher),
        ):
            stack.enter_context(patch.object(owner, name, value))
        yield


def _launcher(kernel: Any, grid: Any) -> Any:
    """A library's own autotuner, or its cache round one, would keep to its first choice."""
    layer, outer = kernel, list[Any]()
    while isinstance(layer, KernelInterface) and not isinstance(layer, JITFunction):
        if isinstance(layer, Autotuner):
            layer.run = partial(_run_one_configuration, layer)
            for held in (v for one in outer for k, v in vars(one).items() if "cache" in k):
                for cache in held if isinstance(held, tuple | list) else (held,):
                    if isinstance(cache, dict):
                        cache.clear()
        elif not isinstance(layer, Heuristics):
            outer.append(layer)
        layer = getattr(layer, "fn", None)

    def launch(*args: Any, **kwargs: Any) -> Any:
        try:
            return kernel.run(*args, grid=grid, warmup=False, **kwargs)
        except KeyError as error:
            if option := re.search(r"argument (\w+) was specified but unrecognised", str(error)):
                raise CannotCheck(f"Triton's CUDA backend has no option {option[1]}") from None
            raise

    return launch


def _run_one_configuration(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """As on a first call: a launch for timing, between the tuner's hooks, and then the real one."""
    session = current()
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = list(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
    session.choices = max(session.choices, len(configs))
    for skipped in range(len(configs)):
        config = tuner.best_config = configs[(session.choice + skipped) % len(configs)]
        settings = {**kwargs, **config.all_kwargs()}
        every = {**tuner.nargs, **settings}
        prepare = config.pre_hook or (lambda _: None)
        if len(configs) > 1:
            words = [f"{key}={value}" for key, value in config.kwargs.items()]
            session.chosen[tuner.base_fn.__name__] = ", ".join(
                [*words, f"num_warps={config.num_warps}"]
            )
        if len(configs) > 1 and not session.huge:
            prepare(every)
            tuner.pre_hook(every)
            try:
                tuner.fn.run(*args, **settings)
            except CompileTimeAssertionFailure:  # the tuner passes over such a configuration
                if skipped == len(configs) - 1:
                    raise
                continue
            finally:
                tuner.post_hook(every, exception=None)
            tuner.pre_hook(every, reset_only=True)
        prepare(every)
        return tuner.fn.run(*args, **settings)


class _Compiled:
    """What Triton and the libraries that cache its kernels use of a `CompiledKernel`."""

    function = packed_metadata = None
    n_regs, n_spills = 32, 0

    def __init__(self, src: Any, target: Any = None, options: Any = None, **_: Any) -> None:
        self.src, self.name = src, src.name
        self.metadata = SimpleNamespace(**{**(options or {}), "shared": 0, "name": src.name})
        with current().checking():
            if "tensordesc" in str(src.signature) or "nvTmaDesc" in str(src.signature):
                raise CannotCheck("the Triton executor lacks tensor descriptors made on the host")
            constants = [(k, getattr(v, "cache_key", v)) for k, v in src.constants.items()]
            debug = bool(getattr(self.metadata, "debug", False))
            key = (
                src.fn.fn.__code__.co_filename,
                src.fn.cache_key,
                repr((src.signature, constants)),
                debug,
            )
            if key not in _LOWERED:
                with _noting_constants(src.name) as decided:
                    _LOWERED[key] = ir.parse(lower(src, options or {}, debug)), decided
        self._kernel, self._decided = _LOWERED[key]

    def launch_metadata(self, *_: Any) -> None: ...

    def _init_handles(self) -> None: ...

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        self[x, y, z](*rest[6:])  # after the stream, the handles and the hooks

    def __getitem__(self, grid: Any) -> Any:
        x, y, z = (*map(int, grid), 1, 1)[:3]

        def launch(*args: Any, stream: object = None) -> None:
            if (log := LOG.get()) is not None:
                for decision in self._decided.values():
                    log.add(*decision)
            current().launch(self._kernel, (x, y, z), list(self._arguments(args)))

        return launch

    def _arguments(self, args: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
        """Those that the IR has a parameter for. Releases differ on whether constants are given."""
        params, constants = self.src.fn.params, self.src.constants
        if len(args) != len(params):
            params = [one for one in params if not one.is_constexpr]

        def leaves(name: str, path: tuple[int, ...], value: Any) -> Iterator[tuple[str, Any]]:
            if path in constants or name in constants:
                return
            if isinstance(value, tuple):
                for at, item in enumerate(value):
                    yield from leaves(f"{name}[{at}]", (*path, at), item)
            else:
                yield name, value

        for param, value in zip(params, args, strict=True):
            yield from leaves(param.name, (param.num,), value)


@contextmanager
def _noting_constants(kernel: str) -> Iterator[DecisionLog]:
    log, apply = DecisionLog(), CodeGenerator._apply_binary_method

    def noted(generator: Any, *args: Any) -> Any:
        node = generator.cur_node
        place = place_of(kernel, node.lineno, node.col_offset, node.end_col_offset)
        watch.note_constants(log, place, *args[-3:])
        return apply(generator, *args)

    with patch.object(CodeGenerator, "_apply_binary_method", noted):
        yield log


def lower(src: Any, given: dict[str, Any], debug: bool) -> str:
    """The IR before any optimization, which would drop a load whose value is not used."""
    backend = triton.compiler.make_backend(_TARGET)
    overflow = debug and given.get("sanitize_overflow", True)
    options = backend.parse_options({**given, "sanitize_overflow": overflow})
    context = mlir.context()
    with suppress(AttributeError):
        context.disable_multithreading()
    mlir.load_dialects(context)
    backend.load_dialects(context)
    first = (_TARGET, options) if RELEASE >= (3, 5) else (options,)
    functions = backend.get_codegen_implementation(*[options][: RELEASE >= (3, 3)])
    try:
        module = src.make_ir(*first, functions, backend.get_module_map(), context)
    except CompileTimeAssertionFailure:
        raise
    except CompilationError as error:
        raise _refusal(src.fn, error) from None
    module.set_attr("generic", mlir.builder(context).get_int32_attr(1))
    text = str(module.str())  # MLIR prints a module in its generic form if it has an unknown key
    if "tt.make_tensor_ptr" not in text and "tt.make_tensor_descriptor" not in text:
        return text
    module = src.make_ir(*first, functions, backend.get_module_map(), context)
    manager = mlir.pass_manager(context)
    passes.common.add_inliner(manager)
    for name in ("add_rewrite_tensor_pointer", "add_rewrite_tensor_descriptor_to_pointer"):
        if hasattr(passes.ttir, name):
            getattr(passes.ttir, name)(manager)
    manager.run(module, *["strideproof"][: RELEASE >= (3, 6)])
    module.set_attr("generic", mlir.builder(context).get_int32_attr(1))
    return str(module.str())


def _refusal(kernel: Any, error: Any) -> Exception:
    """A kernel that does not compile is a crash, unless Triton lacks the op for that dtype."""
    code = kernel.fn.__code__
    rows = inspect.getsourcelines(kernel.fn)[0]
    before = next(at for at, row in enumerate(rows) if row.lstrip().startswith("def "))
    line = ir.SourceLine(
        code.co_filename, code.co_firstlineno + before + getattr(error.node, "lineno", 1) - 1
    )
    while error.__cause__ is not None:
        error = error.__cause__
    text = str(getattr(error, "error_message", None) or error).strip().partition("\n")[0]
    if lacking := _NO_DTYPE.search(text):
        return Declined(f"Triton's {lacking[0]}")
    return KernelFault("crash", f"{named(line)}: {kernel.__name__} does not compile: {text}", line)
