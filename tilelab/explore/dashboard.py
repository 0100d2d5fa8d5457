"""The three linked panels of a tile explorer: tiles, memory and the roofline."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tilelab import units
from tilelab.explore.canvas import Canvas
from tilelab.explore.picture import LivePicture, warning
from tilelab.model.figures import Estimate
from tilelab.plots.decomposition import TilesPanel
from tilelab.plots.memory_levels import OnChipPanel, TrafficPanel
from tilelab.plots.roofs import Point, RooflinePanel, point
from tilelab.plots.tilings import Decomposition

SIZE = (10.0, 4.2)
EARLIER_POINTS = 40


class Scene(NamedTuple):
    """What one setting of the controls comes to."""

    estimate: Estimate
    decomposition: Decomposition
    remark: str = ""


class Dashboard(LivePicture):
    """`controls` holds the widgets by name, and `estimate` the figures that are on show."""

    def __init__(
        self, tile: Mapping[str, Any], problem: Mapping[str, Any], scene: Callable[..., Scene]
    ) -> None:
        super().__init__({**tile, **problem}, [list(tile.values()), list(problem.values())])
        self._scene, self._problem_names = scene, [name for name in problem if name != "operation"]
        self._problem: list[Any] = []
        self._earlier: deque[Point] = deque(maxlen=EARLIER_POINTS)
        self.estimate: Estimate | None = None
        self.redraw()

    def redraw(self) -> None:
        values, scene, self.estimate = self.values, None, None
        with self.reporting("the kernel", "These settings cannot be counted"):
            scene = self._scene(**values)
        if scene is None:
            return
        estimate = self.estimate = scene.estimate
        problem = [values[name] for name in self._problem_names]
        if problem != self._problem:
            self._problem, self.canvas = problem, None
            self._earlier.clear()
        if not (self.canvas and self._can_show(scene)):
            self._build(scene)
        self._tiles.update(scene.decomposition)
        self._traffic.update(estimate)
        self._on_chip.update(estimate)
        self._roofline.update(estimate, self._earlier)
        self.show(f"{_describe(estimate)} {scene.remark}".strip())
        if estimate.fits and point(estimate) not in self._earlier:
            self._earlier.append(point(estimate))

    def _can_show(self, scene: Scene) -> bool:
        panels = (self._traffic, self._on_chip, self._roofline)
        fits = all(panel.can_show(scene.estimate) for panel in panels)
        return fits and self._tiles.can_show(scene.decomposition)

    def _build(self, scene: Scene) -> None:
        self.canvas = Canvas(SIZE)
        axes = self.canvas.figure.add_axes
        self._tiles = TilesPanel(axes((0.01, 0.115, 0.36, 0.815)), scene.decomposition)
        self._traffic = TrafficPanel(axes((0.39, 0.655, 0.235, 0.275)), scene.estimate)
        self._on_chip = OnChipPanel(axes((0.39, 0.065, 0.235, 0.385)), scene.estimate)
        self._roofline = RooflinePanel(
            axes((0.7, 0.235, 0.28, 0.695)), scene.estimate, self._earlier
        )
        self._roofline.legend(earlier=True)
        self.canvas.freeze([self._tiles, self._traffic, self._on_chip, self._roofline])


def _describe(estimate: Estimate) -> str:
    machine = estimate.machine
    counted = (
        f"Counted: {units.plural(estimate.programs, 'program')} "
        f"{'moves' if estimate.programs == 1 else 'move'} {units.size(estimate.l2_bytes)} at "
        f"{units.number(estimate.intensity)} FLOPs per byte, with "
        f"{units.percent(estimate.padding_waste)} of the FLOPs spent on padding."
    )
    if not estimate.fits:
        return warning(estimate) + counted
    return (
        f"{counted} Modelled for {machine.name} ({estimate.accuracy}): "
        f"{units.plural(estimate.waves, 'wave')} in {units.duration(estimate.seconds)}, "
        f"MFU {units.percent(estimate.mfu)}, bound by {estimate.bound}."
    )
