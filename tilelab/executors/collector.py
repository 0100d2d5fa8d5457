"""Packing programs that ran one at a time into the groups that a vectorized run would record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from tilelab.dtypes import Array
from tilelab.language.program import Program
from tilelab.limits import need_memory
from tilelab.trace.accesses import Box, Points, Unknown
from tilelab.trace.launch import Group
from tilelab.trace.ops import Ints, Op

SAMPLE = 3  # programs seen before the size of the whole trace is foretold from the smallest


@dataclass
class _Alike:
    """Programs that ran the same ops, and what may differ between them."""

    ops: list[Op]  # of the first
    useful: list[int]
    rows: list[Array] = field(default_factory=list)  # per program: its ids, and each box's start
    extras: list[list[Any]] = field(default_factory=list)  # its constants, masks and indices


class Collector:
    def __init__(self, programs: int) -> None:
        self.programs = programs
        self.alike: dict[tuple[Op, ...], _Alike] = {}
        self.latest: _Alike | None = None  # comparing beats hashing
        self.sample: list[int] = []
        self.rank = 0  # of the grid

    def add(self, program: Program) -> None:
        ops, self.rank = program.ops, len(program.ids)
        if not (self.latest and ops == self.latest.ops):
            self.latest = self.alike.setdefault(tuple(ops), _Alike(ops, [0] * len(ops)))
        alike, row = self.latest, list(program.ids)
        extras: list[Any] = []
        for op in ops:
            extras += op.constants
            if access := op.access:
                extras.append(access.mask)
                row += op.start
                extras += () if isinstance(access, Box) else access.indices
        alike.rows.append(np.array(row, np.int64))
        alike.extras.append(extras)
        alike.useful = [x + int(prod(y)) for x, y in zip(alike.useful, program.useful, strict=True)]
        if len(self.sample) < SAMPLE:
            self.sample.append(8 * (len(row) + len(extras)))
            if len(self.sample) == SAMPLE:
                nbytes = 2 * min(self.sample) * self.programs
                need_memory(nbytes, f"the trace of {self.programs:,} programs")

    def groups(self) -> list[Group]:
        groups = []
        for alike in self.alike.values():
            table = np.stack(alike.rows, axis=1)
            shared = (table == table[:, :1]).all(axis=1).tolist()
            columns: Iterator[Ints] = (
                int(column[0]) if same else column
                for column, same in zip(table, shared, strict=True)
            )
            ids = tuple(islice(columns, self.rank))
            extras = map(_stacked, zip(*alike.extras, strict=True))
            for op in alike.ops:
                _gather_into(op, columns, extras)
            groups.append(Group((len(alike.rows),), ids, alike.ops, alike.useful))
        return groups


def _gather_into(op: Op, columns: Iterator[Ints], extras: Iterator[Any]) -> None:
    """Give the first program's op the values of all the programs."""
    op.constants = tuple(islice(extras, len(op.constants)))
    if access := op.access:
        mask, axes = next(extras), len(access[0])
        if isinstance(access, Box):
            op.access = Box(tuple(islice(columns, axes)), mask, access.assumed)
        else:
            op.access = Points(tuple(islice(extras, axes)), mask, access.assumed)


def _stacked(values: Sequence[Any]) -> Any:
    """One value if the programs share it, and otherwise an array with an axis for them."""
    first = values[0]
    if isinstance(first, Unknown):
        return first._replace(shape=(len(values), *first.shape))
    if all(value is first for value in values):
        return first
    if len({getattr(value, "shape", None) for value in values}) > 1:  # None is an open mask
        values = np.broadcast_arrays(*(True if value is None else value for value in values))
    stack = np.array(values)
    return stack[0, ...] if stack.tobytes() == stack[:1].tobytes() * len(stack) else stack
