"""The values of indices and masks under `count`, which works out no other values.

When a tile is used as an index, its recorded ops are run after all, back to the loads that it
follows from. If one of those has no data, the tile is `Unknown`.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.executors.chains import data_of
from tilelab.executors.interpreter import Interpreter, needed, sources
from tilelab.executors.windows import lanes_of
from tilelab.limits import need_memory
from tilelab.trace.accesses import Unknown
from tilelab.trace.ops import Op, Shape

KEPT_BYTES = 2**28  # of tiles on the way to an index, in case the next index needs them too


class Facts(NamedTuple):
    """What can be told of a tile before its values are worked out."""

    lanes: Shape  # along which the programs have different values
    largest: int  # the elements, in all lanes, of the largest tile that it follows from
    lacking: str = ""  # the data that it needs and that count does not have
    cause: int = 0  # the op that reads that


class Follower:
    """`data(at)` gives the array that op number `at` reads, or says why there is none."""

    def __init__(
        self, ops: Sequence[Op], lanes: Shape, data: Callable[[int], Array | str], most: float
    ) -> None:
        self.ops, self.rank, self.data, self.most = ops, len(lanes), data, most
        self.facts: dict[int, Facts] = {}
        self.arrays: dict[int, Array] = {}
        self.nbytes = 0
        whole = tuple(slice(0, side) for side in lanes)
        self.interpreter = Interpreter(ops, whole, self.arrays.__getitem__)

    def values(self, wanted: int) -> tuple[Array | Unknown, str]:
        """A tile's values, and if they are unknown, what is lacking."""
        for at in needed(self.ops, [wanted], have=self.facts):
            self.facts[at] = self._facts_of(at)
        facts, held = self.facts[wanted], self.interpreter.held
        if facts.lacking or facts.largest > self.most:
            lacking = facts.lacking or f"{facts.largest:,} values, which is too many to work out"
            return Unknown(facts.lanes + self.ops[wanted].shape, facts.cause), lacking
        need_memory(32 * facts.largest, "working out indices and masks")
        if self.nbytes > KEPT_BYTES:
            held.clear()
            self.nbytes = 0
        for at in needed(self.ops, [wanted], have=held):
            held[at] = tile = data_of(self.interpreter.evaluate(at))
            self.nbytes += tile.nbytes
        return data_of(held[wanted]), ""

    def _facts_of(self, at: int) -> Facts:
        op, before = self.ops[at], [self.facts[x] for x in sources(self.ops[at])]
        lacking, cause = next(((x.lacking, x.cause) for x in before if x.lacking), ("", at))
        shapes = [lanes_of([x for x in (*op.constants, *op.start) if x is not None], self.rank)]
        shapes += [x.lanes for x in before]
        if op.access:
            rank = len(op.shape)
            listed = [op.access.mask, *(() if op.start else op.access[0])]
            shapes += [x.shape[: len(x.shape) - rank] for x in listed if x is not None]
            found = "another unknown index or mask" if op.access.assumed else self.data(at)
            if isinstance(found, str):
                lacking = found
            else:
                self.arrays[op.array] = found
        lanes = np.broadcast_shapes(*shapes)
        largest = max([math.prod(lanes + op.shape), *(x.largest for x in before)])
        return Facts(lanes, largest, lacking, cause)
