"""Moving tiles between the on-chip memories. docs/buffers.md has the rules."""

import operator
from typing import Any

from tilelab import dtypes, units
from tilelab.errors import PlacementError
from tilelab.language import padding, placement
from tilelab.language.arguments import integer, place_of, sequence, sizes
from tilelab.language.program import current
from tilelab.language.tile import Tile, owned
from tilelab.trace.ops import Shape


def empty(
    shape: Any,
    dtype: Any = "float32",
    *,
    space: Any = None,
    address: Any = None,
    buffer: Any = None,
) -> Tile:
    """A buffer with nothing in it yet. It has a `space` and an `address`, and cannot be read.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def reserve():
    ...     room = tl.empty((16, 16), "float16", space="Mat", address=1024)
    ...     print(room.space, room.address)
    >>> reserve[1]()
    L1 1024
    """
    program = current("tl.empty")
    shape, dtype = sizes(shape, "a tile's shape"), dtypes.resolve(dtype)
    op = program.record(
        "empty", shape, dtype, place=place_of(program, shape, dtype, space, address, buffer)
    )
    return Tile(program, op, (None,) * len(shape), None)


def move(tile: Any, space: Any, address: Any = None) -> Tile:
    """A copy of a placed tile in another on-chip memory, at `address` or wherever there is room.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def stage(a):
    ...     left = tl.move(tl.load(a, (0, 0), (16, 16), space="Mat"), "Left", 512)
    ...     print(left.space, left.address)
    >>> stage[1](np.ones((16, 16), "float16"))
    L0A 512
    """
    tile = owned(tile, current("tl.move"), "what tl.move moves")
    buffer = tile._place.shape if tile._place else None
    return _copy("move", tile, (0,) * tile.ndim, tile.shape, space, address, buffer)


def extract(
    tile: Any, shape: Any, offsets: Any, space: Any, address: Any = None, *, buffer: Any = None
) -> Tile:
    """`move` for a window: the part of `tile` that has this `shape` and starts at `offsets`.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def stage(a):
    ...     panel = tl.load(a, (0, 0), (16, 64), space="Mat")
    ...     left = tl.extract(panel, (16, 16), (0, 32), "Left")
    ...     print(left.shape, left.space)
    >>> stage[1](np.ones((16, 64), "float16"))
    (16, 16) L0A
    """
    tile = owned(tile, current("tl.extract"), "what tl.extract takes a window of")
    shape = sizes(shape, "the window's shape")
    offsets = tuple(operator.index(integer(at, "each offset")) for at in sequence(offsets))
    offsets = tile._program.offsets_for(offsets, shape)
    spans = zip(offsets, shape, tile.shape, strict=False)
    if not len(shape) == len(offsets) == tile.ndim or not all(
        0 <= at <= n - side for at, side, n in spans
    ):
        raise PlacementError(
            "window",
            f"a window of {units.dims(shape)} at {offsets} is not inside a tile of "
            f"{units.dims(tile.shape)}. The shape comes first, and offsets count elements.",
        )
    return _copy("extract", tile, offsets, shape, space, address, buffer)


def _copy(
    name: str, tile: Tile, offsets: Shape, shape: Shape, space: Any, address: Any, buffer: Any
) -> Tile:
    program, machine = tile._program, tile._program.machine
    if tile.space is None:
        raise PlacementError(
            "wrong-space",
            f"tl.{name} takes a tile that has a space. Give space= where you load it.",
        )
    placement.check_move(machine, tile.space, machine.space(space).name)
    place = place_of(program, shape, tile.dtype, space, address, buffer)
    op = program.record(name, shape, tile.dtype, (tile._op,), place=place)
    window = [range(at, at + side) for at, side in zip(offsets, shape, strict=True)]
    valid = tuple(map(padding.sliced, tile._valid, window))
    cuts: Any = (..., *(slice(taken.start, taken.stop) for taken in window))
    return Tile(program, op, valid, None if tile._data is None else tile._data[cuts])
