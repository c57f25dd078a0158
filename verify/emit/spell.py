"""Asking an indexed op for its spelling in one language."""

import re
from collections.abc import Sequence
from typing import Any

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.declaration import Spelling
from strideproof.models.ir.form.named_axes import ask
from strideproof.models.ir.form.results import everything
from strideproof.models.ir.form.spelling import Symbol
from strideproof.models.ir.ops import BUILT_IN_OPS, indexed_op
from strideproof.models.ir.outcome import Declined


def symbol(case: Case, name: str, code: str, negative: bool = False) -> Symbol:
    dtype, shape = case.types[name]
    return Symbol(code, dtype, [int(size) for size in shape], negative)


def spelled(
    spelling: Spelling, language: str, case: Case, node: Node, args: Sequence[Symbol], **more: Any
) -> Any:
    """A template is filled in, and a function is given what its parameters name."""
    if spelling is None:
        raise Declined(f"{node.op} has no {language} form", gap=node.op not in BUILT_IN_OPS)
    known = {"result": symbol(case, node.out, ""), **more}
    known |= everything(indexed_op(node.op), case.axes(node), args, node.attrs)
    if not isinstance(spelling, str):
        return ask(spelling, known)
    try:
        return spelling.format_map(
            {k: repr(v) if isinstance(v, str) else v for k, v in known.items()}
        )
    except (KeyError, AttributeError, IndexError, ValueError) as error:
        problem = f"cannot be filled in ({error!r}); put an operand, attribute or size in each {{}}"
        raise InputError(f"the {language} form of {node.op} {problem}") from None


def assigned(made: str | Sequence[str], names: Sequence[str]) -> list[str]:
    """The lines of a spelling, whose last is the expression for the results."""
    *before, last = [made] if isinstance(made, str) else made
    if before and before[0].startswith("y = ") and len(names) == 1 and last == "y":
        return [re.sub(r"\by\b", names[0], line) for line in before]
    return [*before, f"{', '.join(names)} = {last}"]


def result_names(at: int, node: Node) -> list[str]:
    return [f"t{at}" + f"_{n}" * (n > 0) for n in range(len(node.outs))]
