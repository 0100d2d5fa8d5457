"""Reading and writing many programs' listed elements with a few numpy calls."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilelab.dtypes import Array
from tilelab.executors.windows import placements


def gather(array: Array, indices: Sequence[Array], mask: Array | None, fill: Array) -> Array:
    """`array[indices]`, with `fill` where the mask is false."""
    if mask is not None:
        if not array.size:
            return np.broadcast_to(fill, np.broadcast(*indices, mask, fill).shape)
        indices = [np.clip(x, 0, n - 1) for x, n in zip(indices, array.shape, strict=True)]
    rows, where = _as_rows(array, indices)
    tiles: Array = rows[where]
    return tiles if mask is None else np.where(mask, tiles, fill)


def scatter(array: Array, indices: Sequence[Array], mask: Array | None, tiles: Array) -> None:
    """`tiles` has the shape of all the programs' tiles. No element is named twice."""
    rows, where = _as_rows(array, indices)
    if mask is not None and mask.shape[-1] > 1:
        rows, where = array, tuple(indices)
    if rows is not array:
        mask = None if mask is None else mask[..., 0]
    shape = tiles.shape if rows is array else tiles.shape[:-1]
    if mask is None:
        rows[tuple(np.broadcast_to(x, shape) for x in where)] = tiles
    else:
        chosen = np.broadcast_to(mask, shape)
        rows[tuple(np.broadcast_to(x, shape)[chosen] for x in where)] = tiles[chosen]


def _as_rows(array: Array, indices: Sequence[Array]) -> tuple[Array, Any]:
    """If each row of each tile is a run in the array, index the runs, which numpy copies whole."""
    *others, last = indices
    side = last.shape[-1] if last.ndim else 1
    is_run = 1 < side <= array.shape[-1] and all(x.shape[-1] == 1 for x in others)
    if not (is_run and (np.diff(last) == 1).all()):
        return array, tuple(indices)
    runs = placements(array, (1,) * len(others) + (side,))
    rows: Any = (..., *(0,) * len(others), slice(None))
    return runs[rows], tuple(x[..., 0] for x in indices)
