"""The NZ layout: the order in which a tile's elements lie in an Ascend-style buffer."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tilelab import dtypes, units
from tilelab.errors import TileError
from tilelab.hardware import MachineLike, load_machine
from tilelab.language.arguments import sizes
from tilelab.language.placement import placed
from tilelab.plots import style
from tilelab.plots.style import Panel

MOST_FRACTALS = 64


def fractals(
    shape: Any,
    dtype: Any = "float16",
    *,
    space: str = "Mat",
    machine: MachineLike = "ascend910b",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tile's fractals in NZ order: down each column of them, and row by row inside each.

    >>> import tilelab as tl
    >>> ax = tl.plots.fractals((32, 32), "float16")
    >>> ax.get_title("left")
    'NZ layout: 32×32 float16, in 16×16 fractals'
    """
    chip, dtype, shape = load_machine(machine), dtypes.resolve(dtype), sizes(shape, "the shape")
    if len(shape) != 2:
        raise TileError(f"a tile of fractals has two sides, got {shape}")
    placed(chip, shape, dtype, space, None, None)
    height, width = chip.space(space).block(dtype.itemsize)
    down, across = shape[0] // height, shape[1] // width
    if down * across > MOST_FRACTALS or (down * height, across * width) != shape:
        block = units.dims((height, width))
        raise TileError(f"this draws up to {MOST_FRACTALS} whole fractals of {block}, got {shape}")
    order = np.arange(shape[0] * shape[1]).reshape(across, down, height, width)
    offsets = order.transpose(1, 2, 0, 3).reshape(shape)
    ax = style.axes_or_new(ax, (6.4, 3.6))
    image = ax.imshow(
        offsets, "cividis", extent=(0, shape[1], shape[0], 0), interpolation="nearest"
    )
    ax.hlines(range(0, shape[0], height), 0, shape[1], style.PAPER, lw=1.5)
    ax.vlines(range(0, shape[1], width), 0, shape[0], style.PAPER, lw=1.5)
    corners = [(row * height, column * width) for column in range(across) for row in range(down)]
    middles = np.array(corners) + np.array([height, width]) / 2
    ax.plot(middles[:, 1], middles[:, 0], color=style.WRONG, lw=1.2)
    box = {"boxstyle": "round,pad=0.2", "fc": style.PAPER, "ec": "none"}
    for corner, (y, x) in zip(corners, middles, strict=True):
        ax.text(x, y, offsets[corner], ha="center", va="center", size=style.SMALL, bbox=box)
    ax.set(xticks=range(0, shape[1] + 1, width), yticks=range(0, shape[0] + 1, height))
    panel = Panel(ax)
    panel.label_axes("column", "row")
    ax.tick_params(labelsize=style.SMALL)
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.8)
    bar.set_label("offset in the buffer, in elements", size=style.SMALL)
    bar.ax.tick_params(labelsize=style.SMALL)
    panel.title(f"NZ layout: {units.dims(shape)} {dtype}, in {height}×{width} fractals")
    return ax
