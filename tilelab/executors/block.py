"""Running a counted launch: its recorded ops, for one block of programs at a time."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array
from tilelab.executors import chains, points, windows
from tilelab.executors.atomics import Atomics, Update, homes
from tilelab.executors.call import Call, values_in
from tilelab.executors.chains import Deferred, data_of
from tilelab.executors.interpreter import Interpreter, needed, sources
from tilelab.executors.lanes import blocks, cut_at
from tilelab.executors.progress import Progress
from tilelab.executors.windows import Spacing, Window
from tilelab.trace.accesses import Box, Points, as_points
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES, Family, Op

BLOCK_BYTES = 2**21  # of tiles, counted as if the programs of a block shared none
DOT_BLOCK_BYTES = 2**25  # larger, since there they share most, and BLAS likes large products
JOIN_FLOPS = 2**24  # a smaller launch gains nothing by joining its dots
COPY_FOR_AN_OP = 2**17  # bytes that can be copied in the time that Python takes over one op


class Blocks:
    """How to make the writes of a launch that has no hazards: all, or `only` to some arrays.

    Nothing here depends on the arrays' data, or on where they lie, so it can be run many times.
    """

    def __init__(self, launch: Launch, only: Collection[int] | None = None) -> None:
        self.groups, self.effort, self.programs = (
            tuple(launch.groups),
            launch.effort,
            launch.programs,
        )
        self.bytes_read, written = launch.moved(READS), launch.moved(WRITES)
        self.changing = {i for one in launch.aliases if any(written[j] for j in one) for i in one}
        self.home = homes(launch)
        plans = [Plan(launch, group, only) for group in launch.groups]
        self.parts = [Part(plan, cuts) for plan in plans for cuts in plan.parts(bool(self.home))]
        self.is_one_write = len(self.parts) == 1 and len(plans[0].writes) == 1
        self.firsts = [0] * len(self.parts)
        if self.home:  # take the blocks in the atomics' order, so that few updates have to wait
            self.parts.sort(key=lambda part: part.numbers.min())
            self.firsts = [part.numbers.min() for part in self.parts]

    def run(self, call: Call) -> None:
        shared = Shared(call, self)
        with Progress(f"running {call.name}", self.programs) as progress:
            for part, following in zip(self.parts, [*self.firsts[1:], self.programs], strict=False):
                block = Block(shared, part)
                block.run()
                shared.atomics.make(before=following)
                progress.tick(math.prod(block.lanes))


class Shared:
    """What the blocks of one run share: its atomics, and the operands that they have widened."""

    def __init__(self, call: Call, blocks: Blocks) -> None:
        self.call, self.blocks, self.atomics = call, blocks, Atomics(call, blocks.home)
        self._wide: dict[int, Array] = {}

    def values(self, index: int) -> Array:
        return values_in(self.call.handles[index])

    def operand(self, panel: chains.Panel) -> Array:
        """A panel's array. One of narrow floats that is read again and again is widened once."""
        (index, swapped), array = panel.source, panel.array
        if array.itemsize > 2 or not dtypes.is_float(array.dtype):
            return array
        is_read_once = self.blocks.bytes_read[index] <= array.nbytes
        if is_read_once or self.call.handles[index].repeats_elements:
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
        self.last_uses: dict[int, list[int]] = {at: [] for at in self.live}
        for source, last in {x: at for at in self.live for x in sources(ops[at])}.items():
            self.last_uses[last].append(source)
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
        square = self.has_dots and not in_order
        parts = list(blocks(self.group.lanes, programs, square=square))
        for axis, edge in () if in_order else self._edges().items():
            parts = [piece for part in parts for piece in cut_at(part, axis, edge)]
        return parts

    def _edges(self) -> dict[int, int]:
        """By lane axis, a last lane whose loads alone overhang, if it is worth its own block.

        One tile that overhangs makes a block copy them all, where it could have used a view.
        """
        copied: Counter[tuple[int, int]] = Counter()
        for op in (self.group.written_ops[at] for at in self.live):
            if op.family is not Family.LOAD or op.is_irregular:
                continue
            extents = self.launch.arrays[op.array].shape
            for first, side, extent in zip(op.start, op.shape, extents, strict=True):
                if not isinstance(first, np.ndarray) or first.size < 2:
                    continue
                if (
                    first.size in first.shape
                    and first.flat[-2] + side <= extent < first.flat[-1] + side
                ):
                    tiles = math.prod(windows.lanes_of(op.start, len(self.group.lanes)))
                    copied[first.shape.index(first.size), first.size - 1] += tiles * op.nbytes
        return dict(edge for edge in copied if copied[edge] > COPY_FOR_AN_OP * len(self.live))


@dataclass(eq=False)
class Part:
    """The programs of one block, and where their tiles lie, once a run has worked that out."""

    plan: Plan
    cuts: tuple[slice, ...]
    windows: dict[int, Window] = field(default_factory=dict)  # both by the id of the op
    spacings: dict[int, Spacing | None] = field(default_factory=dict)

    @property
    def numbers(self) -> Array:
        return self.plan.numbers[self.cuts]


@dataclass(eq=False)
class Unwritten(Deferred):
    """An elementwise result that only a store wants, so that it can be made in the array."""

    function: np.ufunc
    operands: list[Array]

    def compute(self) -> Array:
        return np.asarray(self.function(*self.operands))


class Block(Interpreter):
    """Programs that run together."""

    def __init__(self, shared: Shared, part: Part) -> None:
        super().__init__(part.plan.group.written_ops, part.cuts, shared.values)
        self.shared, self.plan, self.call, self.known = shared, part.plan, shared.call, part

    def run(self) -> None:
        for at, finished in self.plan.last_uses.items():
            op = self.ops[at]
            if op.array < 0:
                self.held[at] = self.put_off(at) or self.evaluate(at)
            elif op.kind.family in WRITES:
                self.write(op)
            else:
                self.held[at] = self.read(op)
            for source in finished:
                del self.held[source]

    def window(self, op: Op) -> Window:
        if id(op) not in self.known.windows:
            self.known.windows[id(op)] = super().window(op)
        return self.known.windows[id(op)]

    def view(self, op: Op) -> Array | None:
        """The tiles that an op loads or stores, if they can be had without a copy."""
        array, spacings = self.arrays(op.array), self.known.spacings
        if id(op) not in spacings:
            window = self.window(op)
            stored = op.family is Family.STORE
            lanes = self.lanes if stored else windows.lanes_of(window.start, len(self.lanes))
            spacings[id(op)] = windows.spacing(array.strides, window, lanes)
        found = spacings[id(op)]
        return None if found is None else found.view(array)

    def put_off(self, at: int) -> Deferred | None:
        """A stand-in for an op's result, if there is anything to gain by waiting."""
        op = self.ops[at]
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
        if op.array in self.shared.blocks.changing:
            return data_of(super().read(op)).copy(order="K")
        if op.is_irregular:
            return super().read(op)
        is_matrix = self.plan.joins and len(op.shape) > 1 and math.prod(op.shape[:-2]) == 1
        if is_matrix and not any(op.constants[0].tobytes()):  # type: ignore[union-attr]
            window, array = self.window(op), self.arrays(op.array)
            if all(type(skip) is int and not skip for skip in window.skip):
                source, lanes = (op.array, False), len(self.lanes)
                return chains.Panel(source, array, window, lanes, op.shape, op.dtype)
        view = self.view(op)
        return super().read(op) if view is None else view

    def write(self, op: Op) -> None:
        handle, mask, held = self.call.handles[op.array], self.mask(op), self.held[op.operands[0]]
        is_box = isinstance(op.access, Box)
        if is_box and op.family is Family.STORE and (place := self.view(op)) is not None:
            return self._write_in_place(op, place, held, mask)
        data = self.tile(op.operands[0], len(op.shape)).astype(op.dtype, copy=False)
        tiles = np.broadcast_to(data, self.lanes + op.shape)
        where = (
            Box(self.window(op).start, mask) if is_box else Points(tuple(self.indices(op)), mask)
        )
        if op.family is Family.ATOMIC:
            self.shared.atomics.add(op, Update(self.known.numbers, where, tiles))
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
        if self.shared.blocks.is_one_write:
            self.call.last_write = write
        else:
            self.call.writable(self.call.handles[op.array])
            write()
