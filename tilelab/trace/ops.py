"""The smallest things in a trace: a source line, an array, and one operation on tiles."""

import linecache
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tilelab.dtypes import Array, DType
from tilelab.trace.accesses import Access, Box
from tilelab.trace.kinds import READS, WRITES, Family, Ints, Kind, Shape

__all__ = ["READS", "WRITES", "ArrayInfo", "Family", "Ints", "Line", "Op", "Place", "Shape"]
__all__ += ["larger", "smaller"]


def smaller(x: Ints, y: Ints) -> Ints:
    if x is y:
        return x
    return min(x, y) if type(x) is int and type(y) is int else np.minimum(x, y)


def larger(x: Ints, y: Ints) -> Ints:
    if x is y:
        return x
    return max(x, y) if type(x) is int and type(y) is int else np.maximum(x, y)


class Line(NamedTuple):
    """A line of a kernel's source."""

    file: str
    number: int
    scope: str  # the qualified name of the code that it is in

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).strip()

    @property
    def function(self) -> str:
        """The innermost function with a name of its own, or "" at the top level."""
        return next((x for x in reversed(self.scope.split(".")) if not x.startswith("<")), "")

    def __str__(self) -> str:
        return f"line {self.number}" + (f": {self.text}" if self.text else "")


class ArrayInfo(NamedTuple):
    """A kernel's argument: its parameter's name, and where its elements lie in memory."""

    name: str
    shape: Shape
    dtype: DType
    address: int
    strides: Shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def layout(self) -> tuple[object, ...]:
        """Equal for two arrays exactly when the same index means the same bytes in both."""
        return self.shape, self.dtype.itemsize, self.address, self.strides

    @property
    def bounds(self) -> tuple[int, int]:
        """The first byte, and one past the last."""
        if 0 in self.shape:
            return self.address, self.address
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(r for r in reach if r < 0), sum(r for r in reach if r > 0)
        return self.address + low, self.address + high + self.dtype.itemsize

    def may_overlap(self, other: "ArrayInfo") -> bool:
        (low, high), (other_low, other_high) = self.bounds, other.bounds
        if max(low, other_low) >= min(high, other_high):
            return False
        # Interleaved views, such as the odd and the even columns, miss each other in every period.
        period = math.gcd(*self.strides, *other.strides)
        gap = (other.address - self.address) % period if period else 0
        return gap < self.dtype.itemsize or period - gap < other.dtype.itemsize

    @property
    def repeats_elements(self) -> bool:
        """Whether two indices can name the same bytes, as in a broadcast array."""
        span = self.dtype.itemsize
        for stride, n in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if n > 1 and stride < span:
                return True
            span += (n - 1) * stride
        return False


class Place(NamedTuple):
    """Where a kernel has put a tile."""

    space: str
    address: int | None  # None leaves it to `Layout`
    shape: Shape  # of its buffer, in which the tile's own shape is the valid region

    def nbytes(self, dtype: DType) -> int:
        return math.prod(self.shape) * dtype.itemsize


@dataclass(slots=True, unsafe_hash=True)
class Op:
    """One operation of a group of programs. It holds all that is needed to run it again.

    A tile is known by the position in the group of the op that made it, so `operands` spells out
    the kernel's dataflow. Two ops are equal if they differ only in their `constants` and `access`,
    which may differ between the programs of a group.
    """

    kind: Kind
    line: Line
    shape: Shape  # of the tile that it makes or writes, padding included
    dtype: DType
    operands: tuple[int, ...] = ()  # a write has its tile first; indices and then a mask follow
    flops: int = 0  # per program, padding included
    array: int = -1  # position in the launch's arrays, or -1 for an op that stays on chip
    place: Place | None = None
    settings: dict[str, Any] = field(default_factory=dict, hash=False)  # such as an axis
    # A load's fill. For arithmetic with numbers: each argument, or None where it is a tile.
    constants: tuple[Array | None, ...] = field(default=(), compare=False)
    access: Access | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.kind.name

    @property
    def family(self) -> Family:
        return self.kind.family

    @property
    def start(self) -> tuple[Ints, ...]:
        """The first element of the box that it moves, if it moves one."""
        return self.access.start if isinstance(self.access, Box) else ()

    @property
    def is_irregular(self) -> bool:
        """Whether it has indices or a mask, so that what it moves has to be listed in pieces."""
        access = self.access
        return access is not None and not (isinstance(access, Box) and access.mask is None)

    @property
    def arguments(self) -> list[int | Array]:
        """What its function is given, in order: an op's position for a tile, or else a number."""
        tiles = iter(self.operands)
        return [next(tiles) if x is None else x for x in self.constants] or list(tiles)

    @property
    def nbytes(self) -> int:
        """The on-chip space of the tile that it makes."""
        if self.kind.family in NO_TILE:
            return 0
        return math.prod((self.place or self).shape) * self.dtype.itemsize


NO_TILE = WRITES | {Family.SCALAR, Family.FUSED}
