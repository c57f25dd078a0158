"""A child that runs no foreign code, so it stays sound, and forks a runner that does.

A runner that died is thus replaced in milliseconds, with its slow imports done already.
"""

import importlib
import os
import resource
import signal
import sys
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

from strideproof.verify.process.child import Child, Died, Main, ready, stop

_TICK_S = 0.1


class ForkServer:
    """At most one runner at a time, whose life is `main`. `running` is whether there is one.

    The server is a fresh interpreter that is given `fds`. With `inherit` it is a fork of this
    process instead, for a `main` that cannot be sent.
    """

    def __init__(
        self, main: Main, fds: Sequence[int], environment: Mapping[str, str], inherit: bool
    ) -> None:
        self.running = False
        self._line, theirs = Pipe()  # straight to the runner, but for the news of its death
        with theirs:
            serve = partial(_serve, main, theirs.fileno(), fds, inherit)
            self._server = (
                Child.fork(serve)
                if inherit
                else Child.spawn(serve, [theirs.fileno(), *fds], environment)
            )
        self._stop = weakref.finalize(self, stop, [self._server])

    @property
    def alive(self) -> bool:
        return self._server.alive

    def fork(self, preload: list[str]) -> None:
        """Start a runner, once the server has imported these modules."""
        self._server.send(preload)
        self.running = True

    def send(self, message: object) -> None:
        with suppress(OSError):
            self._line.send(message)

    def receive(self, timeout_s: float) -> Any:
        """The runner's next message, or `Died`, or None after the timeout."""
        try:
            message = self._line.recv() if self._line.poll(timeout_s) else None
        except (EOFError, OSError):  # something killed the server, and the runner with it
            self.close()
            message = Died(-signal.SIGKILL)
        if isinstance(message, Died):
            self.running = False
        return message

    def abort(self) -> None:
        """End the runner, giving it a moment to say where it was."""
        for number in (signal.SIGABRT, signal.SIGKILL):
            if self.running:
                self._server.send(int(number))
            while self.running and self.receive(1.0) is not None:
                pass
        if self.running:  # stuck in a driver
            self.close()

    def close(self) -> None:
        self._stop()
        self._line.close()
        self.running = False


def _serve(main: Main, fd: int, fds: Sequence[int], inherited: bool, orders: Connection) -> None:
    """An order is a list of modules to import and then fork, or a signal for the runner."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for one in (fd, *fds):
        os.set_inheritable(one, False)
    if inherited and "torch" in sys.modules:  # OpenMP's threads did not come along
        sys.modules["torch"].set_num_threads(1)
    line = Connection(fd)
    runners: list[Child] = []
    try:
        while True:
            if ready(runners, _TICK_S, orders):
                line.send(runners.pop().receive())
            if not orders.poll():
                continue
            if isinstance(order := orders.recv(), list):
                for module in order:
                    with suppress(Exception):  # the runner will meet the error and report it
                        importlib.import_module(module)
                while line.poll():  # what the last runner did not live to read
                    line.recv()
                runners.append(Child.fork(partial(_run, main, line, orders), foreign=True))
            elif runners:
                runners[0].signal(order)
    finally:
        stop(runners, grace_s=0)


def _run(main: Main, line: Connection, orders: Connection, _to_server: Connection) -> None:
    orders.close()
    main(line)
