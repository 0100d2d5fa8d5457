"""The element types of arrays and tiles, and the types that operations on them give."""

from functools import cache
from typing import Any, TypeAlias

import ml_dtypes  # it teaches numpy bfloat16 and the 8-bit floats
import numpy as np

from tilelab.errors import unknown

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

BOOL, INT32, INT64 = np.dtype(bool), np.dtype("int32"), np.dtype("int64")
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
FLOAT8S = ("float8_e4m3fn", "float8_e5m2")  # for storing and multiplying; too narrow for sums
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
NAMES = (*FLOATS, *FLOAT8S, *INTEGERS, "bool")

_known: dict[Any, DType] = {name: np.dtype(name) for name in NAMES}
_known |= {dtype: dtype for dtype in _known.values()}


def resolve(dtype: Any) -> DType:
    """The supported dtype that a name, a numpy type or a dtype stands for."""
    if isinstance(dtype, type):
        dtype = np.dtype(dtype)
    if not isinstance(dtype, str | np.dtype):
        raise unknown("dtype", dtype, NAMES)
    if dtype not in _known:
        raise unknown("dtype", str(dtype), NAMES)
    return _known[dtype]


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "iub"  # numpy does not give bfloat16 the kind "f"


def accumulator(dtype: DType) -> DType:
    """The type in which sums of `dtype` are kept: at least float32 or int32.

    >>> [accumulator(resolve(name)).name for name in ("bfloat16", "float64", "int8")]
    ['float32', 'float64', 'int32']
    """
    if dtype.itemsize >= 4:
        return dtype
    return FLOAT32 if is_float(dtype) else INT32


def product(dtype: DType) -> DType:
    """The type of a finished matrix product: that of the sums, for integers and 8-bit floats."""
    return dtype if dtype.name in FLOATS else accumulator(dtype)


@cache
def limits(dtype: DType) -> tuple[int, int]:
    """The lowest and the highest finite value."""
    if dtype == BOOL:
        return 0, 1
    info = ml_dtypes.finfo(dtype) if is_float(dtype) else np.iinfo(dtype)
    return int(info.min), int(info.max)


def epsilon(dtype: DType) -> float:
    """The relative spacing of a float type's values; 0 for the exact types."""
    return float(ml_dtypes.finfo(dtype).eps) if is_float(dtype) else 0.0
