"""Bars: the bytes that cross each memory level, and how full each on-chip memory is."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.hardware import GM
from tilelab.model.figures import Estimate
from tilelab.model.working import NOTABLE
from tilelab.plots import style
from tilelab.plots.style import Panel, rectangles
from tilelab.trace.summary import Trace

BAR_START = 0.5  # times the minimum: a logarithmic axis has no 0 for bars to start from
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


Rivals = Mapping[str, Estimate]
NO_RIVALS: Rivals = {}


class _Row(NamedTuple):
    label: str
    multiple: float  # of the minimum
    colour: str


def _wastes_sectors(estimate: Estimate) -> bool:
    return estimate.sector_bytes > NOTABLE * estimate.l2_bytes


def _traffic(estimate: Estimate, rivals: Rivals, in_sectors: bool) -> list[_Row]:
    def row(what: str, nbytes: int, colour: str, *, times: bool = False) -> _Row:
        multiple = nbytes / max(estimate.min_bytes, 1)
        label = f"{what}: {units.size(nbytes)}" + f" ({units.number(multiple)}×)" * times
        return _Row(label, multiple, colour)

    rows = [
        row("L2, counted", estimate.l2_bytes, style.READ, times=True),
        *[row("in sectors", estimate.sector_bytes, style.READ, times=True)] * in_sectors,
        row("DRAM, modelled", estimate.dram_bytes, style.ACCENT, times=True),
        row("minimum, counted", estimate.min_bytes, style.MUTED),
    ]
    for name, other in rivals.items():
        rows.append(row(f"{name}, L2, counted", other.l2_bytes, style.READ_LIGHT))
        rows.append(row(f"{name}, DRAM, modelled", other.dram_bytes, style.ACCENT_LIGHT))
    return rows


class _Bars(Panel):
    """Horizontal bars, each under its own label, so that no label can be clipped by its bar."""

    def __init__(self, ax: Axes, count: int, slots: int) -> None:
        super().__init__(ax)
        self.plain_axes()
        ax.set(ylim=(slots, 0), yticks=[])
        ax.spines["left"].set_visible(False)
        self.bars = self.boxes(lw=0)
        at_left = ax.get_yaxis_transform()
        self.labels = [
            self.text(0.0, row + 0.5, transform=at_left, va="bottom", fontsize=style.SMALL)
            for row in range(count)
        ]

    def show(self, start: float, ends: Any, colours: list[str], labels: list[str]) -> None:
        rows = np.arange(len(labels))
        self.bars.set_verts(rectangles(start, rows + 0.53, ends, rows + 0.88))
        self.bars.set_facecolor(colours)
        for label, text in zip(self.labels, labels, strict=True):
            label.set_text(text)


class LinksPanel(_Bars):
    def __init__(self, ax: Axes, count: int) -> None:
        super().__init__(ax, count=count, slots=max(4, count))
        self.title("Bytes by link (counted)")
        ax.set(xlim=(0, 1), xticks=[])
        ax.spines["bottom"].set_visible(False)

    def update(self, moved: Mapping[tuple[str, str], int | None]) -> None:
        """None is for a link of a kernel that could not be counted."""
        sizes = ["not counted" if x is None else units.size(x) for x in moved.values()]
        lengths = np.array([nbytes or 0 for nbytes in moved.values()], float)
        colours = [style.WRITTEN if target == GM else style.READ for _, target in moved]
        labels = [f"{a} → {b}: {size}" for (a, b), size in zip(moved, sizes, strict=True)]
        self.show(0, lengths / lengths.max(initial=1), colours, labels)


def links(trace: Trace, *, ax: Axes | None = None) -> Axes:
    """Draw the bytes of placed tiles that passed along each link.

    >>> import tilelab as tl
    >>> a = tl.placeholder((128, 256), "float16")
    >>> with tl.record("count") as trace:
    ...     _ = tl.cube_matmul(a, a.T, (128, 128, 64), panel=128)
    >>> ax = tl.plots.links(trace)
    >>> ax.texts[0].get_text()
    'GM → L1: 128 KiB'
    """
    if not isinstance(trace, Trace) or not trace.links:
        raise TileError(f"expected the trace of a kernel that places tiles, got {describe(trace)}")
    ax = style.axes_or_new(ax, (4.0, 2.4))
    LinksPanel(ax, len(trace.links)).update(trace.links)
    return ax


class TrafficPanel(_Bars):
    """`rivals` are other ways to do the same work, by name. Their bars come last.

    There is a bar for whole sectors from the first time that they matter.
    """

    def __init__(self, ax: Axes, first: Estimate, rivals: Rivals = NO_RIVALS) -> None:
        self.in_sectors = _wastes_sectors(first)
        rows = _traffic(first, rivals, self.in_sectors)
        super().__init__(ax, count=len(rows), slots=len(rows))
        self.title("Bytes moved")
        powers = max(3, math.ceil(math.log(max(1, *(row.multiple for row in rows)) * 4, 4)))
        self.most: float = 2 * 4**powers
        ticks = [4**power for power in range(0, powers + 1, 1 + powers // 5 + (powers > 7))]
        ax.set_xscale("log")
        ax.set_xlim(BAR_START, self.most)
        ax.set_xticks(ticks, [f"{tick:,}×" if tick < 1e4 else _power(tick) for tick in ticks])
        ax.minorticks_off()
        self.label_axes("times the minimum (log scale)")

    def can_show(self, estimate: Estimate, rivals: Rivals = NO_RIVALS) -> bool:
        fit = (row.multiple <= self.most for row in _traffic(estimate, rivals, self.in_sectors))
        return all(fit) and self.in_sectors >= _wastes_sectors(estimate)

    def update(self, estimate: Estimate, rivals: Rivals = NO_RIVALS) -> None:
        rows = _traffic(estimate, rivals, self.in_sectors)
        labels, multiples, colours = map(list, zip(*rows, strict=True))
        self.show(BAR_START, np.maximum(multiples, BAR_START), colours, labels)


def _power(tick: int) -> str:
    return f"2{str(tick.bit_length() - 1).translate(RAISED)}×"


class OnChipPanel(_Bars):
    def __init__(self, ax: Axes, first: Estimate) -> None:
        self.spaces = first.machine.spaces
        super().__init__(ax, count=len(self.spaces), slots=max(3, len(self.spaces)))
        self.title("On chip (counted)")
        ax.set_xlim(0, 1.25)
        ax.set_xticks([0, 0.5, 1], ["0", "half", "full"])
        ax.spines["bottom"].set_position(("data", len(self.spaces)))
        rows = np.arange(len(self.spaces))
        ax.barh(rows + 0.705, 1, height=0.35, color=style.TILE, edgecolor=style.MUTED, lw=0.5)

    def can_show(self, estimate: Estimate) -> bool:
        return estimate.machine.spaces == self.spaces

    def update(self, estimate: Estimate) -> None:
        used, over = estimate.on_chip, estimate.overflows
        labels = [
            f"{s.name}: {units.size(over[s.name])} over its {units.size(s.capacity)}"
            if s.name in over
            else f"{s.name}: {units.size(used[s.name])} of {units.size(s.capacity)}"
            for s in self.spaces
        ]
        colours = [style.WRONG if space.name in over else style.WRITTEN for space in self.spaces]
        self.show(0, [min(used[s.name] / s.capacity, 1.25) for s in self.spaces], colours, labels)


def checked(estimate: Any) -> Estimate:
    if not isinstance(estimate, Estimate):
        raise TileError(f"expected the result of tl.estimate, got {describe(estimate)}")
    return estimate


def traffic(estimate: Estimate, *, ax: Axes | None = None) -> Axes:
    """Draw the bytes that cross L2 and DRAM, against the least that the work needs.

    >>> import tilelab as tl
    >>> result = tl.estimate(tl.Gemm(256, 256, 256), "toy", tile=(32, 32, 32))
    >>> ax = tl.plots.traffic(result)
    >>> ax.texts[0].get_text()
    'L2, counted: 2.12 MiB (5.67×)'
    """
    checked(estimate)
    ax = style.axes_or_new(ax, (4.5, 2.3))
    TrafficPanel(ax, estimate).update(estimate)
    return ax


def on_chip(estimate: Estimate, *, ax: Axes | None = None) -> Axes:
    """Draw one program's share of each on-chip memory.

    >>> import tilelab as tl
    >>> result = tl.estimate(tl.Gemm(256, 256, 256), "toy", tile=(32, 32, 32))
    >>> ax = tl.plots.on_chip(result)
    >>> ax.texts[0].get_text()
    'scratchpad: 8 KiB of 64 KiB'
    """
    checked(estimate)
    ax = style.axes_or_new(ax, (4.5, 2.3))
    OnChipPanel(ax, estimate).update(estimate)
    return ax
