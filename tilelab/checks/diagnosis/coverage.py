"""Which elements a run touched, and how often. Checks are small enough for a count per element."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tilelab import units
from tilelab.checks.attempt import Attempt, launch_line
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.verdict import Finding
from tilelab.dtypes import Array
from tilelab.trace.hazards import subscript
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import WRITES, ArrayInfo, Family, Line, Shape
from tilelab.trace.pieces import pieces


@dataclass
class Tally:
    """How often each element of one array was touched, and by what the first time."""

    name: str
    times: Array
    itemsize: int
    line: Line
    tile: Shape
    by_line: Counter[Line] = field(default_factory=Counter)  # elements, in all

    @property
    def nbytes(self) -> int:
        return int(self.times.sum()) * self.itemsize

    @property
    def excess_bytes(self) -> int:
        return int(np.maximum(self.times - 1, 0).sum()) * self.itemsize


def touches(
    run: Attempt,
    families: Collection[Family],
    only: Callable[[Launch, Group], Collection[int]] = lambda _, group: range(len(group.ops)),
) -> list[Tally]:
    """Tally the ops of these families, by the check's name for each array, or the kernel's."""
    tallies: dict[object, Tally] = {}
    homes = {home.name: home for home in run.outcome.homes}
    for launch in run.trace.launches:
        owners = [run.name_of(array) for array in launch.arrays]
        for group in launch.groups:
            for at in sorted(only(launch, group)):
                if (op := group.ops[at]).family not in families:
                    continue
                array, name = launch.arrays[op.array], owners[op.array]
                if (key := name or array.layout) not in tallies:
                    times = np.zeros(run.arrays[name].shape if name else array.shape, np.int64)
                    tallies[key] = Tally(
                        name or f"the scratch array {array.name}",
                        times,
                        op.dtype.itemsize,
                        op.line,
                        op.shape,
                    )
                times = tallies[key].times
                tallies[key].by_line[op.line] += group.useful[at]
                view = _same_view(times, homes[name], array) if name else times
                _, starts, stops = pieces(op, group.lanes, array.shape)
                for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
                    box: Any = (*map(slice, start, stop), ...)
                    view[box] += 1
    return list(tallies.values())


def _same_view(times: Array, whole: ArrayInfo, part: ArrayInfo) -> Array:
    """The view of `times` that corresponds to `part`, a view of `whole`."""
    first = (part.address - whole.address) // whole.dtype.itemsize
    strides = [stride // whole.dtype.itemsize * times.itemsize for stride in part.strides]
    return as_strided(times.reshape(-1)[first:], part.shape, strides)


def bounding_box(name: str, mask: Array) -> str:
    """The smallest region that holds every marked element, as numpy spells it."""
    where = np.argwhere(mask)
    box = tuple(map(slice, where.min(axis=0).tolist(), (where.max(axis=0) + 1).tolist()))
    return subscript(name, box, mask.shape)


def described(name: str, mask: Array) -> tuple[str, int | None]:
    """The marked elements in words. If they include whole rows or columns: those, and the axis."""
    for axis in range(mask.ndim):
        whole = mask.all(axis=tuple(other for other in range(mask.ndim) if other != axis))
        at = np.flatnonzero(whole)
        if len(at) and len(at) == at[-1] - at[0] + 1:
            box = [slice(0, side) for side in mask.shape]
            box[axis] = slice(at[0], at[-1] + 1)
            return subscript(name, tuple(box), mask.shape), axis
    box_is_full = mask.sum() == np.prod(np.ptp(np.argwhere(mask), axis=0) + 1)
    return f"{'' if box_is_full else 'part of '}{bounding_box(name, mask)}", None


def never_written(evidence: Evidence) -> Finding | None:
    run = evidence.run
    stores = {tally.name: tally for tally in touches(run, WRITES)}
    for name, wrong in run.wrong.items():
        if name not in stores:
            empty = next((one for one in run.trace.launches if not one.programs), None)
            why = f": the grid {empty.grid} has no programs" if empty else ""
            if not empty and stores and stores.keys().isdisjoint(run.arrays):
                why = ": the kernel wrote to a new array, and not to the one that was passed in"
            return Finding(
                "never-written",
                f"{name} was never written{why}.",
                launch_line(empty) if empty else None,
            )
        missed = stores[name].times == 0
        if (wrong & missed).any():
            region, axis = described(name, missed)
            short = None if axis is None else _short_grid(run, name, axis)
            if short is None:
                twice = "".join(f" Instead, {hazard}." for hazard in run.trace.hazards[:1])
                text = f"{region} was never written.{twice}"
                return Finding("never-written", text, stores[name].line)
            why, line = short
            return Finding(
                "short-grid", f"{region} was never written: {why}.", line or stores[name].line
            )
    return None


def _short_grid(run: Attempt, name: str, axis: int) -> tuple[str, Line | None] | None:
    """If programs store tile number `program_id(g)` along `axis`, and run out too soon, say so."""
    shape = run.arrays[name].shape
    for launch in run.trace.launches:
        arrays = enumerate(launch.arrays)
        mine = [at for at, array in arrays if run.name_of(array) == name and array.shape == shape]
        # On an axis of one program every id is 0, so try the likeliest grid axis first.
        for g, extent in sorted(enumerate(launch.grid), key=lambda pair: pair[0] != axis):
            side = _side_if_by_id(launch, mine, axis, g)
            if side and extent < (needs := -(-shape[axis] // side)):
                has = _along(launch.grid, g)
                if run.grid_is_given:
                    return f"the check launches {has}, so each has to store more than it does", None
                return f"the grid has {has} and needs {needs}", launch_line(launch)
    return None


def _along(grid: Shape, axis: int) -> str:
    if len(grid) == 2:
        return f"{units.plural(grid[axis], ('row', 'column')[axis])} of programs"
    return units.plural(grid[axis], "program") + (f" along axis {axis}" if len(grid) > 2 else "")


def _side_if_by_id(launch: Launch, arrays: list[int], axis: int, grid_axis: int) -> int | None:
    sides = set()
    for group in launch.groups:
        for op in group.ops:
            if op.family in WRITES and op.array in arrays:
                if not op.start or np.any(op.start[axis] != group.ids[grid_axis] * op.shape[axis]):
                    return None
                sides.add(op.shape[axis])
    return sides.pop() if len(sides) == 1 else None
