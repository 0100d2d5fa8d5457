"""What the steps that add or move a block share: loops over a box, and where a buffer lives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tilelab.loops.accesses import Access, accesses
from tilelab.loops.affine import Sum, as_sum, bounds, ranges_of, within
from tilelab.loops.counting import distinct
from tilelab.loops.dependence import pinned
from tilelab.loops.ir import (
    Block,
    Body,
    Buffer,
    Const,
    Expr,
    For,
    Path,
    ScheduleError,
    Stmt,
    Var,
    along,
    compared,
    fresh,
    is_under,
    loops_along,
    moved,
    nested,
    variables,
    walk,
)
from tilelab.loops.tree import Tree


def over_box(
    tree: Tree,
    path: Path,
    block: Block,
    spans: Mapping[str, tuple[Expr, int]],
    guard: Sequence[Expr] = (),
) -> Stmt:
    """The block in new loops, to go inside the loop at `path`. An axis with no span is whole."""
    around, loops, axes, tests = loops_along(tree.body, path), [], [], list(guard)
    inside = variables(stmt for _, stmt in walk((block,)))
    if clash := inside & variables(around):
        raise ScheduleError(f"{block.name} has an axis {min(clash)}, and so is a loop there called")
    taken = variables(around) | inside | set(tree.buffers)
    for at, axis in enumerate(block.axes):
        start, extent = spans.get(axis.var, (Const(0), axis.extent))
        loops.append(For(fresh(f"ax{at}", taken), 0, extent, ()))
        index = as_sum(start).plus(Sum({Var(loops[-1].var): 1}))
        low, high = bounds(index, ranges_of([*around, *loops]))
        tests += [compared(index.expr, ">=", 0)] * (low < 0)
        tests += [compared(index.expr, "<", axis.extent)] * (high >= axis.extent)
        axes.append(replace(axis, binding=index.expr))
    return nested(loops, (replace(block, axes=tuple(axes), guard=tuple(dict.fromkeys(tests))),))[0]


def outer_guard(found: Sequence[Access], around: Sequence[For]) -> list[Expr]:
    """The conditions that all these accesses have, and that the outer loops alone decide."""
    shared = [x for x in found[0].guard if all(x in one.guard for one in found)]
    return [x for x in shared if within(x, ranges_of(around))]


def touches_the_same(written: Access, copy: Stmt, around: Sequence[For]) -> bool:
    """Whether, in each iteration of the outer loops, `written` fills all that `copy` reads."""
    read = next(x for x in accesses((copy,), loops=tuple(around)) if x.buffer == written.buffer)
    outer = [Var(loop.var) for loop in around]
    return len({distinct([*outer, *x.subscript], x.loops, x.guard) for x in (written, read)}) == 1


def home(body: Body, buffer: str) -> Path | None:
    """Where a buffer is allocated, unless it is a parameter."""
    return next((at for at, x in walk(body) if isinstance(x, Buffer) and x.name == buffer), None)


def allocated_in(body: Body, buffer: str, loop: Path) -> Body:
    """With the buffer's allocation moved to the start of that loop, or of the function for ()."""
    old = home(body, buffer)
    assert old is not None
    return moved(body, old, (*loop, 0), along(body, old)[-1])


def privatised(body: Body, buffer: str) -> Body:
    """With the buffer allocated as deep as it can be: where no two iterations share an element."""
    found, now = [one for one in accesses(body) if one.buffer == buffer], home(body, buffer)
    if now is None:
        return body
    fixed = pinned(found, variables(along(body, now[:-1])))
    deepest = now[:-1]
    for depth in range(len(now), len(found[0].path)):
        path = found[0].path[:depth]
        loop = along(body, path)[-1]
        if not (
            isinstance(loop, For)
            and loop.var in fixed
            and all(is_under(x.path, path) for x in found)
        ):
            break
        deepest = path
    return allocated_in(body, buffer, deepest) if deepest != now[:-1] else body


def own_loops(tree: Tree, path: Path) -> Path:
    """The outermost statement that holds the block at `path` and nothing else."""
    while path[1:] and isinstance(parent := tree.at(path[:-1]), For) and not parent.body[1:]:
        path = path[:-1]
    return path


def refuse_inside_block(tree: Tree, path: Path) -> None:
    for stmt in along(tree.body, path)[:-1]:
        if isinstance(stmt, Block):
            raise ScheduleError(
                f"this step does not work inside another block, such as {stmt.name}"
            )
