"""Ops for an operator that computes no built-in one, from the calls that its tests make."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.textfile import read_text, write_atomic
from strideproof.strategies.domain import Domain
from strideproof.verify.fit.declarations import HEADER, Declaration, declarations
from strideproof.verify.fit.examples import PLAIN_SHAPES, Example, examples, sampled
from strideproof.verify.fit.trial import Score, Trials, small_cases
from strideproof.verify.native.build_cache import cache_folder, digest
from strideproof.verify.native.folder.definition import Definition
from strideproof.verify.native.folder.layout import OperatorFolder
from strideproof.verify.native.folder.scripts import IsolatedScript, script_of
from strideproof.verify.targets.folder_options import GUESSED_OP, Binding
from strideproof.verify.user_code import load_ops

_MOST_OPS = 4
_MOST_RUN = 12  # examples that the tiling accepts
_MOST_TRIALS = 400
_FIRST_CASES, _CASES = 3, 24
_MOSTLY = 0.75
_ON_TRIAL = "op_on_trial"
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
    def merit(self) -> tuple[float, float]:
        return self.compared.share, self.clean.share

    @property
    def guesses_values(self) -> bool:
        return not all(
            text.startswith(("Data", "Mask")) for text in self.declaration.operands.values()
        )


def _kept(drafts: list[_Draft]) -> list[_Draft]:
    """The best kind that there is. To fail on most cases says nothing if values are a guess."""
    kinds = (
        [one for one in drafts if one.compared.perfect],
        [one for one in drafts if one.compared.share >= _MOSTLY],
        [one for one in drafts if one.clean.perfect],
        [one for one in drafts if one.clean.share >= _MOSTLY],
        [one for one in drafts if not one.guesses_values][:1],
    )
    return next(filter(None, kinds), [])[:_MOST_OPS]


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
        self.problem = ""

    def own_ops(self, file: Path | None) -> OwnOps | None:
        """None if no guess runs, and then `problem` says why."""
        exec(self._header, self._names)
        script = self._names["golden"] = self._golden and IsolatedScript(self._golden, "golden")
        try:
            drafts = list(islice(self._drafts(), _MOST_RUN))
        finally:
            OPS.pop(_ON_TRIAL, None)
            if script:
                script.close()
        kept = _kept(drafts)
        if not kept:
            self.problem = next((one.clean.problem for one in drafts), self.problem)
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

    def _drafts(self) -> Iterator[_Draft]:
        seen, good = set(), 0
        for example in self._examples():
            some = list(declarations(example, self._definition))
            form = some and (*some[0].operands.values(), *some[0].values.values())
            if not some or form in seen:
                continue
            if (
                good >= _MOST_OPS
                or self._trials_left <= 0
                or (good and example.source == PLAIN_SHAPES)
            ):
                return
            seen.add(form)
            if best := self._best(some):
                good += best.clean.share >= _MOSTLY
                yield best

    def _examples(self) -> Iterator[Example]:
        found = examples(self._folder.path, self._definition)
        if (path := script_of(self._folder.path, "input")) is None:
            yield from found
            return
        with closing(IsolatedScript(path, "input")) as script:
            yield from (sampled(example, self._definition, script) for example in found)

    def _best(self, some: list[Declaration]) -> _Draft | None:
        best = None
        for at, declaration in enumerate(some):
            draft = self._tried(declaration)
            if draft.clean.ran and (best is None or draft.merit > best.merit):
                best = draft
            if best is None and at >= 2:  # it is the shapes that the tiling refuses
                break
            if draft.clean.perfect and (draft.compared.perfect or not draft.compared.ran):
                break
            if draft.compared.agreed == _CASES and draft.clean.share >= _MOSTLY:
                break  # what still fails is more likely the kernel's fault than the guess's
        return best

    def _tried(self, declaration: Declaration) -> _Draft:
        more: dict[str, str] = {}
        self._trials_left -= 1
        clean = self._score(declaration, False)
        if not clean.agreed and any(one.kind == "unwritten" for one in clean.results):
            blank = {k: v for k, v in declaration.values.items() if v.startswith("empty(")}
            partly = {k: f"{v[:-1]}, complete=False)" for k, v in blank.items()}
            if len(partly) > 1 and (other := self._score(declaration, False, **partly)).agreed:
                clean, more = other, partly
        self.problem = self.problem or clean.problem
        script = self._names["golden"]
        usable = isinstance(script, IsolatedScript) and not script.is_unusable
        compared = self._score(declaration, True, **more) if usable and clean.ran else Score()
        if not clean.ran and usable and any(one.gap for one in clean.results):
            clean = compared = self._score(declaration, True)  # it alone knows the shapes
        return _Draft(declaration, more, clean, compared)

    def _score(self, declaration: Declaration, golden: bool, /, **more: str) -> Score:
        with suppress(InputError):  # not every guess makes an op
            exec(declaration.text(_ON_TRIAL, self._definition, golden), self._names)
            domain = on_trial(_ON_TRIAL)
            binding = declaration.binding(_ON_TRIAL, golden, **more)
            for count in (_FIRST_CASES, _CASES):
                cases = small_cases(
                    domain, count, lambda case: case.elements > 4 * len(case.inputs)
                )
                score = self._trials.score(binding, cases or small_cases(domain, count))
                if not score.agreed and (
                    score.ran or len({one.reason for one in score.results}) == 1
                ):
                    break
            return score
        return Score()
