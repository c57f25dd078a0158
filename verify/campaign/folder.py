"""A campaign's folder. `load` reads one at any moment, also while its campaign runs.

campaign.json   settings, counters and progress (`state.State`)
findings/       one case file per finding; a name never changes
fixed/          known failures of the corpus that now pass
pending/        failing cases that may or may not be a finding already made
parents/        copies of the cases that mutation starts from
exemplars/      the first case to reach each part of a kernel
distinct.bin    the sample of case hashes behind `distinct`
"""

import errno
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import read_bytes, read_text, write_atomic
from strideproof.verify.campaign.plan.coverage import Coverage
from strideproof.verify.campaign.state import FORMAT, State, now
from strideproof.verify.findings import corpus
from strideproof.verify.findings.saved import STATUSES, SavedFinding

STATE = "campaign.json"
HASHES = "distinct.bin"
FINDINGS, FIXED, PENDING, PARENTS, EXEMPLARS = (
    "findings",
    "fixed",
    "pending",
    "parents",
    "exemplars",
)


@dataclass(frozen=True, slots=True)
class Campaign:
    """A folder's content. `findings` has the most urgent first, and the fixed ones last.

    `pending` counts failing cases that are saved but not yet told apart from the findings.
    """

    folder: Path
    state: State
    findings: tuple[SavedFinding, ...]
    pending: int

    @property
    def coverage(self) -> Coverage:
        return Coverage.of(self.state.progress.reached(), self.state.universe)

    def hits(self, finding: SavedFinding) -> int:
        """How many failing cases were put down to this finding, its own included."""
        return self.state.tally.hits.get(finding.name, 0) + (finding.status != "fixed")

    def command(self, finding: SavedFinding) -> str:
        return finding.check_command(self.state.settings)


def load(folder: str | Path) -> Campaign:
    root = Path(folder)
    state = read_state(root)
    findings = [*read_findings(root / FINDINGS), *read_findings(root / FIXED)]
    findings.sort(key=lambda one: (STATUSES.index(one.status), one.found.seconds, one.name))
    return Campaign(root, state, tuple(findings), len(case_files(root / PENDING)))


def case_files(folder: Path) -> list[Path]:
    return corpus.paths(folder) if folder.is_dir() else []


def read_findings(folder: Path) -> list[SavedFinding]:
    return [SavedFinding.read(path) for path in case_files(folder)]


class _Version(msgspec.Struct):
    format: int


def read_state(root: Path) -> State:
    path = root / STATE
    if not path.is_file():
        raise InputError(f"{root}: holds no campaign; give the folder that `fuzz --out` wrote")
    text = read_text(path)
    try:
        document = json.loads(text)  # msgspec's own JSON refuses a path that is not valid Unicode
        version = msgspec.convert(document, _Version).format
        if version == FORMAT:
            return msgspec.convert(document, State, str_keys=True)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged ({error}); start again with another --out") from None
    raise InputError(
        f"{path}: has folder format {version}, and this strideproof reads format {FORMAT}; "
        "use the version that wrote it"
    )


def write_state(root: Path, state: State, new_hashes: bytes = b"") -> None:
    """The hashes go first, and count only once the state that names their length is in place."""
    if new_hashes:
        path = root / HASHES
        try:
            with open(path, "ab") as file:
                file.truncate(state.hashes_bytes)
                file.write(new_hashes)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        state.hashes_bytes += len(new_hashes)
    state.updated = now()
    write_atomic(root / STATE, json.dumps(msgspec.to_builtins(state), separators=(",", ":")))


def read_hashes(root: Path, state: State) -> bytes:
    """A power cut may take the end of the file. That lowers `distinct`, and harms nothing else."""
    raw = read_bytes(root / HASHES)[: state.hashes_bytes] if (root / HASHES).exists() else b""
    state.hashes_bytes = len(raw) - len(raw) % 8
    return raw[: state.hashes_bytes]


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """One campaign at a time. The lock ends with its process, and workers do not inherit it."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root}: is a file; give a folder to --out")
    root.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(root / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            raise InputError(
                f"{root}: a campaign is running here; wait for it, or use another --out"
            ) from None
        yield
    finally:
        os.close(descriptor)
