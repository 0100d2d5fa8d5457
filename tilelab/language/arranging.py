"""Putting a tile's elements in order, and joining tiles."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array
from tilelab.errors import TileError, describe
from tilelab.language import padding
from tilelab.language.arithmetic import result_dtype
from tilelab.language.program import current
from tilelab.language.tile import Tile
from tilelab.language.values import owned
from tilelab.trace.kinds import Family, Form, Result, declare


def sort(tile: Tile, axis: int = -1, *, descending: bool = False) -> Tile:
    """The tile in order along an axis, padding included. NaN counts as the largest value.

    A chip sorts with a bitonic network, and the FLOPs are that network's: for a side of 2**s
    there are s(s + 1)/2 stages, each with one comparison for each element.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show(x):
    ...     print(tl.sort(tl.load(x, (0,), (4,), fill=np.inf)))
    >>> show[1](np.array([3.0, 1.0, 2.0]))
    Tile(shape=(4,), dtype=float64)
    [ 1.  2.  3. inf]
    """
    owned(tile, current("tl.sort"), "what tl.sort sorts")
    return Tile._made_by(SORT, tile, axis=tile._axis(axis), descending=bool(descending))


def _sorted(x: Form, axis: int, descending: bool) -> Result:
    levels = (x.shape[axis] - 1).bit_length()
    stages = levels * (levels + 1) // 2
    valid = list(x.valid)
    valid[axis] = None  # the padding may now be anywhere along it
    useful = (stages, *padding.extents(x.valid, x.shape))
    return Result(x._replace(valid=tuple(valid)), stages * math.prod(x.shape), useful)


def _sort(x: Array, axis: int, descending: bool) -> Array:
    wide = dtypes.accumulator(x.dtype)  # numpy cannot order bfloat16's NaNs
    rising = np.sort(x.astype(wide, copy=False), axis).astype(x.dtype, copy=False)
    return np.flip(rising, axis) if descending else rising


def concatenate(tiles: Sequence[Tile], axis: int = 0) -> Tile:
    """The tiles, one after another along an axis. Their other sides must be equal.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.concatenate([tl.arange(2), tl.arange(3)], axis=0))
    >>> show[1]()
    Tile(shape=(5,), dtype=int32)
    [0 1 0 1 2]
    """
    program = current("tl.concatenate")
    if not isinstance(tiles, list | tuple) or not tiles:
        raise TileError(f"tl.concatenate needs a list of one or more tiles, got {describe(tiles)}")
    first, *_ = (owned(x, program, "each thing that tl.concatenate joins") for x in tiles)
    dtype = reduce(lambda x, y: result_dtype(np.maximum, (x, y)), (x.dtype for x in tiles))
    alike = [tile.astype(dtype) for tile in tiles]
    return Tile._made_by(CONCATENATE, *alike, axis=first._axis(axis), rank=first.ndim)


def _joined(*parts: Form, axis: int, rank: int) -> Result:
    others = {(x.shape[:axis], x.shape[axis:][1:], len(x.shape)) for x in parts}
    if len(others) > 1:
        raise TileError(
            f"tl.concatenate needs shapes that differ only along axis {axis + rank}, got "
            + " and ".join(str(x.shape) for x in parts)
        )
    shape, last = list(parts[0].shape), parts[-1]
    shape[axis] = sum(x.shape[axis] for x in parts)
    valid = list(padding.combine([(x.valid, x.shape) for x in parts], tuple(shape))[1])
    held = last.valid[axis]  # padding between the tiles counts as data
    valid[axis] = None if held is None else shape[axis] - last.shape[axis] + held
    return Result(Form(tuple(shape), last.dtype, tuple(valid)))


def _join(*parts: Array, axis: int, rank: int) -> Array:
    lanes = np.broadcast_shapes(*(x.shape[:-rank] for x in parts))
    return np.concatenate([np.broadcast_to(x, lanes + x.shape[-rank:]) for x in parts], axis)


SORT = declare("sort", Family.SCAN, _sorted, _sort)
CONCATENATE = declare("concatenate", Family.REARRANGE, _joined, _join)
