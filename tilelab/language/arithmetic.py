"""Elementwise arithmetic on tiles and numbers: broadcasting, dtypes and `where`."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, Array, DType
from tilelab.errors import TileError
from tilelab.language import padding
from tilelab.language.arguments import number
from tilelab.language.program import current
from tilelab.language.values import Value, owned
from tilelab.language.varying import Varying, as_scalar, bounds_of, values_of, varying
from tilelab.trace.kinds import Family, Form, Kind, Result, Shape, remembered

# For these an integer need not fit the tile's dtype, as in numpy: an int8 tile can be < 1000.
ANY_INTEGER = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "divide"}


def broadcast(shapes: Sequence[Shape], what: str) -> Shape:
    """The shape that these broadcast to."""
    if shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise TileError(
            f"{what} needs shapes that broadcast, got {' and '.join(map(str, shapes))}. Counted "
            "from the last axis, each pair of sides must be equal, or one of them 1."
        ) from None


@cache
def result_dtype(function: Callable[..., Any], operands: tuple[DType, ...]) -> DType:
    try:
        return dtypes.resolve(function(*(np.empty(0, dtype) for dtype in operands)).dtype)
    except TypeError:
        names = " and ".join(map(str, operands))
        raise TileError(
            f"{function.__name__} is not defined for {names}; convert with .astype"
        ) from None


def elementwise(name: str, function: Callable[..., Any]) -> Kind:
    """The kind of a function whose operands broadcast. Each element of its result is one FLOP."""

    def rule(*operands: Form) -> Result:
        shape = broadcast([x.shape for x in operands if x.shape] or [()], name)
        dtype = result_dtype(function, tuple(x.dtype for x in operands))
        useful, valid = padding.combine([(x.valid, x.shape) for x in operands], shape)
        return Result(Form(shape, dtype, valid), math.prod(shape), padding.extents(useful, shape))

    return Kind(name, Family.ELEMENTWISE, remembered(rule), function)


@cache
def of_ufunc(ufunc: np.ufunc) -> Kind:
    return elementwise(ufunc.__name__, ufunc)


def _scalar_dtype(scalar: Any, beside: DType, name: str) -> DType:
    """A number takes the dtype of the tile beside it, unless that cannot hold its kind."""
    example = bounds_of(scalar)[0]
    if dtypes.is_float(beside) or isinstance(example, bool):
        return beside
    if isinstance(example, float):
        return FLOAT32 if beside == BOOL else FLOAT64
    return INT64 if beside == BOOL or name in ANY_INTEGER else beside


def _numbers_only(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """With no tile in sight the result is a number too, and nothing is counted."""
    return varying(np.asarray(function(*map(values_of, operands))))


def operand(value: Any, name: str) -> Any:
    """A tile of the running program, or a number."""
    scalar = None if isinstance(value, Value) else as_scalar(value)
    if scalar is not None:
        return scalar
    return owned(value, current(f"tl.{name}"), f"each operand of {name} that is not a number")


def apply(kind: Kind, *operands: Any) -> Any:
    """An elementwise operation on tiles and numbers."""
    values = [operand(x, kind.name) for x in operands]
    tile = next((x for x in values if isinstance(x, Value)), None)
    if tile is None:
        return _numbers_only(kind.function, values)
    if kind.function is np.power and not dtypes.is_float(tile.dtype):
        _refuse_negative(values[1])
    for at, value in enumerate(values):
        if not isinstance(value, Value):
            dtype = _scalar_dtype(value, tile.dtype, kind.name)
            values[at] = number(value, dtype, f"the number in {kind.name}")
    return tile._made_by(kind, *values)


def _refuse_negative(exponent: Any) -> None:
    if type(low := bounds_of(exponent)[0]) is int and low < 0:
        if type(exponent) is Varying:
            exponent.split()
        raise TileError(
            f"an integer tile cannot be raised to the negative power {exponent}. "
            'Convert it with .astype("float32") first.'
        )


def _select(condition: Array, x: Array, y: Array) -> Array:
    dtype = result_dtype(np.maximum, (x.dtype, y.dtype))  # np.where cannot mix bfloat16
    return np.where(condition, x.astype(dtype, copy=False), y.astype(dtype, copy=False))


WHERE = elementwise("where", _select)


def where(condition: Value | bool, x: Value | float, y: Value | float) -> Any:
    """`x` where `condition` holds and `y` elsewhere: the `if` of tile values.

    Between two plain numbers the result is float32 or int32.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def mask():
    ...     print(tl.where(tl.arange(4) < 3, 0.0, -np.inf))
    >>> mask[1]()
    Tile(shape=(4,), dtype=float32)
    [  0.   0.   0. -inf]
    """
    test, *choices = values = [operand(value, "where") for value in (condition, x, y)]
    tile = next((value for value in values if isinstance(value, Value)), None)
    if tile is None:
        return _numbers_only(np.where, values)
    if not isinstance(test, Value):
        test = number(test != 0, BOOL, "the condition of where")
    beside = next((value.dtype for value in choices if isinstance(value, Value)), None)
    if beside is None:
        kinds = {type(bounds_of(value)[0]) for value in choices}
        beside = FLOAT32 if float in kinds else BOOL if kinds == {bool} else INT32
    for at, value in enumerate(choices):
        if not isinstance(value, Value):
            choices[at] = number(value, _scalar_dtype(value, beside, ""), "the number in where")
    return tile._made_by(WHERE, test, *choices)
