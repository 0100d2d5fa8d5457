"""A launch's groups expanded into one row for each op of each program."""

from dataclasses import dataclass

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES, Op

MOST_EVENTS = 2_000_000  # in one launch


@dataclass(frozen=True)
class Events:
    """Columns, in grid order and then in each program's own order, whichever executor ran."""

    ops: list[Op]
    op: Array  # position in `ops`
    program: Array  # position in the grid
    start: Array  # (events, highest rank); only the axes of the op's array mean anything
    stop: Array  # clipped to the array
    bytes_read: Array
    bytes_written: Array
    flops: Array
    on_chip: Array  # bytes that the program holds during the op

    def __len__(self) -> int:
        return len(self.op)

    def region(self, event: int) -> tuple[slice, ...]:
        """The elements that a load or store moved."""
        rank = len(self.ops[self.op[event]].shape)
        return tuple(
            map(slice, self.start[event, :rank].tolist(), self.stop[event, :rank].tolist())
        )


def count_events(launch: Launch) -> int:
    """How many events `expand` would list. It refuses a launch with too many."""
    total = sum(group.programs * len(group.written_ops) for group in launch.groups)
    if max(total, launch.programs) > MOST_EVENTS:
        raise TileError(
            f"a picture takes up to {MOST_EVENTS:,} events in a launch, and {launch.kernel} has "
            f"{total:,}, in {launch.programs:,} programs. Use a smaller problem, or larger tiles."
        )
    return total


def expand(launch: Launch) -> Events:
    total = count_events(launch)
    rank = max((len(array.shape) for array in launch.arrays), default=0)
    lengths = np.zeros(launch.programs, np.int64)
    for group in launch.groups:
        lengths[launch.numbers(group)] = len(group.ops)
    first_event = np.cumsum(lengths) - lengths

    ops: list[Op] = []
    op, on_chip = np.zeros(total, np.int64), np.zeros(total, np.int64)
    start, stop = np.zeros((total, rank), np.int64), np.ones((total, rank), np.int64)
    for group in launch.groups:
        rows = first_event[launch.numbers(group), None] + np.arange(len(group.ops))
        op[rows] = len(ops) + np.arange(len(group.ops))
        on_chip[rows] = group.dataflow.on_chip()
        ops += group.ops
        for here, one, starts in zip(rows.T, group.ops, group.starts, strict=True):
            for axis, low in enumerate(map(group.column, starts)):
                extent = launch.arrays[one.array].shape[axis]
                start[here, axis], stop[here, axis] = low, np.minimum(low + one.shape[axis], extent)

    def moved(names: frozenset[str]) -> Array:
        itemsize = [launch.arrays[x.array].dtype.itemsize if x.name in names else 0 for x in ops]
        nbytes: Array = (stop - start).prod(axis=1) * np.array(itemsize, np.int64)[op]
        return nbytes

    program = np.repeat(np.arange(launch.programs), lengths)
    flops = np.array([one.flops for one in ops], np.int64)[op]
    return Events(ops, op, program, start, stop, moved(READS), moved(WRITES), flops, on_chip)
