"""Tiles that come from no array, and so cost no traffic."""

from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.language.arguments import number, place_of, sizes
from tilelab.language.arithmetic import per_lane
from tilelab.language.program import current
from tilelab.language.tile import Tile


def _constant(name: str, shape: Any, value: Any, dtype: Any, *where: Any) -> Tile:
    program = current(f"tl.{name}")
    shape, dtype = sizes(shape, "a tile's shape"), dtypes.resolve(dtype)
    values = per_lane(number(value, dtype, f"the value in {name}"), program, len(shape))
    op = program.record(name, shape, dtype, place=place_of(program, shape, dtype, *where))
    lanes = values.shape[: len(program.lanes)]
    data = (program.defer(op, []) or np.full(lanes + shape, values)) if program.has_data else None
    return Tile(program, op, (None,) * len(shape), data)


def zeros(
    shape: Any,
    dtype: Any = "float32",
    *,
    space: Any = None,
    address: Any = None,
    buffer: Any = None,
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
    return _constant("zeros", shape, 0, dtype, space, address, buffer)


def full(
    shape: Any,
    value: Any,
    dtype: Any = "float32",
    *,
    space: Any = None,
    address: Any = None,
    buffer: Any = None,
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
    return _constant("full", shape, value, dtype, space, address, buffer)


def arange(n: Any) -> Tile:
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
    program = current("tl.arange")
    shape = sizes((n,), "arange's tile")
    op = program.record("arange", shape, dtypes.INT32)
    if not program.has_data:
        return Tile(program, op, (None,), None)
    data = np.arange(shape[0], dtype=dtypes.INT32).reshape((1,) * len(program.lanes) + shape)
    return Tile(program, op, (None,), data)
