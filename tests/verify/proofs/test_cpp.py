"""C++ rules, and theorems that call C++."""

import re
import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from strideproof.proofs import cpp, prove, theorem
from strideproof.verify.proofs import engine, suspects
from strideproof.verify.proofs.classifier import agreement_theorem, classifier_theorem
from strideproof.verify.proofs.collisions import find_overlap
from strideproof.verify.proofs.cpp.integers import MachineIntegers
from support import cpp_programs, cpp_snippets, rules
from support.brute_force import WrongVerdict
from support.cli import cli
from support.extras import need_program

RULES = Path(rules.__file__).with_suffix(".cpp")
SOUND = (
    "span_style",
    "sorted_structs",
    "dense_by_permutation",
    "layout::multiples",
    "equals_packed",
    "padded_rows",
)
UNSOUND = ("off_by_one", "narrow_structs", "counts_elements", "capped_sizes", "trusts_one_layout")
BY_POINTERS = {"contiguous": True, "sorted_pairs": True, "span_in_an_int": False}
SNIPPETS = cpp_snippets.FOLLOWED + cpp_snippets.OTHERS


@pytest.fixture(autouse=True, scope="module")
def clang():
    need_program("clang++")


@pytest.fixture(scope="module")
def compiled_rules(clang, tmp_path_factory):
    calls = {name: f"{name}(shape, strides)" for name in (*SOUND, *UNSOUND, "overflows")}
    calls |= {name: f"{name}(shape.data(), strides.data(), shape.size())" for name in BY_POINTERS}
    found = cpp_programs.compiled(
        [f"return {call};" for call in calls.values()],
        "const Dims& shape, const Dims& strides",
        "bool",
        tmp_path_factory.mktemp("rules"),
        RULES.read_text(),
    )
    return dict(zip(calls, found, strict=True))


@pytest.fixture(scope="module")
def snippets(clang, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snippets")
    found = cpp_programs.compiled(
        SNIPPETS, "int64_t a, int64_t b", "int64_t", folder, cpp_snippets.PRELUDE
    )
    return dict(zip(SNIPPETS, found, strict=True))


@pytest.mark.parametrize("name", [*SOUND, *UNSOUND, *BY_POINTERS])
def test_a_rule_gets_the_right_verdict(name, compiled_rules):
    rule, is_sound = compiled_rules[name], BY_POINTERS.get(name, name in SOUND)
    outcome = prove(classifier_theorem(rule, 3 if is_sound else 2), 120)
    assert outcome.status == ("proved" if is_sound else "refuted"), outcome.reason
    layout = [(outcome.example or outcome.counterexample)[key] for key in ("shape", "strides")]
    assert rule(*layout) and bool(find_overlap(*layout)) != is_sound


def test_signed_overflow_refutes_a_rule_with_its_line(compiled_rules):
    outcome = prove(classifier_theorem(compiled_rules["overflows"], 2), 120)
    line = RULES.read_text().split("strides[0] * strides[1]")[0].count("\n") + 1
    assert outcome.reason == f"there is no signed overflow (generated.cpp, line {line})"
    first, second = outcome.counterexample["strides"]
    assert first * second >= 2**63 and max(first, second) < 2**48


@pytest.mark.parametrize(
    ("other", "status"), [(rules.span_style, "proved"), (rules.with_helper, "refuted")]
)
def test_a_port_is_compared_with_its_python(other, status, compiled_rules):
    outcome = prove(agreement_theorem(compiled_rules["span_style"], other, 3, "port"))
    assert outcome.status == status, outcome.reason


@pytest.mark.parametrize("body", SNIPPETS, ids=range(len(SNIPPETS)))
@pytest.mark.slow
def test_ordinary_code_is_read_as_it_runs_or_refused_with_its_line(body, snippets):
    verdict = cpp_programs.check_reading(snippets[body], body)
    is_refused = body in cpp_snippets.OTHERS and re.match(r"unknown: generated.cpp, line", verdict)
    assert verdict == "same" or is_refused, verdict


@pytest.mark.parametrize("body", [body for body in SNIPPETS if "static int64_t first" in body])
def test_a_static_that_depends_on_the_first_call_is_refused(body, snippets):
    assert re.search("first call|never set", cpp_programs.check_reading(snippets[body], body))


@pytest.fixture(scope="module")
def functions(clang, tmp_path_factory):
    return cpp_programs.random_functions(Random(0), tmp_path_factory.mktemp("functions"), 40)


@pytest.mark.slow
def test_generated_programs_get_the_right_verdict(functions, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_SPOT_CHECKS", 0)
    monkeypatch.setattr(suspects, "DRAWS", 0)
    assert Counter(cpp_programs.check_functions(functions))["same"] >= 35
    seen = Counter(cpp_programs.check_random_rules(Random(0), tmp_path, 6))
    assert seen["proved"] and seen["refuted"]


def test_a_bug_planted_in_the_prover_is_seen(functions, monkeypatch):
    def rounds_down(self, state, a, d, signed):
        return self._divide(a, d)

    monkeypatch.setattr(MachineIntegers, "_truncating", rounds_down)
    with pytest.raises(WrongVerdict):
        list(cpp_programs.check_functions(functions))


def test_a_theorem_calls_cpp_within_its_parameters(tmp_path):
    (tmp_path / "sum.h").write_text("inline long twice(long n) { return 2 * n; }\n")
    (tmp_path / "sum.cpp").write_text(
        '#include <array>\n#include <utility>\n#include "sum.h"\n'
        "std::pair<unsigned long, bool> f(std::array<int, 2> n, unsigned long big) {\n"
        "  return {big - twice(n[0]), n[0] < n[1]};\n}\n"
    )
    function = cpp(f"{tmp_path}/sum.cpp:f")
    assert function([1, 2], 1) == (2**64 - 1, True)

    def wraps(p, most):
        n, big = p.integers("n", 2, 0, most), p.integer("big", 0, 2**64 - 1)
        p.equal(function(n, big), ((big - 2 * n[0]) % 2**64, n[0] < n[1]))

    assert prove(theorem(over={"most": [2**31 - 1]})(wraps)).status == "proved"
    outcome = prove(theorem(over={"most": [2**31]})(wraps))
    assert "too large" in outcome.reason and 2**31 in outcome.counterexample["n"]
    assert "do not suit" in prove(theorem(lambda p: p.claim(function(1) == 0))).reason


@pytest.mark.parametrize(("name", "status"), [("contiguous", 0), ("span_in_an_int", 1)])
def test_the_command(name, status, tmp_path):
    path = tmp_path / "my: rules.cpp"
    more = '#include <cstdio>\nstatic int alarm = (puts("hello"), fflush(stdout));\nint main() {}\n'
    path.write_text(RULES.read_text() + more, encoding="utf-8-sig", newline="\r\n")
    ran = cli("prove", "--classifier", f"{path}:{name}", "--rank", 2, "--json")
    assert ran.status == status and "below 2^48" in ran.json["results"][0]["scope"]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("\nbool f(", ":f", "mine.cpp:2"),
        ("bool f(int);", ":f", "must take (const std::vector<int64_t>& shape"),
        ("bool f(const long*, const long*, int);", ":f", "has no definition"),
        ("", "", "FILE.cpp:FUNC"),
        ("", "x.cpp:f", "check the path"),
    ],
)
def test_bad_input(text, name, message, tmp_path):
    (tmp_path / "mine.cpp").write_text(text)
    ran = cli("prove", "--classifier", f"{tmp_path}/mine.cpp{name}", "--rank", 2)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_without_clang_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    ran = cli("prove", "--classifier", f"{RULES}:contiguous", "--rank", 2)
    assert (ran.status, ran.err.count("\n")) == (2, 1) and "apt install clang" in ran.err
