"""The patterns of `match`. The path splits on each test that depends on the input."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from strideproof.verify.proofs.python.kinds import MISSING, is_record
from strideproof.verify.proofs.python.natives import Natives

_SELF_MATCHING = (bool, int, float, str, tuple, list, dict, set, frozenset)


class Matcher:
    """`bound` collects the names, which get their values once the whole pattern has matched."""

    def __init__(self, natives: Natives, evaluate: Callable[[ast.expr], Any]) -> None:
        self._natives, self._evaluate, self._path = natives, evaluate, natives.path
        self.bound: dict[str, Any] = {}

    def _holds(self, relation: type[ast.AST], a: Any, b: Any) -> bool:
        natives = self._natives
        return self._path.decide(natives.values.truth(natives.operators.compare(relation, a, b)))

    def matches(self, pattern: ast.pattern, value: Any) -> bool:
        match pattern:
            case ast.MatchValue():
                return self._holds(ast.Eq, value, self._evaluate(pattern.value))
            case ast.MatchSingleton():
                return self._holds(ast.Is, value, pattern.value)
            case ast.MatchAs() | ast.MatchStar():
                if pattern.name:
                    self.bound[pattern.name] = value
                inner = getattr(pattern, "pattern", None)
                return inner is None or self.matches(inner, value)
            case ast.MatchOr():
                return any(self.matches(one, value) for one in pattern.patterns)
            case ast.MatchSequence():
                return self._sequence(pattern.patterns, value)
            case ast.MatchClass():
                return self._instance(pattern, value)
        self._path.refuse(f"the pattern `{ast.unparse(pattern)[:60]}`")

    def _sequence(self, patterns: list[ast.pattern], value: Any) -> bool:
        real = self._natives.values.stand_in(value)
        if type(real) not in (tuple, list, range) and not is_record(type(real)):
            if isinstance(real, Sequence) and not isinstance(real, str | bytes):
                self._path.refuse(f"a pattern on a {type(real).__name__}")
            return False
        items = list(value)
        for at, pattern in enumerate(patterns):
            if isinstance(pattern, ast.MatchStar):
                if len(items) < len(patterns) - 1:
                    return False
                end = at + len(items) - len(patterns) + 1
                items = [*items[:at], items[at:end], *items[end:]]
        return len(items) == len(patterns) and all(map(self.matches, patterns, items))

    def _instance(self, pattern: ast.MatchClass, value: Any) -> bool:
        kind, natives = self._evaluate(pattern.cls), self._natives
        if not isinstance(kind, type):
            raise TypeError("called match pattern must be a class")
        if not natives.objects.is_instance(value, kind):
            return False
        if kind in _SELF_MATCHING and len(pattern.patterns) == 1 and not pattern.kwd_attrs:
            return self.matches(pattern.patterns[0], value)
        names = [*getattr(kind, "__match_args__", ())[: len(pattern.patterns)], *pattern.kwd_attrs]
        patterns = pattern.patterns + pattern.kwd_patterns
        if len(set(names)) != len(patterns):
            raise TypeError(f"the pattern does not suit {kind.__name__}")
        parts = []
        for name in names:
            parts.append(natives.flow.resolve(natives.methods.find(value, name)))
            if parts[-1] is MISSING:
                return False
        return all(map(self.matches, patterns, parts))
