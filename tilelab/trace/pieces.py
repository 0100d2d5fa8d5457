"""A masked or indexed access as a list of boxes, which is how the rest of a trace thinks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.limits import need_memory
from tilelab.trace.accesses import Box, Unknown, as_points
from tilelab.trace.ops import Op, Shape

TOO_MANY = "Use larger tiles or a smaller problem."


class Pieces(NamedTuple):
    """Boxes in columns, in the order of the lanes. Each is wholly inside the array."""

    lane: Array  # whose it is: a position among the group's lanes, flattened
    start: Array  # (pieces, the array's rank)
    stop: Array

    @property
    def sizes(self) -> Array:
        sizes: Array = (self.stop - self.start).prod(axis=1)
        return sizes


def pieces(op: Op, lanes: Shape, extents: Shape) -> Pieces:
    """A whole tile is one piece. Otherwise a piece is a run of elements along the last axis."""
    access, rank = op.access, len(op.shape)
    assert access is not None
    mask = np.ones((1,) * rank, bool) if access.mask is None else access.mask
    if isinstance(access, Box) and math.prod(mask.shape[mask.ndim - rank :]) == 1:
        active = np.broadcast_to(mask.reshape(mask.shape[: mask.ndim - rank]), lanes)
        start = _columns(access.start, lanes, active)
        stop = np.minimum(start + op.shape, extents).astype(np.int64)
        return Pieces(np.flatnonzero(active), np.maximum(start, 0), stop)
    indices, inside = as_points(access, op.shape, extents)
    parts = [*map(_made_up, indices, extents), mask if inside is None else inside]
    return _runs([x if rank else x[..., None] for x in parts], lanes, op.shape or (1,))


def _made_up(index: Array | Unknown, extent: int) -> Array:
    """Unknown indices are taken to be spread at random."""
    if not isinstance(index, Unknown):
        return index
    count = math.prod(index.shape)
    need_memory(128 * count, f"making up {count:,} indices", TOO_MANY)
    return np.random.default_rng(index.seed).integers(max(extent, 1), size=index.shape)


def _columns(values: Sequence[int | Array], shape: Shape, chosen: Array) -> Array:
    columns = np.empty((np.count_nonzero(chosen), len(values)), np.int64)
    for axis, one in enumerate(values):
        columns[:, axis] = np.broadcast_to(one, shape)[chosen]
    return columns


def _runs(parts: list[Array], lanes: Shape, shape: Shape) -> Pieces:
    """`parts` are the indices, and then the mask."""
    *others, last, _ = parts
    # Cut the tile's last axis wherever any program's run ends. Most tiles have very few such cuts.
    ends = np.full(shape[-1] - 1, last.shape[-1] == 1)
    for part, step in ((last, 1), *((x, 0) for x in (*others, parts[-1]))):
        if part.shape[-1] > 1:
            ends |= (np.diff(part) != step).reshape(-1, len(ends)).any(axis=0)
    heads = np.append(0, np.flatnonzero(ends) + 1)
    every = (*lanes, *shape[:-1], len(heads))
    need_memory(64 * len(parts) * math.prod(every), "listing the elements that move", TOO_MANY)
    *indices, mask = (x[..., heads] if len(heads) < x.shape[-1] else x for x in parts)
    chosen = np.broadcast_to(mask, every)
    lane = np.flatnonzero(chosen) // math.prod(every[len(lanes) :])
    start = _columns(indices, every, chosen)
    stop = start + 1
    stop[:, -1] += np.broadcast_to(np.diff(heads, append=shape[-1]) - 1, every)[chosen]
    # Join what was cut for the sake of other programs.
    goes_on = (lane[1:] == lane[:-1]) & (start[1:, -1] == stop[:-1, -1])
    goes_on &= (start[1:, :-1] == start[:-1, :-1]).all(axis=1)
    if not goes_on.any():
        return Pieces(lane, start, stop)
    firsts, lasts = np.append(True, ~goes_on), np.append(~goes_on, True)
    return Pieces(lane[firsts], start[firsts], stop[lasts])
