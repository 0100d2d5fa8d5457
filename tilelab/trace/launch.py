"""The record of one launch: groups of programs, each with the one list of ops that they all ran."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tilelab.dtypes import Array
from tilelab.hardware import GM, Machine, Space
from tilelab.trace.dataflow import Dataflow, fuse
from tilelab.trace.layout import Layout
from tilelab.trace.ops import WRITES, ArrayInfo, Family, Ints, Line, Op, Shape


@dataclass(eq=False)
class Group:
    """Programs that ran the same ops, on different tiles.

    The programs fill an array of shape `lanes`. Whatever differs between them is kept
    unbroadcast: in a matmul with lanes (gm, gn), the rows at which A is read have shape (gm, 1).
    """

    lanes: Shape
    ids: tuple[Ints, ...]  # one per grid axis
    written_ops: list[Op]  # as the kernel spelled them; see `ops`
    useful: list[int]  # per op, over all programs: elements moved or FLOPs, without padding

    @property
    def programs(self) -> int:
        return math.prod(self.lanes)

    @cached_property
    def _fused(self) -> tuple[list[Op], list[int]]:
        return fuse(self.written_ops, self.useful)

    @property
    def useful_flops(self) -> int:
        return sum(useful for op, useful in zip(*self._fused, strict=True) if op.flops)

    @property
    def ops(self) -> list[Op]:
        """The ops as they are counted, with `acc + dot(a, b)` as `dot(a, b, acc)`."""
        return self._fused[0]

    @cached_property
    def irregular_ops(self) -> list[Op]:
        return [op for op in self.written_ops if op.array >= 0 and op.is_irregular]

    @cached_property
    def dataflow(self) -> Dataflow:
        return Dataflow(self.ops)

    @cached_property
    def footprint(self) -> int:
        return self.dataflow.peak()

    def transfers(self) -> Iterator[tuple[int, tuple[str, str], int]]:
        """Each op that moves a placed tile, with its link and its bytes over all programs."""
        for at, op in enumerate(self.ops):
            source = self.ops[op.operands[0]].place if op.operands else None
            nbytes = self.useful[at] * op.dtype.itemsize
            if op.family is Family.LOAD and op.place:
                yield at, (GM, op.place.space), nbytes
            elif op.family in WRITES and source:
                yield at, (source.space, GM), nbytes
            elif op.family is Family.COPY and source and op.place:
                nbytes = self.programs * math.prod(op.shape) * op.dtype.itemsize
                yield at, (source.space, op.place.space), nbytes

    def column(self, values: Ints) -> Array:
        """One value per program."""
        return np.broadcast_to(values, self.lanes).reshape(-1)


@dataclass(eq=False)
class Launch:
    """One call of `kernel[grid](...)`."""

    kernel: str
    grid: Shape
    arrays: Sequence[ArrayInfo]
    line: Line | None = None  # where it was launched
    groups: list[Group] = field(default_factory=list)
    fallbacks: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # where count lacked indices or a mask
    effort: int = 0  # ops that Python ran to count it; a group's ops are run once
    counted_only: bool = False  # whether its writes were counted and never made
    machine: Machine | None = None  # in whose spaces it placed tiles, if it placed any
    # A schedule runs as several programs and launches what a chip would run as one. These say how.
    workers: int = 0  # that take the units in turn; 0 for one on each core
    units: Array | None = None  # each program's; with None, each program is a unit
    is_fix_up: bool = False  # whether it finishes the launch before it

    @property
    def programs(self) -> int:
        return math.prod(self.grid)

    @property
    def flops(self) -> int:
        return sum(group.programs * sum(op.flops for op in group.ops) for group in self.groups)

    @property
    def useful_flops(self) -> int:
        return sum(group.useful_flops for group in self.groups)

    @property
    def footprint(self) -> int:
        return max((group.footprint for group in self.groups), default=0)

    def peak(self, space: Space) -> int:
        """The most bytes that any program holds in one space."""
        return max((group.dataflow.peak(space) for group in self.groups), default=0)

    @cached_property
    def layouts(self) -> list[Layout]:
        """One for each group, if the kernel places tiles."""
        return (
            [Layout(group.dataflow, self.machine) for group in self.groups] if self.machine else []
        )

    def moved(self, families: Collection[Family]) -> list[int]:
        """For each array, the bytes that the ops of these families moved."""
        moved = [0] * len(self.arrays)
        for group in self.groups:
            for op, elements in zip(group.written_ops, group.useful, strict=True):
                if op.kind.family in families:
                    moved[op.array] += elements * self.arrays[op.array].dtype.itemsize
        return moved

    def numbers(self, group: Group) -> Array:
        """Each program's position in the grid, counted with the last axis fastest."""
        number: Ints = 0
        for ids, extent in zip(group.ids, self.grid, strict=True):
            number = number * extent + ids
        return group.column(number)

    def workers_of(self, numbers: Array, cores: int) -> Array:
        """Who runs the programs at these positions."""
        units = numbers if self.units is None else self.units[numbers]
        return units % (self.workers or cores)

    def program(self, number: int) -> Shape:
        """The ids of the program at that position."""
        return tuple(map(int, np.unravel_index(number, self.grid)))

    @cached_property
    def aliases(self) -> list[list[int]]:
        """The arrays, gathered into sets that may share memory."""
        sets: list[list[int]] = []
        for index, array in enumerate(self.arrays):
            joined = [s for s in sets if any(array.may_overlap(self.arrays[i]) for i in s)]
            sets = [s for s in sets if s not in joined]
            sets.append(sorted([index, *(i for s in joined for i in s)]))
        return sorted(sets)
