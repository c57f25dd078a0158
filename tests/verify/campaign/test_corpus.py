from dataclasses import replace
from pathlib import Path

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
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
