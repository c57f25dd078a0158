"""Tasks on a Dask cluster. Each Dask thread passes them to a worker process of its own.

That process has the campaign's files and working folder, and Dask's own process stays clear of
whatever a target does.
"""

import logging
import secrets
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign import bundle, dask_worker
from strideproof.verify.campaign.executors import Done
from strideproof.verify.campaign.work.tasks import Lost, Task

LOCAL = "local"
LOOPBACK = "127.0.0.1"
_CONNECT_S = 20
_COUNT_EVERY_S = 2.0
_PATIENCE = "distributed.comm.timeouts.connect"  # also how long we wait for a worker


def loopback_options(workers: int) -> dict[str, Any]:
    """For `LocalCluster`. Dask listens on, or looks for, an outside address wherever it may."""
    return {
        "n_workers": workers,
        "threads_per_worker": 1,
        "protocol": "tcp",
        "host": LOOPBACK,
        "scheduler_port": 0,
        "dashboard_address": f"{LOOPBACK}:0",
        "worker_dashboard_address": f"{LOOPBACK}:0",
        "scheduler_kwargs": {"dashboard": False},
        "memory_limit": None,
        "silence_logs": logging.ERROR,
    }


class Cluster:
    """Workers may come and go. Dask reruns a lost task; a result is counted when it arrives."""

    slice_s = 5.0

    def __init__(self, shipped: bundle.Bundle, address: str, local_workers: int) -> None:
        try:
            import dask
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs Dask; in strideproof's checkout, run: pip install '.[cluster]'"
            ) from None
        self._campaign = secrets.token_hex(8)
        self._running: dict[Any, Task] = {}
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._slots = (0.0, 1)
        names = shipped.job.settings.names
        self._software = (names, dask_worker.software(names))
        self._patience_s = dask.utils.parse_timedelta(dask.config.get(_PATIENCE))
        self._deserted_at: float | None = None
        with ExitStack() as stack:
            where: Any = address
            if address == LOCAL:  # threads will do, since the work is in other processes
                options = loopback_options(local_workers)
                where = stack.enter_context(distributed.LocalCluster(processes=False, **options))
            try:
                self._client = distributed.Client(where, timeout=_CONNECT_S, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"--scheduler {address}: {error}; give the address that `dask scheduler` "
                    f"prints, or {LOCAL!r}"
                ) from None
            stack.enter_context(self._client)
            # A task's result, unlike scattered data, is made again if its workers die.
            self._bundle = self._client.submit(
                dask_worker.hold, dask_worker.seal(shipped), pure=False
            )
            self._close = stack.pop_all().close

    @property
    def slots(self) -> int:
        if monotonic() >= self._slots[0]:
            self._check_connection()
            threads = sum(self._client.nthreads().values())
            self._check_workers(threads)
            spare = threads // 4  # queued, so that no thread waits for the round trip
            self._slots = (monotonic() + _COUNT_EVERY_S, max(1, threads + spare))
        return self._slots[1]

    def submit(self, task: Task) -> None:
        self._check_connection()
        sealed = dask_worker.seal(task)
        future = self._client.submit(
            dask_worker.relay, self._campaign, *self._software, self._bundle, sealed, pure=False
        )
        self._running[future] = task
        future.add_done_callback(self._ended.put)

    def collect(self, timeout_s: float) -> list[Done]:
        futures = []
        with suppress(Empty):
            futures.append(self._ended.get(timeout=timeout_s))
            while True:
                futures.append(self._ended.get_nowait())
        self._check_connection()
        return [(self._running.pop(future), _result(future)) for future in futures]

    def close(self) -> None:
        with suppress(Exception):  # idle workers also end by themselves
            if self._client.status == "running":
                self._client.cancel(list(self._running))
                self._client.run(dask_worker.release, self._campaign, on_error="ignore")
        self._close()

    def _check_workers(self, threads: int) -> None:
        self._deserted_at = None if threads else self._deserted_at or monotonic()
        if self._deserted_at and monotonic() - self._deserted_at >= self._patience_s:
            raise InputError(
                f"the Dask cluster has had no worker for {self._patience_s:g} s; start some with "
                "`dask worker`, or wait longer with DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=10m, "
                "and go on with --resume"
            )

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise InputError("the Dask scheduler is gone; restart it, and go on with --resume")


def _result(future: Any) -> Any:
    try:
        return dask_worker.unseal(future.result(timeout=_CONNECT_S))
    except Exception as error:
        return Lost(f"Dask lost a task ({type(error).__name__}: {str(error)[:100]})")
    finally:
        future.release()
