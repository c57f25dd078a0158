from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.verify import api
from strideproof.verify.findings import corpus
from support.campaigns import fuzz_words
from support.cases import index, single, tensor
from support.cli import cli

TARGET = "kernels.py:kernel"


def wraps(size, known=None):
    case = single("take", tensor(range(size)), index([-1]), axis=0)
    return replace(case, finding=Record(TARGET, kind="mismatch", known=known))


def add(case):
    return corpus.Corpus("corpus").add(case)[0]


def night(version, out):
    Path("version").write_text(version)
    ran = cli(*fuzz_words("kernel", "--cases", 150, "--corpus", "corpus", out=out))
    return ran.status, [one["status"] for one in ran.json["findings"] + ran.json["fixed"]]


def test_a_bug_goes_from_new_to_known_to_fixed_to_regressed():
    Path("corpus").mkdir()
    assert night("clamps", "1") == (1, ["new"])
    assert cli("corpus", "add", "corpus", "1", "--known", "TICKET-1").status == 0
    (path,) = corpus.paths("corpus")
    assert read_case(path).finding.found.keys() == {"versions", "seed", "command", "needs", "cures"}
    assert night("clamps", "2") == (0, ["known"])
    assert night("two_bugs", "3") == (1, ["new", "known"])
    assert night("right", "4") == (0, ["fixed"])
    assert "unmark" in cli("corpus", "prune", "corpus", "--target", TARGET, "--op", "take").out
    assert night("clamps", "5") == (1, ["regressed"])


def test_adding_gives_one_stable_name_and_no_duplicate():
    path = add(wraps(2))
    assert path.name.startswith("kernels-kernel-mismatch-take-")
    path = path.rename("corpus/renamed by a person.json")
    assert add(replace(wraps(2, "TICKET-2"), title="again")) == path
    assert add(wraps(2)) == path
    (listed,) = cli("corpus", "list", "corpus", "--json").json["cases"]
    assert (listed["known"], listed["op"], listed["target"]) == ("TICKET-2", "take", TARGET)
    assert "TICKET-2" in cli("corpus", "list", "corpus").out


def test_a_case_that_differs_only_in_what_it_expects_is_kept():
    cases = [replace(wraps(2), expect={"y": np.float32([value])}) for value in (2, 3)]
    for at, case in enumerate([wraps(2), *cases, cases[0]]):
        write_case(case, f"given/{at}.json")
    added = cli("corpus", "add", "corpus", "given", "--json").json["cases"]
    assert [one["new"] for one in added] == [True, True, True, False]
    assert len(corpus.paths("corpus")) == 3


def test_adding_reads_each_file_once(monkeypatch):
    for size in range(2, 8):
        write_case(wraps(size), f"{'corpus' if size % 2 else 'given'}/{size}.json")
    reads = []
    monkeypatch.setattr(
        corpus, "read_case", lambda path, **how: reads.append(path) or read_case(path, **how)
    )
    assert cli("corpus", "add", "corpus", "given").status == 0
    assert len(reads) == len(set(reads)) == 6


@pytest.mark.parametrize("known", [None, "TICKET"])
@pytest.mark.slow
def test_a_case_that_its_own_target_declines_is_named_and_undecided(known):
    Path("version").write_text("halves_only")
    write_case(wraps(2, known), "corpus/lost.json")
    write_case(single("take", tensor([1], "float16"), index([0]), axis=0), "corpus/runs.json")
    write_case(replace(wraps(3), finding=None), "corpus/for_any_target.json")

    def runs(out):
        replay = cli("replay", "corpus", "--target", TARGET, "--op", "take")
        return cli(*fuzz_words("kernel", "--cases", 1, "--corpus", "corpus", out=out)), replay

    for ran in runs("1"):
        assert ran.status == 3 and "lost.json is undecided" in ran.err
        assert "for_any_target" not in ran.err
    assert cli("fuzz", "--resume", "--out", "1").status == 3
    with pytest.raises(AssertionError, match=r"lost\.json is undecided"):
        api.fuzz(TARGET, "take", cases=1, corpus="corpus", max_elements=16)
    lost = wraps(2, known)
    write_case(replace(lost, finding=replace(lost.finding, may_decline=True)), "corpus/lost.json")
    fuzzed, replayed = runs("2")
    assert (fuzzed.status, replayed.status, fuzzed.json["replayed"]) == (0, 0, 1)
    assert "no target ran 2 of the cases" in fuzzed.err


def test_a_title_cannot_lead_out_of_the_folder():
    path = add(replace(wraps(2), finding=None, title="../../ü x"))
    assert path.parent == Path("corpus") and path.name.startswith("x-")


def test_prune_keeps_the_simplest_repro_of_each_ticket():
    Path("version").write_text("clamps")
    for name, case in {
        "copy": wraps(2),
        "small": wraps(2, "A"),
        "large": wraps(5, "A"),
        "other": wraps(6, "B"),
    }.items():
        write_case(case, f"corpus/{name}.json")

    def after(*words):
        assert cli("corpus", "prune", "corpus", *words).status == 0
        return [path.stem for path in corpus.paths("corpus")]

    assert after("--dry-run") == ["copy", "large", "other", "small"]
    assert after() == ["large", "other", "small"]
    assert after("--target", TARGET, "--op", "take") == ["other", "small"]
