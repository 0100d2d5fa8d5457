"""Steps that take a reduction apart: decompose_reduction and rfactor."""

import math
from dataclasses import replace
from typing import Any

from tilelab.errors import describe
from tilelab.loops.affine import with_values
from tilelab.loops.counting import distinct
from tilelab.loops.dependence import Reduction, pure_reduction
from tilelab.loops.ir import (
    Apply,
    Axis,
    Block,
    Body,
    Buffer,
    Const,
    Expr,
    Path,
    ScheduleError,
    Store,
    Var,
    along,
    extremes,
    fresh,
    is_float,
    is_under,
    loads,
    loops_along,
    names,
    nested,
    spliced,
    walk,
    with_exprs,
)
from tilelab.loops.steps.placing import own_loops, refuse_inside_block
from tilelab.loops.tree import Tree


def _reduction(tree: Tree, path: Path, block: Block) -> Reduction:
    refuse_inside_block(tree, path)
    if not block.init:
        raise ScheduleError(f"the block {block.name} has no init, so it is not a reduction")
    if block.feeding("R") & block.feeding("S"):
        both = min(block.feeding("R") & block.feeding("S"))
        raise ScheduleError(f"the loop {both} feeds both a spatial axis and a reduction axis")
    if not (found := pure_reduction(block, loops_along(tree.body, path))):
        raise ScheduleError(
            f"the block {block.name} is not a plain reduction: one init and one update, such as "
            "C[vi] = C[vi] + ..., of an element that only spatial axes choose"
        )
    return found


def decompose_reduction(tree: Tree, name: str, loop_name: str) -> Body:
    path, block = tree.find_block(name)
    buffer = _reduction(tree, path, block).store.target.buffer
    place = tree.find_loop(loop_name, path)[0]
    if not is_under(path, place):
        raise ScheduleError(f"the loop {loop_name} is not around the block {name}")
    loops, summed = loops_along(tree.body, path), block.feeding("R")
    if outside := [x.var for x in loops[: len(place) - 1] if x.var in summed and x.extent > 1]:
        raise ScheduleError(
            f"the reduction loop {outside[0]} is outside {loop_name}, so the init would run again "
            f"and wipe out the sum so far. Choose {outside[0]}, or a loop further out"
        )
    inputs = {load.buffer for load in loads(block.init[0].value)}  # type: ignore[union-attr]
    for one in tree.accesses:
        clash = one.buffer == buffer or (one.writes and one.buffer in inputs)
        if clash and is_under(one.path, place) and not is_under(one.path, path):
            raise ScheduleError(f"another block inside {loop_name} uses {one.buffer}")
    made = {x.name for at, x in walk(tree.body) if is_under(at, place) and isinstance(x, Buffer)}
    if late := made & {buffer, *inputs}:
        raise ScheduleError(
            f"{min(late)} is allocated inside {loop_name}; choose a loop further in"
        )
    taken, blocks, copies = tree.names_near(place), set(tree.block_paths), []
    values: dict[str, Expr] = {axis.var: Const(0) for axis in block.axes if axis.kind == "R"}
    for loop in loops[len(place) - 1 :]:
        if loop.var in summed:
            values[loop.var] = Const(loop.start)
        else:
            copies.append(replace(loop, var=fresh(f"{loop.var}_init", taken)))
            values[loop.var] = Var(copies[-1].var)
    axes = tuple(axis for axis in block.axes if axis.kind == "S")
    guard = tuple(x for x in block.guard if not names([x]) & summed)
    init = Block(fresh(f"{name}_init", blocks), axes, block.init, guard=guard)
    start = nested(copies, with_exprs((init,), lambda expr: with_values(expr, values)))
    update = Block(fresh(f"{name}_update", blocks), block.axes, block.body, guard=block.guard)
    body = spliced(tree.body, path, (update,))
    return spliced(body, place, (*start, along(body, place)[-1]))


def _identity(combiner: str, dtype: str) -> Const:
    """The value that changes no sum, product, minimum or maximum."""
    low, high = (-math.inf, math.inf) if is_float(dtype) else extremes(dtype)
    value = {"+": 0, "*": 1, "min": high, "max": low}[combiner]
    return Const(float(value) if is_float(dtype) else value, dtype)


def rfactor(tree: Tree, loop_name: str, factor_axis: Any) -> Body:
    """The loop's variable becomes a spatial axis of a first block, and a second block sums over it.

    The first starts from the combiner's identity, so that the original init counts only once.
    """
    place, loop = tree.find_loop(loop_name)
    inside = [(x, tree.at(x)) for x in tree.block_paths.values() if is_under(x, place)]
    if len(inside) != 1 or len(own_loops(tree, inside[0][0])) > 1:
        raise ScheduleError("the reduction has to be alone in its loops, so take this step earlier")
    path, block = inside[0]
    found, loops = _reduction(tree, path, block), loops_along(tree.body, path)
    target, summed = found.store.target, block.feeding("R")
    if loop.var not in summed:
        raise ScheduleError(f"{loop.var} feeds no reduction axis, so there is nothing to split")
    rank = len(target.args)
    if not isinstance(factor_axis, int) or not -rank - 1 <= factor_axis <= rank:
        raise ScheduleError(f"the new axis goes at 0 to {rank}, got {describe(factor_axis)}")
    rest = [x for x in loops if x.var in summed and x is not loop]
    at_first = {x.var: Const(x.start) for x in rest}
    begun = tuple(y for x in block.guard if names([y := with_values(x, at_first)]))
    if len({distinct([Var(loop.var)], loops, guard) for guard in (block.guard, begun)}) > 1:
        raise ScheduleError(
            f"some iterations of {loop.var} skip their first step, where the init runs"
        )

    taken = tree.all_names()
    source, at = tree.buffers[target.buffer], factor_axis % (rank + 1)
    shape = (*source.shape[:at], loop.extent, *source.shape[at:])
    partials = replace(source, name=fresh(f"{source.name}_rf", taken), shape=shape)
    new = {
        x.var: Axis(
            fresh(f"v{x.var}", taken),
            "R",
            x.extent,
            with_values(Apply("-", (Var(x.var), Const(x.start))), {}),
        )
        for x in (loop, *rest)
    }
    by_axis: dict[str, Expr] = {
        x.var: Apply("+", (Var(new[x.var].var), Const(x.start))) for x in (loop, *rest)
    }
    by_axis |= {x.var: with_values(x.binding, by_axis) for x in block.axes if x.kind == "R"}
    mine, *others = new.values()
    spatial = [axis for axis in block.axes if axis.kind == "S"]
    partial = replace(
        target, buffer=partials.name, args=(*target.args[:at], Var(mine.var), *target.args[at:])
    )

    def update(total: Any, term: Expr) -> Body:
        return (Store(total, Apply(found.combiner, (total, term), target.dtype)),)

    first = Block(
        fresh(f"{block.name}_rf", set(tree.block_paths)),
        (replace(mine, kind="S"), *spatial, *others),
        update(partial, with_values(found.term, by_axis)),
        (Store(partial, _identity(found.combiner, target.dtype)),),
        block.guard,
    )
    zeros: dict[str, Expr] = {
        name: with_values(x, {y.var: Const(0) for y in new.values()}) for name, x in by_axis.items()
    }
    init = with_exprs(block.init, lambda expr: with_values(expr, zeros))
    second = Block(block.name, (mine, *spatial), update(target, partial), init, begun)
    outer = [x for x in loops if x.var not in at_first]
    return spliced(
        tree.body, path[:1], (partials, *nested(loops, (first,)), *nested(outer, (second,)))
    )
