"""Working out the values of recorded ops, for many programs at once and without the kernel.

A tile's data has the programs' lanes as extra axes in front, each of length 1 where the programs
share their values.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tilelab.dtypes import Array
from tilelab.executors import chains, points, windows
from tilelab.executors.chains import Deferred, data_of
from tilelab.executors.windows import Window
from tilelab.trace.accesses import Box, widened
from tilelab.trace.ops import WRITES, Family, Ints, Op, Shape

BROADCASTING = (Family.ELEMENTWISE, Family.PRODUCT, Family.CONSTANT)
STACKED = {"matmul": chains.stacked_matmul}


def sources(op: Op) -> tuple[int, ...]:
    """The tiles that it takes to run an op again. Its indices and its mask are in its record."""
    if op.array < 0:
        return op.operands
    return op.operands[:1] if op.family in WRITES else ()


def needed(ops: Sequence[Op], wanted: Iterable[int], have: Any = ()) -> list[int]:
    """The wanted ops and all that they follow from, in order, less those that we `have`."""
    found: set[int] = set()
    waiting = list(wanted)
    while waiting:
        if (at := waiting.pop()) not in found and at not in have:
            found.add(at)
            waiting += sources(ops[at])
    return sorted(found)


class Interpreter:
    """For the programs in one `part` of a group's lanes."""

    def __init__(
        self, ops: Sequence[Op], part: tuple[slice, ...], arrays: Callable[[int], Array]
    ) -> None:
        self.ops, self.part, self.arrays = ops, part, arrays
        self.lanes: Shape = tuple(cut.stop - cut.start for cut in part)
        self.held: dict[int, Array | Deferred] = {}
        self._spans: dict[tuple[int, int, int], tuple[Ints, Ints, Ints]] = {}

    def evaluate(self, at: int) -> Array | Deferred:
        """One op's tile, given those of its sources."""
        op = self.ops[at]
        if op.array >= 0:
            return self.read(op)
        options = STACKED if op.kind.family is Family.PRODUCT else op.settings
        data = np.asarray(op.kind.function(*self.arguments(op), **options))
        if data.ndim == len(op.shape):
            data = data.reshape((1,) * len(self.lanes) + op.shape)
        return data

    def arguments(self, op: Op) -> list[Array]:
        rank = len(op.shape) if op.kind.family in BROADCASTING else None
        if not op.constants:
            return [self.tile(at, rank) for at in op.operands]
        return [
            self.tile(x, rank) if isinstance(x, int) else self.number(x, len(op.shape))
            for x in op.arguments
        ]

    def tile(self, at: int, rank: int | None = None) -> Array:
        if isinstance(data := self.held[at], Deferred):
            data = data_of(data)
        own = len(self.ops[at].shape)
        return data if rank in (None, own) else widened(data, own, rank)

    def number(self, values: Array, rank: int) -> Array:
        return widened(self.mine(values), 0, rank) if values.ndim else values

    def mine(self, values: Any, rank: int = 0) -> Any:
        """These programs' share of something with `rank` axes of its own, and perhaps lanes."""
        if not isinstance(values, np.ndarray) or values.ndim == rank:
            return values
        cuts = zip(self.part, values.shape, strict=False)
        return values[tuple(cut if side > 1 else slice(None) for cut, side in cuts)]

    def window(self, op: Op) -> Window:
        spans = []
        for first, side, extent in zip(
            op.start, op.shape, self.arrays(op.array).shape, strict=True
        ):
            if (key := (id(first), side, extent)) not in self._spans:
                mine = self.mine(first)
                self._spans[key] = mine, *windows.span(mine, side, extent)
            spans.append(self._spans[key])
        start, skip, valid = zip(*spans, strict=True) if spans else ((), (), ())
        return Window(start, skip, valid, op.shape)

    def mask(self, op: Op) -> Array | None:
        """None if these programs' mask lets everything through."""
        assert op.access is not None
        mask = self.mine(op.access.mask, len(op.shape))
        return None if mask is None or mask.all() else self._in_lanes(mask, op)

    def indices(self, op: Op) -> list[Array]:
        assert op.access is not None
        return [self._in_lanes(self.mine(x, len(op.shape)), op) for x in op.access[0]]

    def _in_lanes(self, data: Array, op: Op) -> Array:
        return data.reshape((1,) * (len(self.lanes) + len(op.shape) - data.ndim) + data.shape)

    def read(self, op: Op) -> Array | Deferred:
        """It may be a view of the array."""
        array, mask, fill = self.arrays(op.array), self.mask(op), self.mine(op.constants[0])
        if isinstance(op.access, Box):
            tiles = windows.gather(array, self.window(op), fill, len(self.lanes))
            if mask is None:
                return tiles
            return np.where(mask, tiles, widened(fill, 0, len(op.shape)))
        tiles = points.gather(array, self.indices(op), mask, widened(fill, 0, len(op.shape)))
        return np.asarray(tiles)
