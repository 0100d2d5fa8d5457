"""The everyday elementwise functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab.language.arithmetic import apply


def maximum(x: Any, y: Any) -> Any:
    """The larger of two tiles or numbers, element by element. `tl.maximum(t, 0)` is ReLU.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.maximum(tl.arange(4) - 2, 0))
    >>> show[1]()
    Tile(shape=(4,), dtype=int32)
    [0 0 0 1]
    """
    return apply(np.maximum, x, y)


def minimum(x: Any, y: Any) -> Any:
    """The smaller of two tiles or numbers, element by element.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.minimum(tl.arange(4), 2))
    >>> show[1]()
    Tile(shape=(4,), dtype=int32)
    [0 1 2 2]
    """
    return apply(np.minimum, x, y)


def _of_each_element(name: str, meaning: str, given: float, result: float) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        return apply(getattr(np, name), x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{meaning} each element of a tile, or a number.\n\n"
        f">>> import tilelab as tl\n>>> round(tl.{name}({given}), 3)\n{result}\n"
    )
    return function


abs = _of_each_element("abs", "The absolute value of", -2.5, 2.5)
ceil = _of_each_element("ceil", "Round up", 2.5, 3.0)
cos = _of_each_element("cos", "The cosine of", 3.1416, -1.0)
exp = _of_each_element("exp", "e to the power of", 1.0, 2.718)
exp2 = _of_each_element("exp2", "2 to the power of", 3.0, 8.0)
floor = _of_each_element("floor", "Round down", 2.5, 2.0)
log = _of_each_element("log", "The natural logarithm of", 2.718, 1.0)
log2 = _of_each_element("log2", "The base-2 logarithm of", 8.0, 3.0)
sin = _of_each_element("sin", "The sine of", 1.5708, 1.0)
sqrt = _of_each_element("sqrt", "The square root of", 9.0, 3.0)
tanh = _of_each_element("tanh", "The hyperbolic tangent of", 1.0, 0.762)


def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`, which counts as two FLOPs per element.

    >>> import tilelab as tl
    >>> tl.rsqrt(4.0)
    0.5
    """
    return 1 / sqrt(x)


def sigmoid(x: Any) -> Any:
    """`1 / (1 + exp(-1.0 * x))`, which counts as four FLOPs per element.

    >>> import tilelab as tl
    >>> tl.sigmoid(0.0)
    0.5
    """
    return 1 / (1 + exp(-1.0 * x))
