"""Writes small C++ programs at random, and holds the prover's reading against their real runs.

Many share one file, since compiling takes longer than proving.
"""

# ruff: noqa: E501

import itertools
import re
import time
from pathlib import Path

from strideproof.proofs import both, cpp, either, negate, prove
from strideproof.verify.proofs.classifier import CLAIMS, classifier_theorem
from strideproof.verify.proofs.cpp.function import CppFunction
from strideproof.verify.proofs.cpp.running import Aborted
from strideproof.verify.proofs.symbolic.encode import Query
from strideproof.verify.proofs.symbolic.path import Path as ProofPath
from strideproof.verify.proofs.symbolic.path import UndefinedBehaviour
from strideproof.verify.proofs.symbolic.solver import OutOfTime, Solver
from support.brute_force import BOUNDS, WrongVerdict, check_outcome

PRELUDE = """\
#include <bits/stdc++.h>
using Dims = std::vector<int64_t>;
struct Pair { int32_t x; int16_t y; bool flag; };
static Pair made(int64_t x, int64_t y) { return {int32_t(x), int16_t(y), x < y}; }
static void grow(int64_t& x, int64_t by) { if (by > 0) x += by; }
static constexpr int kTable[4] = {3, -1, 2, 0};
"""
# I is an integer of some width, B a truth value, K a constant, V a variable, T a type.
_FORMS = {
    "I": """I + I; I - I; I * K; I / K; I % K; I * I; -I; I / I; I % I; B ? I : I; T(I); T(I); T(I)
        I & 3; I | 2; I ^ 5; ~I; I >> 1; I << 2; 1 << (I & 7); std::min<T>(I, I); std::max<T>(I, I)
        kTable[I & 3]; made(I, I).y; made(I, I).x; xs.back(); xs[B]; xs.size(); B + B; I & ~7
        std::abs(int64_t(I)); std::accumulate(xs.begin(), xs.end(), T(0))""",
    "B": """I < I; I <= I; I == I; I != I; I > K; I == K; !I; B && B; B || B; !B; B != B; B & B
        made(I, I).flag; std::pair<T, int>(I, 0) < std::pair<T, int>(I, 1)""",
    "S": """V = I; V = I; V += I; V -= I; V++; grow(u, I); xs.push_back(I); xs[0] = I; if (B) V = I
        std::sort(xs.begin(), xs.end()); std::swap(u, xs[1]); if (B) return I""",
    "K": "1; 2; 3; 4; -2; 8u; 5L",
    "V": "u; v; w",
    "T": "int; int; unsigned; int64_t; uint64_t; int8_t; uint16_t",
}
_CHOICES = {kind: [x.strip() for x in re.split("[;\n]", text)] for kind, text in _FORMS.items()}
_CENTRES = (0, 0, 0, 0, 127, 2**31 - 1, -(2**31), 2**32, 2**62)


class CppWriter:
    def __init__(self, rng, inputs):
        self.rng, self.inputs = rng, inputs

    def fill(self, form, depth):
        kind = self.rng.choice(_CHOICES["T"])
        return re.sub(
            r"\b[IBKV]\b", lambda m: self._hole(m[0], depth), re.sub(r"\bT\b", kind, form)
        )

    def _hole(self, kind, depth):
        forms = _CHOICES[kind]
        if kind in "IB" and (depth <= 0 or (kind == "I" and self.rng.random() < 0.4)):
            forms = [*self.inputs * 2, "V", "V", "K"] if kind == "I" else forms[:7]
        return f"({self.fill(self.rng.choice(forms), depth - 1)})"

    def block(self, depth, in_loop=False):
        return " ".join(self._statement(depth, in_loop) for _ in range(self.rng.randint(1, 2)))

    def _statement(self, depth, in_loop):
        def inner(in_loop=in_loop):
            return f"{{ {self.block(depth - 1, in_loop)} }}"

        def line(form):
            return self.fill(form, self.rng.choice((1, 2)))

        match self.rng.randrange(8) if depth else None:
            case 0 | 1:
                return f"{line('if (B)')} {inner()} else {inner()}\n"
            case 2:
                return f"{line('for (int i = 0; i < 2 && B; ++i)')} {inner(True)}\n"
            case 3:
                return f"{line('switch (I)')} {{ case 1: {inner()} case 2: {inner()} break; }}\n"
        return (
            line(self.rng.choice(_CHOICES["S"] + ["if (B) continue", "if (B) break"] * in_loop))
            + ";"
        )

    def body(self, depth):
        first, last = self.inputs[0], self.inputs[-1]
        start = f"int64_t u = 0; int v = {last}; unsigned w = 1; Dims xs{{{first}, 1}};\n"
        return start + self.block(depth) + self.fill("return I + u + v + w + xs[0];", 1)


def _rule_body(rng, rank):
    def usually(first, *others):
        return first if rng.random() < 0.8 else rng.choice(others)

    inputs = [f"{name}[{d}]" for name in ("shape", "strides") for d in range(rank)]
    order = "[](auto a, auto b) { return a.second < b.second; }"
    return f"""
  auto f = [&]() -> int64_t {{ {CppWriter(rng, inputs).body(1)} }};
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t d = shape.size(); d--;) {{
    if ({rng.choice(("false", f"shape[d] > {BOUNDS[0]} || strides[d] > {BOUNDS[1]}"))}) return false;
    if ({usually("shape[d] > 1", "shape[d] > 2", "strides[d]")}) axes.emplace_back(shape[d], strides[d]);
  }}
  {rng.choice(("", f"std::sort(axes.begin(), axes.end(), {order});"))}
  {usually("int64_t", "int", "uint8_t", "uint64_t")} span = {usually(1, 0, 2)};
  for (auto [size, stride] : axes) {{
    if ({rng.choice(("stride < span", "stride != span", "stride && stride < span"))}) return false;
    {usually("span += (size - 1) * stride", "span += stride", "span *= size")};
  }}
  return {rng.choice(("true", "f() > 2", "f() != 4", "f() < 9"))};"""


def compiled(bodies, parameters, result, folder, prelude=PRELUDE):
    """One function for each body."""
    names = ", ".join(parameter.split()[-1] for parameter in parameters.split(","))
    parts = [
        f"static {result} f{at}({parameters}) {{\n{body}\n}}\n" for at, body in enumerate(bodies)
    ]
    cases = "".join(f"  if (which == {at}) return f{at}({names});\n" for at in range(len(bodies)))
    path = Path(folder).resolve() / "generated.cpp"
    path.write_text(
        f"{prelude}{''.join(parts)}{result} pick(int which, {parameters}) {{\n{cases}}}\n"
    )
    whole = cpp(f"{path}:pick")
    return [_Picked(whole, at) for at in range(len(bodies))]


class _Picked(CppFunction):
    _record = None

    def __init__(self, whole, which):
        self.__name__, self._whole, self._which = "rule", whole, which

    def __call__(self, *args):
        return self._whole(self._which, *args)

    def cases(self, path, *args):
        return self._whole.cases(path, self._which, *args)


def check_reading(function, text, centres=(0, 0), timeout_s=120):
    """For 25 inputs, the prover must find just what the real runs do: a result, or none."""
    path = ProofPath(Solver(time.monotonic() + timeout_s), [])
    a, b = (path.atom("input", (centre - 2, centre + 2))[0] for centre in centres)
    gap = "cannot follow|catch" if "catch" in text else "cannot follow"
    try:
        cases = function.cases(path, a, b)
        gaps = [one for one in path.obligations if re.search(gap, one.label)]
        answered = either(*(where for where, _ in cases), *(one.conditions[-1] for one in gaps))
        wrong = []
        for x, y in itertools.product(*(range(centre - 2, centre + 3) for centre in centres)):
            try:
                real = function(x, y)
                differs = either(negate(answered), *(both(c, v != real) for c, (v,) in cases))
            except (UndefinedBehaviour, Aborted):
                differs = either(*(where for where, _ in cases))
            wrong.append(both(a == x, b == y, differs))

        def can_hold(condition):
            exact = Query(path, [condition], depth=0).exact
            return path.solver.ask(exact, 10**8).status

        status = can_hold(either(*wrong))
        if status == "sat":
            raise WrongVerdict(f"the prover misreads this around {centres}:\n{text}")
        reached = next((one.label for one in gaps if can_hold(one.conditions[-1]) != "unsat"), None)
    except OutOfTime:
        return "undecided"
    return "undecided" if status != "unsat" else f"unknown: {reached}" if reached else "same"


def random_functions(rng, folder, count):
    """Each with its text, and the centres of its inputs."""
    bodies = [CppWriter(rng, ["a", "b"]).body(2) for _ in range(count)]
    functions = compiled(bodies, "int64_t a, int64_t b", "int64_t", folder)
    return [(*pair, rng.choices(_CENTRES, k=2)) for pair in zip(functions, bodies, strict=True)]


def check_functions(functions, timeout_s=120):
    return (check_reading(*one, timeout_s).partition(":")[0] for one in functions)


def check_random_functions(rng, folder, count, timeout_s=120):
    return check_functions(random_functions(rng, folder, count), timeout_s)


def check_random_rules(rng, folder, count, timeout_s=120):
    bodies = [_rule_body(rng, 2) for _ in range(count)]
    rules = compiled(bodies, "const Dims& shape, const Dims& strides", "bool", folder)
    for body, rule in zip(bodies, rules, strict=True):
        claim = rng.choice(["no-overlap"] * 4 + [*CLAIMS])
        outcome = prove(classifier_theorem(rule, 2, claim=claim), timeout_s)
        yield check_outcome(outcome, rule, 2, claim, body)
