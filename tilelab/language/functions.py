"""The everyday elementwise functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab.language.arithmetic import apply


def maximum(x: Any, y: Any) -> Any:
    """The larger of two tiles or numbers, element by element. `tl.maximum(t, 0)` is ReLU."""
    return apply(np.maximum, x, y)


def minimum(x: Any, y: Any) -> Any:
    """The smaller of two tiles or numbers, element by element."""
    return apply(np.minimum, x, y)


def _of_each_element(name: str, meaning: str) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        return apply(getattr(np, name), x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning} each element of a tile, or a number."
    return function


abs = _of_each_element("abs", "The absolute value of")
ceil = _of_each_element("ceil", "Round up")
cos = _of_each_element("cos", "The cosine of")
exp = _of_each_element("exp", "e to the power of")
exp2 = _of_each_element("exp2", "2 to the power of")
floor = _of_each_element("floor", "Round down")
log = _of_each_element("log", "The natural logarithm of")
log2 = _of_each_element("log2", "The base-2 logarithm of")
sin = _of_each_element("sin", "The sine of")
sqrt = _of_each_element("sqrt", "The square root of")
tanh = _of_each_element("tanh", "The hyperbolic tangent of")


def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`, which counts as two FLOPs per element."""
    return 1 / sqrt(x)


def sigmoid(x: Any) -> Any:
    """`1 / (1 + exp(-1.0 * x))`, which counts as four FLOPs per element."""
    return 1 / (1 + exp(-1.0 * x))
