"""Watching a Python function says what it compared, and changes nothing that it does."""

import traceback
from pathlib import Path

import numpy as np
import pytest

from strideproof.verify import decisions
from strideproof.verify.decisions import DecisionLog
from strideproof.verify.targets import python_watch
from strideproof.verify.user_code import import_file

SOURCE = '''
from __future__ import annotations
import numpy as np

CALLS = []

def noted(n):
    CALLS.append(n)
    return n

class Tiler:
    __hidden = 48

    def tiles(self, n: Undefined) -> int:
        """Doc."""
        return -(-n // self.__hidden)

def has_tail(n):
    return (n % 4 > 0) == 1

def scaled(by):
    return lambda n: n * by if n > 9 else n

def kernel(n, x=np.arange(3, 8)):
    if 2 < noted(n) < noted(100) and not (x >= 6).all():
        n = min(n, 77) + Tiler().tiles(n)
    while (n := n - 1) % 5:
        pass
    evens = [k for k in range(0, n, 4) if k & 7 == 0 or k in (4, 12)]
    match n:
        case 0:
            return 1 // n
    return "%d" % n, f"{n > 3=}", evens, scaled(2)(n), x.astype(np.int8).tolist()

KEPT = []

def hands_on(n):
    def helper(k):
        return k % 3
    def passed(k):
        return helper(k) > 41
    def called(k):
        return k > 43
    class Inner:
        def method(self, k):
            return k > 45
    sized = lambda k: k > 49
    launch = lambda k: k > 51
    KEPT[:] = [passed, Inner.method, sized, lambda k: k > 53]
    return passed(n), called(n), Launcher()[launch]

class Launcher:
    def __getitem__(self, grid):
        return grid(1)

def fits(shape, n):
    return shape == (3, 40), n in (64, 96)

def looped(n):
    return sum(k > 5 for k in range(n))

def resumed(n):
    yield n < (yield)
'''


@pytest.fixture
def module(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is put back
    Path("watched.py").write_text(SOURCE)
    return import_file(Path("watched.py"))


def watched(call, *args):
    for _ in range(2):
        with python_watch.watching(log := DecisionLog()):
            result = call(*args)
    return result, {one[1:] for one in log.values()}


def test_results_and_side_effects_are_the_same(module):
    code = module.kernel.__code__
    for n in (-7, 11, 50, 99, 100, 150):
        module.CALLS.clear()
        plain, calls = module.kernel(n), [*module.CALLS]
        assert watched(module.kernel, n)[0] == plain and calls * 3 == module.CALLS
    assert module.kernel.__code__ is code


def test_comparisons_divisions_and_arrays_are_reported(module):
    assert watched(module.kernel, 97)[1] >= {
        (decisions.LESS, 97, 100),
        (decisions.GREATER, 97, 77),
        (decisions.ONE_OVER, 97, 48),
        (decisions.LESS, 3, 6),
        (decisions.GREATER, 7, 6),
        (decisions.LESS, 7, np.iinfo(np.int8).max),
    }


def test_shapes_are_compared_by_item_and_a_number_with_each_option(module):
    pairs = {one[1:] for one in watched(module.fits, (3, 5), 7)[1] if one[0] != decisions.RAN}
    assert pairs == {(3, 3), (5, 40), (7, 64), (7, 96)}


def test_an_error_has_its_own_line(module):
    watched(module.kernel, 11)
    with pytest.raises(ZeroDivisionError) as raised:
        watched(module.kernel, 2)
    assert traceback.extract_tb(raised.tb)[-1].line == "return 1 // n"


def test_a_file_that_has_changed_is_not_run(module):
    plain = module.kernel(50)
    Path("watched.py").write_text(SOURCE.replace("77", "7"))
    assert watched(module.kernel, 50)[0] == plain


def test_a_truth_value_is_compared_as_an_integer(module):
    """The runner's message to the worker holds integers and nothing else."""
    _, decided = watched(module.has_tail, 5)
    assert (decisions.EQUAL, 1, 1) in decided
    assert {type(number) for one in decided for number in one} == {int}


def test_a_function_that_is_handed_on_has_no_probes(module):
    """A JIT would compile the probes, and a cache would keep the result past the watched call."""
    assert watched(module.hands_on, 1)[1] >= {(decisions.LESS, 1, 43), (decisions.LESS, 1, 51)}
    kept = [*module.KEPT, module.KEPT[0].__closure__[0].cell_contents]
    assert [one for one in kept if "_strideproof_note" in one.__code__.co_names] == []


def test_closures_that_are_made_in_every_call_do_not_pile_up(module, monkeypatch):
    monkeypatch.setattr(python_watch, "_MOST_CLOSURES", 2)
    counts = []
    for _ in range(4):
        watched(module.hands_on, 1)
        counts.append(len(python_watch._TWINS))
    assert counts[-1] == counts[-2]


def test_a_long_loop_is_watched_only_at_its_start(module, monkeypatch):
    monkeypatch.setattr(python_watch, "_MOST_NOTES", 100)
    result, decided = watched(module.looped, 1000)
    assert result == 994 and max(left for _, left, _ in decided) == 49


def test_a_comparison_may_begin_in_one_call_and_end_in_the_next(module):
    def started():
        next(generator := module.resumed(1))
        return generator

    generator, _ = watched(started)
    with python_watch.watching(DecisionLog()):
        assert generator.send(2)
