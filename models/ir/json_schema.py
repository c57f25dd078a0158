"""The JSON Schema of a case file, derived from what the reader validates against."""

from typing import Any

import msgspec

from strideproof.models.ir.case import MODELS
from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.form.attributes import Attribute, Choice
from strideproof.models.ir.form.declaration import Op
from strideproof.models.ir.ops import BUILT_IN_OPS, OPS
from strideproof.models.ir.outcome import KINDS
from strideproof.models.ir.schema import CaseDoc, Extent
from strideproof.models.ir.settings import ALIGNMENT_STRATEGIES, PRESETS

_KINDS: dict[str, Any] = {"int": int, "ints": list[int], "float": float, "bool": bool, "str": str}
_ATTRIBUTES = {"dtype": {"enum": list(DTYPES)}, "shape": msgspec.json.schema(list[Extent])}


def _attribute(name: str, attribute: Attribute) -> dict[str, Any]:
    if isinstance(attribute, Choice):
        return {"enum": list(attribute.options)}
    kind = _KINDS[attribute.kind]
    return _ATTRIBUTES.get(name) or msgspec.json.schema(kind | None if attribute.nullable else kind)


def _node(op: Op) -> dict[str, Any]:
    attrs = {name: _attribute(name, one) for name, one in op.attrs.items()}
    args = {"minItems": len(op.args) - len(op.optional)}
    args |= {} if op.variadic else {"maxItems": len(op.args)}
    return {
        "properties": {"op": True, "out": True, "args": args, **attrs},
        "required": [name for name, one in op.attrs.items() if one.required],
        "additionalProperties": False,
    }


def json_schema() -> dict[str, Any]:
    """It checks form. Whether shapes, strides and data fit together is the reader's to say."""
    parts = msgspec.json.schema(CaseDoc)["$defs"]
    alike: dict[str, list[str]] = {}
    for name in BUILT_IN_OPS:
        alike.setdefault(repr(_node(OPS[name])), []).append(name)
    case = parts.pop("CaseDoc")
    case["properties"]["nodes"]["items"] = {
        "type": "object",
        "required": ["op", "args", "out"],
        "properties": {
            "op": {"anyOf": [{"enum": list(BUILT_IN_OPS)}, {"type": "string"}]},  # or a user's
            "args": msgspec.json.schema(list[str | None]),
            "out": msgspec.json.schema(str | list[str]),
        },
        "allOf": [
            {"if": {"properties": {"op": {"enum": names}}}, "then": _node(OPS[names[0]])}
            for names in alike.values()
        ],
    }
    case["properties"]["templates"] = {"type": ["array", "null"], "items": {"enum": list(MODELS)}}
    for part, key, choices in (
        ("TensorDoc", "dtype", [*DTYPES]),
        ("MachineDoc", "preset", [*PRESETS, None]),
        ("AlignmentDoc", "strategy", [*ALIGNMENT_STRATEGIES]),
        ("FindingDoc", "kind", [*KINDS, None]),
    ):
        parts[part]["properties"][key] = {"enum": choices}
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **case, "title": "strideproof case file", "$defs": parts}
