"""Mends that put one word in place of another: a variable, a number, a string or a function."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tilelab.checks.diagnosis.mends.mend import COMMON, RARE, REMOTE, USUAL, Mend, code, replacing
from tilelab.checks.diagnosis.mends.source import ARRAY, NUMBER, STORES, TILE, Source, called

# Words that are taken for one another.
FUNCTIONS = [
    ("maximum", "minimum"),
    ("max", "min", "sum"),
    ("exp", "exp2"),
    ("sqrt", "rsqrt"),
    ("floor", "ceil"),
    ("store", "atomic_add"),
    ("scatter", "scatter_add"),
    ("sum", "cumsum"),
    ("program_id", "num_programs"),
    ("float16", "float32", "float64"),
    ("permutations", "combinations"),
    ("append", "extend"),
    ("compute_at", "reverse_compute_at"),
    ("cache_read", "cache_write"),
    ("parallel", "vectorize", "unroll"),
    ("spatial", "reduce"),
    ("S", "R"),
]
STRINGS = [
    ("float32", "int32", "float16", "bfloat16", "float64", "int8", "int16", "int64"),
    ("Mat", "Left", "Right", "Acc", "Vec"),
    ("SR", "RS", "SS", "RR"),
    ("A", "B", "C"),
]
LOOP_NAME = re.compile(r"(\w+\.)?[ijk](_[01])?")


def variables(source: Source, node: Any) -> Iterator[Mend]:
    if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load):
        return
    parent = source.parents[node]
    in_front = getattr(parent, "func", None) or getattr(parent, "value", None)
    if node.id not in source.locals and node is in_front and getattr(parent, "attr", 0) != "shape":
        return  # a module, a function or a kernel
    sort, role = source.sort(node), source.role(node)
    for name in source.in_scope(node, sort):
        if name == node.id:
            continue
        # A slip tends to leave the right variable unused, and seldom makes the only use of another.
        rank = USUAL - (not source.uses[name]) + 1.5 * (source.uses[node.id] == 1)
        rank += 1.5 * (sort == NUMBER and (node.id in source.counters) != (name in source.counters))
        rank += 0.8 * (sort == TILE and source.uses[name] > 0 and not _akin(source, node.id, name))
        if role in ("index", "indices", "offset") and name in source.counters:
            rank = COMMON if node.id in source.counters or not source.uses[name] else rank
        rank -= source.span(node)[0] / 1e6  # of two like lines, the later is the careless copy
        cause, slip = "wrong-variable", f"`{node.id}` is used where `{name}` belongs"
        if sort == TILE and _made_from(source, name, node.id):
            cause, slip = (
                "stale-value",
                f"`{node.id}` is out of date here: the new value is `{name}`",
            )
            rank = COMMON
        yield replacing(source, node, name, cause, slip, rank, (node.id, name))
    is_step = isinstance(parent, ast.AugAssign)
    if (is_step or role in ("index", "offset", "loop", "address")) and sort == NUMBER:
        for number in "1" if isinstance(getattr(parent, "op", None), ast.Mult) else "01":
            slip = f"`{node.id}` is used where {number} belongs"
            yield replacing(
                source,
                node,
                number,
                "wrong-variable",
                slip,
                USUAL if is_step else RARE,
                (node.id, number),
            )
    for size in _sizes(source, node) if sort == NUMBER and role != "index" else ():
        slip = f"`{node.id}` is used where `{size}` belongs"
        yield replacing(source, node, size, "wrong-variable", slip, RARE, (node.id, size))
    for number in "24" if sort == NUMBER and not role else ():
        slip = f"`{node.id}` is used where {number} belongs"
        yield replacing(
            source, node, number, "wrong-variable", slip, REMOTE if source.has_tiles else RARE
        )


def _akin(source: Source, one: str, other: str) -> bool:
    """Whether their names have a word in common, or `other` is worked out from `one`."""
    values = (value for name, value in source.assignments if name == other)
    made_from = any(getattr(x, "id", "") == one for value in values for x in ast.walk(value))
    return bool(set(one.split("_")) & set(other.split("_"))) or made_from


def _made_from(source: Source, new: str, old: str) -> bool:
    """Whether `new` is the next value of the running result `old`."""
    values = [value for name, value in source.assignments if name == new]
    updates = (x for x in values if called(x) == "maximum" or isinstance(x, ast.BinOp))
    starts = [called(value) for name, value in source.assignments if name == old]
    running = any(start in ("zeros", "full") for start in starts)
    return running and any(getattr(x, "id", "") == old for one in updates for x in _operands(one))


def _operands(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right] if isinstance(node.op, ast.Add) else []
    return list(node.args)


def _sizes(source: Source, node: ast.AST) -> list[str]:
    return [
        f"{array}.shape[{axis}]" for array in source.in_scope(node, ARRAY)[:1] for axis in (1, 0)
    ]


def expressions(source: Source, node: Any) -> Iterator[Mend]:
    """A variable, or another array's side, in place of a number that is worked out or looked up."""
    if source.sort(node) == TILE and isinstance(node, ast.Call) and called(node) not in STORES:
        for name in source.in_scope(node, TILE):
            slip = f"`{ast.unparse(node)}` is used where `{name}` belongs"
            rank: float = USUAL if not source.uses[name] else RARE + (called(node) != "load")
            yield replacing(source, node, name, "wrong-variable", slip, rank)
    if source.sort(node) != NUMBER:
        return
    is_an_id = called(node) == "program_id" and source.role(node) == "index"
    if is_an_id or getattr(source.parents[node], "arg", "") == "address":
        slip = f"`{ast.unparse(node)}` is used where 0 belongs"
        yield replacing(source, node, "0", "wrong-number", slip, USUAL)
    is_side = isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape"
    if not (
        is_side or called(node) in ("program_id", "len", "cdiv") or isinstance(node, ast.BinOp)
    ):
        return
    sides = [f"{x}.shape[{axis}]" for x in source.in_scope(node, ARRAY)[:2] for axis in (1, 0, 2)]
    for new in source.in_scope(node, NUMBER) + sides * (is_side or called(node) == "len"):
        slip = f"`{ast.unparse(node)}` is used where `{new}` belongs"
        rank = USUAL if is_side or called(node) == "program_id" else REMOTE
        if new in source.counters and not source.uses[new]:
            rank = COMMON
        yield replacing(source, node, new, "wrong-variable", slip, rank)


def numbers(source: Source, node: Any) -> Iterator[Mend]:
    """A whole constant, such as `2`, `-1e9` or `-np.inf`."""
    if (value := _value(node)) is None or _value(parent := source.parents[node]) is not None:
        return
    old, role = ast.unparse(node), source.role(node)
    if role == "axis":
        return
    if called(parent) == "program_id" or getattr(getattr(parent, "value", 0), "attr", 0) == "shape":
        for axis in {0, 1, 2} - {value}:
            slip = f"`{ast.unparse(parent)}` is that of the wrong axis"
            yield replacing(source, node, str(axis), "wrong-variable", slip, COMMON, (old, axis))
        return
    extreme = role in ("fill", "start") or called(parent) == "where" or abs(value) > 1e5
    others: list[Any] = ["-np.inf", "np.inf", 0, 1] if extreme else []
    if abs(value) < 1e5:
        others += [value - 1, value + 1] if isinstance(value, int) else [1 - value]
        others += [0, 1, -value, 2 * value, value // 2 if value % 2 == 0 else value / 2]
    if isinstance(getattr(parent, "op", None), ast.Pow):
        others = [0.5, 2, *others] if node is getattr(parent, "right", None) else [2]
    pointless: dict[type, tuple[int, ...]]  # `extras` takes such a term out
    pointless = {ast.Mult: (0, 1), ast.Div: (1,), ast.Add: (0,), ast.Sub: (0,)}
    for new in dict.fromkeys(others):
        if new not in (value, *pointless.get(type(getattr(parent, "op", None)), ())):
            slip = f"`{old}` is used where `{new}` belongs"
            rank: float = USUAL if extreme or not role or new in (0, 1) else RARE
            yield replacing(source, node, str(new), "wrong-number", slip, rank, (old, new))
    for array in source.in_scope(node, ARRAY)[:1] if role == "address" and value in (2, 4) else ():
        slip = f"an element is taken to have {old} bytes, whatever its dtype"
        yield replacing(source, node, f"{array}.itemsize", "wrong-number", slip, COMMON, "itemsize")
    for axis in (0, 1) if value == 0 and role in ("index", "loop") and source.has_tiles else ():
        slip = f"it is 0 in every program, where it has to be `tl.program_id({axis})`"
        yield replacing(source, node, f"tl.program_id({axis})", "wrong-number", slip, USUAL, axis)
    for name in () if extreme else source.in_scope(node, NUMBER):
        slip = f"it is always {old}, where it has to be `{name}`"
        if role not in ("index", "offset", "address"):
            slip = f"the fixed number {old} is used where `{name}` belongs"
        rank = RARE - (not source.uses[name]) + 0.5 * (role == "shape")
        if role in ("index", "offset") and (name in source.counters or not source.uses[name]):
            rank = COMMON - (not source.uses[name])
        yield replacing(source, node, name, "wrong-number", slip, rank, (role, old, name))


def constants(source: Source, node: Any, known: Iterable[float]) -> Iterator[Mend]:
    """A number that the specification uses is put in, as a factor or in place of another."""
    is_number = _value(node) is not None or (isinstance(node, ast.Name) and node in source.reads)
    for number in known if not source.role(node) else ():
        if is_number and source.sort(node) == NUMBER:
            slip = f"`{ast.unparse(node)}` is used where {number} belongs"
            yield replacing(source, node, str(number), "wrong-number", slip, USUAL)
        elif source.sort(node) == TILE and (is_number or called(node) == "load"):
            slip = f"the factor {number} is missing from `{ast.unparse(node)}`"
            yield replacing(
                source, node, f"{number} * {code(node)}", "missing-operation", slip, RARE
            )


def _value(node: ast.AST) -> Any:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (value := _value(node.operand)) is None else -value
    if getattr(node, "attr", "") == "inf":
        return float("inf")
    return (
        node.value if isinstance(node, ast.Constant) and type(node.value) in (int, float) else None
    )


def strings(source: Source, node: Any) -> Iterator[Mend]:
    if not isinstance(node, ast.Constant) or isinstance(source.parents[node], ast.Expr):
        return
    others: list[Any] = [not node.value] if type(node.value) is bool else []
    if type(node.value) is str:
        others = [x for family in STRINGS if node.value in family for x in family]
        if LOOP_NAME.fullmatch(node.value):
            loops = [axis + level for axis in "ijk" for level in ("_0", "_1", "")]
            old = node.value
            others = sorted(loops, key=lambda loop: (len(loop) != len(old), loop[1:] != old[1:]))
            others += [f"{block}.{node.value.rpartition('.')[2]}" for block in ("C_rf", "C")]
        written = (getattr(x, "value", None) for x in source.nodes if isinstance(x, ast.Constant))
        others = others or [x for x in written if type(x) is str and len(x) < 20]
    for at, new in enumerate(dict.fromkeys(x for x in others if x != node.value)):
        cause = "wrong-dtype" if new in STRINGS[0] else "wrong-argument"
        slip = f"`{node.value!r}` is used where `{new!r}` belongs".replace("'", '"')
        rank = (USUAL if source.has_tiles else COMMON) + at / 3
        yield replacing(source, node, repr(new), cause, slip, rank, (node.value, new))


def functions(source: Source, node: Any) -> Iterator[Mend]:
    if not (old := called(node)):
        return
    owner = f"{code(node.func.value)}." if isinstance(node.func, ast.Attribute) else ""
    others = [owner + x for family in FUNCTIONS if old in family for x in family if x != old]
    if old in ("max", "min") and not owner and source.sort(node) == TILE:
        others = [f"tl.{old}imum"]
    if old in ("float", "float64"):
        others += ["np.float32", "np.float16"]
    if old in ("list", "set"):
        others = ["sorted", "set"]
    for new in others:
        word = new.removeprefix(owner)
        rank = COMMON if word[:3] in ("max", "min") and old != "sum" else USUAL
        slip = f"`{old}` is used where `{word}` belongs"
        yield replacing(source, node.func, new, "wrong-operation", slip, rank, (old, word))
