"""Placeholders: arrays that hold no data, for counting a launch of any size."""

import itertools
import math
from typing import Any, NoReturn

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError
from tilelab.language.arguments import sizes
from tilelab.language.handles import Opaque
from tilelab.trace.ops import Shape


def is_one_number(value: object) -> bool:
    """Whether this is a number, or an array of one number over and over, such as `np.zeros(n)`."""
    if isinstance(value, np.ndarray):
        return bool((value == value.flat[:1]).all())
    return isinstance(value, int | float | np.number)


class Placeholder(Opaque):
    """An array with no data. See `placeholder`."""

    # Made-up addresses, far apart and below any real one, let placeholders be told apart as
    # arrays are. They start again after 2**17, long after the first has left any launch.
    _addresses = itertools.cycle(range(-(2**62), 0, 2**45))
    LARGEST = 2**45
    _values: Array | None = None

    def __init__(self, shape: Shape, dtype: DType, address: int, strides: Shape) -> None:
        self.shape, self.dtype, self.address, self.strides = shape, dtype, address, strides

    def __repr__(self) -> str:
        return f"placeholder({self.shape}, {self.dtype.name!r})"

    @property
    def T(self) -> "Placeholder":
        return Placeholder(self.shape[::-1], self.dtype, self.address, self.strides[::-1])

    @property
    def mT(self) -> "Placeholder":
        shape, strides = ((*x[:-2], *x[:-3:-1]) for x in (self.shape, self.strides))
        return Placeholder(shape, self.dtype, self.address, strides)

    def fill(self, value: float) -> None:
        """Accepted, so that code which clears an output before a launch can also be counted."""

    def __setitem__(self, key: object, value: object) -> None:
        if not is_one_number(value):
            self.refuse()

    def __array_function__(self, function: Any, types: object, args: Any, options: Any) -> Any:
        """`np.zeros_like` and its kin need only the shape and dtype."""
        shape_only = "empty_like zeros_like ones_like full_like shape ndim size"
        if function.__name__ not in shape_only.split() or args[0] is not self:
            self.refuse()
        return function(np.broadcast_to(np.zeros((), self.dtype), self.shape), *args[1:], **options)

    def refuse(self) -> NoReturn:
        raise TileError(
            f"{self!r} holds no data: it can only be passed to a kernel inside "
            'tl.record(executor="count")'
        )


def placeholder(shape: Any, dtype: Any) -> Placeholder:
    """An array with a shape and a dtype but no data, for the `count` executor.

    >>> placeholder((65536, 65536), "float16").nbytes
    8589934592
    """
    shape, dtype = sizes(shape, "a placeholder's shape", least=0), dtypes.resolve(dtype)
    if math.prod(shape) * dtype.itemsize > Placeholder.LARGEST:
        raise TileError(f"a placeholder stands for at most 32 TiB, and {shape} of {dtype} is more")
    strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Placeholder(shape, dtype, next(Placeholder._addresses), strides)
