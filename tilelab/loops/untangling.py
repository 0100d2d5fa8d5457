"""Rewrites that change no result, and let more of a nest run as a grid or as tiles."""

from typing import Any

from tilelab.loops.accesses import accesses
from tilelab.loops.affine import as_sum, iteration_number, with_values
from tilelab.loops.ir import (
    Apply,
    Body,
    Buffer,
    Const,
    Expr,
    For,
    Var,
    nested,
    parts,
    rewritten,
    spliced,
    walk,
    with_exprs,
)


def unfused(body: Body) -> Body:
    """With each fused loop as two again, in the same order. Tiles and grids need them apart."""
    for path, loop in walk(body):
        if isinstance(loop, For) and not loop.start:
            found = (
                x for one in accesses(loop.body) for index in one.subscript for x in parts(index)
            )
            for part in found:
                if isinstance(part, Apply) and part.name == "%" and part.args[0] == Var(loop.var):
                    size = as_sum(part.args[1]).constant
                    if size < loop.extent and loop.extent % size == 0:
                        return unfused(spliced(body, path, _apart(loop, size)))
    return body


def _apart(loop: For, size: int) -> Body:
    outer, inner = (
        For(f"{loop.var}_a", 0, loop.extent // size, ()),
        For(f"{loop.var}_b", 0, size, ()),
    )
    by_size = Var(loop.var), Const(size)
    digits: dict[Expr, Expr] = {
        Apply("//", by_size): Var(outer.var),
        Apply("%", by_size): Var(inner.var),
    }

    def change(expr: Expr) -> Any:
        return with_values(
            rewritten(expr, lambda x: digits.get(x, x)),
            {loop.var: iteration_number([outer, inner])},
        )

    return nested([outer, inner], with_exprs(loop.body, change))


def distributed(stmt: Any, independent: set[str]) -> Body:
    """`for i: X; Y` as `for i: X` and `for i: Y`, if all loops down to there are independent."""
    loops = []
    while isinstance(stmt, For) and stmt.var in independent:
        loops.append(stmt)
        if stmt.body[1:] and not any(isinstance(child, Buffer) for child in stmt.body):
            return tuple(nested(loops, (child,))[0] for child in stmt.body)
        stmt = None if stmt.body[1:] else stmt.body[0]
    return ()
