"""A tile's methods that work along an axis: reductions, and scans.

Each counts one FLOP for each element that it is given.
"""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import INT32, Array, DType
from tilelab.language import padding
from tilelab.language.arguments import Sides, axis_of, sequence
from tilelab.language.shaping import Shaping
from tilelab.trace.kinds import Family, Form, Kind, Result, Shape, declare


def _reduced(x: Form, axes: Shape, keepdims: bool, dtype: DType) -> Result:
    kept = [axis for axis in range(-len(x.shape), 0) if keepdims or axis not in axes]
    shape = tuple(1 if axis in axes else x.shape[axis] for axis in kept)
    valid = tuple(None if axis in axes else x.valid[axis] for axis in kept)
    return Result(Form(shape, dtype, valid), math.prod(x.shape), padding.extents(x.valid, x.shape))


def _reduction(name: str, ufunc: np.ufunc) -> Kind:
    def reduce(x: Array, axes: Shape, keepdims: bool, dtype: DType) -> Any:
        return ufunc.reduce(x.astype(dtype, copy=False), axes, dtype, keepdims=keepdims)

    return declare(name, Family.REDUCTION, _reduced, reduce)


def _search(name: str, find: Callable[..., Any]) -> Kind:
    def search(x: Array, axes: Shape, keepdims: bool, dtype: DType) -> Any:
        return find(x, axes[0], keepdims=keepdims).astype(dtype)

    return declare(name, Family.REDUCTION, _reduced, search)


def _scan(name: str, ufunc: np.ufunc) -> Kind:
    def rule(x: Form, axis: int, dtype: DType) -> Result:
        useful = padding.extents(x.valid, x.shape)
        return Result(x._replace(dtype=dtype), math.prod(x.shape), useful)

    def scan(x: Array, axis: int, dtype: DType) -> Any:
        return ufunc.accumulate(x.astype(dtype, copy=False), axis, dtype)

    return declare(name, Family.SCAN, rule, scan)


SUM = _reduction("sum", np.add)
MAX = _reduction("max", np.maximum)
MIN = _reduction("min", np.minimum)
ARGMAX = _search("argmax", np.argmax)
ARGMIN = _search("argmin", np.argmin)
CUMSUM = _scan("cumsum", np.add)


class Reductions(Shaping):
    __slots__ = ()

    def sum(self, axis: Sides | None = None, keepdims: bool = False) -> Self:
        """The sum, padding included, in at least float32 or int32.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.arange(6).reshape(2, 3).sum(axis=1))
        >>> show[1]()
        Tile(shape=(2,), dtype=int32)
        [ 3 12]
        """
        return self._reduce(SUM, axis, keepdims, dtypes.accumulator(self.dtype))

    def max(self, axis: Sides | None = None, keepdims: bool = False) -> Self:
        """The largest element, padding included: load with `fill=-np.inf` to leave it out.

        >>> import numpy as np, tilelab as tl
        >>> @tl.kernel
        ... def show(x):
        ...     print(tl.load(x, (0,), (4,), fill=-np.inf).max())
        >>> show[1](np.array([-3.0, -2.0]))
        Tile(shape=(), dtype=float64)
        -2.0
        """
        return self._reduce(MAX, axis, keepdims, self.dtype)

    def min(self, axis: Sides | None = None, keepdims: bool = False) -> Self:
        """The smallest element, padding included: load with `fill=np.inf` to leave it out.

        >>> import numpy as np, tilelab as tl
        >>> @tl.kernel
        ... def show(x):
        ...     print(tl.load(x, (0,), (4,), fill=np.inf).min())
        >>> show[1](np.array([3.0, 2.0]))
        Tile(shape=(), dtype=float64)
        2.0
        """
        return self._reduce(MIN, axis, keepdims, self.dtype)

    def argmax(self, axis: int | None = None, keepdims: bool = False) -> Self:
        """The position of the largest element, as int32. Of equal ones, it is the first.

        Padding is included: load with `fill=-np.inf` to leave it out.

        >>> import numpy as np, tilelab as tl
        >>> @tl.kernel
        ... def show(x):
        ...     print(tl.load(x, (0, 0), (2, 3)).argmax(axis=1))
        >>> show[1](np.array([[1, 9, 9], [7, 2, 3]]))
        Tile(shape=(2,), dtype=int32)
        [1 0]
        """
        return self._position(ARGMAX, axis, keepdims)

    def argmin(self, axis: int | None = None, keepdims: bool = False) -> Self:
        """The position of the smallest element, as int32. Of equal ones, it is the first.

        >>> import numpy as np, tilelab as tl
        >>> @tl.kernel
        ... def show(x):
        ...     print(tl.load(x, (0,), (4,), fill=np.inf).argmin(axis=0))
        >>> show[1](np.array([3.0, 2.0]))
        Tile(shape=(), dtype=int32)
        1
        """
        return self._position(ARGMIN, axis, keepdims)

    def cumsum(self, axis: int | None = None) -> Self:
        """The running total along an axis, in at least float32 or int32.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.arange(5).cumsum(axis=0))
        >>> show[1]()
        Tile(shape=(5,), dtype=int32)
        [ 0  1  3  6 10]
        """
        if axis is None:  # as in numpy
            return self.reshape(-1).cumsum(0)
        dtype = dtypes.accumulator(self.dtype)
        return self._made_by(CUMSUM, self, axis=self._axis(axis), dtype=dtype)

    def _axis(self, axis: int) -> int:
        """An axis, counted from the back."""
        return axis_of(axis, self.ndim, f"a tile of shape {self.shape}") - self.ndim

    def _reduce(self, kind: Kind, axis: Sides | None, keepdims: bool, dtype: DType) -> Self:
        asked = range(self.ndim) if axis is None else sequence(axis)
        axes = tuple(sorted(set(map(self._axis, asked))))
        return self._made_by(kind, self, axes=axes, keepdims=bool(keepdims), dtype=dtype)

    def _position(self, kind: Kind, axis: int | None, keepdims: bool) -> Self:
        if axis is None:  # as in numpy, count through all the elements
            found = self.reshape(-1)._reduce(kind, 0, False, INT32)
            return found.reshape((1,) * self.ndim) if keepdims else found
        return self._reduce(kind, self._axis(axis), keepdims, INT32)
