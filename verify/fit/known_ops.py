"""Finding the op that an operator computes, and which of the op's inputs it serves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import INTEGERS
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.attributes import Rank
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.patterns import fixed_rank
from strideproof.models.ir.ops import INDEXED_OPS, aliases, indexed_op
from strideproof.strategies.domain import Domain
from strideproof.strategies.traits import has_negatives, layout_kinds
from strideproof.verify.fit.candidates import (
    Candidate,
    OperatorFacts,
    belies_its_name,
    candidates,
    flipped_if_negative,
)
from strideproof.verify.fit.trial import Score, Trials, small_cases
from strideproof.verify.formats.claims import claims, plain_name
from strideproof.verify.native.folder.operator import usable_columns
from strideproof.verify.targets.folder_target import NO_SCRIPT
from strideproof.verify.targets.single_values import has_single, with_single

_FIRST_CASES, _CASES = 6, 20
_FATAL = ("crash", "hang")
_MOST_HANGS = 40  # wrong operands may keep a kernel or a tiling busy on every try
_ENOUGH = 0.5  # of the cases, for a kernel with a bug still to be recognised
_MOSTLY = 0.75
_LIKED = ("float32", "float16", "int32", "int64")
_VIEWS = ("offset", "permuted", "gapped", "broadcast")
_VIEW_RANKS = (1, 2, 3)


class Guess(NamedTuple):
    """An op, with the attributes and the domain that its name brings."""

    op: IndexedOp
    fixed: Mapping[str, Any] = {}
    narrowed: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Tried:
    candidate: Candidate
    narrowed: Mapping[str, Any]
    kernel: Score
    golden: Score = field(default_factory=Score)

    @property
    def refuted(self) -> bool:
        """Whether the golden script computes something else."""
        return self.golden.ran >= _FIRST_CASES // 2 and self.golden.share < _ENOUGH

    @property
    def merit(self) -> tuple[bool, bool, float, int]:
        several = max(_FIRST_CASES // 2, len(self.golden.results) // 4)  # a few agree by chance
        confirmed = self.golden.share >= _MOSTLY and self.golden.agreed >= several
        return confirmed, not self.refuted, self.kernel.share, self.kernel.agreed

    @property
    def beyond_doubt(self) -> bool:
        """Many ops are alike on one axis, so a tiling that refuses most cases says little."""
        return self.convincing and self.kernel.perfect and self.kernel.ran > _ENOUGH * _CASES

    @property
    def fills_its_output(self) -> bool:
        kinds = {one.kind for one in self.kernel.results}
        return bool(self.kernel.agreed) and kinds <= {None, "mismatch"}

    @property
    def convincing(self) -> bool:
        by_kernel = self.kernel.share >= _ENOUGH and self.kernel.agreed >= _FIRST_CASES // 2
        return bool(self.kernel.ran) and (self.merit[0] or (by_kernel and not self.refuted))


def named_like(name: str) -> Iterator[Guess]:
    """The built-in ops that go by the operator's name, in case tables or among their own."""
    alias = next(
        (one for key, one in aliases().items() if plain_name(key) == plain_name(name)), None
    )
    for op, how in claims("ttk").get(plain_name(name), ()):
        narrowed = alias.alias.narrowed if alias and alias.op is op else {}
        yield from [Guess(op, how.fixed, narrowed)] * (op.name in INDEXED_OPS)
    if alias and isinstance(alias.op, IndexedOp):
        yield Guess(alias.op, alias.alias.fixed, alias.alias.narrowed)


@dataclass
class OpSearch:
    """`wanted` is what the user's settings leave of the domain."""

    facts: OperatorFacts
    trials: Trials
    wanted: Domain
    has_golden: bool
    problem: str = ""  # of the first binding that did not run
    _plain: dict[str, list[Case]] = field(default_factory=dict)

    def built_in(self, name: str) -> Tried | None:
        """One that has the operator's name needs less to agree, and the others are not tried."""
        best = self.best(list(named_like(name)))
        if best and (best.convincing or (best.kernel.agreed and not best.refuted)):
            return best
        words = set(name.split("_"))
        ops = sorted(INDEXED_OPS, key=lambda op: -len(words & set(op.split("_"))))
        other = self.best([Guess(indexed_op(op)) for op in ops])
        if other and other.convincing:
            return other
        return (
            best
            if best and best.kernel.ran and not self.has_golden and self._wrong_values(best)
            else None
        )

    def _wrong_values(self, tried: Tried) -> bool:
        return all(one.kind in (None, "mismatch", "unwritten") for one in tried.kernel.results)

    def best(self, guesses: Sequence[Guess]) -> Tried | None:
        best, hangs = None, 0
        for op, fixed, narrowed in guesses:
            copies = False  # its input to its output, so that the two need not share memory
            for candidate in candidates(self.facts, op, fixed):
                belied = not self.has_golden and belies_its_name(self.facts, candidate, fixed)
                if belied or (copies and candidate.shares_memory):
                    continue
                tried = self._try(candidate, narrowed)
                copies = copies or (tried.fills_its_output and not candidate.shares_memory)
                if tried.kernel.ran and (best is None or tried.merit > best.merit):
                    best = tried
                hangs += sum(one.kind == "hang" for one in tried.kernel.results)
                if (best is tried and tried.beyond_doubt) or hangs > _MOST_HANGS:
                    return best
        return best

    def _try(self, candidate: Candidate, narrowed: Mapping[str, Any]) -> Tried:
        binding = candidate.binding
        alike = repr(
            (self.served(candidate), narrowed, binding.op, dict(binding.values).get("when"))
        )
        if alike not in self._plain:
            self._plain[alike] = self.cases(candidate, narrowed)
        cases = self._plain[alike]
        tried = Tried(candidate, narrowed, self.trials.score(binding, cases[:_FIRST_CASES]))
        if tried.kernel.agreed or tried.kernel.ran < _FIRST_CASES // 2:
            tried = replace(tried, kernel=self.trials.score(binding, cases))
        self.problem = self.problem or tried.kernel.problem
        if self.has_golden and tried.kernel.ran:
            golden = self.trials.score(binding, cases[: _FIRST_CASES // 2], "golden")
            if golden.agreed or tried.kernel.agreed:
                golden = self.trials.score(binding, cases, "golden")
            tried = replace(tried, golden=golden)
            if any(one.reason == NO_SCRIPT or one.kind in _FATAL for one in tried.golden.results):
                self.has_golden, tried = False, replace(tried, golden=Score())
        return tried

    def cases(
        self, candidate: Candidate, narrowed: Mapping[str, Any], wanted: Any = bool, **more: Any
    ) -> list[Case]:
        """Plain ones in one dtype, so that one build serves."""
        op = candidate.op
        try:
            keys = {
                "ranks": range(1, max(3, fixed_rank(op.signature.patterns[op.args[0]])) + 1),
                **narrowed,
                **self.served(candidate),
            }
            for key in ("dtypes", "index_dtypes"):
                own = [one for one in keys[key] if one in getattr(self.wanted, key)] or keys[key]
                keys[key] = [next((one for one in _LIKED if one in own), *own[:1] or [None])]
            plain = dict.fromkeys(
                (
                    "negative_indices",
                    "negative_axes",
                    "special_values",
                    "partial_index",
                    "batch_dims",
                ),
                False,
            )
            sizes = {"min_size": 2, "max_size": 6, "layouts": ["contiguous"], "graphs": False}
            domain = Domain(ops=(candidate.op.name,), **{**keys, **plain, **sizes, **more})
        except CaseError:
            return []
        absent = [
            role
            for role in candidate.op.optional
            if f"{role} is None" in candidate.values.get("when", "")
        ]
        return small_cases(
            domain, _CASES, lambda case: wanted(case) and set(absent) <= set(case.nodes[0].absent)
        )

    def served(self, candidate: Candidate) -> dict[str, Any]:
        """The part of a domain that the definition and the binding decide."""
        definition, op = self.facts.definition, candidate.op
        columns = usable_columns((*definition.inputs, *definition.outputs))
        keys: dict[str, Any] = {"fixed": candidate.fixed, "layouts": ("contiguous",)}
        for key, is_data in (("dtypes", True), ("index_dtypes", False)):
            roles = [
                k for k, one in op.signature.operands.items() if isinstance(one, Data) == is_data
            ]
            ports = [
                port
                for role in roles
                for port in definition.inputs
                if Candidate(op, {port.name: candidate.values.get(port.name, "")}).uses(role)
                and not candidate.values[port.name].startswith(f"{role}.shape")
            ]
            dtypes = {port.dtypes[at] for port in ports[:1] for at in columns}
            known = op.dtypes if is_data else INTEGERS
            keys[key] = tuple(one for one in known if one in dtypes) or (
                known if is_data else ("int32", "int64")
            )
        if candidate.reduces:
            keys["reduces"] = candidate.reduces
        keys["batch_dims"] = any(
            isinstance(one, Rank) and one.extension and candidate.uses(k)
            for k, one in op.attrs.items()
        )
        return keys

    def widened(self, tried: Tried) -> tuple[Candidate, dict[str, Any], bool]:
        """The binding and domain with all that the operator is seen to serve.

        The flag says that it fails on negative indices.
        """
        made, left_out = tried.candidate, False
        keys = {**tried.narrowed, **self.served(made)}
        operands = made.op.signature.operands
        if wrapping := [k for k, one in operands.items() if isinstance(one, Index) and one.wraps]:
            cases = self.cases(made, tried.narrowed, _has_negative_index, negative_indices=True)
            ways = (made, *flipped_if_negative(self.facts, made, wrapping[0]))
            able = next((one for one in ways if self._serves(tried, one, cases)), None)
            keys["negative_indices"], made = able is not None, able or made
            left_out = able is None
        made = self._with_singles(tried, made)
        read = [k for k, v in made.values.items() if v in operands and v not in made.op.written]
        read = [
            name
            for name in read
            if not (made.op.variadic and made.values[name] == made.op.args[-1])
        ]
        for names in (read, read[:1]) if read else ():
            viewing = made.given(**{name: f"view({made.values[name]})" for name in names})
            roles = [made.values[name] for name in names]
            cases = self.cases(
                made, tried.narrowed, lambda c, r=roles: _is_strided(c, r), layouts=_VIEWS
            )
            if self._serves(tried, viewing, cases):
                return viewing, keys | {"layouts": _VIEWS}, left_out
        if read and self.facts.reads_strides and (some := self._by_ranks(tried, made, read)):
            return some, keys | {"layouts": _VIEWS}, left_out
        return made, keys, left_out

    def _with_singles(self, tried: Tried, made: Candidate) -> Candidate:
        """With one value for the terms, if the tiling has code for that and the kernel agrees."""
        op, cases = made.op, self.cases(made, tried.narrowed)
        for name, text in made.values.items() if op.written else ():
            role = text.removeprefix("-")
            is_data = isinstance(op.signature.operands.get(role), Data)
            if is_data and role not in op.written and name not in self.facts.bound:
                other = made.given(**{name: text.replace(role, f"single({role})")})
                singles = [with_single(case, [role]) for case in cases]
                singles = [case for case in singles if has_single(case, [role])]
                paths = partial(self.trials.paths, other.binding)
                if paths(singles) - paths(cases) and self._serves(tried, other, singles):
                    return other
        return made

    def _by_ranks(self, tried: Tried, made: Candidate, names: Sequence[str]) -> Candidate | None:
        """With views at those ranks that take them. At others, the layer above must copy them."""
        roles = {name: made.values[name] for name in names}
        viewing = made.given(**{name: f"view({role})" for name, role in roles.items()})
        told = [role for role in roles.values() if role not in made.op.optional]
        is_strided = partial(_is_strided, roles=list(roles.values()))
        groups: dict[tuple[int, ...], list[Case]] = {}
        for rank, index_rank in product(_VIEW_RANKS, repeat=2):
            more = {"layouts": _VIEWS, "ranks": [rank], "index_ranks": [index_rank]}
            for case in self.cases(made, tried.narrowed, is_strided, **more):
                named = dict(zip(case.nodes[0].roles, case.nodes[0].args, strict=True))
                ranks = tuple(len(case.inputs[named[role]].shape) for role in told)
                groups.setdefault(ranks, []).append(case)
        able = [k for k, cases in groups.items() if self._serves(tried, viewing, cases[:_CASES])]
        test = f"[{', '.join(f'{role}.ndim' for role in told)}] in {list(map(list, able))}"
        texts = {name: f"view({role}, {test})" for name, role in roles.items()}
        return made.given(**texts) if able else None

    def _serves(self, tried: Tried, candidate: Candidate, cases: Sequence[Case]) -> bool:
        score = self.trials.score(candidate.binding, cases, "inputs")
        return score.agreed >= _FIRST_CASES // 2 and score.share >= _MOSTLY * tried.kernel.share


def _has_negative_index(case: Case) -> bool:
    return any(has_negatives(case.inputs[name]) for name in case.nodes[0].index_args)


def _is_strided(case: Case, roles: Sequence[str]) -> bool:
    named = dict(zip(case.nodes[0].roles, case.nodes[0].args, strict=True))
    return all(
        layout_kinds(case.inputs[named[role]]) - {"contiguous", "offset"}
        for role in roles
        if role in named
    )
