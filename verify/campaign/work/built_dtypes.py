"""While kernels are still being built, most shards keep to the dtypes that can run."""

from collections.abc import Iterable
from dataclasses import replace

from strideproof.verify.campaign.settings import Settings

_WHOLE_EVERY = 4  # one shard in so many draws all dtypes, and so asks for the other builds
_MOST_PUT_OFF = 0.3


class BuiltDtypes:
    def __init__(self) -> None:
        self._tags: set[str] = set()
        self._scarce = False

    def note(self, shard: int, tags: Iterable[str], put_off_share: float) -> None:
        """`tags` are those of the shard's compared cases."""
        self._tags.update(tag for tag in tags if tag.startswith(("dtype:", "index_dtype:")))
        if not shard % _WHOLE_EVERY:
            self._scarce = put_off_share > _MOST_PUT_OFF

    def narrowed(self, shard: int, settings: Settings) -> Settings:
        if not self._scarce or not shard % _WHOLE_EVERY:
            return settings
        domain = settings.domain
        dtypes, index_dtypes = (
            tuple(one for one in some if f"{feature}:{one}" in self._tags) or some
            for feature, some in (("dtype", domain.dtypes), ("index_dtype", domain.index_dtypes))
        )
        return replace(settings, domain=replace(domain, dtypes=dtypes, index_dtypes=index_dtypes))
