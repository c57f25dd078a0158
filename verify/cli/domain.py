"""The flags that narrow the domain. Each stands for the key of `strideproof.toml` of its name."""

import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from strideproof.models.ir.errors import InputError
from strideproof.verify.cli import options

if TYPE_CHECKING:
    from strideproof.verify.config import Config

_NAME_LISTS = {
    "ops": "Build cases around these ops.",
    "dtypes": "Dtypes of data, such as float32,float16.",
    "index_dtypes": "Dtypes of indices.",
    "layouts": "Beside contiguous: offset, permuted, gapped, broadcast, reversed, overlapping.",
    "reduces": "How terms combine: none, add, mul, max, min, mean.",
}
_NUMBER_LISTS = {
    "ranks": "Ranks of the indexed tensor, such as 1-3 or 2,4.",
    "index_ranks": "Ranks of an index, where the op leaves its rank free.",
    "tiles": "Your kernel's tile sizes, in elements. Sizes gather around them.",
    "cores": "Your kernel's core counts. Sizes gather around them.",
}
_NUMBERS = {
    "min_size": "The least size of an axis. 1 leaves out empty tensors.",
    "max_size": "The greatest size of an axis.",
    "max_elements": "The most elements in one tensor.",
}
_SWITCHES = {
    "contiguous": "Only packed row-major tensors.",
    "negative_indices": "Indices counted from the end.",
    "duplicate_indices": "Indices that name one place twice.",
    "negative_axes": "Axes counted from the end.",
    "partial_index": "An index smaller than x off the axis, or than its updates.",
    "special_values": "NaN and the infinities.",
    "graphs": "Other ops around the indexed one.",
    "batch_dims": "Batch axes, where they are an extension of the op. Off unless you ask.",
}
_MOST_RANGE = 1024


@dataclass(frozen=True, slots=True)
class Narrowing:
    """The flags that were given, under their keys."""

    config: Path | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def load(self, op: str | None = None, targets: Sequence[str] = ()) -> "Config":
        from strideproof.verify import config

        flags = {key: _flag(key) for key in (*self.overrides, "op")}
        return config.load(
            self.config or config.of_folder(targets), self.overrides, op, flags=flags
        )


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _annotations() -> dict[str, Any]:
    config = Option("--config", metavar="FILE", help="Default: the project's strideproof.toml.")
    found: dict[str, Any] = {"config": Annotated[Path | None, config]}
    for key, text in (_NAME_LISTS | _NUMBER_LISTS).items():
        found[key] = Annotated[list[str] | None, Option(_flag(key), metavar="LIST", help=text)]
    fixed = Option("--fixed", metavar="NAME=VALUE", help="Give an attribute one value. Repeatable.")
    found["fixed"] = Annotated[list[str] | None, fixed]
    for key, text in _NUMBERS.items():
        found[key] = Annotated[int | None, Option(_flag(key), metavar="N", help=text)]
    for key, text in _SWITCHES.items():
        both = f"{_flag(key)}/{_flag(f'no_{key}')}"
        found[key] = Annotated[bool | None, Option(both, help=text)]
    return found | {"rtol": options.Rtol, "atol": options.Atol}


def with_domain_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the command's keyword parameter `narrowing` into all of these flags."""
    added = _annotations()

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {key: arguments.pop(key, None) for key in added}
        config = given.pop("config")
        overrides = {key: _parsed(key, value) for key, value in given.items() if value is not None}
        command(**arguments, narrowing=Narrowing(config, overrides))

    signature = inspect.signature(command)
    parameters = [one for one in signature.parameters.values() if one.name != "narrowing"] + [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for key, annotation in added.items()
    ]
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_flags


def _parsed(key: str, value: Any) -> Any:
    """A list flag may be repeated, and each may hold several items with commas between."""
    if not isinstance(value, list):
        return value
    if key == "fixed":
        return dict(map(_assignment, value))
    items = [item for text in value for item in re.split(r"[,\s]+", text) if item]
    if key in _NAME_LISTS:
        return items
    return [number for item in items for number in _numbers(key, item)]


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--fixed: cannot read {text!r}; write NAME=VALUE, such as axis=0")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _numbers(key: str, item: str) -> range:
    match = re.fullmatch(r"(\d{1,12})(?:(?:-|\.\.)(\d{1,12}))?", item)
    numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not 0 < len(numbers) <= _MOST_RANGE:
        raise InputError(f"{_flag(key)}: cannot read {item!r}; write numbers as 2,4 or 1-3")
    return numbers
