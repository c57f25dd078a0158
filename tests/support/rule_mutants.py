"""Plants small changes in layout rules."""

import ast
import random
from pathlib import Path

_SOURCE = Path(__file__).with_name("rules.py").read_text()
_FAMILIES = (
    (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
    (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod),
    (ast.And, ast.Or),
    (ast.Break, ast.Continue, ast.Pass),
)
_NAMES = (("all", "any"), ("min", "max"), ("size", "stride", "span"), ("shape", "strides"))


def _changed(node, rng):
    """Something to put in a node's place, or None."""
    for family in _FAMILIES:
        if type(node) in family:
            return rng.choice([kind for kind in family if kind is not type(node)])()
    if isinstance(node, ast.Constant) and type(node.value) in (int, bool):
        flipped = not node.value if type(node.value) is bool else node.value + rng.choice((-1, 1))
        return ast.Constant(flipped)
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        for names in _NAMES:
            if node.id in names:
                return ast.Name(rng.choice(names), ast.Load())
    return ast.Pass() if isinstance(node, ast.AugAssign) else None


def _mutate(function, rng):
    while True:
        parent = rng.choice(list(ast.walk(function)))
        for field, value in ast.iter_fields(parent):
            children = value if isinstance(value, list) else [value]
            at = rng.randrange(len(children)) if children else None
            if at is not None and rng.random() < 0.3 and (new := _changed(children[at], rng)):
                children[at] = new
                setattr(parent, field, children if isinstance(value, list) else new)
                return


def mutants(seed, count):
    """Source files, each with the name of the rule in it that was changed."""
    rng = random.Random(seed)
    for _ in range(count):
        tree = ast.parse(_SOURCE)
        functions = {n.name: n for n in tree.body if isinstance(n, ast.FunctionDef)}
        name = rng.choice([name for name in functions if not name.startswith("_")])
        parts = [functions[name]]
        parts += [functions[n.id] for n in ast.walk(parts[0]) if getattr(n, "id", "") in functions]
        for _ in range(rng.choice((1, 1, 2))):
            _mutate(rng.choice(parts), rng)
        yield ast.unparse(tree), name
