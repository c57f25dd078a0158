"""While builds are scarce, most shards keep to the dtypes that run."""

from dataclasses import dataclass

from strideproof.strategies.domain import Domain
from strideproof.verify.campaign.work.built_dtypes import BuiltDtypes


@dataclass
class Holder:
    domain: Domain


def test_any_shard_with_many_cases_put_off_narrows_until_a_whole_one_runs():
    built, settings = BuiltDtypes(), Holder(Domain(dtypes=("int8", "float16", "float32")))
    built.note(1, {"dtype:float32": 50, "dtype:int8": 1, "index_dtype:int32": 51}, 0.8)
    narrowed = built.narrowed(2, settings).domain
    assert (narrowed.dtypes, narrowed.index_dtypes) == (("float32",), ("int32",))
    assert built.narrowed(4, settings) is settings
    built.note(2, {}, 0.0)
    assert built.narrowed(3, settings) is not settings
    built.note(4, {}, 0.0)
    assert built.narrowed(5, settings) is settings
