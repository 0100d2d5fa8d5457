"""The `Trace`: every launch made inside one `tl.record`, and their totals."""

from collections import Counter
from typing import Any, NamedTuple

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.hardware import Machine
from tilelab.tables import ShownAsTable, Table
from tilelab.trace.hazards import Hazard, find_hazards
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES
from tilelab.trace.sectors import USUAL_SECTOR, sector_bytes

HAZARDS_SHOWN_UP_TO = 2**20  # programs; beyond that, looking takes more than a second


class Traffic(NamedTuple):
    """The bytes moved between one array and tiles."""

    bytes_read: int
    bytes_written: int


class Trace(ShownAsTable):
    """What the launches inside a `tl.record` did. Every figure is counted.

    The figures are exact, unless `assumptions` says otherwise.

    >>> import numpy as np, tilelab as tl
    >>> with tl.record() as trace:
    ...     _ = tl.add(np.ones(10, "float32"), np.ones(10, "float32"), tile=(4,))
    >>> trace.programs, trace.bytes_read, trace.flops, trace.useful_flops
    (3, 80, 12, 10)
    """

    def __init__(self, executor: str, machine: Machine | None = None) -> None:
        self.executor = executor
        self.machine = machine
        self.launches: list[Launch] = []
        self._hazards: list[list[Hazard]] = []
        self._memory: list[Any] = []

    def add(self, launch: Launch, memory: object = None) -> None:
        """Arrays are known by address; holding `memory` stops a new one taking an old one's."""
        self.launches.append(launch)
        self.machine = self.machine or launch.machine
        self._memory.append(memory)

    @property
    def groups(self) -> list[Group]:
        return [group for launch in self.launches for group in launch.groups]

    @property
    def programs(self) -> int:
        return sum(launch.programs for launch in self.launches)

    @property
    def bytes_read(self) -> int:
        """Bytes copied from arrays into tiles. Overhang and masked elements are not counted."""
        return sum(sum(launch.moved(READS)) for launch in self.launches)

    @property
    def bytes_written(self) -> int:
        """Bytes copied from tiles into arrays. Overhang and masked elements are not counted."""
        return sum(sum(launch.moved(WRITES)) for launch in self.launches)

    @property
    def sector_bytes(self) -> int:
        """Bytes read and written, in whole sectors: the machine's, or else those of 32 bytes."""
        costs = self.machine.costs if self.machine else None
        sector = costs.sector_bytes if costs else USUAL_SECTOR
        return sum(sum(sector_bytes(x, y, sector)) for x in self.launches for y in (READS, WRITES))

    @property
    def traffic(self) -> dict[str, Traffic]:
        """Bytes read and written, by the name of the kernel's parameter."""
        traffic: dict[str, Traffic] = {}
        for launch in self.launches:
            moved = zip(launch.arrays, launch.moved(READS), launch.moved(WRITES), strict=True)
            for array, read, written in moved:
                so_far = traffic.get(array.name, Traffic(0, 0))
                traffic[array.name] = Traffic(so_far[0] + read, so_far[1] + written)
        return traffic

    @property
    def flops(self) -> int:
        """2mnk for each `dot`, and one for each element of other arithmetic, padding included."""
        return sum(launch.flops for launch in self.launches)

    @property
    def useful_flops(self) -> int:
        """`flops`, without the arithmetic done on padding."""
        return sum(launch.useful_flops for launch in self.launches)

    @property
    def footprint(self) -> int:
        """The most bytes of tiles that any one program holds at once, padding included."""
        return max((launch.footprint for launch in self.launches), default=0)

    @property
    def peaks(self) -> dict[str, int]:
        """The most bytes that any one program holds in each of the machine's spaces."""
        spaces = self.machine.spaces if self.machine else ()
        return {x.name: max((one.peak(x) for one in self.launches), default=0) for x in spaces}

    @property
    def links(self) -> dict[tuple[str, str], int]:
        """The bytes of placed tiles that passed from one space to another. Arrays are in "GM"."""
        links: Counter[tuple[str, str]] = Counter()
        for group in self.groups:
            for _, link, nbytes in group.transfers():
                links[link] += nbytes
        return dict(links)

    @property
    def hazards(self) -> list[Hazard]:
        """Where the result depends on the order of the programs. Empty when all is well."""
        self._hazards += map(find_hazards, self.launches[len(self._hazards) :])
        return [hazard for hazards in self._hazards for hazard in hazards]

    @property
    def fallbacks(self) -> list[str]:
        """Why `fast` or `count` could not run a launch all at once. Empty when they could."""
        return [f"{launch.kernel}: {why}" for launch in self.launches for why in launch.fallbacks]

    @property
    def assumptions(self) -> list[str]:
        """What `count` had to assume about indices and masks. Empty when it had their data."""
        return [f"{one.kernel}: {what}" for one in self.launches for what in one.assumptions]

    def table(self) -> Table:
        def by_array(column: int) -> str:
            moved = {name: traffic[column] for name, traffic in self.traffic.items()}
            return ", ".join(f"{name} {nbytes:,}" for name, nbytes in moved.items() if nbytes)

        kernels = ", ".join(dict.fromkeys(launch.kernel for launch in self.launches))
        rows: list[tuple[str, ...]] = [
            ("programs", f"{self.programs:,}", self._grids()),
            ("bytes read", f"{self.bytes_read:,}", by_array(0)),
            ("bytes written", f"{self.bytes_written:,}", by_array(1)),
            ("FLOPs", f"{self.flops:,}", "padding included"),
            ("useful FLOPs", f"{self.useful_flops:,}", "padding left out"),
            ("footprint", f"{self.footprint:,}", "bytes of tiles that one program holds at once"),
        ]
        peaks = self.peaks
        for space in self.machine.spaces if self.machine else ():
            used = peaks[space.name]
            rows.append((f"in {space.title}", f"{used:,}", space.verdict(used)))
        rows += [(f"{a} → {b}", f"{nbytes:,}", "bytes") for (a, b), nbytes in self.links.items()]
        if self.programs <= HAZARDS_SHOWN_UP_TO:
            notes = [f"Hazard: {hazard}" for hazard in self.hazards]
        else:
            notes = ["Too many programs to look for hazards unasked; see trace.hazards."]
        notes += [f"Fallback in {why}" for why in dict.fromkeys(self.fallbacks)]
        notes += [f"Assumed in {what}" for what in dict.fromkeys(self.assumptions)]
        return Table(f"Trace of {kernels or 'no launches'} (counted)", rows, notes)

    def _grids(self) -> str:
        if len(self.launches) == 1:
            return f"a grid of {units.dims(self.launches[0].grid)}"
        return f"in {len(self.launches):,} launches"


def a_trace(value: object) -> Trace:
    """`value`, which has to be a trace."""
    if not isinstance(value, Trace):
        raise TileError(f"expected a trace from tl.record, got {describe(value)}")
    return value
