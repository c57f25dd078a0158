"""The manual is run: its commands work, its links lead somewhere, its generated pages are fresh."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from strideproof.models.ir.casefile import loads
from strideproof.models.ir.json_schema import json_schema
from strideproof.verify.findings import corpus
from strideproof.verify.replay import shipped_corpus
from support.cli import cli
from support.extras import need, need_program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST_PAGES = ("ascend.md", "triton.md", "proving.md", "failing-script.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """Each with the exit status that its comment gives, or else 0."""
    text = "".join(blocks(page, "console")).replace("\\\n", " ")
    found = re.findall(r"^\$ (.*?)(?: +# exits (\d))?$", text, re.MULTILINE)
    return [(command, int(status or 0)) for command, status in found]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_the_commands_of_a_page_exit_as_it_says(page, tmp_path):
    text = "\n".join(command for command, _ in commands(page))
    if re.search(r"c\+\+|\binit\b(?! --examples)|native|ascend:", text):
        need_program("g++")
    if re.search(r"prove .*\.cpp", text):
        need_program("clang++")
    if "strideproof capture" in text:
        need("torch")
    if "triton:" in text:
        need("triton")
    if page.name not in FIRST_PAGES:  # those must work with nothing but an installed package
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if "corpus/" in text:
        shutil.copytree(ROOT / "corpus", tmp_path / "corpus")
    saved = re.findall(r"^```\w+ (\w+\.\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for name, source in saved:  # a block that is headed by a file's name
        (tmp_path / name).write_text(source)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command, status in commands(page):
        ran = subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert ran.returncode == status, f"{command}\n{ran.stdout}{ran.stderr}"
        assert "Traceback" not in ran.stderr, f"{command}\n{ran.stderr}"


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    path = page.parent / file if file else page
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_shown_cases_are_valid(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []
    for text in blocks(page, "json"):
        if '"nodes"' in text and '"format"' in text:
            assert loads(text).outputs


def test_init_writes_the_examples_and_keeps_a_changed_one(tmp_path):
    written = cli("init", tmp_path, "--examples", "--json").json["files"]
    assert str(tmp_path / "examples" / "tables" / "ttk.csv") in written
    assert cli("init", tmp_path, "--examples").status == 0
    changed = tmp_path / "examples" / "kernel.py"
    changed.write_text("mine")
    assert (cli("init", tmp_path, "--examples").status, changed.read_text()) == (2, "mine")


def content(path, text):
    """Releases of msgspec list a schema's alternatives in different orders."""

    def in_order(part):
        return {k: sorted(v, key=repr) if k == "anyOf" else v for k, v in part.items()}

    return json.loads(text, object_hook=in_order) if path.suffix == ".json" else text


def test_generated_pages_are_fresh():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        kept = content(path, path.read_text(encoding="utf-8"))
        assert kept == content(path, text), f"run `make docs` to refresh {path.name}"


def test_the_schema_takes_the_corpus_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json_schema())
    for path in corpus.paths(shipped_corpus()):
        document = json.loads(path.read_text())
        validator.validate(document)
    document["nodes"][0]["axsi"] = 0
    assert not validator.is_valid(document)
