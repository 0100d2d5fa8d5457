"""A ranking as a map over tile m and tile n."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.model.search import Ranking
from tilelab.plots import style
from tilelab.plots.style import Panel, key

SHORT = {
    "data-parallel": "",
    "split-K by ": "K/",
    "Stream-K": "SK",
    "one-tile hybrid": "SK1",
    "two-tile hybrid": "SK2",
}


def _short(name: str) -> str:
    return next(name.replace(long, short) for long, short in SHORT.items() if long in name)


def ranking(ranked: Ranking, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `tl.search`: each tile's best speed, as a share of the best of all.

    >>> import tilelab as tl
    >>> ax = tl.plots.ranking(tl.search(tl.Gemm(256, 256, 256), "toy"))
    >>> ax.get_title("left")
    '256×256×256 float16 matmul on toy (modelled, unvalidated)'
    """
    if not isinstance(ranked, Ranking):
        raise TileError(f"expected the result of tl.search, got {describe(ranked)}")
    panel = Panel(ax := style.axes_or_new(ax, (6.4, 5.0)))
    best, found, sides, shades = ranked.best, ranked.by_tile, ranked.sides, colormaps["cividis"]
    for row, column in np.ndindex(len(sides), len(sides)):
        cell = ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, ec=style.PAPER))
        one = found.get((sides[row], sides[column]))
        if one is None or one.schedule is None:
            cell.set(facecolor=style.TILE, edgecolor=style.MUTED, hatch="///", lw=0)
            continue
        speed = best.seconds / one.seconds if one.seconds else 1.0
        cell.set_facecolor(shades(speed))
        if one is best:
            cell.set(edgecolor=style.WRONG, lw=3, zorder=2, clip_on=False)
        text = f"{speed:.0%}\n{_short(one.schedule.name)}".strip()
        ink = style.INK if speed > 0.6 else style.PAPER
        ax.text(column, row, text, ha="center", va="center", size=style.SMALL, color=ink)
    ticks = range(len(sides)), list(map(str, sides))
    ax.set(xlim=(-0.5, len(sides) - 0.5), ylim=(len(sides) - 0.5, -0.5))
    ax.set_xticks(*ticks)
    ax.set_yticks(*ticks)
    panel.plain_axes()
    panel.title(f"{ranked.gemm} on {ranked.machine.name} ({best.label})")
    notes = "K/4: split-K by 4.  SK: Stream-K.  SK1, SK2: its hybrids.  Otherwise data-parallel."
    panel.label_axes(f"tile n\n{notes}", "tile m")
    fastest = key(shades(1.0), f"100%: {units.duration(best.seconds)}", edgecolor=style.WRONG, lw=2)
    keys = [
        fastest,
        key(shades(0.5), "half that speed"),
        key(style.TILE, "does not fit", hatch="///"),
    ]
    panel.legend_below(keys, 3, drop=0.15)
    return ax
