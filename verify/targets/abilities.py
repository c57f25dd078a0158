"""What each target can do, known without starting it. Ask here, and do not test its name."""

from dataclasses import dataclass

from strideproof.models.ir.case import MODELS
from strideproof.verify.targets.folder_options import PREFIX


@dataclass(frozen=True, slots=True)
class Abilities:
    """The defaults describe a user's function or program.

    A model runs in this process, takes fault switches, and says which paths it reached. A
    framework is run from `packages`, which `extra` installs, on the device and threads that we
    choose. Where a compile costs as much as thousands of runs, a search should draw
    `fills_per_compile` cases for each graph and layout. A function that gets PyTorch `tensors`
    needs `packages` too, but knows only its own op. Its Triton `launches` may be checked. An
    operator folder is built as its cases ask, and says which of its lines they reached.
    """

    is_model: bool = False
    is_folder: bool = False
    packages: tuple[str, ...] = ()
    extra: str = ""
    fills_per_compile: int = 0
    tensors: bool = False
    launches: bool = False
    lacks_dtypes: tuple[str, ...] = ()
    is_program: bool = False

    @property
    def is_watched(self) -> bool:
        """Whether it is a user's function, whose decisions can steer the search."""
        return not (self.is_model or self.is_folder or self.is_framework or self.is_program)

    @property
    def is_framework(self) -> bool:
        return bool(self.packages) and not self.tensors

    @property
    def is_torch(self) -> bool:
        return self.is_framework and "torch" in self.packages


EXEC_PREFIX = "exec:"
FRAMEWORKS = {
    "torch": Abilities(packages=("torch",), extra="torch"),
    "inductor": Abilities(packages=("torch",), extra="torch", fills_per_compile=24),
    "onnxruntime": Abilities(packages=("onnx", "onnxruntime"), extra="onnx"),
}
_BARE = ("uint16", "uint32", "uint64")  # PyTorch has their names, and almost no kernels
_PREFIXED = {
    "torch:": Abilities(packages=("torch",), extra="torch", tensors=True, lacks_dtypes=_BARE),
    "triton:": Abilities(
        packages=("torch", "triton"),
        extra="triton",
        tensors=True,
        launches=True,
        lacks_dtypes=(*_BARE, "complex64", "complex128"),
    ),
}
_NAMED = dict.fromkeys(MODELS, Abilities(is_model=True)) | FRAMEWORKS


def abilities(target: str) -> Abilities:
    """`target` is as given to `--target`."""
    if target.startswith(PREFIX):
        return Abilities(is_folder=True)
    if target.startswith(EXEC_PREFIX):
        return Abilities(is_program=True)
    return _NAMED.get(target) or _PREFIXED.get(split_prefix(target)[0], Abilities())


def split_prefix(target: str) -> tuple[str, str]:
    """`torch:k.py:f` as `torch:` and `k.py:f`. In `torch:f` there is none: that names a module."""
    word, colon, rest = target.partition(":")
    return (word + colon, rest) if word + colon in _PREFIXED and ":" in rest else ("", target)
