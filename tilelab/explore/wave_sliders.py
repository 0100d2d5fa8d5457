"""The sawtooth: modelled time and MFU against M, under three schedulers."""

from typing import Any

from matplotlib.ticker import MaxNLocator

from tilelab import units
from tilelab.explore.canvas import Canvas
from tilelab.explore.controls import SPLITS, chip_menus, range_slider, size_boxes, slider, tile_menu
from tilelab.explore.picture import LivePicture, warning
from tilelab.hardware import Machine, MachineLike
from tilelab.language.arguments import at_least_one, sizes
from tilelab.model.estimate import estimate
from tilelab.model.figures import Estimate
from tilelab.plots import style
from tilelab.plots.curves import CurvesPanel
from tilelab.schedulers.problem import Gemm, matmul_tile

SIZE = (10.0, 3.5)
MOST_ROWS = 160  # of tiles; beyond that, only some of the steps are drawn
LOOKS = {
    "data-parallel": (style.READ, "-"),
    "split-K": (style.EDGE, "--"),
    "two-tile Stream-K": (style.WRITTEN, "-."),
}


def _estimates(
    m: int, label: str, splits: int, tile: Any, machine: Machine, **rest: Any
) -> Estimate:
    settings: list[dict[str, Any]] = [{}, dict(splits=splits), dict(scheduler="two_tile")]
    return estimate(Gemm(m, **rest), machine, tile, **settings[list(LOOKS).index(label)])


class WaveExplorer(LivePicture):
    """`estimates` has each scheduler's at the marked M."""

    def __init__(self, sliders: dict[str, Any], problem: dict[str, Any]) -> None:
        super().__init__(sliders | problem, [list(sliders.values()), list(problem.values())])
        self.estimates: dict[str, Estimate] = {}
        self._drawn: dict[str, Any] = {}
        self._curves: dict[str, tuple[list[int], list[float], list[float]]] = {}
        self.redraw()

    def redraw(self) -> None:
        self.estimates = {}
        with self.reporting("it", "This cannot be drawn"):
            self._draw(**self.values)

    def _draw(self, m: int, **settings: Any) -> None:
        changed = {name for name, value in settings.items() if self._drawn.get(name) != value}
        self._drawn = {}  # until the curves are whole again
        for label in ["split-K"] if changed == {"splits"} else LOOKS if changed else ():
            ms = self._edges(settings["tile"][0])
            results = [_estimates(one, label, **settings) for one in ms]
            self._curves[label] = ms, [x.seconds for x in results], [x.mfu for x in results]
        if changed - {"splits"}:
            self._build(_estimates(m, "data-parallel", **settings))
        self._drawn = settings
        self._time.update({name: (x, y) for name, (x, y, _) in self._curves.items()}, m)
        self._mfu.update({name: (x, y) for name, (x, _, y) in self._curves.items()}, m)
        self.estimates = {label: _estimates(m, label, **settings) for label in LOOKS}
        plain = self.estimates["data-parallel"]
        times = "; ".join(
            f"{units.duration(one.seconds)} as {one.schedule.name}"
            for one in self.estimates.values()
            if one.schedule
        )
        self.show(
            f"{warning(plain)}M = {m:,} has {units.plural(plain.programs, 'tile')}: "
            f"{units.plural(plain.waves, 'wave')} on {plain.machine.cores} cores. "
            f"Modelled for {plain.machine.name} ({plain.accuracy}): {times}."
        )

    def _edges(self, side: int) -> list[int]:
        """The first and the last M of each row of tiles. Between them nothing jumps."""
        last = self.controls["m"].max
        step = side * -(-last // (side * MOST_ROWS))
        return [m for top in range(0, last, step) for m in (top + 1, min(top + step, last))]

    def _build(self, plain: Estimate) -> None:
        self.canvas = Canvas(SIZE)
        axes, last = self.canvas.figure.add_axes, self.controls["m"].max
        where = f"on {plain.machine.name} ({plain.label})"
        self._time = CurvesPanel(axes((0.075, 0.23, 0.41, 0.68)), f"Time {where}", LOOKS)
        self._mfu = CurvesPanel(axes((0.565, 0.23, 0.41, 0.68)), f"MFU {where}", LOOKS)
        times = MaxNLocator(5).tick_values(0, 1.3 * max(self._curves["data-parallel"][1]))
        self._time.ticks("y", times, lambda x: units.duration(x) if x else "0")
        self._mfu.ticks("y", [0, 0.25, 0.5, 0.75, 1], units.percent)
        for panel, top in ((self._time, times[-1]), (self._mfu, 1)):
            panel.ax.set(xlim=(0, last), ylim=(0, top))
            panel.label_axes("M")
        keys = list(self._time.lines.values())
        self.canvas.figure.legend(
            keys,
            ["data-parallel", "split-K", "two-tile hybrid"],
            loc="lower center",
            ncols=3,
            frameon=False,
            fontsize=style.SMALL,
        )
        self.canvas.freeze([self._time, self._mfu])


def waves(
    *,
    m: int = 1792,
    n: int = 1792,
    k: int = 4096,
    tile: Any = (256, 128, 32),
    splits: int = 2,
    dtype: Any = "float16",
    machine: MachineLike = "a100",
) -> WaveExplorer:
    """Time and MFU against M, up to four times `m`, with a slider that marks one M.

    >>> explorer = waves()
    >>> explorer.controls["m"].value = 1793
    >>> explorer.estimates["data-parallel"].waves
    2
    """
    (m, n, k), tile = sizes((m, n, k), "the problem"), matmul_tile(tile)
    sliders = {
        "m": range_slider("M", m, 1, max(4 * m, 2 * tile[0])),
        "splits": slider("splits", at_least_one(splits, "splits"), SPLITS),
    }
    problem = size_boxes(n=n, k=k) | {"tile": tile_menu(tile)}
    return WaveExplorer(sliders, problem | chip_menus(dtype, machine))
