"""What runs on a Dask worker. Each of its threads passes tasks to a child of its own."""

import pickle
import platform
import threading
from collections import deque
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign.work.tasks import Lost
from strideproof.verify.campaign.worker import result, serve
from strideproof.verify.process.child import Child, stop
from strideproof.verify.targets.conditions import versions

_IDLE_S = 120.0  # nothing else ends a worker whose campaign was killed outright
_lock = threading.Lock()
_workers: dict[tuple[str, int], Child] = {}  # by campaign and thread
_ended: deque[str] = deque(maxlen=64)


def seal(value: object) -> bytes:
    """Dask looks into arguments and results, which is slow for cases. Bytes it leaves alone."""
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def unseal(sealed: bytes) -> Any:
    return pickle.loads(sealed)


def software(targets: tuple[str, ...]) -> dict[str, str]:
    """What must be the same on every machine, for a seed and a finding to mean one thing."""
    found = {name: text.partition("+")[0] for name, text in versions(targets).items()}
    del found["machine"]
    found["python"] = found["python"].rpartition(".")[0]
    digest = sha256()  # two checkouts may have one version number
    for package in ("models", "strategies", "verify"):
        for path in sorted(Path(import_module(f"strideproof.{package}").__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return found | {"strideproof's source": digest.hexdigest()[:12]}


def hold(sealed: bytes) -> bytes:
    return sealed


def relay(
    campaign: str, targets: tuple[str, ...], wanted: dict[str, str], bundle: bytes, task: bytes
) -> bytes:
    """Nothing is unsealed until this machine is known to have the `wanted` software."""
    key = (campaign, threading.get_ident())
    with _lock:
        if campaign in _ended:
            return seal(Lost("the campaign has ended"))
        if key not in _workers or not _workers[key].alive:
            if refusal := _refusal(software(targets), wanted):
                return seal(refusal)
            _workers[key] = Child.spawn(partial(serve, unseal(bundle).unpacked, _IDLE_S))
        worker = _workers[key]
    worker.send(unseal(task))
    return seal(result(worker))


def _refusal(here: dict[str, str], wanted: dict[str, str]) -> InputError | None:
    differences = [
        f"{name} is {here[name]}, not {text}"
        for name, text in wanted.items()
        if here.get(name, text) != text
    ]
    if not differences:
        return None
    return InputError(
        f"on the Dask worker {platform.node()}, {'; '.join(differences)}; "
        "install the same versions as on this machine"
    )


def release(campaign: str) -> None:
    with _lock:
        _ended.append(campaign)
        stop([_workers.pop(key) for key in list(_workers) if key[0] == campaign])
