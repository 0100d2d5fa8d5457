"""Checking the integers, shapes and numbers that a kernel hands to the language."""

import inspect
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError, describe
from tilelab.language.placement import Asked
from tilelab.language.varying import Varying, as_scalar, bounds_of, values_of, varying
from tilelab.trace.ops import Shape

Sides: TypeAlias = int | Sequence[int]
"""A shape or an index. For one axis, a bare number will do."""
DTypeLike: TypeAlias = str | type | DType


def integer(value: Any, what: str) -> Any:
    """An int, or a `Varying` of ints."""
    if type(value) is int or (type(value) is Varying and type(value.low) is int):
        return value
    if type(value) is Varying and type(value.low) is bool:
        return value + 0  # type: ignore[operator]
    if type(value) is Varying:
        value = value.low
    elif isinstance(value, int | np.integer | np.bool_):
        return int(value)
    hint = " (// divides to a whole number, and / does not)" if isinstance(value, float) else ""
    raise TileError(f"{what} must be a whole number, got {describe(value)}{hint}")


def at_least_one(value: Any, what: str) -> int:
    if (count := operator.index(integer(value, what))) < 1:
        raise TileError(f"{what} must be 1 or more, got {count}")
    return count


def takes(function: Any, what: str, *parameters: str) -> None:
    """Refuse a function that cannot be called with that many arguments."""
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError as error:
        raise TileError(f"{what} must accept ({', '.join(parameters)}): {error}") from None


def seed_of(value: Any, what: str) -> int | None:
    if value is not None and not (isinstance(value, int | np.integer) and value >= 0):
        raise TileError(f"{what} must be None or a seed of 0 or more, got {describe(value)}")
    return None if value is None else int(value)


def switch(value: Any, what: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise TileError(f"{what} must be True or False, got {describe(value)}")
    return bool(value)


def whole_numbers(values: Any, *counts: int) -> bool:
    """Whether these are ints, and as many as one of `counts`."""
    listed = isinstance(values, tuple | list) or (type(values) is np.ndarray and values.ndim == 1)
    return listed and len(values) in counts and all(isinstance(x, int | np.integer) for x in values)


def sequence(values: Any) -> tuple[Any, ...]:
    """A tuple, where a bare number stands for a tuple of one."""
    if type(values) is tuple:
        return values
    several = isinstance(values, tuple | list) or (type(values) is np.ndarray and values.ndim == 1)
    return tuple(values) if several else (values,)


def sizes(shape: Any, what: str, least: int = 1) -> Shape:
    """A shape whose sides are whole numbers, each `least` or more."""
    if type(shape) is not tuple:
        shape = sequence(shape)
    for side in shape:
        if type(side) is not int or side < least:
            break
    else:
        return shape  # type: ignore[no-any-return]
    checked = tuple(operator.index(integer(side, f"each side of {what}")) for side in shape)
    if min(checked) < least:
        raise TileError(f"each side of {what} must be {least} or more, got {checked}")
    return checked


def axis_of(axis: Any, rank: int, what: str) -> int:
    """An axis counted from the front; as in numpy, -1 is the last."""
    axis = operator.index(integer(axis, f"the axis of {what}"))
    if not -rank <= axis < rank:
        choices = ", ".join(map(str, range(rank))) or "none"
        known = "its only axis is 0" if rank == 1 else f"its axes are {choices}"
        raise TileError(f"{what} has no axis {axis}; {known}")
    return int(axis) % rank


def number(value: Any, dtype: DType, what: str) -> Array:
    """A number as an array of `dtype`: 0-D, or with the lanes' axes if it differs by program."""
    scalar = as_scalar(value)
    if scalar is None:
        raise TileError(f"{what} must be a number, got {describe(value)}")
    values = values_of(scalar)
    if dtypes.is_float(dtype):
        rounded = np.asarray(values, np.float64).astype(dtype)
        if dtype.itemsize > 1:
            return rounded
        misfit = np.isnan(rounded) & ~np.isnan(values)  # float8_e4m3fn has no infinity
    else:
        low, high = dtypes.limits(dtype)
        least, most = bounds_of(scalar)
        if low <= least and most <= high and type(least) is not float:
            return np.asarray(values).astype(dtype)
        misfit = (values < low) | (values > high) | (values % 1 != 0)
    if varying(np.asarray(misfit)):
        low, high = dtypes.limits(dtype)
        kind = "numbers" if dtypes.is_float(dtype) else "whole numbers"
        wider = '"float32"' if dtypes.is_float(dtype) or type(least) is float else '"int64"'
        raise TileError(
            f"{what} is {np.ravel(values)[0]}, and {dtype} holds only {kind} from {low} to "
            f"{high}. Convert the tile with .astype({wider}), or use a number in that range."
        )
    return np.asarray(values).astype(dtype)


def asked_for(space: str | None, address: int | None, buffer: Sides | None) -> Asked | None:
    """What a call's `space`, `address` and `buffer` ask for, if they ask for anything."""
    if space is None and address is None and buffer is None:
        return None
    return Asked(
        space,
        None if address is None else operator.index(integer(address, "an address")),
        None if buffer is None else sizes(buffer, "the buffer"),
    )
