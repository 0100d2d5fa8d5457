"""Exact counts over a nest's iterations. Loops that are independent of each other count apart."""

import math
from collections.abc import Sequence

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.loops.accesses import Access
from tilelab.loops.affine import evaluate
from tilelab.loops.dependence import pinned
from tilelab.loops.ir import Expr, For, Var, names

MOST_POINTS = 2**24


def distinct(exprs: Sequence[Expr], loops: Sequence[For], guard: Sequence[Expr] = ()) -> int:
    """How many different values `exprs` take together, in the iterations that the guard lets by."""
    groups: list[set[str]] = []
    for used in (names([expr]) for expr in (*exprs, *guard)):
        joined = [group for group in groups if group & used]
        groups = [group for group in groups if not group & used] + [used.union(*joined)]
    total = int(all(evaluate(x, {}) for x in guard if not names([x])))
    for group in filter(None, groups):
        mine, tests = ([x for x in some if names([x]) & group] for some in (exprs, guard))
        total *= _in_group(mine, [loop for loop in loops if loop.var in group], tests)
    return total


def mesh(loops: Sequence[For], guard: Sequence[Expr]) -> tuple[dict[str, Array], Array]:
    """Each loop's values along an axis of its own, and a mask of where the guard holds."""
    spans = (range(loop.start, loop.start + loop.extent) for loop in loops)
    values = dict(zip((loop.var for loop in loops), np.ix_(*spans), strict=True))
    allowed = np.ones([loop.extent for loop in loops], bool)
    for condition in guard:
        allowed &= evaluate(condition, values)
    return values, allowed


def _in_group(exprs: list[Expr], loops: list[For], guard: list[Expr]) -> int:
    """If the values pin every loop, each iteration has its own. Otherwise, list them all."""
    size = math.prod(loop.extent for loop in loops)
    everything = Access("", tuple(exprs), True, (), tuple(loops), ())
    if not guard and len(pinned([everything], ())) == len(loops):
        return size
    if size > MOST_POINTS:
        tangled = ", ".join(loop.var for loop in loops)
        raise TileError(f"the loops {tangled} depend on each other, and are too long to analyse")
    values, allowed = mesh(loops, guard)
    key = np.zeros(int(allowed.sum()), np.int64)
    for expr in exprs:
        column = np.broadcast_to(evaluate(expr, values), allowed.shape)[allowed]
        key = (
            np.unique(key, return_inverse=True)[1] * (2 * int(abs(column).max(initial=0)) + 1)
            + column
        )
    return len(np.unique(key))


def iterations(loops: Sequence[For], guard: Sequence[Expr] = ()) -> int:
    return distinct([Var(loop.var) for loop in loops], loops, guard)
