"""What follows from one program's dataflow: which tiles are on chip, and when.

A tile lives from the op that makes it to its last use, whatever Python does with the object.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from tilelab.hardware import ROLES, Space
from tilelab.trace.kinds import Family, declare
from tilelab.trace.ops import Op

FUSED = declare("fused", Family.FUSED)


def fuse(ops: Sequence[Op], useful: Sequence[int]) -> tuple[list[Op], list[int]]:
    """Rewrite each `acc + dot(a, b)` as `dot(a, b, acc)`, at the position of the addition.

    What is left at the product's old position is an op called "fused", which costs nothing.
    """
    uses = Counter(operand for op in ops for operand in op.operands)
    fused, work = list(ops), list(useful)
    for at, add in enumerate(ops):
        if add.name != "add" or add.place:
            continue
        sizes = [math.prod(ops[x].shape) for x in add.operands]  # sides of 1 may broadcast
        if sizes != [math.prod(add.shape)] * 2:
            continue
        for product, acc in (sorted(add.operands, reverse=True), sorted(add.operands)):
            chain = [product]
            while ops[chain[-1]].family is Family.RELABEL:
                chain += ops[chain[-1]].operands
            dot = ops[chain[-1]]
            has_no_acc = dot.family is Family.PRODUCT and len(dot.operands) == 2
            if has_no_acc and all(uses[x] == 1 for x in chain):
                operands = (*dot.operands, acc)
                fused[at] = replace(dot, operands=operands, shape=add.shape, dtype=add.dtype)
                work[at] = useful[chain[-1]]
                for x in chain:
                    fused[x], work[x] = replace(ops[x], kind=FUSED, operands=(), flops=0), 0
                break
    return fused, work


class Dataflow:
    """The lifetimes and roles of the tiles in a list of fused ops."""

    def __init__(self, ops: Sequence[Op]) -> None:
        self.ops = ops
        self.home: list[int] = []  # the op whose space each tile occupies
        self.last_use: dict[int, int] = {}
        self.roles: dict[int, set[str]] = {}
        for at, op in enumerate(ops):
            self.home.append(self.home[op.operands[0]] if op.family is Family.RELABEL else at)
            for tile in (at, *op.operands):
                self.last_use[self.home[tile]] = at
            if op.family is Family.PRODUCT:
                for tile, role in [*zip(op.operands, ROLES, strict=False), (at, "accumulator")]:
                    self.roles.setdefault(self.home[tile], set()).add(role)

    @cached_property
    def _tiles(self) -> dict[int, tuple[int, list[int]]]:
        """Each tile's bytes, and the tiles whose space it may take over."""
        return {tile: (self.ops[tile].nbytes, self.reused(tile)) for tile in self.last_use}

    def on_chip(self, space: Space | None = None) -> list[int]:
        """The bytes held during each op, in all or in one space."""
        sizes = {at: x[0] for at, x in self._tiles.items() if not space or self._is_in(at, space)}
        change = [0] * (len(self.ops) + 1)
        for tile, nbytes in sizes.items():
            reused = 0
            for dying in self._tiles[tile][1]:
                reused = max(reused, min(nbytes, sizes.get(dying, 0)))
            change[tile] += nbytes - reused
            change[tile + 1] += reused
            change[self.last_use[tile] + 1] -= nbytes
        return list(accumulate(change[:-1]))

    def made_in(self, space: Space) -> int:
        """The bytes of all the tiles that are ever in one space."""
        return sum(self.ops[tile].nbytes for tile in self.last_use if self._is_in(tile, space))

    def _is_in(self, tile: int, space: Space | None) -> bool:
        """A tile that the kernel has not placed is wherever the machine keeps its role."""
        if space is None:
            return True
        if place := self.ops[tile].place:
            return place.space == space.name
        return not self.roles.get(tile, {"vector"}).isdisjoint(space.holds)

    def held(self, at: int) -> list[Op]:
        """The ops that made the tiles on chip during op `at`, less any whose space it took over."""
        tiles = [tile for tile, last in self.last_use.items() if tile <= at <= last]
        if self.home[at] == at and self.ops[at].nbytes and (gone := self.reused(at)):
            tiles.remove(max(gone, key=lambda tile: self.ops[tile].nbytes))
        return [self.ops[tile] for tile in tiles if self.ops[tile].nbytes]

    def reused(self, tile: int) -> list[int]:
        """The operands that die in making `tile`, and whose space is therefore free for it."""
        op = self.ops[tile]
        if op.family is Family.COPY or not op.operands:
            return []
        # A product is built up while both factors are still being read.
        operands = (self.home[x] for x in op.operands[2 if op.family is Family.PRODUCT else 0 :])
        return [x for x in operands if self.last_use[x] == tile]

    def peak(self, space: Space | None = None) -> int:
        return max(self.on_chip(space), default=0)
