"""What each function and method that a kernel may call becomes. One row here adds one more.

A rule takes the Triton function that is being written, and then the call's own arguments.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from tilelab.dtypes import FLOAT64, INT64
from tilelab.export import accesses, along, numbers, tiles
from tilelab.export.elementwise import apply
from tilelab.export.numbers import calculate
from tilelab.export.values import (
    Array,
    NotConstant,
    Number,
    Range,
    Refusal,
    Symbol,
    Tile,
    Value,
    code_of,
    example_of,
    fill,
    is_fixed,
    is_number,
    key_of,
    kind_of,
    leaves,
    tl,
)
from tilelab.export.writing import Function

Rule = Callable[..., Value]
FOLDED = "grid_side1"  # CUDA's grid has three axes, so the first two of four share its last
MOST_UNROLLED = 256
ATOMICS = ("atomic_add", "atomic_max", "atomic_min")


def _elementwise(name: str) -> Rule:
    return lambda out, *operands, **named: apply(out, name, *operands, *named.values())


def _where(out: Function, condition: Value, x: Value, y: Value) -> Value:
    return apply(out, "where", condition, x, y)


def _grid(call: str, out: Function, axis: Value) -> Number:
    """Our last axis is the fastest, and CUDA's first is, so the axes are numbered backwards."""
    axis, plan = out.settle(axis, "the axis of the grid"), out.module.plan
    if not -plan.axes <= axis < 4:
        raise Refusal(f"the grid has no axis {axis}. Count its axes from 0")
    plan.axes = max(plan.axes, axis + 1)
    axis %= plan.axes
    code = f"tl.{call}({min(plan.axes - 1 - axis, 2)}).to(tl.int64)"
    if plan.axes == 4 and axis < 2:
        side = out.spell(FOLDED, frozenset([FOLDED]))
        second = "{} % {}" if call == "program_id" else "tl.cast({1}, tl.int64)"
        code = fill(second if axis else "{} // {}", code, side)
    along = (axis, "1") if call == "program_id" else None
    return Number(code, 1, wide=True, natural=True, along=along)


def _placing(*_: Value, **__: Value) -> NoReturn:
    raise Refusal(tiles.EXPLICIT)


LANGUAGE: dict[str, Rule] = {
    "program_id": partial(_grid, "program_id"),
    "num_programs": partial(_grid, "num_programs"),
    "cdiv": lambda out, a, b: calculate(out, "cdiv", a, b),
    "load": accesses.load,
    "view": accesses.view,
    "scalar": accesses.scalar,
    "assemble": accesses.assemble,
    **{name: partial(accesses.write, name) for name in ("store", *ATOMICS)},
    "gather": accesses.gather,
    "scatter": partial(accesses.scatter, "store"),
    "scatter_add": partial(accesses.scatter, "atomic_add"),
    "sort": along.sort,
    "concatenate": along.concatenate,
    "rand": tiles.rand,
    "zeros": tiles.zeros,
    "full": tiles.full,
    "arange": tiles.arange,
    "dot": tiles.dot,
    "where": _where,
    "abs": _elementwise("absolute"),
    **{
        name: _elementwise(name)
        for name in (
            *("maximum", "minimum", "exp", "exp2", "log", "log2", "sqrt", "rsqrt"),
            *("sin", "cos", "tanh", "sigmoid", "erf", "floor", "ceil"),
        )
    },
    **dict.fromkeys(("move", "extract", "empty"), _placing),
}
TILE_METHODS: dict[str, Rule] = {
    "astype": tiles.astype,
    "reshape": tiles.reshape,
    "transpose": tiles.transpose,
    "bitcast": tiles.bitcast,
    "cumsum": along.cumsum,
    **{name: partial(along.reduction, name) for name in ("sum", "max", "min")},
    **{name: partial(along.position, name) for name in ("argmax", "argmin")},
}


def shape_of(out: Function, value: Tile | Array) -> tuple[Value, ...]:
    return value.sizes if isinstance(value, Array) else tiles.spelled(out, value.sides)


ATTRIBUTES: dict[str, Rule] = {
    "shape": shape_of,
    "ndim": lambda out, x: x.example.ndim,
    "dtype": lambda out, x: x.dtype,
    "itemsize": lambda out, x: x.example.itemsize,
    "size": lambda out, x: numbers.product(out, shape_of(out, x)),
    "nbytes": lambda out, x: numbers.product(out, [*shape_of(out, x), x.example.itemsize]),
    "T": lambda out, x: tiles.swap_last_axes(out, tiles.a_tile(x)),
}


def items(out: Function, value: Value) -> list[Value]:
    """The items of a sequence, which is unrolled: Triton can only loop over a range."""
    if isinstance(value, Range):
        value = range(*out.settle((value.start, value.stop, value.step), "this range"))
    if isinstance(value, Tile):
        raise Refusal("Triton cannot loop over a tile's rows. Load each row by itself")
    if not isinstance(value, tuple | list | dict | range | str):
        raise Refusal("only a range, a tuple or a list can be looped over. Make this a tuple")
    if len(value) > MOST_UNROLLED:
        raise Refusal(
            f"these {len(value):,} items would each need their own code. Loop over a range, and "
            "read what else is needed from an array with tl.scalar"
        )
    return list(value)


def _range(out: Function, *bounds: Value) -> Range:
    range(*(kind_of(x)(1) for x in bounds))  # for Python's own errors
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return Range(start=start, stop=stop, step=step)


def _length(out: Function, value: Value) -> Value:
    if isinstance(value, Range):
        rising = out.settle(calculate(out, "greater", value.step, 0), "the sign of the step")
        ends = (value.stop, value.start) if rising else (value.start, value.stop)
        span = calculate(out, "maximum", calculate(out, "subtract", *ends), 0)
        return calculate(out, "cdiv", span, calculate(out, "absolute", value.step))
    return shape_of(out, value)[0] if isinstance(value, Tile | Array) else len(value)


def _reversed(out: Function, value: Value) -> Value:
    if not isinstance(value, Range):
        return items(out, value)[::-1]
    end = value.stop
    if key_of(value.step) != "1":
        end = calculate(
            out, "add", value.start, numbers.product(out, [_length(out, value), value.step])
        )
    start, stop = (calculate(out, "subtract", x, value.step) for x in (end, value.start))
    return Range(start=start, stop=stop, step=calculate(out, "negative", value.step))


def _extreme(name: str, out: Function, *values: Value) -> Value:
    values = values if len(values) > 1 else tuple(items(out, values[0]))
    if not all(map(is_number, values)):
        raise Refusal(f"min and max take numbers here. For tiles, write tl.{name}")
    return reduce(lambda a, b: calculate(out, name, a, b), values)


def _fold(name: str, first: Value, out: Function, values: Value, start: Value = None) -> Value:
    start = first if start is None else start
    return reduce(lambda a, b: apply(out, name, a, b), items(out, values), start)


def all_or_any(name: str, out: Function, values: Value) -> Value:
    tests = [numbers.truth(out, x) for x in items(out, values)]
    if any(x is (name == "or") for x in tests):
        return name == "or"
    tests = [x for x in tests if isinstance(x, Number)] or [name == "and"]
    return reduce(lambda a, b: calculate(out, f"bitwise_{name}", a, b), tests)


def _convert(kind: type, out: Function, value: Value) -> Value:
    if not isinstance(value, Number):
        return kind(value)
    if kind_of(value) is kind:
        return value
    if value.key is not None and float in (kind, kind_of(value)):
        return numbers.constant_call(out, f"{kind.__name__}({{}})", kind, value)
    if out.is_constant(value):
        return numbers.constant_call(out, "int({})", int, value)
    code = numbers.cast(out, value, FLOAT64 if kind is float else INT64)
    return replace(value, code=code, example=kind(1), key=None, wide=True, along=None)


def _product(out: Function, *sequences: Value) -> list[Value]:
    return items(out, list(itertools.product(*(items(out, x) for x in sequences))))


def _print(out: Function, *values: Value, **_: Value) -> None:
    label = ""
    for one in leaves(values):
        if isinstance(one, Number | Tile):
            out.emit(f"tl.device_print({label!a}, {one.code})")
            label = ""
        else:
            label = f"{label} {one if isinstance(one, str) else code_of(one)}".strip()
    if label:
        out.emit(f"tl.device_print({label!a})")


BUILTINS: dict[Any, Rule] = {
    range: _range,
    len: _length,
    reversed: _reversed,
    tuple: lambda out, x=(): tuple(items(out, x)),
    list: lambda out, x=(): items(out, x),
    zip: lambda out, *all, strict=False: list(zip(*(items(out, x) for x in all), strict=strict)),
    enumerate: lambda out, x, start=0: list(enumerate(items(out, x), start)),
    itertools.product: _product,
    np.ndindex: lambda out, *sides: _product(out, *(_range(out, x) for x in leaves(sides))),
    min: partial(_extreme, "minimum"),
    max: partial(_extreme, "maximum"),
    sum: partial(_fold, "add", 0),
    math.prod: partial(_fold, "multiply", 1),
    all: partial(all_or_any, "and"),
    any: partial(all_or_any, "or"),
    abs: _elementwise("absolute"),
    pow: _elementwise("power"),
    divmod: lambda out, a, b: (apply(out, "floor_divide", a, b), apply(out, "remainder", a, b)),
    int: partial(_convert, int),
    float: partial(_convert, float),
    bool: numbers.truth,
    isinstance: lambda out, x, kinds: isinstance(example_of(x), kinds),
    print: _print,
    np.matmul: tiles.dot,
}


def _of_math(function: Any, out: Function, *operands: Value) -> Value:
    name = function.__name__
    if is_fixed(operands):
        return function(*operands)
    if not all(map(is_number, operands)):
        raise Refusal(f"math.{name} takes numbers. For a tile, use tl.{name} or np.{name}")
    if None not in map(key_of, operands):
        template = f"math.{name}({', '.join(['{}'] * len(operands))})"
        return numbers.constant_call(out, template, function, *operands)
    if len(operands) > 1 or not hasattr(np, name):
        raise NotConstant(f"Triton has math.{name} only for numbers that all programs share")
    result = apply(out, name, *operands)
    return _convert(int, out, result) if name in ("floor", "ceil", "trunc") else result


def rule_for(function: Any) -> Rule | None:
    for name, rule in LANGUAGE.items():
        if function is getattr(tl, name):
            return rule
    for known, rule in BUILTINS.items():
        if function is known:
            return rule
    for name, (_, known) in numbers.PYTHON.items():  # operator.add and its kin
        if function is known:
            return _elementwise(name)
    if isinstance(function, np.ufunc):
        return lambda out, *operands: apply(out, function.__name__, *operands)
    if getattr(function, "__self__", None) is math:
        return partial(_of_math, function)
    return None


def _bit_length(out: Function, number: Number) -> Number:
    return numbers.constant_call(out, "{}.bit_length()", int.bit_length, number)


def attribute(out: Function, value: Symbol, name: str) -> Value:
    """An attribute of a tile, an array or a number. A method comes back as a `Method`."""
    if isinstance(value, Tile) and name in TILE_METHODS:
        return Method(rule=TILE_METHODS[name], value=value)
    if isinstance(value, Number) and name == "bit_length":
        return Method(rule=_bit_length, value=value)
    getattr(example_of(value), name)  # for tilelab's own error
    if isinstance(value, Number) or name not in ATTRIBUTES:
        raise Refusal(f".{name} has no counterpart in Triton")
    return ATTRIBUTES[name](out, value)


class Method(SimpleNamespace):
    """A `rule`, and the `value` that it is a method of."""
