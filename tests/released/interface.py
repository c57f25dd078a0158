"""What a release offers, as plain data. `record.py` stores it, and the tests compare with it."""

import inspect
import re
from importlib import import_module

PACKAGES = ("strideproof", "strideproof.native", "strideproof.proofs", "strideproof.strategies")
NAMED_BY_THE_MANUAL = (
    "strideproof.models.passes.templates.plan",
    "strideproof.strategies.graphs.gather_graph",
    "strideproof.strategies.graphs.general_graph",
    "strideproof.verify.campaign.folder.load",
    "strideproof.verify.cli.main",
)


def exported():
    names = [f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__]
    return [*names, *NAMED_BY_THE_MANUAL]


def find(name):
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(module), attribute)


def parameters(function):
    """Each as `[name, kind]`, then its default if it has one: `...` where that is no literal."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    rows = []
    for one in found:
        is_literal = one.default is None or type(one.default) in (bool, int, float, str)
        default = [repr(one.default) if is_literal else "..."]
        rows.append([one.name, one.kind.name, *([] if one.default is one.empty else default)])
    return rows


def members(cls):
    """The public fields and properties, as None, and the parameters of the public methods."""
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("strideproof"):
            for name in (*inspect.get_annotations(base), *vars(base)):
                member = getattr(cls, name, None)
                is_method = inspect.isfunction(member) or inspect.ismethod(member)
                found[name] = parameters(member) if is_method else None
    return {name: found[name] for name in sorted(found) if not name.startswith("_")}


def describe(name):
    """`{name: parameters}` of a function, or of a class and its members."""
    thing = find(name)
    inside = members(thing) if inspect.isclass(thing) else {}
    return {name: parameters(thing)} | {f"{name}.{key}": value for key, value in inside.items()}


def flags(help_of, command=""):
    """Every command and flag that `--help` lists. `help_of(command)` gives that text."""
    rest, _, commands = help_of(command).partition("\nCommands:")
    for column in re.findall(r"^  (-.*?)(?:  |$)", rest, re.MULTILINE):
        for flag in re.findall(r"(?<!\S)--?[a-z][\w-]*", column):
            yield f"{command} {flag}".strip()
    for name in re.findall(r"^  (\w+)", commands.partition("\n\n")[0], re.MULTILINE):
        yield from flags(help_of, f"{command} {name}")


# Their keys are data, such as reasons for declines, or else they hold a case file.
_OPAQUE = ("declines", "case")


def keys(document, path=""):
    """Every key of a JSON document, by its path."""
    if isinstance(document, list):
        return {key for item in document for key in keys(item, f"{path}[]")}
    if not isinstance(document, dict) or path.endswith(_OPAQUE):
        return set()
    below = [keys(value, f"{path}.{key}") for key, value in document.items()]
    return {f"{path}.{key}" for key in document}.union(*below)
