"""Atomic updates under `fast`. A sum of floats depends on its order, so they keep `step`'s.

Blocks run op by op, and `step` runs program by program. So a float update waits until all the
programs before its own have run. Integers, and arrays that no two programs share, need not wait.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array
from tilelab.executors.call import Call
from tilelab.limits import need_memory
from tilelab.trace.accesses import Access, Box, as_points, elements
from tilelab.trace.hazards import share_elements, sites_on
from tilelab.trace.launch import Launch
from tilelab.trace.ops import Family, Op

LARGE_TILE = 256  # elements; from here on, one numpy call for each tile is the quickest way


class Update(NamedTuple):
    """One atomic op of a block of programs."""

    numbers: Array  # each program's position in the grid, in the shape of the lanes
    access: Access
    tiles: Array


class OrderLost(Exception):
    """The launch's sums cannot be put in `step`'s order."""


def homes(launch: Launch) -> dict[int, int]:
    """For each array whose updates have to wait: its first alias."""
    moved, home = launch.moved([Family.ATOMIC]), dict[int, int]()
    for arrays in launch.aliases:
        first = launch.arrays[arrays[0]]
        if not any(moved[x] and dtypes.is_float(launch.arrays[x].dtype) for x in arrays):
            continue
        functions = {site.kind.function for site in sites_on(launch, arrays)}
        is_one_array = all(launch.arrays[x][1:] == first[1:] for x in arrays)
        if functions == {np.add} and is_one_array:
            home |= dict.fromkeys(arrays, arrays[0])
        elif np.add in functions and share_elements(launch, arrays, Family.ATOMIC):
            raise OrderLost(f"several programs add to {first.name}, which has other uses too")
    return home


class Atomics:
    def __init__(self, call: Call, home: dict[int, int]) -> None:
        self.call, self.home = call, home
        self.waiting: dict[int, list[Update]] = defaultdict(list)
        self.nbytes, self.last = 0, -1  # of the waiting updates; the last of their programs

    def add(self, op: Op, update: Update) -> None:
        if op.array not in self.home:
            apply(op.kind.function, self.call.writable(self.call.handles[op.array]), [update])
            return
        self.waiting[self.home[op.array]].append(update)
        self.last = max(self.last, int(update.numbers.max()))
        self.nbytes += update.tiles.nbytes
        need_memory(self.nbytes, "keeping atomic additions in order")

    def make(self, before: int) -> None:
        """Make the waiting updates, if they all belong to programs `before` this one."""
        if self.last < before:
            while self.waiting:
                index, updates = self.waiting.popitem()
                apply(np.add, self.call.writable(self.call.handles[index]), updates)
            self.nbytes, self.last = 0, -1


def apply(combine: np.ufunc, array: Array, updates: list[Update]) -> None:
    """Program by program, and for each program in the order of the list."""
    sizes = [x.tiles.size // x.numbers.size for x in updates]
    are_tiles = all(isinstance(x.access, Box) and x.access.mask is None for x in updates)
    if are_tiles and (min(sizes) >= LARGE_TILE or not array.ndim):
        _tile_by_tile(combine, array, updates)
        return
    if not array.ndim:
        array, updates = array[None], [_on_one_axis(x) for x in updates]
    whole = array.reshape(-1) if array.flags.c_contiguous else array
    in_order = len(updates) == 1 and (np.diff(updates[0].numbers.reshape(-1)) > 0).all()
    columns = [_elementwise(x, array.shape, whole.ndim == 1, not in_order) for x in updates]
    values, *indices = (
        x[0] if len(x) == 1 else np.concatenate(x) for x in zip(*columns, strict=True)
    )
    if not in_order:
        order = np.argsort(indices.pop(), kind="stable")
        values, indices = values[order], [x[order] for x in indices]
    combine.at(whole, tuple(indices) if whole.ndim > 1 else indices[0], values)


def _on_one_axis(update: Update) -> Update:
    mask = None if update.access.mask is None else update.access.mask[..., None]
    return Update(update.numbers, Box((0,), mask), update.tiles[..., None])


def _elementwise(update: Update, extents: tuple[int, ...], flat: bool, whose: bool) -> list[Array]:
    """Columns: the values, their indices, and if it is asked for, `whose` they are."""
    numbers, access, tiles = update
    shape = tiles.shape[numbers.ndim :]
    indices, mask = as_points(access, shape, extents)
    if flat and len(indices) > 1:
        indices = [sum(x * math.prod(extents[axis + 1 :]) for axis, x in enumerate(indices))]
    columns = [tiles, *indices] + [numbers.reshape(numbers.shape + (1,) * len(shape))] * whose
    spread = [np.broadcast_to(x, tiles.shape) for x in columns]
    if mask is None:
        return [x.reshape(-1) for x in spread]
    return [x[np.broadcast_to(mask, tiles.shape)] for x in spread]


def _tile_by_tile(combine: np.ufunc, array: Array, updates: list[Update]) -> None:
    turns = []
    for numbers, access, tiles in updates:
        starts = (np.broadcast_to(x, numbers.shape).ravel().tolist() for x in access[0])
        lanes = np.ndindex(numbers.shape)
        for number, lane, *start in zip(numbers.ravel().tolist(), lanes, *starts, strict=True):
            turns.append((number, Box(tuple(start)), tiles[(*lane, ...)]))
    for _, box, tile in sorted(turns, key=lambda turn: turn[0]):
        in_array, in_tile = elements(box, tile.shape, array.shape)
        combine(array[in_array], tile[in_tile], out=array[in_array])
