"""The words for arithmetic that has no Python operator: functions, casts and constants."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tilelab import dtypes
from tilelab.loops.ir import NestError, extremes
from tilelab.loops.script.values import Cast, Value, apply, value_of
from tilelab.units import plural


def _function(name: str, meaning: str, use: str, result: str, sign: str = "") -> Callable[..., Any]:
    """`use` has the arguments of an example, and `result` what that prints."""
    count = len(use.split(","))

    def call(*operands: Any) -> Any:
        if len(operands) != count:
            raise NestError(f"T.{name} takes {plural(count, 'argument')}, got {len(operands)}")
        return apply(sign or name, *operands)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"""{meaning}

    >>> import numpy as np
    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def f(X: T.Buffer(3), Y: T.Buffer(3)):
    ...     for i in range(3):
    ...         Y[i] = T.{name}({use})
    >>> f(np.float32([1, 4, 9]), y := np.empty(3, "float32"))
    >>> print(y.round(2))
    {result}
    """
    return call


abs = _function("abs", "The absolute value.", "X[i] - 5", "[4. 1. 4.]")
exp = _function("exp", "e to the power of a float.", "-X[i]", "[0.37 0.02 0.  ]")
log = _function("log", "The natural logarithm of a float.", "X[i]", "[0.   1.39 2.2 ]")
sqrt = _function("sqrt", "The square root of a float.", "X[i]", "[1. 2. 3.]")
tanh = _function("tanh", "The hyperbolic tangent of a float.", "X[i] - 4", "[-1.  0.  1.]")
min = _function("min", "The smaller of two indices or elements.", "X[i], 5", "[1. 4. 5.]")
max = _function("max", "The larger of two indices or elements.", "X[i], 5", "[5. 5. 9.]")
floordiv = _function("floordiv", "The same as `x // y`.", "X[i], 4", "[0. 1. 2.]", "//")
floormod = _function("floormod", "The same as `x % y`.", "X[i], 4", "[1. 0. 1.]", "%")
if_then_else = Select = _function(
    "if_then_else",
    "`x if test else y`. With a test of indices, the other branch may be outside its buffer.",
    "i > 0, X[i - 1], 0",
    "[0. 1. 4.]",
)


def _constant(dtype: str, use: str, result: str) -> Callable[[Any], Any]:
    """`use` is an example that meets the dtype's limits, and `result` is its value."""

    def call(value: Any) -> Any:
        if isinstance(value, str):  # such as "inf"
            with suppress(ValueError):
                value = float(value)
        return Cast(dtype, value_of(value))

    call.__name__ = call.__qualname__ = dtype
    call.__doc__ = f"""A number, an index or an element as {dtype}.

    >>> import numpy as np
    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def f(Y: T.Buffer(1, "{dtype}")):
    ...     Y[0] = T.{dtype}{use}
    >>> f(y := np.empty(1, "{dtype}"))
    >>> y.item()
    {result}
    """
    return call


float16 = _constant("float16", "(0.1)", "0.0999755859375")
bfloat16 = _constant("bfloat16", "(0.1)", "0.10009765625")
float32 = _constant("float32", "(0.1)", "0.10000000149011612")
float64 = _constant("float64", '("-inf")', "-inf")
int8, int16, int32, int64 = (
    _constant(f"int{bits}", f"(2**{bits - 1} - 1) + 1  # wraps round", str(-(2 ** (bits - 1))))
    for bits in (8, 16, 32, 64)
)
uint8, uint16, uint32, uint64 = (
    _constant(f"uint{bits}", "(0) - 1  # wraps round", str(2**bits - 1)) for bits in (8, 16, 32, 64)
)


def cast(value: Any, dtype: Any) -> Value:
    """The same as `T.Cast`, with the value first.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def widened(X: T.Buffer(1, "int8"), Y: T.Buffer(1, "int32")):
    ...     Y[0] = T.cast(X[0], "int32")
    >>> print(widened)
    @T.prim_func...
        Y[0] = T.Cast("int32", X[0])
    """
    return Cast(dtype, value)


def min_value(dtype: Any) -> Value:
    """The lowest finite value of a dtype, with which a maximum starts.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def start(Y: T.Buffer(1, "int8")):
    ...     Y[0] = T.min_value("int8")
    >>> print(start)
    @T.prim_func...
        Y[0] = T.int8(-128)
    """
    return Cast(dtype, extremes(dtypes.resolve(dtype).name)[0])


def max_value(dtype: Any) -> Value:
    """The highest finite value of a dtype, with which a minimum starts.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def start(Y: T.Buffer(1, "int8")):
    ...     Y[0] = T.max_value("int8")
    >>> print(start)
    @T.prim_func...
        Y[0] = T.int8(127)
    """
    return Cast(dtype, extremes(dtypes.resolve(dtype).name)[1])
