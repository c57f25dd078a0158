"""The ways in which an operator's inputs and attributes might be those of an op."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, permutations, product
from typing import Any

from strideproof.models.ir.dtypes import INTEGERS
from strideproof.models.ir.form.attributes import Attribute, Axes, Axis, Choice, Place, Reduce, Size
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.operands import Data, Index, Mask, Operand
from strideproof.verify.formats.reading.calls import REDUCE_WORDS
from strideproof.verify.native.folder.definition import Attr, Definition, Port
from strideproof.verify.targets.folder_options import Binding

_MOST_PLACEMENTS = 4
_MOST_CANDIDATES = 160
_SORTED = re.compile(r"(^|_)sort")
AXIS = re.compile(r"(^|_)(axis|dim)$")


@dataclass(frozen=True)
class Candidate:
    """`values` are those of a `Binding`. The op's attributes that the operator lacks are `fixed`,
    and `reduces` are the ways to combine that it has a word for."""

    op: IndexedOp
    values: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    reduces: tuple[str, ...] = ()
    shares_memory: bool = False

    def given(self, /, **values: str) -> "Candidate":
        return replace(self, values={**self.values, **values})

    def fixing(self, name: str, value: object) -> "Candidate":
        return replace(self, fixed={**self.fixed, name: value})

    def uses(self, name: str) -> bool:
        return any(
            re.search(rf"\b{name}\b", text) for key, text in self.values.items() if key != "when"
        )

    @property
    def binding(self) -> Binding:
        tests = [f"{name} == {value!r}" for name, value in self.fixed.items()]
        own = self.values.get("when", "")
        when = " and ".join([*(one for one in tests if one not in own), *[f"({own})"] * bool(own)])
        return Binding(
            self.op.name, tuple({**self.values, **({"when": when} if when else {})}.items())
        )


@dataclass(frozen=True)
class OperatorFacts:
    """An operator: its definition, the strings in its host code, and what the user has bound."""

    definition: Definition
    words: frozenset[str]
    bound: Mapping[str, str]
    reads_strides: bool = False  # its host code asks for those of an input

    def free_inputs(self, made: Candidate) -> list[Port]:
        return [port for port in self.definition.inputs if port.name not in made.values]

    def free_attrs(self, made: Candidate, *kinds: str) -> list[Attr]:
        free = (one for one in self.definition.attrs if one.name not in made.values)
        return [one for one in free if not kinds or one.kind in kinds]


def candidates(
    facts: OperatorFacts, op: IndexedOp, fixed: Mapping[str, Any]
) -> Iterator[Candidate]:
    """The likeliest first. `fixed` has the attributes that the op's given name decides."""
    start = Candidate(op, facts.bound, fixed)
    complete = [
        [
            (made, rest)
            for made in _with_attributes(facts, placed, list(op.attrs))
            for rest in _completed(facts, made)
        ]
        for placed in islice(_placements(facts, start), _MOST_PLACEMENTS)
    ]
    plain = [rest for some in complete for _, rest in some]
    return islice(
        (one for step in _VARIANTS for made in plain for one in step(facts, made)),
        _MOST_CANDIDATES,
    )


def belies_its_name(facts: OperatorFacts, made: Candidate, told: Mapping[str, Any]) -> bool:
    """Whether it combines terms otherwise than the operator's name says. A kernel that agrees with
    that has a bug. What the user has `told` or bound stands."""
    op, words = made.op, re.findall(r"[A-Z][a-z]*|[a-z]+", facts.definition.op_type)
    named = {REDUCE_WORDS.get(word.lower()) for word in words} - {None, "none"}
    subtracts = any(word.lower().startswith("sub") for word in words)
    if any(
        text.startswith("-") and k not in facts.bound and text[1:] in op.args
        for k, text in made.values.items()
    ):
        return not subtracts
    chosen = op.reduce and op.reduce[0] in made.fixed and op.reduce[0] not in told
    return bool(chosen and named) and op.combines(made.fixed) not in named


def holds_integers(port: Port) -> bool:
    """Whether it has the dtypes of an index, and no others."""
    return set(port.dtypes) <= {*INTEGERS, None}


def _fits(operand: Operand, port: Port) -> bool:
    variadic = isinstance(operand, Index) and operand.variadic
    if variadic != (port.presence == "list"):
        return False
    if isinstance(operand, Mask):
        return bool({"bool", "uint8", "int8"} & set(port.dtypes))
    return isinstance(operand, Data) or bool(set(port.dtypes) & set(INTEGERS))


def _placements(facts: OperatorFacts, start: Candidate) -> Iterator[Candidate]:
    """Each operand at an input of its kind. A written one that only adds to zeros may have none."""
    op, ports = start.op, facts.free_inputs(start)
    operands = {k: one for k, one in op.signature.operands.items() if not start.uses(k)}
    needed = [role for role, one in operands.items() if not one.optional]
    found = []
    for roles in dict.fromkeys(
        map(tuple, (operands, needed, [r for r in needed if r not in op.written]))
    ):
        for chosen in permutations(ports, len(roles)):
            pairs = list(zip(roles, chosen, strict=True))
            if not all(_fits(operands[role], port) for role, port in pairs):
                continue
            spare = [port for port in ports if port not in chosen]
            if any(port.presence != "optional" and not holds_integers(port) for port in spare):
                continue
            odd = sum(isinstance(operands[r], Data) == holds_integers(p) for r, p in pairs)
            alike = sum(_alike(role, port.name) for role, port in pairs)
            order = [ports.index(port) for port in chosen]
            cost = (odd, len(operands) - len(roles), -alike, order != sorted(order), order)
            found.append((cost, pairs))
    for cost, pairs in sorted(found, key=lambda one: one[0]):
        if cost[0] == min(other[0] for other, _ in found):
            made = start.given(**{port.name: role for role, port in pairs})
            if left := [role for role in op.written if not made.uses(role)]:
                made = made.given(result=f"{left[0]} + out[0].reshape({left[0]}.shape)")
            absent = [f"{role} is None" for role in op.optional if not made.uses(role)]
            yield made.given(when=" and ".join(absent)) if absent else made


def _alike(role: str, name: str) -> bool:
    return role[:3] in name


def _with_attributes(
    facts: OperatorFacts, made: Candidate, names: Sequence[str]
) -> Iterator[Candidate]:
    if not names:
        yield made
        return
    name, *rest = names
    for one in [made] if made.uses(name) else _attribute(facts, made, name, made.op.attrs[name]):
        yield from _with_attributes(facts, one, rest)


def _attribute(
    facts: OperatorFacts, made: Candidate, name: str, attribute: Attribute
) -> Iterator[Candidate]:
    """As an attribute of the operator, in a tensor, or else with one value."""
    attrs = facts.free_attrs(made)
    carriers = [port.name for port in facts.free_inputs(made) if holds_integers(port)]
    same = [one.name for one in attrs if one.name == name]
    if isinstance(attribute, Reduce):
        yield from _reduce(facts, made, name, attribute)
    elif same and not isinstance(attribute, Place):
        yield made.given(**{name: name})
    elif isinstance(attribute, Axis):
        homes = [one.name for one in attrs if AXIS.search(one.name)] or carriers
        yield from (made.given(**{h: f"[{name}]" if h in carriers else name}) for h in homes)
        if not homes or homes is carriers:
            yield from [made] if name in made.fixed else (made.fixing(name, at) for at in (0, -1))
    elif isinstance(attribute, Axes):
        rank = f"{made.op.args[0]}.ndim"
        mask = f"[int(d in np.mod({name}, {rank})) for d in range({rank})]"
        yield from (made.given(**{home: mask}) for home in carriers[:1])
    elif isinstance(attribute, Size):
        yield from (made.given(**{home: f"[{name}]"}) for home in carriers)
        yield from (made.given(**{one.name: name}) for one in attrs if one.kind == "int")
        yield from _counted_by_its_last_id(facts, made, name)
    elif isinstance(attribute, Place):
        for home in (one for one in attrs if one.kind == "int" and _alike(name, one.name)):
            yield made.given(**{home.name: f"-1 if {name} is None else {name}"})
        yield made.fixing(name, None)
    elif name in made.fixed:
        yield made
    else:
        values = attribute.options if isinstance(attribute, Choice) else [attribute.default]
        yield from (made.fixing(name, value) for value in values if value is not None)


def _counted_by_its_last_id(
    facts: OperatorFacts, made: Candidate, count: str
) -> Iterator[Candidate]:
    """An operator that is told no number of segments may take it from sorted ids."""
    operands, size = made.op.signature.operands, made.op.attrs[count].of
    homes = {role: port for port, role in made.values.items() if role in operands}
    ids = next((k for k in homes if getattr(operands[k], "into", None) == size), None)
    index, data, outputs = operands.get(ids or ""), made.op.args[0], facts.definition.outputs
    if not isinstance(index, Index) or data not in homes or len(outputs) != 1:
        yield made
        return
    values, kept, axes = {}, f"{ids}", "1"
    if not index.sorted:
        yield made
        inside = f"({ids} >= 0) & ({ids} < {count})"
        kept, axes = f"{ids}[{inside}]", f"{ids}.ndim"
        values[homes[f"{ids}"]] = f"np.sort({kept})"
        values[homes[data]] = f"{data}[{inside}][np.argsort({kept})]"
    values[outputs[0].name] = f"empty([int({kept}.max()) + 1, *{data}.shape[{axes}:]])"
    missing = f"np.zeros(({count} - len(out[0]), *out[0].shape[1:]), out[0].dtype)"
    when = " and ".join(filter(None, [made.values.get("when"), f"{kept}.size"]))
    yield made.given(**values, result=f"np.concatenate([out[0], {missing}])", when=when)


def _reduce(
    facts: OperatorFacts, made: Candidate, name: str, reduce: Reduce
) -> Iterator[Candidate]:
    for home in facts.free_attrs(made, reduce.kind):
        if reduce.kind == "bool":
            yield from [made.given(**{home.name: name})] * (home.name == name)
            continue
        known = [str(home.default), *sorted(facts.words, key=len)]
        spelled = {
            own: next(w for w in (own, *known) if w in known and REDUCE_WORDS.get(w) == way)
            for own, way in reduce.ways.items()
            if any(w and not w.isdigit() and REDUCE_WORDS.get(w) == way for w in known)
        }
        if spelled:
            text = name if all(k == v for k, v in spelled.items()) else f"{spelled}[{name}]"
            ways = tuple(reduce.ways[own] for own in spelled)
            yield replace(made.given(**{home.name: text}), reduces=ways)
            return
    flags = [one.name for one in facts.free_attrs(made, "bool") if one.name == "accumulate"]
    if flags and name not in made.fixed and {"none", "add"} <= reduce.ways.keys():
        yield replace(made.given(accumulate=f"{name} == 'add'"), reduces=("none", "add"))
        return
    if name in made.fixed:
        yield made
        return
    adds_only = "result" in made.values and "result" not in facts.bound
    for own, way in reduce.ways.items():
        yield from [made.fixing(name, own)] * (way == "add" or not adds_only)


def _completed(facts: OperatorFacts, made: Candidate) -> Iterator[Candidate]:
    """With a value for each input and attribute that needs one."""
    op = made.op
    first = op.args[0]
    indices = [  # those that can be sorted: plain lists, not coordinates or lines of a tensor
        role
        for role, one in op.signature.operands.items()
        if isinstance(one, Index) and len(op.signature.patterns[role]) == 1
    ]
    unsorted = [
        role
        for role, one in op.signature.operands.items()
        if isinstance(one, Index) and not one.sorted
    ]
    masks = [role for role, one in op.signature.operands.items() if isinstance(one, Mask)]
    choices: dict[str, list[dict[str, str]]] = {}
    for port in facts.free_inputs(made):
        may_lack = port.presence == "optional" and not port.value_depend
        texts: list[dict[str, str]] = [{}] * may_lack
        if holds_integers(port):
            texts += [{port.name: f"np.cumsum({one}).reshape({one}.shape)"} for one in masks]
            texts += [{port.name: f"{first}.shape"}]
            for home in (
                k for k, text in made.values.items() if text in indices and not op.variadic
            ):
                flat = f"{made.values[home]}.reshape(-1)"
                order = f"np.argsort({flat}, kind='stable')"
                texts.append({home: f"np.sort({flat})", port.name: order})
        choices[port.name] = texts
    for attr in facts.free_attrs(made):
        if attr.required and attr.kind == "int":
            sizes = (f"{first}.shape[0]", f"int(np.prod({first}.shape[1:]))", f"{first}.shape[-1]")
            choices[attr.name] = [{attr.name: text} for text in sizes] + [{}]
    for picked in product(*choices.values()):
        one = made.given(**{name: text for some in picked for name, text in some.items()})
        # Small cases may well pass unsorted, so an input's name has the last word on that.
        if not any(_SORTED.search(name) and text in unsorted for name, text in one.values.items()):
            yield one


def _as_it_is(facts: OperatorFacts, made: Candidate) -> Iterator[Candidate]:
    yield made
    operands = made.op.signature.operands
    stretched = {
        k: f"whole[{v!r}]"
        for k, v in made.values.items()
        if v in operands and operands[v].broadcasts
    }
    if stretched:
        yield made.given(**stretched)
        flat = {
            k: f"{v}.reshape(-1)"
            for k, v in stretched.items()
            if isinstance(operands[made.values[k]], Data)
        }
        yield from [made.given(**stretched | flat)] * bool(flat)


def _subtracting(facts: OperatorFacts, made: Candidate) -> Iterator[Candidate]:
    """What takes its terms away adds their negatives."""
    op = made.op
    if op.reduce and op.reduce[0] in made.fixed and op.combines(made.fixed) == "add":
        terms = {k for k, one in op.signature.operands.items() if isinstance(one, Data)}
        negated = {k: f"-{v}" for k, v in made.values.items() if v in terms - set(op.written)}
        yield from [made.given(**negated)] * bool(negated and op.written)


def _in_its_input(facts: OperatorFacts, made: Candidate) -> Iterator[Candidate]:
    """The framework may give an output an input's memory, though their names differ."""
    name = facts.definition.outputs[0].name if facts.definition.outputs else None
    if (
        name
        and name not in made.values
        and made.op.written[:1] in [(v,) for v in made.values.values()]
    ):
        for one in (*_as_it_is(facts, made), *_subtracting(facts, made)):
            yield replace(one.given(**{name: made.op.written[0]}), shares_memory=True)


def _flipped(facts: OperatorFacts, made: Candidate) -> Iterator[Candidate]:
    """With one of the operator's other flags turned over."""
    for flag in facts.free_attrs(made, "bool"):
        yield made.given(**{flag.name: str(not flag.default)})


def flipped_if_negative(facts: OperatorFacts, made: Candidate, role: str) -> Iterator[Candidate]:
    """The same, but only for an index with a negative entry, so that both settings are run."""
    test = f"bool(({role} < 0).any())"
    if made.op.variadic:
        test = f"any((one < 0).any() for one in {role})"
    for flag in facts.free_attrs(made, "bool"):
        yield made.given(**{flag.name: "not " * bool(flag.default) + test})


_VARIANTS = (_as_it_is, _subtracting, _in_its_input, _flipped)
