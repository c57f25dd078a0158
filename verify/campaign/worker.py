"""A worker process: it opens the targets once, then does tasks that arrive over a socket."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from strideproof.verify.campaign.work.open_targets import Job, OpenTargets
from strideproof.verify.campaign.work.tasks import Lost, Task, perform

_GOODBYE_S = 1.0  # how long a worker gets to close its targets
_PARENT_POLL_S = 0.1


class Worker:
    """The parent's handle. A worker leads a process group, which ends when the worker does."""

    def __init__(self, pid: int, connection: Connection, popen: "subprocess.Popen[bytes] | None"):
        self.pid = pid
        self.connection = connection
        self._popen = popen  # kept, or Python would reap the process behind our back
        self._status: int | None = None

    @classmethod
    def fork(cls, job: Job, siblings: Iterable["Worker"]) -> "Worker":
        """Starts at once, since all is imported already. Only for a parent without threads."""
        ours, theirs = Pipe()
        parent = os.getpid()
        sys.stdout.flush()
        sys.stderr.flush()
        pid = os.fork()
        if pid == 0:
            os.setpgid(0, 0)
            for connection in (ours, *(sibling.connection for sibling in siblings)):
                connection.close()
            serve(theirs, parent, lambda: closing(OpenTargets(job)))
        with suppress(OSError):  # both sides set the group, so neither has to wait for the other
            os.setpgid(pid, pid)
        theirs.close()
        return cls(pid, ours, None)

    @classmethod
    def spawn(cls, module: str) -> "Worker":
        """Runs `python -m module SOCKET PARENT`, which must call `serve`."""
        ours, theirs = socket.socketpair()
        with theirs:
            boot = (  # unlike -m, this keeps the current folder off the path
                "import sys; sys.path[:] = filter(None, sys.path);"
                f"import runpy; runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
            )
            command = [sys.executable, "-c", boot, str(theirs.fileno()), str(os.getpid())]
            popen = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)
        return cls(popen.pid, Connection(ours.detach()), popen)

    def send(self, message: object) -> None:
        with suppress(OSError):  # a death shows in `receive`
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            stop([self])
            return Lost(f"a worker died ({_describe(self._status or 0)})")

    @property
    def alive(self) -> bool:
        return not self._reaped(os.WNOHANG)

    def _reaped(self, options: int) -> bool:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:
                pid, status = self.pid, 0
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
                if self._popen:
                    self._popen.returncode = self._status
                with suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
        return self._status is not None


def stop(workers: Iterable[Worker]) -> None:
    """End the workers and all that they started, politely at first."""
    stopping = list(workers)
    for worker in stopping:
        if worker.alive:
            os.kill(worker.pid, signal.SIGTERM)
    deadline = time.monotonic() + _GOODBYE_S
    for worker in stopping:
        while worker.alive and time.monotonic() < deadline:
            time.sleep(0.003)
        if worker.alive:
            os.kill(worker.pid, signal.SIGKILL)
            worker._reaped(0)
        worker.connection.close()


def _describe(status: int) -> str:
    return f"exit status {status}" if status >= 0 else signal.strsignal(-status) or str(status)


def serve(
    connection: Connection,
    parent: int,
    open_bench: Callable[[], AbstractContextManager[OpenTargets]],
    idle_s: float | None = None,
) -> NoReturn:
    """The worker's whole life. It ends with its parent, or after `idle_s` without a task."""
    status = 0
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, _leave)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # this group is not the terminal's
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # standard output belongs to the summary
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
        with open_bench() as bench:
            while connection.poll(idle_s):
                task: Task = connection.recv()
                connection.send(perform(task, bench))
    except (EOFError, ConnectionError, SystemExit):
        pass
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        os._exit(status)  # a forked worker must never return into its parent's code


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _follow(parent: int) -> None:
    """A parent that is killed outright cannot stop us, so we watch for that."""
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_S)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(_GOODBYE_S)
    os.killpg(0, signal.SIGKILL)
