"""Which cases run next.

A campaign is one endless sequence of cases, fixed by its settings. Shard `i` is the positions
from `i * SHARD_CASES` on, and is a function of its seed and its steering alone. Shards form
rounds, and a round is steered by the coverage of all rounds but the one before it. So the sequence
is the same however the work is cut up, and a round can start while the last is still running.
"""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct, field

from strideproof.verify.campaign.counts.tally import add_counts

SHARD_CASES = 256  # positions; those after the end of a shorter shard hold no case
# Early rounds are short so that steering starts soon; later ones can keep a cluster busy.
_ROUND_STARTS = (0, 1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512)
_ROUND_SHARDS = 512


class ShardSpan(NamedTuple):
    """Positions `start` up to `stop` of the sequence, all in one shard."""

    start: int
    stop: int

    @property
    def shard(self) -> int:
        return self.start // SHARD_CASES

    @property
    def size(self) -> int:
        return self.stop - self.start


def settled_for(shard: int) -> int:
    """The last round whose results may steer the shard. Negative at first."""
    return round_of(shard) - 2


def round_of(shard: int) -> int:
    beyond = max(0, shard - _ROUND_STARTS[-1]) // _ROUND_SHARDS
    return bisect_right(_ROUND_STARTS, shard) - 1 + beyond


class Progress(Struct):
    """Every position below `frontier` has run, except those in `unfinished`, which is sorted.

    `coverage` is by round. Rounds that no shard needs apart any more are summed into round 0.
    """

    frontier: int = 0
    unfinished: list[ShardSpan] = field(default_factory=list)
    coverage: dict[int, dict[str, int]] = field(default_factory=dict)

    @property
    def done(self) -> int:
        return self.frontier - sum(span.size for span in self.unfinished)

    def reached(self, last_round: int | None = None) -> dict[str, int]:
        """How often each tag was reached, in tag order: the order of arrival must not show."""
        total: Counter[str] = Counter()
        for number, counts in self.coverage.items():
            if last_round is None or number <= last_round:
                total.update(counts)
        return dict(sorted(total.items()))


class Schedule:
    """Hands out spans and takes them back. `progress` is at all times what a resume needs."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.singly: set[int] = set()  # shards that are handed out one case at a time
        self._running: set[ShardSpan] = set()

    @property
    def running_cases(self) -> int:
        return sum(span.size for span in self._running)

    def take(self, most: int = SHARD_CASES) -> ShardSpan | None:
        """The earliest span that waits, of at most `most` cases, if its steering is settled."""
        progress = self.progress
        waiting = next((span for span in progress.unfinished if span not in self._running), None)
        start = progress.frontier
        whole = waiting or ShardSpan(start, start - start % SHARD_CASES + SHARD_CASES)
        if most <= 0 or round_of(whole.shard) > self._oldest_round + 1:
            return None
        most = 1 if whole.shard in self.singly else most
        span = ShardSpan(whole.start, min(whole.stop, whole.start + most))
        if waiting:
            self._cut(waiting, span.stop)
        else:
            progress.frontier = span.stop
        insort(progress.unfinished, span)
        self._running.add(span)
        return span

    def finish(self, span: ShardSpan, count: int, reached: Mapping[str, int]) -> None:
        """The first `count` cases of the span have run. The rest wait again."""
        self._running.remove(span)
        self._cut(span, span.start + count)
        coverage = self.progress.coverage
        add_counts(coverage.setdefault(round_of(span.shard), {}), reached)
        for number in [n for n in coverage if 0 < n <= self._oldest_round - 2]:
            add_counts(coverage.setdefault(0, {}), coverage.pop(number))

    def skip_rest(self, shard: int) -> None:
        """The shard has run out of cases, so its positions beyond the frontier need no task."""
        self.progress.frontier = max(self.progress.frontier, (shard + 1) * SHARD_CASES)

    def _cut(self, span: ShardSpan, at: int) -> None:
        self.progress.unfinished.remove(span)
        if at < span.stop:
            insort(self.progress.unfinished, ShardSpan(at, span.stop))

    @property
    def _oldest_round(self) -> int:
        unfinished = self.progress.unfinished
        return round_of(
            (unfinished[0].start if unfinished else self.progress.frontier) // SHARD_CASES
        )
