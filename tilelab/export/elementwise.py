"""Elementwise arithmetic on tiles, with numpy's dtypes and meanings."""

from functools import reduce
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType
from tilelab.export import numbers
from tilelab.export.numbers import COMPARISONS, FLOORED, MOST_FACTORS, PYTHON, calculate
from tilelab.export.values import (
    Array,
    Number,
    Refusal,
    Tile,
    Value,
    called,
    code_of,
    example_of,
    fill,
    is_natural,
    is_number,
    key_of,
    kind_of,
    roots_of,
    tl,
)
from tilelab.export.writing import Function

OPERATORS = (
    *("add", "subtract", "multiply", "divide", "negative", "positive", *COMPARISONS),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "invert"),
)
FUNCTIONS = ("exp", "exp2", "log", "log2", "sqrt", "sin", "cos", "floor", "ceil", "erf")
# By numpy's name, or tilelab's: Triton's code, for operands that have the result's dtype.
TEMPLATES = {
    **{name: PYTHON[name][0] for name in OPERATORS},
    **{name: f"tl.{name}({{}})" for name in (*FUNCTIONS, "rsqrt", "sigmoid")},
    "absolute": "tl.abs({})",
    "fabs": "tl.abs({})",
    "maximum": "tl.maximum({}, {}, tl.PropagateNan.ALL)",
    "minimum": "tl.minimum({}, {}, tl.PropagateNan.ALL)",
    "fmax": "tl.maximum({}, {})",
    "fmin": "tl.minimum({}, {})",
    "square": "{0} * {0}",
    "log10": "tl.log({}) * 0.4342944819032518",
    "trunc": "tl.where({0} < 0, tl.ceil({0}), tl.floor({0}))",
    "sign": "tl.where({0} > 0, 1, tl.where({0} < 0, -1, {0}))",
    "isnan": "{0} != {0}",
    "isinf": "tl.abs({}) == float('inf')",
    "isfinite": "tl.abs({}) < float('inf')",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_xor": "{} ^ {}",
    "logical_not": "~{}",
}
ON_INTEGERS = {
    "maximum": "tl.maximum({}, {})",
    "minimum": "tl.minimum({}, {})",
    "floor_divide": "{} // {}",
    "remainder": "{} % {}",
    "left_shift": "{} << {}",
    "right_shift": "{} >> {}",
    "sign": "tl.where({0} > 0, 1, tl.where({0} < 0, {0} | ~{0}, {0}))",
    **dict.fromkeys(("floor", "ceil", "trunc"), "{}"),
}
SNIPPETS = {"tanh": "tanh", "log1p": "log1p", "expm1": "expm1", "power": "float_power"}
SNIPPETS |= {"floor_divide": "float_floor_div", "remainder": "float_mod"}
INTEGER_SNIPPETS = FLOORED | {"left_shift": "shift_left", "right_shift": "shift_right"}
IN_FLOAT16 = {*OPERATORS, "where", "absolute", "maximum", "minimum", "square"} - {"divide"}
KEEP_SIGN = ("add", "floor_divide", "remainder", "right_shift", "bitwise_and", "maximum", "minimum")


def is_native(dtype: DType) -> bool:
    """Whether Triton converts straight between this and any other dtype, as numpy does."""
    return dtype.name != "bfloat16" and dtype.name not in dtypes.FLOAT8S


def converted(code: str, old: DType, new: DType) -> str:
    if old == new:
        return code
    if FLOAT32 not in (old, new) and not (is_native(old) and is_native(new)):
        code = fill("{}.to(tl.float32)", code)
    if new.name in dtypes.FLOAT8S:
        return called(f"to_{new}", code)
    return fill("{}.to({})", code, new)


def as_dtype(out: Function, value: Value, dtype: DType) -> str:
    """The code of a tile, or of a number as a Triton scalar, in `dtype`."""
    if isinstance(value, Tile):
        return converted(value.code, value.dtype, dtype)
    if not is_native(dtype):
        return converted(numbers.cast(out, value, FLOAT32), FLOAT32, dtype)
    if not dtypes.is_float(dtype) and type(value) is float:
        value = int(value)
    return numbers.cast(out, value, dtype)


def broadcast_sides(out: Function, *shapes: tuple[Value, ...]) -> tuple[Value, ...]:
    """Sides that are equal in the example need not be so at another launch, where one may be 1."""
    sides = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        distinct = {key_of(x[axis]): x[axis] for x in shapes if len(x) >= -axis}
        found = [side for key, side in distinct.items() if key != "1"] or [1]
        sides.append(reduce(lambda a, b: calculate(out, "maximum", a, b), found))
    return tuple(sides)


def _function(name: str) -> Any:
    return getattr(tl, name) if name in ("where", "erf", "rsqrt", "sigmoid") else getattr(np, name)


def _operand_dtype(name: str, values: tuple[Value, ...], result: DType) -> DType:
    """The dtype that numpy brings the operands to."""
    if name in ("isnan", "isinf", "isfinite"):
        return values[0].dtype if dtypes.is_float(values[0].dtype) else FLOAT32
    if name not in COMPARISONS:
        return result
    tile, other = sorted(values, key=is_number)
    if not is_number(other) or dtypes.is_float(tile.dtype) or kind_of(other) is not int:
        return np.maximum(*example_of(values)).dtype  # type: ignore[no-any-return]
    if tile.dtype != BOOL and type(other) is int:
        limits = np.iinfo(tile.dtype)
        return tile.dtype if limits.min <= other <= limits.max else INT64
    return tile.dtype if tile.dtype in (INT32, np.dtype("uint64")) else INT64


def _working_dtype(name: str, dtype: DType) -> DType:
    """numpy computes with narrow floats in float32 too, and then rounds."""
    if not is_native(dtype) or (dtype.name == "float16" and name not in IN_FLOAT16):
        return FLOAT32
    if dtype == BOOL and not name.startswith(("logical", "bitwise", "invert", "where")):
        return INT32
    return dtype


def _needs_no_cast(out: Function, name: str, value: Value, dtype: DType) -> bool:
    """Beside a tile of `dtype`, Triton brings this operand to that dtype by itself."""
    if isinstance(value, Tile):
        return dtype == FLOAT32 and value.dtype.name in ("float16", "int32")
    if out.is_constant(value):
        return dtype != BOOL
    if dtype == FLOAT32:  # an int, or a parameter that arrives as a float32
        return kind_of(value) is int or (kind_of(value) is float and value.key is not None)
    return name in COMPARISONS and dtype == INT32 and kind_of(value) is int


def _snippet(out: Function, name: str, values: tuple[Value, ...], dtype: DType) -> str | None:
    if dtypes.is_float(dtype):
        return SNIPPETS.get(name)
    if name in FLOORED and all(map(is_natural, values)) and is_number(values[1]):
        out.rely_on_sign(*values)
        return None if example_of(values[1]) else FLOORED[name]
    if name.endswith("shift") and isinstance(values[0], Tile) and type(values[1]) is int:
        return None if 0 <= values[1] < 8 * dtype.itemsize else INTEGER_SNIPPETS[name]
    return INTEGER_SNIPPETS.get(name)


def _power(out: Function, base: Value, exponent: Value, dtype: DType) -> str | None:
    """The template for a power that needs no logarithm."""
    if isinstance(base, Tile) and isinstance(exponent, Number) and not dtypes.is_float(dtype):
        exponent = out.settle(exponent, "the exponent of an integer tile")
    if isinstance(exponent, int | float):
        if exponent in range(1, MOST_FACTORS + 1):
            return " * ".join(["{0}"] * int(exponent))
        if dtypes.is_float(dtype):
            return {0.5: "tl.sqrt({0})", -0.5: "tl.rsqrt({0})", -1: "1 / {0}"}.get(exponent)
    if not dtypes.is_float(dtype):
        raise Refusal("Triton has no ** for integers. Multiply, or convert with .astype first")
    return None


def apply(out: Function, name: str, *operands: Value) -> Value:
    """One of numpy's ufuncs, or `where`, on tiles and numbers."""
    for one in operands:
        if isinstance(one, Array) or not (is_number(one) or isinstance(one, Tile)):
            raise Refusal(f"{name} takes tiles and numbers, and got {code_of(one)}")
    if not any(isinstance(x, Tile) for x in operands):
        return _on_numbers(out, name, operands)
    example = _function(name)(*example_of(operands))
    values = operands[1:] if name == "where" else operands
    dtype = _operand_dtype(name, values, example.dtype)
    working = _working_dtype(name, dtype)
    template = None if dtypes.is_float(working) else ON_INTEGERS.get(name)
    template = "tl.where({2}, {0}, {1})" if name == "where" else template or TEMPLATES.get(name)
    snippet = _snippet(out, name, values, working)
    if name == "reciprocal" and dtypes.is_float(working):
        template = "1 / {}"
    if name == "power" and (template := _power(out, *values, working)):  # type: ignore[call-arg]
        snippet, values = None, values[:1]
    if not (template or snippet):
        raise Refusal(f"Triton has no {name} for {dtype}. Write it with tl.exp, tl.where and so on")
    lead = next((x for x in values if isinstance(x, Tile) and x.dtype == dtype), None)
    lead = lead if lead is not None else next((x for x in values if isinstance(x, Tile)), None)
    codes = []
    for one in values:
        beside = lead is not None and one is not lead and not snippet
        if beside and working != dtype and type(one) in (int, float) and dtypes.is_float(dtype):
            codes.append(code_of(float(np.float64(one).astype(dtype))))
        elif beside and working == dtype and _needs_no_cast(out, name, one, dtype):
            codes.append(code_of(one))
        elif lead is None and dtype in (FLOAT32, INT32) and type(one) is type(dtype.type().item()):
            codes.append(code_of(one))  # `where` between two literals
        else:
            codes.append(converted(as_dtype(out, one, dtype), dtype, working))
    if name == "where":
        is_tile = isinstance(operands[0], Tile)
        test = as_dtype(out, operands[0], BOOL) if is_tile else numbers.truth(out, operands[0])
        codes.append(test)
    if template and template.count("{0}") > 1 and not snippet:
        codes[0] = out.keep("value", codes[0])
    code = called(snippet, *codes) if snippet else fill(str(template), *codes)
    if example.dtype != BOOL or dtype == BOOL:
        code = converted(code, BOOL if name in COMPARISONS else working, example.dtype)
    out.module.roundings.add(example.dtype)
    sides = broadcast_sides(out, *(x.sides for x in operands if isinstance(x, Tile)))
    natural = name in KEEP_SIGN and dtype.itemsize >= 4 and numbers.stays_natural(name, operands)
    return Tile(code, example, sides, natural, roots_of(*operands))


def _on_numbers(out: Function, name: str, operands: tuple[Value, ...]) -> Value:
    if name == "where":
        return calculate(out, name, numbers.truth(out, operands[0]), *operands[1:])
    if name in PYTHON:
        return calculate(out, name, *operands)
    if not any(isinstance(x, Number) for x in operands):
        return _function(name)(*operands)
    if name in ("floor", "ceil") and kind_of(operands[0]) is not float:
        return operands[0]
    if name in ("rsqrt", "sqrt") and key_of(operands[0]) is not None:
        return calculate(out, "power", operands[0], 0.5 if name == "sqrt" else -0.5)
    scalars = [Tile(numbers.cast(out, x, FLOAT64), tl.full((), 1, FLOAT64), ()) for x in operands]
    result = apply(out, name, *scalars)
    is_float = result.dtype != BOOL
    return Number(result.code, 1.0 if is_float else True, None, roots_of(*operands), is_float)
