"""Where a campaign was started, which its targets and other files are named from."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def way_back(root: Path) -> str:
    """From the campaign's folder to the working directory. It holds if both move together."""
    return os.path.relpath(Path.cwd(), root.resolve())


def left_behind(state_files: Iterable[Path]) -> Path | None:
    """The directory that a campaign was started in, if it has targets that are only found there."""
    for path in state_files:
        with suppress(OSError, ValueError, LookupError, TypeError):  # its reader will say why
            state = json.loads(path.read_bytes())
            origin: Path = (path.parent.resolve() / state["way_back"]).resolve()
            entries = state.get("entries", {}).values()
            targets = [one["target"] for one in entries] or state["settings"]["targets"]
            parts = {part for target in targets for part in target.split(":")}
            if any((origin / one).exists() and not os.path.exists(one) for one in parts if one):
                return origin
    return None
