"""Mends to which tiles a kernel goes through: its loads, its loops and its grid."""

import ast
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from tilelab.checks.diagnosis.mends.mend import (
    COMMON,
    RARE,
    USUAL,
    Change,
    Mend,
    code,
    quoted,
    replacing,
)
from tilelab.checks.diagnosis.mends.source import ARRAY, LOADS, NUMBER, STORES, Source, called


def stale_tiles(source: Source, node: Any) -> Iterator[Mend]:
    """A loop uses a tile that was loaded outside it. The tile is loaded afresh at each step."""
    loop = next((x for x in source.around(node) if isinstance(x, ast.For)), None)
    if loop is None or not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load):
        return
    values: list[Any] = [value for name, value in source.assignments if name == node.id]
    if not values or any(loop in source.around(value) for value in values):
        return
    slip = f"`{node.id}` is not loaded in this loop, so it is the same, stale tile at every step"
    parts: list[Any] = list(ast.walk(values[-1]))
    for load in (x for x in parts if called(x) == "load" and len(x.args) > 1):
        whole, index = ast.unparse(values[-1]), [code(x) for x in getattr(load.args[1], "elts", [])]
        moving = ([*index[:at], code(loop.target), *index[at + 1 :]] for at in range(len(index)))
        for new in [index, *moving]:
            text = whole.replace(
                code(load.args[1]), f"({', '.join(new)}{',' * (len(new) == 1)})", 1
            )
            mend = replacing(source, node, text, "stale-value", slip, COMMON, "stale")
            if source.uses[node.id] == 1:  # the old load would only cost bytes
                mend = mend._replace(changes=(*mend.changes, Change(*source.span(values[-1]), "0")))
            yield mend._replace(cure=f"with `{text}` at each step")


def shadows(source: Source, node: Any) -> Iterator[Mend]:
    """A loop's variable has the name of one that is still needed. Some of its uses are renamed."""
    if not isinstance(node, ast.For) or not isinstance(node.target, ast.Name):
        return
    if not any(x == node.target.id and at.lineno < node.lineno for x, at in source.assignments):
        return
    uses = [x for x in source.reads if x.id == node.target.id and node in source.around(x)]
    slip = f"the loop's variable is called `{node.target.id}`, and overwrites the one from above"
    for size in range(1, len(uses) + 1) if len(uses) <= 5 else ():
        for some in combinations(uses, size):
            changes = tuple(Change(*source.span(x), "step_") for x in (node.target, *some))
            cure = "if the loop's variable has a name of its own"
            yield Mend(source, node, changes, "wrong-variable", slip, COMMON, None, cure)


def other_axes(source: Source, node: Any) -> Iterator[Mend]:
    """A load's index and its shape are both changed, to run along the other axis."""
    load: Any = node.value if isinstance(node, ast.Subscript) else node
    if called(load) != "load" or len(load.args) < 3:
        return
    array, index, shape = load.args[:3]
    indices, sides = ([code(x) for x in getattr(part, "elts", [part])] for part in (index, shape))
    options = [(indices[::-1], sides[::-1])] if len(sides) == 2 and load is node else []
    if len(sides) == 1:
        names = source.in_scope(node, NUMBER)
        others = product(sorted(source.counters), (x for x in names if x not in source.counters))
        options = [([at], [side]) for at, side in others if [at] != indices and [side] != sides]
    for new in options:
        rest = [*map(ast.unparse, load.args[3:] + load.keywords)]
        parts = [code(array), *(f"({', '.join(x)}{',' * (len(x) == 1)})" for x in new), *rest]
        slip = f"the index and the shape of this tile of {code(array)} follow the wrong axes"
        text = f"{code(load.func)}({', '.join(parts)})"
        yield replacing(source, node, text, "wrong-index", slip, USUAL)


def masks(source: Source, node: Any) -> Iterator[Mend]:
    """An access gets a mask that the kernel already has, in place of its own or as well."""
    if called(node) not in LOADS + STORES or ARRAY not in map(source.sort, node.args):
        return
    old = next((x.value for x in node.keywords if x.arg == "mask"), None)
    used = [x.value for x in source.nodes if isinstance(x, ast.keyword) and x.arg == "mask"]
    named = [
        name
        for name, value in source.assignments
        if any(isinstance(x, ast.Compare) for x in ast.walk(value))
    ]
    terms = [x for mask in used for x in ast.walk(mask) if isinstance(x, ast.Compare)]
    guards = [f"({x.id} >= 0)" for x in source.reads if _is_loaded_index(source, x, node)]
    for new in dict.fromkeys([*named, *map(code, [*used, *terms]), *guards]):
        slip = f"this `{called(node)}` moves elements that a mask has to leave out"
        if old is None:
            text = f"{ast.unparse(node)[:-1]}, mask={new})"
            yield replacing(source, node, text, "wrong-mask", slip, COMMON + 0.5, new)
        elif new not in code(old):
            yield replacing(source, old, f"{code(old)} & {new}", "wrong-mask", slip, USUAL, new)


def _is_loaded_index(source: Source, name: ast.Name, call: ast.Call) -> bool:
    """Such indices are often negative where there is nothing to do."""
    values = (value for one, value in source.assignments if one == name.id)
    loaded = any(called(x) in LOADS for value in values for x in ast.walk(value))
    return loaded and call in source.around(name) and source.role(name) == "indices"


def counts(source: Source, node: Any) -> Iterator[Mend]:
    """The end of a loop, or a side of the grid, becomes the number of tiles along some axis."""
    parent: Any = source.parents[node]
    if called(parent) == "range":
        is_count = node in parent.args[:2][-1:]
    else:
        is_count = isinstance(parent, ast.Tuple) and source.role(parent) == "grid"
    if not is_count or not isinstance(node, ast.expr) or isinstance(node, ast.Starred):
        return
    sides = [x for x in source.in_scope(node, NUMBER) if x in source.parameters]
    for array, axis, side in product(source.in_scope(node, ARRAY)[:2], (1, 0), sides):
        slip = f"{quoted(node)} is not the number of tiles along that axis"
        text = f"tl.cdiv({array}.shape[{axis}], {side})"
        rank = RARE if called(node) == "cdiv" else USUAL + 0.3
        yield replacing(source, node, text, "wrong-loop", slip, rank)
