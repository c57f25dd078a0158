"""What a campaign learned of its targets, kept with the corpus for the next one to start from.

That is the cases which first reached each part of the code. They stay good when lines move.
"""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.campaign.state import CampaignState

MOST_CASES = 192
_HIDDEN = ".learned"  # so a replay passes it over


def _home(settings: Settings) -> Path | None:
    """Campaigns on other targets or ops may share the corpus."""
    if not (settings.corpus and settings.feedback) or settings.vary:
        return None
    corpus, key = Path(settings.corpus), repr((settings.names, settings.domain.ops))
    name = blake2b(key.encode(errors="replace"), digest_size=6).hexdigest()
    return corpus / _HIDDEN / name if corpus.is_dir() else None


def recall(settings: Settings) -> Iterator[Case]:
    """Those that are inside the domain. They are only hints, so a damaged one is passed over."""
    home = _home(settings)
    for path in sorted(home.glob("*.json"))[:MOST_CASES] if home else ():
        with suppress(InputError):
            if settings.domain.admits(case := read_case(path)):
                yield case


def keep(root: Path, state: CampaignState) -> None:
    """The cases for the rarest parts go first, and older ones stay as far as there is room.

    A campaign with `--cases` keeps nothing, so that its command draws the same cases again.
    """
    home = _home(state.settings)
    if home is None or state.budget.cases is not None or not state.exemplars:
        return
    counts = state.progress.reached()
    rarest = sorted(state.exemplars, key=lambda tag: counts.get(tag, 0))
    kept = set()
    for position in list(dict.fromkeys(map(state.exemplars.get, rarest)))[:MOST_CASES]:
        case = read_case(root / folder.EXEMPLARS / f"{position}.json", runnable=False)
        try:
            read_case(path := home / f"{case.digest().hex()[:16]}.json", runnable=False)
        except InputError:
            write_case(case, path, most_listed=case.elements)
        kept.add(path)
    older = sorted(set(home.glob("*.json")) - kept, key=lambda path: -path.lstat().st_mtime)
    for path in older[MOST_CASES - len(kept) :]:
        path.unlink(missing_ok=True)
