"""Tile orders. Each is a function from a tile's number to its place in the grid of output tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tilelab import units
from tilelab.dtypes import Array
from tilelab.errors import TileError, describe, unknown
from tilelab.language.arguments import at_least_one, takes, whole_numbers
from tilelab.trace.ops import smaller

Order: TypeAlias = Callable[[Any, int, int], Any]
"""(number, rows, columns) -> (i, j)"""


@dataclass(frozen=True, repr=False)
class Bands:
    """Cut the grid into bands, and sweep each from end to end, a whole cross-section at a time.

    Every built-in order is one of these. With bands of two rows, swept along n:

        0  2  4
        1  3  5
        6  7  8

    `along_n` and `along_m` have bands one tile wide:

    >>> from tilelab.schedulers import along_m, along_n
    >>> [along_n(number, 2, 2) for number in range(4)]
    [(0, 0), (0, 1), (1, 0), (1, 1)]
    >>> [along_m(number, 2, 2) for number in range(4)]
    [(0, 0), (1, 0), (0, 1), (1, 1)]
    """

    name: str
    along: str | None  # the axis of the sweep, or None for the one with fewer tiles
    width: int = 1
    narrows: bool = False  # whether a small grid gets narrower bands, by CUTLASS's rule

    def on(self, rows: int, columns: int) -> tuple[str, int]:
        """The axis of the sweep and the bands' width, on a grid of this shape."""
        along = self.along or ("m" if columns > rows else "n")
        width = self.width
        if self.narrows:
            needs = {8: 6, 4: 3, 2: 2, 1: 0}  # tiles along the grid's shorter side, by width
            width = next(w for w in needs if w <= width and min(rows, columns) >= needs[w])
        return along, max(1, min(width, rows if along == "n" else columns))

    def __call__(self, number: Any, rows: int, columns: int) -> tuple[Any, Any]:
        along, width = self.on(rows, columns)
        across, length = (rows, columns) if along == "n" else (columns, rows)
        band, within = divmod(number, width * length)
        fast, offset = divmod(within, smaller(width, across - band * width))  # the last is narrower
        slow = band * width + offset
        return (slow, fast) if along == "n" else (fast, slow)

    def describe(self, rows: int, columns: int) -> str:
        along, width = self.on(rows, columns)
        bands = units.plural(width, "row" if along == "n" else "column")
        return f"along {along.upper()}" + (f", in bands of {bands}" if width > 1 else "")

    def __repr__(self) -> str:
        return f"<order {self.name}>"


along_n = Bands("along_n", "n")
along_m = Bands("along_m", "m")


def grouped(rows: int = 8) -> Bands:
    """Triton's order: along N, in bands of this many rows of tiles.

    >>> [grouped(2)(number, 3, 3) for number in range(4)]
    [(0, 0), (1, 0), (0, 1), (1, 1)]
    """
    return Bands(f"grouped({rows})", "n", at_least_one(rows, "a group's rows"))


def swizzled(most: int = 8) -> Bands:
    """CUTLASS's order: along the shorter axis, in bands 8, 4, 2 or 1 wide and no wider than `most`.

    >>> swizzled().describe(5, 40)
    'along M, in bands of 4 columns'
    """
    return Bands(f"swizzled({most})", None, at_least_one(most, "a swizzle's width"), narrows=True)


ORDERS = {
    "along_n": along_n,
    "along_m": along_m,
    "heuristic": Bands("heuristic", None),
    "grouped": grouped(),
    "swizzled": swizzled(),
}


def order_of(order: Any) -> Order:
    """The order that a name or a function stands for."""
    if order is grouped or order is swizzled:
        order = order.__name__
    if isinstance(order, Bands):
        return order
    if callable(order):
        takes(order, "a tile order", "number", "rows", "columns")
        return order  # type: ignore[no-any-return]
    name = order.lower().replace("-", "_") if isinstance(order, str) else describe(order)
    if name not in ORDERS:
        raise unknown("tile order", name, [*ORDERS, "or a function of (number, rows, columns)"])
    return ORDERS[name]


def places(order: Order, rows: int, columns: int) -> Array:
    """Every tile's (i, j), in turn. A student's order has to visit each exactly once."""
    if isinstance(order, Bands):
        return np.stack(order(np.arange(rows * columns), rows, columns), axis=1)
    numbers: dict[tuple[int, int], int] = {}
    for number in range(rows * columns):
        place = order(number, rows, columns)
        if not whole_numbers(place, 2):
            raise TileError(
                f"a tile order returns two whole numbers, (i, j), and for tile number {number} "
                f"this one returned {describe(place)}"
            )
        i, j = map(int, place)
        if not (0 <= i < rows and 0 <= j < columns):
            raise TileError(
                f"the order puts tile number {number} at {i, j}, which is outside the "
                f"{rows}×{columns} grid"
            )
        if (earlier := numbers.setdefault((i, j), number)) != number:
            raise TileError(f"the order puts both tile numbers {earlier} and {number} at {i, j}")
    return np.array(list(numbers), np.int64).reshape(-1, 2)
