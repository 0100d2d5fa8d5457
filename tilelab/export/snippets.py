"""Small Triton functions for what Triton lacks, or does in another way than numpy.

An export has a copy of those that it uses.
"""

import re
from collections.abc import Iterable

from tilelab.export.values import words

_TEXT = '''
def floor_div(a, b):
    """Python's a // b. Triton's rounds towards zero, and is undefined for b = 0."""
    divisor = tl.where(b == 0, b + 1, b)
    whole = a // divisor
    rest = a - whole * divisor
    whole = tl.where((rest != 0) & ((rest < 0) != (divisor < 0)), whole - 1, whole)
    return tl.where(b == 0, whole * 0, whole)

def floor_mod(a, b):
    """Python's a % b, which has the sign of b. Triton's has the sign of a."""
    rest = a % tl.where(b == 0, b + 1, b)
    return tl.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)

def float_mod(a, b):
    """Python's a % b for floats, which has the sign of b."""
    rest = a % b
    return tl.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)

def float_floor_div(a, b):
    """Python's a // b for floats."""
    rest = a % b
    whole = tl.floor((a - rest) / b + 0.5)
    whole = tl.where((rest != 0) & ((rest < 0) != (b < 0)), whole - 1, whole)
    return tl.where(b == 0, a / b, whole)

def shift_left(x, n):
    """x << n, which is 0 once every bit is shifted out. Triton leaves that undefined."""
    bits: tl.constexpr = x.dtype.primitive_bitwidth
    return tl.where((n >= 0) & (n < bits), x << (n & bits - 1), 0)

def shift_right(x, n):
    """x >> n, which is 0 or -1 once every bit is shifted out. Triton leaves that undefined."""
    bits: tl.constexpr = x.dtype.primitive_bitwidth
    return tl.where((n >= 0) & (n < bits), x >> (n & bits - 1), x >> bits - 1 >> 1)

def max_or_nan(a, b):
    """For tl.reduce. tl.max would skip a NaN, and so hide it."""
    return tl.maximum(a, b, tl.PropagateNan.ALL)

def min_or_nan(a, b):
    """For tl.reduce. tl.min would skip a NaN, and so hide it."""
    return tl.minimum(a, b, tl.PropagateNan.ALL)

def argmax_or_nan(x, axis: tl.constexpr, keep_dims: tl.constexpr = False):
    """tl.argmax, but the first NaN wins, if there is one."""
    nan = (x != x).to(tl.int32)
    x = tl.where(tl.max(nan, axis, keep_dims=True) > 0, nan, x)
    return tl.argmax(x, axis, keep_dims=keep_dims)

def sort_with_nan(x, descending: tl.constexpr = False):
    """tl.sort, with NaN as the largest value."""
    side: tl.constexpr = x.shape[-1]
    nans = tl.sum((x != x).to(tl.int32), len(x.shape) - 1, keep_dims=True)
    x = tl.sort(tl.where(x != x, float("inf"), x), descending=descending)
    from_top = tl.arange(0, side) if descending else side - 1 - tl.arange(0, side)
    return tl.where(from_top < nans, float("nan"), x)

def to_float8_e4m3fn(x):
    """Past the largest value this gives NaN. The chip alone would give 448."""
    return tl.where(tl.abs(x) > 464, float("nan"), x).to(tl.float8e4nv)

def to_float8_e5m2(x):
    """Past the largest value this gives infinity. The chip alone would give 57,344."""
    bits = x.to(tl.float8e5).to(tl.uint8, bitcast=True)
    return tl.where(tl.abs(x) >= 61440, bits & 0x80 | 0x7C, bits).to(tl.float8e5, bitcast=True)

def tanh(x):
    """Near 0 the quotient loses digits, so the series is used there."""
    e, s = tl.exp(-2 * tl.abs(x)), x * x
    series = x * (1 + s * (-1 / 3 + s * (2 / 15 + s * (-17 / 315 + s * (62 / 2835)))))
    return tl.where(tl.abs(x) < 0.04, series, tl.where(x < 0, e - 1, 1 - e) / (1 + e))

def log1p(x):
    """log(1 + x), corrected for the rounding of 1 + x."""
    u = 1 + x
    return tl.where((u == 1) | (u == float("inf")), x, tl.log(u) * (x / (u - 1)))

def expm1(x):
    """exp(x) - 1, which loses digits near 0 if it is written so."""
    half = tanh(x / 2)
    return tl.where(tl.abs(x) < 1, 2 * half / (1 - half), tl.exp(x) - 1)

def float_power(x, y):
    """x ** y. A negative x needs a whole y."""
    size = tl.exp2(y * tl.log2(tl.abs(x)))
    whole, even = tl.floor(y) == y, tl.floor(y / 2) * 2 == y
    size = tl.where(((x < 0) | (1 / x < 0)) & whole & ~even, -size, size)
    size = tl.where((x < 0) & (x > float("-inf")) & ~whole, float("nan"), size)
    return tl.where(x == 1, 1, tl.where(y == 0, 1, size))
'''

SOURCES = {re.split(r"\W", text)[1]: f"@triton.jit\n{text}" for text in _TEXT.strip().split("\n\n")}


def sources_for(codes: Iterable[str]) -> list[str]:
    """The functions that this code names, and those that they call."""
    names = SOURCES.keys() & {word for code in codes for word in words(code)}
    names |= {x for name in names for x in re.findall(r"(?<![.\w])(\w+)\(", SOURCES[name])}
    return [text for name, text in SOURCES.items() if name in names]
