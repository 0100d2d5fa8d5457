"""Every launch of a longer job under the roofs, so that the slow ones can be told apart."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.model.figures import Estimate
from tilelab.plots import style
from tilelab.plots.memory_levels import checked
from tilelab.plots.style import Panel

MARKERS = "os^vDP<>Xph*"
COLOURS = (style.READ, style.EDGE, style.WRITTEN, style.WRONG, style.READ_LIGHT)
AREAS = 25, 500  # of a mark that takes no time, and what one that takes all of it has besides


def launches(jobs: Mapping[str, Sequence[Estimate]]) -> list[Axes]:
    """A roofline for each job, side by side, with a mark for each of its estimates.

    Estimates with one `subject` share a kind of mark, which grows with their share of the time.

    >>> import tilelab as tl
    >>> job = [tl.estimate(tl.Gemm(m, 256, 256), "toy") for m in (8, 256)]
    >>> tl.plots.launches({"Two matmuls": job})[0].get_title("left")
    'Two matmuls on toy (modelled, unvalidated)'
    """
    import matplotlib.pyplot as plt  # picks a backend, which explorers have no need of

    if not isinstance(jobs, Mapping) or not jobs or not all(jobs.values()):
        raise TileError(f"expected a dict from a title to some estimates, got {describe(jobs)}")
    every = [checked(one) for job in jobs.values() for one in job]
    subjects = dict.fromkeys(one.subject for one in every)
    looks = dict(
        zip(subjects, zip(*map(itertools.cycle, (MARKERS, COLOURS)), strict=False), strict=False)
    )
    figure = plt.figure(
        figsize=(4.6 * len(jobs), 4.4), dpi=style.DPI, facecolor=style.PAPER, layout="constrained"
    )
    axes = list(figure.subplots(1, len(jobs), sharex=True, sharey=True, squeeze=False)[0])
    for ax, (title, job) in zip(axes, jobs.items(), strict=True):
        _marks(ax, job, looks)
        label = style.modelled(" ".join(one.label for one in job))
        Panel(ax).title(f"{title} on {style.shortened(job[0].machine.name, 12)} ({label})")
    for ax, job in zip(axes, jobs.values(), strict=True):
        _roofs(ax, max(job, key=lambda one: one.useful_flops))
    keys = {key.get_label(): key for ax in axes for key in ax.get_legend_handles_labels()[0]}
    legend = figure.legend(
        handles=list(keys.values()),
        loc="outside lower center",
        ncols=3 * len(jobs),
        title="Each mark is a launch. Its size shows the time of all the launches of that name.",
        title_fontsize=style.SMALL,
        fontsize=style.SMALL,
        frameon=False,
    )
    for key in legend.legend_handles:
        if isinstance(key, PathCollection):
            key.set_sizes([40])
    return axes


def _marks(ax: Axes, job: Sequence[Estimate], looks: Mapping[str, tuple[str, str]]) -> None:
    seconds = sum(one.seconds for one in job)
    for subject, (marker, colour) in looks.items():
        if mine := [one for one in job if one.subject == subject and one.useful_flops]:
            share = sum(one.seconds for one in mine) / seconds
            ax.scatter(
                [one.dram_intensity for one in mine],
                [one.flops_per_second for one in mine],
                AREAS[0] + AREAS[1] * share,
                marker=marker,
                color=colour,
                edgecolors=style.INK,
                linewidths=0.6,
                zorder=3 - share,  # small ones on top
                label=style.shortened(subject, 24),
            )
    ax.set(xscale="log", yscale="log")


def _roofs(ax: Axes, main: Estimate) -> None:
    peak, bandwidth = main.peak, main.machine.dram_bandwidth
    left, right = ax.get_xlim()
    across = np.array(
        [min(left, peak / bandwidth / 4), peak / bandwidth, max(right, 4 * peak / bandwidth)]
    )
    label = f"roof: {units.decimal(bandwidth, 'B/s')}, {units.decimal(peak, 'FLOP/s')}"
    ax.plot(across, np.minimum(across * bandwidth, peak), "--", color=style.ACCENT, label=label)
    ax.set_xlim(across[0], across[-1])
    ax.xaxis.set_major_formatter(lambda tick, _: units.number(tick))
    ax.yaxis.set_major_formatter(lambda tick, _: units.decimal(tick, "").strip())
    ax.grid(color=style.TILE)
    ax.set_axisbelow(True)
    panel = Panel(ax)
    panel.plain_axes()
    panel.label_axes("intensity, FLOPs per byte of DRAM traffic", "useful FLOP/s")
