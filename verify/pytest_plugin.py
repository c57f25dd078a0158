"""A pytest plugin: a corpus as tests, and shards as tests. It loads nothing until it is used."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from strideproof.models.ir.text import escaped

if TYPE_CHECKING:
    from strideproof.verify.campaign.pytest_tasks import PytestTasks

_OPTIONS = {
    "corpus": "a folder of case files: one test per case and target",
    "target": "as for `strideproof fuzz --target`; repeatable",
    "fault": "a fault switch of the built-in models; repeatable",
    "op": "the op that a Python target serves",
    "shards": "how many shards of a search to run as tests",
    "seed": "the seed of those shards (default 0)",
}
_REPEATABLE = ("target", "fault")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("strideproof")
    for name, text in _OPTIONS.items():
        many = name in _REPEATABLE
        group.addoption(f"--strideproof-{name}", action="append" if many else "store", help=text)
        kind: Literal["linelist", "string"] = "linelist" if many else "string"
        parser.addini(f"strideproof_{name}", text, type=kind)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "strideproof: a corpus case or a shard")
    given = {n: config.getoption(f"strideproof_{n}") for n in _OPTIONS}
    chosen = {n: given[n] or config.getini(f"strideproof_{n}") for n in _OPTIONS}
    if chosen["corpus"] or chosen["shards"]:
        config.pluginmanager.register(_Plugin(config, chosen, given), "strideproof-tests")


class _Plugin:
    def __init__(self, config: pytest.Config, chosen: dict[str, Any], given: dict[str, Any]):
        self._chosen = chosen
        self._corpus: Path | None = None
        if chosen["corpus"]:
            base = config.invocation_params.dir if given["corpus"] else config.rootpath
            self._corpus = (base / chosen["corpus"]).resolve()
            if not self._corpus.is_dir():
                raise pytest.UsageError(f"strideproof corpus {self._corpus}: no such folder")
        # A run of one test file does not pick up what the configuration file adds.
        whole = config.args_source != pytest.Config.ArgsSource.ARGS
        self._shards = _number(chosen, "shards") if whole or given["shards"] else 0
        if self._corpus and (whole or given["corpus"]):
            config.args.append(str(self._corpus))

    @cached_property
    def suite(self) -> "PytestTasks":
        from strideproof.models.ir.errors import InputError
        from strideproof.verify.campaign.pytest_tasks import PytestTasks

        chosen = self._chosen
        given = {
            "targets": chosen["target"],
            "faults": chosen["fault"],
            "op": chosen["op"] or None,
            "seed": _number(chosen, "seed"),
            "corpus": self._corpus and str(self._corpus),
        }
        try:
            return PytestTasks(given)
        except InputError as error:
            raise pytest.UsageError(f"strideproof: {error}") from None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        ours = self._corpus and file_path.resolve().is_relative_to(self._corpus)
        if not ours or file_path.suffix.lower() != ".json" or file_path.name.startswith("."):
            return None
        return _CaseFile.from_parent(parent, path=file_path, suite=self.suite)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[Any]) -> None:
        for shard in range(self._shards):
            name = f"shard[{shard}]"
            item = _Shard.from_parent(
                session, name=name, nodeid=f"strideproof::{name}", suite=self.suite, shard=shard
            )
            session.ihook.pytest_itemcollected(item=item)
            items.append(item)

    def pytest_unconfigure(self) -> None:
        if "suite" in vars(self):
            self.suite.close()


def _number(chosen: dict[str, Any], name: str) -> int:
    try:
        return int(chosen[name] or 0)
    except ValueError:
        raise pytest.UsageError(f"strideproof {name}: {chosen[name]!r} is no integer") from None


class _CaseFile(pytest.File):
    def __init__(self, *, suite: "PytestTasks", **rest: Any) -> None:
        super().__init__(**rest)
        self._suite = suite

    def collect(self) -> Iterator[pytest.Item]:
        for target in self._suite.settings.names:
            nodeid = escaped(f"{self.nodeid}::{target}")  # JUnit and xdist need valid Unicode
            yield _Case.from_parent(self, name=target, nodeid=nodeid, suite=self._suite)


class _Item(pytest.Item):
    def __init__(self, *, suite: "PytestTasks", **rest: Any) -> None:
        super().__init__(**rest)
        self.suite = suite
        self.add_marker("strideproof")
        self.keywords = {escaped(name): value for name, value in self.keywords.items()}

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from strideproof.models.ir.errors import InputError

        if isinstance(excinfo.value, AssertionError | InputError):
            return escaped(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return Path(escaped(str(self.path))), 0, self.nodeid


class _Case(_Item):
    def runtest(self) -> None:
        outcome, reason = self.suite.replay(self.path, self.name)
        if outcome == "declined":
            pytest.skip(reason)
        if outcome == "undecided":
            raise AssertionError(f"undecided on {self.name}: {reason}")
        if outcome == "known":
            pytest.xfail(escaped(reason))
        if outcome == "flaky":
            pytest.xfail(f"flaky, as no rerun failed: {reason}")
        if outcome == "fixed":  # reported as an unexpected pass
            self.add_marker(pytest.mark.xfail(reason=escaped(f"fixed: {reason}"), strict=False))


class _Shard(_Item):
    def __init__(self, *, shard: int, **rest: Any) -> None:
        super().__init__(**rest)
        self._shard = shard

    def runtest(self) -> None:
        if not self.suite.search(self._shard):
            pytest.skip("every case was declined")
