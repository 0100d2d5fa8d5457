"""Calling a nest: each of its top-level loops becomes one launch of an ordinary kernel."""

import hashlib
import linecache
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.errors import TileError, describe
from tilelab.executors.kernel import Kernel
from tilelab.kernels.launching import fast_by_default, output
from tilelab.language.arrays import Placeholder
from tilelab.language.grid import program_id
from tilelab.loops.dependence import pinned, shared_writes
from tilelab.loops.executing import Execution
from tilelab.loops.flat import Flat, Loop, flatten, leaves
from tilelab.loops.holding import Holder, NotOneTile
from tilelab.loops.ir import Buffer, Path, loads, spliced
from tilelab.loops.printing import Printer
from tilelab.loops.tiling import as_tile
from tilelab.loops.tree import Tree
from tilelab.loops.untangling import distributed, unfused
from tilelab.trace.ops import Line

GRID_AXES = 4
MOST_STEPS = 512  # tile operations in a program; past that, it pays to make more launches


def arguments(tree: Tree, given: Sequence[Any]) -> dict[str, Any]:
    """The arrays by name, once each is seen to be what its buffer says."""
    if len(given) != len(tree.params):
        wanted = ", ".join(x.name for x in tree.params)
        raise TileError(
            f"{tree.name} takes the arrays {wanted}, results included; got {len(given)}"
        )
    arrays = {buffer.name: array for buffer, array in zip(tree.params, given, strict=True)}
    for buffer, array in zip(tree.params, given, strict=True):
        is_array = isinstance(array, np.ndarray | Placeholder)
        if not is_array or (array.shape, array.dtype.name) != (buffer.shape, buffer.dtype):
            got = describe(array) + (f" and dtype {array.dtype}" if is_array else "")
            raise TileError(
                f"{buffer.name} must be an array of shape {buffer.shape} and dtype "
                f"{buffer.dtype}, got {got}"
            )
    real = {name: x for name, x in arrays.items() if isinstance(x, np.ndarray)}
    for name in {one.buffer for one in tree.accesses if one.writes} & real.keys():
        if not real[name].flags.writeable:
            raise TileError(f"{tree.name} writes {name}, which is read-only")
        for other in real.keys() - {name}:
            if np.shares_memory(real[name], real[other]):
                raise TileError(f"{name} is written, and shares memory with {other}; pass a copy")
    return arrays


def _lines(tree: Tree) -> dict[Path, Line]:
    """Ops are put down to lines of the printed nest, so that the player can show those."""
    printed = Printer(tree.buffers).function(tree.name, tree.params, tree.body)
    text = [f"{line}\n" for _, line in printed]
    file = f"<nest {hashlib.sha256(''.join(text).encode()).hexdigest()[:12]}>"
    linecache.cache[file] = sum(map(len, text)), None, text, file
    return {path: Line(file, number, tree.name) for number, (path, _) in enumerate(printed, 1)}


def _allocations(stmt: Flat) -> list[Buffer]:
    inside = stmt.body if isinstance(stmt, Loop) else ()
    return [
        x
        for child in inside
        for x in ([child] if isinstance(child, Buffer) else _allocations(child))
    ]


def _new(buffer: Buffer, *before: int) -> Any:
    array = output((*before, *buffer.shape), dtypes.resolve(buffer.dtype))
    array.fill(0)
    return array


class _Launch:
    """One top-level statement. Its grid is the outer loops whose iterations share no write."""

    def __init__(self, tree: Tree, at: int, stmt: Flat, lines: Mapping[Path, Line]) -> None:
        self.stmt, self.lines = stmt, lines
        self.local = {buffer.name: buffer for buffer in _allocations(stmt)}
        self.as_tile = cache(lambda loop: as_tile(loop, self.local))
        self.grid: list[Loop] = []
        fixed = [pinned(found, ()) for found in shared_writes(tree.body, (at,)).values()]
        while isinstance(stmt, Loop) and not self.as_tile(stmt):
            if all(stmt.var in some for some in fixed):
                self.grid.append(stmt)
            if len(stmt.body) != 1:
                break
            stmt = stmt.body[0]
        statements = [x for leaf in leaves(self.stmt) for x in leaf.init + leaf.body]
        self.used = {y.buffer for x in statements for y in (x.target, *loads(x.value))}

    def steps(self, stmt: Flat) -> int:
        if not isinstance(stmt, Loop) or self.as_tile(stmt):
            return 1
        return (1 if stmt in self.grid else stmt.extent) * sum(map(self.steps, stmt.body))

    def program(self, /, **arrays: Any) -> None:
        """Past four loops, the outer ones share the grid's first axis."""
        ids = [program_id(axis) for axis in range(min(len(self.grid), GRID_AXES))]
        for loop in reversed(self.grid[1 : -GRID_AXES + 1]):
            ids[:1] = divmod(ids[0], loop.extent)
        spilled, number = [name for name in self.local if name in arrays], 0
        for loop, at in zip(self.grid, ids, strict=True) if spilled else ():
            number = number * loop.extent + at
        holder = Holder(arrays, dict.fromkeys(spilled, number))
        Execution(holder, dict(zip(self.grid, ids, strict=True)), self.as_tile, self.lines).run(
            self.stmt
        )
        holder.flush()

    def run(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Buffers that loops make start on chip, and each that cannot stay there costs a retry."""

        def function(**handles: Any) -> None:
            self.program(**handles)

        function.__name__, extents = name, [loop.extent for loop in self.grid]
        shared = max(1, len(extents) - GRID_AXES + 1)
        grid = math.prod(extents[:shared]), *extents[shared:]
        mine = {name: array for name, array in arrays.items() if name in self.used}
        while True:
            try:
                return Kernel(function)[grid](**mine)
            except NotOneTile as error:  # a launch that fails leaves nothing behind
                mine[error.buffer] = _new(self.local[error.buffer], math.prod(grid))


def _launches(tree: Tree) -> list[_Launch | Buffer]:
    lines = _lines(tree)
    launches: list[_Launch | Buffer] = []
    for at, stmt in flatten(tree):
        launches.append(
            launch := stmt if isinstance(stmt, Buffer) else _Launch(tree, at, stmt, lines)
        )
        if isinstance(launch, _Launch) and launch.steps(stmt) > MOST_STEPS:
            apart = distributed(tree.body[at], {loop.var for loop in launch.grid})
            if apart:
                return _launches(replace(tree, body=spliced(tree.body, (at,), apart)))
    return launches


def run(tree: Tree, given: Sequence[Any]) -> None:
    arrays = arguments(tree, given)
    with fast_by_default():
        for launch in _launches(replace(tree, body=unfused(tree.body))):
            if isinstance(launch, Buffer):
                arrays[launch.name] = _new(launch)
            else:
                launch.run(tree.name, arrays)
