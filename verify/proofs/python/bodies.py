"""Follows the body of a user's theorem. Its `p` is the only way out of the interpreter."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from strideproof.verify.proofs.proof import Proof, SymbolicProof
from strideproof.verify.proofs.python.arrays import SymbolicArray
from strideproof.verify.proofs.python.interpreter import Interpreter
from strideproof.verify.proofs.python.kinds import Method, UnreadableText, is_data, type_name
from strideproof.verify.proofs.symbolic.path import PROVER, Path

_METHODS = {name for name in vars(Proof) if not name.startswith("_")}


class _BodyInterpreter(Interpreter):
    def __init__(self, path: Path, proof: Proof) -> None:
        super().__init__(path)
        self._proof = proof

    def attribute(self, owner: Any, name: str) -> Any:
        if owner is not self._proof:
            return super().attribute(owner, name)
        if name == "shown":
            return self.values.admit(dict(owner.shown))
        if name not in _METHODS:
            self.path.refuse(f"p.{name}, which is no method of a proof")
        return Method(self._merged if name == "call" else partial(self._tell, name))

    def _merged(self, function: Any, *args: Any, **keywords: Any) -> Any:
        with self.flow.merging():
            return self.flow.resolve(self.call(function, args, keywords))

    def _tell(self, method: str, /, *args: Any, **keywords: Any) -> Any:
        self.flow.commit()  # a claim has no guard
        given = dict(zip(_parameters(method), args, strict=False)) | keywords
        checked = partial(self._argument, method)
        if len(given) < len(args) + len(keywords):  # `assume`, or a wrong call
            args = tuple(checked("condition", arg) for arg in args)
            return getattr(self._proof, method)(*args, **keywords)
        return getattr(self._proof, method)(**{k: checked(k, v) for k, v in given.items()})

    def _argument(self, method: str, name: str, value: Any) -> Any:
        if (method, name) == ("show", "value"):
            return value
        if name == "function":
            return lambda at: self._data(self.flow.resolve(self.call(value, (at,), {})))
        if name == "label" and type(value) is UnreadableText:
            return "the claim"
        if name == "shape":
            value = list(self.values.plain(value))
        if type(value) is SymbolicArray and value.is_scalar and method in _COMPARING:
            return value.items[0]
        return self._data(value)

    def _data(self, value: Any) -> Any:
        if not is_data(value):
            self.path.refuse(f"a {type_name(value)} given to `p`; give integers or comparisons")
        return value


_COMPARING = ("assume", "claim", "lemma", "equal", "in_bounds", "fits")


def _parameters(method: str) -> tuple[str, ...]:
    code = getattr(Proof, method).__code__
    return tuple(code.co_varnames[1 : code.co_argcount])


def run_body(body: Callable[..., Any], proof: SymbolicProof, parameters: Mapping[str, Any]) -> None:
    """The prover's own theorems are written for symbolic values, so they run as they are."""
    code = getattr(body.func if type(body) is partial else body, "__code__", None)
    if code and code.co_filename.startswith(PROVER):
        body(proof, **parameters)
    else:
        _BodyInterpreter(proof.path, proof).follow(body, (proof,), parameters)
