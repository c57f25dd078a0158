"""The alignment pass: whether each tensor of a fused graph lies packed or padded in UB."""

from strideproof.models.passes.alignment.gather import RowLayout, after_gather
from strideproof.models.passes.alignment.graph import PaddedLayout, Vertex, VertexGraph
from strideproof.models.passes.alignment.lowering import Lowering
from strideproof.models.passes.alignment.pipeline import Aligned, align
from strideproof.models.passes.alignment.properties import violations
from strideproof.models.passes.alignment.rules import REPAIRED, UPSTREAM, Rules

__all__ = [
    "REPAIRED",
    "UPSTREAM",
    "Aligned",
    "Lowering",
    "PaddedLayout",
    "RowLayout",
    "Rules",
    "Vertex",
    "VertexGraph",
    "after_gather",
    "align",
    "violations",
]
