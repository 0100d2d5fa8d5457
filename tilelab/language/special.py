"""The error function, which numpy lacks."""

import math
from functools import cache
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import FLOAT64, Array, DType

REACH, PER_UNIT = 6, 128  # past ±6 erf is ±1 in any dtype; the table has 128 points in each unit


@cache
def _taylor(dtype: DType) -> Array:
    """Row n holds erf's n-th derivative over n!, at each point of the table."""
    x = np.arange(-REACH * PER_UNIT, REACH * PER_UNIT + 1) / PER_UNIT
    rows = [np.array([math.erf(one) for one in x]), 2 / math.sqrt(math.pi) * np.exp(-x * x)]
    for n in range(2, 8 if dtype == FLOAT64 else 4):  # from erf''(x) = -2x erf'(x)
        rows.append(-2 * (x * (n - 1) * rows[-1] + (n - 2) * rows[-2]) / (n * (n - 1)))
    return np.array(rows, dtype)


def erf(x: Any) -> Array:
    """A short Taylor series around the nearest point of a table, good to the last bit or two."""
    x = np.asarray(x)
    dtype = x.dtype if dtypes.is_float(x.dtype) else FLOAT64
    x = np.clip(x.astype(dtypes.accumulator(dtype), copy=False), -REACH, REACH)
    nearest = np.rint(x * PER_UNIT)
    with np.errstate(invalid="ignore"):  # for NaN any point will do
        point = nearest.astype(np.intp) + REACH * PER_UNIT
    offset, (highest, *rows) = x - nearest / PER_UNIT, _taylor(x.dtype)[::-1]
    total = highest.take(point, mode="clip")
    for row in rows:
        total = total * offset + row.take(point, mode="clip")
    return np.asarray(total).astype(dtype, copy=False)
