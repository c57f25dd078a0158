import pytest

from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify import config
from strideproof.verify.cli.domain import Narrowing
from strideproof.verify.compare import Tolerance
from support.cli import cli

SETTINGS = 'dtypes = ["float16"]\ncontiguous = true\nnegative-indices = false\nrtol = 1e-3\n'
NARROW = Domain(dtypes=["float16"], layouts=["contiguous"], negative_indices=False)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("strideproof.toml", ""),
        ("strideproof.toml", "[tool.strideproof]\n"),
        ("pyproject.toml", "[project]\n[tool.strideproof]\n"),
    ],
)
def test_either_file_is_read(project, name, header, encoding):
    (project / name).write_text(header + SETTINGS, encoding, newline="\r\n")
    assert config.load() == config.Config(NARROW, Tolerance(rtol=1e-3), path=project / name)


def test_a_project_without_settings_gets_everything(project):
    (project / "pyproject.toml").write_text('[project]\ndependencies = ["strideproof"]')
    assert config.load() == config.Config(EVERYTHING)


def test_the_search_goes_up_to_the_root_and_no_further(project, monkeypatch):
    (project / "strideproof.toml").write_text('targets = ["kernel.py:f", "torch"]\nop = "take"')
    (project / "tests").mkdir()
    monkeypatch.chdir(project / "tests")
    assert config.load().targets == ("../kernel.py:f", "torch")
    assert config.load().domain == Domain(ops=["take"], graphs=False)
    (project / "tests" / "pyproject.toml").touch()
    assert config.load().path is None


def test_flags_override_the_file_key_by_key(project):
    (project / "strideproof.toml").write_text(SETTINGS)
    loaded = Narrowing(None, {"layouts": ["gapped"], "negative_indices": True}).load()
    assert loaded.domain == Domain(dtypes=["float16"], layouts=["gapped"])
    assert loaded.tolerance.rtol == 1e-3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dtype = []", "dtype: unknown key; did you mean 'dtypes'"),
        ("[domain]\nranks = [1]", "domain: unknown key; put its keys at the top level"),
        ('ranks = "1-3"', "ranks: has '1-3'; use an integer"),
        ("dtypes = [[1]]", "dtypes: .1. is unknown"),
        ("rtol = nan", "rtol: is nan"),
        ("targets = [1]", "targets: must be a list of text"),
        ('op = "gater"', "op: unknown op"),
        ('contiguous = true\nlayouts = ["gapped"]', "contiguous: rules out"),
        ("ranks = [", "correct the TOML"),
    ],
)
def test_a_bad_file_is_named_with_its_key(project, text, message):
    (project / "strideproof.toml").write_text(text)
    with pytest.raises(InputError, match=f"strideproof.toml: .*{message}"):
        config.load()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dtypes", "float32,flot16"], "--dtypes: 'flot16' is unknown; did you mean 'float16'?"),
        (["--ranks", "3-1"], "--ranks: cannot read '3-1'"),
        (["--config", "absent.toml"], "absent.toml: No such file"),
        (["--op", "paged_gather", "--ranks", "1"], "ranks: has none from 2 to 2"),
    ],
)
def test_a_bad_flag_is_one_line_and_exit_2(flags, message):
    ran = cli("fuzz", "--cases", 1, *flags)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert message in ran.err


def test_a_campaign_and_its_repro_stay_inside_the_domain(project):
    (project / "kernel.py").write_text(
        "import numpy as np\n"
        "def take(x, index, axis):\n"
        "    if x.dtype != np.float16 or x.ndim != 3 or (index < 0).any():\n"
        "        raise TypeError('outside the domain')\n"
        "    return np.take(x, np.minimum(index, 4).astype(int), axis)\n"
    )
    (project / "strideproof.toml").write_text(
        f'{SETTINGS}targets = ["kernel.py:take"]\nop = "take"'
    )
    ran = cli("fuzz", "--ranks", 3, "--cases", 60, "--seed", 0, "--out", "run", "--json")
    (finding,) = ran.json["findings"]
    assert finding["kind"] == "mismatch"
    repro = read_case(finding["path"])
    assert NARROW.admits(repro) and len(repro.inputs["x"].shape) == 3
