"""A CUDA device for wrappers to find. Its tensors lie on the CPU, and say that they do not.

It also follows what PyTorch's own ops do to memory that is not yet defined.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from math import prod
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.emit.torch_arrays import from_torch
from strideproof.verify.huge.sparse import LARGE_ELEMS, assign, sparse_storage
from strideproof.verify.triton.device_names import NAMES
from strideproof.verify.triton.memory import CallMemory
from strideproof.verify.triton.session import caller, current

CAPABILITY = (8, 9)  # the last before tensor memory access, and the first with fp8
MULTIPROCESSORS = 4  # few, so that a persistent kernel goes round its loop on small cases
SHARED_BYTES = 101376
_NAME = "NVIDIA device, simulated by strideproof"
_EMPTY = (
    "empty",
    "empty_like",
    "empty_strided",
    "empty_permuted",
    "new_empty",
    "new_empty_strided",
)
_ZEROS = ("zeros", "zeros_like", "new_zeros")
_FULL = ("full", "full_like", "new_full")
_SIZED = [new + name for new in ("", "new_") for name in ("empty", "zeros", "ones", "full")]
_MOST_ALLOCATED = 1 << 28
_COPIES = ("clone", "_to_copy")
_TO_PYTHON = ("__iter__", "unbind", "tolist", "numpy", "__array__")
_MOST_STEPS = 1 << 13
_ANSWERS = {"is_cuda": True, "is_cpu": False}


class _Stream(nullcontext[None]):
    """Or an event: each launch has ended by the time it returns."""

    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def synchronize(self, *_: Any) -> None: ...

    wait_stream = wait_event = wait = record = synchronize


_PROPERTIES = SimpleNamespace(
    name=_NAME,
    major=CAPABILITY[0],
    minor=CAPABILITY[1],
    multi_processor_count=MULTIPROCESSORS,
    total_memory=24 << 30,
    L2_cache_size=48 << 20,
    warp_size=32,
    max_threads_per_multi_processor=1536,
    regs_per_multiprocessor=65536,
    shared_memory_per_block=49152,
    shared_memory_per_block_optin=SHARED_BYTES,
    shared_memory_per_multiprocessor=102400,
)
_QUERIES = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": _NAME,
    "get_device_capability": CAPABILITY,
    "get_device_properties": _PROPERTIES,
    "mem_get_info": (24 << 30, 24 << 30),
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "current_stream": _Stream(),
    "default_stream": _Stream(),
    **dict.fromkeys(("synchronize", "set_device", "empty_cache", "init", "_lazy_init")),
}
_ACCELERATOR = {
    "is_available": True,
    "device_count": 1,
    "current_accelerator": torch.device("cuda"),
    "current_device_index": 0,
    "synchronize": None,
}


def _answering(value: object) -> Any:
    return lambda *_, **__: value


@contextmanager
def simulated_cuda() -> Iterator[None]:
    with ExitStack() as stack:
        for owner, answers in (
            (torch.cuda, _QUERIES),
            (torch.accelerator, _ACCELERATOR),
            (torch, {"set_default_device": None}),
        ):
            for name, value in answers.items():
                stack.enter_context(patch.object(owner, name, _answering(value)))
        for name in ("device", "device_of", "_DeviceGuard", "stream", "Stream", "Event"):
            stack.enter_context(patch.object(torch.cuda, name, _Stream))
        stack.enter_context(_SaysCuda())
        yield


def _on_cpu(value: Any) -> Any:
    is_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] in NAMES
    return "cpu" if is_cuda else value


def _refuse_long_walks(name: str, tensor: Any) -> None:
    """Each PyTorch call is slower here than on a device, and must not look like a hang."""
    session = current()
    with session.checking():
        if session.huge and tensor.numel() > LARGE_ELEMS:
            raise CannotCheck(f"the wrapper calls {name} on a huge tensor")
        if name in _TO_PYTHON[:2] and tensor.ndim and len(tensor) > _MOST_STEPS:
            raise CannotCheck(f"the wrapper loops in Python over more than {_MOST_STEPS} slices")


class _SaysCuda(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__":
            attribute = getattr(func.__self__, "__name__", "")
            if attribute == "device":
                return torch.device(NAMES[-1], 0)
            return _ANSWERS[attribute] if attribute in _ANSWERS else func(*args)
        if name in ("cuda", "pin_memory"):
            return args[0]
        if name in _TO_PYTHON and args:
            _refuse_long_walks(name, args[0])
        if name == "get_device":
            return 0
        if name == "data_ptr":  # a kernel may get the address as a number
            current().heap.allocation(args[0])
        if name == "to":
            args = ["cpu" if type(one) is int else _on_cpu(one) for one in args]
        kwargs = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        if "device" in kwargs:
            kwargs["device"] = "cpu" if type(kwargs["device"]) is int else _on_cpu(kwargs["device"])
        return func(*args, **kwargs)


class FollowsMemory(TorchDispatchMode):  # type: ignore[misc]
    """An empty tensor is undefined, and so is a copy of what is. Any other op defines its result,
    from the poison that undefined elements hold."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which spares importing it

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace != "aten":
            return self._custom(func, args, kwargs)
        session, name = current(), func.overloadpacket.__name__
        with torch._C.DisableTorchFunction():
            if func.is_view or name == "_unsafe_view":
                return func(*args, **kwargs)
            if session.huge:
                return _without_memory(session.heap, func, name, args, kwargs)
            if name == "_local_scalar_dense":  # it may become a size
                with session.checking():
                    session.heap.check_defined(args[0], "a value that the wrapper reads")
            elif name in _SIZED and prod(args[name.startswith("new_")]) > _MOST_ALLOCATED:
                with session.checking():
                    raise CannotCheck("the wrapper allocates a tensor of over 2^28 elements")
            made = func(*args, **kwargs)
            if name in _EMPTY and made.device.type == "cpu":
                session.heap.add_empty(made, caller())
            elif name in _COPIES:
                _copy_taint(session.heap, made, args[0])
            elif name == "copy_":
                _copy_taint(session.heap, *args[:2])
            elif torch.Tag.inplace_view not in func.tags:
                _define(session.heap, func, name, args, kwargs)
        return made

    def _custom(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """An op of `torch.library` may itself be a wrapper."""
        keys = torch._C.DispatchKey
        key = keys.CUDA if func.has_kernel_for_dispatch_key(keys.CUDA) else keys.CPU
        with self, torch._C._EnableTorchFunction(), _SaysCuda():
            return func.redispatch(torch._C.DispatchKeySet(key), *args, **kwargs)


def _tensors(values: Any) -> list[Any]:
    return [one for one in tree_leaves(values) if isinstance(one, torch.Tensor)]


def _copy_taint(heap: CallMemory, to: Any, source: Any) -> None:
    taint = heap.taint_of(source) if isinstance(source, torch.Tensor) else None
    if taint is not None and taint.any():
        one = heap.allocation(to)
        one.under(one.taints(), to)[...] = taint.max(-1, keepdims=True)
    elif (entries := heap.taint_of(to)) is not None:
        entries[...] = 0


def _define(heap: CallMemory, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> None:
    given = dict(zip((one.name for one in func._schema.arguments), args, strict=False)) | kwargs
    for argument in func._schema.arguments:
        written = argument.alias_info is not None and argument.alias_info.is_write
        for tensor in _tensors(given.get(argument.name)):
            if not written and not name.endswith("_like") and not name.startswith("new_"):
                heap.check_defined(tensor, f"an operand of {name}", ("race",))
            elif written and (entries := heap.taint_of(tensor)) is not None:
                entries[...] = 0


def _sparse_zeros(like: Any) -> Any:
    pages = torch.from_numpy(sparse_storage(like.untyped_storage().nbytes()))
    return pages.view(like.dtype).as_strided(like.shape, like.stride())


def _assign(target: Any, source: Any) -> Any:
    assign(from_torch(target), from_torch(source) if isinstance(source, torch.Tensor) else source)
    return target


def _without_memory(
    heap: CallMemory, func: Any, name: str, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Huge tensors are nearly all zeros, so they can be made, copied and cleared at little cost."""
    tensors = _tensors((args, kwargs))
    if any(one.partial for one in map(heap.known, tensors) if one is not None):
        raise CannotCheck(f"{name} reads what the skipped programs would have stored")
    if name in ("copy_", "zero_", "fill_") and args[0].numel() > LARGE_ELEMS:
        return _assign(args[0], 0 if name == "zero_" else args[1])
    zeros = name in _ZEROS or (name in _FULL and args[-1] == 0)
    free = zeros or name in (*_EMPTY, *_COPIES)
    if not free and any(one.numel() > LARGE_ELEMS for one in tensors):
        raise CannotCheck(f"the wrapper calls {name} on a huge tensor")
    if torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags:
        return func(*args, **kwargs)
    shapes = tree_map_only(
        torch.Tensor,
        lambda t: torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device="meta"),
        (args, kwargs),
    )
    placed = {"device": "meta"} if any(a.name == "device" for a in func._schema.arguments) else {}
    like = func(*shapes[0], **{**shapes[1], **placed})
    if all(one.numel() <= LARGE_ELEMS for one in _tensors(like)):
        return func(*args, **kwargs)
    if not free:
        raise CannotCheck(f"the wrapper makes a huge tensor with {name}")
    return _assign(_sparse_zeros(like), args[0]) if name in _COPIES else _sparse_zeros(like)
