"""Which numpy function each of Python's operators means on a tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab.errors import TileError
from tilelab.language.arithmetic import apply, of_ufunc
from tilelab.language.program import current
from tilelab.language.values import Value, owned
from tilelab.trace.kinds import KINDS

METHODS = {"accumulate": "tile.cumsum(axis)", "at": "tl.scatter_add(array, indices, tile)"}


def _apply(ufunc: np.ufunc, *operands: Any) -> Any:
    if ufunc is not np.matmul:
        return apply(of_ufunc(ufunc), *operands)
    a, b = (owned(x, current("tl.dot"), "each operand of @") for x in operands)
    return a._made_by(KINDS["dot"], a, b)


def _forward(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda *operands: _apply(ufunc, *operands)


def _both_ways(ufunc: np.ufunc) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _forward(ufunc), lambda self, other: _apply(ufunc, other, self)


class Operators(Value):
    """There are no in-place forms: `acc += x` makes a new tile, as it does for an int."""

    __slots__ = ()

    __add__, __radd__ = _both_ways(np.add)
    __sub__, __rsub__ = _both_ways(np.subtract)
    __mul__, __rmul__ = _both_ways(np.multiply)
    __truediv__, __rtruediv__ = _both_ways(np.divide)
    __floordiv__, __rfloordiv__ = _both_ways(np.floor_divide)
    __mod__, __rmod__ = _both_ways(np.remainder)
    __pow__, __rpow__ = _both_ways(np.power)
    __matmul__, __rmatmul__ = _both_ways(np.matmul)
    __and__, __rand__ = _both_ways(np.bitwise_and)
    __or__, __ror__ = _both_ways(np.bitwise_or)
    __xor__, __rxor__ = _both_ways(np.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(np.left_shift)
    __rshift__, __rrshift__ = _both_ways(np.right_shift)
    __lt__, __gt__ = _forward(np.less), _forward(np.greater)
    __le__, __ge__ = _forward(np.less_equal), _forward(np.greater_equal)
    __eq__, __ne__ = _forward(np.equal), _forward(np.not_equal)
    __neg__, __pos__ = _forward(np.negative), _forward(np.positive)
    __abs__, __invert__ = _forward(np.absolute), _forward(np.invert)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """`np.tanh(tile)` is a tile operation like any other, and is counted."""
        elementwise = ufunc.signature is None and ufunc.nout == 1
        if method != "__call__" or options or not (elementwise or ufunc is np.matmul):
            advice = "To reduce a tile, use its .sum, .max or .min."
            if method in METHODS:
                advice = f"The counterpart of np.add.{method} is {METHODS[method]}."
            raise TileError(
                f"np.{ufunc.__name__} works on tiles only as a plain elementwise call. {advice}"
            )
        return _apply(ufunc, *operands)
