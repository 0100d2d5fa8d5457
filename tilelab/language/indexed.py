"""Reading and writing elements that are named one by one, by tiles of indices."""

import numpy as np

from tilelab.language.addressing import Indices, Mask, points
from tilelab.language.arithmetic import operand
from tilelab.language.constants import full
from tilelab.language.handles import Handle
from tilelab.language.memory import read, write
from tilelab.language.tile import Tile
from tilelab.trace.kinds import Family, Kind, declare

GATHER = declare("gather", Family.LOAD)
SCATTER = declare("scatter", Family.STORE)
SCATTER_ADD = declare("scatter_add", Family.ATOMIC, function=np.add)


def gather(array: Handle, indices: Indices, mask: Mask = None, fill: float = 0) -> Tile:
    """The tile `array[indices]`. There is an integer tile or a number for each axis of `array`.

    The indices broadcast together, as in numpy. Where `mask` is false nothing is read, and the
    tile holds `fill`. Any other index has to be inside the array.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show(table, wanted):
    ...     rows = tl.load(wanted, (0,), (2,))
    ...     print(tl.gather(table, (rows[:, None], tl.arange(3))))
    >>> show[1](np.arange(12, dtype="int32").reshape(4, 3), np.array([3, 0]))
    Tile(shape=(2, 3), dtype=int32)
    [[ 9 10 11]
     [ 0  1  2]]
    """
    return read(GATHER, points("gather", array, indices, mask), fill)


def scatter(array: Handle, indices: Indices, tile: Tile | float, mask: Mask = None) -> None:
    """`array[indices] = tile`, where `mask` is true. Two writes to one element are a hazard.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def spread(y):
    ...     tl.scatter(y, (2 * tl.arange(3),), tl.arange(3) + 1)
    >>> y = np.zeros(5)
    >>> spread[1](y)
    >>> y
    array([1., 0., 2., 0., 3.])
    """
    _write(SCATTER, array, indices, tile, mask)


def scatter_add(array: Handle, indices: Indices, tile: Tile | float, mask: Mask = None) -> None:
    """Add `tile` to `array[indices]` atomically. An element that is named twice gets both.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def tally(votes, y):
    ...     tl.scatter_add(y, (tl.load(votes, (0,), (4,)),), 1)
    >>> y = np.zeros(3)
    >>> tally[1](np.array([2, 0, 2, 2]), y)
    >>> y
    array([1., 0., 3.])
    """
    _write(SCATTER_ADD, array, indices, tile, mask)


def _write(kind: Kind, array: Handle, indices: Indices, tile: Tile | float, mask: Mask) -> None:
    values = operand(tile, kind.name)
    is_tile = isinstance(values, Tile)
    target = points(kind.name, array, indices, mask, values.shape if is_tile else ())
    write(kind, target, values if is_tile else full((), values, array.dtype))
