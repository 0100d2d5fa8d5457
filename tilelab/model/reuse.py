"""Which loads L2 serves, worked out from how long each byte waits between its uses.

L2 keeps what was used most recently. So a byte is still there if the distinct bytes that are used
while it waits, the *working set*, fit. `replay.py` plays the loads one by one, to check this.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilelab.schedulers.orders import Bands
from tilelab.schedulers.regular import RegularSchedule
from tilelab.trace.launch import Launch
from tilelab.trace.regions import Regions, cells


class Wait(NamedTuple):
    """`nbytes` are used again `gap` later.

    A byte's last use is paired with its first, as if the launch were run over and over. That is
    no reuse, but it makes the working sets come out right.
    """

    gap: float
    nbytes: float


def working_set(waits: Sequence[Wait], window: float, length: float) -> float:
    """The distinct bytes in a window, on average over a run of that `length`.

    >>> working_set([Wait(gap=1, nbytes=30), Wait(gap=3, nbytes=10)], 2, length=4)
    12.5
    """
    return sum(wait.nbytes * min(wait.gap, window) for wait in waits) / length


def fetched_by_launch(launch: Launch, reads: Sequence[Regions], cores: int, capacity: int) -> int:
    """Bytes from DRAM, when the programs of a wave share their loads. Gaps are in waves."""
    at_once = launch.workers or cores
    waves = -(-launch.programs // at_once)
    again, around = np.zeros((2, waves + 1))
    for found in reads:
        # Accesses share a fetch if their regions have one shape: a row and a column do not.
        firsts = np.unique(found.site, return_index=True)[1]
        sides = (found.stop - found.start)[firsts]
        shapes = np.unique(sides, axis=0, return_inverse=True)[1].ravel()
        for shape in np.unique(shapes):
            alike = found.take(np.flatnonzero(shapes[found.site] == shape))
            cut = cells(launch, alike)
            uses = np.unique(cut.cell * waves + alike.program[cut.region] // at_once)
            cell, wave = np.divmod(uses, waves)
            same = np.diff(cell) == 0
            again += np.bincount(np.diff(wave)[same], cut.nbytes[cell[1:][same]], waves + 1)
            span = wave[np.append(~same, True)] - wave[np.append(True, ~same)]
            around += np.bincount(waves - span, cut.nbytes, waves + 1)
    longer = (again + around)[::-1].cumsum()[::-1]  # by gap, the bytes that wait that long or more
    held = longer[1:].cumsum() / waves  # `working_set`, for every window at once
    return int(around.sum() + again[1:][held > capacity].sum())


class _Sweep(NamedTuple):
    """A built-in order's reuse of A and B, with gaps counted in tiles.

    Take bands that are swept along N. A panel of A, the `near` operand, is used again after one
    band's width. A panel of B is used by that many tiles in a row, and waits for the next band.
    """

    near: int  # bytes
    far: int
    across: int  # tiles
    length: int
    units: int
    workers: int

    def waits(self, width: float) -> list[Wait]:
        """If every band had this width."""
        bands, again = self.across / width, self.length - 1
        next_band = width * again + 1
        return [
            Wait(width, self.near * again),
            Wait(1, self.far * (self.across - bands)),
            Wait(next_band, self.far * (bands - 1)),
            Wait(self.units - width * again, self.near),
            Wait(self.units - (bands - 1) * next_band - self.across + bands, self.far),
        ]

    def missed(self, wait: Wait, run: int, waits: list[Wait], capacity: int) -> float:
        """Of two uses `gap` tiles apart, some fall one wave further apart than the others."""
        waves, rest = divmod(wait.gap, self.workers)
        further = rest / self.workers
        if not waves:  # only where one wave ends, which may always be between two runs of uses
            further *= (self.units - 1) // self.workers * self.workers / self.units
            further *= (run - math.gcd(run, self.workers)) / (run - 1) if run > 1 else 1
        return sum(
            share * wait.nbytes
            for apart, share in ((waves, 1 - further), (waves + 1, further))
            if apart and working_set(waits, apart * self.workers, self.units) > capacity
        )

    def within_bands(self, width: int, capacity: int) -> float:
        waits = self.waits(width)
        runs = zip(waits, (width * self.length, width), strict=False)
        return sum(self.missed(wait, run, waits, capacity) for wait, run in runs)


def fetched_by_schedule(schedule: RegularSchedule, order: Bands, capacity: int) -> int:
    """Bytes of A and B from DRAM, as a closed formula."""
    gemm, (batch, rows, columns, _) = schedule.gemm, schedule.cut
    a, b = (batch * side * gemm.k * gemm.itemsizes[0] for side in (gemm.m, gemm.n))
    if a + b <= capacity or not schedule.tiles:
        return a + b
    along, width = order.on(rows, columns)
    sides = (a, b, rows, columns) if along == "n" else (b, a, columns, rows)
    sweep = _Sweep(*sides, schedule.tiles * schedule.splits, schedule.workers)
    last = sweep.across % width  # the narrower band at the end
    usual = sweep.waits(sweep.across / -(-sweep.across // width))
    again = sweep.missed(usual[2], 0, usual, capacity)
    again += sweep.within_bands(width, capacity) * (1 - last / sweep.across)
    again += sweep.within_bands(last, capacity) * last / sweep.across if last else 0
    loaded = a * columns + b * rows
    if schedule.streamed and schedule.split_tiles:
        # Streams that start in mid-tile are at different k, so they share a load only by luck.
        share, distinct = (
            schedule.streamed / schedule.tiles,
            working_set(usual, schedule.streamed, sweep.units),
        )
        again = (1 - share) * again + max(0, 1 - capacity / distinct) * (share * loaded - distinct)
    return min(loaded, round(a + b + again))
