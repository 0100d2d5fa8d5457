"""Experiments: stepping a student's kernel as if one thing in it were different.

If a wrong kernel becomes right under a patch, the patch names the bug. The source is never read.
"""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tilelab.dtypes import Array, DType
from tilelab.executors.call import Call
from tilelab.executors.progress import Progress
from tilelab.executors.step import Step
from tilelab.language.atomics import ATOMIC_ADD
from tilelab.language.handles import Handle
from tilelab.language.indexed import SCATTER_ADD
from tilelab.language.memory import STORE
from tilelab.trace.accesses import Box
from tilelab.trace.ops import ArrayInfo, Family, Line, Op, Shape


class Access(NamedTuple):
    """One load or store in a kernel's source."""

    call: str  # "load", "view", "store", "assemble", "scalar" or an atomic's name
    array: str
    line: Line

    @property
    def reads(self) -> bool:
        return self.call in ("load", "view")


Operation = tuple[str, Line]  # one elementwise operation in a kernel's source


@dataclass(frozen=True)
class Patch:
    order: str = "shuffled"  # or "forwards" or "backwards"
    zeroed: bool = False  # the outputs start as zeros
    carry_on: bool = False  # a program that fails is dropped, and the others still run
    swapped_grid: bool = False  # the last two axes of the grid are exchanged
    swapped: Access | None = None  # its last two indices are exchanged
    by_id: tuple[Access, int, int] | None = None  # on this axis, its index is this program id
    transposed: Access | None = None  # its square tile is transposed
    divided: frozenset[tuple[Access, int]] = frozenset()  # on these axes, offsets become indices
    multiplied: frozenset[tuple[Access, int]] = frozenset()  # on these, indices become offsets
    windows: frozenset[Line] = frozenset()  # the same, for each tl.extract on these lines
    fills: Mapping[Access, float] = field(default_factory=dict)
    starts: Mapping[Line, float] = field(default_factory=dict)  # for tl.zeros and tl.full there
    added_once: Line | None = None  # there, `acc + dot(a, b, acc)` is just the dot
    atomic: Line | None = None  # the stores on this line add instead
    # Operations on partial sums that are left out, and what happens instead: "never", "at the
    # end" of the launch, "in the next" launch, or on the "last" time round each program's loop.
    lifted: frozenset[Operation] = frozenset()
    instead: str = "never"
    rounds: Mapping[Operation, int] = field(default_factory=dict)


Owed = dict[Operation, Callable[[Array], Any]]


@dataclass
class Observed:
    """What a run's programs were seen to do, even if it ended in an error."""

    accesses: dict[Access, Shape] = field(default_factory=dict)  # with their tiles' shapes
    grid_axes: int = 0
    program: Shape = ()  # the last to start
    extracts: set[Line] = field(default_factory=set)
    added_twice: set[Line] = field(default_factory=set)
    arrays: dict[Access, ArrayInfo] = field(default_factory=dict)
    latest: tuple[Access, tuple[Any, ...], Shape] | None = None  # with its index and tile's shape
    # Operations that take a partial sum and something else, and how often one program ran each.
    on_partials: Counter[Operation] = field(default_factory=Counter)


def _number(value: float, dtype: DType) -> Array:
    """An integer dtype's extremes stand in for the infinities."""
    if np.isinf(value) and dtype.kind in "iu":
        value = np.iinfo(dtype).max if value > 0 else np.iinfo(dtype).min
    return np.array(value).astype(dtype)


class Patched(Step):
    def __init__(
        self,
        call: Call,
        ids: Shape,
        progress: Progress,
        *,
        patch: Patch,
        seen: Observed,
        summed: Collection[int],  # the arrays that hold the terms of a sum
        put_off: dict[Any, Callable[[], None]],  # what to do when the launch has ended
        debts: list[Owed],  # for each launch so far, what it leaves to the next
    ) -> None:
        if patch.order == "backwards":
            ids = tuple(extent - 1 - at for at, extent in zip(ids, call.grid, strict=True))
        super().__init__(call, ids, progress)
        self.patch, self.seen, self.summed, self.put_off = patch, seen, summed, put_off
        seen.grid_axes, seen.program = max(seen.grid_axes, len(ids)), ids
        self.partial: list[bool] = []  # per op: whether it holds terms of the sum
        self.follows = len(debts) > 1  # an earlier launch, whose partial sums it may load
        self.times: Counter[Operation] = Counter()
        self.owed: Owed = dict(debts[-2]) if len(debts) > 1 else {}
        self.left = {"at the end": self.owed, "in the next": debts[-1]}.get(patch.instead, {})

    def aim(self, call: str, line: Line, array: Handle | None, index: Any, shape: Shape) -> Any:
        if array is None:  # a window of a tile
            self.seen.extracts.add(line)
            return tuple(map(operator.mul, index, shape)) if line in self.patch.windows else index
        access = self.access = Access(call, array.name, line)
        if access not in self.seen.accesses:
            self.seen.accesses[access], self.seen.arrays[access] = shape, array.info
        if access == self.patch.swapped:
            index = (*index[:-2], index[-1], index[-2])
        if self.patch.by_id and self.patch.by_id[0] == access:
            _, axis, grid_axis = self.patch.by_id
            index = (*index[:axis], self.ids[grid_axis], *index[axis + 1 :])
        index = list(index)
        for axis, side in enumerate(shape):
            if (access, axis) in self.patch.multiplied:
                index[axis] *= side
            if (access, axis) in self.patch.divided and index[axis] % side == 0:
                index[axis] //= side
        index = tuple(index)
        self.seen.latest = access, index, shape
        return index

    def read(self, array: Handle, op: Op) -> Array:
        if not isinstance(op.access, Box):
            return super().read(array, op)
        if self.access in self.patch.fills:
            op.constants = (_number(self.patch.fills[self.access], array.dtype),)
        tile = super().read(array, op)
        return tile.swapaxes(-1, -2) if self.access == self.patch.transposed else tile

    def write(self, array: Handle, op: Op, tile: Array) -> None:
        if not isinstance(op.access, Box):
            op.kind = SCATTER_ADD if op.line == self.patch.atomic else op.kind
            return super().write(array, op, tile)
        if self.access == self.patch.transposed:
            tile = tile.swapaxes(-1, -2)
        if self.access.line == self.patch.atomic:
            op.kind = ATOMIC_ADD
        super().write(array, op, tile)
        if self.owed:
            again = replace(op, kind=STORE, constants=(np.zeros((), array.dtype),))
            self.put_off[array.index, op.start] = lambda: self._settle(array, again)

    def _settle(self, array: Handle, op: Op) -> None:
        tile = Step.read(self, array, op)
        for function in self.owed.values():
            tile = function(tile).reshape(op.shape)  # it may have been one slice of a stack
        Step.write(self, array, op, tile)

    def compute(self, op: Op, arguments: list[Any]) -> Array | None:
        if op.family is not Family.ELEMENTWISE:
            return super().compute(op, arguments)
        tiles = [x if isinstance(x, int) else -1 for x in op.arguments]
        return np.asarray(self._elementwise(op.kind.function, arguments, tiles))

    def _elementwise(
        self, function: Callable[..., Any], data: list[Array], tiles: list[int]
    ) -> Any:
        """`tiles` has each operand's op, or -1 for a number."""
        for op in self.ops[len(self.partial) :]:
            loads_terms = op.family is Family.LOAD and (op.array in self.summed or self.follows)
            self.partial.append(loads_terms or any(self.partial[x] for x in op.operands))
        for at, tile in enumerate(tiles if self.patch.starts else ()):
            made = self.ops[tile]
            if tile >= 0 and made.name in ("zeros", "full") and made.line in self.patch.starts:
                data[at] = np.full(
                    data[at].shape, _number(self.patch.starts[made.line], made.dtype)
                )
        if self.ops[-1].name == "add" and min(tiles) >= 0:
            later = self.ops[max(tiles)]
            if later.family is Family.PRODUCT and later.operands[2:] == (min(tiles),):
                self.seen.added_twice.add(self.ops[-1].line)
                if self.ops[-1].line == self.patch.added_once:
                    return data[tiles.index(max(tiles))]
        sums = [at for at, tile in enumerate(tiles) if tile >= 0 and self.partial[tile]]
        starts_a_sum = any(tile >= 0 and self.ops[tile].name == "zeros" for tile in tiles)
        op = self.ops[-1]
        if len(sums) != 1 or (starts_a_sum and op.name == "add"):
            return function(*data)
        operation, at = (op.name, op.line), sums[0]
        self.times[operation] += 1
        self.seen.on_partials[operation] = max(
            self.seen.on_partials[operation], self.times[operation]
        )
        last = self.times[operation] == self.patch.rounds.get(operation)
        if operation not in self.patch.lifted or (self.patch.instead == "last" and last):
            return function(*data)
        self.left[operation] = lambda total: function(*data[:at], total, *data[at + 1 :])
        return np.broadcast_to(data[at], op.shape).astype(op.dtype)
