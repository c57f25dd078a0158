"""Data whose every element tells: a misplaced, dropped or narrowed value changes the result.

Values are scaled to their use, so that float arithmetic seldom overflows and stays comparable.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from math import log2
from typing import Literal, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INEXACT,
    NAMES,
    Array,
    float_info,
    integer_range,
    itemsize,
)
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import layouts
from strideproof.strategies.traits import Layout, layout_of

Use = Literal["move", "order", "sum", "product", "positive"]

# A larger tensor is a plain `fill`, which keeps its case file small.
MAX_LISTED_ELEMS = 1 << 18
_POOL_WORDS = 1 << 16

_ZEROS = (0.0, -0.0)
_SPECIALS = ((np.nan,), (np.nan,), (np.inf,), (-np.inf,), (np.nan, np.inf, -np.inf, -0.0))
_DTYPE_WEIGHTS = {
    "float32": 6.0,
    "float16": 3.0,
    "int32": 2.0,
    "int64": 2.0,
    "bfloat16": 2.0,
    "float64": 2.0,
    "int8": 1.2,
    "uint8": 1.2,
    "bool": 1.0,
    "int16": 1.0,
    "uint64": 0.8,
    "uint32": 0.6,
    "uint16": 0.6,
    "complex64": 1.0,
    "complex128": 0.6,
    "float8_e4m3fn": 1.2,
    "float8_e5m2": 0.8,
}
_ANY_FLOATS = (("plain", 6), ("any_bits", 4), ("scaled", 1), ("one_sign", 1), ("constant", 0.3))
_FLOAT_STYLES = {
    "move": _ANY_FLOATS,
    "order": _ANY_FLOATS,
    "sum": (("plain", 3), ("whole", 4), ("one_sign", 2), ("scaled", 4), ("constant", 1)),
    "product": (("near_one", 4), ("signs", 3), ("powers", 2), ("constant", 0.5)),
    "positive": (("positive", 1),),
}
# A maximum or a minimum is mostly wrong where values have no order, or two spellings.
_SALT_CHANCES = {"move": 0.35, "order": 0.6}
_INTEGER_STYLES = (("full", 6), ("small", 3), ("scaled", 2), ("one_sign", 1), ("constant", 0.5))


class Style(NamedTuple):
    """Values spread over `[low, high)`, then reshaped by `form`, then salted with `salt`."""

    dtype: str
    low: int | float
    high: int | float
    form: str = "plain"
    salt: tuple[int | float, ...] = ()
    one_in: int = 1  # how seldom the `sparse` form has a 1


def dtype(choose: Choose, domain: Domain, among: Iterable[str] | None = None) -> str:
    allowed = domain.dtypes if among is None else domain.dtypes_among(among)
    return choose.weighted([pair for pair in _DTYPE_WEIGHTS.items() if pair[0] in allowed])


def data(
    choose: Choose,
    domain: Domain,
    dtype: str,
    shape: Sequence[int] | Layout,
    use: Use = "move",
    terms: int = 1,
) -> Tensor:
    """A tensor of which up to `terms` elements may meet in one sum or product.

    A plain shape gets a drawn layout.
    """
    layout = shape if isinstance(shape, Layout) else layouts.layout(choose, domain, shape)
    return styled(choose, style(choose, domain, dtype, use, terms), layout)


def style(choose: Choose, domain: Domain, dtype: str, use: Use = "move", terms: int = 1) -> Style:
    if dtype in COMPLEX and use == "product":  # the modulus is what must stay near 1
        swing = min(1.0, 8 / max(terms, 1))
        return Style(dtype, 2 ** (-0.5 - swing), 2 ** (swing - 0.5), "signed")
    if dtype in INEXACT:
        return _float_style(choose, domain, dtype, use, max(terms, 1))
    if dtype == "bool":
        if use == "positive":
            return Style(dtype, 1, 2)
        if use in ("move", "order") or not choose.chance(0.6):
            return Style(dtype, 0, 2)
        # A long OR of even odds is always true, and a long AND always false.
        return Style(dtype, 0, 1, salt=(1,)) if use == "sum" else Style(dtype, 1, 2, salt=(0,))
    return _integer_style(choose, dtype, use)


def few(choose: Choose, domain: Domain, dtype: str) -> Style:
    """Values of which many are equal, and often most are zero."""
    if choose.chance(0.3) and dtype != "bool":
        return (
            Style(dtype, -1, 1, "sparse", one_in=choose.pick((2, 8, 64)))
            if dtype in INEXACT
            else Style(dtype, 0, 1, salt=(1,))
        )
    reach = choose.pick((1, 3, 12, 100))
    if dtype not in INEXACT:
        least, greatest = integer_range(dtype)
        return Style(dtype, max(least, -reach), min(greatest, reach) + 1)
    salt = choose.pick(((), (), _ZEROS, *(_SPECIALS[-1:] if domain.special_values else ())))
    return Style(dtype, -reach, reach, "whole", salt)


def _integer_style(choose: Choose, dtype: str, use: Use) -> Style:
    least, greatest = integer_range(dtype)
    if use == "positive":
        return Style(dtype, 1, 10)
    kind = choose.weighted(_INTEGER_STYLES)
    if kind == "constant":
        value = choose.pick((1, 0, 2, greatest, least))
        return Style(dtype, value, value + 1)
    reach = 1 << choose.integer(3, 8 * itemsize(dtype)) if kind == "scaled" else 10
    low, high = max(least, -reach), min(greatest + 1, reach)
    if kind == "full":
        low, high = least, greatest + 1
    elif kind == "one_sign":
        low, high = (-100, 0) if least and choose.chance(0.5) else (1, 100)
    salt = (least, greatest, 0, 1, max(least, -1)) if choose.chance(0.2) else ()
    # Even factors soon multiply to 0, which would hide every later one.
    return Style(dtype, low, high, "odd" if use == "product" and not salt else "plain", salt)


@cache
def _float_limits(dtype: str) -> tuple[int, int, int, float, float]:
    """Significant bits, the least and top normal exponent, the least subnormal, the top value."""
    info = float_info(dtype)
    tiniest, greatest = float(info.smallest_subnormal), float(info.max)
    return info.nmant + 1, info.minexp, info.maxexp - 1, tiniest, greatest


def _float_style(choose: Choose, domain: Domain, dtype: str, use: Use, terms: int) -> Style:
    digits, least_exponent, top_exponent, tiniest, greatest = _float_limits(dtype)
    kind = choose.weighted(_FLOAT_STYLES[use])
    if kind == "positive":
        return Style(dtype, 0.25, 4.0)
    salt: tuple[float, ...] = ()
    if choose.chance(_SALT_CHANCES.get(use, 0.15)):
        extremes = (tiniest, -tiniest, greatest, -greatest) if use in _SALT_CHANCES else _ZEROS
        specials = (*_SPECIALS, *_SPECIALS[:2] * (use == "order")) * domain.special_values
        salt = choose.pick((_ZEROS, extremes, *specials))
    if use == "product":
        # All the factors together stay within half of the exponent's range.
        swing = min(2.0, -least_exponent / 2 / terms)
        if kind == "near_one":
            return Style(dtype, 2**-swing, 2**swing, choose.pick(("plain", "signed")), salt)
        if kind == "powers" and swing >= 1:
            return Style(dtype, -1, 1, "powers", salt)
        return Style(dtype, 1.0, 1.0, "plain" if kind == "constant" else "signed", salt)
    headroom = top_exponent - 3 - int(log2(terms))
    scale = 2.0 ** min(2, headroom)
    if kind == "scaled":  # past what a narrower float, or a fixed-point or integer detour, holds
        reach = choose.pick((16, 40, 70, 1100))
        scale = 2.0 ** choose.integer(
            min(max(-reach, least_exponent - 2), headroom), min(reach, headroom)
        )
    if kind == "constant":
        value = min(scale, choose.pick((1.0, 0.0, 0.1)))
        return Style(dtype, value, value, salt=salt)
    if kind == "whole":
        # Small whole numbers add exactly in any order, so one lost term shows in a long sum.
        exact = 1 << digits
        if terms > 2 * exact and choose.chance(0.7):
            return Style(dtype, -1.0, 1.0, "sparse", salt, max(1, 2 * terms // exact))
        reach = max(1, min(choose.pick((4, 100)), exact // terms))
        return Style(dtype, -reach, reach, kind, salt)
    if kind == "one_sign":
        low, high = choose.pick(((scale / 2, scale), (-scale, -scale / 2)))
        return Style(dtype, low, high, salt=salt)
    return Style(dtype, -scale, scale, kind if kind == "any_bits" else "plain", salt)


def words(choose: Choose, count: int) -> Array:
    """Random uint64 words, read-only. A few are cut from a fixed pool, which is far quicker."""
    if count > _POOL_WORDS // 8:
        return np.asarray(np.random.PCG64(choose.seed()).random_raw(count))  # a frozen stream
    start = choose.integer(0, _POOL_WORDS - count)
    return _pool()[start : start + count]


def noise(choose: Choose, count: int, limit: int) -> Array:
    """`count` int64 values spread evenly over `[0, limit)`."""
    drawn = words(choose, count)
    if count < 512 or limit > 1 << 31:
        return (drawn % np.uint64(limit)).view(np.int64)
    scaled = (drawn >> np.uint64(32)).view(np.int64)  # three passes, but no division
    scaled *= limit
    scaled >>= 32
    return scaled


@cache
def _pool() -> Array:
    pool = np.asarray(np.random.PCG64(0).random_raw(_POOL_WORDS))
    pool.flags.writeable = False
    return pool


def styled(choose: Choose, style: Style, layout: Layout) -> Tensor:
    """A tensor in this style. Gaps in its storage hold such values too."""
    fill, length = Fill(choose.seed(), style.low, style.high), layout.storage_elems
    if (style.form == "plain" and not style.salt) or not 0 < length <= MAX_LISTED_ELEMS:
        return Tensor(style.dtype, *layout, fill)
    if (part := COMPLEX.get(style.dtype)) is not None:
        style, length = style._replace(dtype=part), 2 * length
    storage = _formed(choose, style, fill, length)
    if style.salt:
        _sprinkle(choose, storage, style.salt, choose.pick((2, 4, 16, max(2, length // 2))))
    storage = storage.view(f"c{2 * storage.itemsize}") if part else storage
    return Tensor(NAMES[storage.dtype], *layout, storage)


def salted(choose: Choose, domain: Domain, tensor: Tensor) -> Tensor:
    """A float tensor with a few zeros of either sign, NaNs or infinities put in."""
    length = tensor.storage_elems
    if tensor.dtype not in FLOATS or not 1 < length <= MAX_LISTED_ELEMS:
        return tensor
    storage = tensor.storage().copy()
    salt = choose.pick((_ZEROS, *(_SPECIALS if domain.special_values else ())))
    _sprinkle(choose, storage, salt, choose.pick((8, max(2, length // 2))))
    return Tensor(tensor.dtype, *layout_of(tensor), storage)


def _sprinkle(choose: Choose, storage: Array, salt: Sequence[int | float], one_in: int) -> None:
    picks = noise(choose, len(storage), one_in * len(salt))
    picks[picks.argmin()] %= len(salt)  # else a small tensor would mostly get none
    places = np.flatnonzero(picks < len(salt))
    wide = np.float64 if NAMES[storage.dtype] in INEXACT else storage.dtype
    storage[places] = np.array(salt, wide)[picks[places]]


def _formed(choose: Choose, style: Style, fill: Fill, length: int) -> Array:
    dtype = DTYPES[style.dtype]
    if style.form == "any_bits":
        storage = words(choose, length).astype(f"u{dtype.itemsize}")
        # Clearing one exponent bit of a NaN or an infinity leaves a finite number.
        with np.errstate(invalid="ignore"):
            storage[~np.isfinite(storage.view(dtype))] ^= 1 << (8 * dtype.itemsize - 2)
        return storage.view(dtype)
    if style.form in ("whole", "powers"):
        whole = np.arange(style.low, style.high + 1, dtype=np.float64)
        table = (whole if style.form == "whole" else np.exp2(whole)).astype(dtype)
        return table[noise(choose, length, len(table))]
    if style.form == "sparse":
        return np.where(noise(choose, length, style.one_in), 0.0, 1.0).astype(dtype)
    storage = fill.storage(length, style.dtype)
    if style.form == "odd":
        storage |= 1
    elif style.form == "signed":
        np.negative(storage, out=storage, where=noise(choose, length, 2) == 0)
    return storage
