"""Which generators a campaign draws from, and how often."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from strideproof.models.ir.ops import OPS
from strideproof.models.passes.templates.graph import GATHER
from strideproof.strategies.aimed import alignment, simt, tile
from strideproof.strategies.aimed.gather_graphs import gather_graph
from strideproof.strategies.domain import Domain
from strideproof.strategies.generator import Generator, Generators
from strideproof.strategies.graphs.general import general_graph

TargetKind = Literal["models", "op", "graphs"]

_GATHER_GRAPHS: Generators = {"gather_graph": (None, gather_graph)}
# The SK template takes only gathers, and is to compare a third of all cases like the other two.
_GATHER_SHARE, _OTHER_OPS_SHARE = 0.12, 0.14
_FOR_MODELS: tuple[tuple[Generators, float], ...] = (
    (_GATHER_GRAPHS, 0.6),
    (simt.GENERATORS, 0.11),
    (tile.GENERATORS, 0.06),
    (alignment.GENERATORS, 0.09),
)
_SINGLES_SHARE = 0.25
_FOR_GRAPHS: tuple[tuple[Generators, float], ...] = (
    ({"general_graph": (None, general_graph)}, 0.55),
    (_GATHER_GRAPHS, 0.2),
)


class DrawKind(NamedTuple):
    """`op` is None for a graph. Without a generator, the op's own problems are drawn."""

    op: str | None
    generator: Generator | None = None


def entries(
    domain: Domain, audience: TargetKind, steering: Mapping[str, float]
) -> list[tuple[DrawKind, float]]:
    """Each way to draw a case of the domain, with its weight."""
    own = {op: getattr(OPS[op], "odds", 1.0) * steering.get(f"op:{op}", 1.0) for op in domain.ops}
    if audience == "op":
        return _singles(own, 1.0)
    if audience == "graphs":
        weighted, aimed = _singles(own, _SINGLES_SHARE), _FOR_GRAPHS
    else:
        gather = {GATHER: own.pop(GATHER)} if GATHER in own else {}
        weighted = _singles(gather, _GATHER_SHARE) + _singles(own, _OTHER_OPS_SHARE)
        aimed = _FOR_MODELS
    return weighted + [pair for some, share in aimed for pair in _aimed(domain, some, share)]


def _singles(weights: Mapping[str, float], share: float) -> list[tuple[DrawKind, float]]:
    total = sum(weights.values())
    return [(DrawKind(op), share * weight / total) for op, weight in weights.items()]


def _aimed(domain: Domain, generators: Generators, share: float) -> list[tuple[DrawKind, float]]:
    fitting = [
        DrawKind(op, generator)
        for op, generator in generators.values()
        if op in domain.ops or (op is None and domain.graphs)
    ]
    return [(entry, share / len(fitting)) for entry in fitting]
