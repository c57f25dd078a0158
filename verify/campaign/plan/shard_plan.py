"""Which cases a shard holds: drawn afresh with a lean toward the rare, or mutated from others."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError
from strideproof.strategies import mutate, stream
from strideproof.strategies.choose import Seeded, seed_of
from strideproof.verify.campaign import folder
from strideproof.verify.campaign.plan import coverage, learned
from strideproof.verify.campaign.plan.chip_sizes import on_chips
from strideproof.verify.campaign.plan.guide import GENERATION_CASES, Guide, is_promising
from strideproof.verify.campaign.plan.schedule import SHARD_CASES, round_of, settled_for
from strideproof.verify.campaign.plan.scout import Scout
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.campaign.state import CampaignState
from strideproof.verify.decisions import BRANCH
from strideproof.verify.findings import corpus
from strideproof.verify.minimize.parts import portable
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.reach import CODE_TAGS

MUTATE_EVERY = 5  # one shard in so many mutates, once there is something to mutate
_DRAW_FOLDERS_EVERY = 3  # the other shards ask the tiling which cases are worth a run
MOST_PARENT_ELEMS, MOST_FOLDER_PARENT_ELEMS = 1 << 14, 1 << 18
_LAYOUTS = 32
_MOST_LISTED_ELEMS = 512  # in an exemplar: workers wait while it is spelled out
_PARENTS_PER_SHARD = 6
_NEIGHBOURS_PER_PARENT = 16


@dataclass(frozen=True, slots=True)
class ShardPlan:
    """With `parents`, the shard is their neighbours. Otherwise it is drawn, under `steering`.

    With the tags of the code that is `known`, it starts with what a `Scout` finds. With
    the campaign's count for each of the target's `branches`, a `Guide` chooses all its cases.
    """

    shard: int
    steering: Mapping[str, float]
    parents: tuple[Case, ...] = ()
    known: frozenset[str] | None = None
    branches: Mapping[str, int] | None = None
    first: tuple[Case, ...] = ()  # they run as they are, before the others

    def guide(self, settings: Settings) -> Guide | None:
        if self.branches is None:
            return None
        choose = Seeded(settings.seed, self.shard, "guide")
        return Guide(choose, settings.domain, self.branches, _has_cheap_calls(settings))

    def cases(
        self, settings: Settings, scout: Scout | None = None, guide: Guide | None = None
    ) -> Iterator[Case]:
        if guide is not None:
            fresh = stream.small_cases(source(settings, self.steering), self.shard)
            return guide.cases(self.parents, fresh)
        if self.first:
            return chain(self.first, replace(self, first=()).cases(settings, scout))
        cases = self._drawn(settings)
        if not settings.ascend.bindings:
            return cases
        choose = Seeded(settings.seed, self.shard, SHARD_CASES)
        cases = on_chips(choose, cases, settings.ascend)
        if self.known is None or scout is None:
            return cases
        scout.learn(self.known)
        scouted = scout.cases(choose, self.parents, settings.domain)
        return chain(scouted, cases if self.parents else ())

    def _drawn(self, settings: Settings) -> Iterator[Case]:
        if not self.parents:
            return islice(stream.batch(source(settings, self.steering), self.shard), SHARD_CASES)
        # A drawn shard holds fewer cases on the models. As many here would crowd out their mix.
        count = _NEIGHBOURS_PER_PARENT // (
            2 if _on_models(settings) or settings.ascend.bindings else 1
        )
        return (
            case
            for at, parent in enumerate(self.parents)
            for case in islice(
                mutate.neighbours(parent, settings.domain, seed_of(settings.seed, self.shard, at)),
                count,
            )
        )


def _is_guided(settings: Settings, shard: int, branches: Mapping[str, int]) -> bool:
    """Such shards get most of the time while they promise something, and then about a fifth."""
    keen, idle = (3, 32) if _has_cheap_calls(settings) else (2, 8)
    every = 2 if shard < 4 else keen if is_promising(branches) else idle
    return is_watched(settings) and not shard % every


def is_watched(settings: Settings) -> bool:
    able = list(map(abilities, settings.names))
    return settings.feedback and any(a.is_watched for a in able) and not settings.ascend.bindings


def _on_models(settings: Settings) -> bool:
    return all(abilities(name).is_model for name in settings.names)


def source(settings: Settings, steering: Mapping[str, float]) -> stream.Source:
    return stream.Source(
        settings.seed,
        settings.domain,
        audience="models"
        if _on_models(settings)
        else "op"
        if settings.op or settings.ascend.bindings
        else "graphs",
        steering=steering,
        fills=settings.fills,
        engine=settings.engine,
        layouts=_LAYOUTS * _has_cheap_calls(settings),
    )


def _has_cheap_calls(settings: Settings) -> bool:
    """Whether one more layout of a small case is likely to cost its targets next to nothing."""
    able = map(abilities, settings.names)
    return not settings.domain.contiguous and all(a.is_watched and not a.launches for a in able)


def read_parents(settings: Settings) -> list[Case]:
    """The cases of `vary`, or else the small ones of the corpus, that have the campaign's ops."""
    given = settings.vary or settings.corpus
    parents = []
    for _, case in corpus.cases(given, runnable=False) if given else ():
        ops = {node.op for node in case.nodes if node.family == "indexed"}
        fits = ops <= set(settings.domain.ops) and (settings.domain.graphs or case.only_node)
        small = settings.vary or case.elements <= MOST_PARENT_ELEMS
        if fits and small and not case.expect_index_error:
            parents.append(portable(replace(case, expect={}, templates=None, finding=None)))
    if settings.vary and not parents:
        raise InputError(f"{settings.vary}: holds no case to vary; check the folder, and --op")
    return parents


class Planner:
    """A plan depends only on rounds that have ended, so never on timing."""

    def __init__(self, root: Path, state: CampaignState) -> None:
        self._root = root
        self._state = state
        self._parents = folder.case_files(root / folder.PARENTS)
        self._learned = folder.case_files(root / folder.LEARNED)
        self._read = lru_cache(maxsize=64)(lambda path: read_case(path, runnable=False))
        self._lessons = lru_cache(maxsize=2)(self._learn)

    def adopt(self, parents: list[Case]) -> None:
        """The campaign keeps its own copies, so that edits to the corpus do not change a resume."""
        self._parents = self._copied(folder.PARENTS, parents)
        self._learned = self._copied(folder.LEARNED, learned.recall(self._state.settings))

    def _copied(self, name: str, cases: Iterable[Case]) -> list[Path]:
        for stale in folder.case_files(self._root / name):
            stale.unlink()
        for case in cases:
            write_case(case, self._root / name / f"{case.digest().hex()[:16]}.json")
        return folder.case_files(self._root / name)

    def plan(self, shard: int) -> ShardPlan:
        settings = self._state.settings
        if settings.vary:  # in turn, so that every case has its neighbours soon
            turns = range(shard * _PARENTS_PER_SHARD, (shard + 1) * _PARENTS_PER_SHARD)
            chosen = [self._parents[turn % len(self._parents)] for turn in turns]
            return ShardPlan(shard, {}, tuple(map(self._read, chosen)))
        steering, exemplars, known, branches = self._lessons(settled_for(shard))
        is_folder = bool(settings.ascend.bindings)
        exemplars = exemplars or [(path, 1.0) for path in self._learned]
        again = tuple(map(self._read, self._learned)) if not shard else ()
        if _is_guided(settings, shard, branches):
            choose = Seeded(settings.seed, shard)
            chosen = [choose.weighted(exemplars) for _ in range(GENERATION_CASES - 4) if exemplars]
            parents = again or tuple(map(self._read, dict.fromkeys(chosen)))
            return ShardPlan(shard, steering, parents, branches=branches)
        if again:
            return ShardPlan(shard, steering, first=again)
        exemplars = [] if is_watched(settings) else exemplars  # the guide varies those
        is_scouted = settings.feedback and shard % _DRAW_FOLDERS_EVERY
        if not is_scouted if is_folder else (shard + 1) % MUTATE_EVERY:
            return ShardPlan(shard, steering)
        if not (self._parents or exemplars):
            return ShardPlan(shard, steering, (), known if is_folder else None)
        choose = Seeded(settings.seed, shard)
        chosen = [
            choose.pick(self._parents)
            if self._parents and (not exemplars or choose.chance(0.5))
            else choose.weighted(exemplars)
            for _ in range(_PARENTS_PER_SHARD)
        ]
        return ShardPlan(shard, {}, tuple(map(self._read, chosen)), known if is_folder else None)

    def keep_exemplars(self, firsts: Mapping[str, tuple[int, Case]]) -> None:
        """The generator cannot aim at a kernel's paths, but it can vary a case that took one."""
        held = self._state.exemplars
        for tag, (position, case) in firsts.items():
            if position < held.get(tag, position + 1):
                if position not in held.values():
                    write_case(case, self._exemplar(position), _MOST_LISTED_ELEMS)
                held[tag] = position

    def _exemplar(self, position: int) -> Path:
        return self._root / folder.EXEMPLARS / f"{position}.json"

    def _learn(
        self, last_round: int
    ) -> tuple[Mapping[str, float], list[tuple[Path, float]], frozenset[str], dict[str, int]]:
        """The weights of tags for drawing and of exemplars for mutating, and the code reached."""
        counts = self._state.progress.reached(last_round)
        exemplars = [
            (self._exemplar(position), 1 / counts[tag])
            for tag, position in sorted(self._state.exemplars.items())
            if round_of(position // SHARD_CASES) <= last_round
        ]
        known = frozenset(tag for tag in counts if tag.startswith(CODE_TAGS))
        branches = {tag: count for tag, count in counts.items() if tag.startswith(BRANCH)}
        return coverage.weights(counts, self._state.universe), exemplars, known, branches
