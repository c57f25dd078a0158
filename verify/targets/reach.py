"""What a call reached of a target's code, on its way from the runner to the worker.

A table is a file of tags, one for each source line or tiling key of a build. A call reports one
bit for each tag, so that a thousand lines cost a few hundred bytes.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec

from strideproof.verify.decisions import BRANCH, Decision, tags_of

KEY, LINE = "key:", "line:"  # as in `key:201` and `line:my_op/op_kernel/my_op.cpp:17`
CODE_TAGS = (KEY, LINE, BRANCH)
TILE = -1  # for the place of a comparison: the second number may be the length of a tile
MOST_SWITCH = 8  # up to here, the trait in a sign is its field's own number
_FIELDS, _TRAITS, _KINDS = 1 << 15, 1 << 4, 1 << 12


def sign_of(kind: int, field: int, trait: int) -> int:
    """One number for a trait of a field of the tiling's record, in some kind of plan."""
    return (kind % _KINDS * _FIELDS + field % _FIELDS) * _TRAITS + trait


def field_of(sign: int) -> tuple[int, int]:
    """The field, and its trait."""
    return divmod(sign % (_FIELDS * _TRAITS), _TRAITS)


class Marks(msgspec.Struct, array_like=True):
    """`bits` is by the table's path, in hexadecimal, and `tags` are in no table.

    `compared`, `signs` and `decisions` are those of a `Run`.
    """

    bits: dict[str, str] = {}
    tags: list[str] = []
    compared: list[tuple[int, int, int]] = []
    signs: list[int] = []
    decisions: list[Decision] = []

    def add(self, table: Path, bits: int) -> None:
        self.bits[str(table)] = f"{bits | int(self.bits.get(str(table), '0'), 16):x}"

    def files(self) -> frozenset[str]:
        """The names of those that have a line among the `bits`."""
        return frozenset().union(*(_files_in(path, bits) for path, bits in self.bits.items()))


class Table(msgspec.Struct):
    """`blocks` gives the tags of each block of code, by its offset in the library."""

    tags: list[str]
    blocks: Mapping[int, list[int]] = {}


class Reach(NamedTuple):
    reached: frozenset[str] = frozenset()
    reachable: tuple[frozenset[str], ...] = ()
    compared: Sequence[tuple[int, int, int]] = ()
    signs: Sequence[int] = ()
    decisions: Sequence[Decision] = ()


def read(marks: Iterable[bytes]) -> Reach:
    """Of all the calls that left these marks."""
    reached: set[str] = set()
    tables, compared, signs, decisions = [], [], [], []
    for one in (msgspec.json.decode(raw, type=Marks) for raw in marks if raw):
        reached.update(one.tags)
        compared += one.compared
        signs += one.signs
        decisions += one.decisions
        for path, bits in one.bits.items():
            reached |= _set_in(path, bits)
            tables.append(_tags(path)[1])
    return Reach(tags_of(decisions).union(reached), tuple(tables), compared, signs, decisions)


@lru_cache(maxsize=1024)
def _set_in(path: str, bits: str) -> frozenset[str]:
    return frozenset(compress(_tags(path)[0], map("1".__eq__, f"{int(bits, 16):b}"[::-1])))


@lru_cache(maxsize=1024)
def _files_in(path: str, bits: str) -> frozenset[str]:
    files = {tag.rpartition(":")[0] for tag in _set_in(path, bits) if tag.startswith(LINE)}
    return frozenset(file.rpartition("/")[2] for file in files)


@lru_cache(maxsize=1024)
def _tags(path: str) -> tuple[list[str], frozenset[str]]:
    tags = msgspec.json.decode(Path(path).read_bytes(), type=Table).tags
    return tags, frozenset(tags)
