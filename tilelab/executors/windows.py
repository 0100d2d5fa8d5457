"""Reading and writing many programs' tiles with a few numpy calls."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tilelab.dtypes import Array
from tilelab.trace.ops import Ints, Shape


class Window(NamedTuple):
    """Where the programs' tiles lie in an array. Each field has one entry for each axis."""

    start: tuple[Ints, ...]
    skip: tuple[Ints, ...]  # how far into the tile the array begins
    valid: tuple[Ints, ...]  # and where it ends
    shape: Shape


def span(first: Ints, side: int, extent: int) -> tuple[Ints, Ints]:
    """A window's `skip` and `valid` along one axis. They are ints unless they differ by program."""
    if isinstance(first, int):
        return min(max(-first, 0), side), min(max(extent - first, 0), side)
    return (
        0 if first.min() >= 0 else np.clip(-first, 0, side),
        side if first.max() + side <= extent else np.clip(extent - first, 0, side),
    )


def gather(array: Array, window: Window, fill: Array, rank: int) -> Array:
    """Each program's tile, behind `rank` lane axes. It may be a view of `array`."""
    lanes = lanes_of(window.start, rank)
    if _is_whole(window):
        even = spacing(array.strides, window, lanes)
        return placements(array, window.shape)[window.start] if even is None else even.view(array)
    lanes = np.broadcast_shapes(lanes, fill.shape)
    tiles = np.full(lanes + window.shape, fill.reshape(fill.shape + (1,) * array.ndim))
    if inner := _inside_all(window):
        tiles[inner[0]] = gather(array, inner[1], fill, rank)
        return tiles
    for in_tiles, start, sides in _by_overhang(window, lanes):
        tiles[in_tiles] = placements(array, sides)[start]
    return tiles


def scatter(array: Array, window: Window, tiles: Array) -> None:
    """Store each program's tile. No two of them overlap, or the launch would have been stepped."""
    lanes = tiles.shape[: tiles.ndim - array.ndim]
    if (inner := _inside_all(window)) and (even := spacing(array.strides, inner[1], lanes)):
        even.view(array)[...] = tiles[inner[0]]
        return
    for in_tiles, start, sides in _by_overhang(window, lanes):
        placements(array, sides)[start] = tiles[in_tiles]


def lanes_of(values: Sequence[Ints], rank: int) -> Shape:
    """The lanes along which some values differ."""
    shapes = [x.shape for x in values if isinstance(x, np.ndarray) and x.ndim]
    return tuple(map(max, (1,) * rank, *shapes)) if shapes else (1,) * rank


def _is_whole(window: Window) -> bool:
    are_ints = all(type(x) is int for x in window.skip + window.valid)
    return are_ints and window.valid == window.shape and not any(window.skip)


def _inside_all(window: Window) -> tuple[Any, Window] | None:
    """If all tiles overhang alike: an index of their parts inside the array, and its window."""
    start, skip, valid, _ = window
    if not all(type(x) is int for x in skip + valid):
        return None
    sides: Any = tuple(map(operator.sub, valid, skip))
    inner = Window(tuple(map(operator.add, start, skip)), (0,) * len(sides), sides, sides)
    return ((..., *map(slice, skip, valid)), inner) if min(sides, default=0) > 0 else None


def placements(array: Array, shape: Shape) -> Array:
    """A view in which `[r, c]` is the tile of this shape whose first element is `array[r, c]`."""
    corners = tuple(extent - side + 1 for extent, side in zip(array.shape, shape, strict=True))
    return _strided(array, corners + shape, array.strides * 2)


def _strided(array: Array, shape: Shape, strides: Sequence[int]) -> Array:
    # as_strided rebuilds the dtype from its name, which bfloat16 does not survive.
    return as_strided(array.view(f"u{array.itemsize}"), shape, strides).view(array.dtype)


class Spacing(NamedTuple):
    """Evenly spaced tiles, as a view of any array with the same strides."""

    corner: Shape  # the first tile's first element
    offset: int  # in bytes
    shape: Shape
    strides: Shape

    def view(self, array: Array) -> Array:
        if array.flags.forc and array.dtype.isbuiltin == 1:  # several times quicker, where it works
            return np.ndarray(self.shape, array.dtype, array, self.offset, self.strides)
        corner: Any = (*(slice(at, None) for at in self.corner), ...)
        return _strided(array[corner], self.shape, self.strides)


def spacing(strides: Shape, window: Window, lanes: Shape) -> Spacing | None:
    """None unless no tile overhangs, and along each lane axis they are evenly spaced."""
    if not _is_whole(window):
        return None
    apart = [0] * len(lanes)
    for start, stride in zip(window.start, strides, strict=True):
        if isinstance(start, np.ndarray) and start.size > 1:
            flat = start.reshape(-1)
            steps = flat[1:] - flat[:-1]
            if start.size not in start.shape or (steps != steps[0]).any():
                return None
            apart[start.shape.index(start.size)] += int(steps[0]) * stride
    corner = tuple(map(_first, window.start))
    offset = sum(map(operator.mul, corner, strides))
    return Spacing(corner, offset, lanes + window.shape, (*apart, *strides))


def _first(values: Ints) -> int:
    return values if isinstance(values, int) else int(values.flat[0])


def _by_overhang(window: Window, lanes: Shape) -> Iterator[tuple[Any, tuple[Array, ...], Shape]]:
    """Programs whose tiles have the same part inside the array, one such set at a time.

    Each comes as an index of those parts in the stack of tiles, their starts, and their shape.
    """
    kind: Ints = 0
    for skip, valid, side in zip(window.skip, window.valid, window.shape, strict=True):
        for ends in (skip, valid):
            if type(ends) is not int:
                kind = kind * (side + 1) + ends
    for one in np.unique(kind):
        mask = np.broadcast_to(kind == one, lanes)
        first = np.unravel_index(mask.argmax(), lanes)
        lows, highs = (
            [x if type(x) is int else int(np.broadcast_to(x, lanes)[first]) for x in ends]
            for ends in (window.skip, window.valid)
        )
        sides = tuple(high - low for low, high in zip(lows, highs, strict=True))
        if min(sides, default=1) > 0:
            starts = zip(window.start, lows, strict=True)
            start = tuple(np.broadcast_to(at, lanes)[mask] + low for at, low in starts)
            yield (mask, *map(slice, lows, highs)), start, sides
