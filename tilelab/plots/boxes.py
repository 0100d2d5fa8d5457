"""The part of an array that some tiles cover, as a few boxes, however many tiles there are.

A box is a row of (top, left, bottom, right), in elements.
"""

import numpy as np

from tilelab.dtypes import Array

FINEST = 256  # strips along one side. Anything finer would be under a pixel
NOTHING = np.empty((0, 4), np.int64)


def of_tiles(rows: Array, columns: Array, tile: tuple[int, int]) -> Array:
    """The boxes of tiles that start at `rows` and `columns`, which broadcast together.

    >>> of_tiles(np.array([[0], [4]]), np.array([[0, 2, 6]]), (4, 2)).tolist()
    [[0, 0, 8, 4], [0, 6, 8, 8]]
    """
    if np.broadcast(rows, columns).size == rows.size * columns.size:  # each row with each column
        (tops, bottoms), (lefts, rights) = _spans(rows, tile[0]), _spans(columns, tile[1])
        sides = tops[:, None], lefts, bottoms[:, None], rights
    else:
        sides = rows, columns, rows + tile[0], columns + tile[1]
    found = np.empty((*np.broadcast(*sides).shape, 4), np.int64)
    found[..., 0], found[..., 1], found[..., 2], found[..., 3] = sides
    return found.reshape(-1, 4)


def _spans(starts: Array, side: int) -> tuple[Array, Array]:
    """Along one axis, with tiles that touch joined into one."""
    starts = np.sort(starts, axis=None)
    if not len(gaps := np.flatnonzero(starts[1:] - starts[:-1] > side)):
        return starts[:1], starts[-1:] + side
    gaps = gaps[:: 1 + len(gaps) // FINEST]
    return starts[np.append(0, gaps + 1)], starts[np.append(gaps, -1)] + side


def union(boxes: list[Array], shape: tuple[int, int]) -> Array:
    """Boxes that do not overlap, and cover what `boxes` cover of an array.

    >>> union([np.array([(0, 0, 2, 3), (0, 2, 2, 9)]), np.array([(2, 0, 4, 5)])], (3, 5)).tolist()
    [[0, 0, 3, 5]]
    """
    joined: Array = np.clip(np.concatenate([NOTHING, *boxes]), 0, shape * 2)
    if len(joined) < 2:
        return joined
    downs, acrosses = (_thinned(np.unique(joined[:, axis::2])) for axis in (0, 1))
    top, left, bottom, right = map(np.searchsorted, (downs, acrosses) * 2, joined.T)
    # Add each box at its corners, with signs, and let two running sums fill it in.
    width, cells = len(acrosses), len(downs) * len(acrosses)
    a, b, c, d = (
        np.bincount(row * width + column, minlength=cells)
        for row in (top, bottom)
        for column in (left, right)
    )
    covered = (a - b - c + d).reshape(-1, width).cumsum(axis=0).cumsum(axis=1)[:-1, :-1] > 0
    return of_mask(covered, downs, acrosses)


def _thinned(edges: Array) -> Array:
    """The last strip is kept, since that is where a kernel most often stops short."""
    return np.unique(np.append(edges[:: 1 + len(edges) // FINEST], edges[-2:]))


def of_mask(mask: Array, downs: Array, acrosses: Array) -> Array:
    """The true cells of a grid whose lines are at `downs` and `acrosses`."""
    firsts = np.flatnonzero(np.append(True, (mask[1:] != mask[:-1]).any(axis=1)))
    band, column = np.nonzero(np.diff(mask[firsts], axis=1, prepend=False, append=False))
    tops, bottoms = downs[firsts], downs[np.append(firsts[1:], -1)]
    sides = tops[band[::2]], acrosses[column[::2]], bottoms[band[::2]], acrosses[column[1::2]]
    return np.stack(sides, axis=1)
