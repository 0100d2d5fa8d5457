"""Hazards: places where a launch's result depends on an order that a chip does not promise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tilelab import units
from tilelab.dtypes import Array
from tilelab.trace.accesses import Points
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES, Family, Line, Shape
from tilelab.trace.pieces import pieces
from tilelab.trace.regions import (
    Cells,
    Regions,
    Site,
    cells,
    irregular,
    plainly_apart,
    regions,
    runs,
    with_pieces,
)

# kind: (what one program does, what another does to the same elements)
CONFLICTS = {
    "write-write": ({Family.STORE}, {Family.STORE}),
    "read-write": ({Family.LOAD, Family.SCALAR}, WRITES),
    "atomic-store": ({Family.ATOMIC}, {Family.STORE}),
    "atomic-atomic": ({Family.ATOMIC}, {Family.ATOMIC}),  # only if they combine in different ways
}
WORDING = {
    "write-write": "programs {0} and {1} both store to {2}",
    "read-write": "program {0} reads {2}, which program {1} writes in the same launch",
    "atomic-store": "program {0} updates {2} atomically, where program {1} does a plain store",
    "atomic-atomic": "programs {0} and {1} update {2} with different atomic operations",
}
TWICE = "program {0} stores twice to {2} in one scatter"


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

    kind: str  # one of CONFLICTS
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
        wording = TWICE if first == second else WORDING[self.kind]
        text = wording.format(first, second, subscript(self.array, self.region))
        if self.alias:
            text += f", through {self.alias}, which shares memory with {self.array}"
        return f"{text} ({'; '.join(map(str, dict.fromkeys(self.lines)))})"


def find_hazards(launch: Launch) -> list[Hazard]:
    """One hazard for each pair of accesses in the kernel's source that collide."""
    written = launch.moved(WRITES)
    hazards: list[Hazard] = []
    for arrays in launch.aliases:
        if not any(written[index] for index in arrays) or _plainly_safe(launch, arrays):
            continue
        if launch.programs > 1:
            found = regions(launch, arrays, READS | WRITES)
            cut = cells(launch, found)
            if len(cut.cell) > len(cut.nbytes):  # otherwise no cell is touched twice
                hazards += _collisions(launch, found, cut)
        for hazard in _repeats(launch, arrays):
            if not any((x.kind, x.lines) == (hazard.kind, hazard.lines) for x in hazards):
                hazards.append(hazard)
    return hazards


def sites_on(launch: Launch, arrays: list[int]) -> set[Site]:
    """The places in the kernel that read or write these arrays."""
    boxes = {run[0] for group in launch.groups for run in runs(group, arrays, READS | WRITES)}
    return boxes | {Site.of(op) for _, op in irregular(launch, arrays, READS | WRITES)}


def share_elements(launch: Launch, arrays: list[int], family: Family) -> bool:
    """Whether two programs' ops of one family meet on any element."""
    found = regions(launch, arrays, [family])
    cut = cells(launch, found)
    return len(np.unique(cut.cell * launch.programs + found.program[cut.region])) > len(cut.nbytes)


def _plainly_safe(launch: Launch, arrays: list[int]) -> bool:
    """Quick tests for the usual cases. Where they fail, the full search decides."""
    sites = {site for site in sites_on(launch, arrays) if not site.assumed}
    kinds = {(site.kind.family, site.kind.function) for site in sites}
    if not sites or (len(kinds) == 1 and kinds.pop()[0] is Family.ATOMIC):
        return True
    if plainly_apart(launch, arrays):
        return True
    array = launch.arrays[arrays[0]]
    if len(arrays) > 1 or not array.shape or not all(site.is_irregular for site in sites):
        return False
    ops = irregular(launch, arrays, READS | WRITES)
    found = [pieces(op, group.lanes, array.shape) for group, op in ops]
    start, stop = (np.concatenate(x) for x in list(zip(*found, strict=True))[1:])
    return not _may_overlap(start, stop, array.shape)


def _may_overlap(start: Array, stop: Array, extents: Shape) -> bool:
    """False if the boxes follow one another in row-major order, each ending before the next."""
    firsts, lasts = (np.sort(np.ravel_multi_index(tuple(x.T), extents)) for x in (start, stop - 1))
    return bool((firsts[1:] <= lasts[:-1]).any())


def _repeats(launch: Launch, arrays: list[int]) -> Iterator[Hazard]:
    """Scatters that name an element twice. A chip writes a tile's elements in any order."""
    for group, op in irregular(launch, arrays, [Family.STORE]):
        if isinstance(op.access, Points) and not op.access.assumed:
            found = with_pieces(launch, [(group, op)])
            cut = cells(launch, found)
            order = np.lexsort((cut.cell, found.program[cut.region]))
            region, cell = cut.region[order], cut.cell[order]
            again = np.flatnonzero((np.diff(cell) == 0) & (np.diff(found.program[region]) == 0))
            if len(again):
                nbytes = int(cut.nbytes[np.unique(cell[again])].sum())
                one, other = region[again[0]], region[again[0] + 1]
                yield _hazard("write-write", launch, found, one, other, nbytes)


def _conflict(kind: str, site: Site, other: Site) -> bool:
    ones, others = CONFLICTS[kind]
    if site.assumed or other.assumed:
        return False
    if kind == "atomic-atomic" and site.kind.function is other.kind.function:
        return False
    return site.kind.family in ones and other.kind.family in others


def _collisions(launch: Launch, found: Regions, cut: Cells) -> Iterator[Hazard]:
    for kind, (ones, others) in CONFLICTS.items():
        for one, site in enumerate(found.sites):
            for other, other_site in enumerate(found.sites):
                mirrored = ones == others and other < one
                if _conflict(kind, site, other_site) and not mirrored:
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
