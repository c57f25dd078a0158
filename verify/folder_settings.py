"""The `[ascend]` table of the settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from strideproof.models.ir.errors import CaseError
from strideproof.verify.targets.folder_options import FILTERABLE, FolderOptions

_Check = Literal["race", "uninitialized", "unwritten", "sync", "misaligned"]
_Filtered = Literal["empty", "negative_axes", "views"]


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    includes: list[str] = []
    prelude: list[str] = []
    host_prelude: list[str] = []
    defines: dict[str, str | int] = {}
    auto_sync: bool | None = None
    ignore: list[_Check] = []
    filtered: list[_Filtered] | None = None
    bind: dict[str, str | int | float | bool] = {}


def folder_options(table: Mapping[str, Any], path: Path | None) -> FolderOptions:
    """Files are named from the folder of the settings."""
    try:
        read = msgspec.convert(table, _Table)
    except msgspec.ValidationError as error:
        keys = ", ".join(_Table.__struct_fields__)
        raise CaseError("ascend", f"{error}; docs/operator-folders.md describes {keys}") from None

    def located(names: list[str]) -> tuple[str, ...]:
        found = tuple(os.path.abspath((path.parent if path else Path()) / name) for name in names)
        for missing in (one for one in found if not os.path.exists(one)):
            raise CaseError("ascend", f"there is no {missing}; check the path")
        return found

    return FolderOptions(
        includes=located(read.includes),
        prelude=located(read.prelude),
        host_prelude=located(read.host_prelude),
        defines=tuple((name, str(text)) for name, text in read.defines.items()),
        auto_sync=read.auto_sync,
        ignore=tuple(read.ignore),
        filtered=tuple(FILTERABLE if read.filtered is None else read.filtered),
        bind=tuple((name, str(text)) for name, text in read.bind.items()),
    )
