"""The explorer of attention: three launches against one, both counted from their kernels."""

from typing import Any

from tilelab import dtypes, units
from tilelab.errors import TileError
from tilelab.executors.recording import record
from tilelab.explore.canvas import Canvas
from tilelab.explore.controls import chip_menus, menu, slider
from tilelab.explore.picture import LivePicture, warning
from tilelab.hardware import Machine, MachineLike
from tilelab.kernels import attention as ready
from tilelab.language.arguments import at_least_one, sizes
from tilelab.language.arrays import placeholder
from tilelab.model.estimate import estimate
from tilelab.model.figures import Estimate
from tilelab.plots.curves import BarsPanel
from tilelab.plots.roofs import RooflinePanel, point

SIZE = (10.0, 4.0)
LENGTHS = (128, 256, 512, 1000, 1024, 2048, 4096)
SIDES = (32, 64, 128, 256)
MOST_STEPS, MOST_PROGRAMS = 256, 2**19  # since every move counts both kernels again


class AttentionExplorer(LivePicture):
    """`fused` and `unfused` are the estimates on show."""

    def __init__(self, sliders: dict[str, Any], menus: dict[str, Any], heads: int) -> None:
        super().__init__(sliders | menus, [list(sliders.values()), list(menus.values())])
        self.heads = heads
        self.redraw()

    def redraw(self) -> None:
        with self.reporting("the kernel", "These settings cannot be counted"):
            self._draw(**self.values)

    def _draw(self, n: int, tm: int, tn: int, d: int, dtype: str, machine: Machine) -> None:
        if n > MOST_STEPS * tn or self.heads * n * n > MOST_PROGRAMS * tm * tn:
            raise TileError("they have too many tiles for a slider's pace; use larger tiles")
        (q, k, v), found = [placeholder((self.heads, n, d), dtype) for _ in "qkv"], {}
        for name in ("unfused", "fused"):
            with record("count") as trace:
                ready.attention(q, k, v, (tm, tn), fused=name == "fused")
            found[name] = estimate(trace, machine)
        unfused, fused = self.unfused, self.fused = found["unfused"], found["fused"]
        if not (self.canvas and all(map(self._roofline.can_show, found.values()))):
            self._build(fused, unfused)
        for panel, field in self._bars.items():
            nbytes = {name: getattr(one, field) for name, one in found.items()}
            panel.update({f"{name}: {units.size(x)}": x for name, x in nbytes.items()}, picked=1)
        self._roofline.update(fused, [point(unfused)])
        self.show(
            f"{warning(fused)}Counted, for {units.plural(self.heads, 'head')}: three launches move "
            f"{units.number(unfused.l2_bytes / fused.l2_bytes)} times the bytes of one. Modelled "
            f"for {machine.name}, and never checked against a timed attention: "
            f"{units.duration(unfused.seconds)} unfused, and {units.duration(fused.seconds)} fused."
        )

    def _build(self, fused: Estimate, unfused: Estimate) -> None:
        self.canvas = Canvas(SIZE)
        axes = self.canvas.figure.add_axes
        titles = {
            "l2_bytes": "Bytes loaded and stored (counted)",
            "dram_bytes": "Bytes through DRAM (modelled)",
            "footprint": "One program's footprint (counted)",
        }
        self._bars = {
            BarsPanel(axes((0.02, 0.7 - 0.33 * row, 0.44, 0.23)), title, 2): field
            for row, (field, title) in enumerate(titles.items())
        }
        others = [point(unfused), (unfused.dram_intensity, unfused.flops_per_second)]
        self._roofline = RooflinePanel(axes((0.57, 0.235, 0.41, 0.695)), fused, others)
        self._roofline.earlier.set(label="unfused", marker="s", ms=7, alpha=1)
        self._roofline.title(f"Fused, on the roofline of {fused.machine.name} (modelled)")
        self._roofline.legend(earlier=True)
        self.canvas.freeze([*self._bars, self._roofline])


def attention(
    *,
    n: int = 1024,
    d: int = 64,
    heads: int = 32,
    tile: Any = (128, 128),
    dtype: Any = "float16",
    machine: MachineLike = "a100",
) -> AttentionExplorer:
    """Sliders for the length `n` and the (queries, keys) tile of unfused and fused attention.

    >>> explorer = attention(n=512)
    >>> explorer.fused.dram_bytes < explorer.unfused.dram_bytes / 10
    True
    """
    (n, d), heads = sizes((n, d), "the problem"), at_least_one(heads, "heads")
    tm, tn = ready.attention_tile(tile)
    sliders = {
        "n": slider("length n", n, LENGTHS),
        "tm": slider("tile of queries", tm, SIDES),
        "tn": slider("tile of keys", tn, SIDES),
    }
    menus = {"d": menu("d", sorted({32, 64, 128, d}), d), **chip_menus(dtype, machine)}
    menus["dtype"] = menu("dtype", dtypes.FLOATS, menus["dtype"].value)
    return AttentionExplorer(sliders, menus, heads)
