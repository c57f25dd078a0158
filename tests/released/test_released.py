"""Programs, corpora and campaign folders of commit 96deb3e still work.

`project/` is a user's folder of that time, and `recorded/` is what that commit said and offered.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from released import interface

from strideproof import read_case, write_case
from strideproof.verify.campaign.folder import load
from support.cli import cli
from support.extras import need_program

HERE = Path(__file__).parent
TAKE = ("--target", "kernel.py:take", "--op", "take")
FOLDERS = ("finished", "interrupted", "killed")


def recorded(name):
    return json.loads((HERE / "recorded" / f"{name}.json").read_text())


def names(folder):
    return {path.name for path in Path(folder).glob("*.json")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "project", tmp_path / "project"))


def breaks(old, new):
    """How a call that fits the old parameters may fail on the new ones, or mean another thing."""
    now = {name: (at, kind, default) for at, (name, kind, *default) in enumerate(new)}
    for at, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR_"):
            yield from [f"*{name} is gone"] * (kind not in [row[1] for row in new])
        elif name not in now:
            yield f"{name} is gone"
        elif now[name][1] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is passed in another way"
        elif kind != "KEYWORD_ONLY" and now[name][0] != at:
            yield f"{name} has moved"
        elif default and now[name][2] != default and not (default == ["..."] and now[name][2]):
            yield f"{name} has another default"
    for name, (_, kind, default) in now.items():
        if not default and not kind.startswith("VAR_") and name not in [row[0] for row in old]:
            yield f"{name} is new and required"


@pytest.mark.parametrize(
    "changed",
    [
        lambda a: 0,
        lambda b, a=1: 0,
        lambda a, b: 0,
        lambda a, b=2: 0,
        lambda a, *, b=1: 0,
        lambda a, c=0, b=1: 0,
        lambda a, b=1, *, c: 0,
    ],
)
def test_a_broken_signature_is_noticed(changed):
    old = interface.parameters(lambda a, b=1: 0)
    assert list(breaks(old, interface.parameters(changed)))
    assert not list(breaks(old, interface.parameters(lambda a=0, b=1, c=2, *, d=3: 0)))


def test_exported_names_take_the_same_calls():
    assert set(recorded("names")) <= set(interface.exported())
    problems = []
    for name, parts in recorded("names").items():
        now = interface.describe(name)
        for part, old in parts.items():
            if part not in now or (old is not None and now[part] is None):
                problems.append(f"{part} is gone")
            elif old is not None:
                problems += [f"{part}: {problem}" for problem in breaks(old, now[part])]
    assert problems == []


def test_commands_keep_their_flags():
    now = interface.flags(lambda command: cli(*command.split(), "--help").out)
    assert set((HERE / "recorded" / "flags.txt").read_text().splitlines()) - set(now) == set()


@pytest.mark.parametrize("command", recorded("commands"))
def test_a_command_keeps_its_status_and_json_keys(project, command):
    then = recorded("commands")[command]
    ran = cli(*command.split(), "--json")
    assert ran.status == then["status"], ran.out + ran.err
    assert set(then["keys"]) - interface.keys(ran.json) == set()


def test_case_files_keep_their_digests_also_when_written_again(project):
    for path, digest in recorded("digests").items():
        case = read_case(path)
        write_case(case, "again.json")
        assert case.digest().hex() == read_case("again.json").digest().hex() == digest, path
        assert read_case("again.json").finding == case.finding, path


def test_known_marks_still_cover_their_bugs_and_no_other(project):
    small = ("--cases", 60, "--max-elements", 2000, "--seed", 2, "--corpus", "corpus", "--json")
    ran = cli("fuzz", *TAKE, "--target", "kernel.py:take_flat", *small, "--out", "known")
    assert ran.status == 0, ran.out + ran.err
    assert [finding["status"] for finding in ran.json["findings"]] == ["known", "known"]
    Path("kernel.py").write_text(Path("kernel.py").read_text() + "\ntake = take_bytes\n")
    assert cli("fuzz", *TAKE, *small, "--dtypes", "int64", "--out", "other").status == 1


def test_a_corpus_knows_its_own_cases(project):
    before = names("corpus")
    assert cli("corpus", "add", "corpus", "cases/positive.json").status == 0
    (copy,) = Path("finished/findings").glob("kernel-take-*")
    assert cli("corpus", "add", "corpus", copy).status == 0
    assert cli("corpus", "prune", "corpus").status == 0
    assert names("corpus") == before
    assert cli("corpus", "add", "fresh", *Path("corpus").iterdir()).status == 0
    assert names("fresh") == before


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_campaign_folder_is_reported_resumed_and_added_to_a_corpus(project, folder):
    stored = json.loads(Path(folder, "campaign.json").read_text())
    findings = names(f"{folder}/findings")
    assert {one.path.name for one in load(folder).findings} == findings

    assert cli("report", folder).status == 0
    page = Path(folder, "report.html").read_text()
    assert [name for name in findings if name not in page] == []

    assert cli("corpus", "add", "fresh", folder).status == 0
    new = [one.case.digest() for one in load(folder).findings if one.status == "new"]
    assert new and [read_case(path).digest() for path in Path("fresh").iterdir()] == new

    total = stored["tally"]["cases"] + 20
    ran = cli("fuzz", "--resume", "--out", folder, "--cases", total, "--json")
    assert (ran.status, ran.json["cases"]) == (1, total), ran.out + ran.err
    assert stored["distinct"] < ran.json["distinct"] <= stored["distinct"] + 20
    assert ran.json["seconds"] >= round(stored["seconds"], 1) - 0.1
    assert {Path(one["path"]).name for one in ran.json["findings"]} >= findings
    assert names(f"{folder}/findings") >= findings


def run_pytest(*words):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_a_users_tests_and_the_plugin_pass(project):
    assert "14 passed" in run_pytest("--ignore", "test_native.py")


def test_a_users_native_kernel_passes(project):
    need_program("g++")
    assert "3 passed" in run_pytest("test_native.py")


def test_the_plugin_takes_a_known_failure_as_expected(project):
    words = ("--strideproof-target", "kernel.py:take", "--strideproof-corpus", "corpus")
    assert "1 xfailed" in run_pytest(*words, "--strideproof-shards", "0", "corpus")
