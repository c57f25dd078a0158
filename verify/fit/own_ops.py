"""Ops for an operator that computes no built-in one, from the calls that its tests make."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.textfile import read_text, write_atomic
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify.fit.declarations import HEADER, Declaration, declarations
from strideproof.verify.fit.examples import PLAIN_SHAPES, Example, examples, sampled, variations
from strideproof.verify.fit.trial import KernelDoesNotBuild, Score, Trials, small_cases
from strideproof.verify.native.build_cache import cache_folder, digest
from strideproof.verify.native.folder.definition import Definition
from strideproof.verify.native.folder.layout import OperatorFolder
from strideproof.verify.native.folder.scripts import IsolatedScript, compares_by_itself, script_of
from strideproof.verify.targets.folder_options import GUESSED_OP, Binding
from strideproof.verify.targets.reach import KEY
from strideproof.verify.user_code import load_ops

_FIRST_OPS, _MOST_OPS = 4, 12
_FAILING, _UNFIT = 4, 5  # ranks
_MOST_OFFERS = 48
_PROBE_ELEMS = (64, 64, 1024, 1024, 1024, 1 << 14, 1 << 14, 1 << 14, 1 << 17, 1 << 17)
_MOST_RUN = 12  # examples that the tiling accepts
_MOST_TRIALS = 400
_FIRST_CASES, _CASES = 3, 24
_MOSTLY = 0.75
_ON_TRIAL = "op_on_trial"
_REFUSED = "the reference declines"
PLAIN = Domain(graphs=False, layouts=("contiguous",), special_values=False, min_size=1)


@dataclass(frozen=True)
class OwnOps:
    """`file` declares them. `unusable` says why the golden script is not their reference."""

    file: Path
    bindings: tuple[Binding, ...]
    sources: tuple[str, ...]
    compared: bool
    unusable: str


@dataclass(frozen=True)
class _Draft:
    declaration: Declaration
    more: dict[str, str]
    clean: Score
    compared: Score

    @property
    def merit(self) -> tuple[float, int, float]:
        """A script that refuses the inputs on which the kernel strays does not make them valid."""
        return self.compared.share * self.clean.share, self.compared.agreed, self.clean.share

    @property
    def rank(self) -> int:
        """The lower the better. To fail on most cases says nothing if values are a guess."""
        ranks = (
            self.compared.perfect and self.clean.share >= _MOSTLY,
            self.merit[0] >= _MOSTLY,
            self.clean.perfect,
            self.clean.share >= _MOSTLY,
            not self.guesses_values,
            True,
        )
        return ranks.index(True)

    @property
    def guesses_values(self) -> bool:
        return not all(
            text.startswith(("Data", "Mask")) for text in self.declaration.operands.values()
        )


def _kept(drafts: list[_Draft]) -> list[_Draft]:
    """Those of the best rank that there is."""
    best = min((one.rank for one in drafts), default=_UNFIT)
    kept = [one for one in drafts if one.rank == best != _UNFIT]
    return kept[: 1 if best == _FAILING else _FIRST_OPS]


def _with_zero_data(case: Case) -> Case:
    (node,) = case.nodes
    zeros = {
        name: replace(case.inputs[name], source=np.zeros_like(case.inputs[name].storage()))
        for name, one in zip(node.args, case.axes(node).arguments, strict=True)
        if isinstance(one.operand, Data)
    }
    return case.with_values({**case.inputs, **zeros})


def _from_zeros(declaration: Declaration, definition: Definition) -> dict[str, str]:
    """A binding for each output that is no input."""
    texts = {
        one.name: declaration.values.get(one.name, "empty(None)") for one in definition.outputs
    }
    return {k: f"{v[:-1]}, zeros=True)" for k, v in texts.items() if v.startswith("empty(")}


def _news(tags: frozenset[str]) -> tuple[int, int]:
    return sum(tag.startswith(KEY) for tag in tags), len(tags)


def on_trial(op: str) -> Domain:
    """Small cases in one dtype, so that one build serves."""
    dtypes = indexed_op(op).dtypes
    dtype = "float32" if "float32" in dtypes else dtypes[0]
    return replace(PLAIN, ops=(op,), dtypes=(dtype,), max_size=12)


class Drafting:
    def __init__(self, folder: OperatorFolder, definition: Definition, trials: Trials) -> None:
        self._folder, self._definition, self._trials = folder, definition, trials
        self._golden = script_of(folder.path, "golden")
        self._header = HEADER.format(name=folder.name)
        self._names: dict[str, object] = {}
        self._trials_left = _MOST_TRIALS
        self._seen: set[object] = set()
        sampler = script_of(folder.path, "input")
        self._sampler = sampler and IsolatedScript(sampler, "input")
        self.problem = ""

    def own_ops(self, file: Path | None) -> OwnOps | None:
        """None if no guess runs, and then `problem` says why."""
        exec(self._header, self._names)
        script = self._names["golden"] = self._golden and IsolatedScript(self._golden, "golden")
        try:
            kept = self._drafts()
        finally:
            OPS.pop(_ON_TRIAL, None)
            for running in (script, self._sampler):
                if running:
                    running.close()
        if not kept:
            return None
        guessed = kept[0].guesses_values
        compared = all(one.compared.agreed or (one.compared.ran and not guessed) for one in kept)
        name = f"{self._folder.name}-{digest([str(self._folder.path)])}"
        is_cached, file = file is None, file or cache_folder() / name / "ops.py"
        bindings, text = [], self._header
        if compared and self._golden:
            way = os.path.relpath(self._golden.resolve(), file.resolve().parent)
            text += f"\ngolden = golden_script(Path(__file__).parent / {way!r})\n"
        for number, one in enumerate(kept, 1):
            name = f"{self._folder.name}{GUESSED_OP}{number}"
            text += one.declaration.text(name, self._definition, compared)
            bindings.append(one.declaration.binding(name, compared, **one.more))
        if not is_cached and file.exists() and read_text(file) != text:
            raise InputError(f"{file} exists and would be replaced; move it away first")
        write_atomic(file, text)
        load_ops([str(file)])
        unusable = getattr(script, "last_error", "") or kept[0].compared.problem
        sources = tuple(dict.fromkeys(one.declaration.source for one in kept))
        return OwnOps(file, tuple(bindings), sources, compared, "" if compared else unusable)

    def _drafts(self) -> list[_Draft]:
        """The first few examples that run. Then those that lead the tiling down other paths."""
        drafts: list[_Draft] = []
        found = self._unseen(examples(self._folder.path, self._definition))
        good: list[Example] = []
        for example in found:
            if good and example.source == PLAIN_SHAPES:
                break
            if best := self._best(example):
                drafts.append(best)
                good += [example] * (best.clean.share >= _MOSTLY)
            if len(good) >= _FIRST_OPS or len(drafts) >= _MOST_RUN or self._trials_left <= 0:
                break
        self.problem = next((one.clean.problem for one in drafts), self.problem)
        drafts = _kept(drafts)
        reached = frozenset[str]().union(*(self._paths(one.declaration) for one in drafts))
        offers = self._offers(chain(*(variations(one, self._definition) for one in good), found))
        while good and offers and len(drafts) < _MOST_OPS and self._trials_left > 0:
            offers.sort(key=lambda offer: _news(offer[1] - reached), reverse=True)
            example, paths = offers.pop(0)
            if paths <= reached:
                break
            if (best := self._best(example)) and best.rank <= drafts[0].rank:
                drafts.append(best)
                reached |= paths
                offers += self._offers(variations(example, self._definition))
        return drafts

    def _unseen(self, found: Iterable[Example]) -> Iterator[Example]:
        for example in found:
            first = next(declarations(example, self._definition), None)
            form = first and (*first.operands.values(), *sorted(first.values.items()))
            if form and form not in self._seen:
                self._seen.add(form)
                yield example

    def _offers(self, found: Iterable[Example]) -> list[tuple[Example, frozenset[str]]]:
        return [
            (example, self._paths(next(declarations(example, self._definition))))
            for example in islice(self._unseen(found), _MOST_OFFERS)
        ]

    def _paths(self, declaration: Declaration) -> frozenset[str]:
        choose, cases = Seeded(1), []
        with suppress(InputError):  # not every guess makes an op
            exec(declaration.text(_ON_TRIAL, self._definition, False), self._names)
            domain = replace(PLAIN, ops=(_ON_TRIAL,), dtypes=on_trial(_ON_TRIAL).dtypes)
            for elements in _PROBE_ELEMS:
                cases.append(one_op.structure(choose, domain, _ON_TRIAL, elements))
        return self._trials.paths(declaration.binding(_ON_TRIAL, False), cases)

    def _best(self, example: Example) -> _Draft | None:
        best = None
        if self._sampler:
            example = sampled(example, self._definition, self._sampler)
        for at, declaration in enumerate(declarations(example, self._definition)):
            draft = self._tried(declaration)
            if draft.clean.ran and (best is None or draft.merit > best.merit):
                best = draft
            if best is None and at >= 2:  # it is the shapes that the tiling refuses
                break
            refused = any(one.reason.startswith(_REFUSED) for one in draft.compared.results)
            untold = not draft.compared.ran and not (self._is_usable and draft.guesses_values)
            if draft.clean.perfect and (untold or (draft.compared.perfect and not refused)):
                break
            if draft.compared.agreed == _CASES and draft.clean.share >= _MOSTLY:
                break  # what still fails is more likely the kernel's fault than the guess's
        return best

    @property
    def _is_usable(self) -> bool:
        script = self._names["golden"]
        return isinstance(script, IsolatedScript) and not script.is_unusable

    def _tried(self, declaration: Declaration) -> _Draft:
        more: dict[str, str] = {}
        self._trials_left -= 1
        clean = self._score(declaration, False)
        if clean.ran and self._leaves_reserves(declaration, clean):
            more = _from_zeros(declaration, self._definition)
            clean = self._score(declaration, False, **more)
        elif not clean.agreed and clean.has_gaps:
            blank = {k: v for k, v in declaration.values.items() if v.startswith("empty(")}
            partly = {k: f"{v[:-1]}, complete=False)" for k, v in blank.items()}
            if len(partly) > 1 and (other := self._score(declaration, False, **partly)).agreed:
                clean, more = other, partly
        self.problem = self.problem or clean.problem
        usable = self._is_usable
        compared = self._score(declaration, True, **more) if usable and clean.ran else Score()
        if declaration.returns and usable and clean.ran and not compared.ran:
            declaration = replace(declaration, returns=())
            compared = self._score(declaration, True, **more)
        if not clean.ran and usable and any(one.gap for one in clean.results):
            declaration = replace(declaration, returns=())
            clean = compared = self._score(declaration, True)  # it alone knows the shapes
        return _Draft(declaration, more, clean, compared)

    def _leaves_reserves(self, declaration: Declaration, clean: Score) -> bool:
        """Whether outputs have room for the most results that there could be, as the script's own
        comparison suggests. Data of zeros tends to give the fewest."""
        if not (self._golden and compares_by_itself(self._golden)):
            return False
        cases = map(_with_zero_data, small_cases(on_trial(_ON_TRIAL), _FIRST_CASES))
        binding = declaration.binding(_ON_TRIAL, False)
        return clean.has_gaps or self._trials.score(binding, cases).has_gaps

    def _score(self, declaration: Declaration, golden: bool, /, **more: str) -> Score:
        try:
            exec(declaration.text(_ON_TRIAL, self._definition, golden), self._names)
            domain = on_trial(_ON_TRIAL)
            binding = declaration.binding(_ON_TRIAL, golden, **more)
            if not small_cases(domain, 1):  # the script refuses all, and may be slow about it
                return Score()
            for count in (_FIRST_CASES, _CASES):
                cases = small_cases(
                    domain, count, lambda case: case.elements > 4 * len(case.inputs)
                )
                score = self._trials.score(binding, cases or small_cases(domain, count))
                if not score.agreed and (
                    score.ran or len({one.reason for one in score.results}) == 1
                ):
                    break
        except KernelDoesNotBuild:
            raise
        except InputError:  # not every guess makes an op
            return Score()
        return score
