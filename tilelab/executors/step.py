"""The `step` executor: one program after another, in plain numpy. It defines the language."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tilelab.dtypes import Array
from tilelab.executors.call import Call, values_in
from tilelab.executors.collector import Collector
from tilelab.executors.idle_masks import drop_idle_masks
from tilelab.executors.progress import Progress
from tilelab.language.handles import Handle
from tilelab.language.program import Program
from tilelab.limits import need_memory
from tilelab.trace.accesses import Points, elements
from tilelab.trace.launch import Launch
from tilelab.trace.ops import Op, Shape


class Step(Program):
    """One program, whose ids are Python ints and whose tiles are numpy arrays."""

    def __init__(self, call: Call, ids: Shape, progress: Progress) -> None:
        super().__init__(call.grid, ids)
        self.call, self.progress = call, progress

    def read(self, array: Handle, op: Op) -> Array:
        """A new tile. Whatever overhangs the array, or is masked, holds the fill."""
        self.progress.tick()  # one program can be long
        in_array, in_tile = elements(op.access, op.shape, array.shape)
        found: Array = values_in(array)[in_array]
        if found.shape == op.shape:
            return found.copy()
        tile = np.full(op.shape, op.constants[0], op.dtype)
        tile[in_tile] = found
        return tile

    def write(self, array: Handle, op: Op, tile: Array) -> None:
        """Store a tile. An atomic op combines it with what is there."""
        in_array, in_tile = elements(op.access, op.shape, array.shape)
        values, combine = self.call.writable(array), op.kind.function
        if tile.shape != op.shape:  # a scatter's tile broadcasts with its indices
            tile = np.broadcast_to(tile, op.shape)
        new = tile[in_tile].astype(array.dtype, copy=False)
        if combine is None:
            values[in_array] = new
        elif isinstance(op.access, Points):
            combine.at(values, in_array, new)  # one at a time, since an index may come twice
        else:
            values[in_array] = combine(values[in_array], new)

    def compute(self, op: Op, arguments: list[Any]) -> Array | None:
        """Any other op is its kind's numpy function."""
        result = op.kind.function(*arguments, **op.settings)
        return None if result is None else np.asarray(result)

    def known(self, at: int, tile: Array) -> Array:
        """The values of a tile that is used as an index, as a mask or as a Python int."""
        return tile


def run(call: Call, shuffle: int | None, make: Callable[..., Step] = Step) -> Launch:
    launch = call.new_launch()
    collector = Collector(launch.programs)
    with Progress(f"stepping {call.name}", launch.programs) as progress:
        for ids in _order(launch, shuffle):
            program = make(call, ids, progress)
            call.run(program)
            collector.add(program)
            progress.tick(done=1)
    launch.groups = collector.groups()
    drop_idle_masks(launch)
    return launch


def _order(launch: Launch, shuffle: int | None) -> Iterator[Shape]:
    """Grid order, with the last axis fastest, unless a seed asks for a random one."""
    need_memory(200 * launch.programs, f"stepping through {launch.programs:,} programs")
    if shuffle is None:
        return np.ndindex(launch.grid)
    return map(launch.program, np.random.default_rng(shuffle).permutation(launch.programs))
