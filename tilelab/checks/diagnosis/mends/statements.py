"""Mends to whole statements: how they assign, where they stand, and whether they are there."""

import ast
import re
import textwrap
from collections.abc import Iterator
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
from tilelab.checks.diagnosis.mends.operators import SIGNS
from tilelab.checks.diagnosis.mends.source import LOOPS, NUMBER, STORES, TILE, Source, called

BLOCKS = (*LOOPS, ast.If, ast.With)


def assignments(source: Source, node: Any) -> Iterator[Mend]:
    if isinstance(node, ast.Assign) and not isinstance(node.targets[0], ast.Tuple):
        name, value = code(node.targets[0]), ast.unparse(node.value)
        if source.in_loop(node) and ("[" in name or name in _set_before_loop(source, node)):
            slip = f"each time round the loop, `=` replaces the running `{name}`"
            larger = "tl.maximum" if source.sort(node.value) == TILE else "max"
            for text in (f"{name} += {value}", f"{name} = {larger}({name}, {value})"):
                yield replacing(source, node, text, "accumulator-overwritten", slip, COMMON, "=")
            forgets = source.sort(node.value) == TILE and not re.search(
                rf"\b{re.escape(name)}\b", value
            )
            for factor in source.in_scope(node.value, TILE) if forgets else ():
                text = f"{name} = {name} * {factor} + {code(node.value)}"
                yield replacing(source, node, text, "accumulator-overwritten", slip, USUAL)
        for other in source.in_scope(node.value, source.sort(node.value)):
            if other != name and (not source.uses[name] or source.in_loop(node)):
                slip = f"the result goes to `{name}`, so `{other}` keeps its old value"
                rank = RARE if source.uses[name] else COMMON
                yield replacing(source, node, f"{other} = {value}", "unused-result", slip, rank)
    if isinstance(node, ast.AugAssign):
        old = SIGNS.get(type(node.op), "")
        for new in (x for x in ("", "+", "-", "*", "/") if x != old):
            text = f"{code(node.target)} {new}= {ast.unparse(node.value)}"
            slip = f"`{old}=` is used where `{new}=` belongs"
            yield replacing(source, node, text, "wrong-operation", slip, USUAL, (old, new))
    if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
        value = ast.unparse(node.value)
        if called(node.value) in (*STORES, "print", "append"):
            return
        names = (x.id for x in ast.walk(node.value) if isinstance(x, ast.Name))
        for at, name in enumerate(dict.fromkeys(x for x in names if x in source.locals)):
            slip = (
                f"this makes a new value and leaves `{name}` as it was: the result is not assigned"
            )
            yield replacing(source, node, f"{name} = {value}", "unused-result", slip, COMMON, at)


def moves(source: Source, node: Any) -> Iterator[Mend]:
    """A statement goes into or out of a block, elsewhere among its neighbours, or away."""
    if not isinstance(node, ast.stmt) or isinstance(node, ast.FunctionDef):
        return
    parent: Any = source.parents[node]
    body = parent.body if node in getattr(parent, "body", ()) else getattr(parent, "orelse", [])
    if node not in body:
        return
    at, what = body.index(node), quoted(node)

    def mend(place: Change | None, slip: str, cure: str, rank: int, habit: object = None) -> Mend:
        changes = (Change(*source.span(node), "pass"), *([place] if place else []))
        cause = "misplaced-line" if place else "extra-operation"
        return Mend(source, node, changes, cause, f"{what} {slip}", rank, habit, cure)

    if isinstance(parent, BLOCKS):
        slip, habit = f"is inside {_block(parent)}", (parent, "out")
        if at == len(body) - 1 or not isinstance(node, BLOCKS):
            rank = COMMON if at == len(body) - 1 else RARE
            yield mend(
                _after(source, parent, node), slip, "with it after that, unindented", rank, habit
            )
        rank = COMMON if at == 0 else USUAL
        yield mend(_before(source, parent, node), slip, "with it before that", rank, (parent, "up"))
    for other in body:
        if other is node:
            continue
        later = other.lineno > node.lineno
        if isinstance(other, BLOCKS):
            inside = (
                _before(source, other.body[0], node)
                if later
                else _after(source, other.body[-1], node)
            )
            rank = COMMON if abs(body.index(other) - at) == 1 else USUAL
            slip = f"is outside {_block(other)}"
            yield mend(inside, slip, "with it indented inside", rank, (other, later))
            if later and isinstance(other, LOOPS) and len(other.body) > 1:
                yield mend(_after(source, other.body[0], node), slip, "with it inside", RARE)
        place = (_after if later else _before)(source, other, node)
        slip, side = ("comes too early", "after") if later else ("comes too late", "before")
        rank = USUAL if source.in_loop(node) or abs(body.index(other) - at) == 1 else RARE
        yield mend(place, slip, f"with it {side} {quoted(other)}", rank)
    yield mend(None, "does not belong here", "without it", USUAL)


def updates(source: Source, node: Any) -> Iterator[Mend]:
    """A line is missing: a loop never hands on a new value, or a function never returns one."""
    if not isinstance(node, ast.stmt):
        return

    def mend(where: Any, line: str, cause: str, slip: str, rank: int) -> Mend:
        change = _after(source, where, ast.parse(line))
        cure = f"with `{line}` after line {source.line(where).number}"
        return Mend(source, where, (change,), cause, slip, rank, None, cure)

    if isinstance(node, LOOPS):
        last, inside = node.body[-1], set(ast.walk(node))
        changed = {name for name, where in source.bindings if where in inside}
        before = {x for x, value in source.assignments if value.lineno < node.lineno} - changed
        for old in sorted(before):
            for new in sorted(x for x in changed if source.sorts.get(x) == source.sorts.get(old)):
                slip = f"`{old}` is never updated in the loop, so it keeps its start value"
                rank = USUAL if source.sorts.get(old, NUMBER) == TILE else RARE
                yield mend(last, f"{old} = {new}", "stale-value", slip, rank)
    if node is source.tree.body[-1] and not isinstance(node, ast.Return):
        slip = "the function returns nothing"
        names = [x.name for x in source.tree.body if isinstance(x, ast.FunctionDef)]
        for name in names + sorted(source.locals):
            if not source.has_tiles:
                yield mend(node, f"return {name}", "missing-operation", slip, USUAL)


def second_passes(source: Source, node: Any) -> Iterator[Mend]:
    """The store that ends a loop goes into a second loop, with the loads that it may need."""
    if not isinstance(node, ast.For) or called(getattr(node.body[-1], "value", None)) != "store":
        return
    *rest, store = node.body
    loads = [x for x in rest if called(getattr(x, "value", None)) == "load"]
    for body in ([store], [*loads, store]):
        second = ast.copy_location(ast.For(node.target, node.iter, body, []), node)
        changes = Change(*source.span(store), "pass"), _after(source, node, second)
        slip = "tiles are stored before the running results that they use are complete"
        cure = "with the store in a second loop, after this one"
        yield Mend(source, store, changes, "misplaced-line", slip, COMMON, None, cure)


def _set_before_loop(source: Source, node: ast.stmt) -> set[str]:
    loop = next(x for x in source.around(node) if isinstance(x, LOOPS))
    return {name for name, value in source.assignments if value.lineno < loop.lineno}


def _block(node: ast.stmt) -> str:
    return quoted(node).replace(":`", "`")


def _indented(new: ast.AST, like: ast.stmt) -> str:
    return textwrap.indent(ast.unparse(new), " " * like.col_offset) + "\n"


def _before(source: Source, where: ast.stmt, new: ast.AST) -> Change:
    at = source.line_starts[where.lineno - 1]
    return Change(at, at, _indented(new, where))


def _after(source: Source, where: Any, new: ast.AST) -> Change:
    at = source.line_starts[where.end_lineno]
    return Change(at, at, _indented(new, where))
