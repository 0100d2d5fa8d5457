"""The `fast` executor: call the kernel once for a whole block of programs.

It first counts the launch. That finds the groups of programs that agree, any error, and any
program that depends on another's writes, all before an array is touched. Then it runs each
group, in blocks small enough for the processor's cache. The count is the launch's trace.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.executors import step, windows
from tilelab.executors.call import Call, values_in
from tilelab.executors.count import Abandoned, Count, MustStep, survey
from tilelab.executors.lanes import Lanes
from tilelab.executors.progress import Progress
from tilelab.language.arrays import Handle
from tilelab.language.program import Program, Window, user_line
from tilelab.trace.hazards import find_hazards
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import WRITES, Ints

BLOCK_BYTES = 2**21  # of tiles, counted as if the programs of a block shared none
DOT_BLOCK_BYTES = 2**24  # larger, since there they share most, and BLAS likes large products


class Rehearsal(Count):
    """The count that comes before a real run."""

    really_runs = True

    def lacks(self, data: str) -> NoReturn:
        self._give_up(f"tl.scalar reads {data}")

    def printing(self, what: str) -> None:
        self._give_up(f"the kernel prints {what}")

    def _give_up(self, why: str) -> NoReturn:
        self.must_step = self.must_step or f"{why} ({user_line()})"
        raise Abandoned


class Block(Program):
    """Programs that run together. A tile's data has one entry per program, or per row of them."""

    def __init__(self, call: Call, lanes: Lanes, changing: set[int]) -> None:
        super().__init__(call.grid, lanes.ids, lanes.shape)
        self.call, self.changing = call, changing

    def total(self, factors: Sequence[Ints]) -> int:
        return 0  # the rehearsal has counted everything

    def read(self, array: Handle, window: Window, fill: Array) -> Array:
        tiles = windows.gather(values_in(array), window, fill, len(self.lanes))
        # A view of an array that nobody writes is as good as a copy.
        return tiles.copy(order="K") if array.index in self.changing else tiles

    def read_scalar(self, array: Handle, window: Window) -> Ints:
        return np.asarray(values_in(array)[window.start])

    def write(self, array: Handle, window: Window, data: Array | None, *, add: bool) -> None:
        assert data is not None
        tiles = np.broadcast_to(data.astype(array.dtype, copy=False), self.lanes + window.shape)
        (windows.scatter_add if add else windows.scatter)(self.call.writable(array), window, tiles)

    def matmul(self, a: Array, b: Array) -> Array:
        """Stack what only `a` varies along into rows, and `b` into columns: one large product."""
        outer = range(a.ndim - 2)
        rows = [axis for axis in outer if b.shape[axis] == 1]
        columns = [axis for axis in outer if a.shape[axis] == 1 and axis not in rows]
        both = [axis for axis in outer if axis not in rows + columns]
        m, n = a.ndim - 2, a.ndim - 1
        batch = [a.shape[axis] for axis in both]
        left = a.transpose(*both, *columns, *rows, m, n).reshape(*batch, -1, a.shape[n])
        right = b.transpose(*both, *rows, m, *columns, n).reshape(*batch, b.shape[m], -1)
        sides = [*(a.shape[x] for x in (*rows, m)), *(b.shape[x] for x in (*columns, n))]
        product: Array = (left @ right).reshape(*batch, *sides)
        return product.transpose(np.argsort([*both, *rows, m, *columns, n]))

    def diverge(self, values: Any) -> NoReturn:
        raise TileError(
            "the kernel took another path when it was called again. Under fast its body runs "
            'several times, so it must not depend on Python state that changes; use executor="step"'
        )


def run(call: Call, shuffle: int | None) -> Launch:
    try:
        launch, uniform = survey(call, make=Rehearsal)
        for hazard in find_hazards(launch):
            raise MustStep(f"the result depends on the order of the programs: {hazard}")
    except MustStep as why:
        reason = f"{why}, so the programs were stepped"
    else:
        _run_blocks(call, launch, uniform)
        return launch
    launch = step.run(call, shuffle)
    launch.fallbacks.append(reason)
    return launch


def _run_blocks(call: Call, launch: Launch, uniform: list[tuple[Lanes, Group | None]]) -> None:
    written = launch.moved(WRITES)
    changing = {i for arrays in launch.aliases if any(written[j] for j in arrays) for i in arrays}
    with Progress(f"running {call.name}", launch.programs) as progress:
        for lanes, group in uniform:
            if group is None:
                call.run(step.Step(call, tuple(ids.item() for ids in lanes.ids), progress))
                progress.tick(1)
                continue
            dots = any(op.name == "dot" for op in group.ops)
            programs = (DOT_BLOCK_BYTES if dots else BLOCK_BYTES) // max(group.footprint, 64)
            for block in lanes.blocks(programs, square=dots):
                call.run(Block(call, block, changing))
                progress.tick(block.programs)
