"""The kinds of operand. What makes one valid is data, so that drawing and shrinking can keep to it.

A function in a declaration asks for what it needs by the names of its parameters: operands,
attributes and named sizes.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor whose axes `pattern` names.

    `dtype` is one dtype, a list to draw from, or the name of an operand with the same one. The
    operand may exceed the sizes that `larger` names, and with `broadcasts` it need only broadcast
    to its pattern; `"assigned"` also allows more leading axes of size 1, as `x[i] = values` does.
    An `optional` one may be None.
    """

    pattern: str
    _: KW_ONLY
    dtype: str | Sequence[str] | None = None
    larger: str = ""
    broadcasts: bool | Literal["assigned"] = False
    optional: bool = False

    @property
    def limit(self) -> str | None:
        """The pattern of the size that bounds the values, if one does."""
        return None

    @property
    def constrained(self) -> bool:
        """Whether valid values take more than lying on an axis."""
        return True

    @property
    def may_share(self) -> bool:
        """Whether it can be valid with several elements at one address."""
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class Data(Operand):
    """Values that are moved or computed with. By default all of an op's data has one dtype.

    A `written` operand is also a result: updated, or under `--in-place` changed where it lies.
    `sorted` values ascend along the last axis. Without `nan` no element is NaN. `compared` values
    are drawn so that many are equal, or zero. A `scale` is drawn positive and near 1.
    """

    written: bool = False
    sorted: bool = False
    nan: bool = True
    compared: bool = False
    scale: bool = False

    @property
    def constrained(self) -> bool:
        return self.sorted or not self.nan

    @property
    def may_share(self) -> bool:
        return not self.sorted


@dataclass(frozen=True, eq=False, kw_only=True)
class Index(Operand):
    """Positions on the axis `into`, which may be a product such as `blocks*block_size`.

    With a `*group` for `into`, a last axis `#group` holds one coordinate for each of its axes, and
    a `variadic` operand is one tensor for each; otherwise the index counts through them all.

    With `wraps`, `-n` to `-1` count from the end. `padding` entries name no place: one value such
    as -1, any `"negative"` value, or any value `"outside"` the axis. `unique` and `sorted` hold for
    the whole index, or for each line `along` one axis. It names no place that the operand `apart`
    names. Entries outside the mask that `used` returns may hold anything.
    """

    into: str | None = None
    wraps: bool = False
    padding: int | Literal["negative", "outside"] | None = None
    unique: bool = False
    sorted: bool = False
    along: str | None = None
    apart: str | None = None
    used: Callable[..., Array] | None = None
    variadic: bool = False

    def __post_init__(self) -> None:
        padding = self.padding
        negative = isinstance(padding, int) and padding < 0
        if not (negative or padding in (None, "negative", "outside")):
            raise InputError(
                f'padding is {padding!r}; use a negative number, "negative" or "outside"'
            )
        if self.wraps and padding is not None:
            raise InputError("a negative index either wraps or is padding; keep one of the two")

    @property
    def constrained(self) -> bool:
        return self.unique or self.sorted or self.apart is not None

    @property
    def may_share(self) -> bool:
        return not (self.unique or self.sorted)

    @property
    def limit(self) -> str | None:
        return self.into


@dataclass(frozen=True, eq=False, kw_only=True)
class Offsets(Operand):
    """Where runs begin: along the last axis they ascend from 0 to the size `into`."""

    into: str

    @property
    def may_share(self) -> bool:
        return False

    @property
    def limit(self) -> str | None:
        return self.into


@dataclass(frozen=True, eq=False, kw_only=True)
class Lengths(Operand):
    """Counts, 0 or more. Each is at `most` one size, or together they make the size `total`."""

    most: str | None = None
    total: str | None = None

    def __post_init__(self) -> None:
        if self.most is not None and self.total is not None:
            raise InputError("Lengths takes most or total; keep one of the two")

    @property
    def may_share(self) -> bool:
        return self.total is None

    @property
    def limit(self) -> str | None:
        return self.total if self.most is None else self.most


@dataclass(frozen=True, eq=False, kw_only=True)
class Mask(Operand):
    """Bools. Once broadcast, at `most` as many are true as that pattern has elements."""

    most: str | None = None

    @property
    def constrained(self) -> bool:
        return self.most is not None

    @property
    def limit(self) -> str | None:
        return self.most


@dataclass(frozen=True, eq=False, kw_only=True)
class Integers(Operand):
    """Integers that steer the op and address no operand. They lie from `low` to `high`."""

    low: int
    high: int
