"""How many atomic operations wait for the same piece of memory."""

from collections import Counter

import numpy as np

from tilelab.trace.launch import Launch
from tilelab.trace.ops import Family
from tilelab.trace.regions import covered, irregular
from tilelab.trace.sectors import in_union, sector_bytes, spans
from tilelab.trace.sweeps import chunks, sweep_of

ATOMICS = (Family.ATOMIC,)


def _busiest_tile(launch: Launch, arrays: list[int]) -> int:
    """The most adds that start at one address. A sweep spreads its adds evenly, and is left out."""
    adds: Counter[int] = Counter()
    for group in launch.groups:
        for op in group.written_ops:
            if op.family in ATOMICS and op.array in arrays and not op.is_irregular:
                array, start = launch.arrays[op.array], op.start
                places = np.broadcast(*start, 0).size
                if places > 1 and sweep_of(launch, group, start, op.shape):
                    continue
                for firsts in chunks([*start, 0]):
                    offsets = sum(map(np.multiply, firsts, array.strides), firsts[-1])
                    found, counts = np.unique(array.address + offsets, return_counts=True)
                    counts *= group.programs // places
                    adds.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
    return max(adds.values(), default=0)


def _busiest_line(launch: Launch, arrays: list[int], sector: int, line: int) -> int:
    """The same for irregular accesses, where a program can ask for one sector many times."""
    found = [spans(launch, *one, sector)[1:] for one in irregular(launch, arrays, ATOMICS)]
    if not found:
        return 0
    first, stop = map(np.concatenate, zip(*found, strict=True))
    sectors = np.repeat(stop - np.cumsum(stop - first), stop - first)
    sectors += np.arange(len(sectors))
    return int(np.unique(sectors * sector // line, return_counts=True)[1].max(initial=0))


def longest_queue(launch: Launch, sector: int, line: int) -> int:
    """The turns that are taken on the busiest cache line. An add takes one for each sector."""
    if not any(launch.moved(ATOMICS)):
        return 0
    longest, (in_sectors, in_lines) = 0, (sector_bytes(launch, ATOMICS, x) for x in (sector, line))
    for arrays in launch.aliases:
        if adds := sum(in_lines[index] for index in arrays) // line:
            lines = in_union(launch, covered(launch, arrays, ATOMICS), line) // line
            turns = sum(in_sectors[index] for index in arrays) // sector
            longest = max(longest, turns // lines, _busiest_tile(launch, arrays) * turns // adds)
            longest = max(longest, _busiest_line(launch, arrays, sector, line))
    return longest
