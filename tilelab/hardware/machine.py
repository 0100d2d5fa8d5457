"""A machine: equal cores with private on-chip memory, one shared L2 cache, and DRAM."""

from collections.abc import Mapping
from dataclasses import dataclass

from tilelab import units
from tilelab.errors import TileError
from tilelab.tables import ShownAsTable, Table

ROLES = ("left", "right", "accumulator", "vector")
"""What a tile is for: the first or second operand of `dot`, its result, or anything else."""


@dataclass(frozen=True)
class Space:
    """One on-chip memory of one core."""

    name: str
    capacity: int  # bytes
    holds: tuple[str, ...]  # the roles of the tiles that it keeps

    def verdict(self, used: int) -> str:
        """How `used` bytes compare with the capacity.

        >>> Space("L0C", 131072, ("accumulator",)).verdict(262144)
        'overflows its 128 KiB by 128 KiB'
        """
        capacity = units.size(self.capacity)
        if used > self.capacity:
            return f"overflows its {capacity} by {units.size(used - self.capacity)}"
        return f"{units.percent(used / self.capacity)} of its {capacity}"


@dataclass(frozen=True, repr=False)
class Machine(ShownAsTable):
    """The figures that the model needs about a chip. Rates are for the whole chip.

    >>> import tilelab as tl
    >>> toy = tl.load_machine("toy")
    >>> toy.cores, toy.peak("float32") / toy.dram_bandwidth
    (4, 40.0)
    """

    name: str
    description: str
    cores: int
    matrix_peaks: Mapping[str, float]  # FLOP/s of `dot`, by the dtype of its operands
    vector_peak: float  # FLOP/s of all other arithmetic
    dram_bandwidth: float  # bytes per second
    l2_bandwidth: float
    l2_capacity: int  # bytes
    launch_seconds: float
    spaces: tuple[Space, ...]
    accuracy: str  # what is known about the error of times modelled for this machine
    sources: Mapping[str, str]  # where each figure comes from, by its key in the file

    def peak(self, dtype: str | None) -> float:
        """Peak FLOP/s of `dot` on operands of `dtype`, or of other arithmetic for `None`."""
        if dtype is None:
            return self.vector_peak
        if dtype not in self.matrix_peaks:
            raise TileError(
                f"{self.name} has no peak rate for a dot of {dtype}; "
                f"the choices are {', '.join(self.matrix_peaks)}"
            )
        return self.matrix_peaks[dtype]

    def table(self) -> Table:
        l2 = f"{units.size(self.l2_capacity)} at {units.decimal(self.l2_bandwidth, 'B/s')}"
        rows: list[tuple[str, ...]] = [("cores", str(self.cores))]
        rows += [
            (f"peak, dot of {dtype}", units.decimal(peak, "FLOP/s"))
            for dtype, peak in self.matrix_peaks.items()
        ]
        rows += [("peak, other arithmetic", units.decimal(self.vector_peak, "FLOP/s"))]
        rows += [(f"{space.name}, per core", units.size(space.capacity)) for space in self.spaces]
        rows += [("L2", l2), ("DRAM", units.decimal(self.dram_bandwidth, "B/s"))]
        rows += [("launch", units.duration(self.launch_seconds))]
        return Table(f"{self.name}: {self.description}", rows, [])
