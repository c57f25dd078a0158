"""The counters of a campaign. A shard returns its own, and they add up."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, field

from strideproof.verify.findings.screen import FailureCounts

_MOST_TEXTS = 200  # foreign code may put sizes in its reasons, and memory must stay flat
_OTHER = "other reasons"


def add_counts(total: dict[str, int], counts: Mapping[str, int]) -> None:
    for key, count in counts.items():
        total[key] = total.get(key, 0) + count


def count_text(total: dict[str, int], text: str, count: int = 1) -> None:
    key = text if text in total or len(total) < _MOST_TEXTS else _OTHER
    total[key] = total.get(key, 0) + count


class TargetTally(Struct):
    """`failed` is part of `compared`. `uncompared` counts elements with no single right answer.

    `gaps` has those of the `declines` that are strideproof's own doing.
    """

    compared: int = 0
    failed: int = 0
    uncompared: int = 0
    declines: dict[str, int] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)

    @property
    def declined(self) -> int:
        return sum(self.declines.values())

    @property
    def held_back(self) -> bool:
        """Whether our own gaps took most of the cases that the target did not decline itself."""
        return sum(self.gaps.values()) > self.compared


class Tally(FailureCounts):
    """`cases` were compared on some target, out of those `drawn`.

    `problems` counts faults of strideproof's own, and cases given up.
    """

    drawn: int = 0
    cases: int = 0
    targets: dict[str, TargetTally] = field(default_factory=dict)
    problems: dict[str, int] = field(default_factory=dict)

    def doubts(self) -> Iterator[str]:
        """How strideproof itself fell short."""
        for name, one in self.targets.items():
            if one.held_back:
                yield (
                    f"strideproof could not check {sum(one.gaps.values()):,} cases on {name}, and "
                    f"compared {one.compared:,}: {max(one.gaps, key=one.gaps.__getitem__)}"
                )
        for problem, count in self.problems.items():
            yield f"{problem} ({count:,} in all)"

    def add(self, other: "Tally") -> None:
        self.drawn += other.drawn
        self.cases += other.cases
        self.untriaged += other.untriaged
        add_counts(self.hits, other.hits)
        for text, count in other.problems.items():
            count_text(self.problems, text, count)
        for name, theirs in other.targets.items():
            ours = self.targets.setdefault(name, TargetTally())
            ours.compared += theirs.compared
            ours.failed += theirs.failed
            ours.uncompared += theirs.uncompared
            for reason, count in theirs.declines.items():
                count_text(ours.declines, reason, count)
            for reason, count in theirs.gaps.items():
                count_text(ours.gaps, reason, count)
