"""Sets of programs laid out as arrays, so that one call of a kernel can stand for all of them.

At first each grid axis has a lane axis of its own: on a (gm, gn) grid the ids have shapes (gm, 1)
and (1, gn). A tile that depends on one id alone is then held once per row, not once per program.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tilelab.dtypes import Array
from tilelab.language.varying import TOO_MANY_PROGRAMS
from tilelab.limits import need_memory
from tilelab.trace.ops import Ints, Shape


@dataclass(frozen=True)
class Lanes:
    shape: Shape
    ids: tuple[Array, ...]  # per grid axis; each broadcasts to `shape`

    @classmethod
    def of_grid(cls, grid: Shape) -> "Lanes":
        need_memory(32 * sum(grid), f"a grid of {grid}", TOO_MANY_PROGRAMS)
        return cls(grid, tuple(np.indices(grid, np.int64, sparse=True)))

    @property
    def programs(self) -> int:
        return math.prod(self.shape)

    def split(self, values: Array) -> Iterator["Lanes"]:
        """One set for each distinct value. Axes along which `values` is constant stay whole."""
        axes = [axis for axis, side in enumerate(values.shape) if side > 1]
        keys = np.unique(values.reshape(-1), return_inverse=True)[1]
        order = np.argsort(keys, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        return (self._take(axes, np.unravel_index(flat, values.shape)) for flat in members)

    def _take(self, axes: list[int], where: Sequence[Array]) -> "Lanes":
        """The lanes at positions `where` along `axes`, lined up along the first of those axes."""
        shape = [1 if axis in axes else side for axis, side in enumerate(self.shape)]
        shape[axes[0]] = len(where[0])
        mesh = list(np.indices(shape, sparse=True))
        for axis in axes:
            mesh[axis] = where[axis].reshape([-1 if a == axes[0] else 1 for a in range(len(shape))])
        first = np.zeros((1,) * len(shape), np.intp)
        ids = (
            x[tuple(at if side > 1 else first for at, side in zip(mesh, x.shape, strict=True))]
            for x in self.ids
        )
        return Lanes(tuple(shape), tuple(ids))

    def singly(self) -> Iterator["Lanes"]:
        """Each program alone, in the order of the lanes."""
        ids = [np.broadcast_to(x, self.shape) for x in self.ids]
        return (Lanes((), tuple(x[(*at, ...)] for x in ids)) for at in np.ndindex(self.shape))


def blocks(lanes: Shape, programs: int, *, square: bool) -> Iterator[tuple[slice, ...]]:
    """Boxes of at most that many programs: near-square, or else whole along the last axes."""
    sides = list(lanes)
    while math.prod(sides) > max(programs, 1):
        axis = sides.index(max(sides) if square else next(n for n in sides if n > 1))
        sides[axis] = -(-sides[axis] // 2)
    cuts = [
        [slice(at, min(at + side, extent)) for at in range(0, extent, side)]
        for extent, side in zip(lanes, sides, strict=True)
    ]
    return itertools.product(*cuts)


def cut_at(box: tuple[slice, ...], axis: int, lane: int) -> list[tuple[slice, ...]]:
    """The box in two pieces, of which the second starts at that lane, or whole if it misses it."""
    if not box[axis].start < lane < box[axis].stop:
        return [box]
    halves = slice(box[axis].start, lane), slice(lane, box[axis].stop)
    return [(*box[:axis], half, *box[axis + 1 :]) for half in halves]


def total(factors: Sequence[Ints], lanes: Shape) -> int:
    """The product of `factors`, summed over all lanes.

    Factors that vary along different axes are summed apart, so a (gm, gn) grid costs gm + gn.
    """
    result = math.prod(lanes)
    apart: list[Array] = []
    for factor in factors:
        if not isinstance(factor, np.ndarray):
            result *= int(factor)
            continue
        for at in reversed(range(len(apart))):
            if any(min(pair) > 1 for pair in zip(apart[at].shape, factor.shape, strict=True)):
                factor = factor * apart.pop(at)
        apart.append(factor)
    for factor in apart:
        result = result // factor.size * int(factor.sum())
    return result
