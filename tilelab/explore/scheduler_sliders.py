"""The schedulers side by side: each core's timeline, and who owns each output tile."""

from typing import Any

from tilelab import units
from tilelab.explore.canvas import Canvas
from tilelab.explore.controls import (
    SPLITS,
    chip_menus,
    menu,
    range_slider,
    size_boxes,
    slider,
    tile_menu,
)
from tilelab.explore.picture import LivePicture, warning
from tilelab.hardware import Machine, MachineLike
from tilelab.language.arguments import at_least_one, sizes
from tilelab.model.estimate import estimate
from tilelab.model.figures import Estimate
from tilelab.plots import style
from tilelab.plots.workers import KEYS, OwnersPanel, WorkersPanel, drawable, durations
from tilelab.schedulers.choosing import scheduler_of
from tilelab.schedulers.problem import Gemm, matmul_tile

SIZE = (10.0, 4.4)
COLUMNS = 4


class SchedulerExplorer(LivePicture):
    """`estimates` are those on show, from left to right."""

    def __init__(self, sliders: dict[str, Any], problem: dict[str, Any]) -> None:
        super().__init__(sliders | problem, [list(sliders.values()), list(problem.values())])
        self.estimates: list[Estimate] = []
        self.canvas = Canvas(SIZE)
        axes, lefts = self.canvas.figure.add_axes, [0.035 + 0.242 * at for at in range(COLUMNS)]
        self._timelines = [WorkersPanel(axes((x, 0.565, 0.22, 0.36))) for x in lefts]
        self._owners = [OwnersPanel(axes((x, 0.085, 0.22, 0.4))) for x in lefts]
        self._timelines[0].label_axes("", "cores, against time")
        self._owners[0].label_axes("", "tiles of C, by core")
        keys = [style.key(*entry) for entry in KEYS]
        self.canvas.figure.legend(
            handles=keys, loc="lower center", ncols=4, frameon=False, fontsize=style.SMALL
        )
        self.canvas.freeze([*self._timelines, *self._owners])
        self.redraw()

    def redraw(self) -> None:
        self.estimates = []
        with self.reporting("the scheduler", "This cannot be drawn"):
            self._draw(**self.values)

    def _draw(
        self, splits: int, scheduler: Any, tile: Any, machine: Machine, **problem: Any
    ) -> None:
        settings: list[dict[str, Any]] = [
            {},
            dict(splits=splits),
            dict(scheduler="stream_k"),
            dict(scheduler=scheduler),
        ]
        gemm, results = Gemm(**problem), []
        for one in settings:
            results.append(estimate(gemm, machine, tile, workers=machine.cores, **one))
            drawable(results[-1])
        span = max(sum(durations(result)) for result in results)
        for result, timeline, owners in zip(results, self._timelines, self._owners, strict=True):
            timeline.update(result, span)
            owners.update(drawable(result))
        self.estimates = results
        plain, best = results[0], min(results, key=lambda result: result.seconds)
        first, last = drawable(plain), drawable(results[-1])
        verdict = "no splitting beats data-parallel"
        if best is not plain:
            gain, winner = plain.seconds / best.seconds, drawable(best)
            verdict = f"{winner.name} is fastest, at {gain:.2f} times the speed of data-parallel, "
            verdict += f"with {units.plural(winner.fix_ups, 'fix-up')}"
        size = f"{units.plural(first.tiles, 'tile')} of {units.plural(first.steps, 'step')}"
        why = f" The fourth's reason: {last.why}" if last.why else ""
        self.show(
            f"{warning(plain)}{size} on {machine.cores} cores. "
            f"Modelled for {machine.name} ({plain.accuracy}): {verdict}.{why}"
        )


def schedulers(
    scheduler: Any = "two_tile",
    *,
    m: int = 192,
    n: int = 192,
    k: int = 256,
    tile: Any = (64, 64, 32),
    splits: int = 2,
    dtype: Any = "float16",
    machine: MachineLike = "toy",
) -> SchedulerExplorer:
    """Data-parallel, split-K, Stream-K and one more `scheduler`, which may be your own.

    >>> [round(one.schedule.efficiency, 2) for one in schedulers().estimates]
    [0.75, 0.9, 1.0, 1.0]
    """
    (m, n, k), tile = sizes((m, n, k), "the problem"), matmul_tile(tile)
    chosen = scheduler_of(scheduler)
    others = dict.fromkeys([*map(scheduler_of, ("one_tile", "two_tile", "heuristic")), chosen])
    sliders = {
        "m": range_slider("M", m, 1, max(2 * m, 12 * tile[0])),
        "splits": slider("splits", at_least_one(splits, "splits"), SPLITS),
        "scheduler": menu("fourth", [(getattr(x, "__name__", "yours"), x) for x in others], chosen),
    }
    problem = size_boxes(n=n, k=k) | {"tile": tile_menu(tile)}
    return SchedulerExplorer(sliders, problem | chip_menus(dtype, machine))
