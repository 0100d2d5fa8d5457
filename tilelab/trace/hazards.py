"""Hazards: places where a launch's result depends on the order in which its programs run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tilelab import units
from tilelab.dtypes import Array
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES, Line, Shape
from tilelab.trace.regions import Cells, Regions, cells, plainly_apart, regions

# kind: (what one program does, what another does to the same elements)
CONFLICTS = {
    "write-write": ({"store"}, {"store"}),
    "read-write": ({"load", "scalar"}, WRITES),
    "atomic-store": ({"atomic_add"}, {"store"}),
}
WORDING = {
    "write-write": "programs {0} and {1} both store to {2}",
    "read-write": "program {0} reads {2}, which program {1} writes in the same launch",
    "atomic-store": "program {0} adds atomically to {2}, where program {1} does a plain store",
}


def subscript(array: str, region: tuple[slice, ...], shape: Shape = ()) -> str:
    """A region as numpy spells it, with a bare colon for a whole axis of `shape`.

    >>> subscript("c", (slice(32, 40), slice(0, 24)), shape=(40, 24))
    'c[32:40, :]'
    """
    parts = [
        ":"
        if shape and (part.start, part.stop) == (0, shape[axis])
        else f"{part.start}:{part.stop}"
        for axis, part in enumerate(region)
    ]
    return f"{array}[{', '.join(parts) or '()'}]"


@dataclass(frozen=True, repr=False)
class Hazard:
    """Two lines of a kernel (or one line, twice) on which programs collide, with one example."""

    kind: str  # "write-write", "read-write" or "atomic-store"
    kernel: str
    array: str
    region: tuple[slice, ...]  # of `array`, where the two example programs collide
    programs: tuple[Shape, Shape]
    lines: tuple[Line, Line]  # what each of the two programs was running
    elements: int  # how many elements these lines collide on, over the whole launch
    alias: str | None  # the name under which the second program reaches `array`, if another

    @property
    def line(self) -> Line:
        return self.lines[0]

    def __repr__(self) -> str:
        first, second = map(units.program, self.programs)
        text = WORDING[self.kind].format(first, second, subscript(self.array, self.region))
        if self.alias:
            text += f", through {self.alias}, which shares memory with {self.array}"
        return f"{text} ({'; '.join(map(str, dict.fromkeys(self.lines)))})"


def find_hazards(launch: Launch) -> list[Hazard]:
    """One hazard for each pair of accesses in the kernel's source that collide."""
    written = launch.moved(WRITES)
    hazards: list[Hazard] = []
    for arrays in launch.aliases:
        changes = any(written[index] for index in arrays)
        if launch.programs > 1 and changes and not plainly_apart(launch, arrays):
            found = regions(launch, arrays, READS | WRITES)
            cut = cells(launch, found)
            if len(cut.cell) > len(cut.nbytes):  # otherwise no cell is touched twice
                hazards += _collisions(launch, found, cut)
    return hazards


def _collisions(launch: Launch, found: Regions, cut: Cells) -> Iterator[Hazard]:
    for kind, (ones, others) in CONFLICTS.items():
        for one, site in enumerate(found.sites):
            for other, other_site in enumerate(found.sites):
                mirrored = ones == others and other < one
                if site.name in ones and other_site.name in others and not mirrored:
                    mine, theirs, cell = _clashes(found, cut, one, other)
                    if len(mine):
                        first = np.argmin(found.program[mine])
                        nbytes = int(cut.nbytes[np.unique(cell)].sum())
                        yield _hazard(kind, launch, found, mine[first], theirs[first], nbytes)


def _clashes(found: Regions, cut: Cells, one: int, other: int) -> tuple[Array, Array, Array]:
    """Regions of site `one`, regions of site `other` by another program, and their shared cells."""
    site, program = found.site[cut.region], found.program[cut.region]
    # If anyone else touched a cell, then the lowest or the highest program to touch it did.
    theirs = np.flatnonzero(site == other)
    theirs = theirs[np.lexsort((program[theirs], cut.cell[theirs]))]
    mine = np.flatnonzero(site == one)
    low = np.searchsorted(cut.cell[theirs], cut.cell[mine], "left")
    high = np.searchsorted(cut.cell[theirs], cut.cell[mine], "right")
    shared = low < high
    mine, lowest, highest = mine[shared], theirs[low[shared]], theirs[high[shared] - 1]
    partner = np.where(program[lowest] != program[mine], lowest, highest)
    clash = program[partner] != program[mine]
    return cut.region[mine[clash]], cut.region[partner[clash]], cut.cell[mine[clash]]


def _hazard(kind: str, launch: Launch, found: Regions, one: int, other: int, nbytes: int) -> Hazard:
    site, other_site = found.sites[found.site[one]], found.sites[found.site[other]]
    array, other_array = launch.arrays[site.array], launch.arrays[other_site.array]
    rows = [one, other] if array.layout == other_array.layout else [one]
    start, stop = found.start[rows].max(axis=0), found.stop[rows].min(axis=0)
    return Hazard(
        kind,
        launch.kernel,
        array.name,
        region=tuple(map(slice, start.tolist(), stop.tolist()))[: len(array.shape)],
        programs=(launch.program(found.program[one]), launch.program(found.program[other])),
        lines=(site.line, other_site.line),
        elements=-(-nbytes // array.dtype.itemsize),
        alias=None if other_array.name == array.name else other_array.name,
    )
