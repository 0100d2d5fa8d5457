"""A launch's groups expanded into one row for each op of each program."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.trace.accesses import Box
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES, Family, Op
from tilelab.trace.pieces import pieces

MOST_EVENTS = 2_000_000  # in one launch


class Moves(NamedTuple):
    """The boxes that events move, in the events' order. A gather has many, and a load has one."""

    event: Array
    start: Array
    stop: Array


@dataclass(frozen=True)
class Events:
    """Columns, in grid order and then in each program's own order, whichever executor ran."""

    ops: list[Op]
    op: Array  # position in `ops`
    program: Array  # position in the grid
    start: Array  # (events, highest rank); only the axes of the op's array mean anything
    stop: Array  # with `start`, the smallest box in the array that holds all that it moves
    moves: Moves
    elements: Array  # that it moves
    bytes_read: Array
    bytes_written: Array
    flops: Array
    on_chip: Array  # bytes that the program holds during the op

    def __len__(self) -> int:
        return len(self.op)

    def region(self, event: int) -> tuple[slice, ...]:
        """The box around the elements that an event moved."""
        access = self.ops[self.op[event]].access
        assert access is not None
        rank = len(access.start if isinstance(access, Box) else access.indices)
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
    if launch.assumptions and any(x.access and x.access.assumed for x in _ops(launch)):
        raise TileError(
            f"there is no picture of {launch.kernel}, since {launch.assumptions[0]}. "
            "Pass numpy arrays that hold the real data."
        )
    return total


def _ops(launch: Launch) -> list[Op]:
    return [op for group in launch.groups for op in group.ops]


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
    listed: list[Moves] = []
    for group in launch.groups:
        rows = first_event[launch.numbers(group), None] + np.arange(len(group.ops))
        op[rows] = len(ops) + np.arange(len(group.ops))
        on_chip[rows] = group.dataflow.on_chip()
        ops += group.ops
        for here, one in zip(rows.T, group.ops, strict=True):
            extents = launch.arrays[one.array].shape if one.access else ()
            if one.is_irregular:
                lane, *box = pieces(one, group.lanes, extents)
                listed.append(_in_rank(Moves(here[lane], *box), rank))
                start[here], stop[here] = _around(listed[-1], lane, len(here))
                continue
            for axis, low in enumerate(map(group.column, one.start)):
                start[here, axis] = np.maximum(low, 0)
                stop[here, axis] = np.minimum(low + one.shape[axis], extents[axis])

    whole = np.flatnonzero(np.array([x.array >= 0 and not x.is_irregular for x in ops], bool)[op])
    moves = Moves(whole, start[whole], stop[whole])
    if listed:
        columns = [np.concatenate(column) for column in zip(moves, *listed, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        moves = Moves(*(column[order] for column in columns))
    elements = np.zeros(total, np.int64)
    np.add.at(elements, moves.event, (moves.stop - moves.start).prod(axis=1))

    def moved(families: Collection[Family]) -> Array:
        itemsize = [x.dtype.itemsize if x.family in families else 0 for x in ops]
        nbytes: Array = elements * np.array(itemsize, np.int64)[op]
        return nbytes

    program = np.repeat(np.arange(launch.programs), lengths)
    flops = np.array([one.flops for one in ops], np.int64)[op]
    return Events(
        ops, op, program, start, stop, moves, elements, moved(READS), moved(WRITES), flops, on_chip
    )


def _in_rank(moves: Moves, rank: int) -> Moves:
    """With 0:1 along the axes that its array lacks."""
    more = np.zeros((len(moves.event), rank - moves.start.shape[1]), np.int64)
    return Moves(moves.event, np.hstack([moves.start, more]), np.hstack([moves.stop, more + 1]))


def _around(moves: Moves, lane: Array, programs: int) -> tuple[Array, Array]:
    """For each program, the box around its pieces. It is empty if there are none."""
    start, stop = np.zeros((2, programs, moves.start.shape[1]), np.int64)
    who, firsts = np.unique(lane, return_index=True)
    if len(who):
        start[who] = np.minimum.reduceat(moves.start, firsts)
        stop[who] = np.maximum.reduceat(moves.stop, firsts)
    return start, stop
