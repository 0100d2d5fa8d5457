"""Mends to arithmetic: another operator, order, rounding or grouping, and a term more or less."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from tilelab.checks.diagnosis.mends.mend import (
    COMMON,
    RARE,
    REMOTE,
    USUAL,
    Change,
    Mend,
    code,
    quoted,
    replacing,
)
from tilelab.checks.diagnosis.mends.source import (
    ARRAY,
    MAKE_TILES,
    NUMBER,
    STORES,
    TILE,
    Source,
    called,
)

SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.MatMult: "@", ast.BitXor: "^", ast.BitAnd: "&", ast.BitOr: "|"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.In: "in", ast.NotIn: "not in", ast.And: "and", ast.Or: "or"},
}
MODULES = ("tl", "np", "T", "math")
INSTEAD = {
    **{"+": "- *", "-": "+ /", "*": "/ + @ ** //", "/": "* // -", "//": "% / *", "%": "//"},
    **{"**": "*", "@": "*", "^": "**", "&": "|", "|": "&", "and": "or", "or": "and"},
    **{"<": "<= > >=", "<=": "< >= >", ">": ">= < <=", ">=": "> <= <", "==": "!= >"},
    **{"!=": "== <", "in": "not_in", "not in": "in"},
}


def parts(node: Any) -> tuple[Any, str, Any] | None:
    """The two operands of an operator, and its sign between them."""
    if isinstance(node, ast.BinOp):
        return node.left, SIGNS.get(type(node.op), ""), node.right
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        return node.left, SIGNS.get(type(node.ops[0]), ""), node.comparators[0]
    if isinstance(node, ast.BoolOp) and len(node.values) == 2:
        return node.values[0], SIGNS[type(node.op)], node.values[1]
    return None


def signs(source: Source, node: Any) -> Iterator[Mend]:
    if not (found := parts(node)):
        return
    left, old, right = found
    for new in (x.replace("_", " ") for x in INSTEAD.get(old, "").split()):
        cause, slip = "wrong-operation", f"`{old}` is used where `{new}` belongs"
        if {old, new} == {"*", "/"}:
            done, due = ("multiplies", "divide") if old == "*" else ("divides", "multiply")
            cause, slip = "inverted", f"this {done} by {quoted(right)}, and has to {due} by it"
        if (new == "@" and source.sort(right) != TILE) or (
            new == "**" and "2" not in (code(left), code(right))
        ):
            continue
        rank = COMMON if cause == "inverted" or {old, new} == {"+", "-"} else USUAL + 0.2
        if isinstance(node, ast.Compare):
            rank = COMMON
        elif source.sort(node) == NUMBER:
            rank += (source.has_tiles and source.role(node) != "mask") + ({old, new} == {"+", "*"})
        habit = "%" if {old, new} == {"%", "//"} else None
        yield replacing(source, node, f"{code(left)} {new} {code(right)}", cause, slip, rank, habit)
    if old == "+":
        larger = "tl.maximum" if source.sort(node) == TILE else "max"
        slip = f"`+` is used where `{larger}` belongs"
        text = f"{larger}({code(left)}, {code(right)})"
        yield replacing(source, node, text, "wrong-operation", slip, RARE)
    if old in ("-", "/", "//", "%", "@"):
        text, slip = f"{code(right)} {old} {code(left)}", f"{quoted(node)} is the wrong way round"
        yield replacing(
            source, node, text, "inverted", slip, COMMON + (-0.1 if old == "-" else 0.1)
        )


def rounding(source: Source, node: Any) -> Iterator[Mend]:
    def mend(text: str, slip: str, rank: float = COMMON) -> Mend:
        return replacing(source, node, text, "wrong-rounding", f"{quoted(node)} {slip}", rank, slip)

    left, sign, right = parts(node) or (node, "", node)
    if sign in ("//", "/") and source.sort(node) == NUMBER:
        slip = "rounds down, and has to round up" if sign == "//" else "has to be rounded up"
        yield mend(f"tl.cdiv({code(left)}, {code(right)})", slip)
    if sign == "+" and ast.unparse(right) == "1" and (inner := parts(left)) and inner[1] == "//":
        slip = "is one too many when the division is exact"
        yield mend(f"tl.cdiv({code(inner[0])}, {code(inner[2])})", slip)
    if called(node) == "cdiv" and len(node.args) == 2:
        top, bottom = map(code, node.args)
        yield mend(f"{top} // {bottom}", "rounds up, and has to round down", USUAL)
        yield mend(f"{top} / {bottom}", "rounds up, and must not round", USUAL)
    whole = left if sign == "+" and ast.unparse(right) == "1" else node
    if called(whole) in ("int", "round", "floor") and len(whole.args) == 1:
        slip = "does not round up" if whole is node else "is one too many for a whole number"
        yield mend(f"int(np.ceil({code(whole.args[0])}))", slip)


def brackets(source: Source, node: Any) -> Iterator[Mend]:
    if not isinstance(node, ast.BinOp) or not (found := parts(node)):
        return
    left, sign, right = found
    texts = []
    if isinstance(left, ast.BinOp) and (inner := parts(left)):
        a, b, c = code(inner[0]), code(inner[2]), code(right)
        texts += [f"{a} {inner[1]} ({b} {sign} {c})", f"({a} {sign} {c}) {inner[1]} {b}"]
    if isinstance(right, ast.BinOp) and (inner := parts(right)):
        a, b, c = code(left), code(inner[0]), code(inner[2])
        texts += [f"({a} {sign} {b}) {inner[1]} {c}"]
    for at, text in enumerate(texts):
        slip = f"the operations in {quoted(node)} are done in the wrong order"
        yield replacing(source, node, text, "wrong-order", slip, USUAL, ("brackets", sign, at))


def reach(source: Source, node: Any) -> Iterator[Mend]:
    """An operation moves into or out of a call: `f(a) - b` for `f(a - b)`, or the reverse."""

    def moved(call: Any, old: ast.expr, new: str) -> str:
        swapped = (new if x is old else ast.unparse(x) for x in call.args + call.keywords)
        inner = getattr(call.func, "value", None) is old
        return f"{f'({new}).{called(call)}' if inner else code(call.func)}({', '.join(swapped)})"

    def operands(call: Any) -> list[Any]:
        given = [getattr(call.func, "value", None), *call.args]
        return [
            x for x in given if x and code(x) not in MODULES and source.sort(x) == source.sort(call)
        ]

    if isinstance(node, ast.BinOp) and (found := parts(node)) and called(node.left):
        what = f"{found[1]} {code(node.right)}"
        slip = f"`{what}` is done after the `{called(node.left)}`, and belongs inside it"
        for x in operands(node.left):
            text = moved(node.left, x, f"{code(x)} {what}")
            yield replacing(source, node, text, "wrong-order", slip, USUAL)
    for x in operands(node) if called(node) not in ("", *STORES) else ():
        if isinstance(x, ast.BinOp) and (found := parts(x)):
            what = f"{found[1]} {code(x.right)}"
            slip = f"`{what}` is done inside the `{called(node)}`, and belongs after it"
            text = f"{moved(node, x, code(x.left))} {what}"
            yield replacing(source, node, text, "wrong-order", slip, USUAL + 0.3)


def exchanges(source: Source, node: Any) -> Iterator[Mend]:
    """Two arguments, or two items of a tuple or a list, change places."""
    items = node.args if isinstance(node, ast.Call) else getattr(node, "elts", [])
    if called(node) in ("maximum", "minimum", "max", "min"):
        return
    if isinstance(node, ast.Tuple) and len(items) == 3:
        for turn in (1, 2):
            text = ", ".join(map(code, items[turn:] + items[:turn]))
            slip = f"{quoted(node)} is in the wrong order"
            yield replacing(
                source,
                node,
                text,
                "swapped",
                slip,
                COMMON + (source.role(node) == "shape"),
                ("turned", turn),
            )
    if any(isinstance(item, ast.Slice | ast.Starred) for item in items):
        return
    for (first, one), (second, other) in combinations(enumerate(items), 2):
        if code(one) != code(other):
            slip = f"{quoted(one)} and {quoted(other)} are the wrong way round"
            rank = 0.5 * (len(items) > 3) + (source.sort(one) != source.sort(other))
            rank += source.role(node) == "shape"
            rank += 2.5 * isinstance(source.parents[node], ast.For | ast.comprehension)
            assigned = getattr(source.parents[node], "value", None)
            rank += 2.5 * (
                isinstance(source.parents[node], ast.Assign) and isinstance(assigned, ast.Tuple)
            )
            rank += 2 * (called(node) in MAKE_TILES and first == 0 and called(node) != "dot")
            rank += 0.7 * (called(node) == "load" or (called(node) == "dot" and second == 2))
            call = called(node) or called(source.parents[node])
            habit: object = source.role(node), call, first - len(items), second - len(items)
            habit = habit if source.role(node) or not source.has_tiles else None
            there = replacing(source, one, code(other), "swapped", slip, rank, habit)
            back = replacing(source, other, code(one), "swapped", slip, rank)
            yield there._replace(node=node, changes=there.changes + back.changes)
    if isinstance(node, ast.IfExp):
        text = f"{code(node.orelse)} if {code(node.test)} else {code(node.body)}"
        yield replacing(
            source, node, text, "swapped", "the branches are the wrong way round", USUAL
        )


def crossings(source: Source, node: Any) -> Iterator[Mend]:
    """Two variables, or two calls of one function, change places all through a statement."""
    if not isinstance(node, ast.Assign | ast.AugAssign | ast.Return | ast.Expr):
        return
    alike: dict[object, dict[str, list[ast.AST]]] = defaultdict(lambda: defaultdict(list))
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part in source.reads and part.id in source.locals:
            alike[source.sort(part)][part.id].append(part)
        elif called(part):
            alike[called(part), None][code(part)].append(part)
    for places in alike.values():
        for one, other in combinations(places, 2):
            slip = f"`{one}` and `{other}` have each other's places"
            both = [(x, other) for x in places[one]] + [(x, one) for x in places[other]]
            changes = tuple(Change(*source.span(x), text) for x, text in both)
            yield Mend(
                source,
                node,
                changes,
                "swapped",
                slip,
                USUAL + source.has_tiles,
                None,
                "with them exchanged",
            )


def extras(source: Source, node: Any) -> Iterator[Mend]:
    """An operation is left out."""
    options: list[tuple[Any, str]] = []
    if (found := parts(node)) and not isinstance(node, ast.Compare):
        left, sign, right = found
        options = [(left, f"`{sign} {code(right)}`"), (right, f"`{code(left)} {sign}`")]
    elif isinstance(node, ast.UnaryOp):
        options = [(node.operand, "the negation")]
    elif getattr(node, "attr", "") == "T":
        options = [(node.value, "the transpose")]
    elif isinstance(node, ast.Subscript) and source.sort(node) == TILE:
        options = [(node.value, f"`{ast.unparse(node).removeprefix(code(node.value))}`")]
    elif called(node) and called(node) not in ("load", "range", "program_id", *STORES):
        kept: Any = [getattr(node.func, "value", None), *node.args[:2]]
        kept = [x for x in kept if x and code(x) not in MODULES]
        options = [(x, f"`{called(node)}`") for x in kept if source.sort(x) == source.sort(node)]
    for kept, what in options:
        slip = f"{what} does not belong here"
        compared = any(isinstance(x, ast.Compare) for x in source.around(node))
        if compared and "*" in what:  # just as likely, the other side lacks it
            slip = f"one side of the comparison has the factor {what}, and the other lacks it"
        if any(isinstance(x, ast.Name) and x.id not in source.locals for x in parts(node) or ()):
            continue  # what a variable from outside is for cannot be told from here
        dropped = set(ast.walk(node)) - set(ast.walk(kept))
        orphans = any(source.uses[x.id] == 1 for x in source.reads if x in dropped)
        rank = COMMON - 0.2 if what in ("`+ 1`", "`- 1`") else USUAL + 1.5 * orphans
        yield replacing(source, node, code(kept), "extra-operation", slip, rank, what)


def is_value(source: Source, node: Any) -> bool:
    """Whether an operation could be missing around this expression."""
    parent = source.parents[node]
    if isinstance(node, ast.Name):
        known = node.id in source.locals and isinstance(node.ctx, ast.Load)
        return known and (source.sort(node) == TILE or not isinstance(parent, ast.Attribute))
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Load) and source.role(node.slice) != "grid"
    results = isinstance(node, ast.BinOp | ast.Call) and called(node) not in ("range", *STORES)
    return results and not isinstance(parent, ast.Expr)


def terms(source: Source, node: Any) -> Iterator[Mend]:
    """A term or a factor is put in."""
    if not is_value(source, node) or (sort := source.sort(node)) not in (NUMBER, TILE):
        return
    role, old = source.role(node), code(node)

    def mend(text: str, slip: str, rank: float, habit: object) -> Mend:
        return replacing(source, node, text, "missing-operation", slip, rank, habit)

    if sort == NUMBER:
        is_bound = called(source.parents[node]) == "range" and not source.has_tiles
        for sign, amount in ("+", "small"), ("-", "large"):
            slip = f"{quoted(node)} is one too {amount}"
            yield mend(
                f"{old} {sign} 1", slip, COMMON + 0.5 if is_bound else RARE, (role, sign)
            )._replace(cause="off-by-one")
    if role in ("shape", "axis") or called(node) == "program_id":
        return
    names = source.in_scope(node, sort) + source.in_scope(node, NUMBER) * (sort == TILE)
    for name in ["2", *["3", "4"] * (sort == NUMBER), *names]:
        rank = (
            REMOTE - (name in names and not source.uses[name]) * 2 + (sort != _sort(source, name))
        )
        for sign in "*/+-" if name in names else "*/":
            slip = f"`{sign} {name}` is missing after {quoted(node)}"
            likely = _is_often_missing(source, node, sign, name)
            yield mend(
                f"{old} {sign} {name}",
                slip,
                COMMON + 0.7 if likely else rank,
                (role, old, sign, name),
            )
        if role in ("grid", "loop") and name in names:
            slip = f"{quoted(node)} counts elements, and has to count tiles"
            yield mend(f"tl.cdiv({old}, {name})", slip, RARE, None)
        if sort == NUMBER and name in names and not isinstance(node, ast.Name):
            slip = f"{quoted(node)} must not go past `{name}`"
            yield mend(f"min({old}, {name})", slip, rank, None)
    if role == "address" and not _in_bytes(source, node):
        for name in source.in_scope(node, ARRAY)[:1]:
            slip = f"{quoted(node)} counts elements, and an address counts bytes"
            yield mend(f"{old} * {name}.itemsize", slip, USUAL, "bytes")


def _sort(source: Source, name: str) -> str:
    return source.sorts.get(name, NUMBER)


def _is_often_missing(source: Source, node: Any, sign: str, name: str) -> bool:
    """A tile's side after its number, a running maximum inside `exp`, or a second buffer."""
    role = source.role(node)
    if code(node) in source.counters:
        return sign == "*" and name in source.parameters and role in ("mask", "offset", None)
    if called(source.parents[node]) == "exp":
        return sign == "-" and _sort(source, name) == TILE
    return role == "address" and (sign, name) == ("*", "2")


def _in_bytes(source: Source, node: ast.AST, depth: int = 3) -> bool:
    names = {getattr(part, "id", "") for part in ast.walk(node)}
    values = (value for name, value in source.assignments if name in names and depth)
    return "itemsize" in code(node) or any(_in_bytes(source, x, depth - 1) for x in values)
