"""The files that a campaign's targets need on another machine."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign.work.open_targets import CampaignJob, OpenTargets
from strideproof.verify.targets.abilities import EXEC_PREFIX, abilities, split_prefix
from strideproof.verify.targets.conditions import threads
from strideproof.verify.targets.folder_options import PREFIX
from strideproof.verify.targets.protocol import TargetSpec

MOST_BYTES = 64 << 20
_SOURCES = (".py", ".c", ".cc", ".cpp", ".cu", ".cce", ".asc", ".h", ".hpp", ".inc", ".so")
_OF_AN_OPERATOR = (*_SOURCES, ".txt", ".cmake")
_OWN_FILES = ("includes", "prelude", "host_prelude")
_MOST_DEPTH = 2


@dataclass(frozen=True, slots=True)
class Bundle:
    """`files` maps absolute paths to content and mode. A worker mirrors them under a new root."""

    job: CampaignJob
    cwd: str
    files: dict[str, tuple[bytes, int]]

    @classmethod
    def of(cls, job: CampaignJob, uploads: Iterable[Path] = ()) -> "Bundle":
        paths = [path for spec in job.specs for path in _of_folder(spec) or _needed(spec.text)]
        paths += [path for file in job.settings.op_files for path in _needed(f"{file}:")]
        for upload in uploads:
            if not upload.exists():
                raise InputError(f"--upload {upload}: no such file or folder; check the path")
            paths += _visible(upload) if upload.is_dir() else [upload]
        if sum(path.stat().st_size for path in set(paths)) > MOST_BYTES:
            raise InputError(
                f"the targets' files are over {MOST_BYTES >> 20} MiB; give each target a folder of "
                "its own, or install it on the workers and name it as MODULE:FUNC"
            )
        files = {os.path.abspath(p): (p.read_bytes(), p.stat().st_mode & 0o777) for p in paths}
        # Dask holds its workers to one thread, and findings record the coordinator's count.
        specs = tuple(replace(spec, threads=threads(spec)) for spec in job.specs)
        return cls(replace(job, specs=specs), os.getcwd(), files)

    @contextmanager
    def unpacked(self) -> Iterator[OpenTargets]:
        """Changes the process's working folder, so that relative paths mean what they did."""
        with tempfile.TemporaryDirectory(prefix="strideproof-") as root:
            for name, (content, mode) in self.files.items():
                path = Path(root + name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(mode)
            os.makedirs(root + self.cwd, exist_ok=True)
            os.chdir(root + self.cwd)
            sys.path.insert(0, root + self.cwd)
            specs = tuple(self._moved(spec, root) for spec in self.job.specs)
            with closing(OpenTargets(CampaignJob(self.job.settings, specs))) as targets:
                yield targets

    def _moved(self, spec: TargetSpec, root: str) -> TargetSpec:
        def prefix(file: str) -> str:
            return root if os.path.isabs(file) and os.path.abspath(file) in self.files else ""

        kind, source = split_prefix(spec.text)
        text = kind + prefix(source.rpartition(":")[0]) + source
        if abilities(spec.text).is_folder:
            text = PREFIX + root + os.path.join(self.cwd, spec.text.removeprefix(PREFIX))
            own = {
                key: tuple(root + one for one in getattr(spec.ascend, key)) for key in _OWN_FILES
            }
            spec = replace(spec, ascend=replace(spec.ascend, **own))  # type: ignore[arg-type]
        return replace(spec, text=text, op_files=tuple(prefix(one) + one for one in spec.op_files))


def _of_folder(spec: TargetSpec) -> list[Path]:
    """An operator's own files, and those that it includes from elsewhere."""
    if not abilities(spec.text).is_folder:
        return []
    from strideproof.verify.native.folder.layout import read_folder

    folder = read_folder(spec.text.removeprefix(PREFIX), spec.chip)
    homes = [folder.path, *folder.siblings, *map(Path, spec.ascend.includes)]
    near = [path for home in homes for path in _visible(home) if path.suffix in _OF_AN_OPERATOR]
    included = (
        *folder.host_files,
        *folder.kernel_files,
        *map(Path, (*spec.ascend.prelude, *spec.ascend.host_prelude)),
    )
    return [*near, *(path.resolve() for path in included)]


def _needed(target: str) -> list[Path]:
    """A command's own relative files; or a function's file, with the sources near it."""
    if target.startswith(EXEC_PREFIX):
        try:
            words = shlex.split(target.removeprefix(EXEC_PREFIX))
        except ValueError:  # opening the target says what is wrong
            return []
        return [Path(word) for word in words if not os.path.isabs(word) and os.path.isfile(word)]
    where = split_prefix(target)[1].rpartition(":")[0]
    top = where.partition(".")[0]
    if where.endswith(".py") and os.path.isfile(where):
        home = Path(where).parent
    elif top and os.path.isdir(top):
        home = Path(top)
    elif top and os.path.isfile(f"{top}.py"):
        home = Path()
    else:
        return []
    return [path for path in _visible(home, _MOST_DEPTH) if path.suffix in _SOURCES]


def _visible(folder: Path, depth: int = 64) -> Iterator[Path]:
    """The files under a folder, but none that is hidden, unreadable or in a virtual environment."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__" or not os.access(path, os.R_OK):
            continue
        if path.is_file():
            yield path
        elif depth and path.is_dir() and not (path.is_symlink() or (path / "pyvenv.cfg").exists()):
            yield from _visible(path, depth - 1)
