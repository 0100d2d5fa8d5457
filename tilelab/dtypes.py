"""The element types of arrays and tiles, and the types that operations on them give."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from tilelab.errors import unknown

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

BOOL, INT32, INT64 = np.dtype(bool), np.dtype("int32"), np.dtype("int64")
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
FLOATS = (np.dtype("float16"), np.dtype(ml_dtypes.bfloat16), FLOAT32, FLOAT64)
INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
BY_NAME: dict[str, DType] = {dtype.name: dtype for dtype in (*FLOATS, *INTEGERS, BOOL)}


def resolve(dtype: Any) -> DType:
    """The supported dtype that a name, a numpy type or a dtype stands for."""
    if isinstance(dtype, type | np.dtype):
        dtype = np.dtype(dtype)
        if dtype in BY_NAME.values():
            return dtype  # type: ignore[no-any-return]
        dtype = str(dtype)
    if not isinstance(dtype, str) or dtype not in BY_NAME:
        raise unknown("dtype", dtype, BY_NAME)
    return BY_NAME[dtype]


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
    """The type of a finished matrix product: floats keep theirs, integers need the wider one."""
    return dtype if is_float(dtype) else accumulator(dtype)


def epsilon(dtype: DType) -> float:
    """The relative spacing of a float type's values; 0 for the exact types."""
    return float(ml_dtypes.finfo(dtype).eps) if is_float(dtype) else 0.0
