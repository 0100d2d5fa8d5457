"""Measured times against modelled ones."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from tilelab import units
from tilelab.measuring.validation import Validation
from tilelab.plots import style
from tilelab.plots.style import Panel

LOOKS = [(style.READ, "o"), (style.EDGE, "^"), (style.WRITTEN, "s"), (style.ACCENT, "D")]
BAND = 0.2


def measured_against_modelled(sets: Mapping[str, Validation], title: str, ax: Axes) -> None:
    panel = Panel(ax)
    times = np.concatenate([(one.measured, one.modelled) for one in sets.values()], axis=1)
    ends = np.array([times.min() / 1.5, times.max() * 1.5])
    ax.fill_between(
        ends,
        ends / (1 + BAND),
        ends / (1 - BAND),
        color=style.TILE,
        label=f"model within {BAND:.0%}",
    )
    ax.plot(ends, ends, color=style.INK, lw=0.8)
    for at, (label, one) in enumerate(sets.items()):
        colour, marker = LOOKS[at % len(LOOKS)]
        ax.plot(one.modelled, one.measured, marker, color=colour, ms=3, alpha=0.6, label=label)
    ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    for axis in (ax.xaxis, ax.yaxis):
        if len(decades := [x for x in 10.0 ** np.arange(-9, 9) if ends[0] <= x <= ends[1]]) < 2:
            decades = list(np.geomspace(ends[0], ends[1], 4))
        axis.set_ticks(decades, list(map(units.duration, decades)))
    panel.plain_axes()
    panel.title(title)
    panel.label_axes("modelled", "measured")
    ax.legend(frameon=False, fontsize=style.SMALL, loc="upper left")
