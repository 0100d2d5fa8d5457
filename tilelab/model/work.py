"""What the time model needs to know about one launch, and how to get it from a trace."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tilelab.hardware import Machine
from tilelab.model.pipes import timelines
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES
from tilelab.trace.regions import Regions, cells, distinct_bytes, regions, union_bytes


@dataclass(frozen=True)
class Work:
    """One launch on one machine. FLOPs are keyed by the dtype of a `dot`, or None for the rest."""

    programs: int
    flops: dict[str | None, int]
    useful_flops: int
    longest: float  # seconds of arithmetic in the slowest program, on one core
    l2_bytes: int  # every load and store
    dram_bytes: int
    min_bytes: int  # each byte that is read, once, and each that is written, once
    footprint: int
    on_chip: tuple[int, ...]  # the peak in each of the machine's spaces
    pipes: float = 0.0  # seconds that the slowest program's pipes take, if it places its tiles


def dram_reads(arrays: Sequence[tuple[int, Callable[[], int]]], l2_capacity: int) -> int:
    """Bytes fetched from DRAM, given each array's distinct bytes: in all, and summed over waves.

    An array that stays in L2 is fetched once. L2 goes to the arrays that would otherwise be
    fetched most often. Any other is shared within a wave, and fetched again by the next.
    """
    if sum(once for once, _ in arrays) <= l2_capacity:
        return sum(once for once, _ in arrays)
    fetched = 0
    by_wave = [(once, per_wave()) for once, per_wave in arrays if once]
    for once, repeated in sorted(by_wave, key=lambda pair: (-pair[1] / pair[0], pair[0])):
        stays = once <= l2_capacity
        l2_capacity -= once if stays else 0
        fetched += once if stays else repeated
    return fetched


def seconds_at_peak(flops: dict[str | None, int], machine: Machine) -> float:
    return sum(count / machine.peak(unit) for unit, count in flops.items())


def _program_flops(group: Group) -> dict[str | None, int]:
    flops: Counter[str | None] = Counter()
    for op in group.ops:
        if op.flops:
            flops[group.ops[op.operands[0]].dtype.name if op.name == "dot" else None] += op.flops
    return dict(flops)


def _bytes_by_wave(launch: Launch, found: Regions, cores: int) -> int:
    """Accesses share a fetch if their regions have one shape: a row and a column do not."""
    firsts = np.unique(found.site, return_index=True)[1]
    shapes = np.unique((found.stop - found.start)[firsts], axis=0, return_inverse=True)[1].ravel()
    fetched = 0
    for shape in np.unique(shapes):
        alike = found.take(np.flatnonzero(shapes[found.site] == shape))
        cut = cells(launch, alike)
        pairs = np.unique(alike.program[cut.region] // cores * len(cut.nbytes) + cut.cell)
        fetched += int(cut.nbytes[pairs % len(cut.nbytes)].sum())
    return fetched


def launch_work(launch: Launch, machine: Machine) -> Work:
    flops: Counter[str | None] = Counter()
    longest = 0.0
    for group in launch.groups:
        each = _program_flops(group)
        flops.update({unit: count * group.programs for unit, count in each.items()})
        longest = max(longest, machine.cores * seconds_at_peak(each, machine))
    reads: list[tuple[int, Callable[[], int]]] = []
    for arrays in launch.aliases:
        found = regions(launch, arrays, READS)
        by_wave = partial(_bytes_by_wave, launch, found, machine.cores)
        reads.append((union_bytes(launch, found), by_wave))
    written = sum(distinct_bytes(launch, arrays, WRITES) for arrays in launch.aliases)
    return Work(
        programs=launch.programs,
        flops=dict(flops),
        useful_flops=launch.useful_flops,
        longest=longest,
        l2_bytes=sum(launch.moved(READS)) + sum(launch.moved(WRITES)),
        dram_bytes=dram_reads(reads, machine.l2_capacity) + written,
        min_bytes=sum(once for once, _ in reads) + written,
        footprint=launch.footprint,
        on_chip=tuple(launch.peak(space) for space in machine.spaces),
        pipes=max((one.seconds for one in timelines(launch, machine)), default=0.0),
    )
