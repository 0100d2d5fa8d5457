"""Steps that change the loops and leave the blocks' bodies alone: split, fuse and reorder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tilelab.errors import describe
from tilelab.loops.affine import iteration_number, with_values
from tilelab.loops.dependence import commutes, pinned, shared_writes
from tilelab.loops.ir import (
    Apply,
    Block,
    Body,
    Buffer,
    Const,
    Expr,
    For,
    Path,
    ScheduleError,
    Store,
    Var,
    along,
    compared,
    fresh,
    is_under,
    loops_along,
    nested,
    spliced,
    with_exprs,
)
from tilelab.loops.tree import Tree


def _rebound(body: Body, values: Mapping[str, Expr]) -> Body:
    return with_exprs(body, lambda expr: with_values(expr, values))


def _guarded(body: Body, condition: Expr, blocks: set[str]) -> Body:
    """A statement that is in no block gets one, to hold the condition."""
    guarded: list[Any] = []
    for stmt in body:
        if isinstance(stmt, Store):
            stmt = Block(fresh(stmt.target.buffer, blocks), (), (stmt,))
        if isinstance(stmt, Block):
            stmt = replace(stmt, guard=(*stmt.guard, condition))
        elif isinstance(stmt, For):
            stmt = replace(stmt, body=_guarded(stmt.body, condition, blocks))
        guarded.append(stmt)
    return tuple(guarded)


def _unbound(loop: For) -> None:
    if loop.thread:
        raise ScheduleError(
            f"{loop.var} is bound to {loop.thread}. Reshape loops first, and bind last"
        )


def _factors(factors: Any, loop: For) -> list[int]:
    given = [None, factors] if isinstance(factors, int | np.integer) else factors
    if not isinstance(given, list | tuple) or not given:
        raise ScheduleError(f"the factors are a list, such as [None, 32], got {describe(factors)}")
    known = [x for x in given if x is not None]
    if not all(isinstance(x, int | np.integer) and x > 0 for x in known):
        raise ScheduleError(f"each factor must be a positive whole number or None, got {given}")
    if len(given) - len(known) > 1:
        raise ScheduleError(f"only one factor can be left to work out, got {given}")
    product = math.prod(map(int, known))
    if len(known) == len(given) and product < loop.extent:
        raise ScheduleError(
            f"the factors {given} cover only {product} of {loop.var}'s {loop.extent} iterations"
        )
    return [-(-loop.extent // product) if x is None else int(x) for x in given]


def split(tree: Tree, name: str, factors: Any) -> Body:
    path, loop = tree.find_loop(name)
    _unbound(loop)
    extents, taken = _factors(factors, loop), tree.names_near(path)
    loops = [For(fresh(f"{loop.var}_{at}", taken), 0, n, ()) for at, n in enumerate(extents)]
    number = iteration_number(loops)
    body = _rebound(loop.body, {loop.var: Apply("+", (number, Const(loop.start)))})
    if math.prod(extents) > loop.extent:
        body = _guarded(body, compared(number, "<", loop.extent), set(tree.block_paths))
    return spliced(tree.body, path, nested(loops, body))


def _found(tree: Tree, names: Sequence[str]) -> list[Path]:
    """One name with its block, or with no twin, says which nest the others are in."""
    near = None
    for name in names:
        try:
            near = tree.find_loop(name)[0]
        except ScheduleError:
            continue
        while tree.at(near).body and isinstance(tree.at((*near, len(tree.at(near).body) - 1)), For):
            near = (*near, len(tree.at(near).body) - 1)
        break
    paths = [tree.find_loop(name, near)[0] for name in names]
    if len(paths) < 2:
        raise ScheduleError(f"it needs two loops or more, got {len(paths)}")
    for name, path in zip(names, paths, strict=True):
        if paths.count(path) > 1:
            raise ScheduleError(f"the loop {name} is listed twice")
    return paths


def _chain(tree: Tree, paths: Sequence[Path]) -> list[For]:
    """The loops from the outermost to the innermost of these, with nothing else between them."""
    outer, inner = min(paths, key=len), max(paths, key=len)
    if stray := [path for path in paths if not is_under(inner, path)]:
        one, other = tree.at(stray[0]).var, tree.at(inner).var
        raise ScheduleError(f"neither of the loops {one} and {other} is inside the other")
    chain = along(tree.body, inner)[len(outer) - 1 :]
    for stmt, child in pairwise(chain):
        if not isinstance(stmt, For) or stmt.body[1:]:
            others = [x for x in stmt.body if x is not child] if isinstance(stmt, For) else [stmt]
            found: Any = next((x for x in others if not isinstance(x, Buffer)), others[0])
            while isinstance(found, For):
                found = found.body[-1]
            what = f"the block {found.name}" if isinstance(found, Block) else "another statement"
            raise ScheduleError(
                f"{what} sits between the loops {tree.at(outer).var} and {tree.at(inner).var}, "
                "and would run a different number of times. Take this step before adding it"
            )
    return chain  # type: ignore[return-value]


def fuse(tree: Tree, names: Sequence[str]) -> Body:
    paths = _found(tree, names)
    chain = _chain(tree, paths)
    if paths != sorted(paths):
        raise ScheduleError(
            f"give the loops from the outside in: {', '.join(x.var for x in chain)}"
        )
    if skipped := [x.var for x in chain if all(x is not tree.at(path) for path in paths)]:
        raise ScheduleError(
            f"the loops must be directly nested, and {skipped[0]} lies between them"
        )
    var = fresh("_".join([*(loop.var for loop in chain), "fused"]), tree.names_near(paths[0]))
    rest: Expr = Var(var)
    values: dict[str, Expr] = {}
    for loop in reversed(chain):
        _unbound(loop)
        mine = rest if loop is chain[0] else Apply("%", (rest, Const(loop.extent)))
        values[loop.var], rest = (
            Apply("+", (mine, Const(loop.start))),
            Apply("//", (rest, Const(loop.extent))),
        )
    extent = math.prod(loop.extent for loop in chain)
    return spliced(tree.body, paths[0], (For(var, 0, extent, _rebound(chain[-1].body, values)),))


def reorder(tree: Tree, names: Sequence[str]) -> Body:
    """Iterations that share an element agree on the pinned loops, so only the rest matter."""
    paths = _found(tree, names)
    chain, outer, inner = _chain(tree, paths), min(paths), max(paths)
    wanted = iter(map(tree.at, paths))
    new = [next(wanted) if inner[: len(outer) + at] in paths else x for at, x in enumerate(chain)]
    above = [loop.var for loop in loops_along(tree.body, outer)[:-1]]
    for buffer, found in shared_writes(tree.body, inner).items():
        fixed = pinned(found, above)
        before, after = ([x.var for x in order if x.var not in fixed] for order in (chain, new))
        if before != after and not commutes(tree.body, found):
            first, second = next(x for x in zip(before, after, strict=True) if x[0] != x[1])
            raise ScheduleError(
                f"different iterations of {first} and {second} may use the same element of "
                f"{buffer}, which is written here. Exchanging them could change what they find"
            )
    return spliced(tree.body, outer, nested(new, chain[-1].body))
