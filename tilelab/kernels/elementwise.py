"""Elementwise operations on whole arrays: one kernel, given the function to apply to each tile."""

import math
from collections.abc import Callable
from string import ascii_lowercase
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import DType
from tilelab.errors import TileError, describe
from tilelab.executors.call import Call
from tilelab.executors.count import Count
from tilelab.executors.history import History
from tilelab.executors.kernel import kernel
from tilelab.executors.lanes import Lanes
from tilelab.executors.recording import chosen_machine
from tilelab.kernels.launching import fast_by_default, operand, output
from tilelab.language.arguments import sizes
from tilelab.language.arithmetic import broadcast
from tilelab.language.constants import zeros
from tilelab.language.functions import maximum
from tilelab.language.grid import cdiv, program_id
from tilelab.language.memory import load, store
from tilelab.language.tile import Tile
from tilelab.language.varying import as_scalar
from tilelab.trace.ops import Shape

DEFAULT_ELEMENTS = 4096  # in a tile, when none is given


def _tile_of(x: Any, index: list[Any], tile: Shape, whole: Shape) -> Any:
    """This program's part of operand `x`. Along a broadcast axis, one element serves the tile."""
    if isinstance(x, int | float):
        return x
    axes = range(len(tile) - x.ndim, len(tile))
    spread = [side != whole[axis] for side, axis in zip(x.shape, axes, strict=True)]
    at = [0 if one else index[axis] for one, axis in zip(spread, axes, strict=True)]
    return load(x, at, [1 if one else tile[axis] for one, axis in zip(spread, axes, strict=True)])


def _checked(result: Any, tile: Shape) -> Tile:
    if not isinstance(result, Tile) or result.shape != tile:
        raise TileError(
            f"an elementwise function must return a tile of shape {tile} made from all of its "
            f"arguments, got {describe(result)}"
        )
    return result


@kernel
def elementwise_tiles(function: Callable[..., Any], tile: Shape, **arrays: Any) -> None:
    *operands, out = arrays.values()
    index = [program_id(axis) for axis in range(out.ndim)]
    tiles = [_tile_of(one, index, tile, out.shape) for one in operands]
    store(out, index, _checked(function(*tiles), tile))


def _result_dtype(function: Callable[..., Any], operands: list[Any]) -> DType:
    """Ask the function, on tiles of one element and no data, and outside any trace."""
    results = []

    def elementwise() -> None:
        tiles = [
            x if isinstance(x, int | float) else zeros((1,) * x.ndim, x.dtype) for x in operands
        ]
        results.append(function(*tiles))

    call = Call(elementwise, (1,), (), {}, chosen_machine())
    with np.errstate(all="ignore"):
        call.run(Count(call, Lanes.of_grid(call.grid), History([])))
    if not isinstance(results[0], Tile):
        raise TileError(f"an elementwise function must return a tile, got {describe(results[0])}")
    return results[0].dtype


def _operands(given: tuple[Any, ...]) -> list[Any]:
    """Each operand as an array, or as a Python number, which takes the dtype of the tile beside it.

    A numpy scalar never widens an array of floats. Otherwise its dtype counts, as in numpy.
    """
    values = [
        x if type(x) in (bool, int, float) else operand(x, f"operand {at}", least_rank=0)
        for at, x in enumerate(given, 1)
    ]
    if all(type(x) in (bool, int, float) for x in values):
        return [operand(values[0], "operand 1", least_rank=0), *values[1:]]
    if any(np.ndim(x) and dtypes.is_float(x.dtype) for x in values):
        return [
            x.item() if isinstance(x, np.generic) else v for x, v in zip(given, values, strict=True)
        ]
    return values


def _default_tile(shape: Shape) -> Shape:
    """Whole rows where they fit, since they are contiguous."""
    tile: Shape = ()
    for side in reversed(shape):
        tile = (max(1, min(side, DEFAULT_ELEMENTS // math.prod(tile))), *tile)
    return tile


def elementwise(
    function: Callable[..., Any], *operands: Any, tile: Any = None, out_dtype: Any = None
) -> Any:
    """Apply your own `function` of tiles to whole arrays, one `tile` at a time, in one launch.

    The operands are numbers and arrays of up to four axes, which broadcast as in numpy. `tile`
    has one side per axis of the result.

    >>> import numpy as np, tilelab as tl
    >>> elementwise(lambda x, y: tl.maximum(2 * x + y, 0), np.arange(4.0), -3, tile=(3,))
    array([0., 0., 1., 3.])
    """
    if not callable(function) or not operands:
        raise TileError(
            "elementwise needs a function and then its operands, "
            f"got {describe(function)} and {len(operands)} operands"
        )
    values = _operands(operands)
    shape = broadcast([x.shape for x in values if not isinstance(x, int | float)], "elementwise")
    tile = _default_tile(shape) if tile is None else sizes(tile, "the tile")
    if len(tile) != len(shape):
        raise TileError(
            f"the result has shape {shape}, so the tile needs {len(shape)} sides, got {tile}"
        )
    dtype = _result_dtype(function, values) if out_dtype is None else dtypes.resolve(out_dtype)
    out = output(shape, dtype)
    named = {ascii_lowercase[at % 26] * (1 + at // 26): x for at, x in enumerate(values)}
    with fast_by_default():
        elementwise_tiles[tuple(map(cdiv, shape, tile)) or 1](function, tile, **named, out=out)
    return out


def add(a: Any, b: Any, tile: Any = None) -> Any:
    """`a + b` for arrays and numbers, one `tile` at a time.

    >>> add([[1, 2, 3]], [[10], [20]], tile=(1, 2)).tolist()
    [[11, 12, 13], [21, 22, 23]]
    """
    return elementwise(lambda x, y: x + y, a, b, tile=tile)


def subtract(a: Any, b: Any, tile: Any = None) -> Any:
    """`a - b` for arrays and numbers, one `tile` at a time.

    >>> subtract(1, [0.25, 0.5])
    array([0.75, 0.5 ])
    """
    return elementwise(lambda x, y: x - y, a, b, tile=tile)


def multiply(a: Any, b: Any, tile: Any = None) -> Any:
    """`a * b`, element by element, for arrays and numbers, one `tile` at a time.

    >>> multiply([1.0, 2.0], [3.0, 4.0])
    array([3., 8.])
    """
    return elementwise(lambda x, y: x * y, a, b, tile=tile)


def scale(a: Any, factor: float, tile: Any = None) -> Any:
    """`factor * a` for one number `factor`, one `tile` at a time.

    >>> scale([1.0, 2.0], 0.5)
    array([0.5, 1. ])
    """
    if as_scalar(factor) is None:
        raise TileError(
            f"scale's factor must be a number, got {describe(factor)}; tl.multiply takes arrays"
        )
    return multiply(a, factor, tile=tile)


def relu(a: Any, tile: Any = None) -> Any:
    """`max(a, 0)`, element by element, one `tile` at a time.

    >>> relu([-1.0, 2.0])
    array([0., 2.])
    """
    return elementwise(lambda x: maximum(x, 0), a, tile=tile)
