"""Where each array goes in a picture. An array with more than two axes shows its last two."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.text import Text

from tilelab import units
from tilelab.dtypes import Array
from tilelab.plots.style import rectangles
from tilelab.trace.ops import Shape

SHORTEST = 0.2  # of the longest side, so that a skinny array can still be seen
STRIP = 0.1  # the height of a 1-D array
GAP = 0.22


def face(values: Iterable[Any], missing: Any = 1) -> tuple[Any, Any]:
    """The entries for the last two axes. A 1-D array is drawn as one row."""
    *_, row, column = (missing, missing, *values)
    return row, column


@dataclass(frozen=True)
class Area:
    """One array's rectangle. y grows downwards, as row numbers do."""

    name: str
    shape: Shape
    x: float
    y: float
    width: float
    height: float

    def at(self, row: Any, column: Any) -> tuple[Any, Any]:
        rows, columns = face(self.shape)
        return (
            self.x + self.width * column / max(columns, 1),
            self.y + self.height * row / max(rows, 1),
        )

    def boxes(self, top: Any, left: Any, bottom: Any, right: Any) -> Array:
        """Rectangles, given in elements."""
        return rectangles(*self.at(top, left), *self.at(bottom, right))

    @property
    def outline(self) -> Array:
        return rectangles(self.x, self.y, self.x + self.width, self.y + self.height)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """As `imshow` wants it."""
        return self.x, self.x + self.width, self.y + self.height, self.y


def arrange(
    ax: Axes, arrays: Sequence[tuple[str, Shape]], labels: Sequence[Text], *, product: bool
) -> list[Area]:
    """Lay out and name the arrays. For a `product`, A stands beside C and B above it."""
    longest = max([1, *(side for _, shape in arrays for side in face(shape))])

    def length(side: int) -> float:
        return max(side / longest, SHORTEST)

    sizes = [
        (length(face(shape)[1]), length(shape[-2]) if len(shape) > 1 else STRIP)
        for _, shape in arrays
    ]
    frame = ax.get_window_extent()
    if product:
        (k, m), _, (n, _) = sizes
        corners = [(0.0, k + GAP), (k + GAP, 0.0), (k + GAP, k + GAP)]
        whole = k + GAP + n, k + GAP + m
    else:
        options = (_in_rows(sizes, columns) for columns in range(1, max(len(sizes), 1) + 1))
        corners, whole = min(
            options, key=lambda o: max(o[1][0] / frame.width, o[1][1] / frame.height)
        )
    # One scale for both axes, with room above for names and to the right for overhangs.
    scale = min((frame.width - 24) / whole[0], (frame.height - (34 if product else 50)) / whole[1])
    left = (frame.width / scale - whole[0]) / 2 - 8 / scale
    ax.set(
        xlim=(-left, frame.width / scale - left), ylim=((frame.height - 20) / scale, -20 / scale)
    )
    ax.set_axis_off()
    areas = [Area(*a, *xy, *size) for a, xy, size in zip(arrays, corners, sizes, strict=True)]
    for at, (area, label) in enumerate(zip(areas, labels, strict=True)):
        ends_at_edge = product and at == 0 and area.width * scale < 110  # else it would run into C
        label.set(
            text=f"{area.name}  {units.dims(area.shape)}{' long' * (len(area.shape) == 1)}",
            position=(area.x + area.width * ends_at_edge, area.y - 1 / scale),
            ha="right" if ends_at_edge else "left",
            va="bottom",
        )
    return areas


def _in_rows(
    sizes: Sequence[tuple[float, float]], columns: int
) -> tuple[list[tuple[float, float]], tuple[float, float]]:
    rows = [sizes[at : at + columns] for at in range(0, len(sizes), columns)] or [[(1.0, 1.0)]]
    widths = [max(0.5, *(row[c][0] for row in rows if c < len(row))) for c in range(len(rows[0]))]
    heights = [max(height for _, height in row) for row in rows]
    xs = list(itertools.accumulate((width + GAP for width in widths), initial=0.0))
    ys = list(
        itertools.accumulate((height + min(GAP, 1.2 * height) for height in heights), initial=0.0)
    )
    corners = [(xs[at % columns], ys[at // columns]) for at in range(len(sizes))]
    return corners, (xs[-1] - GAP, ys[-2] + heights[-1])
