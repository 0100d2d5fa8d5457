"""Moving tiles between the on-chip memories. docs/buffers.md has the rules."""

import operator

from tilelab import dtypes, units
from tilelab.errors import PlacementError
from tilelab.language import constants, shaping
from tilelab.language.arguments import DTypeLike, Sides, asked_for, integer, sequence, sizes
from tilelab.language.placement import Asked
from tilelab.language.program import current, user_line
from tilelab.language.tile import Tile
from tilelab.language.values import owned
from tilelab.trace.kinds import Family, Kind, Shape, declare

EMPTY = declare("empty", Family.RESERVE, constants.new, lambda shape, dtype: None)
MOVE = declare("move", Family.COPY, shaping.sliced, shaping.take)
EXTRACT = declare("extract", Family.COPY, shaping.sliced, shaping.take)


def empty(
    shape: Sides,
    dtype: DTypeLike = "float32",
    *,
    space: str | None = None,
    address: int | None = None,
    buffer: Sides | None = None,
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
    asked = asked_for(space, address, buffer)
    program.has_buffers = True  # from here on, no op may read this tile
    return Tile._made_by(EMPTY, shape=shape, dtype=dtype, asked=asked)


def move(tile: Tile, space: str, address: int | None = None) -> Tile:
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
    return _copy(MOVE, tile, (0,) * tile.ndim, tile.shape, asked_for(space, address, buffer))


def extract(
    tile: Tile,
    shape: Sides,
    offsets: Sides,
    space: str,
    address: int | None = None,
    *,
    buffer: Sides | None = None,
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
    start = tuple(operator.index(integer(at, "each offset")) for at in sequence(offsets))
    start = tile._program.aim("extract", user_line(), None, start, shape)
    spans = zip(start, shape, tile.shape, strict=False)
    if not len(shape) == len(start) == tile.ndim or not all(
        0 <= at <= n - side for at, side, n in spans
    ):
        raise PlacementError(
            "window",
            f"a window of {units.dims(shape)} at {start} is not inside a tile of "
            f"{units.dims(tile.shape)}. The shape comes first, and offsets count elements.",
        )
    return _copy(EXTRACT, tile, start, shape, asked_for(space, address, buffer))


def _copy(kind: Kind, tile: Tile, start: Shape, shape: Shape, asked: Asked | None) -> Tile:
    if tile.space is None:
        raise PlacementError(
            "wrong-space",
            f"tl.{kind.name} takes a tile that has a space. Give space= where you load it.",
        )
    window = tuple(range(at, at + side) for at, side in zip(start, shape, strict=True))
    return Tile._made_by(kind, tile, key=window, asked=asked or Asked())
