"""Keeps a runner with one target loaded, and the files that it shares with us."""

import os
import weakref
from collections.abc import Mapping
from functools import partial

from strideproof.models.ir.errors import InputError
from strideproof.verify.process.child import Died, ending
from strideproof.verify.process.fork_server import ForkServer
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.runner import Loader, serve
from strideproof.verify.targets.shared_batch import SharedBatch, nameless_file

LOAD_TIMEOUT_S = 300.0  # importing a target may build a kernel


class Supervisor:
    def __init__(self, name: str, load: Loader, inherit: bool, environment: Mapping[str, str]):
        self.name = name
        self.mailbox, self._dump_fd = SharedBatch(nameless_file()), nameless_file()
        fds = (self.mailbox.fd, self._dump_fd)
        self._close_files = [weakref.finalize(self, os.close, fd) for fd in fds]
        # Spinning threads would starve the oracle.
        environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, **environment}
        self._serve = partial(ForkServer, partial(serve, load, *fds), fds, environment, inherit)
        self._preload: list[str] = []
        self.server = self._serve()

    def start(self) -> None:
        """Have a runner with the target loaded, or raise `InputError`."""
        if self.server.running:
            return
        if not self.server.alive:
            self.server = self._serve()
        os.ftruncate(self._dump_fd, 0)
        os.lseek(self._dump_fd, 0, os.SEEK_SET)
        self.server.fork(self._preload)
        reply = self.server.receive(LOAD_TIMEOUT_S)
        if reply is not None and reply[0] == "ready":
            self._preload = reply[1]
            return
        self.server.close()
        if reply is None:
            problem = f"loading took over {LOAD_TIMEOUT_S:.0f} s"
        elif isinstance(reply, Died):
            problem = f"loading ended in {ending(reply.status)}{self.dumped_place()}"
        elif reply[1] is not None:
            raise InputError(f"target {self.name}: {reply[1]}")
        else:
            problem = f"loading raised {reply[2]}"
        raise InputError(f"target {self.name}: {problem}; make it import cleanly in plain Python")

    def dumped_place(self) -> str:
        dump = os.pread(self._dump_fd, 1 << 16, 0)
        return crash_site.dumped_place(dump.decode(errors="replace"))

    def close(self) -> None:
        self.server.close()
        self.mailbox.memory = memoryview(b"")
        for close in self._close_files:
            close()
