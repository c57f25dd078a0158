"""A campaign's folder. `load` reads one at any moment, also while its campaign runs.

campaign.json   settings, counters and progress (`state.CampaignState`)
findings/       one case file per finding; a name never changes
fixed/          known failures of the corpus that now pass
pending/        failing cases that may or may not be a finding already made
unfinished/     cases that a target was stuck on, and that are no finding
parents/        copies of the cases that mutation starts from
exemplars/      the first case to reach each part of a kernel; long tensors in .bin files
learned/        copies of those that earlier campaigns left with the corpus
ops.py          the ops that were worked out for an operator folder, if any
distinct.bin    the sample of case hashes behind `distinct`
"""

import errno
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from strideproof.models.ir import binary
from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.text import escaped, shell_command
from strideproof.models.ir.textfile import read_bytes, read_text, write_atomic
from strideproof.verify.campaign.counts.code import CodeCoverage
from strideproof.verify.campaign.plan.coverage import Coverage
from strideproof.verify.campaign.state import FORMAT, CampaignState, now
from strideproof.verify.findings import corpus
from strideproof.verify.findings.saved import FINDINGS as FINDINGS
from strideproof.verify.findings.saved import FIXED, PENDING, STATUSES, SavedFinding, for_corpus
from strideproof.verify.user_code import load_ops

STATE = "campaign.json"
OPS_FILE = "ops.py"
HASHES = "distinct.bin"
PARENTS, EXEMPLARS, LEARNED = "parents", "exemplars", "learned"
CASE_FOLDERS = (FINDINGS, FIXED, PENDING, PARENTS, EXEMPLARS, LEARNED)
_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class Campaign:
    """A folder's content. `findings` has the most urgent first, and the fixed ones last.

    `pending` counts failing cases that are saved but not yet told apart from the findings.
    `damage` says what the folder should hold and does not.
    """

    folder: Path
    state: CampaignState
    findings: tuple[SavedFinding, ...]
    pending: int
    damage: tuple[str, ...] = ()

    @property
    def coverage(self) -> Coverage:
        return Coverage.of(self.state.progress.reached(), self.state.universe)

    @property
    def code(self) -> CodeCoverage | None:
        """For a campaign on an operator folder."""
        state = self.state
        is_folder = bool(state.settings.ascend.bindings)
        return CodeCoverage.of(state.progress.reached(), state.reachable) if is_folder else None

    def hits(self, finding: SavedFinding) -> int:
        """How many failing cases were put down to this finding, its own included."""
        return self.state.tally.hits.get(finding.name, 0) + (finding.status != "fixed")

    def command(self, finding: SavedFinding) -> str:
        """The command that shows this failure."""
        settings, name = self.state.settings, finding.signature.target
        target = next((text for text in settings.targets if escaped(text) == name), name)
        flags = replace(settings, faults=finding.record.faults).judging_flags()
        return shell_command(
            ["strideproof", "check", str(finding.path), "--target", target, *flags]
        )

    @property
    def damage_report(self) -> str:
        more = len(self.damage) - _MOST_NAMED
        listed = "; ".join(self.damage[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
        return (
            f"{self.folder}: the campaign's folder is damaged: {listed}. Restore the files, "
            f"or run it again with another --out: {self.state.command}"
        )


def load(folder: str | Path) -> Campaign:
    root = Path(folder)
    state = read_state(root)
    held, damage = read_findings(root)
    if lacking := list(_lacking(root, state, held)):
        # A running campaign deletes a pending case after it has saved a state without it.
        later = set(_lacking(root, read_state(root), held))
        damage += [one for one in lacking if one in later]
    waiting = [one for one in held if root / PENDING in one.path.parents]
    findings = [one for one in held if root / PENDING not in one.path.parents]
    findings.sort(key=lambda one: (STATUSES.index(one.status), one.found.seconds, one.name))
    return Campaign(root, state, tuple(findings), len(waiting), tuple(damage))


def load_whole(folder: str | Path) -> Campaign:
    """For work that would pass over what is missing."""
    campaign = load(folder)
    if campaign.damage:
        raise InputError(campaign.damage_report)
    return campaign


def repros(source: Path) -> list[Case]:
    """For a corpus: the cases of a file or a folder; of a campaign, the findings of its search."""
    if holds_campaign(source):
        return [for_corpus(one.case) for one in load_whole(source).findings if not one.found.corpus]
    return [for_corpus(case) for _, case in corpus.cases(source, runnable=False)]


def holds_campaign(root: Path) -> bool:
    """Also if its state is lost."""
    return (root / STATE).exists() or (root / HASHES).exists()


def case_files(folder: Path) -> list[Path]:
    return corpus.paths(folder) if folder.is_dir() else []


def read_findings(root: Path) -> tuple[list[SavedFinding], list[str]]:
    """The findings, pending and fixed ones too, and what is wrong with the unreadable ones."""
    held, damage = [], []
    for path in (path for name in (PENDING, FINDINGS, FIXED) for path in case_files(root / name)):
        try:
            held.append(SavedFinding.read(path))
        except InputError as error:
            if path.exists():
                damage.append(str(error))
    return held, damage


def _lacking(root: Path, state: CampaignState, held: list[SavedFinding]) -> Iterator[str]:
    """Release 0.1.0 listed no files, so the counters are asked too."""
    names = {one.name for one in held}
    listed = {*state.files, *(f"{FINDINGS}/{n}" for n in state.tally.hits if n not in names)}
    gone = sorted(name for name in listed if not (root / name).is_file())
    yield from (f"{name} is missing" for name in gone)
    failing = {one.signature.target for one in held if one.status != "fixed"}
    for name, tally in state.tally.targets.items():
        if tally.failed and name not in failing:
            yield f"{name} failed {tally.failed:,} times, but no finding of it is there"
    parents = case_files(root / PARENTS)
    if state.replayed is not None and len(parents) < max(state.parents, bool(state.settings.vary)):
        yield f"files of {PARENTS}/ are missing"
    exemplars = [root / EXEMPLARS / f"{at}.json" for at in sorted(set(state.exemplars.values()))]
    adopted = [*parents, *case_files(root / LEARNED)] if state.replayed is not None else []
    for path in [*adopted, *exemplars]:
        try:
            read_case(path, runnable=False)
        except InputError as error:
            beside = binary.STORED_NAME.search(str(error))
            lost = path.with_name(beside[0]) if beside else path
            yield f"{lost.relative_to(root)} is {'unreadable' if lost.exists() else 'missing'}"
    hashes = root / HASHES
    if state.hashes_bytes > (hashes.stat().st_size if hashes.is_file() else 0):
        yield f"{HASHES} is {'cut short' if hashes.exists() else 'missing'}"


class _Version(msgspec.Struct):
    format: int


class _OpsNamed(msgspec.Struct):
    op_files: tuple[str, ...] = ()
    domain: dict[str, Any] = {}


class _OpsUsed(msgspec.Struct):
    settings: _OpsNamed


def _need_ops(root: Path, named: _OpsNamed, load: bool) -> None:
    load_ops(named.op_files if load else ())
    for op in named.domain.get("ops", ()) if named.op_files else ():
        if op not in OPS:
            flags = " ".join(f"--op-file {file}" for file in named.op_files)
            raise InputError(f"{root}: its op {op} is a user's own; to load it, add {flags}")


def read_state(root: Path, load_its_ops: bool = False) -> CampaignState:
    """Only a resume, which runs the campaign's targets anyway, runs the files of its ops."""
    path = root / STATE
    if not path.is_file():
        if holds_campaign(root):
            raise InputError(
                f"{root}: is damaged: {STATE} is missing; start again with another --out"
            )
        raise InputError(f"{root}: holds no campaign; give the folder that `fuzz --out` wrote")
    text = read_text(path)
    try:
        document = json.loads(text)  # msgspec's own JSON refuses a path that is not valid Unicode
        version = msgspec.convert(document, _Version).format
        if version == FORMAT:
            _need_ops(root, msgspec.convert(document, _OpsUsed).settings, load_its_ops)
            return msgspec.convert(document, CampaignState, str_keys=True)
    except InputError:
        raise
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged ({error}); start again with another --out") from None
    raise InputError(
        f"{path}: has folder format {version}, and this strideproof reads format {FORMAT}; "
        "use the version that wrote it"
    )


def write_state(root: Path, state: CampaignState, new_hashes: bytes = b"") -> None:
    """The hashes go first, and count only once the state that names their length is in place."""
    if new_hashes:
        path = root / HASHES
        try:
            with open(path, "ab") as file:
                file.truncate(state.hashes_bytes)
                file.write(new_hashes)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        state.hashes_bytes += len(new_hashes)
    state.updated = now()
    write_atomic(root / STATE, json.dumps(msgspec.to_builtins(state), separators=(",", ":")))


def read_hashes(root: Path, state: CampaignState) -> bytes:
    return read_bytes(root / HASHES)[: state.hashes_bytes] if state.hashes_bytes else b""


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
