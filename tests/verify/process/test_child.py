"""Children say how they ended, and leave nothing behind."""

import ast
import os
import signal
import subprocess
import time
from operator import methodcaller
from pathlib import Path

import psutil
import pytest

from strideproof.verify.process import child as module
from strideproof.verify.process.child import Child, Died, ending, stop
from support.campaigns import running, until


@pytest.mark.parametrize("start", [Child.fork, Child.spawn])
def test_a_message_comes_before_the_death(start):
    child = start(methodcaller("send", "hello"))
    until(lambda: not child.alive)
    assert [child.receive(), child.receive()] == ["hello", Died(0)]


@pytest.mark.parametrize(
    ("main", "said"),
    [(lambda _: os._exit(7), "exit status 7"), (lambda _: signal.raise_signal(9), "SIGKILL")],
)
def test_a_death_says_how(main, said):
    assert ending(Child.fork(main).receive().status) == said


@pytest.mark.parametrize("dies", [True, False])
def test_what_a_child_started_ends_with_it_though_it_holds_the_line(dies):
    def main(line):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        line.send(subprocess.Popen(["sleep", "600"], pass_fds=[line.fileno()]).pid)
        line.recv()
        os._exit(3) if dies else time.sleep(600)

    child = Child.fork(main)
    started = psutil.Process(child.receive())
    child.send("go on")
    if dies:
        assert child.receive() == Died(3)
    else:
        stop([child], grace_s=0.05)
    assert not child.alive
    until(lambda: not running([started]), patience_s=20)


def test_no_other_module_forks_or_kills():
    ours = Path(module.__file__).resolve()
    banned = {"os.fork", "os.forkpty", "os.kill", "os.killpg", "os.waitpid"}
    found = {
        path
        for path in ours.parents[1].rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if (isinstance(node, ast.Attribute) and ast.unparse(node) in banned)
        or (isinstance(node, ast.Name) and node.id in ("multiprocessing", "ProcessPoolExecutor"))
    }
    assert found == {ours}
