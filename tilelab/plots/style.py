"""The colours and small habits that all the pictures share."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from tilelab.dtypes import Array

# Hues from Okabe and Ito's palette, which stay distinct under the common colour blindnesses.
READ, READ_LIGHT = "#0072B2", "#8CC8EE"
WRITTEN, WRITTEN_LIGHT = "#009E73", "#BFE8DB"
ACCENT, ACCENT_LIGHT = "#CC79A7", "#E8C3D7"
EDGE, EDGE_LIGHT, WRONG = "#E69F00", "#FBEBC8", "#D55E00"
INK, MUTED, TILE, UNTOUCHED = "#222222", "#666666", "#ECECEC", "#555555"
PAPER = "#FFFFFF"  # opaque, so that a picture reads the same on a dark theme
FONT, SMALL = 9.5, 8.5
DPI = 100  # "pixels" are these, whatever the density at which a figure is drawn

Size = tuple[float, float]


class Boxes(PolyCollection):
    """Rectangles, given by `rectangles`. Their paths are made only if matplotlib draws them."""

    corners: Array
    _outlined = False

    def set_verts(self, verts: Any, closed: bool = True) -> None:
        self.corners, self._outlined, self.stale = np.reshape(verts, (-1, 4, 2)), False, True

    @property
    def outline_pixels(self) -> float:
        assert self.figure is not None
        return float(np.max(self.get_linewidth())) * self.figure.dpi / 72

    @property
    def are_plain(self) -> bool:
        """Whether whole pixels can show them: opaque, with no hatching and no hairline."""
        opaque = all(np.asarray(self.get_facecolor()).reshape(-1, 4)[:, 3] == 1)
        return opaque and not (self.get_hatch() or 0 < self.outline_pixels < 0.8)

    def get_paths(self) -> Any:
        if not self._outlined:
            super().set_verts(self.corners)  # type: ignore[arg-type]
            self._outlined = True
        return super().get_paths()


class Panel:
    """Draws on one `Axes`. Users' names go into its text, so `$` is never mathematics."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.moving: list[Artist] = []

    def title(self, text: str) -> None:
        self.ax.set_title(text, size=FONT + 0.5, c=INK, loc="left", weight="bold", parse_math=False)

    def describe(self) -> str:
        """Its words, for someone who cannot see it."""
        words = [x.get_text().replace("\n", ", ") for x in self.ax.texts if x.get_visible()]
        across, up = self.ax.get_xlabel(), self.ax.get_ylabel()
        axes = f"{up} against {across}" if across and up else up
        return "; ".join(filter(None, [self.ax.get_title("left"), axes, *words]))

    def text(self, x: float, y: float, **style: Any) -> Text:
        """A label that will change."""
        style = {"fontsize": FONT, "color": INK, "parse_math": False, **style}
        label = self.ax.text(x, y, "", **style)
        self.moving.append(label)
        return label

    def boxes(self, **style: Any) -> Boxes:
        """Rectangles that will change."""
        collection = Boxes([], **style)
        self.ax.add_collection(collection, autolim=False)
        self.moving.append(collection)
        return collection

    def legend_below(
        self, handles: list[Any], columns: int, drop: float = 0.0, across: float = 0.5
    ) -> None:
        self.ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(across, -drop),
            ncols=columns,
            frameon=False,
            fontsize=SMALL,
            labelcolor=INK,
            handlelength=2.2 if any(isinstance(x, Line2D) for x in handles) else 1.3,
            columnspacing=1.0,
            handletextpad=0.5,
            borderaxespad=0.1,
        )

    def label_axes(self, x: str, y: str = "") -> None:
        self.ax.set_xlabel(x, fontsize=SMALL, color=INK, parse_math=False)
        self.ax.set_ylabel(y, fontsize=SMALL, color=INK)

    def plain_axes(self) -> None:
        self.ax.spines[["top", "right"]].set_visible(False)
        self.ax.tick_params(labelsize=SMALL, colors=INK)
        self.ax.minorticks_off()


def key(colour: Any, label: str, **style: Any) -> Patch:
    """An entry for a legend."""
    return Patch(**{"facecolor": colour, "edgecolor": MUTED, "lw": 0.5, "label": label, **style})


def size_of(artist: Any) -> Size:
    """In pixels."""
    width, height = artist.get_window_extent().size * DPI / artist.figure.dpi
    return width, height


def shortened(name: str, most: int = 14) -> str:
    """A user's name for something, in the room that a picture has for it."""
    return name if len(name) <= most else f"{name[: most - 5]}…{name[-4:]}"


def modelled(label: str) -> str:
    """An estimate's label without its reasons, for which only a caption has room."""
    return "modelled, unvalidated" if "unvalidated" in label else "modelled"


def rectangles(left: Any, top: Any, right: Any, bottom: Any) -> Array:
    """Corners, in the form that a `PolyCollection` takes."""
    corners = np.broadcast_arrays(left, top, right, top, right, bottom, left, bottom)
    return np.stack(corners, axis=-1).reshape(-1, 4, 2)


def axes_or_new(ax: Axes | None, size: Size) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # picks a backend, which explorers have no need of

    return plt.subplots(figsize=size, dpi=DPI, facecolor=PAPER, layout="constrained")[1]


def offscreen(size: Size, density: int = 1) -> tuple[Figure, FigureCanvasAgg]:
    """A figure that pyplot does not know of, so that it is neither shown nor kept."""
    figure = Figure(figsize=size, dpi=DPI * density, facecolor=PAPER)
    return figure, FigureCanvasAgg(figure)
