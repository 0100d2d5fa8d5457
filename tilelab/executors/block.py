"""Running a counted launch: its recorded ops, for one block of programs at a time."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array
from tilelab.executors import chains, points, windows
from tilelab.executors.atomics import Atomics, Update
from tilelab.executors.call import Call, values_in
from tilelab.executors.chains import Deferred, data_of
from tilelab.executors.interpreter import Interpreter, needed, sources
from tilelab.executors.lanes import blocks
from tilelab.executors.progress import Progress
from tilelab.trace.accesses import Box, Points, as_points
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES, Family, Op

BLOCK_BYTES = 2**21  # of tiles, counted as if the programs of a block shared none
DOT_BLOCK_BYTES = 2**25  # larger, since there they share most, and BLAS likes large products
JOIN_FLOPS = 2**24  # a smaller launch gains nothing by joining its dots


def run(call: Call, launch: Launch, only: Collection[int] | None = None) -> None:
    """Make the writes of a launch that has no hazards: all of them, or `only` to some arrays."""
    shared = Shared(call, launch)
    plans = [Plan(launch, group, only) for group in launch.groups]
    work = [(plan, part) for plan in plans for part in plan.parts(shared.atomics.in_order)]
    shared.is_one_write = len(work) == 1 and len(plans[0].writes) == 1
    firsts = [0] * len(work)
    if shared.atomics.in_order:  # take the blocks in that order, so that few updates have to wait
        work.sort(key=lambda pair: pair[0].numbers[pair[1]].min())
        firsts = [plan.numbers[part].min() for plan, part in work]
    with Progress(f"running {call.name}", launch.programs) as progress:
        for (plan, part), following in zip(work, [*firsts[1:], launch.programs], strict=False):
            block = Block(shared, plan, part)
            block.run()
            shared.atomics.make(before=following)
            progress.tick(math.prod(block.lanes))


class Shared:
    """What a launch's blocks know from its count, and the operands that they have widened."""

    def __init__(self, call: Call, launch: Launch) -> None:
        self.call, self.bytes_read, written = call, launch.moved(READS), launch.moved(WRITES)
        self.changing = {i for one in launch.aliases if any(written[j] for j in one) for i in one}
        self.atomics = Atomics(call, launch)
        self.is_one_write = False
        self._wide: dict[int, Array] = {}

    def values(self, index: int) -> Array:
        return values_in(self.call.handles[index])

    def operand(self, panel: chains.Panel) -> Array:
        """A panel's array. One of narrow floats that is read again and again is widened once."""
        (index, swapped), array = panel.source, panel.array
        if array.itemsize > 2 or not dtypes.is_float(array.dtype):
            return array
        if self.bytes_read[index] <= array.nbytes or self.call.handles[index].repeats_elements:
            return array
        if index not in self._wide:
            self._wide[index] = self.values(index).astype(dtypes.FLOAT32)
        return self._wide[index].swapaxes(-1, -2) if swapped else self._wide[index]


class Plan:
    """What each block of a group has to do. An op that no write depends on is left out."""

    def __init__(self, launch: Launch, group: Group, only: Collection[int] | None) -> None:
        self.launch, self.group, ops = launch, group, group.written_ops
        self.writes = [
            at
            for at, op in enumerate(ops)
            if op.family in WRITES and (only is None or op.array in only) and group.useful[at]
        ]
        self.live = needed(ops, self.writes)
        self.uses = Counter(source for at in self.live for source in sources(ops[at]))
        self.has_dots = any(ops[at].family is Family.PRODUCT for at in self.live)
        self.joins = self.has_dots and launch.flops >= JOIN_FLOPS
        stores = (ops[at] for at in self.writes if ops[at].family is Family.STORE)
        # The ops whose result has one use: to be stored as it is.
        self.only_stored = {
            at
            for store in stores
            if self.uses[at := store.operands[0]] == 1 and ops[at].dtype == store.dtype
        }

    @cached_property
    def numbers(self) -> Array:
        return self.launch.numbers(self.group).reshape(self.group.lanes)

    def parts(self, in_order: bool) -> list[tuple[slice, ...]]:
        """Blocks that fit the processor's cache, unless they have no use for it."""
        ops = self.group.written_ops
        passes_through = all(ops[at].array >= 0 or at in self.only_stored for at in self.live)
        room = DOT_BLOCK_BYTES if self.has_dots or passes_through else BLOCK_BYTES
        programs = room // max(self.group.footprint, 64)
        return list(blocks(self.group.lanes, programs, square=self.has_dots and not in_order))


@dataclass(eq=False)
class Unwritten(Deferred):
    """An elementwise result that only a store wants, so that it can be made in the array."""

    function: np.ufunc
    operands: list[Array]

    def compute(self) -> Array:
        return np.asarray(self.function(*self.operands))


class Block(Interpreter):
    """Programs that run together."""

    def __init__(self, shared: Shared, plan: Plan, part: tuple[slice, ...]) -> None:
        super().__init__(plan.group.written_ops, part, shared.values)
        self.shared, self.plan, self.call = shared, plan, shared.call

    def run(self) -> None:
        uses = self.plan.uses.copy()
        for at in self.plan.live:
            op = self.ops[at]
            if op.family in WRITES:
                self.write(op)
            else:
                self.held[at] = self.put_off(at) or self.evaluate(at)
            for source in sources(op):
                uses[source] -= 1
                if not uses[source]:
                    del self.held[source]

    def put_off(self, at: int) -> Deferred | None:
        """A stand-in for an op's result, if there is anything to gain by waiting."""
        op = self.ops[at]
        if op.array >= 0:
            return None
        if self.plan.joins and not op.constants:
            forms = {(self.ops[x].shape, self.ops[x].dtype) for x in (at, *op.operands)}
            if op.name != "add" or len(forms) == 1:
                held = [self.held[x] for x in op.operands]
                later = chains.put_off(op, held, len(self.lanes), self.shared.operand)
                if isinstance(later, chains.Chain) and self.plan.uses[at] > 1:
                    data_of(later)  # or each use would do the whole chain again
                if later:
                    return later
        if at in self.plan.only_stored and isinstance(op.kind.function, np.ufunc):
            return Unwritten(op.kind.function, self.arguments(op))
        return None

    def read(self, op: Op) -> Array | Deferred:
        if op.array in self.shared.changing:
            return data_of(super().read(op)).copy(order="K")
        is_matrix = len(op.shape) > 1 and math.prod(op.shape[:-2]) == 1 and not op.is_irregular
        if self.plan.joins and is_matrix and not any(op.constants[0].tobytes()):  # type: ignore[union-attr]
            window, array = self.window(op), self.arrays(op.array)
            if all(type(skip) is int and not skip for skip in window.skip):
                source, lanes = (op.array, False), len(self.lanes)
                return chains.Panel(source, array, window, lanes, op.shape, op.dtype)
        return super().read(op)

    def write(self, op: Op) -> None:
        handle, mask, held = self.call.handles[op.array], self.mask(op), self.held[op.operands[0]]
        is_box = isinstance(op.access, Box)
        if is_box and op.family is Family.STORE:
            place = windows.even_view(values_in(handle), self.window(op), self.lanes)
            if place is not None:
                return self._write_in_place(op, place, held, mask)
        data = self.tile(op.operands[0], len(op.shape)).astype(op.dtype, copy=False)
        tiles = np.broadcast_to(data, self.lanes + op.shape)
        where = (
            Box(self.window(op).start, mask) if is_box else Points(tuple(self.indices(op)), mask)
        )
        if op.family is Family.ATOMIC:
            self.shared.atomics.add(op, Update(self.plan.numbers[self.part], where, tiles))
        elif is_box and mask is None:
            windows.scatter(self.call.writable(handle), self.window(op), tiles)
        else:
            indices, mask = as_points(where, op.shape, handle.shape)
            points.scatter(self.call.writable(handle), indices, mask, tiles)

    def _write_in_place(self, op: Op, place: Array, held: Any, mask: Array | None) -> None:
        # In numpy 2.4, `negative` and `isfinite` give wrong values if their `out` has gaps.
        in_rows = place.strides[-1] == place.itemsize and place.shape[-1] > 1
        if isinstance(held, Unwritten) and mask is None and in_rows:
            write = partial(held.function, *held.operands, out=place)
        else:
            write = partial(
                np.copyto, place, data_of(held), "unsafe", True if mask is None else mask
            )
        if self.shared.is_one_write:
            self.call.last_write = write
        else:
            self.call.writable(self.call.handles[op.array])
            write()
