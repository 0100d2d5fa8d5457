"""What a kernel's variables hold while it is translated.

A value that is fixed at export, such as a dtype or a literal, is the plain Python object. Any
other is a `Number`, a `Tile` or an `Array`, which carries the Triton code that computes it.
Tuples, lists and dicts stay Python's own, with such values inside.
"""

import ast
import importlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tilelab.dtypes import DType
from tilelab.errors import TileError

tl: Any = importlib.import_module("tilelab")  # the language is used only as a student uses it

Value: TypeAlias = Any
TRITON_DTYPES = {"bool": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}


class Refusal(TileError):
    """Something that Triton cannot say, and what to write instead."""

    place = ""


class NotConstant(Refusal):
    """It might be said after all, if a loop were unrolled or a condition settled at export."""


class Symbol:
    """Python cannot look at its value, so nothing is ever decided by the example by accident."""

    code: str

    def _refuse(self, *_: object) -> NoReturn:
        raise NotConstant(
            f"Python needs the value of {self.code} here, and it is only known on the GPU. "
            "Use tl.where, or put the values in an array and read one with tl.scalar"
        )

    __bool__ = __index__ = __float__ = __eq__ = __hash__ = __array__ = _refuse


@dataclass(frozen=True, eq=False)
class Number(Symbol):
    code: str
    example: Any  # its value for the example arguments, or, with no `key`, any value of its type
    key: str | None = None  # its formula in the kernel's parameters, if all programs share it
    roots: frozenset[str] = frozenset()  # the parameters that it depends on
    wide: bool = False  # certainly 64 bits
    natural: bool = False  # never negative, as long as its `roots` are not
    along: tuple[int, str] | None = None  # it is the id on this axis of the grid, times this key


@dataclass(frozen=True, eq=False)
class Tile(Symbol):
    code: str
    example: Any  # a real tile, which tilelab's own operations gave its shape and dtype
    sides: tuple[Value, ...]  # ints and Numbers
    natural: bool = False
    roots: frozenset[str] = frozenset()

    @property
    def dtype(self) -> DType:
        return self.example.dtype  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Array(Symbol):
    code: str  # the pointer
    example: Any  # a real array of one element, with the same rank and dtype
    name: str  # as a parameter of the kernel
    sizes: tuple[Number, ...]
    strides: tuple[Number, ...]

    @property
    def dtype(self) -> DType:
        return self.example.dtype  # type: ignore[no-any-return]


class Range(SimpleNamespace):
    """A `range` whose `start`, `stop` and `step` may be Numbers."""


@dataclass(frozen=True)
class Lost:
    """A variable that Python still has and Triton does not."""

    why: str


def parts(value: Value) -> dict[Any, Value] | None:
    """What a container holds, by position or name. None for any other value."""
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, tuple | list):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return value if isinstance(value, dict) else None


def rebuilt(like: Value, items: dict[Any, Value]) -> Value:
    if isinstance(like, SimpleNamespace) or hasattr(like, "_fields"):
        return type(like)(**items)
    return items if isinstance(like, dict) else type(like)(items.values())


def mapped(value: Value, change: Callable[[Value, str], Value], name: str = "") -> Value:
    """`value` with each leaf changed. `change` also gets a name for the leaf, such as `tile_0`."""
    if (items := parts(value)) is None:
        return change(value, name)
    return rebuilt(value, {at: mapped(x, change, f"{name}_{at}") for at, x in items.items()})


def leaves(value: Value) -> list[Value]:
    items = parts(value)
    return [value] if items is None else [leaf for x in items.values() for leaf in leaves(x)]


def is_fixed(value: Value) -> bool:
    return not any(isinstance(leaf, Symbol) for leaf in leaves(value))


def is_number(value: Value) -> bool:
    return isinstance(value, Number | int | float)


def plain(value: Value) -> Value:
    """numpy's scalars count as Python's numbers, as they do beside a tile."""
    return value.item() if isinstance(value, np.generic) else value


def example_of(value: Value) -> Any:
    return mapped(value, lambda leaf, _: leaf.example if isinstance(leaf, Symbol) else leaf)  # type: ignore[attr-defined]


def kind_of(number: Value) -> type:
    return type(example_of(number))


def key_of(number: Value) -> str | None:
    return number.key if isinstance(number, Number) else code_of(number)


def roots_of(*values: Value) -> frozenset[str]:
    return frozenset().union(*(x.roots for x in values if isinstance(x, Number | Tile)))


def is_natural(value: Value) -> bool:
    if isinstance(value, Tile):
        return value.natural or value.dtype.kind in "ub"
    if isinstance(value, Number):
        return value.natural or kind_of(value) is bool
    return bool(value >= 0)


def code_of(value: Value) -> str:
    if isinstance(value, Symbol):
        return value.code
    if isinstance(value, np.dtype):
        return f"tl.{TRITON_DTYPES.get(value.name, value.name)}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(code_of, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def fill(template: str, *values: Value) -> str:
    """Code from a template such as "{} * {}", with only the brackets that it needs.

    >>> fill("{} * {}", "i + 1", 4)
    '(i + 1) * 4'
    """
    codes = (f"({x if isinstance(x, str) else code_of(x)})" for x in values)
    return ast.unparse(ast.parse(template.format(*codes), mode="eval"))


def called(function: str, *arguments: Value) -> str:
    return fill(f"{function}({', '.join(['{}'] * len(arguments))})", *arguments)


def words(code: str) -> set[str]:
    """The variables that some code reads."""
    return set(re.findall(r"(?<![.\w])[^\W\d]\w*+(?!=[^=])", code))


def substituted(code: str, replacements: dict[str, str]) -> str:
    """`code` with some of its variables replaced by other code."""

    def replacement(found: re.Match[str]) -> str:
        return f"({replacements[found[0]]})" if found[0] in replacements else found[0]

    return ast.unparse(ast.parse(re.sub(r"(?<![.\w])\w+", replacement, code), mode="eval"))
