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
from tilelab.language.program import Deferred, Program, current
from tilelab.language.tile import Tile, owned
from tilelab.language.varying import Varying, as_scalar, bounds_of, values_of, varying
from tilelab.trace.ops import Shape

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
def _result_dtype(function: Callable[..., Any], operands: tuple[DType, ...]) -> DType:
    try:
        return dtypes.resolve(function(*(np.empty(0, dtype) for dtype in operands)).dtype)
    except TypeError:
        names = " and ".join(map(str, operands))
        raise TileError(
            f"{function.__name__} is not defined for {names}; convert with .astype"
        ) from None


def _scalar_dtype(scalar: Any, beside: DType, name: str) -> DType:
    """A number takes the dtype of the tile beside it, unless that cannot hold its kind."""
    example = bounds_of(scalar)[0]
    if dtypes.is_float(beside) or isinstance(example, bool):
        return beside
    if isinstance(example, float):
        return FLOAT64
    return INT64 if beside == BOOL or name in ANY_INTEGER else beside


def _numbers_only(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """With no tile in sight the result is a number too, and nothing is counted."""
    return varying(np.asarray(function(*map(values_of, operands))))


def _operand(value: Any, name: str) -> Any:
    scalar = None if type(value) is Tile else as_scalar(value)
    if scalar is not None:
        return scalar
    return owned(value, current(f"tl.{name}"), f"each operand of {name} that is not a number")


def per_lane(values: Array, program: Program, rank: int) -> Array:
    """A number, or one per program, as the data of a tile with `rank` sides of 1."""
    return values.reshape((values.shape or (1,) * len(program.lanes)) + (1,) * rank)


def _map(name: str, function: Callable[..., Any], operands: Sequence[Tile | Array]) -> Tile:
    """Apply `function` to tiles, and to numbers that already have their dtypes."""
    program = current(f"tl.{name}")
    tiles = [x for x in operands if isinstance(x, Tile)]
    shape = broadcast([tile.shape for tile in tiles], name)
    dtype = _result_dtype(function, tuple(x.dtype for x in operands))
    useful, valid = padding.combine([(tile._valid, tile.shape) for tile in tiles], shape)
    sources = tuple(tile._op for tile in tiles)
    work = math.prod(shape), padding.extents(useful, shape)
    op = program.record(name, shape, dtype, sources, *work)
    if not program.has_data:
        return Tile(program, op, valid, None)
    if len(tiles) == len(operands) and (later := program.defer(op, [x._held for x in tiles])):
        return Tile(program, op, valid, later)
    rank = len(shape)
    data = [
        x._widened(rank) if isinstance(x, Tile) else per_lane(x, program, rank) for x in operands
    ]
    origins = [x._op if isinstance(x, Tile) else -1 for x in operands]
    result = program.compute(function, data, origins)
    return Tile(program, op, valid, result if isinstance(result, Deferred) else np.asarray(result))


def apply(ufunc: np.ufunc, *operands: Any) -> Any:
    """A numpy ufunc on tiles and numbers. Each element of the result counts as one FLOP."""
    name = ufunc.__name__
    values = [_operand(x, name) for x in operands]
    beside = next((x.dtype for x in values if type(x) is Tile), None)
    if beside is None:
        return _numbers_only(ufunc, values)
    if ufunc is np.power and not dtypes.is_float(beside):
        _refuse_negative(values[1])
    for at, value in enumerate(values):
        if type(value) is not Tile:
            dtype = _scalar_dtype(value, beside, name)
            values[at] = number(value, dtype, f"the number in {name}")
    return _map(name, ufunc, values)


def _refuse_negative(exponent: Any) -> None:
    if type(low := bounds_of(exponent)[0]) is int and low < 0:
        if type(exponent) is Varying:
            exponent.split()
        raise TileError(f'an integer tile has no power {exponent}; use .astype("float32") first')


def _select(condition: Array, x: Array, y: Array) -> Array:
    dtype = _result_dtype(np.maximum, (x.dtype, y.dtype))  # np.where cannot mix bfloat16
    return np.where(condition, x.astype(dtype, copy=False), y.astype(dtype, copy=False))


def where(condition: Any, x: Any, y: Any) -> Any:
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
    condition, x, y = values = [_operand(value, "where") for value in (condition, x, y)]
    if not any(type(value) is Tile for value in values):
        return _numbers_only(np.where, values)
    if type(condition) is not Tile:
        condition = number(condition != 0, BOOL, "the condition of where")
    beside = next((value.dtype for value in (x, y) if type(value) is Tile), None)
    if beside is None:
        kinds = {type(bounds_of(value)[0]) for value in (x, y)}
        beside = FLOAT32 if float in kinds else BOOL if kinds == {bool} else INT32
    x, y = (
        v if type(v) is Tile else number(v, _scalar_dtype(v, beside, ""), "the number in where")
        for v in (x, y)
    )
    return _map("where", _select, [condition, x, y])
