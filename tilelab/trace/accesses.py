"""Which elements of an array an op moves: a box of them, or a list of indices.

A mask or an index has the axes of the op's tile, each of length 1 if it does not vary along it.
If it differs between the programs of a group, it has the group's lanes in front of those.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tilelab.dtypes import Array
from tilelab.trace.kinds import Ints, Shape


class Unknown(NamedTuple):
    """Stands for values that `count` could not work out."""

    shape: Shape
    seed: int  # the same for values that come from the same load


class Box(NamedTuple):
    """The tile lies in the array with its first element at `start`. It may overhang."""

    start: tuple[Ints, ...]
    mask: Array | None = None
    assumed: bool = False  # whether its mask was unknown, and is taken to be true


class Points(NamedTuple):
    """Each element of the tile has its own place: there is an index for each axis of the array."""

    indices: tuple[Array | Unknown, ...]
    mask: Array | None = None
    assumed: bool = False  # whether an index or the mask was unknown


Access: TypeAlias = Box | Points


def widened(data: Array, rank: int, wanted: int) -> Array:
    """The data of a tile of `rank` axes, with sides of 1 before those, until there are `wanted`."""
    if rank == wanted:
        return data
    lanes = data.ndim - rank
    return data.reshape(data.shape[:lanes] + (1,) * (wanted - rank) + data.shape[lanes:])


def as_points(access: Access, shape: Shape, extents: Shape) -> tuple[list[Any], Array | None]:
    """The indices of any access, and its mask. Whatever overhangs the array is masked."""
    if isinstance(access, Points):
        return list(access.indices), access.mask
    indices, mask = [], access.mask
    steps = np.indices(shape, sparse=True)
    for first, along, extent in zip(access.start, steps, extents, strict=True):
        index = widened(np.asarray(first), 0, len(shape)) + along
        indices.append(index)
        if not (inside := (index >= 0) & (index < extent)).all():
            mask = inside if mask is None else mask & inside
    return indices, mask


def elements(access: Any, shape: Shape, extents: Shape) -> tuple[Any, Any]:
    """Two numpy subscripts, so that `array[first]` and `tile[second]` are the elements that move.

    >>> elements(Box(start=(6,)), shape=(4,), extents=(8,))
    ((slice(6, 8, None), Ellipsis), (slice(0, 2, None), Ellipsis))
    """
    if isinstance(access, Box) and access.mask is None:
        return _slices(access.start, shape, extents)  # type: ignore[arg-type]
    indices, mask = as_points(access, shape, extents)
    chosen = np.broadcast_to(True if mask is None else mask, shape)
    in_array = tuple(np.broadcast_to(index, shape)[chosen] for index in indices)
    return in_array if extents else chosen, chosen


@lru_cache(4096)  # programs come back to the same tiles
def _slices(start: Shape, shape: Shape, extents: Shape) -> tuple[Any, Any]:
    in_array, in_tile = [], []
    for first, side, extent in zip(start, shape, extents, strict=True):
        low, high = max(first, 0), min(first + side, extent)
        in_array.append(slice(low, high))
        in_tile.append(slice(low - first, high - first))
    return (*in_array, ...), (*in_tile, ...)


def how_many(mask: Array | None, shape: Shape) -> Ints:
    """The elements of a tile of this shape that a mask lets through, in each program."""
    if mask is None:
        return math.prod(shape)
    own = mask.shape[mask.ndim - len(shape) :]
    rows = mask.reshape(*mask.shape[: mask.ndim - len(shape)], -1)
    count = np.count_nonzero(rows, axis=-1) * (math.prod(shape) // math.prod(own))
    return count if np.ndim(count) else int(count)
