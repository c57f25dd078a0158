"""A call whose decisions are wanted, in the runner."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import msgspec

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Finding, Raised
from strideproof.verify.decisions import LOG, DecisionLog
from strideproof.verify.targets import python_watch
from strideproof.verify.targets.reach import Marks
from strideproof.verify.targets.shared_batch import Job, Note

_Backend = Callable[[Any, dict[str, Array]], Mapping[str, object]]
_MOST_REPEATS = 3
_MOST_DECISIONS = 350  # as many as a note holds


class CallWatcher:
    """A first call may fill caches, so one that passes new places is repeated. What a case
    reports then does not depend on what this process ran before. Only the first call is judged."""

    def __init__(self, backend: _Backend) -> None:
        self._backend, self._log = backend, DecisionLog()
        self._steady: set[int] = set()
        self._python = True

    def run(
        self, job: Job, run: Callable[[Job, _Backend], Note | None]
    ) -> tuple[Note | None, bytes]:
        note, unjudged = run(job, self._watched), msgspec.structs.replace(job, outputs=[])
        if isinstance(note, Raised) and self._python and python_watch.has_twins():
            plain = run(job, self._backend)
            if not isinstance(plain, Raised) and isinstance(run(unjudged, self._watched), Raised):
                self._python, note = False, plain  # code that reads its own bytecode, say
        if isinstance(note, Finding):
            return note, b""
        for _ in range(_MOST_REPEATS):
            if (places := self._places()) in self._steady:
                break
            run(unjudged, self._watched)
            self._steady.update([places] * (places == self._places()))
        decisions = list(self._log.values())[-_MOST_DECISIONS:]
        return note, msgspec.json.encode(Marks(decisions=decisions))

    def _places(self) -> int:
        return hash(tuple(sorted(self._log)))

    def _watched(self, program: Any, inputs: dict[str, Array]) -> Mapping[str, object]:
        self._log = DecisionLog()
        token = LOG.set(self._log)
        try:
            with python_watch.watching(self._log) if self._python else nullcontext():
                return self._backend(program, inputs)
        finally:
            LOG.reset(token)
