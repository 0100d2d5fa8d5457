"""Steps that give a block its own copy of a buffer: cache_read and cache_write."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilelab.errors import describe
from tilelab.loops.accesses import Access, box, regions
from tilelab.loops.dependence import pure_reduction
from tilelab.loops.ir import (
    Axis,
    Block,
    Body,
    Buffer,
    Const,
    Load,
    Path,
    Region,
    ScheduleError,
    Stmt,
    Store,
    Var,
    along,
    fresh,
    is_scope,
    is_under,
    loops_along,
    rewritten,
    spliced,
    variables,
    with_exprs,
)
from tilelab.loops.steps.placing import (
    home,
    outer_guard,
    over_box,
    privatised,
    refuse_inside_block,
    touches_the_same,
)
from tilelab.loops.tree import Tree


def _chosen(block: Block, listed: Sequence[Region], which: Any, verb: str) -> str:
    buffers = [region.buffer for region in listed]
    if isinstance(which, int) and 0 <= which < len(buffers):
        return buffers[which]
    if which not in buffers:
        choices = ", ".join(f"{at} for {name}" for at, name in enumerate(buffers)) or "nothing"
        raise ScheduleError(
            f"say which buffer {block.name} {verb}: {choices}; got {describe(which)}"
        )
    return str(which)


def _cache(tree: Tree, source: str, scope: Any) -> Buffer:
    if not is_scope(scope):
        raise ScheduleError(
            f'the scope is a word, such as "local" or "shared", got {describe(scope)}'
        )
    taken = tree.all_names()
    name = fresh(f"{source}_{scope.replace('.', '_')}", taken)
    return replace(tree.buffers[source], name=name, scope=scope)


def _redirected(block: Block, old: str, new: str) -> Block:
    def rename(part: Any) -> Any:
        return replace(part, buffer=new) if getattr(part, "buffer", None) == old else part

    changed: Any
    (changed,) = with_exprs((block,), lambda expr: rewritten(expr, rename))
    reads, writes = (x and tuple(map(rename, x)) for x in (block.reads, block.writes))
    return replace(changed, reads=reads, writes=writes)  # type: ignore[no-any-return]


def _copy(
    tree: Tree, level: Path, name: str, source: Buffer, target: Buffer, found: list[Access]
) -> Stmt:
    """A block that copies the box which `found` touch, to go beside the statement at `level`."""
    around = loops_along(tree.body, level[:-1])
    taken = variables(around) | set(tree.buffers)
    axes = tuple(
        Axis(fresh(f"v{at}", taken), "S", n, Const(0)) for at, n in enumerate(source.shape)
    )
    at = tuple(Var(axis.var) for axis in axes)
    store = Store(Load(target.name, at, target.dtype), Load(source.name, at, source.dtype))
    spans = dict(
        zip((axis.var for axis in axes), box(found, variables(around), source.shape), strict=True)
    )
    return over_box(
        tree, level[:-1], Block(name, axes, (store,)), spans, outer_guard(found, around)
    )


def _level(tree: Tree, path: Path, buffer: str, others: Sequence[Access]) -> Path:
    """The outermost statement that holds the block, but not those accesses or the allocation."""
    places = [*(one.path for one in others), *filter(None, [home(tree.body, buffer)])]
    levels = (path[:depth] for depth in range(1, len(path) + 1))
    return next(x for x in levels if not any(is_under(place, x) for place in places))


def cache_read(tree: Tree, name: str, which: Any, scope: Any) -> Body:
    path, block = tree.find_block(name)
    refuse_inside_block(tree, path)
    source = _chosen(block, regions(block, tree.shapes)[0], which, "reads")
    mine = tree.touching(source, path)
    if not mine or any(one.writes for one in mine):
        does = "also writes" if mine else "never really reads"
        raise ScheduleError(
            f"{name} {does} {source}, so a copy that is made beforehand will not do"
        )
    cache = _cache(tree, source, scope)
    level = _level(tree, path, source, [one for one in tree.touching(source) if one.writes])
    body = spliced(tree.body, path, (_redirected(block, source, cache.name),))
    copy = _copy(tree, level, cache.name, tree.buffers[source], cache, mine)
    return spliced(body, level, (cache, copy, along(body, level)[-1]))


def cache_write(tree: Tree, name: str, which: Any, scope: Any) -> Body:
    path, block = tree.find_block(name)
    refuse_inside_block(tree, path)
    target = _chosen(block, regions(block, tree.shapes)[1], which, "writes")
    mine = tree.touching(target, path)
    starts_afresh = block.init and pure_reduction(block, loops_along(tree.body, path))
    if not starts_afresh and not (mine and all(one.writes for one in mine)):
        raise ScheduleError(
            f"{name} needs what {target} held before, and a new buffer would not have that. For a "
            "reduction, take this step before decompose_reduction"
        )
    cache = _cache(tree, target, scope)
    others = [one for one in tree.touching(target) if not is_under(one.path, path)]
    level, written = _level(tree, path, target, others), [x for x in mine if x.writes][-1]
    around = loops_along(tree.body, level[:-1])
    if block.feeding("R") & variables(around):
        raise ScheduleError(f"{target} is used by another block in the middle of its reduction")
    copy = _copy(tree, level, cache.name, cache, tree.buffers[target], mine)
    if not touches_the_same(written._replace(buffer=cache.name), copy, around):
        raise ScheduleError(
            f"{name} leaves gaps in {target}, which copying a whole box back would fill"
        )
    body = spliced(tree.body, path, (_redirected(block, target, cache.name),))
    body = spliced(body, level, (cache, along(body, level)[-1], copy))
    return privatised(body, cache.name)
