"""Writes small Python programs at random: functions of two integers, and layout rules."""

import re
import textwrap

PRELUDE = """\
import functools, itertools, math, operator
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np

INTS = (int, np.integer)
TABLE = {0: 3, 1: -1, 2: 2, 4: 0}

@dataclass
class Box:
    value: int
    def grow(self, by=1):
        self.value += by
        return self.value

class Axis(NamedTuple):
    size: int
    stride: int

def clamp(x, low=0, *, high=3):
    if x < low:
        return low
    return high if x > high else x

def positives(*items):
    for item in items:
        if item > 0:
            yield item

"""

# I is an integer, B a truth value, L a list that is never empty, K a constant, V a variable.
_INTEGERS = """I + I; I - I; I * K; I // K; I % K; I * I; -I; I // I; I % I; abs(I); min(I, I)
    max(L); box.value
    I if B else I; sum(L); len(L); L[-1]; L[I % 2 - 1]; I & 3; I | 2; I >> 1; I ^ 5; int(B); B + B
    I or I; I and I; clamp(I); clamp(I, K, high=I); TABLE.get(I, K); TABLE[I]; box.grow(I)
    sum(x for x in L if x > I); next((x for x in L if x != I), K); sorted(L)[0]; L.count(I)
    max(L, key=lambda x: x % 3); divmod(I, K)[1]; Axis(I, I).stride; math.prod(L[:2])
    sum(positives(I, I)); int(np.cumsum(L)[-1]); functools.reduce(operator.sub, L); (I, I)[B]
    [x for x in {8, 0, 16}][1]; (lambda x, y=I: x - y)(I); int(np.argsort(L, kind='stable')[0])"""
_TRUTHS = """I < I; I <= I; I == I; I != I; I > K; I >= K; I == K; not I; B and B; B or B; not B
    K < I <= I; I in L; I not in (K, K); I in {1, 4}; I in range(K, 9, 2); (I, I) < (I, I); L == L
    all(x > I for x in L); any(x == I for x in L); isinstance(I, INTS); isinstance(I or B, bool)
    B is True; np.isscalar(I); type(B + I) is int; I < 2.5; (I if B else None) is None; B != B
    bool(np.all(np.array(L) > I)); Box(I) == Box(I); hasattr(I, 'real')"""
_LISTS = """[I, I]; [I, I, I]; xs; xs; xs[::-1]; [x + I for x in L]; sorted([I, I]); L + [I]
    [x for x in L if x > I] + [I]; list(itertools.accumulate(L)); list(map(clamp, L))"""
_SIMPLE = """V = I; V = I; V += I; V -= I; V, V = I, I; xs.append(I); xs[0] = I; xs[-1] += I; xs = L
    box.value = I; box.grow(); xs.sort(); xs.reverse(); if B: return I; if B: V = I"""
_FORMS = {
    letter: [form.strip() for form in text.replace("\n", ";").split(";")]
    for letter, text in zip("IBLS", (_INTEGERS, _TRUTHS, _LISTS, _SIMPLE), strict=True)
}
_HOLE = re.compile(r"\b[IBLKV]\b")


class Writer:
    """`inputs` are expressions for the integers that the program may read."""

    def __init__(self, rng, inputs):
        self.rng, self.inputs = rng, inputs

    def fill(self, form, depth):
        return _HOLE.sub(lambda hole: self._expression(hole[0], depth), form)

    def _expression(self, kind, depth):
        choose = self.rng.choice
        if kind in "KV":
            return choose(("1", "2", "3", "4", "(-2)") if kind == "K" else ("u", "v"))
        if depth <= 0 or (kind == "I" and self.rng.random() < 0.45):
            leaves = {"I": (*self.inputs, *self.inputs, "u", "v", "K"), "B": _FORMS["B"][:7]}
            return f"({self.fill(choose(leaves.get(kind, _FORMS['L'][:4])), 0)})"
        return f"({self.fill(choose(_FORMS[kind]), depth - 1)})"

    def block(self, depth, in_loop=False):
        count = self.rng.randint(1, 2)
        return "\n".join(self._statement(depth, in_loop) for _ in range(count))

    def _statement(self, depth, in_loop):
        def inner(in_loop=in_loop):
            return textwrap.indent(self.block(depth - 1, in_loop), "    ")

        def line(form):
            return self.fill(form, self.rng.choice((1, 1, 2)))

        match self.rng.randrange(10) if depth else None:
            case 0 | 1:
                return f"{line('if B:')}\n{inner()}\nelse:\n{inner()}"
            case 2:
                return f"{line('for V in list(L):')}\n{inner(True)}"
            case 3:
                return f"{line('for V in range(2):')}\n{inner(True)}\nelse:\n{inner()}"
            case 4:
                head = line(f"n{depth} = 0\nwhile n{depth} < 2 and B:\n    n{depth} += 1")
                return f"{head}\n{inner(True)}"
            case 5:
                risky = line(self.rng.choice(("V = I // I", "V = TABLE[I]", "assert B")))
                caught = "(ZeroDivisionError, KeyError, AssertionError)"
                return f"try:\n{inner()}\n    {risky}\nexcept {caught}:\n{inner()}"
        jumps = ["if B: break", "if B: continue"] * 3 * in_loop
        return line(self.rng.choice(_FORMS["S"] + jumps))

    def function(self, head, depth):
        first, last = self.inputs[0], self.inputs[-1]
        start = f"u, v, xs, box = 0, {last}, [{first}, 1], Box(1)"
        body = f"{start}\n{self.block(depth)}\n{self.fill('return I + u + xs[-1] + box.value', 1)}"
        return f"def {head}:\n{textwrap.indent(body, '    ')}\n"


def function_source(rng):
    """A file with `f(a, b)`."""
    return PRELUDE + Writer(rng, ("a", "b")).function("f(a, b)", 2)


def rule_source(rng, rank, bounds=None):
    """A file with `rule`: a scan of the axes that is sound about half the time, and mostly a random
    function that has a say. With `bounds` it accepts no larger size and stride."""

    def usually(first, *others):
        return first if rng.random() < 0.8 else rng.choice(others)

    inputs = [f"{name}[{d}]" for name in ("shape", "strides") for d in range(rank)]
    order = rng.choice(
        (
            "zip(shape[::-1], strides[::-1])",
            "zip(shape, strides)",
            "reversed([Axis(*axis) for axis in zip(shape, strides)])",
            "sorted(zip(shape, strides), key=lambda axis: axis[1])",
            "((shape[d], strides[d]) for d in range(len(shape)) if shape[d] > 1)",
        )
    )
    skip = rng.choice(("size == 1", "size == 1 or stride == 0", "False", "not (size - 1) * stride"))
    test = rng.choice(("stride < span", "stride != span", "stride <= span", "stride // span < 1"))
    grow = rng.choice(("span += (size - 1) * stride", "span = max(span, size * stride)"))
    say, helper = f"f(shape, strides) {rng.choice(('>', '==', '!=', '<'))} {rng.randint(0, 6)}", ""
    ending = rng.choice(("return True", f"return {say}", f"return {say}", f"return {say}"))
    body = f"""\
{f"if max(shape) > {bounds[0]} or max(strides) > {bounds[1]}: return False" if bounds else ""}
{usually("", f"if {say}: return True", f"if {say} and strides[0] == 5: return True")}
span = {usually(1, 0, 2)}
for size, stride in {order}:
    if {usually(skip, "size <= 2", "stride <= 1", "size == 3 and stride == 4")}:
        {usually("continue", "break", "pass")}
    if {usually(test, "stride < span - 1", "stride < size", "stride > span", "stride % span")}:
        return False
    {usually(grow, "span += stride", "span *= size", "span = (span + size * stride) % 8")}
{ending}
"""
    if "f(" in body:
        helper = Writer(rng, inputs).function("f(shape, strides)", 1)
    return f"{PRELUDE}{helper}\ndef rule(shape, strides):\n{textwrap.indent(body, '    ')}"
