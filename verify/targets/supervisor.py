"""Starting, signalling and stopping the processes that run one target."""

import json
import os
import pickle
import signal
import subprocess
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.verify.process import fork_server
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.runner import Loader
from strideproof.verify.targets.shared_batch import SharedBatch, nameless_file

LOAD_TIMEOUT_S = 300.0  # importing a target may build a kernel
_BOOT = (
    "import sys; sys.path[:] = filter(None, sys.path);"  # not the current folder's json.py
    "import json; sys.path[:] = json.loads(sys.argv.pop());"
    f"from {fork_server.__name__} import main; main(*map(int, sys.argv[1:]))"
)


class Supervisor:
    """One keeper, and at most one runner at a time. `alive` is whether there is a runner.

    The keeper is a fresh interpreter, in which thread pools and devices start cleanly. With
    `inherit` it is a fork of this process instead, for a loader that cannot be sent.
    """

    def __init__(
        self, name: str, load: Loader, inherit: bool, environment: Mapping[str, str]
    ) -> None:
        self._environment = environment
        self._inherit = inherit
        self.name = name
        self.mailbox = SharedBatch(nameless_file())
        self.alive = False
        self._load = load
        self._dump_fd = nameless_file()
        self._preload: list[str] = []
        self._stop_keeper: Callable[[], object] | None = None
        self._close_files = weakref.finalize(self, _close_all, self.mailbox.fd, self._dump_fd)

    def start(self) -> None:
        """Have a runner with the target loaded, or raise `InputError`."""
        if self.alive:
            return
        if self._stop_keeper is None:
            self._start_keeper()
        os.ftruncate(self._dump_fd, 0)
        os.lseek(self._dump_fd, 0, os.SEEK_SET)
        with suppress(OSError):  # a dead keeper shows in the reply
            self._control.send(self._preload)
        self.alive = True
        reply = self.receive(LOAD_TIMEOUT_S)
        if reply is not None and reply[0] == "ready":
            self._preload = reply[1]
            return
        self.stop()
        if reply is None:
            problem = f"loading took over {LOAD_TIMEOUT_S:.0f} s"
        elif reply[0] == "died":
            problem = f"loading ended in {crash_site.ending(reply[1])}{self.dumped_place()}"
        elif reply[1] is not None:
            raise InputError(f"target {self.name}: {reply[1]}")
        else:
            problem = f"loading raised {reply[2]}"
        raise InputError(f"target {self.name}: {problem}; make it import cleanly in plain Python")

    def send(self, order: object) -> None:
        with suppress(OSError):
            self._work.send(order)

    def receive(self, timeout_s: float) -> tuple[Any, ...] | None:
        try:
            reply: tuple[Any, ...] | None = (
                self._work.recv() if self._work.poll(timeout_s) else None
            )
        except (EOFError, OSError):  # something killed the keeper, and the runner with it
            self.stop()
            return ("died", -signal.SIGKILL)
        if reply is not None and reply[0] == "died":
            self.alive = False
        return reply

    def abort(self) -> None:
        """End the runner, giving it a moment to say where it was."""
        for number in (signal.SIGABRT, signal.SIGKILL):
            if self.alive:
                with suppress(OSError):
                    self._control.send(int(number))
            while self.alive and self.receive(1.0) is not None:
                pass
        if self.alive:  # stuck in a driver; leave it to its keeper
            self.stop()

    def dumped_place(self) -> str:
        return crash_site.dumped_place(os.pread(self._dump_fd, 1 << 16, 0).decode(errors="replace"))

    def stop(self) -> None:
        """End the keeper and the runner. `start` brings them back."""
        if self._stop_keeper is not None:
            self._stop_keeper()
        self._stop_keeper, self.alive = None, False

    def close(self) -> None:
        self.stop()
        self.mailbox.memory = memoryview(b"")
        self._close_files()

    def _start_keeper(self) -> None:
        (self._control, control), (self._work, work) = Pipe(), Pipe()
        with control, work:
            if self._inherit:
                reap = self._fork_keeper(control, work)
            else:
                pickled = pickle.dumps(self._load)
                reap = self._spawn_keeper(control, work)
                control.close()  # so that a keeper that dies early breaks the send
                with suppress(OSError):
                    self._control.send_bytes(pickled)
        self._stop_keeper = weakref.finalize(
            self, _stop, os.getpid(), reap, self._control, self._work
        )

    def _spawn_keeper(self, control: Connection, work: Connection) -> Callable[[], object]:
        fds = (control.fileno(), work.fileno(), self.mailbox.fd, self._dump_fd)
        path = json.dumps([str(entry) for entry in sys.path])
        process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, str(os.getpid()), *map(str, fds), path],
            stdin=subprocess.DEVNULL,
            stdout=2,  # what a target prints must stay out of --json
            pass_fds=fds,
            # Spinning threads starve the oracle.
            env={"OMP_WAIT_POLICY": "PASSIVE", **os.environ, **self._environment},
            start_new_session=True,  # Ctrl-C is for the supervisor to handle
        )

        def reap() -> None:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)

        return reap

    def _fork_keeper(self, control: Connection, work: Connection) -> Callable[[], object]:
        supervisor = os.getpid()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            pid = os.fork()
        if pid == 0:
            try:
                os.setsid()
                self._control.close()
                self._work.close()
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(2, 1)
                sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
                if "torch" in sys.modules:  # OpenMP's threads did not come along
                    sys.modules["torch"].set_num_threads(1)
                fork_server.keep(
                    self._load, supervisor, control, work, self.mailbox.fd, self._dump_fd
                )
            finally:
                os._exit(1)

        def reap() -> None:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGTERM)
                os.waitpid(pid, 0)

        return reap


def _stop(owner: int, reap: Callable[[], object], *connections: Connection) -> None:
    if os.getpid() == owner:  # a fork inherits this finalizer but not the keeper
        reap()
    for connection in connections:
        connection.close()


def _close_all(*fds: int) -> None:
    for fd in fds:
        os.close(fd)
