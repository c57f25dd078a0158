"""Watching PyTorch's dispatcher, which every spelling of a call goes through, backward ones too."""

import linecache
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from traceback import walk_stack
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.foreign import Skip, TableTensor
from strideproof.verify.capture.fusion import Fusion
from strideproof.verify.capture.keeper import Keeper, Site, Sort, size_of
from strideproof.verify.emit.torch_arrays import from_torch, laid_out, stored_bytes
from strideproof.verify.formats.claims import claims
from strideproof.verify.formats.reading import aten, bad_index

_MOST_LINES = 4
_MOST_SOURCE_CHARS = 160
_MOST_SORTED_ELEMS = 1 << 20
_OWN_KERNELS = ("CPU", "CUDA", "PrivateUse1", "CompositeExplicitAutograd")
_LIBRARY = sysconfig.get_paths()["stdlib"]


@contextmanager
def watching(keeper: Keeper) -> Iterator[None]:
    watcher = _Watcher(keeper)
    with ExitStack() as stack:
        stack.callback(watcher.close)
        if os.environ.get("TORCHDYNAMO_DISABLE") != "1":  # compiled code goes past the dispatcher
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        with watcher:
            yield


class _Watcher(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, keeper: Keeper) -> None:
        super().__init__()
        self._keeper, self._ops = keeper, claims("aten")
        self._fusion = Fusion(self._keep_graph) if keeper.folders["graph"] else None
        self._process, self._thread, self._home = os.getpid(), threading.get_ident(), Path.cwd()
        self._forms: dict[int, bool] = {}  # whether the first call of each was kept
        self._is_indexed = cache(lambda func: aten.is_indexed(str(func), self._ops))
        self._rows = self._repeats = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled meanwhile, and importing Dynamo takes seconds

    def close(self) -> None:
        if os.getpid() == self._process:
            if self._fusion:
                self._fusion.close()
            self._keeper.tell(self._repeats)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if os.getpid() != self._process or not isinstance(func, torch._ops.OpOverload):
            return func(*args, **kwargs)
        if _is_composite(func):  # inference mode hands these over whole
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            if self._is_indexed(func):  # to read its operands would break the recording
                self._rows += 1
                self._keeper.skip("call", self._site(func), "it is recorded into a CUDA graph")
            return func(*args, **kwargs)
        if self._is_indexed(func):
            self._rows += 1
            site = self._site(func)
            try:
                self._record(site, func, args, kwargs)
            except (Skip, CaseError) as error:
                self._keeper.skip("call", site, str(error))
            except Exception as error:  # the script must run on, whatever befalls its record
                self._keeper.skip("call", site, f"it could not be saved: {error}", over=True)
        result = func(*args, **kwargs)
        if self._fusion:
            self._fusion.ran(func, args, kwargs, result)
        return result

    def _record(self, site: Site, func: Any, args: Any, kwargs: Any) -> None:
        keeper = self._keeper
        keywords = {k: v for k, v in kwargs.items() if not isinstance(v, torch.Tensor)}
        parts = tree_leaves((args, keywords))
        form = hash((site.call, site.lines[0], *map(_form, parts)))
        sort: Sort = "again" if form in self._forms else "call"
        self._repeats += sort == "again"
        if sort == "again" and not (keeper.folders[sort] and self._forms[form]):
            return
        self._forms.setdefault(form, False)
        tensors = [one for one in parts if isinstance(one, torch.Tensor)]
        if not all(map(_is_plain, tensors)):
            raise Skip("a sparse, nested or meta tensor, or a subclass, has no counterpart")
        if why := keeper.lacks_room(sort, site, sum(map(stored_bytes, tensors))):
            if sort == "call":
                keeper.skip(sort, site, why, over=True)
            return
        origins: dict[TableTensor, Any] = {}

        def copied(tensor: Any) -> TableTensor:
            try:
                made = TableTensor.of(laid_out(tensor, copy=True))
            except NotImplementedError as error:
                raise Skip(f"{error} has no counterpart") from None
            origins[made] = tensor
            return made

        copies = tree_map_only(torch.Tensor, copied, list(args))
        case, given = aten.case_of(str(func), copies, keywords, self._ops)
        case.check_runnable()
        if problem := bad_index(case):
            raise Skip(f"{problem}, which is the script's own error")
        keeper.keep(sort, site, case)
        self._forms[form] = True
        self._repeats -= sort == "again"
        if self._fusion and sort == "call":
            self._fusion.open(site, case, {k: origins[v] for k, v in given.items() if v in origins})

    def _keep_graph(self, site: Site, case: Case) -> None:
        if why := self._keeper.lacks_room("graph", site, size_of(case)):
            self._keeper.skip("graph", site, f"with the ops around it: {why}", over=True)
        else:
            self._keeper.keep("graph", site, case)

    def _site(self, func: Any) -> Site:
        """A backward pass may run on another thread, while the script's waits in `backward()`."""
        stack = [
            (frame.f_code.co_filename, line)
            for frame, line in walk_stack(sys._current_frames()[self._thread])
            if frame.f_globals.get("__name__", "").partition(".")[0] not in ("torch", "strideproof")
        ]
        own = [one for one in stack if _is_users(one[0])] or stack or [("?", 0)]
        own = own if len(own) <= _MOST_LINES else [*own[: _MOST_LINES - 1], own[-1]]
        lines = tuple(f"{_short(file, self._home)}:{line}" for file, line in own)
        source = linecache.getline(*own[0]).strip()[:_MOST_SOURCE_CHARS]
        return Site(self._rows, str(func.overloadpacket), lines, source)


@cache
def _is_users(file: str) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not (installed or file.startswith((_LIBRARY, "<frozen", "<string")))


@cache
def _short(file: str, home: Path) -> str:
    path = Path(file)
    text = str(path.relative_to(home) if path.is_relative_to(home) else path)
    return text.encode(errors="backslashreplace").decode()


@cache
def _is_composite(func: Any) -> bool:
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    with suppress(RuntimeError):  # the dispatcher does not know every op
        name = func.name()
        return has(name, "CompositeImplicitAutograd") and not any(
            has(name, k) for k in _OWN_KERNELS
        )
    return False


def _is_plain(tensor: Any) -> bool:
    special = tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta
    return not special and type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def _form(part: Any) -> object:
    """What makes calls distinct: all but values, and whether indices are negative or repeat."""
    if not isinstance(part, torch.Tensor):
        return repr(part)
    if not _is_plain(part):
        return type(part)
    traits: tuple[bool, ...] = ()
    if part.dtype in (torch.int32, torch.int64) and 0 < part.numel() <= _MOST_SORTED_ELEMS:
        with suppress(RuntimeError):  # inside a transform it may have no data of its own
            values = np.unique(from_torch(part))
            traits = (bool(values[0] < 0), values.size < part.numel())
    return part.dtype, tuple(part.shape), part.stride(), part.storage_offset(), traits
