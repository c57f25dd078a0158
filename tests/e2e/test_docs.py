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
from support.extras import need, need_program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    text = "".join(blocks(page, "console")).replace("\\\n", " ")
    return [line[2:] for line in text.splitlines() if line.startswith("$ ")]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_the_commands_of_a_page_run(page, tmp_path):
    if any(re.search(r"c\+\+|\binit\b|native|ascend:", command) for command in commands(page)):
        need_program("g++")
    if any("strideproof capture" in command for command in commands(page)):
        need("torch")
    for folder in ("corpus", "examples", "benchmarks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    saved = re.findall(r"^```\w+ (\w+\.\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for name, text in saved:  # a block that is headed by a file's name
        (tmp_path / name).write_text(text)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in commands(page):
        ran = subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert ran.returncode in (0, 1), f"{command}\n{ran.stdout}{ran.stderr}"
        assert "Traceback" not in ran.stderr, f"{command}\n{ran.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_shown_cases_are_valid(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for text in blocks(page, "json"):
        if '"nodes"' in text and '"format"' in text:
            assert loads(text).outputs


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
