"""Steps that move a block into another's loop: compute_at and reverse_compute_at."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from tilelab.loops.accesses import accesses, box
from tilelab.loops.counting import distinct, iterations
from tilelab.loops.dependence import pure_reduction
from tilelab.loops.ir import (
    Block,
    Body,
    Expr,
    Load,
    Path,
    ScheduleError,
    Store,
    Var,
    children,
    is_under,
    loads,
    loops_along,
    moved,
    names,
    variables,
)
from tilelab.loops.steps.placing import (
    allocated_in,
    home,
    outer_guard,
    over_box,
    own_loops,
    privatised,
    refuse_inside_block,
    touches_the_same,
)
from tilelab.loops.tree import Tree


def _plain_axes(block: Block, index: Sequence[Expr], buffer: str) -> list[str]:
    spatial = [Var(axis.var) for axis in block.axes if axis.kind == "S"]
    if len(set(index)) < len(index) or not set(index) <= set(spatial):
        raise ScheduleError(
            f"{block.name} must index {buffer} by different spatial axes, as they are"
        )
    return [x.name for x in index if isinstance(x, Var)]


def _definition(tree: Tree, path: Path, block: Block) -> Load:
    """The element that the block defines, as a function of its axes and of other buffers."""
    refuse_inside_block(tree, path)
    loops = loops_along(tree.body, path)
    stores = [x for x in children(block) if isinstance(x, Store)]
    if len(block.body) != 1 or len(stores) < len(children(block)):
        raise ScheduleError(f"only a block with one assignment can move, and {block.name} has more")
    target, summed = stores[-1].target, [axis for axis in block.axes if axis.kind == "R"]
    if not names(x for one in stores for x in (one.target, one.value)) <= block.bindings.keys():
        raise ScheduleError(f"{block.name} uses a loop directly; give it an axis for that")
    if len(_plain_axes(block, target.args, target.buffer)) < len(block.axes) - len(summed):
        raise ScheduleError(f"{block.name} has a spatial axis that is no index of {target.buffer}")
    if summed or block.init:
        steps = distinct([axis.binding for axis in summed], loops, block.guard)
        whole = steps == math.prod(axis.extent for axis in summed)
        if not (whole and block.init and pure_reduction(block, loops)):
            raise ScheduleError(
                f"{block.name} is not one whole reduction with its init, so it cannot move"
            )
    elif any(load.buffer == target.buffer for load in loads(stores[-1].value)):
        raise ScheduleError(f"{block.name} reads what it writes, so it cannot run more than once")
    return target


def _between(old: Path, loop: Path) -> list[Path]:
    """The statements that the block passes on its way, and those that hold either end."""
    depth = next(
        (at for at, pair in enumerate(zip(old, loop, strict=False)) if pair[0] != pair[1]), None
    )
    if depth is None:
        return [loop]
    first, last = sorted((old[depth], loop[depth]))
    return [(*old[:depth], at) for at in range(first, last + 1)]


def _undisturbed(
    tree: Tree, path: Path, loop: Path, buffers: Collection[str], *, at_all: bool
) -> None:
    """Refuse to pass a write to these buffers, or with `at_all` a read either."""
    passed = _between(path, loop)
    for one in tree.accesses:
        met = any(is_under(one.path, x) for x in passed) and not is_under(one.path, path)
        if met and one.buffer in buffers and (one.writes or at_all):
            does = "writes" if one.writes else "reads"
            raise ScheduleError(
                f"it would pass a statement that {does} {one.buffer}, which it also uses"
            )
    for buffer in buffers:
        if (place := home(tree.body, buffer)) and not (
            is_under(loop, place[:-1]) and place < (*loop, math.inf)
        ):
            raise ScheduleError(f"{buffer} does not exist yet at that loop")


def _target_loop(tree: Tree, path: Path, name: str, users: Sequence[Path]) -> Path:
    loop = tree.find_loop(name, users[0] if users else None)[0]
    refuse_inside_block(tree, loop)
    if is_under(loop, own_loops(tree, path)):
        raise ScheduleError(f"{name} is one of the block's own loops")
    return loop


def compute_at(tree: Tree, name: str, loop_name: str) -> Body:
    path, block = tree.find_block(name)
    target = _definition(tree, path, block)
    buffer = target.buffer
    if home(tree.body, buffer) is None:
        raise ScheduleError(
            f"{name} writes {buffer}, which is a result, so all of it is needed. To move a block "
            "to where its input is made, use reverse_compute_at"
        )
    users = [one for one in tree.touching(buffer) if not is_under(one.path, path)]
    loop = _target_loop(tree, path, loop_name, [one.path for one in users])
    if any(one.writes for one in users):
        raise ScheduleError(f"another block writes {buffer} too")
    if not users or not all(is_under(one.path, loop) and one.path > path for one in users):
        raise ScheduleError(f"whatever reads {buffer} has to come later, and be inside {loop_name}")
    inputs = {one.buffer for one in accesses(children(block))} - {buffer}
    _undisturbed(tree, path, loop, inputs, at_all=False)
    around = loops_along(tree.body, loop)
    spans = box(users, variables(around), tree.shapes[buffer])
    by_axis = dict(zip(_plain_axes(block, target.args, buffer), spans, strict=True))
    new = over_box(tree, loop, block, by_axis, outer_guard(users, around))
    body = moved(tree.body, own_loops(tree, path), users[0].path[: len(loop) + 1], new)
    return allocated_in(body, buffer, replace(tree, body=body).block_paths[name][: len(loop)])


def reverse_compute_at(tree: Tree, name: str, loop_name: str) -> Body:
    path, block = tree.find_block(name)
    if block.init or block.feeding("R"):
        raise ScheduleError(
            f"{name} is a reduction, and tilelab moves only elementwise blocks this way. To join "
            f"the two, move the block that makes its input into a loop of {name}, with compute_at"
        )
    output, inputs = _definition(tree, path, block).buffer, loads(block.body[0].value)  # type: ignore[union-attr]
    made = [x for x in tree.accesses if x.writes and x.buffer in {one.buffer for one in inputs}]
    loop = _target_loop(tree, path, loop_name, [one.path for one in made[::-1]])
    writes = [one for one in made if is_under(one.path, loop)]
    if len({one.buffer for one in writes}) != 1 or any(one.path > path for one in writes):
        raise ScheduleError(
            f"exactly one input of {name} has to be made inside {loop_name}, before it. To move a "
            "block to where its result is used, use compute_at"
        )
    buffer, last, around = writes[-1].buffer, writes[-1], loops_along(tree.body, loop)
    if any(x.buffer == buffer and last.path < x.path < path for x in made):
        raise ScheduleError(f"{buffer} is written again after {loop_name}")
    reads = {load.args for load in inputs if load.buffer == buffer}
    if len(reads) > 1:
        raise ScheduleError(f"{name} reads several elements of {buffer}, and some may not be ready")
    axes, shape = _plain_axes(block, min(reads, key=repr), buffer), tree.shapes[buffer]
    extents, loops = {axis.var: axis.extent for axis in block.axes}, loops_along(tree.body, path)
    size, bindings = math.prod(extents.values()), list(block.bindings.values())
    whole = (
        distinct(bindings, loops, block.guard) == size <= iterations(loops, block.guard)
        and tuple(extents[axis] for axis in axes) == shape
        and distinct(last.subscript, last.loops, last.guard) == math.prod(shape)
    )
    if not whole:
        raise ScheduleError(f"{name} has to read, and {loop_name} to write, the whole of {buffer}")
    _undisturbed(tree, path, loop, {one.buffer for one in inputs} - {buffer}, at_all=False)
    _undisturbed(tree, path, loop, {output}, at_all=True)
    if not is_under(loop, (home(tree.body, buffer) or ())[:-1]):
        body = allocated_in(tree.body, buffer, ())  # it now has to outlast its own loop
        return reverse_compute_at(replace(tree, body=body), name, loop_name)
    spans = dict(zip(axes, box(writes, variables(around), shape), strict=True))
    new = over_box(tree, loop, block, spans, outer_guard(writes, around))
    if not touches_the_same(last, new, around):
        raise ScheduleError(
            f"what one iteration of {loop_name} writes of {buffer} is not a whole box"
        )
    body = moved(tree.body, own_loops(tree, path), last.path[: len(loop) + 1], new, after=True)
    return privatised(body, buffer)
