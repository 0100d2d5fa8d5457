"""What the time model needs to know about one launch on a chip."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tilelab.hardware import Machine

Flops = dict[str | None, int]
"""Keyed by the dtype of a `dot`, or by None for all other arithmetic."""


class Dot(NamedTuple):
    dtype: str
    sides: tuple[int, int, int]  # m, n and k

    def issued(self, machine: Machine) -> int:
        """Its FLOPs in whole instructions of the matrix unit."""
        costs = machine.costs
        return 2 * math.prod(costs.padded(self.dtype, self.sides) if costs else self.sides)


class Profile(NamedTuple):
    """What decides whether kernels like this one were measured. See `accuracy.py`."""

    kind: str = ""  # one of `KINDS`, or none of them
    dtype: str = ""
    sizes: Mapping[str, float] = {}
    tile: tuple[int, ...] = ()
    oddity: str = ""  # something about it that no measured kernel has


@dataclass(frozen=True)
class Work:
    """One launch on one machine. The fields after `on_chip` are 0 where they do not arise."""

    programs: int
    waves: int
    busy: float  # the share of the cores' time, until the last has finished, that is not idle
    flops: Flops
    useful_flops: int
    longest: float  # seconds of arithmetic in the slowest program, unless `busy` allows for it
    l2_bytes: int  # every load and store
    dram_bytes: int
    min_bytes: int  # each byte that is read, once, and each that is written, once
    footprint: int
    on_chip: tuple[int, ...]  # the peak in each of the machine's spaces
    pipes: float = 0.0  # seconds that the slowest program's pipes take, if it places its tiles
    partial_bytes: int = 0  # of the partial sums that a fix-up reads
    fix_up_busy: float = 1.0
    stored: int = 0  # elements that `dot`s made, with padding and with partial sums
    stored_again: int = 0  # those of them that only splitting adds
    stored_useful: int = 0
    dots: tuple[Dot, ...] = ()  # each that is different
    issued: Flops = field(default_factory=dict)  # `flops`, in whole instructions
    sector_bytes: int = 0  # `l2_bytes`, in whole sectors
    line_bytes: int = 0  # and in whole cache lines
    repeated_bytes: int = 0  # the loads of bytes that another load has too
    dram_waste: int = 0  # the part of `dram_bytes` that only fills up sectors
    spill_bytes: int = 0  # that go to L2 and back, from a space that cannot keep them
    queue: int = 0  # the turns that atomic adds take on the busiest cache line
    array_bytes: int = 0  # that DRAM has to hold
    heaviest: float = 0.0  # the largest share of the bytes that one program moves, if they differ
    replayed: bool = field(default=False, compare=False)  # whether a replay gave `dram_bytes`
    profile: Profile = field(default=Profile(), compare=False)

    @property
    def dtype(self) -> str | None:
        return main_dtype(self.flops)

    def loading(self, cores: int) -> float:
        """`busy` as L2 sees it: the heaviest program has to move its bytes on one core."""
        return min(self.busy, 1 / (cores * self.heaviest)) if self.heaviest else self.busy


def main_dtype(flops: Flops) -> str | None:
    """That of most of the `dot`s, if there are any."""
    return max(filter(None, flops), key=flops.__getitem__, default=None)


def in_waves(programs: int, at_once: int, cores: int) -> tuple[int, float]:
    """The waves and the `busy` of equal programs, when at most `at_once` run together."""
    waves = -(-programs // min(at_once, cores))
    return waves, programs / (waves * cores) if waves else 1.0


def partials_in_dram(partial_bytes: int, machine: Machine) -> int:
    """The DRAM traffic of partial sums, which stay in L2 if they fit."""
    return 2 * partial_bytes if partial_bytes > machine.l2_capacity else 0


def seconds_at_peak(flops: Flops, machine: Machine) -> float:
    """A lone add or multiply takes as long as a multiply-add, where the machine says so."""
    vector = machine.costs.vector_share if machine.costs else 1
    return sum(count / machine.peak(x) / (1 if x else vector) for x, count in flops.items())


def blocks_of(machine: Machine) -> tuple[int, int]:
    """The bytes in a sector and in a cache line. A plain machine moves single bytes."""
    return (machine.costs.sector_bytes, machine.costs.line_bytes) if machine.costs else (1, 1)
