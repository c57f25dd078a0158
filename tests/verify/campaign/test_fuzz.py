import json
import shlex
from itertools import islice
from math import inf
from pathlib import Path

import pytest

from strideproof.models.ir.casefile import read_case, write_case
from strideproof.verify.campaign import coordinator, executors, folder
from strideproof.verify.campaign.plan import schedule
from strideproof.verify.campaign.plan.shard_plan import ShardPlan
from strideproof.verify.campaign.work import shard
from support.campaigns import fuzz_words, hashes
from support.cases import index, single, tensor
from support.cli import cli


def fuzz(function, *words, **options):
    return cli(*fuzz_words(function, *words, **options))


def test_two_bugs_give_two_minimal_findings_whose_commands_work():
    ran = fuzz("two_bugs", "--cases", 400)
    assert (ran.status, ran.json["cases"]) == (1, 400)
    findings = ran.json["findings"]
    assert sorted(Path("out/findings").iterdir()) == sorted(Path(one["path"]) for one in findings)
    cases = [read_case(one["path"]) for one in findings]
    assert sorted(case.inputs["x"].dtype == "bool" for case in cases) == [False, True]
    assert all(case.elements <= 4 for case in cases)
    assert cli(*shlex.split(findings[0]["command"])[1:]).status == 1
    again = cli(*shlex.split(cases[0].finding.found["command"])[1:], "--out", "again", "--json")
    assert Path(findings[0]["path"]).name in [Path(f["path"]).name for f in again.json["findings"]]


def test_a_target_that_always_fails_gives_few_findings_and_stop_after_gives_one():
    ran = fuzz("always_wrong", "--cases", 10**6, "--stop-after", 1)
    assert (ran.status, len(ran.json["findings"]), ran.json["ended_by"]) == (1, 1, "findings")
    assert ran.json["cases"] < 100
    resumed = cli("fuzz", "--resume", "--out", "out", "--cases", 300, "--json").json
    assert resumed["cases"] == 300 and len(resumed["findings"]) <= 2
    assert resumed["findings"][0]["path"] == ran.json["findings"][0]["path"]
    assert resumed["findings"][0]["hits"] > 100


def test_seed_and_cases_fix_the_cases_at_any_job_count_and_across_resume(monkeypatch):
    """On the models, with rounds and shards so short that steering and mutation take part."""
    whole = ShardPlan.cases
    monkeypatch.setattr(schedule, "_ROUND_STARTS", (0, 2, 4, 6, 8, 12))
    monkeypatch.setattr(ShardPlan, "cases", lambda *args: islice(whole(*args), 4))

    def run(out, *words):
        common = ("--ops", "gather_elements", "--max-elements", 64, "--target", "simt")
        common += ("--engine", "random")
        ran = cli("fuzz", *common, "--out", out, "--json", *words)
        assert ran.status == 0, ran.err
        return hashes(out)

    one = run("one", "--seed", 5, "--cases", 44)
    assert len(one) > 36 and folder.load("one").state.exemplars
    assert run("three", "--seed", 5, "--cases", 44, "--jobs", 3) == one
    assert run("parts", "--seed", 5, "--cases", 15) < one
    assert run("parts", "--resume", "--cases", 44, "--jobs", 2) == one
    assert not run("other", "--seed", 6, "--cases", 10) & one


def test_time_bounds_the_search_and_resume_adds_to_it(monkeypatch):
    monkeypatch.setattr(coordinator, "_SAVING_SHARE", inf)  # it saves while a shard is out
    monkeypatch.setattr(executors.Pool, "slice_s", 0.02)
    first = fuzz("right", "--time", "0.2s").json
    assert first["ended_by"] == "time" and first["seconds"] >= 0.2 and first["findings"] == []
    assert 0 < first["distinct"] == len(hashes("out")) <= first["cases"]
    assert fuzz("right", "--resume").json["cases"] == first["cases"]


def test_a_campaign_with_a_relative_target_resumes_from_another_directory(monkeypatch):
    assert fuzz("right", "--cases", 5).status == 0
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    ran = cli("fuzz", "--resume", "--out", "../out", "--cases", 9, "--json")
    assert (ran.status, ran.json["cases"]) == (0, 9)


def test_declines_are_counted_by_reason_and_warned_of():
    words = fuzz_words("halves_only", "--cases", 100)
    ran = cli(*[word for word in words if word != "--json"])
    assert ran.status == 0 and "float16 only" in ran.out and "100 cases" in ran.out
    assert "narrow the domain" in ran.err
    assert "dtype:int8" in folder.load("out").coverage.holes


def test_a_target_that_compares_nothing_is_undecided():
    ran = fuzz("declines", "--cases", 20)
    assert (ran.status, ran.json["cases"]) == (3, 0) and "compared no case" in ran.err


@pytest.mark.parametrize(("function", "kind"), [("segfaults", "crash"), ("hangs", "hang")])
def test_the_search_goes_on_after_a_crash_or_a_hang(function, kind):
    words = ("--timeout", 0.3, "--dtypes", "bool,int8,float32", "--cases", 16)
    ran = fuzz(function, *words)
    assert {one["kind"] for one in ran.json["findings"]} == {kind}
    assert ran.json["cases"] == ran.json["drawn"] == 16


@pytest.mark.parametrize("function", ["sometimes_wrong", "wrong_now_and_then"])
def test_a_failure_that_comes_and_goes_is_new_and_says_so(function):
    assert fuzz(function, "--cases", 400, "--stop-after", 1).status == 1
    finding = folder.load("out").findings[0]
    assert finding.status == "new" and "reruns" in finding.found.flaky


def test_a_failure_that_never_recurs_is_flaky_and_only_warns():
    ran = fuzz("wrong_once", "--cases", 50)
    assert [one["status"] for one in ran.json["findings"]] == ["flaky"]
    assert ran.status == 0 and "did not recur" in ran.err
    assert fuzz("wrong_once", "--resume", "--fail-flaky").status == 1


def test_from_varies_the_given_cases():
    case = single("take", tensor([[1, 2, 3], [4, 5, 6]]), index([0, 2]), axis=1)
    write_case(case, "table/row.json")
    ran = fuzz("right", "--from", "table", "--cases", 90)
    assert ran.status == 0 and ran.json["distinct"] > 45
    features = folder.load("out").coverage.features
    assert features["rank"]["2"] > 45 and sum(map(bool, features["layout"].values())) > 2


def test_a_fault_of_our_own_skips_the_case_and_leaves_the_run_undecided(monkeypatch):
    judged = shard.verdicts

    def broken(cases, *rest):
        if any(case.types["y"].dtype == "bool" for case in cases):
            raise KeyError("planted")
        return judged(cases, *rest)

    monkeypatch.setattr(shard, "verdicts", broken)
    ran = fuzz("right", "--cases", 200)
    assert (ran.status, ran.json["cases"]) == (3, 200) and "internal error: KeyError" in ran.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--time", "soon"], "not a duration"),
        (["--target", "kernels.py:rigth"], "right"),
        (["--target", "torch", "--fault", "F1"], "built-in models"),
        (["--corpus", "nowhere"], "nowhere"),
        (["--corpus", "."], "is inside"),
        (["--timeout", "nan"], "--timeout"),
        (["--op", "paged_gather", "--ranks", "5"], "ranks"),
        (["--resume"], "holds no campaign"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_campaign(words, said):
    ran = cli("fuzz", "--out", "out", *words)
    assert ran.status == 2 and said in ran.err and len(ran.err.splitlines()) == 1
    assert not Path("out/campaign.json").exists()


def test_a_folder_keeps_its_campaign():
    assert (
        cli("fuzz", "--out", "out", "--cases", 1, "--seed", 1, "--op", "gather_elements").status
        == 0
    )
    state = json.loads(Path("out/campaign.json").read_text())

    def refusal(*words):
        ran = cli("fuzz", "--out", "out", *words)
        assert ran.status == 2
        return ran.err

    assert "add --resume" in refusal("--cases", 5)
    assert "another seed" in refusal("--resume", "--seed", 2)
    assert "another domain" in refusal("--resume", "--dtypes", "int8")
    Path("out/campaign.json").write_text(json.dumps(state | {"format": 2}))
    assert "folder format 2" in refusal("--resume")
    Path("out/campaign.json").write_text(json.dumps(state)[:99])
    assert "damaged" in refusal("--resume")
