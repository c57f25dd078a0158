"""The builds of a folder's kernel: one for each set of dtypes, and for each key if it must be."""

import ctypes
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck, Declined
from strideproof.verify.native import coverage, diagnostics, program, sources, toolchain
from strideproof.verify.native.chips import chip_named
from strideproof.verify.native.folder.host import Host
from strideproof.verify.native.folder.layout import OperatorFolder
from strideproof.verify.native.kernel import Kernel
from strideproof.verify.native.program import KernelSource
from strideproof.verify.targets.call_context import PUT_OFF, Unbuilt, off_the_clock
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.reach import KEY

NO_BUILD = "the kernel does not build: "
_LISTED_KEYS = toolchain.PACKAGE / "include" / "strideproof" / "listed_keys.h"
_FORMAT_ND = 2


@dataclass(frozen=True, slots=True)
class BuiltKernel:
    """`keys` are those that the entry has a branch for, as far as it says."""

    kernel: Kernel
    meter: coverage.Meter
    keys: frozenset[int]
    parameters: int


class Kernels:
    """Builds that nobody waits for are made by a thread, those for a new key first."""

    def __init__(self, folder: OperatorFolder, host: Host, options: FolderOptions) -> None:
        self._folder, self._host = folder, host
        self._base = KernelSource(
            folder.entry_file,
            folder.entry,
            (*folder.kernel_defines, *options.defines),
            (*map(Path, options.includes), *folder.kernel_includes),
            (_LISTED_KEYS, *map(Path, options.prelude)),
            "",
            coverage.COMPILE_FLAGS,
            chip_named(folder.chip),
            folder.auto_sync if options.auto_sync is None else options.auto_sync,
        )
        code = "\n".join(
            map(diagnostics.code_of, (*folder.kernel_files, *map(Path, options.prelude)))
        )
        self._words = set(re.findall(r"(?:DTYPE|FORMAT)_\w+|TILING_KEY_VAR", code))
        if re.search(r"^\s*#\s*(?:el)?if\b.*\bTILING_KEY_IS\b", code, re.MULTILINE):
            self._words |= {"TILING_KEY_VAR", "SP_KEYS_IN_PREPROCESSOR"}
        self._sources: dict[object, KernelSource] = {}
        self._ready: dict[KernelSource, BuiltKernel | str] = {}
        self._wanted: dict[KernelSource, set[int]] = {}
        self._served: set[int] = set()
        self._builder: threading.Thread | None = None
        self._lock = threading.Lock()

    def get(self, dtypes: Mapping[str, str | None], key: int, unbuilt: Unbuilt) -> BuiltKernel:
        """`dtypes` has one for each input and output."""
        wish = (*dtypes.values(), key)
        source = self._sources.get(wish) or self._sources.setdefault(wish, self._for(dtypes, key))
        if source not in self._ready:
            if unbuilt != "wait" and self._ready and not self._is_built(source):
                if unbuilt == "build later":
                    self._want(source, key)
                raise Declined(PUT_OFF)
            with off_the_clock():
                self._ready[source] = self._open(source)
        built = self._ready[source]
        if isinstance(built, str):
            raise CannotCheck(NO_BUILD + way_round(built))
        self._served.add(key)
        return built

    def _for(self, dtypes: Mapping[str, str | None], key: int) -> KernelSource:
        """A macro that the code never names would only make more builds."""
        macros: dict[str, object] = {}
        for name, dtype in dtypes.items():
            macros |= {f"DTYPE_{name.upper()}": DTYPES[dtype]} if dtype else {}
            macros[f"FORMAT_{name.upper()}"] = _FORMAT_ND
        macros |= {"TILING_KEY_VAR": f"{key}UL", "SP_KEYS_IN_PREPROCESSOR": 1}
        named = sources.macros({name: macros[name] for name in macros if name in self._words})
        entry, templates = self._folder.entry, self._host.template_keys
        if templates is not None:
            entry += f"<{templates[key]}>"
        return replace(
            self._base,
            entry=entry,
            macros=(*named.items(), *self._base.macros),
            structs=self._host.structs_for(key),
        )

    def _is_built(self, source: KernelSource) -> bool:
        return source not in self._wanted and toolchain.is_compiled(program.build_spec(source, {}))

    def _want(self, source: KernelSource, key: int) -> None:
        with self._lock:
            self._wanted.setdefault(source, set()).add(key)
            if self._builder is None:
                self._builder = threading.Thread(target=self._build_wanted, daemon=True)
                self._builder.start()

    def _build_wanted(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    self._builder = None
                    return
                source = max(self._wanted, key=lambda one: len(self._wanted[one] - self._served))
            try:
                program.compiled(source)
            except InputError as error:
                self._ready[source] = str(error)
            with self._lock:
                self._served |= self._wanted.pop(source)

    def _open(self, source: KernelSource) -> BuiltKernel | str:
        try:
            loaded = program.load(source, None)
        except InputError as error:
            return str(error)
        count = ctypes.c_uint32()
        loaded.library.sp_keys.restype = ctypes.POINTER(ctypes.c_uint64)
        keys = frozenset(loaded.library.sp_keys(ctypes.byref(count))[: count.value])
        tags = (f"{KEY}{key}" for key in sorted(keys))
        meter = coverage.Meter(loaded.path, loaded.library, namer(self._folder), tags)
        return BuiltKernel(Kernel.of(source), meter, keys, len(loaded.parameters))


def way_round(message: str) -> str:
    """A build's error names an argument of `Kernel`. For a folder, that is a settings key."""
    return re.sub(
        r"`(includes|(?:host_)?prelude|defines)`",
        r"\g<0> under [ascend] in strideproof.toml",
        message,
    )


def namer(folder: OperatorFolder) -> Callable[[str], str | None]:
    """Lines count in the folder and in the siblings that it uses, and are named from above them."""

    def name(file: str) -> str | None:
        path = Path(file).resolve() if file.startswith("/") else Path()
        home = next((one for one in (folder.path, *folder.siblings) if one in path.parents), None)
        return None if home is None else str(path.relative_to(home.parent))

    return name
