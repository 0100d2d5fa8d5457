"""A timeline: one lane for each pipe, with a bar for each op."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from tilelab import units
from tilelab.model import pipes
from tilelab.plots import style
from tilelab.plots.addresses import turn_of
from tilelab.plots.style import Panel, key, rectangles
from tilelab.trace.ops import WRITES
from tilelab.trace.summary import Trace

KINDS = {
    "fills a buffer": style.READ,
    "fills its second buffer": style.READ_LIGHT,
    "computes": style.EDGE,
    "stores": style.WRITTEN,
}
OUTLINED = 400  # bars; with more, the outlines would hide them


class TimelinePanel(Panel):
    """Time runs from 0 to 1, so that the axes never need drawing again."""

    def __init__(self, ax: Axes, lanes: Sequence[str]) -> None:
        super().__init__(ax)
        self.lanes = list(lanes)
        self.title("One program's pipes (modelled, unvalidated)")
        self.plain_axes()
        ax.set(xlim=(0, 1.25), ylim=(len(lanes), 0), xticks=[0, 0.25, 0.5, 0.75, 1], xticklabels=[])
        ax.spines["bottom"].set_bounds(0, 1)
        ax.set_yticks(np.arange(len(lanes)) + 0.5, lanes, parse_math=False)
        self.bars = self.boxes(edgecolor=style.PAPER)
        small, rows = {"fontsize": style.SMALL}, range(len(lanes))
        self.shares = [self.text(1.015, row + 0.5, va="center", **small) for row in rows]
        below = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "top", **small}
        self.times = [self.text(x, -0.05, **below) for x in (0, 0.5, 1)]
        columns = 4 if style.size_of(ax)[0] > 500 else 2
        self.legend_below([key(colour, label) for label, colour in KINDS.items()], columns, 0.17)

    def update(self, timeline: pipes.Timeline | None, span: float | None = None) -> None:
        bars, busy = (timeline.bars, timeline.busy) if timeline else ([], {})
        span = span or (timeline and timeline.seconds) or 1.0
        starts = defaultdict(set)  # by operand and space
        for bar in bars:
            if bar.slot:
                starts[bar.op.array, bar.slot.space].add(bar.slot.start)

        def colour(bar: pipes.Bar) -> str:
            if bar.op.flops or bar.op.family in WRITES or not bar.slot:
                return style.EDGE if bar.op.flops else style.WRITTEN
            later = turn_of(bar.slot.start, starts[bar.op.array, bar.slot.space])
            return style.READ_LIGHT if later else style.READ

        rows = np.array([self.lanes.index(bar.pipe) for bar in bars])
        left, right = np.array([(bar.start, bar.stop) for bar in bars]).reshape(-1, 2).T / span
        self.bars.set_verts(rectangles(left, rows + 0.15, right, rows + 0.85))
        self.bars.set_facecolor(list(map(colour, bars)))
        self.bars.set_linewidth(0.4 if len(bars) < OUTLINED else 0)
        for label, lane in zip(self.shares, self.lanes, strict=True):
            label.set_text(f"{busy[lane]:.0%} busy" if lane in busy else "")
        for label, x in zip(self.times, (0, 0.5, 1), strict=True):
            label.set_text("" if not bars else units.duration(x * span) if x else "0")


def timeline(trace: Trace, *, seconds: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw the pipes of a trace's slowest program. `seconds` fixes the axis, to compare two.

    >>> import tilelab as tl
    >>> a = tl.placeholder((128, 256), "float16")
    >>> with tl.record("count") as trace:
    ...     _ = tl.cube_matmul(a, a.T, (128, 128, 64), panel=128)
    >>> ax = tl.plots.timeline(trace)
    >>> [lane.get_text() for lane in ax.get_yticklabels()]
    ['MTE2', 'MTE1', 'M', 'FIX']
    """
    slowest = pipes.timeline(trace)
    ax = style.axes_or_new(ax, (8.0, 2.3))
    TimelinePanel(ax, list(slowest.busy)).update(slowest, seconds)
    return ax
