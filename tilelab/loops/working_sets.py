"""What a block touches: the bytes for each of its loops, and the elements in their order."""

import math
from typing import NamedTuple

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.loops.affine import evaluate, with_values
from tilelab.loops.counting import distinct, mesh
from tilelab.loops.ir import Const, Path, Var, is_under, loops_along
from tilelab.loops.tree import Tree

MOST_VISITS = 2**21


class Level(NamedTuple):
    loop: str
    working_set: int  # distinct bytes in the first whole run of the loop
    traffic: int  # those of every run, added up: what a cache moves if it keeps just one run's


def levels(tree: Tree, block: Path) -> list[Level]:
    """From the outermost loop to the innermost. Different indices into one buffer count apart."""
    loops, found = loops_along(tree.body, block), []
    touched = {
        (x.buffer, x.subscript): x for x in tree.accesses if is_under(x.path, block)
    }.values()
    for depth, loop in enumerate(loops):
        first = {x.var: Const(x.start) for x in loops[:depth]}
        held = moved = 0
        for one in touched:
            size = dtypes.resolve(tree.buffers[one.buffer].dtype).itemsize
            index, guard = (
                [with_values(x, first) for x in some] for some in (one.subscript, one.guard)
            )
            held += size * distinct(index, one.loops, guard)
            moved += size * distinct([*map(Var, first), *one.subscript], one.loops, one.guard)
        found.append(Level(loop.var, held, moved))
    return found


def visited(tree: Tree, block: Path) -> dict[str, Array]:
    """For each buffer of a block, the last two indices of its last access in each iteration."""
    last = {x.buffer: x for x in tree.accesses if is_under(x.path, block)}
    found = {}
    for name in [name for name in tree.buffers if name in last]:
        one = last[name]
        if (size := math.prod(loop.extent for loop in one.loops)) > MOST_VISITS:
            raise TileError(
                f"a picture takes {MOST_VISITS:,} iterations, and this block has {size:,}"
            )
        values, allowed = mesh(one.loops, one.guard)
        index = (0, 0, *(evaluate(x, values) for x in one.subscript))[-2:]
        found[name] = np.array([np.broadcast_to(x, allowed.shape)[allowed] for x in index])
    return found
