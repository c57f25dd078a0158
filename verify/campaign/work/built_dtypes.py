"""While kernels are still being built, most shards keep to the dtypes that can run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from strideproof.verify.campaign.settings import Settings

_TAGS = ("dtype:", "index_dtype:")
_WHOLE_EVERY = 4  # one shard in so many draws all dtypes, and so asks for the other builds
_MOST_PUT_OFF = 0.3
_LEAST_SHARE = 0.3  # of the commonest dtype's cases; one with fewer is built for few keys as yet


class BuiltDtypes:
    def __init__(self) -> None:
        self._cases: Counter[str] = Counter()
        self._scarce = False

    def note(self, shard: int, reached: Mapping[str, int], put_off_share: float) -> None:
        """`reached` counts the shard's compared cases by tag."""
        self._cases.update({k: n for k, n in reached.items() if k.startswith(_TAGS)})
        if put_off_share > _MOST_PUT_OFF or not shard % _WHOLE_EVERY:
            self._scarce = put_off_share > _MOST_PUT_OFF

    def narrowed(self, shard: int, settings: Settings) -> Settings:
        if not self._scarce or not shard % _WHOLE_EVERY:
            return settings
        domain = settings.domain
        dtypes, index_dtypes = map(self._common, _TAGS, (domain.dtypes, domain.index_dtypes))
        return replace(settings, domain=replace(domain, dtypes=dtypes, index_dtypes=index_dtypes))

    def _common(self, tag: str, dtypes: tuple[str, ...]) -> tuple[str, ...]:
        least = _LEAST_SHARE * max(self._cases[tag + one] for one in dtypes)
        return tuple(one for one in dtypes if self._cases[tag + one] >= least)
