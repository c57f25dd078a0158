"""The process between a supervisor and its runners.

It runs no foreign code, so it stays sound. It forks a fresh runner in milliseconds, and when the
supervisor goes, however that happens, it kills the runner and all that the runner started.
"""

import ctypes
import importlib
import os
import resource
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import NoReturn

from strideproof.verify.targets.runner import Loader, serve
from strideproof.verify.targets.shared_batch import SharedBatch

_PR_SET_PDEATHSIG = 1
_ORPHAN_CHECK_S = 0.5  # a fork of the supervisor may hold its socket open after it has gone


def main(supervisor: int, control_fd: int, work_fd: int, mailbox_fd: int, dump_fd: int) -> NoReturn:
    """The entry point of a fresh interpreter, which is sent its loader."""
    for fd in (control_fd, work_fd, mailbox_fd, dump_fd):
        os.set_inheritable(fd, False)
    control = Connection(control_fd)
    try:
        load = control.recv()
    except EOFError:
        os._exit(0)
    keep(load, supervisor, control, Connection(work_fd), mailbox_fd, dump_fd)


def keep(
    load: Loader,
    supervisor: int,
    control: Connection,
    work: Connection,
    mailbox_fd: int,
    dump_fd: int,
) -> NoReturn:
    """Obey `control`: a list of modules to import and then fork, or a signal for the runner."""
    runner = 0
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        while os.getppid() == supervisor:
            ready = wait([control, woken], _ORPHAN_CHECK_S)
            if woken in ready:
                os.read(woken, 256)
            if runner and (ended := os.waitpid(runner, os.WNOHANG))[0]:
                _kill_group(runner)
                runner = 0
                work.send(("died", os.waitstatus_to_exitcode(ended[1])))
            if control not in ready:
                continue
            order = control.recv()
            if isinstance(order, list):
                for module in order:
                    with suppress(Exception):  # the runner will meet the error and report it
                        importlib.import_module(module)
                while work.poll():  # an order that the last runner did not live to read
                    work.recv()
                if (runner := os.fork()) == 0:
                    control.close()
                    _become_runner(load, work, mailbox_fd, dump_fd)
                with suppress(OSError):  # both set it, so it holds whichever runs first
                    os.setpgid(runner, runner)
            elif runner:
                os.kill(runner, order)
    except (EOFError, OSError):
        pass
    finally:
        if runner:
            _kill_group(runner)
            os.waitpid(runner, 0)
        os._exit(0)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _become_runner(load: Loader, work: Connection, mailbox_fd: int, dump_fd: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        if sys.platform == "linux":  # in case the keeper itself is killed
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        serve(load, work, SharedBatch(mailbox_fd), dump_fd)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
