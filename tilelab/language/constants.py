"""Tiles that come from no array, and so cost no traffic."""

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.language.arguments import DTypeLike, Sides, asked_for, number, sizes
from tilelab.language.program import current
from tilelab.language.tile import Tile
from tilelab.trace.kinds import Family, Form, Result, Shape, declare


def new(*_: Form, shape: Shape, dtype: DType) -> Result:
    """The rule for a tile that has no operands, and so no padding."""
    return Result(Form(shape, dtype, (None,) * len(shape)))


def _full(value: Array, shape: Shape, dtype: DType) -> Array:
    return np.full(np.broadcast_shapes(value.shape, shape), value, dtype)


ZEROS = declare("zeros", Family.CONSTANT, new, np.zeros)
FULL = declare("full", Family.CONSTANT, new, _full)
ARANGE = declare(
    "arange", Family.CONSTANT, new, lambda shape, dtype: np.arange(shape[0], dtype=dtype)
)


def zeros(
    shape: Sides,
    dtype: DTypeLike = "float32",
    *,
    space: str | None = None,
    address: int | None = None,
    buffer: Sides | None = None,
) -> Tile:
    """A tile of zeros, such as a new accumulator.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.zeros((2, 3)))
    >>> show[1]()
    Tile(shape=(2, 3), dtype=float32)
    [[0. 0. 0.]
     [0. 0. 0.]]
    """
    current("tl.zeros")
    shape, dtype = sizes(shape, "a tile's shape"), dtypes.resolve(dtype)
    return Tile._made_by(ZEROS, shape=shape, dtype=dtype, asked=asked_for(space, address, buffer))


def full(
    shape: Sides,
    value: float,
    dtype: DTypeLike = "float32",
    *,
    space: str | None = None,
    address: int | None = None,
    buffer: Sides | None = None,
) -> Tile:
    """A tile with `value` in every element.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.full((3,), -np.inf))
    >>> show[1]()
    Tile(shape=(3,), dtype=float32)
    [-inf -inf -inf]
    """
    current("tl.full")
    shape, dtype = sizes(shape, "a tile's shape"), dtypes.resolve(dtype)
    held, asked = number(value, dtype, "the value in full"), asked_for(space, address, buffer)
    return Tile._made_by(FULL, held, shape=shape, dtype=dtype, asked=asked)


def arange(n: int) -> Tile:
    """The int32 tile 0, 1, ..., n - 1. `i * n + tl.arange(n)` gives the positions in tile `i`.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(4 * tl.program_id(0) + tl.arange(4))
    >>> show[2]()
    Tile(shape=(4,), dtype=int32)
    [0 1 2 3]
    Tile(shape=(4,), dtype=int32)
    [4 5 6 7]
    """
    current("tl.arange")
    return Tile._made_by(ARANGE, shape=sizes((n,), "arange's tile"), dtype=dtypes.INT32)
