"""What a traced launch asks of DRAM: its waits for the rule in `reuse.py`, or else a replay."""

import math
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.hardware import Machine
from tilelab.model.replay import fetched_in_replay
from tilelab.model.reuse import Waits
from tilelab.model.work import blocks_of
from tilelab.trace.launch import Launch
from tilelab.trace.ops import WRITES, Family
from tilelab.trace.regions import cells, covered, irregular, regions, runs, union_bytes
from tilelab.trace.sectors import in_array, in_union
from tilelab.trace.sweeps import Sweep, sweep_of

MANY_PROGRAMS = 2**12  # up to here every box is listed, which is exact for any launch
MOST_REPLAYED = 2**20  # loads of your own kernel; they take about a second

Wait = tuple[Any, Any, bool]


class Touched(NamedTuple):
    """The distinct bytes of some arrays that were read, or written."""

    nbytes: int
    waste: float = 1.0  # the bytes of their sectors, over those


class Dram(NamedTuple):
    read: int  # distinct bytes
    written: int
    moved: int  # in all, with what is fetched again and what sectors waste
    wasted: int
    replayed: bool


def _touched(
    launch: Launch, arrays: list[int], families: Collection[Family], sector: int
) -> Touched:
    found = covered(launch, arrays, families)
    if not (nbytes := union_bytes(launch, found)) or sector == 1:
        return Touched(nbytes)
    infos = {launch.arrays[site.array] for site in found.sites}
    used = sum(array.nbytes for array in infos)
    if nbytes == used or launch.units is not None or launch.is_fix_up:  # these two write all of C
        moved = sum(in_array(array, sector) for array in infos)
    else:
        moved, used = in_union(launch, found, sector), nbytes
    return Touched(nbytes, moved / used if moved >= used + sector * len(infos) else 1.0)


def _turns(launch: Launch, workers: int) -> Array:
    """Each program's place in the order of running: its worker's turn, and then the worker."""
    numbers = np.arange(launch.programs)
    worker = launch.workers_of(numbers, workers)
    queue = np.argsort(worker, kind="stable")
    turn = np.empty_like(numbers)
    turn[queue] = numbers - np.searchsorted(worker[queue], worker[queue])
    return turn * workers + worker


def _listed(
    launch: Launch, arrays: list[int], families: Collection[Family], turns: Array
) -> Iterator[Wait]:
    """The waits of any launch, from a list of every program's boxes."""
    found = regions(launch, arrays, families)
    if not found.sites:
        return
    # Accesses share a fetch if their regions have one shape: a row and a column do not.
    sides = np.zeros((len(found.sites), found.start.shape[1]), np.int64)
    np.maximum.at(sides, found.site, found.stop - found.start)
    shapes, length = np.unique(sides, axis=0, return_inverse=True)[1].ravel(), turns.max() + 1
    for shape in np.unique(shapes):
        alike = found.take(np.flatnonzero(shapes[found.site] == shape))
        cut = cells(launch, alike)
        cell, turn = np.divmod(
            np.sort(cut.cell * length + turns[alike.program[cut.region]]), length
        )
        same = np.diff(cell) == 0
        yield np.diff(turn)[same], cut.nbytes[cell[1:][same]], True
        span = turn[np.append(~same, True)] - turn[np.append(True, ~same)]
        yield launch.programs - span, cut.nbytes, False


def _swept(sweep: Sweep, nbytes: float, programs: int) -> Iterator[Wait]:
    """The waits of a sweep that covers `nbytes`. A byte is used again while its box stays on it."""
    uses = []
    for stride in sweep.strides:
        stays = [side / abs(x) for side, x in zip(sweep.shape, stride.elements, strict=True) if x]
        uses.append(max(1, min([stride.length, *stays])))
    span = 0.0
    for at, stride in enumerate(sweep.strides):
        yield stride.programs - span, nbytes * (uses[at] - 1) * math.prod(uses[at + 1 :]), True
        span += (uses[at] - 1) * stride.programs
    yield programs - span, nbytes, False


def _regular(
    launch: Launch, arrays: list[int], families: Collection[Family], nbytes: int
) -> list[Wait] | None:
    """The waits of a launch whose reads are all sweeps. Those that move alike share their bytes."""
    (group,), kinds = launch.groups, dict[object, tuple[Sweep, int]]()
    repeats: list[Wait] = []
    if irregular(launch, arrays, families):
        return None
    for site, start, shape in runs(group, arrays, families):
        if (sweep := sweep_of(launch, group, start, shape)) is None:
            return None
        array = launch.arrays[site.array]
        starts, sides = sweep.merged()
        inside = math.prod(map(min, sides, array.shape)) * np.broadcast(*starts, 0).size
        if sweep in (earlier for earlier, _ in kinds.values()):  # a program reads its box again
            repeats.append((0, inside * array.dtype.itemsize, True))
        kinds[sweep[1:]] = sweep, inside * array.dtype.itemsize
    scale = max(1, nbytes / (sum(size for _, size in kinds.values()) or 1))
    return repeats + [
        wait
        for sweep, size in kinds.values()
        for wait in _swept(sweep, min(size * scale, nbytes), launch.programs)
    ]


def _is_in_step(
    launch: Launch, families: Collection[Family], loads: list[int], waits: Waits
) -> bool:
    """Whether the programs are equally long, and each goes through its data once."""
    every = range(len(launch.arrays))
    if irregular(launch, every, families):
        return False
    for group in launch.groups:
        sites = [site for site, _, _ in runs(group, every, families)]
        if len(set(sites)) < len(sites):
            return False
    return len(set(loads)) == 1 and not waits.nbytes[waits.gap == 0].any()


def _fetched(
    launch: Launch, families: Collection[Family], reads: list[Touched], machine: Machine
) -> float | None:
    """By the rule, or None where it does not hold: it takes each wave to move as one."""
    workers, capacity = launch.workers or machine.cores, machine.l2_capacity
    in_lists = launch.units is not None and launch.units[-1] + 1 != launch.programs
    loads = [sum(op.family in families for op in group.written_ops) for group in launch.groups]
    if in_lists and len(set(loads)) > 1:
        return None
    is_large = launch.programs > MANY_PROGRAMS and len(launch.groups) == 1 and not in_lists
    parts: list[Wait] = []
    turns = cache(lambda: _turns(launch, workers))  # one for each program, so only if it is needed
    for arrays, read in zip(launch.aliases, reads, strict=True):
        found = _regular(launch, arrays, families, read.nbytes) if is_large else None
        if found is None:
            found = list(_listed(launch, arrays, families, turns()))
        parts += [(gap, nbytes * read.waste, again) for gap, nbytes, again in found]
    waits = Waits.of(parts)
    total = sum(count * group.programs for count, group in zip(loads, launch.groups, strict=True))
    if (
        launch.units is None
        and max(total, launch.programs) <= MOST_REPLAYED
        and not waits.waves_kept(launch.programs, workers, capacity)
        and not _is_in_step(launch, families, loads, waits)
    ):
        return None
    return waits.fetched(launch.programs, workers, capacity)


def dram_traffic(
    launch: Launch, families: Collection[Family], machine: Machine, replay: bool
) -> Dram:
    """`families` are those that count as reads. With `replay`, the rule is never used."""
    sector, _ = blocks_of(machine)
    reads, writes = (
        [_touched(launch, arrays, ops, sector) for arrays in launch.aliases]
        for ops in (families, WRITES)
    )
    (read, read_sectors), (written, written_sectors) = (
        (sum(x.nbytes for x in each), sum(x.nbytes * x.waste for x in each))
        for each in (reads, writes)
    )
    fetched: float | None = read_sectors
    if read_sectors > machine.l2_capacity and not launch.is_fix_up:
        fetched = None if replay else _fetched(launch, families, reads, machine)
    waste, replayed = read_sectors / read if read else 1, fetched is None
    if fetched is None:
        fetched = waste * fetched_in_replay(launch, machine.cores, int(machine.l2_capacity / waste))
    moved = round(fetched + written_sectors)
    return Dram(read, written, moved, moved - round(fetched / waste + written), replayed)
