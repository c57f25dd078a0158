"""Starts, watches and kills a child process. This is the only fork in the project.

A child leads a process group, which is killed when the child ends. It ends when its parent does,
however that happens. It has no standard input, and prints to standard error.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple, NoReturn
from weakref import WeakSet

Main = Callable[[Connection], object]  # a child's whole life, given its line to the parent

_GOODBYE_S = 1.0  # how long a child gets to tidy up
_PARENT_POLL_S = 0.1
_PR_SET_PDEATHSIG = 1
_BOOT = (
    f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import _boot;"
    "_boot(int(sys.argv[1]), int(sys.argv[2]))"
)
_children: "WeakSet[Child]" = WeakSet()


class Died(NamedTuple):
    """What a child sends by ending. `status` is as `subprocess` gives it."""

    status: int


class Child:
    """The parent's handle."""

    def __init__(self, pid: int, line: Connection, popen: "subprocess.Popen[bytes] | None" = None):
        self.pid, self.line = pid, line
        self._parent = os.getpid()
        self._popen = popen  # kept, or Python would reap the process behind our back
        self._status: int | None = None
        _children.add(self)

    @classmethod
    def fork(cls, main: Main, *, foreign: bool = False) -> "Child":
        """Starts at once, with all that is imported here but none of the threads.

        `foreign` code may never yield to Python, so it keeps the default signal handlers, and Linux
        kills it when the thread that forked it ends.
        """
        (ours, theirs), parent = Pipe(), os.getpid()
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of the thread in `_follow`
            pid = os.fork()
        if pid == 0:
            for line in (ours, *(sibling.line for sibling in _children)):
                line.close()
            _live(main, theirs, parent, foreign)
        with suppress(OSError):  # both sides set the group, so neither has to wait for the other
            os.setpgid(pid, pid)
        theirs.close()
        return cls(pid, ours)

    @classmethod
    def spawn(
        cls, main: Main, fds: Sequence[int] = (), environment: Mapping[str, str] | None = None
    ) -> "Child":
        """A fresh interpreter, in which thread pools and devices start cleanly. `main` pickles."""
        pickled, (ours, theirs) = pickle.dumps(main), Pipe()
        with theirs:
            words = [theirs.fileno(), os.getpid(), *sys.path]
            popen = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, words)],
                pass_fds=[theirs.fileno(), *fds],
                stdout=2,
                env=environment,
                start_new_session=True,
            )
        child = cls(popen.pid, ours, popen)
        child.send(pickled)
        return child

    def send(self, message: object) -> None:
        with suppress(OSError):  # a death shows in `receive`
            self.line.send(message)

    def receive(self) -> Any:
        """The next message, or `Died`."""
        with suppress(EOFError, OSError):
            while not ready([self], 1.0):
                pass
            if self.line.poll():  # what a dead child started may still hold the line open
                return self.line.recv()
        stop([self], grace_s=0)  # a process that is ending keeps its own status
        return Died(self._status or 0)

    def signal(self, number: int) -> None:
        if self.alive:
            os.kill(self.pid, number)

    @property
    def alive(self) -> bool:
        return not self._reaped(os.WNOHANG)

    def _reaped(self, options: int) -> bool:
        if self._status is None and self._parent == os.getpid():  # a fork inherits only the handle
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:
                pid, status = self.pid, 0
            if not pid:
                return False
            self._status = os.waitstatus_to_exitcode(status)
            if self._popen:
                self._popen.returncode = self._status
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        return True


def ready(children: Iterable[Child], timeout_s: float, *also: Connection) -> list[Child]:
    """Those that have sent something or died, after waiting for the first, or for `also`."""
    watched = list(children)
    lines = wait([*(child.line for child in watched), *also], timeout_s)
    return [child for child in watched if child.line in lines or not child.alive]


def stop(children: Iterable[Child], grace_s: float = _GOODBYE_S) -> None:
    """End the children and all that they started, politely at first."""
    stopping, deadline = list(children), time.monotonic() + grace_s
    for child in stopping if grace_s else ():
        child.signal(signal.SIGTERM)
    for child in stopping:
        while child.alive and time.monotonic() < deadline:
            time.sleep(0.001)
        child.signal(signal.SIGKILL)
        child._reaped(0)
        child.line.close()


def ending(status: int) -> str:
    """How a process ended, given a `subprocess` return code."""
    if status >= 0:
        return f"exit status {status}"
    try:
        return signal.Signals(-status).name
    except ValueError:
        return f"signal {-status}"


def _boot(fd: int, parent: int) -> NoReturn:
    os.set_inheritable(fd, False)
    del sys.argv[1:]
    _live(lambda line: pickle.loads(line.recv())(line), Connection(fd), parent, foreign=False)


def _live(main: Main, line: Connection, parent: int, foreign: bool) -> NoReturn:
    status = 0
    try:
        with suppress(PermissionError):  # the leader of a session leads a group already
            os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL if foreign else _leave)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # this group is not the terminal's
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
        if not foreign:
            threading.Thread(target=_follow, args=(parent,), daemon=True).start()
        elif sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        main(line)
    except (EOFError, ConnectionError, SystemExit):
        pass
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        os._exit(status)  # a fork must never return into its parent's code


def _leave(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _follow(parent: int) -> None:
    """A parent that is killed outright cannot stop us, so we watch for that."""
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_S)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(_GOODBYE_S)
    os.killpg(0, signal.SIGKILL)
