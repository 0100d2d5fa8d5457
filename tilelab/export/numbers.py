"""Arithmetic on numbers, with Python's meaning.

Triton works constexprs out with Python itself. Any other integer is kept in 64 bits wherever 32
might not do, and any other float in float64.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from tilelab.dtypes import FLOAT64, INT32, INT64
from tilelab.export.values import (
    Number,
    Refusal,
    Value,
    called,
    code_of,
    example_of,
    fill,
    is_natural,
    key_of,
    kind_of,
    roots_of,
    tl,
)
from tilelab.export.writing import Function

# By numpy's name: how Python spells it, and what it does to numbers.
PYTHON: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("{} + {}", operator.add),
    "subtract": ("{} - {}", operator.sub),
    "multiply": ("{} * {}", operator.mul),
    "divide": ("{} / {}", operator.truediv),
    "floor_divide": ("{} // {}", operator.floordiv),
    "remainder": ("{} % {}", operator.mod),
    "power": ("{} ** {}", operator.pow),
    "bitwise_and": ("{} & {}", operator.and_),
    "bitwise_or": ("{} | {}", operator.or_),
    "bitwise_xor": ("{} ^ {}", operator.xor),
    "left_shift": ("{} << {}", operator.lshift),
    "right_shift": ("{} >> {}", operator.rshift),
    "less": ("{} < {}", operator.lt),
    "less_equal": ("{} <= {}", operator.le),
    "greater": ("{} > {}", operator.gt),
    "greater_equal": ("{} >= {}", operator.ge),
    "equal": ("{} == {}", operator.eq),
    "not_equal": ("{} != {}", operator.ne),
    "negative": ("-{}", operator.neg),
    "positive": ("{}", operator.pos),
    "invert": ("~{}", operator.invert),
    "logical_not": ("not {}", operator.not_),
    "absolute": ("max({0}, -{0})", abs),
    "maximum": ("max({}, {})", max),
    "minimum": ("min({}, {})", min),
    "cdiv": ("triton.cdiv({}, {})", lambda a, b: tl.cdiv(a, b)),
    "where": ("{1} if {0} else {2}", lambda condition, a, b: a if condition else b),
}
AT_RUN_TIME = {
    "absolute": "tl.maximum({0}, -{0})",
    "maximum": "tl.maximum({}, {})",
    "minimum": "tl.minimum({}, {})",
    "cdiv": "tl.cdiv({}, {})",
    "where": "tl.where({}, {}, {})",
}
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
ON_BOOLS = ("bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal", "logical_not")
FLOORED = {"floor_divide": "floor_div", "remainder": "floor_mod"}
MOST_FACTORS = 8  # of a power that is written as a product


def stays_natural(name: str, operands: tuple[Value, ...]) -> bool:
    signs = [is_natural(x) for x in operands]
    if name in ("maximum", "bitwise_and"):
        return any(signs)
    if name in ("remainder", "where"):
        return all(signs[1:])
    return name == "absolute" or (all(signs) and name not in ("subtract", "negative", "invert"))


def is_int64(out: Function, number: Value) -> bool:
    """Whether it has 64 bits once compiled, as plain arithmetic on the parameters has."""
    if out.is_constant(number) or number.key is None:
        return isinstance(number, Number) and number.wide
    return not re.search(r"[<>=]|\b(if|not)\b", number.key)


def cast(out: Function, number: Value, dtype: Any) -> str:
    if kind_of(number) is float and key_of(number) is not None:
        out.make_constant(number, "")  # any other parameter would arrive rounded to float32
    if out.is_constant(number):
        return fill("tl.full((), {}, {})", number, dtype)
    if number.wide and dtype == np.dtype(kind_of(number)):
        return code_of(number)
    short = re.sub(r"tl\.cast\((\w+), tl\.int64\)", r"\1", number.code)
    if dtype == INT32 and re.fullmatch(r"\w+( [-+*] \w+)*", short):  # the low bits are the same
        return fill("tl.cast({}, {})", short, dtype)
    return fill("tl.cast({}, {})", number, dtype)


def constant_call(out: Function, template: str, function: Any, *operands: Value) -> Number:
    """Something that only Python can do, and so is done when Triton compiles."""
    for one in operands:
        out.make_constant(one, f"the number in {fill(template, *operands)}")
    example = function(*example_of(operands))
    if not isinstance(example, int | float):
        raise Refusal(f"{fill(template, *operands)} is not a real number")
    key = fill(template, *map(key_of, operands))
    return Number(fill(template, *operands), example, key, roots_of(*operands))


def calculate(out: Function, name: str, *operands: Value) -> Value:
    template, function = PYTHON[name]
    if not any(isinstance(x, Number) for x in operands):
        return function(*operands)
    if (short := _short_cut(name, operands)) is not None:
        return short
    keys, kinds = [key_of(x) for x in operands], [kind_of(x) for x in operands]
    shared = None not in keys
    samples = example_of(operands) if shared else [kind(1) for kind in kinds]
    result = Number(
        fill(template, *operands),
        function(*samples),
        fill(template, *keys) if shared else None,
        roots_of(*operands),
        natural=stays_natural(name, operands),
    )
    if name in ("where", "maximum", "minimum"):  # either may be the result
        kind = next(x for x in (float, int, bool) if x in kinds[name == "where" :])
        result = replace(result, example=kind(result.example))
    has_floats = float in (*kinds, kind_of(result))
    if shared and (has_floats or name == "power"):
        out.make_constant(result, "")
    if out.is_constant(result):
        return result
    if has_floats:
        return replace(result, code=_of_floats(out, name, operands), wide=kind_of(result) is float)
    if name == "power":
        return _power(out, *operands)
    return _of_integers(out, name, operands, result)


def _short_cut(name: str, operands: tuple[Value, ...]) -> Value:
    """Leave out the `+ 0` and `* 1` that general code gives, and compare a formula with itself."""
    if len(operands) != 2 or any(kind_of(x) is not int for x in operands):
        return None
    keys = [key_of(x) for x in operands]
    if name in COMPARISONS and keys[0] is not None and keys[0] == keys[1]:
        return PYTHON[name][1](0, 0)
    for at, one in enumerate(operands):
        if type(one) is int and (name, one) in (("add", 0), ("multiply", 1)):
            return operands[1 - at]
        if type(one) is int and (name, one) == ("multiply", 0):
            return 0
    last = operands[1] if type(operands[1]) is int else None
    return operands[0] if (name, last) in (("subtract", 0), ("floor_divide", 1)) else None


def _of_floats(out: Function, name: str, operands: tuple[Value, ...]) -> str:
    codes = [cast(out, x, FLOAT64) for x in operands]
    if name in FLOORED:
        return called("float_mod" if name == "remainder" else "float_floor_div", *codes)
    if name == "power":
        return called("float_power", *codes)
    if name == "where":
        codes[0] = code_of(operands[0])
    elif name not in AT_RUN_TIME:  # beside a float64, a constant is exact as it is
        codes = [
            code_of(x) if out.is_constant(x) else y for x, y in zip(operands, codes, strict=True)
        ]
    return fill(AT_RUN_TIME.get(name, PYTHON[name][0]), *codes)


def _power(out: Function, base: Value, exponent: Value) -> Value:
    if type(exponent) is int and 0 <= exponent <= MOST_FACTORS:
        return product(out, [base] * exponent)
    if type(base) is int and base == 2 and is_natural(exponent):
        return calculate(out, "left_shift", 1, exponent)
    raise Refusal("Triton has no ** for integers. Multiply, or write 1 << n for a power of two")


def _of_integers(out: Function, name: str, operands: tuple[Value, ...], result: Number) -> Value:
    naturals = all(map(is_natural, operands))
    if name == "cdiv" and not is_natural(operands[0]):
        below = calculate(out, "negative", operands[0])
        return calculate(out, "negative", calculate(out, "floor_divide", below, operands[1]))
    if name in (*FLOORED, "cdiv") and naturals:
        out.rely_on_sign(*operands)
    codes, first = [code_of(x) for x in operands], int(name == "where")
    values = range(first, len(operands))
    varying = [at for at in values if not out.is_constant(operands[at])]
    wide = {at for at in varying if operands[at].wide}
    needed = set()
    if not all(kind_of(x) is bool for x in operands) or name not in (*ON_BOOLS, "where"):
        needed = {at for at in varying if kind_of(operands[at]) is bool}
    large = any(abs(example_of(x)) >= 2**31 for x in operands if out.is_constant(x))
    if (name in FLOORED and not naturals) or name in ("left_shift", "right_shift"):
        needed |= set(values if name in FLOORED else {0, *varying}) - wide
    elif (name == "multiply" or large) and not wide | needed:
        needed = {[*varying, first][0]}
    for at in needed:
        codes[at] = cast(out, operands[at], INT64)
    if name in FLOORED and not naturals:
        code = called(FLOORED[name], *codes)
    else:
        code = fill(AT_RUN_TIME.get(name, PYTHON[name][0]), *codes)
    result = replace(result, code=code, wide=bool(wide | needed) and kind_of(result) is int)
    if name == "multiply":
        for one, other in (operands, operands[::-1]):
            if isinstance(one, Number) and one.along and one.along[1] == "1" and key_of(other):
                return replace(result, along=(one.along[0], str(key_of(other))))
    return result


def product(out: Function, factors: Any) -> Value:
    return reduce(lambda a, b: calculate(out, "multiply", a, b), factors, 1)


def truth(out: Function, value: Value) -> Value:
    """What `if value:` goes by: True, False, or a Number that is one of them."""
    if not isinstance(value, Number):
        return bool(value)
    return value if kind_of(value) is bool else calculate(out, "not_equal", value, 0)
