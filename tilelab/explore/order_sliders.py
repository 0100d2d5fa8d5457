"""The explorer of tile orders: what each wave reads, and what DRAM has to supply."""

from typing import Any

from tilelab import units
from tilelab.explore.canvas import Canvas
from tilelab.explore.controls import chip_menus, menu, range_slider, size_boxes, slider, tile_menu
from tilelab.explore.picture import LivePicture
from tilelab.hardware import Machine, MachineLike
from tilelab.language.arguments import at_least_one, sizes
from tilelab.model.estimate import estimate
from tilelab.model.figures import Estimate
from tilelab.model.footprints import wave_footprints
from tilelab.plots.curves import BarsPanel
from tilelab.plots.ordering import FootprintPanel, OrderPanel
from tilelab.plots.workers import drawable
from tilelab.schedulers.orders import ORDERS, grouped, order_of, swizzled
from tilelab.schedulers.problem import Gemm, matmul_tile

SIZE = (10.0, 4.1)
GROUPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)


class OrderExplorer(LivePicture):
    """`estimate` is for the order on show, and `footprints` has each wave's bytes of A and B."""

    def __init__(self, sliders: dict[str, Any], problem: dict[str, Any], own: Any) -> None:
        super().__init__(sliders | problem, [list(sliders.values()), list(problem.values())])
        self.estimate: Estimate | None = None
        self._own = own
        self._own_estimate: Estimate | None = None
        self._problem: Any = None
        self.redraw()

    def redraw(self) -> None:
        self.estimate = None
        with self.reporting("the order", "This cannot be drawn"):
            self._draw(**self.values)

    def _draw(
        self, order: str, group: int, wave: int, tile: Any, machine: Machine, **rest: Any
    ) -> None:
        gemm = Gemm(**rest)
        orders = ORDERS | {"grouped": grouped(group), "swizzled": swizzled(group)}
        results = {name: estimate(gemm, machine, tile, order=one) for name, one in orders.items()}
        waves = drawable(results["along_n"]).waves
        if self._problem != (gemm, tile, machine):
            if self._own:  # it has to be counted, so only when the problem changes
                self._own_estimate = estimate(gemm, machine, tile, order=self._own)
            self._build(results["along_n"])
            self._problem = gemm, tile, machine
        results |= {"yours": self._own_estimate} if self._own_estimate else {}
        self.controls["wave"].max = waves - 1
        wave, result = min(wave, waves - 1), results[order]
        schedule = drawable(result)
        self.footprints = wave_footprints(schedule)
        self._tiles.update(schedule, wave)
        self._waves.update(self.footprints, wave)
        bars = {f"{name}: {units.size(x.dram_bytes)}": x.dram_bytes for name, x in results.items()}
        self._dram.update(bars, list(results).index(order))
        self.estimate = result
        self.show(
            f"Tiles go {schedule.describe_order()}. Counted: wave {wave} reads "
            f"{units.size(self.footprints[wave].sum())}, and L2 holds "
            f"{units.size(machine.l2_capacity)}. In any order {units.size(result.l2_bytes)} pass "
            f"through L2. Modelled: in this one {units.size(result.dram_bytes)} pass through DRAM, "
            f"{units.number(result.dram_bytes / result.min_bytes)} times the minimum."
        )

    def _build(self, plain: Estimate) -> None:
        self.canvas = Canvas(SIZE)
        axes, capacity = self.canvas.figure.add_axes, plain.machine.l2_capacity
        schedule = drawable(plain)
        gemm, (tm, tn, _), cores = schedule.gemm, schedule.tile, schedule.workers
        lines = min(gemm.m, cores * tm) + min(gemm.n, cores * tn)  # that any wave could read
        top = max(lines * gemm.k * gemm.itemsizes[0], capacity)
        self._tiles = OrderPanel(axes((0.01, 0.14, 0.34, 0.79)))
        self._waves = FootprintPanel(axes((0.445, 0.17, 0.28, 0.76)), capacity, top)
        rows = len(self.controls["order"].options)
        self._dram = BarsPanel(axes((0.76, 0.14, 0.225, 0.79)), "DRAM traffic (modelled)", rows)
        self.canvas.freeze([self._tiles, self._waves, self._dram])


def tile_order(
    order: Any = "along_n",
    *,
    group: int = 8,
    m: int = 6144,
    n: int = 6144,
    k: int = 4096,
    tile: Any = (128, 128, 32),
    dtype: Any = "float16",
    machine: MachineLike = "a100",
) -> OrderExplorer:
    """Step through the waves of a tile `order`: a name, or a function of your own.

    `group` is the width of the bands of "grouped", and the most for "swizzled".

    >>> explorer = tile_order()
    >>> along_n = explorer.estimate.dram_bytes
    >>> explorer.controls["order"].value = "grouped"
    >>> explorer.estimate.dram_bytes < along_n / 2
    True
    """
    (m, n, k), function = sizes((m, n, k), "the problem"), order_of(order)
    name = next((name for name, one in ORDERS.items() if one is function), "yours")
    sliders = {
        "order": menu("order", list(ORDERS | {name: function}), name),
        "group": slider("group", at_least_one(group, "the group"), GROUPS),
        "wave": range_slider("wave", 0, 0, 1),
    }
    problem = size_boxes(m=m, n=n, k=k)
    problem |= {"tile": tile_menu(matmul_tile(tile)), **chip_menus(dtype, machine)}
    return OrderExplorer(sliders, problem, function if name == "yours" else None)
