"""A failed check's output, with the wrong tiles marked."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from tilelab import units
from tilelab.checks.verdict import Verdict, WrongElements
from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.plots import style
from tilelab.plots.layout import face
from tilelab.plots.style import Panel, key

KINDS = {"right": style.TILE, "wrong": style.WRONG, "never written": style.UNTOUCHED}
FLATTEST = 0.12  # height over width


def _flattened(mask: Array) -> Array:
    """The last two axes, marked wherever anything behind them is."""
    return np.asarray(mask.reshape(-1, *face(mask.shape)).any(axis=0))


def figure_size(marks: WrongElements) -> tuple[float, float]:
    rows, columns = face(marks.wrong.shape)
    return 5.6, min(2.9, 0.9 + 3.6 * max(rows / columns, FLATTEST))


def as_png(verdict: Verdict) -> str:
    """`wrong_tiles` in base 64, as notebooks and web pages hold pictures."""
    assert verdict.marks is not None
    figure, _ = style.offscreen(figure_size(verdict.marks))
    figure.set_layout_engine("constrained")
    wrong_tiles(verdict, ax=figure.add_subplot())
    figure.savefig(file := BytesIO(), format="png", dpi=figure.dpi, facecolor=style.PAPER)
    return b64encode(file.getvalue()).decode()


def wrong_tiles(verdict: Verdict, *, ax: Axes | None = None) -> Axes:
    """Draw the wrong elements of a kernel's output, with a cross on each tile that has any.

    >>> import tilelab as tl
    >>> from tilelab.lab import KernelCheck
    >>> @tl.kernel
    ... def copy(x, y, size):
    ...     tl.store(y, 0, tl.load(x, 0, size))
    >>> check = KernelCheck("copy", inputs={"x": "n"}, outputs={"y": "n"}, spec=lambda x: x,
    ...                     cases=[dict(n=8, size=4)], grid=lambda: 1)
    >>> ax = tl.plots.wrong_tiles(check.run(copy))
    >>> ax.get_title("left")
    'y, 8: 1 of 2 tiles wrong'
    """
    if not isinstance(verdict, Verdict) or verdict.marks is None:
        raise TileError("only the verdict on a kernel with wrong values has wrong tiles to draw")
    name, wrong, unwritten, tile = verdict.marks
    shape, wrong, unwritten = wrong.shape, _flattened(wrong), _flattened(unwritten)
    ax = style.axes_or_new(ax, figure_size(verdict.marks))
    rows, columns = wrong.shape
    colours = to_rgba_array(list(KINDS.values()))[wrong.astype(int) + unwritten]
    ax.imshow(colours, extent=(0, columns, rows, 0), aspect="auto", interpolation="nearest")
    ax.set_box_aspect(float(np.clip(rows / columns, FLATTEST, 2)))
    ax.set_anchor("NW")
    sides = face(tile) if tile else wrong.shape
    downs, acrosses = ([*range(0, n, side), n] for n, side in zip(wrong.shape, sides, strict=True))
    ax.hlines(downs, 0, columns, style.INK, lw=0.8)
    ax.vlines(acrosses, 0, rows, style.INK, lw=0.8)
    bad = np.add.reduceat(np.add.reduceat(wrong, downs[:-1], axis=0), acrosses[:-1], axis=1) > 0
    middles = [np.convolve(edges, [0.5, 0.5], "valid") for edges in (downs, acrosses)]
    down, across = np.nonzero(bad)
    ax.plot(middles[1][across], middles[0][down], "X", color=style.PAPER, mec=style.INK, ms=7)
    ax.set_yticks(downs[:: 1 + len(downs) // 9] if len(shape) > 1 else [])
    ax.set_xticks(acrosses[:: 1 + len(acrosses) // 9])
    ax.tick_params(labelsize=style.SMALL, colors=style.INK)
    panel = Panel(ax)
    panel.label_axes(*(("column", "row") if len(shape) > 1 else ("element",)))
    tiles = f"{bad.sum()} of {units.plural(bad.size, 'tile')} wrong"
    panel.title(f"{name}, {units.dims(shape)}: {tiles}")
    handles = [key(colour, label) for label, colour in KINDS.items()]
    place = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
    ax.legend(handles=handles, frameon=False, fontsize=style.SMALL, labelcolor=style.INK, **place)  # type: ignore[call-overload]
    return ax
