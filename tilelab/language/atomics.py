"""Writes that any number of programs may make to one place.

To add one, define it here and name it in `__all__`.
"""

import numpy as np

from tilelab.language.addressing import Mask, box
from tilelab.language.arguments import Sides
from tilelab.language.handles import Handle
from tilelab.language.memory import write
from tilelab.language.tile import Tile
from tilelab.trace.kinds import Family, declare

__all__ = ["atomic_add", "atomic_max", "atomic_min"]

ATOMIC_ADD = declare("atomic_add", Family.ATOMIC, function=np.add)
ATOMIC_MAX = declare("atomic_max", Family.ATOMIC, function=np.maximum)
ATOMIC_MIN = declare("atomic_min", Family.ATOMIC, function=np.minimum)


def atomic_add(array: Handle, index: Sides, tile: Tile, *, mask: Mask = None) -> None:
    """Add `tile` to tile number `index` of `array`. Several programs may add to the same place.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def sum_rows(x, y):
    ...     tl.atomic_add(y, (0, 0), tl.load(x, (tl.program_id(0), 0), (1, 2)))
    >>> y = np.zeros((1, 2))
    >>> sum_rows[3](np.ones((3, 2)), y)
    >>> y
    array([[3., 3.]])
    """
    write(ATOMIC_ADD, box("atomic_add", array, index, tile, mask), tile)


def atomic_max(array: Handle, index: Sides, tile: Tile, *, mask: Mask = None) -> None:
    """Raise each element of tile number `index` of `array` to that of `tile`, if it is lower.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def largest(x, y):
    ...     tl.atomic_max(y, (0,), tl.load(x, (tl.program_id(0),), (1,)))
    >>> y = np.full(1, -np.inf)
    >>> largest[3](np.array([2.0, 7.0, 5.0]), y)
    >>> y
    array([7.])
    """
    write(ATOMIC_MAX, box("atomic_max", array, index, tile, mask), tile)


def atomic_min(array: Handle, index: Sides, tile: Tile, *, mask: Mask = None) -> None:
    """Lower each element of tile number `index` of `array` to that of `tile`, if it is higher.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def smallest(x, y):
    ...     tl.atomic_min(y, (0,), tl.load(x, (tl.program_id(0),), (1,)))
    >>> y = np.full(1, np.inf)
    >>> smallest[3](np.array([5.0, 2.0, 7.0]), y)
    >>> y
    array([2.])
    """
    write(ATOMIC_MIN, box("atomic_min", array, index, tile, mask), tile)
