"""A machine: equal cores with private on-chip memory, one shared L2 cache, and DRAM."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tilelab import units
from tilelab.errors import TileError, unknown
from tilelab.hardware.costs import Costs
from tilelab.hardware.fits import Evidence, Fit
from tilelab.hardware.spaces import GM, Link, Space
from tilelab.tables import ShownAsTable, Table


class Cache(NamedTuple):
    capacity: int  # bytes in one of them
    bandwidth: float  # bytes per second, of all the cores


class Threads(NamedTuple):
    """A GPU core's limits."""

    warp: int  # threads in a warp
    per_block: int
    per_core: int
    blocks: int  # on one core at once
    registers: int  # of 4 bytes, for one thread
    warp_group: int = 0  # warps that can multiply together, straight from shared memory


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
    accuracy: str  # what is known about the error of its modelled times, if it has no `fits`
    sources: Mapping[str, str]  # where each figure comes from, by its key in the file
    links: Mapping[tuple[str, str], Link] = field(default_factory=dict)  # by source and target
    dot_seconds: float = 0.0  # the fixed cost of one `dot` on placed tiles
    threads: Threads | None = None
    fits: Mapping[str, Fit] = field(default_factory=dict)  # by the dtype of a `dot`'s operands
    caches: Mapping[str, Cache] = field(default_factory=dict)  # a CPU's; only the last is modelled
    dram_capacity: int | None = None  # bytes, if it is known
    costs: Costs | None = None
    evidence: tuple[Evidence, ...] = ()  # for its `fits`

    def fit(self, dtype: str | None) -> Fit | None:
        """bfloat16 borrows float16's, where the two have the same peak.

        Any other dtype, and a kernel with no `dot`, borrows the first fit of the whole chip.
        """
        peaks = self.matrix_peaks
        twins = dtype == "bfloat16" and peaks.get(dtype) == peaks.get("float16")
        own = self.fits.get(dtype or "", self.fits.get("float16") if twins else None)
        return own or next((fit for fit in self.fits.values() if fit.whole_chip), None)

    def room(self, space: Space) -> int:
        """The bytes of tiles that a space holds before any are spilled."""
        spare = self.costs.spare_registers if self.costs and "accumulator" in space.holds else 0
        return round(space.capacity * (1 - spare))

    def accuracy_for(self, dtype: str | None) -> str:
        """What is known about the error of a time, for `dot`s of `dtype` or for none."""
        if dtype and dtype in self.fits:
            return self.fits[dtype].accuracy
        if dtype and self.fit(dtype):
            return "unvalidated: it borrows the constants of another dtype"
        return f"unvalidated for {dtype or 'kernels with no dot'}" if self.fits else self.accuracy

    def space(self, name: object) -> Space:
        """The on-chip memory with this name or alias."""
        for space in self.spaces:
            if isinstance(name, str) and name and name in (space.name, space.alias):
                return space
        error = unknown(f"space on {self.name}:", name, (space.title for space in self.spaces))
        raise TileError(f"{error}. tl.record(machine=...) chooses the machine.")

    def title_of(self, name: str) -> str:
        return name if name == GM else self.space(name).title

    def works_from(self, role: str) -> tuple[str, ...]:
        """The spaces in which a placed tile can play `role`."""
        return tuple(one.name for one in self.spaces if role in one.holds and not one.staging)

    def route(self, source: str, target: str) -> list[str]:
        """The fewest moves from one space to another, or [] if there is no way."""
        routes, seen = [[source]], set[str]()
        for route in routes:
            for start, end in self.links:
                if start == route[-1] and end not in seen:
                    if end == target:
                        return [*route, end]
                    seen.add(end)
                    routes.append([*route, end])
        return []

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
        rows: list[tuple[str, ...]] = [("cores", str(self.cores))]
        for peak in dict.fromkeys(self.matrix_peaks.values()):
            alike = [dtype for dtype, own in self.matrix_peaks.items() if own == peak]
            rows.append(("peak, dot", f"{units.decimal(peak, 'FLOP/s')} in {', '.join(alike)}"))
        rows += [("peak, other arithmetic", units.decimal(self.vector_peak, "FLOP/s"))]
        rows += [(f"{space.name}, per core", units.size(space.capacity)) for space in self.spaces]
        caches = self.caches or {"L2": Cache(self.l2_capacity, self.l2_bandwidth)}
        rows += [
            (x, f"{units.size(y[0])} at {units.decimal(y[1], 'B/s')}") for x, y in caches.items()
        ]
        size = f"{units.size(self.dram_capacity)} at " if self.dram_capacity else ""
        rows += [("DRAM", size + units.decimal(self.dram_bandwidth, "B/s"))]
        rows += [("launch", units.duration(self.launch_seconds))]
        if costs := self.costs:
            rows += [("sector", units.size(costs.sector_bytes))]
            rows += [(f"instruction, {x}", units.dims(y)) for x, y in costs.instructions.items()]
        rows += [(f"times, {dtype}", fit.accuracy) for dtype, fit in self.fits.items()]
        return Table(f"{self.name}: {self.description}", rows, [])
