"""The order in which a loop nest visits the elements of its buffers."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tilelab.dtypes import Array
from tilelab.errors import TileError, describe
from tilelab.language.arguments import at_least_one
from tilelab.loops.nest import Nest
from tilelab.loops.working_sets import visited
from tilelab.plots import style
from tilelab.plots.style import Panel, key

SHADES = colormaps["Blues"].with_extremes(bad=style.TILE)
PALEST, GAP = 0.2, 0.12


class VisitsPanel(Panel):
    """Buffers side by side, by their last two axes. The darker, the later the last use."""

    def __init__(self, ax: Axes, shapes: dict[str, tuple[int, ...]]) -> None:
        super().__init__(ax)
        self.shapes = {name: (1, 1, *shape)[-2:] for name, shape in shapes.items()}
        ax.set_axis_off()
        self.title("When each element was last used")
        self.images = {}
        for at, (name, shape) in enumerate(self.shapes.items()):
            extent = (at * (1 + GAP), at * (1 + GAP) + 1, 1, 0)
            looks: dict[str, Any] = dict(cmap=SHADES, vmin=0, vmax=1, interpolation="nearest")
            self.images[name] = ax.imshow(np.zeros(shape), extent=extent, **looks)
            ax.text(extent[0], -0.03, f"{name}  {shape[0]}×{shape[1]}", size=style.FONT)
        ax.set(xlim=(0, len(shapes) * (1 + GAP) - GAP), ylim=(1, -0.14))
        (self.now,) = ax.plot([], [], "o", color=style.EDGE, mec=style.INK, ms=6, clip_on=False)
        self.moving += [*self.images.values(), self.now]
        now = Line2D([], [], ls="", marker="o", color=style.EDGE, mec=style.INK, label="now")
        shades = (
            key(style.TILE, "not yet"),
            key(SHADES(PALEST), "long ago"),
            key(SHADES(1.0), "lately"),
        )
        self.legend_below([*shades, now], 4, drop=0.03)

    def update(self, visits: dict[str, Array], upto: int) -> None:
        points = []
        for at, (name, shape) in enumerate(self.shapes.items()):
            rows, columns = visits[name][:, :upto]
            last = np.full(shape, np.nan)
            np.fmax.at(last, (rows, columns), np.linspace(1, PALEST, len(rows))[::-1])
            self.images[name].set_data(last)
            points.append(
                (at * (1 + GAP) + (columns[-1] + 0.5) / shape[1], (rows[-1] + 0.5) / shape[0])
            )
        self.now.set_data(np.transpose(points))


def visits(nest: Nest, block: str, upto: int, *, ax: Axes | None = None) -> Axes:
    """Draw a block's buffers after its first `upto` iterations.

    >>> import tilelab as tl
    >>> ax = tl.plots.visits(tl.loops.matmul(4, 4, 4), "C", upto=10)
    >>> ax.get_title("left")
    'When each element was last used'
    """
    if not isinstance(nest, Nest):
        raise TileError(f"expected a nest, from @T.prim_func, got {describe(nest)}")
    found = visited(nest, nest.find_block(block)[0])
    panel = VisitsPanel(style.axes_or_new(ax, (6.4, 2.7)), {x: nest.shapes[x] for x in found})
    panel.update(found, at_least_one(upto, "upto"))
    return panel.ax
