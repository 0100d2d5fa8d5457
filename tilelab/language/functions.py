"""The everyday elementwise functions. To add one, define it here and name it in `__all__`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab.language import special
from tilelab.language.arithmetic import apply, elementwise, of_ufunc
from tilelab.language.tile import Tile
from tilelab.trace.kinds import Kind

__all__ = ["abs", "ceil", "cos", "erf", "exp", "exp2", "floor", "log", "log2", "maximum"]
__all__ += ["minimum", "rsqrt", "sigmoid", "sin", "sqrt", "tanh"]


def maximum(x: Tile | float, y: Tile | float) -> Any:
    """The larger of two tiles or numbers, element by element. `tl.maximum(t, 0)` is ReLU.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.maximum(tl.arange(4) - 2, 0))
    >>> show[1]()
    Tile(shape=(4,), dtype=int32)
    [0 0 0 1]
    """
    return apply(of_ufunc(np.maximum), x, y)


def minimum(x: Tile | float, y: Tile | float) -> Any:
    """The smaller of two tiles or numbers, element by element.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.minimum(tl.arange(4), 2))
    >>> show[1]()
    Tile(shape=(4,), dtype=int32)
    [0 1 2 2]
    """
    return apply(of_ufunc(np.minimum), x, y)


def _of_each_element(
    name: str, meaning: str, given: float, result: float, kind: Kind | None = None
) -> Callable[[Tile | float], Any]:
    """With no `kind`, it is numpy's function of that name."""
    kind = kind or of_ufunc(getattr(np, name))

    def function(x: Tile | float) -> Any:
        return apply(kind, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{meaning} each element of a tile, or a number.\n\n"
        f">>> import tilelab as tl\n>>> round(tl.{name}({given}), 3)\n{result}\n"
    )
    return function


abs = _of_each_element("abs", "The absolute value of", -2.5, 2.5)
ceil = _of_each_element("ceil", "Round up", 2.5, 3.0)
cos = _of_each_element("cos", "The cosine of", 3.1416, -1.0)
erf = _of_each_element("erf", "The error function of", 1.0, 0.843, elementwise("erf", special.erf))
exp = _of_each_element("exp", "e to the power of", 1.0, 2.718)
exp2 = _of_each_element("exp2", "2 to the power of", 3.0, 8.0)
floor = _of_each_element("floor", "Round down", 2.5, 2.0)
log = _of_each_element("log", "The natural logarithm of", 2.718, 1.0)
log2 = _of_each_element("log2", "The base-2 logarithm of", 8.0, 3.0)
sin = _of_each_element("sin", "The sine of", 1.5708, 1.0)
sqrt = _of_each_element("sqrt", "The square root of", 9.0, 3.0)
tanh = _of_each_element("tanh", "The hyperbolic tangent of", 1.0, 0.762)


def rsqrt(x: Tile | float) -> Any:
    """`1 / sqrt(x)`, which counts as two FLOPs per element.

    >>> import tilelab as tl
    >>> tl.rsqrt(4.0)
    0.5
    """
    return 1 / sqrt(x)


def sigmoid(x: Tile | float) -> Any:
    """`1 / (1 + exp(-1.0 * x))`, which counts as four FLOPs per element.

    >>> import tilelab as tl
    >>> tl.sigmoid(0.0)
    0.5
    """
    return 1 / (1 + exp(-1.0 * x))
