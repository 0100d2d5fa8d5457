"""Where two paths meet: after an `if`, at the top of a loop, or at a helper's several `return`s.

In Triton a variable has one type on every path. `merged` finds a pattern for both values, with
a slot wherever they differ, and `conformed` gives the code that puts a value in those slots.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import FLOAT64, INT64
from tilelab.export import numbers, tiles
from tilelab.export.elementwise import as_dtype
from tilelab.export.values import (
    Lost,
    NotConstant,
    Number,
    Symbol,
    Tile,
    Value,
    code_of,
    example_of,
    fill,
    is_natural,
    is_number,
    key_of,
    kind_of,
    leaves,
    mapped,
    parts,
    rebuilt,
    roots_of,
)
from tilelab.export.writing import Function


def is_slot(leaf: Value) -> bool:
    return isinstance(leaf, Number | Tile) and not leaf.code


def needs_variable(out: Function, leaf: Value) -> bool:
    return isinstance(leaf, Tile) or (isinstance(leaf, Number) and not out.is_constant(leaf))


def described(value: Value) -> str:
    if isinstance(value, Tile):
        return f"a {value.dtype} tile of shape {value.example.shape}"
    if (items := parts(value)) is not None:
        return f"a {type(value).__name__.lower()} of {len(items)}"
    return "a number" if is_number(value) else code_of(value)


def merged(out: Function, a: Value, b: Value, test: Value = None, *, widen: bool = False) -> Value:
    """`a` is the value if `test` holds. With `widen`, it is a loop's first and may be converted."""
    if a is b or isinstance(a, Lost):
        return a
    if isinstance(b, Lost):
        return b
    ours, theirs = parts(a), parts(b)
    if ours is not None and theirs is not None and type(a) is type(b) and [*ours] == [*theirs]:
        return rebuilt(a, {x: merged(out, ours[x], theirs[x], test, widen=widen) for x in ours})
    if is_number(a) and is_number(b):
        return _merged_numbers(out, a, b, test)
    if isinstance(b, Tile) and (is_number(a) or isinstance(a, Tile)) and _fits(a, b, widen):
        natural = is_natural(a) and is_natural(b)
        sides = a.sides if isinstance(a, Tile) else b.sides
        return Tile("", b.example, sides, natural, roots_of(a, b))
    fixed = not any(isinstance(x, Symbol) for x in (*leaves(a), *leaves(b)))
    if fixed and type(a) is type(b) and np.all(a == b):
        return a
    raise NotConstant(f"{described(a)} on one path and {described(b)} on another")


def _fits(a: Value, b: Tile, widen: bool) -> bool:
    if not isinstance(a, Tile):
        return widen and (dtypes.is_float(b.dtype) or kind_of(a) is not float)
    wider = dtypes.is_float(a.dtype) == dtypes.is_float(b.dtype) and np.can_cast(a.dtype, b.dtype)
    return a.example.shape == b.example.shape and (a.dtype == b.dtype or (widen and wider))


def _merged_numbers(out: Function, a: Value, b: Value, test: Value) -> Value:
    if key_of(a) == key_of(b) and out.is_constant(a):
        return a
    kind = next(x for x in (float, int, bool) if x in (kind_of(a), kind_of(b)))
    slot = Number("", kind(1), None, roots_of(a, b), kind is not bool)
    slot = replace(slot, natural=is_natural(a) and is_natural(b))
    if test is None or None in (keys := [key_of(x) for x in (a, test, b)]):
        return slot
    key, example = fill("{} if {} else {}", *keys), kind(example_of(a if test.example else b))
    slot = replace(slot, example=example, key=key, roots=roots_of(a, b, test))
    if kind is float:
        out.make_constant(slot, "")
    return replace(slot, code=key, wide=False) if out.is_constant(slot) else slot


def type_of(leaf: Value) -> object:
    """Triton's type for a value, where that is certain."""
    if isinstance(leaf, Tile):
        return leaf.dtype, leaf.example.shape
    if isinstance(leaf, Number) and (leaf.wide or kind_of(leaf) is bool):
        return kind_of(leaf)
    return None


def facts(pattern: Value) -> list[object]:
    """All that a pattern says. A loop is translated again until this stays the same."""
    return [
        (type_of(x), x.natural, x.roots) if is_slot(x) else isinstance(x, Lost)
        for x in leaves(pattern)
    ]


def conformed(out: Function, pattern: Value, value: Value) -> list[str]:
    if isinstance(pattern, Lost):
        return []
    pairs = zip(leaves(pattern), leaves(value), strict=True)
    return [_conformed(out, slot, leaf) for slot, leaf in pairs if is_slot(slot)]


def _conformed(out: Function, slot: Value, leaf: Value) -> str:
    if isinstance(slot, Tile):
        if isinstance(leaf, Tile):
            return as_dtype(out, leaf, slot.dtype)
        return tiles.full(out, tiles.spelled(out, slot.sides), leaf, slot.dtype).code
    if slot.wide:
        return numbers.cast(out, leaf, FLOAT64 if kind_of(slot) is float else INT64)
    return fill("tl.full((), {}, tl.int1)", leaf) if out.is_constant(leaf) else code_of(leaf)


def filled(out: Function, pattern: Value, codes: Iterable[str]) -> Value:
    """The value that has these codes in the pattern's slots."""
    remaining = iter(codes)

    def leaf_for(leaf: Value, _: str) -> Value:
        if is_slot(leaf):
            return replace(leaf, code=next(remaining))
        return out.here(leaf) if isinstance(leaf, Number) and out.is_constant(leaf) else leaf

    return mapped(pattern, leaf_for)


def slots_of(pattern: Value, name: str) -> list[tuple[str, Value]]:
    """Each slot, with a name for its variable."""
    found: list[tuple[str, Value]] = []
    mapped(pattern, lambda x, label: found.append((label, x)) if is_slot(x) else None, name)
    return found
