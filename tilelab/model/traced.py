"""The `Work` of the launches in a trace."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tilelab.errors import TileError
from tilelab.hardware import Machine
from tilelab.model.dram import dram_traffic
from tilelab.model.kinds import SPLIT, profile_of
from tilelab.model.pipes import timelines
from tilelab.model.replay import TILE_READS
from tilelab.model.work import (
    Dot,
    Flops,
    Work,
    blocks_of,
    in_waves,
    partials_in_dram,
    seconds_at_peak,
)
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES, Family
from tilelab.trace.pieces import TOO_MANY
from tilelab.trace.queues import longest_queue
from tilelab.trace.sectors import sector_bytes
from tilelab.trace.summary import Trace


def trace_works(trace: Trace, machine: Machine, replay: bool = False) -> list[Work]:
    """One for each launch on a chip, where a fix-up is the end of the launch before it."""
    works: list[Work] = []
    for before, launch in zip([None, *trace.launches], trace.launches, strict=False):
        try:
            work = _launch_work(launch, machine, replay)
        except MemoryError:  # under a limit that `need_memory` cannot see
            what = f"the {launch.programs:,} programs of {launch.kernel}"
            raise TileError(f"there is not enough memory to compare {what}. {TOO_MANY}") from None
        if before and launch.is_fix_up:
            work = _with_fix_up(works.pop(), before.workers or machine.cores, launch, work, machine)
        works.append(work)
    return works


def _dots(group: Group) -> Counter[Dot]:
    """One program's products of two matrices. A `dot` with batch axes is several."""
    ops, dots = group.ops, Counter[Dot]()
    alike = Counter(
        (
            ops[op.operands[0]].dtype,
            ops[op.operands[0]].shape[-2:],
            op.flops,
            ops[op.operands[1]].shape[-1],
        )
        for op in ops
        if op.family is Family.PRODUCT
    )
    for (dtype, (m, k), flops, n), count in alike.items():
        dots[Dot(dtype.name, (m, n, k))] += count * flops // (2 * m * n * k)
    return dots


def _stored(launch: Launch) -> tuple[int, int]:
    """Elements, with their padding and without."""
    stores = [
        (group.programs * math.prod(op.shape), useful)
        for group in launch.groups
        for op, useful in zip(group.written_ops, group.useful, strict=True)
        if op.family in WRITES
    ]
    return sum(padded for padded, _ in stores), sum(useful for _, useful in stores)


def _array_bytes(launch: Launch) -> int:
    """From the first byte to the last of each array, less a schedule's work list."""
    total = 0
    for arrays in launch.aliases if launch.programs else ():
        infos = [launch.arrays[index] for index in arrays]
        if infos[0].name != "work" or launch.units is None:
            total += max(x.bounds[1] for x in infos) - min(x.bounds[0] for x in infos)
    return total


class _Arithmetic(NamedTuple):
    flops: Flops
    issued: Flops
    dots: Counter[Dot]
    longest: float


def _arithmetic(launch: Launch, machine: Machine) -> _Arithmetic:
    flops: Counter[str | None] = Counter()
    issued: Counter[str | None] = Counter()
    dots: Counter[Dot] = Counter()
    longest = 0.0
    for group in launch.groups:
        others = sum(op.flops for op in group.ops if op.family is not Family.PRODUCT)
        each: Counter[str | None] = Counter({None: others} if others else {})
        flops.update({unit: count * group.programs for unit, count in each.items()})
        for dot, count in _dots(group).items():
            dots[dot] += count * group.programs
            flops[dot.dtype] += count * group.programs * 2 * math.prod(dot.sides)
            each[dot.dtype] += count * dot.issued(machine)
        issued.update({unit: count * group.programs for unit, count in each.items()})
        longest = max(longest, machine.cores * seconds_at_peak(each, machine))
    return _Arithmetic(dict(flops), dict(issued), dots, longest)


def _moved(launch: Launch, reading: Collection[Family], block: int) -> int:
    """The bytes that are read and written, if memory moves in blocks of this many."""
    return sum(
        sum(sector_bytes(launch, families, block) if block > 1 else launch.moved(families))
        for families in (reading, WRITES)
    )


def _spill_bytes(launch: Launch, on_chip: tuple[int, ...], machine: Machine) -> int:
    """Every tile that is made in a space without enough room goes out, and comes back."""
    return 2 * sum(
        group.programs * group.dataflow.made_in(space)
        for space, used in zip(machine.spaces, on_chip, strict=True)
        if machine.costs and used > machine.room(space)
        for group in launch.groups
    )


def _heaviest(launch: Launch) -> float:
    """Tiles count in full, so that programs differ only if their loops do."""
    each = [
        sum(math.prod(op.shape) * op.dtype.itemsize for op in group.written_ops if op.array >= 0)
        for group in launch.groups
    ]
    total = sum(size * group.programs for size, group in zip(each, launch.groups, strict=True))
    return max(each) / total if len(set(each)) > 1 else 0.0


def _launch_work(launch: Launch, machine: Machine, replay: bool) -> Work:
    flops, issued, dots, longest = _arithmetic(launch, machine)
    programs, (waves, busy) = launch.programs, in_waves(launch.programs, *[machine.cores] * 2)
    scheduled = launch.units is not None or launch.workers not in (0, machine.cores)
    if scheduled and programs:
        (programs, waves, busy), longest = _as_dealt(launch, machine.cores), 0.0
    # A chip works a schedule out as it goes, so the reading of a work list is left out.
    reading = TILE_READS if scheduled or launch.is_fix_up else READS
    l2_bytes, in_sectors, in_lines = (_moved(launch, reading, x) for x in (1, *blocks_of(machine)))
    dram = dram_traffic(launch, reading, machine, replay)
    on_chip = tuple(map(launch.peak, machine.spaces))
    sums = sum(count * dot.sides[0] * dot.sides[1] for dot, count in dots.items())
    stored, stored_useful = (min(sums, elements) for elements in _stored(launch))
    profile = profile_of(launch, l2_bytes / (dram.read + dram.written or 1))
    if launch.workers not in (0, machine.cores) or programs != launch.programs:
        profile = profile._replace(oddity=SPLIT)
    return Work(
        programs=programs,
        waves=waves,
        busy=busy,
        flops=flops,
        useful_flops=launch.useful_flops,
        longest=longest,
        l2_bytes=l2_bytes,
        dram_bytes=dram.moved,
        min_bytes=dram.read + dram.written,
        footprint=launch.footprint,
        on_chip=on_chip,
        pipes=max((one.seconds for one in timelines(launch, machine)), default=0.0),
        stored=stored,
        stored_useful=stored_useful,
        dots=tuple(dots),
        issued=issued,
        sector_bytes=in_sectors,
        line_bytes=in_lines,
        repeated_bytes=max(0, sum(launch.moved([Family.LOAD])) - dram.read),
        dram_waste=dram.wasted,
        spill_bytes=_spill_bytes(launch, on_chip, machine),
        queue=longest_queue(launch, *blocks_of(machine)) if machine.costs else 0,
        array_bytes=_array_bytes(launch),
        heaviest=0.0 if scheduled or launch.is_fix_up else _heaviest(launch),
        replayed=dram.replayed,
        profile=profile,
    )


def _as_dealt(launch: Launch, cores: int) -> tuple[int, int, float]:
    """The units, waves and `busy` of a schedule, with worker w on core w % cores."""
    numbers = np.arange(launch.programs)
    core = launch.workers_of(numbers, cores) % cores
    steps = np.zeros(launch.programs, np.int64)
    for group in launch.groups:
        steps[launch.numbers(group)] = max(1, sum(op.family is Family.PRODUCT for op in group.ops))
    firsts = np.unique(numbers if launch.units is None else launch.units, return_index=True)[1]
    busy = int(steps.sum()) / (cores * int(np.bincount(core, steps).max()))
    return len(firsts), int(np.bincount(core[firsts]).max()), busy


def _with_fix_up(main: Work, workers: int, launch: Launch, fix_up: Work, machine: Machine) -> Work:
    """The fix-up's additions are left out: they take far less time than fetching their operands."""
    partials, elements = launch.arrays[0].nbytes, math.prod(launch.arrays[0].shape)
    return replace(
        main,
        l2_bytes=main.l2_bytes + fix_up.l2_bytes,
        dram_bytes=main.dram_bytes
        + fix_up.dram_bytes
        - 2 * partials
        + partials_in_dram(partials, machine),
        sector_bytes=main.sector_bytes + fix_up.sector_bytes,
        line_bytes=main.line_bytes + fix_up.line_bytes,
        min_bytes=main.min_bytes + fix_up.min_bytes - 2 * partials,
        partial_bytes=partials,
        stored_again=elements - launch.programs * math.prod(launch.arrays[0].shape[1:]),
        stored_useful=main.stored_useful - elements + _stored(launch)[1],
        profile=main.profile._replace(kind="matmul", oddity=SPLIT),
        fix_up_busy=in_waves(launch.programs, workers, machine.cores)[1],
    )
