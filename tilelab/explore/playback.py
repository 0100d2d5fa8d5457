"""The trace player: play, step and scrub through what a kernel did."""

from typing import Any

import ipywidgets as widgets
import numpy as np

from tilelab import units
from tilelab.errors import TileError, unknown
from tilelab.explore import readout
from tilelab.explore.canvas import Canvas
from tilelab.explore.controls import LABELS, Stepper
from tilelab.explore.picture import LivePicture
from tilelab.hardware import Machine, MachineLike, load_machine
from tilelab.plots.decomposition import launch_of
from tilelab.plots.heat import HeatPanel
from tilelab.plots.moment import Cursor, MomentPanel
from tilelab.trace.dataflow import Dataflow
from tilelab.trace.events import count_events, expand
from tilelab.trace.hazards import subscript
from tilelab.trace.ops import WRITES, Family, Op
from tilelab.trace.summary import Trace

WIDTHS, HEIGHT = (420,), 400
VIEWS = ("tiles", "reads")


class Player(LivePicture):
    """Programs are played in grid order, whichever order or executor they ran in."""

    def __init__(self, trace: Trace, machine: Machine, view: str) -> None:
        self.trace, self.machine = trace, machine
        playable = [at for at, launch in enumerate(trace.launches) if count_events(launch)]
        names = [(f"{at}: {trace.launches[at].kernel}", at) for at in playable]
        controls = {
            "event": Stepper("event"),
            "program": Stepper("program"),
            "view": widgets.ToggleButtons(
                options=VIEWS, value=view, style={"button_width": "70px"}
            ),
            "launch": widgets.Dropdown(options=names, description="launch", style=LABELS),
        }
        self.play = widgets.Play(interval=300, show_repeat=False)
        widgets.jslink((self.play, "value"), (controls["event"], "value"))
        self.back, self.forward = (self._button(*step) for step in (("back", -1), ("step", 1)))
        self.panel = widgets.HTML(layout={"flex": "1 1 300px", "min_width": "0"})
        top = [self.play, self.back, self.forward, controls["view"]]
        top += [controls["launch"]] if len(playable) > 1 else []
        sliders = [controls[name].with_readout for name in ("event", "program")]
        super().__init__(controls, [top, sliders], WIDTHS, beside=[self.panel])
        self._shown: dict[str, Any] = {}
        self._adjusting = False
        self.redraw()

    def _button(self, label: str, by: int) -> Any:
        def move(_: object) -> None:
            self.controls["event"].value += by

        button = widgets.Button(description=label, layout={"width": "60px"})
        button.on_click(move)
        return button

    def redraw(self) -> None:
        if self._adjusting:  # the sliders follow each other, and one frame does for both
            return
        self._adjusting = True
        try:
            self._follow()
        finally:
            self._adjusting = False
        self._shown = {name: control.value for name, control in self.controls.items()}
        at = self._shown["event"]
        for part in self._parts:
            part.update(at)
        self.panel.value = self._readout(at)
        self.show(self._sentence(at))

    def _follow(self) -> None:
        """Bring the other controls, and the canvas, into line with the one that moved."""
        moved = {name for name, c in self.controls.items() if c.value != self._shown.get(name)}
        event, program = self.controls["event"], self.controls["program"]
        if "launch" in moved:
            self._load(self.controls["launch"].value)
            self.play.max = event.max = len(self.events) - 1
            event.value = int(np.argmax(self.events.bytes_read + self.events.bytes_written > 0))
        elif "program" in moved:
            event.value = int(np.searchsorted(self.events.program, program.value))
        number = int(self.events.program[event.value])
        event.move(event.value, len(self.events), f"{event.value + 1:,}")
        program.move(number, self.launch.programs, units.program(self.launch.program(number)))
        if moved & {"launch", "view"}:
            self._build()

    def _load(self, number: int) -> None:
        self.launch = self.trace.launches[number]
        self.events = events = expand(self.launch)
        before = Trace(self.trace.executor)
        before.launches = self.trace.launches[:number]
        self._so_far = {
            "bytes read": before.bytes_read + np.cumsum(events.bytes_read),
            "bytes written": before.bytes_written + np.cumsum(events.bytes_written),
            "FLOPs": before.flops + np.cumsum(events.flops),
        }
        self._totals = self.trace.bytes_read, self.trace.bytes_written, self.trace.flops
        self._first_ops = np.cumsum([0, *(len(group.ops) for group in self.launch.groups)])
        self._usage: dict[Dataflow, list[list[int]]] = {}

    def _build(self) -> None:
        canvas = Canvas(WIDTHS, HEIGHT)
        ax = canvas.axes(0, 0.02, 0.125, 0.96, 0.8)
        tiles = self.controls["view"].value == "tiles"
        panel = (MomentPanel if tiles else HeatPanel)(ax, self.launch, self.events)
        self._parts: list[Any] = [Cursor(panel, self.launch, self.events, fill=tiles)]
        self._parts += [panel] if tiles else []
        self.canvas = canvas.freeze([panel])

    def _locate(self, event: int) -> tuple[Dataflow, int]:
        """The dataflow of the event's program, and the event's position in it."""
        op = self.events.op[event]
        group = int(np.searchsorted(self._first_ops, op, "right")) - 1
        return self.launch.groups[group].dataflow, int(op - self._first_ops[group])

    def _readout(self, event: int) -> str:
        flow, at = self._locate(event)
        spaces = self.machine.spaces
        if flow not in self._usage:
            self._usage[flow] = [flow.on_chip(space) for space in spaces]
        gauges = [
            readout.gauge(f"{x.name}: {units.size(used)}, {x.verdict(used)}", used, x.capacity)
            for x, used in zip(spaces, (usage[at] for usage in self._usage[flow]), strict=True)
        ]
        counts = "".join(
            f"<div>{name}: {running[event]:,} of {total:,}</div>"
            for (name, running), total in zip(self._so_far.items(), self._totals, strict=True)
        )
        source = readout.listing(flow.ops[at].line, {op.line for op in flow.ops})
        held, peak = self.events.on_chip[event], self.launch.footprint
        in_all = f"in all: {units.size(held)}, of a footprint of {units.size(peak)}"
        on_chip = "".join([*gauges, readout.gauge(in_all, held, peak)])
        on_chip += readout.tiles_held(flow.held(at))
        return (
            readout.section(self.launch.kernel, source)
            + readout.section(f"On chip, on {self.machine.name} (counted)", on_chip)
            + readout.section("So far (counted)", counts)
        )

    def _sentence(self, event: int) -> str:
        ids = self.launch.program(self.events.program[event])
        flow, at = self._locate(event)
        return (
            f"Event {event + 1:,} of {len(self.events):,}: program {units.program(ids)} "
            f"{self._action(flow.ops[at], event)} ({flow.ops[at].line})."
        )

    def _action(self, op: Op, event: int) -> str:
        tile = f"a tile of {units.dims(op.shape)}"
        if op.family is Family.FUSED:
            return "starts a product, which it will build up inside the accumulator"
        if op.array < 0:
            cost = f", in {op.flops:,} FLOPs" if op.flops else ""
            return f"makes {tile} with {op.name}{cost}" if op.name != "reshape" else f"holds {tile}"
        verb = "writes" if op.family in WRITES else "reads"
        if op.family is Family.ATOMIC:
            verb = "adds to" if op.kind.function is np.add else f"does an {op.name} on"
        name = self.launch.arrays[op.array].name
        region = subscript(name, self.events.region(event))
        if op.is_irregular:
            count = int(self.events.elements[event])
            region = f"{units.plural(count, 'element')} of {region if count else name}"
        return f"{verb} {region} as {tile}"


def player(trace: Trace, machine: MachineLike | None = None, *, view: str = "tiles") -> Player:
    """Play any trace, event by event. `view="reads"` opens on the heat map of reads.

    On-chip memory is compared with `machine`'s, or else the trace's own, or else toy's.

    >>> import numpy as np, tilelab as tl
    >>> with tl.record() as trace:
    ...     _ = tl.relu(np.ones(10), tile=(4,))
    >>> widget = player(trace)
    >>> widget.controls["program"].value = 2
    >>> widget.sentence.split(" (")[0]
    'Event 7 of 9: program 2 reads a[8:10] as a tile of 4'
    """
    launch_of(trace, 0)
    events = [count_events(launch) for launch in trace.launches]
    if not any(events):
        raise TileError("there is nothing to play: no program in this trace used a tile")
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    return Player(trace, load_machine(machine or trace.machine or "toy"), view)
