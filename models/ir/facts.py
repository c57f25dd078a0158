"""What has been worked out from a case or a tensor is kept with it, since neither ever changes."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeVar

Facts = dict[object, Any]


class _Holder(Protocol):
    @property
    def facts(self) -> Facts: ...


H = TypeVar("H", bound=_Holder)
T = TypeVar("T")


def fact(work: Callable[[H], T]) -> Callable[[H], T]:
    """Cases made `with_values` share their facts, so those may not hang on values or layouts."""

    @wraps(work)
    def kept(holder: H) -> T:
        facts: dict[object, T] = holder.facts
        if work not in facts:
            facts[work] = work(holder)
        return facts[work]

    return kept
