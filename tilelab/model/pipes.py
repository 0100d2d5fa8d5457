"""A core's pipes: when each op of a program with placed tiles would run.

Each pipe runs its own ops in the program's order, and different pipes run at the same time. An op
waits for its operands, and for everything that still reads the bytes that it is to write. That
last wait is what a second buffer removes.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilelab import units
from tilelab.errors import TileError
from tilelab.hardware import Machine
from tilelab.tables import ShownAsTable, Table
from tilelab.trace.launch import Group, Launch
from tilelab.trace.layout import Layout, Slot
from tilelab.trace.ops import WRITES, Family, Op
from tilelab.trace.summary import Trace, a_trace

MATRIX, VECTOR = "M", "V"


class Bar(NamedTuple):
    pipe: str
    start: float
    stop: float
    op: Op
    slot: Slot | None  # that it fills


@dataclass(frozen=True, repr=False)
class Timeline(ShownAsTable):
    """One program on one core. Every time is modelled, in seconds."""

    machine: Machine
    bars: list[Bar]
    layout: Layout

    @property
    def seconds(self) -> float:
        return max((bar.stop for bar in self.bars), default=0.0)

    @property
    def busy(self) -> dict[str, float]:
        """The share of the time that each pipe works. They overlap, so the sum may pass 1."""
        busy, seconds = defaultdict[str, float](float), self.seconds or 1
        for bar in self.bars:
            busy[bar.pipe] += (bar.stop - bar.start) / seconds
        return dict(busy)

    def hold_up(self) -> str:
        """How the time goes, and what the pipes wait for."""
        shares = ", ".join(f"{pipe} {units.percent(share)}" for pipe, share in self.busy.items())
        if single := self._single_buffered():
            why = (
                f"In {' and '.join(map(self.machine.title_of, single))}, a tile is put on bytes "
                "that the step before used, so it waits until they have been read."
            )
        else:
            loads = sum(bar.op.family is Family.LOAD for bar in self.bars)
            why = f"The program makes {units.plural(loads, 'load')}, and each has a latency."
        return f"The pipes are busy for: {shares}. {why}"

    def _single_buffered(self) -> list[str]:
        """The spaces in which the kernel's addresses put an operand on top of its predecessor."""
        before: dict[tuple[int, str], Slot] = {}
        spaces = []
        for bar in self.bars:
            if bar.slot and bar.op.place and bar.op.place.address is not None:
                stream = bar.op.array, bar.slot.space
                if bar.pipe != MATRIX and stream in before and bar.slot.meets(before[stream]):
                    spaces.append(bar.slot.space)
                before[stream] = bar.slot
        return list(dict.fromkeys(spaces))

    def table(self) -> Table:
        ops = Counter(bar.pipe for bar in self.bars)
        rows: list[tuple[str, ...]] = [
            (pipe, f"{units.percent(share)} busy", units.plural(ops[pipe], "op"))
            for pipe, share in self.busy.items()
        ]
        title = f"One program takes {units.duration(self.seconds)} on {self.machine.name}"
        return Table(f"{title} (modelled; {self.machine.accuracy})", rows, [])


def timeline(trace: Trace) -> Timeline:
    """The pipes of the slowest program that places its tiles.

    >>> import tilelab as tl
    >>> def seconds(buffers):
    ...     a = tl.placeholder((128, 1024), "float16")
    ...     with tl.record("count") as trace:
    ...         tl.cube_matmul(a, a, (128, 128, 64), panel=256, b_trans=True, buffers=buffers)
    ...     return tl.timeline(trace).seconds
    >>> seconds(2) < 0.8 * seconds(1)
    True
    """
    found = [
        x for one in a_trace(trace).launches if one.machine for x in timelines(one, one.machine)
    ]
    if not found:
        raise TileError(
            "no kernel in this trace places a tile in an on-chip memory, so there is no timeline. "
            "Pass space= to tl.load."
        )
    return max(found, key=lambda one: one.seconds)


def timelines(launch: Launch, machine: Machine) -> list[Timeline]:
    """One for each group. `machine` may differ in its rates from the one that the launch ran on."""
    ran_on = launch.machine
    if ran_on and (ran_on.spaces != machine.spaces or ran_on.links.keys() != machine.links.keys()):
        raise TileError(
            f"{launch.kernel} placed its tiles in the memories of {ran_on.name}, and "
            f"{machine.name} has different memories. Record it again with machine=..."
        )
    return [
        _scheduled(launch, *pair, machine)
        for pair in zip(launch.groups, launch.layouts, strict=False)
    ]


def _costs(launch: Launch, group: Group, machine: Machine) -> dict[int, tuple[str, float, float]]:
    """For each op that takes time: its pipe, how long it holds that, and the latency after."""
    costs = {}
    for at, op in enumerate(group.ops):
        if op.place and op.family is Family.PRODUCT:  # the matrix unit works on whole fractals
            a = group.ops[op.operands[0]]
            assert a.place is not None
            depth = machine.space(a.place.space).padded(a.shape, a.dtype.itemsize)[-1]
            face = machine.space(op.place.space).padded(op.shape, op.dtype.itemsize)
            seconds = 2 * math.prod(face) * depth * machine.cores / machine.peak(a.dtype.name)
            costs[at] = MATRIX, machine.dot_seconds + seconds, 0.0
        elif op.place and op.flops:
            costs[at] = VECTOR, op.flops * machine.cores / machine.vector_peak, 0.0
    for at, ends, _ in group.transfers():
        op, link, sides = group.ops[at], machine.links[ends], list(group.ops[at].shape)
        for axis, start in enumerate(op.start):  # as in the program that overhangs least
            stop = np.minimum(start + sides[axis], launch.arrays[op.array].shape[axis])
            sides[axis] = int(np.max(stop - np.maximum(start, 0)))
        if op.is_irregular:  # as in the average program
            sides = [-(-group.useful[at] // group.programs)]
        costs[at] = link.pipe, math.prod(sides) * op.dtype.itemsize / link.bandwidth, link.latency
    return costs


def _scheduled(launch: Launch, group: Group, layout: Layout, machine: Machine) -> Timeline:
    costs, home, bars = _costs(launch, group, machine), group.dataflow.home, []
    ready: list[float] = []  # by op: when its tile can be used
    done_with = defaultdict[int, float](float)  # by tile: when its last reader so far ends
    pipe_free, stored = defaultdict[str, float](float), defaultdict[int, float](float)
    present: dict[str, list[Slot]] = defaultdict(list)
    for at, op in enumerate(group.ops):
        pipe, seconds, latency = costs.get(at, ("", 0.0, 0.0))
        start = max(
            [pipe_free[pipe] if pipe else 0.0, stored[op.array], *(ready[x] for x in op.operands)]
        )
        if slot := layout.slots.get(at):
            old = present[slot.space]
            start = max([start, *(done_with[x.first] for x in old if slot.meets(x))])
            old[:] = [*(x for x in old if x.start < slot.start or x.stop > slot.stop), slot]
        stop = pipe_free[pipe] = start + seconds
        ready.append(stop + latency)
        for tile in op.operands:
            done_with[home[tile]] = max(done_with[home[tile]], stop)
        done_with[home[at]] = max(done_with[home[at]], ready[at])
        if op.family in WRITES:
            stored[op.array] = ready[at]
        if pipe:
            bars.append(Bar(pipe, start, stop, op, slot))
    return Timeline(machine, bars, layout)
