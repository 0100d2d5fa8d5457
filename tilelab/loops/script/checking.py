"""Errors and warnings that need the whole nest. Each is reported at its own line."""

import warnings
from collections.abc import Mapping, Sequence

from tilelab.loops.accesses import own_boxes
from tilelab.loops.affine import Ranges, as_sum, bounds, ranges_of, within
from tilelab.loops.counting import distinct
from tilelab.loops.ir import (
    Block,
    Expr,
    For,
    Load,
    NestError,
    NestWarning,
    Path,
    Region,
    Var,
    along,
    compared,
    loops_along,
    names,
)
from tilelab.loops.printing import Printer
from tilelab.loops.steps.marking import collisions
from tilelab.loops.tree import Tree
from tilelab.trace.ops import Line


def _warn(message: str, line: Line) -> None:
    warnings.warn_explicit(message, NestWarning, line.file, line.number)


def _strays(index: Expr, side: int, loops: Sequence[For], guard: Sequence[Expr]) -> int | None:
    """A value of the index that is outside 0 to `side`, or the bound beyond which there is one."""
    low, high = bounds(as_sum(index), ranges_of(loops), guard)
    for end, outside in ((low, compared(index, "<", 0)), (high, compared(index, ">=", side))):
        if not 0 <= end < side and distinct([], loops, [*guard, outside]):
            return end
    return None


def _covers(declared: Region, used: Region, ranges: Ranges) -> bool:
    for (start, extent), (first, length) in zip(declared.spans, used.spans, strict=True):
        offset = as_sum(first).plus(as_sum(start), -1)
        if not within(offset.expr, ranges):
            return False
        low, high = bounds(offset, ranges)
        if low < 0 or high + length > extent:
            return False
    return True


def _contradictions(tree: Tree, path: Path, block: Block) -> list[str]:
    printer, found = Printer(tree.buffers), list(own_boxes(block, tree.shapes))
    ranges = ranges_of(loops_along(tree.body, path))
    for stmt in along(tree.body, path):
        ranges |= {axis.var: (0, axis.extent - 1) for axis in getattr(stmt, "axes", ())}
    written, faults = {one.buffer for one, _ in found if one.writes}, []
    for verb, declared in (("reads", block.reads), ("writes", block.writes)):
        used = [region for one, region in found if one.writes == (verb == "writes")]
        for region in used if declared is not None else ():
            own = verb == "reads" and block.init and region.buffer in written
            if not own and not any(
                x.buffer == region.buffer and _covers(x, region, ranges) for x in declared or ()
            ):
                faults.append(f"{verb} {printer.region(region)}, which its T.{verb} leaves out")
        for region in declared or ():
            if all(one.buffer != region.buffer for one in used):
                faults.append(f"never {verb} {region.buffer}, although its T.{verb} says so")
    return [f"the block {block.name} {fault}" for fault in dict.fromkeys(faults)]


def _init_is_late(block: Block, loops: Sequence[For]) -> bool:
    """Whether some element's first iteration is not the one where its reduction axes are all 0."""
    spatial, summed = ([x.binding for x in block.axes if x.kind == kind] for kind in "SR")
    exprs = [*spatial, *summed, *block.guard]
    if not block.init or not all(within(x, ranges_of(loops)) for x in exprs):
        return False
    first: list[Expr] = [compared(x, "==", 0) for x in summed]
    if not names(spatial) & names(summed):
        starts = [x for x in loops if x.var in names(summed)]
        first += [compared(Var(x.var), "==", x.start) for x in starts]
    return distinct(spatial, loops, [*block.guard, *first]) < distinct(spatial, loops, block.guard)


def check(tree: Tree, lines: Mapping[Path, Line]) -> None:
    printer = Printer(tree.buffers)
    for one in tree.accesses:
        shape = tree.shapes[one.buffer]
        for axis, (index, side) in enumerate(zip(one.subscript, shape, strict=True)):
            if (end := _strays(index, side, one.loops, one.guard)) is not None:
                raise NestError(
                    f"{printer.text(Load(one.buffer, one.subscript, ''))} goes outside "
                    f"{one.buffer}, which has shape {shape}: index {axis} can reach {end}\n"
                    f"In {tree.name}, {lines[one.path]}"
                )
    for path in tree.block_paths.values():
        block, loops = tree.at(path), loops_along(tree.body, path)
        for one in block.axes:
            known = all(within(x, ranges_of(loops)) for x in (one.binding, *block.guard))
            if known and (end := _strays(one.binding, one.extent, loops, block.guard)) is not None:
                raise NestError(
                    f"the axis {one.var} has an extent of {one.extent}, and "
                    f"{printer.text(one.binding)} can reach {end}\n"
                    f"In {tree.name}, {lines[path]}"
                )
        if _init_is_late(block, loops):
            _warn(
                f"the init of {block.name} runs where its reduction axes are 0, and for some "
                "elements that comes late or never. Bind those axes so that they count up from 0",
                lines[path],
            )
        for fault in _contradictions(tree, path, block):
            _warn(fault, lines[path])
    for path, why in collisions(tree.body).items():
        _warn(f"{why}. tilelab will run this loop in turn", lines[path])
