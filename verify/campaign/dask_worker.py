"""What runs on a Dask worker. Run as a module, it is the process that does the tasks."""

import pickle
import sys
import threading
from collections import deque
from multiprocessing.connection import Connection
from typing import Any

from strideproof.verify.campaign.bundle import Bundle
from strideproof.verify.campaign.work.tasks import Lost, Task
from strideproof.verify.campaign.worker import Worker, serve, stop

_IDLE_S = 120.0  # nothing else ends a worker whose campaign was killed outright
_lock = threading.Lock()
_workers: dict[tuple[str, int], Worker] = {}  # by campaign and thread
_released: deque[str] = deque(maxlen=64)


def seal(value: object) -> bytes:
    """Dask looks into arguments and results, which is slow for cases. Bytes it leaves alone."""
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def unseal(sealed: bytes) -> Any:
    return pickle.loads(sealed)


def hold(bundle: Bundle) -> Bundle:
    return bundle


def relay(campaign: str, bundle: Bundle, sealed: bytes) -> bytes:
    task: Task = unseal(sealed)
    key = (campaign, threading.get_ident())
    with _lock:
        if campaign in _released:
            return seal(Lost("the campaign has ended"))
        if key not in _workers or not _workers[key].alive:
            _workers[key] = Worker.spawn(__name__)
            _workers[key].send(bundle)
        worker = _workers[key]
    worker.send(task)
    return seal(worker.receive())


def release(campaign: str) -> None:
    with _lock:
        _released.append(campaign)
        stop([_workers.pop(key) for key in list(_workers) if key[0] == campaign])


if __name__ == "__main__":
    _connection = Connection(int(sys.argv[1]))
    serve(_connection, int(sys.argv[2]), lambda: _connection.recv().unpacked(), _IDLE_S)
