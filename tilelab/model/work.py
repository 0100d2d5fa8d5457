"""What the time model needs to know about one launch on a chip."""

import math
from dataclasses import dataclass

from tilelab.hardware import Machine


@dataclass(frozen=True)
class Work:
    """One launch on one machine. FLOPs are keyed by the dtype of a `dot`, or None for the rest."""

    programs: int
    waves: int
    busy: float  # the share of the cores' time, until the last has finished, that is not idle
    flops: dict[str | None, int]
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
    stored: int = 0  # elements, with padding and with partial sums
    stored_again: int = 0  # those of them that only splitting adds
    stored_useful: int = 0
    step_bytes: float = math.inf  # in a row of the left operand of a `dot`

    @property
    def dtype(self) -> str | None:
        return main_dtype(self.flops)


def main_dtype(flops: dict[str | None, int]) -> str | None:
    """That of most of the `dot`s, if there are any."""
    return max(filter(None, flops), key=flops.__getitem__, default=None)


def in_waves(programs: int, at_once: int, cores: int) -> tuple[int, float]:
    """The waves and the `busy` of equal programs, when at most `at_once` run together."""
    waves = -(-programs // min(at_once, cores))
    return waves, programs / (waves * cores) if waves else 1.0


def spilled(partial_bytes: int, machine: Machine) -> int:
    """The DRAM traffic of partial sums, which stay in L2 if they fit."""
    return 2 * partial_bytes if partial_bytes > machine.l2_capacity else 0


def seconds_at_peak(flops: dict[str | None, int], machine: Machine) -> float:
    return sum(count / machine.peak(unit) for unit, count in flops.items())
