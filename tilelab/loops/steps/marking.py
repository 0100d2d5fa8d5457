"""Steps that say how a loop is to run: parallel, vectorize, unroll and bind."""

from collections.abc import Iterator
from dataclasses import replace

from tilelab.errors import describe
from tilelab.loops.accesses import accesses
from tilelab.loops.dependence import commutes, contested, shared_writes
from tilelab.loops.ir import Block, Body, For, Path, ScheduleError, children, names, spliced, walk
from tilelab.loops.tree import Tree

THREADS = [f"{kind}.{axis}" for kind in ("blockIdx", "threadIdx", "vthread") for axis in "xyz"]
AT_ONCE = ("parallel", "vectorized", "thread_binding")


def _blocks(loop: For) -> Iterator[Block]:
    return (stmt for _, stmt in walk(loop.body) if isinstance(stmt, Block))


def collision(body: Body, path: Path, loop: For) -> str | None:
    """Why the loop's iterations cannot run at once. A GPU's threads can share a pure reduction."""
    buffers = contested(body, path)
    if loop.thread.startswith("threadIdx"):
        buffers = [x for x in buffers if not commutes(body, shared_writes(body, path)[x])]
    if not buffers or loop.kind not in AT_ONCE:
        return None
    for block in _blocks(loop):
        for axis in block.axes:
            if axis.kind == "R" and loop.var in names([axis.binding]):
                way = (
                    "A reduction can be bound only to threadIdx"
                    if loop.thread
                    else "Choose a spatial loop, or use rfactor to give each a sum of its own"
                )
                return (
                    f"{loop.var} feeds the reduction axis {axis.var}, so its iterations all update "
                    f"the same elements of {buffers[0]}. {way}"
                )
    return (
        f"different iterations of {loop.var} may use the same element of {buffers[0]}, which is "
        "written here, so the result would depend on which runs first"
    )


def collisions(body: Body) -> dict[Path, str]:
    marked = ((path, x) for path, x in walk(body) if isinstance(x, For) and x.kind in AT_ONCE)
    return {path: why for path, loop in marked if (why := collision(body, path, loop))}


def mark(tree: Tree, name: str, kind: str, thread: object = "") -> Body:
    path, loop = tree.find_loop(name)
    if kind == "thread_binding" and thread not in THREADS:
        raise ScheduleError(f"the thread is one of {', '.join(THREADS)}, got {describe(thread)}")
    loop = replace(loop, kind=kind, thread=str(thread))
    body = spliced(tree.body, path, (loop,))
    for block in _blocks(loop) if kind in AT_ONCE else ():
        summed = {axis.var for axis in block.axes if axis.kind == "R"}
        for one in accesses(children(block)):
            if one.writes and (axes := names(one.subscript) & summed):
                raise ScheduleError(
                    f"the block {block.name} writes {one.buffer} along its reduction axis "
                    f"{min(axes)}, so it is no true reduction, and as in TVM it has to run in turn"
                )
    if why := collision(body, path, loop):
        raise ScheduleError(why)
    return body
