"""The built-in ops: one file for each indexed op, and one each for the other three families.

A file put here is found without being listed. docs/ops.md describes the form.
"""

from importlib import import_module
from pkgutil import iter_modules

# What a user's target gets unless it asks: a target must not meet an op that it never knew.
DEFAULT_OPS = (
    "gather_elements",
    "take",
    "paged_gather",
    "scatter_elements",
    "index",
    "index_put",
    "segment_sum",
)

for _name in (*DEFAULT_OPS, *(module.name for module in iter_modules(__path__))):
    import_module(f"{__name__}.{_name}")
