"""The simulated device under another vendor's name, for code that cannot be imported without it.

Libraries probe for such names to choose a vendor, so one appears only after a failure.
"""

import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

_VENDORS = "npu|musa|mlu|gcu|txda|ptpu"
_WANTED = re.compile(
    rf"No module named 'torch[._]({_VENDORS})'|module 'torch' has no attribute '({_VENDORS})'"
)
NAMES = ["cuda"]  # tensors say that they are on the last


def supply_device(error: Exception) -> bool:
    """Whether the error was the lack of a vendor's device, which is now there."""
    wanted = isinstance(error, ImportError | AttributeError) and _WANTED.fullmatch(str(error))
    if not wanted or NAMES[1:]:
        return False
    name = wanted[1] or wanted[2]
    NAMES.append(name)
    torch.utils.rename_privateuse1_backend(name)
    device, plugin = ModuleType(f"torch.{name}"), ModuleType(f"torch_{name}")
    vars(device)["__getattr__"] = _as_cuda
    for module in (device, plugin):
        module.__spec__ = ModuleSpec(module.__name__, None)
        sys.modules[module.__name__] = module
    setattr(torch, name, device)
    setattr(plugin, name, device)
    setattr(torch.Tensor, name, lambda tensor, *_, **__: tensor)
    setattr(torch.Tensor, f"is_{name}", True)
    return True


def _as_cuda(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(torch.cuda, name)
