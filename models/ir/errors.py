"""Errors that are the user's to fix. The command line prints them on one line and exits 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix."""


class CaseError(InputError):
    """A malformed, inconsistent or oversized case."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem

    def within(self, parent: str) -> "CaseError":
        """The same error, with its field named from one level further out."""
        return type(self)(f"{parent}.{self.field}" if self.field else parent, self.problem)


def suggest(word: str, known: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, or else the choices."""
    names = list(known)
    close = get_close_matches(word.lower(), names, n=1) or get_close_matches(word, names, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    if not names:
        return "none is allowed here"
    return f"use one of {', '.join(names[:32])}{', ...' if len(names) > 32 else ''}"


class BrokenReference(InputError):
    """The reference of a user's op failed on a valid input."""


class ReferenceRefuses(CaseError):
    """Only running an op's reference tells the types of its results, and it refused."""
