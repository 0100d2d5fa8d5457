"""A heat map of how often each element was read."""

from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from tilelab.dtypes import Array
from tilelab.plots import style
from tilelab.plots.decomposition import launch_of
from tilelab.plots.layout import arrange, face
from tilelab.plots.style import Panel
from tilelab.plots.tilings import face_boxes, is_product
from tilelab.trace.events import Events, expand
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, Family
from tilelab.trace.summary import Trace

MOST_PIXELS = 256  # along one side of an array; a longer side is sampled


class Coverage:
    """How often the events of these `families` touch one array, as an image of its last two axes.

    For an array with more axes, each pixel is the mean over those.
    """

    def __init__(
        self, launch: Launch, events: Events, array: int, families: Collection[Family]
    ) -> None:
        shape = launch.arrays[array].shape
        mine = np.array([op.array == array and op.family in families for op in events.ops], bool)
        chosen = mine[events.op[events.moves.event]]
        self.events, start, stop = (column[chosen] for column in events.moves)
        self.boxes = face_boxes(start, stop, len(shape))
        hidden = max(len(shape) - 2, 0)
        self.weights = ((stop - start)[:, :hidden] / np.array(shape[:hidden])).prod(axis=1)
        self.size = tuple(max(1, min(side, MOST_PIXELS)) for side in face(shape))
        rows, columns = (
            (2 * np.arange(pixels) + 1) * side // (2 * pixels)
            for side, pixels in zip(face(shape), self.size, strict=True)
        )
        top, left, bottom, right = map(np.searchsorted, (rows, columns) * 2, self.boxes.T)
        self.corners: list[Any] = [
            r * (self.size[1] + 1) + c for r in (top, bottom) for c in (left, right)
        ]

    def image(self, before: float = np.inf) -> Array:
        """Add each box at its corners, with signs, and let two running sums fill it in."""
        n, cells = np.searchsorted(self.events, before), (self.size[0] + 1) * (self.size[1] + 1)
        a, b, c, d = (np.bincount(corner[:n], self.weights[:n], cells) for corner in self.corners)
        edges = (a - b - c + d).reshape(self.size[0] + 1, -1)
        return np.round(edges.cumsum(axis=0).cumsum(axis=1)[:-1, :-1], 9)


class ArraysPanel(Panel):
    """A launch's arrays, laid out and named."""

    def __init__(self, ax: Axes, launch: Launch) -> None:
        super().__init__(ax)
        arrays = [(array.name, array.shape) for array in launch.arrays]
        self.areas = arrange(
            ax, arrays, [self.text(0, 0) for _ in arrays], product=is_product(launch)
        )

    def paint(self, at: int, image: Array, **colours: Any) -> Any:
        limits = self.ax.get_xlim(), self.ax.get_ylim()
        extent = self.areas[at].extent
        drawn = self.ax.imshow(
            image, extent=extent, aspect="auto", interpolation="nearest", **colours
        )
        self.ax.set(xlim=limits[0], ylim=limits[1])
        return drawn


class HeatPanel(ArraysPanel):
    def __init__(self, ax: Axes, launch: Launch, events: Events) -> None:
        super().__init__(ax, launch)
        self.title("Reads of each element (counted)")
        images = [Coverage(launch, events, at, READS).image() for at in range(len(self.areas))]
        self.most = {area.name: image.max() for area, image in zip(self.areas, images, strict=True)}
        norm = Normalize(1e-9, max([2, *self.most.values()]))
        colours = colormaps["viridis"].with_extremes(under=style.TILE)
        for at, (area, image) in enumerate(zip(self.areas, images, strict=True)):
            self.paint(at, image, norm=norm, cmap=colours)
            low, high = (f"{value:.3g}" for value in (image.min(), image.max()))
            ax.text(
                area.x + area.width / 2,
                area.y + area.height / 2,
                "never" if high == "0" else f"{high}×" if low == high else f"{low} to {high}×",
                ha="center",
                va="center",
                fontsize=style.SMALL,
                color=style.INK,
                bbox={"facecolor": style.PAPER, "lw": 0, "pad": 1.5},
            )
        bar = ax.figure.colorbar(
            ScalarMappable(norm, colours),
            cax=ax.inset_axes((0.42, -0.035, 0.45, 0.035)),
            orientation="horizontal",
            ticks=MaxNLocator(5, integer=True),
        )
        bar.ax.tick_params(labelsize=style.SMALL, colors=style.INK)
        label = {"ha": "right", "va": "center", "fontsize": style.SMALL, "color": style.INK}
        ax.text(0.4, -0.018, "times read (grey: never)", label, transform=ax.transAxes)


def reads(trace: Trace, *, launch: int = 0, ax: Axes | None = None) -> Axes:
    """Draw how often one `launch` in a trace read each element of its arrays.

    >>> import tilelab as tl
    >>> a, b = (tl.placeholder((64, 64), "float32") for _ in "ab")
    >>> with tl.record("count") as trace:
    ...     _ = tl.matmul(a, b, tile=(32, 16, 16))
    >>> ax = tl.plots.reads(trace)
    >>> [label.get_text() for label in ax.texts[3:6]]
    ['4×', '2×', 'never']
    """
    chosen = launch_of(trace, launch)
    ax = style.axes_or_new(ax, (4.8, 4.4) if is_product(chosen) else (7.2, 3.0))
    HeatPanel(ax, chosen, expand(chosen))
    return ax
