"""What cases reached, and the steering that follows from it.

A tag is `feature:value`. Counts are kept for each tag of a compared case, and for `GROUP|tag`,
where the group is the case's op, or `declined` for a case that no target compared.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import sqrt

from strideproof.verify.targets.reach import CODE_TAGS

_DECLINED = "declined"
_BY_OP = ("dtype:", "rank:", "layout:")
_MOST_LEAN = 4.0  # steering favours the rare, but never starves the common


def count(cases: Mapping[tuple[frozenset[str], bool], int]) -> dict[str, int]:
    """The counts, given how many cases had each set of tags and whether they were compared."""
    groups = defaultdict[str, Counter[str]](Counter)  # by the prefix of their keys
    for (tags, compared), cases_alike in cases.items():
        ops = [f"{tag}|" for tag in tags if tag[:3] == "op:"]
        for prefix in ("", *ops) if compared else (f"{_DECLINED}|",):
            groups[prefix].update([*tags] * cases_alike)
    return {
        prefix + tag: count
        for prefix, counts in groups.items()
        for tag, count in counts.items()
        if not prefix.startswith("op:") or tag.startswith(_BY_OP)
    }


def weights(counts: Mapping[str, int], universe: Iterable[str]) -> dict[str, float]:
    """Above 1 for values rarer than their feature's mean, and below 1 for the more common.

    Declined cases count as reached here. If not, steering would chase what no target serves.
    """
    features: dict[str, dict[str, int]] = defaultdict(dict)
    for tag in universe:
        seen = counts.get(tag, 0) + counts.get(f"{_DECLINED}|{tag}", 0)
        features[tag.partition(":")[0]][tag] = seen + 1
    leaning = {}
    for values in features.values():
        mean = sum(values.values()) / len(values)
        for tag, seen in values.items():
            leaning[tag] = round(min(_MOST_LEAN, max(0.5, sqrt(mean / seen))), 2)
    return leaning if counts else {}


@dataclass(frozen=True, slots=True)
class Coverage:
    """Compared cases by feature and value. A count of 0 is a hole.

    `by_op` has the same for each op's cases, over dtype, rank and layout; a 0 there may be a pair
    that cannot exist. `declined` counts, by tag, the cases that no target compared.
    """

    features: Mapping[str, Mapping[str, int]]
    by_op: Mapping[str, Mapping[str, Mapping[str, int]]]
    declined: Mapping[str, int]

    @classmethod
    def of(cls, counts: Mapping[str, int], universe: Iterable[str]) -> "Coverage":
        tags = list(dict.fromkeys([*universe, *(tag for tag in counts if "|" not in tag)]))
        tags = [tag for tag in tags if not tag.startswith(CODE_TAGS)]

        def grid(prefix: str, among: Iterable[str]) -> dict[str, dict[str, int]]:
            features: dict[str, dict[str, int]] = {}
            for tag in among:
                feature, _, value = tag.partition(":")
                features.setdefault(feature, {})[value] = counts.get(prefix + tag, 0)
            return features

        features = grid("", tags)
        crossed = [tag for tag in tags if tag.startswith(_BY_OP)]
        by_op = {op: grid(f"op:{op}|", crossed) for op in features.get("op", ())}
        declined = {tag: counts.get(f"{_DECLINED}|{tag}", 0) for tag in tags}
        return cls(features, by_op, {tag: n for tag, n in declined.items() if n})

    @property
    def holes(self) -> list[str]:
        """The tags of the domain that no compared case had."""
        return [
            f"{feature}:{value}"
            for feature, values in self.features.items()
            for value, cases in values.items()
            if not cases
        ]
