"""The boxes of elements that a launch read and wrote, and how they overlap.

Overlaps are found without a flag per element. Cutting an array along every edge of every box gives
*cells*, each wholly inside or wholly outside any box. Aligned tiles are one cell each.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tilelab.dtypes import Array
from tilelab.limits import need_memory
from tilelab.trace.accesses import Box
from tilelab.trace.kinds import Kind
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES, Family, Ints, Line, Op, Shape
from tilelab.trace.pieces import TOO_MANY, pieces
from tilelab.trace.sweeps import sweep_of

MANY_PROGRAMS = 2**8  # from here on it is quicker to look for a sweep than to list the boxes


class Site(NamedTuple):
    """A place in a kernel that moves data."""

    kind: Kind
    array: int
    line: Line
    is_irregular: bool  # whether it has indices or a mask
    assumed: bool  # whether those were unknown

    @classmethod
    def of(cls, op: Op) -> "Site":
        assert op.access is not None
        return cls(op.kind, op.array, op.line, op.is_irregular, op.access.assumed)


@dataclass(frozen=True)
class Regions:
    """Boxes in columns, one row per box, clipped to their arrays."""

    sites: list[Site]
    site: Array  # position in `sites`
    program: Array  # position in the grid
    start: Array  # (rows, rank); an array of lower rank than its aliases has 0:1 on the last axes
    stop: Array

    def take(self, rows: Array) -> "Regions":
        used, site = np.unique(self.site[rows], return_inverse=True)
        return Regions(
            [self.sites[at] for at in used],
            site,
            self.program[rows],
            self.start[rows],
            self.stop[rows],
        )


class Cells(NamedTuple):
    """One entry for each cell of each region."""

    region: Array  # the row in `Regions`
    cell: Array  # numbered from 0
    nbytes: Array  # per cell, not per entry


def same(x: Ints, y: Ints) -> bool:
    return x is y or (x == y if type(x) is int and type(y) is int else bool(np.all(x == y)))


def runs(
    group: Group, arrays: Collection[int], families: Collection[Family]
) -> Iterator[tuple[Site, tuple[Ints, ...], Shape]]:
    """A group's boxes, masked or not. Those that continue each other, as in a K loop, are one."""
    if group not in _RUNS:
        _RUNS[group] = list(_joined(group))
    return (x for x in _RUNS[group] if x[0].array in arrays and x[0].kind.family in families)


def irregular(
    launch: Launch, arrays: Collection[int], families: Collection[Family]
) -> list[tuple[Group, Op]]:
    """The accesses that have indices or a mask."""
    return [
        (group, op)
        for group in launch.groups
        for op in group.irregular_ops
        if op.array in arrays and op.family in families
    ]


_RUNS: WeakKeyDictionary[Group, list[tuple[Site, tuple[Ints, ...], Shape]]] = WeakKeyDictionary()


def _joined(group: Group) -> Iterator[tuple[Site, tuple[Ints, ...], Shape]]:
    open_runs: dict[Site, tuple[tuple[Ints, ...], Shape]] = {}
    for op in group.written_ops:
        if not isinstance(op.access, Box):
            continue
        site, start = Site.of(op), op.access.start
        if site in open_runs:
            first, shape = open_runs[site]
            differ = [
                axis
                for axis in range(len(shape))
                if shape[axis] != op.shape[axis] or not same(first[axis], start[axis])
            ]
            if not differ:
                continue
            axis = differ[0]
            if len(differ) == 1 and same(first[axis] + shape[axis], start[axis]):
                longer = (*shape[:axis], shape[axis] + op.shape[axis], *shape[axis + 1 :])
                open_runs[site] = first, longer
                continue
            yield site, first, shape
        open_runs[site] = start, op.shape
    for site, (first, shape) in open_runs.items():
        yield site, first, shape


def plainly_apart(launch: Launch, arrays: Collection[int]) -> bool:
    """Whether each program has one box of its own, by a quick test that knows the usual case.

    That is where a step along any axis of the grid moves the box clear along an axis of the array.
    """
    infos = [launch.arrays[index] for index in arrays]
    if len(launch.groups) > 1 or len({x.layout for x in infos}) > 1 or infos[0].repeats_elements:
        return False
    group = launch.groups[0]
    if any(op.array in arrays and not isinstance(op.access, Box) for op in group.irregular_ops):
        return False
    (_, start, shape), *others = runs(group, arrays, READS | WRITES)
    if not all(sides == shape and all(map(same, start, at)) for _, at, sides in others):
        return False
    clear = {
        first.shape.index(first.size)
        for first, side in zip(start, shape, strict=True)
        if isinstance(first, np.ndarray) and first.size > 1 and first.size in first.shape
        if np.diff(first.reshape(-1)).min() >= side
    }
    return all(axis in clear for axis, extent in enumerate(group.lanes) if extent > 1)


def regions(launch: Launch, arrays: Collection[int], families: Collection[Family]) -> Regions:
    """Where the ops of these families touched `arrays`. A program's repeats may be listed once."""
    every = [
        (group, *run)
        for group in launch.groups
        for run in runs(group, arrays, families)
        if not run[0].is_irregular
    ]
    found = _listed(launch, arrays, [(group.lanes, *run) for group, *run in every])
    end = 0
    for group, *_ in every:
        found.program[end : (end := end + group.programs)] = launch.numbers(group)
    return with_pieces(launch, irregular(launch, arrays, families), found)


def covered(launch: Launch, arrays: Collection[int], families: Collection[Family]) -> Regions:
    """The same elements as `regions`, in as few boxes as is easy. They belong to no program."""
    boxes = []
    for group in launch.groups:
        for site, start, shape in runs(group, arrays, families):
            if site.is_irregular:
                continue
            if group.programs > MANY_PROGRAMS and (sweep := sweep_of(launch, group, start, shape)):
                start, shape = sweep.merged()
            boxes.append((np.broadcast(*start, 0).shape, site, start, shape))
    return with_pieces(launch, irregular(launch, arrays, families), _listed(launch, arrays, boxes))


def with_pieces(
    launch: Launch, ops: Sequence[tuple[Group, Op]], found: Regions | None = None
) -> Regions:
    """The regions of some irregular accesses, after any that are `found` already."""
    found = found or _listed(launch, {op.array for _, op in ops}, [])
    if not ops:
        return found
    sites, rank = list(found.sites), found.start.shape[1]
    parts = [(found.site, found.program, found.start, found.stop)]
    for group, op in ops:
        lane, start, stop = pieces(op, group.lanes, launch.arrays[op.array].shape)
        if not len(lane):
            continue
        if (site := Site.of(op)) not in sites:
            sites.append(site)
        if missing := rank - start.shape[1]:
            more = np.zeros((len(lane), missing), np.int64)
            start, stop = np.hstack([start, more]), np.hstack([stop, more + 1])
        which = np.full(len(lane), sites.index(site))
        parts.append((which, launch.numbers(group)[lane], start, stop))
    return Regions(sites, *map(np.concatenate, zip(*parts, strict=True)))


def _listed(launch: Launch, arrays: Collection[int], boxes: Sequence[tuple[Any, ...]]) -> Regions:
    """Each of `boxes` has the shape to which its starts broadcast, a site, starts and a shape."""
    rows = sum(math.prod(lanes) for lanes, *_ in boxes)
    rank = max(1, *(len(launch.arrays[index].shape) for index in arrays))
    need_memory(rows * 64 * (rank + 1), f"comparing {rows:,} tile regions", TOO_MANY)
    sites = list(dict.fromkeys(site for _, site, _, _ in boxes))
    found = Regions(
        sites,
        site=np.empty(rows, np.int64),
        program=np.zeros(rows, np.int64),
        start=np.zeros((rows, rank), np.int64),
        stop=np.ones((rows, rank), np.int64),
    )
    end = 0
    for lanes, site, start, shape in boxes:
        here = slice(end, end := end + math.prod(lanes))
        found.site[here] = sites.index(site)
        for axis, extent in enumerate(launch.arrays[site.array].shape):
            first = np.broadcast_to(start[axis], lanes).reshape(-1)
            found.start[here, axis] = np.maximum(first, 0)
            found.stop[here, axis] = np.minimum(first + shape[axis], extent)
    return found


def _points(counts: Array) -> tuple[Array, Array]:
    """Every point of every box whose sides are a row of `counts`, as (row, position in the box)."""
    sizes = counts.prod(axis=1)
    total = int(sizes.sum())
    if total == len(counts):
        return np.arange(total), np.zeros_like(counts)
    need_memory(total * 48 * (counts.shape[1] + 1), f"comparing {total:,} tile regions", TOO_MANY)
    row = np.repeat(np.arange(len(counts)), sizes)
    rest = np.arange(total) - (np.cumsum(sizes) - sizes)[row]
    position = np.empty((total, counts.shape[1]), np.int64)
    for axis in reversed(range(counts.shape[1])):
        rest, position[:, axis] = np.divmod(rest, counts[row, axis])
    return row, position


def byte_ranges(launch: Launch, found: Regions) -> tuple[Array, Array, Array]:
    """Each region as runs of addresses, the only terms that different views have in common."""
    rows, firsts, lengths = [], [], []
    for number, site in enumerate(found.sites):
        array = launch.arrays[site.array]
        mine = np.flatnonzero(found.site == number)
        strides = np.zeros(found.start.shape[1], np.int64)
        strides[: len(array.strides)] = array.strides
        counts = np.where(strides == 0, 1, found.stop[mine] - found.start[mine])
        length = np.full(len(mine), array.dtype.itemsize)
        for axis in np.flatnonzero(strides == array.dtype.itemsize)[-1:]:
            length *= counts[:, axis]
            counts[:, axis] = 1
        row, position = _points(counts)
        rows.append(mine[row])
        firsts.append(array.address + (found.start[mine][row] + position) @ strides)
        lengths.append(length[row])
    first = np.concatenate(firsts)[:, None]
    return np.concatenate(rows), first, first + np.concatenate(lengths)[:, None]


def cells(launch: Launch, found: Regions) -> Cells:
    """Cut the regions into cells. Two regions share memory exactly where they share a cell."""
    if not found.sites:
        return Cells(*[np.empty(0, np.int64)] * 3)
    arrays = [launch.arrays[site.array] for site in found.sites]
    if len({array.layout for array in arrays}) == 1 and not arrays[0].repeats_elements:
        region, start, stop = np.arange(len(found.site)), found.start, found.stop
        unit = arrays[0].dtype.itemsize
    else:
        region, start, stop = byte_ranges(launch, found)
        unit = 1
    cuts = [np.unique([low, high]) for low, high in zip(start.T, stop.T, strict=True)]
    first = np.stack(list(map(np.searchsorted, cuts, start.T)), axis=1)
    last = np.stack(list(map(np.searchsorted, cuts, stop.T)), axis=1)
    row, position = _points(last - first)
    mesh = [len(edges) for edges in cuts]
    used, cell = np.unique(
        np.ravel_multi_index(tuple((first[row] + position).T), mesh), return_inverse=True
    )
    nbytes = np.full(len(used), unit)
    for edges, at in zip(cuts, np.unravel_index(used, mesh), strict=True):
        nbytes *= edges[at + 1] - edges[at]
    return Cells(region[row], cell, nbytes)


def distinct_bytes(launch: Launch, arrays: Collection[int], families: Collection[Family]) -> int:
    """The bytes of `arrays` that the ops of these families touched at least once."""
    return union_bytes(launch, covered(launch, arrays, families))


def union_bytes(launch: Launch, found: Regions) -> int:
    if len(found.sites) > 1 or any(site.is_irregular for site in found.sites):
        # Row panels cut column panels into many cells, so drop repeats first.
        table = np.column_stack([found.site, found.start, found.stop])
        order = np.lexsort(table.T)
        found = found.take(order[np.diff(table[order], axis=0, prepend=-1).any(axis=1)])
    return int(cells(launch, found).nbytes.sum())
