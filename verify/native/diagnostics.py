"""Turns a compiler's pages of errors into one line, and refuses what would build wrongly."""

import re
from collections.abc import Iterable
from pathlib import Path

from strideproof.models.ir.errors import InputError

_PLACE = r"(?P<file>[^\n]+?):(?P<line>\d+):(?:\d+:)? +"
_ERROR = re.compile(rf"^{_PLACE}(?:fatal )?error: (?P<text>.*)", re.MULTILINE)
_REQUIRED = re.compile(rf"^{_PLACE}required from", re.MULTILINE)
_NO_STAND_IN = "is not declared: it is misspelled or has no stand-in; declare it in a `prelude`"

# The first row that matches the first error explains it.
_CAUSES = (
    (r"(.+): No such file or directory", "{0} was not found; add its folder to `includes`"),
    (
        r"'(DTYPE_\w+)' (?:was not declared|does not name|has not been)",
        "{0} is not defined; give it in `defines`",
    ),
    (
        r"'SpTilingData' (?:was not declared|does not name|has not been)",
        "GET_TILING_DATA does not know its struct; give `tiling`, or use REGISTER_TILING_DEFAULT",
    ),
    (
        r"'nlohmann' (?:was not declared|does not name|has not been|is not a namespace)",
        "nlohmann's JSON library is missing; install it (apt install nlohmann-json3-dev), "
        "or add its folder to `includes`",
    ),
    (r"'(\w+)' is not a member of '([\w:]+)", "{1}::{0} " + _NO_STAND_IN),
    (r"'(\w+)' in namespace '([\w:]+)' does not name", "{1}::{0} " + _NO_STAND_IN),
    (r"'(?:class|struct) ([\w:]+).*' has no member named '(\w+)'", "{0}::{1} " + _NO_STAND_IN),
    (r"there are no arguments to '(\w+)'", "{0} " + _NO_STAND_IN),
    (r"'([\w:]+)' (?:was not declared|does not name a|has not been decl)", "{0} " + _NO_STAND_IN),
    (
        r"no matching function for call to '((?:\w+::)*\w+)",
        "no form of {0} takes these arguments: they are wrong, or that form has no stand-in",
    ),
    (r"static assertion failed: (.*)", "{0}"),
)

# With the address-space keywords empty these compile, but to something else than on the device.
_MISREAD = (
    (
        re.compile(r"^[ \t]*(?:(?:static|extern)\s+)?__ubuf__\s+[\w:]+\s+\w+\s*\[[^;=(),]*;", re.M),
        "an array declared __ubuf__ has no stand-in; take it from a TBuf and pass the pointer",
    ),
    (
        re.compile(r"typedef\s+(?!(?:u?int32_t|int|float)\s)\w+\s+\w+\s+\w+\(\(ext_vector_type"),
        "ext_vector_type has a stand-in for 32-bit elements only; use a struct",
    ),
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def summarize(output: str, package: Path) -> str:
    """The first error, at the user's own line even if it arose inside a stand-in."""
    error = _ERROR.search(output)
    if error is None:
        if missing := re.search(r"undefined reference to `(.*)'", output):
            return f"{missing[1]} is declared but never defined; include the file that defines it"
        return f"the compiler failed: {output.strip().splitlines()[-1:] or ['no output']}"[:300]
    places = [error, *_REQUIRED.finditer(output, 0, error.start())]
    own = (p for p in places if p["file"][0] == "/" and not Path(p["file"]).is_relative_to(package))
    place = next(own, None)
    if place is None and "entry.cpp" in output and re.search("SP_ENTRY|kEntry", output):
        if assertion := re.match(r"static assertion failed: (.*)", error["text"]):
            return assertion[1]
        return "`entry` names no single function; give its full name, with any template arguments"
    where = f"{place['file']}:{place['line']}: " if place else ""
    for pattern, cause in _CAUSES:
        if match := re.match(pattern, error["text"]):
            return where + cause.format(*match.groups())
    return where + error["text"][:200]


def code_of(path: Path) -> str:
    """The file without its comments, line for line. Code is ASCII in any encoding that builds."""
    text = path.read_bytes().decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def refuse_misread(paths: Iterable[Path]) -> None:
    for path in paths:
        code = code_of(path)
        for pattern, problem in _MISREAD:
            if match := pattern.search(code):
                line = code.count("\n", 0, match.start()) + 1
                raise InputError(f"{path}:{line}: {problem}")
