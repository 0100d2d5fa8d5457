"""The words for arithmetic that has no Python operator: functions, casts and constants."""

from collections.abc import Callable
from typing import Any

from tilelab import dtypes
from tilelab.loops.ir import NestError, extremes
from tilelab.loops.script.values import Value, apply, cast


def function(name: str, count: int) -> Callable[..., Any]:
    def call(*operands: Any) -> Any:
        if len(operands) != count:
            raise NestError(f"T.{name} takes {count} arguments, got {len(operands)}")
        return apply(name, *operands)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"`{name}`, of indices or of elements."
    return call


def constant(dtype: str) -> Callable[[Any], Any]:
    def call(value: Any) -> Any:
        return cast(dtype, float(value) if isinstance(value, str) else value)

    call.__name__ = call.__qualname__ = dtype
    call.__doc__ = f"A number as a {dtype}."
    return call


def min_value(dtype: Any) -> Value:
    """The lowest finite value of a dtype, with which a maximum starts."""
    return cast(dtype, extremes(dtypes.resolve(dtype).name)[0])


def max_value(dtype: Any) -> Value:
    """The highest finite value of a dtype, with which a minimum starts."""
    return cast(dtype, extremes(dtypes.resolve(dtype).name)[1])
