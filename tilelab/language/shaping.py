"""A tile's methods that change its shape or its dtype, and do no arithmetic."""

import math
import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, Array, DType
from tilelab.errors import TileError
from tilelab.language import padding
from tilelab.language.arguments import DTypeLike, Sides, axis_of, integer, sequence, sizes
from tilelab.language.values import Value
from tilelab.trace.kinds import Family, Form, Result, Shape, declare

Key = tuple[range | int | None, ...]  # a subscript: what each part takes, or None for a new axis


def _cast(x: Form, dtype: DType) -> Result:
    return Result(x._replace(dtype=dtype))


def _permuted(x: Form, order: Shape) -> Result:
    shape, valid = (tuple(sides[axis] for axis in order) for sides in (x.shape, x.valid))
    return Result(Form(shape, x.dtype, valid))  # type: ignore[arg-type]


def _permute(x: Array, order: Shape) -> Array:
    return x.transpose(*range(x.ndim - len(order)), *order)


def _reshaped(x: Form, old: Shape, new: Shape) -> Result:
    return Result(Form(new, x.dtype, padding.reshaped(x.valid, old, new)))


def _reshape(x: Array, old: Shape, new: Shape) -> Array:
    return x.reshape(x.shape[: x.ndim - len(old)] + new)


def sliced(x: Form, key: Key) -> Result:
    shape, valid, held = [], [], iter(x.valid)
    for part in key:
        taken, extent = (range(1), None) if part is None else (part, next(held))
        if isinstance(taken, range):
            shape.append(len(taken))
            valid.append(padding.sliced(extent, taken))
    return Result(Form(tuple(shape), x.dtype, tuple(valid)))


def take(x: Array, key: Key) -> Array:
    parts = (
        slice(k.start, k.stop if k.stop >= 0 else None, k.step) if isinstance(k, range) else k
        for k in key
    )
    return x[(..., *parts)]


def _convert(x: Array, dtype: DType) -> Array:
    if dtype == np.uint32 and dtypes.is_float(x.dtype):
        x = x.astype(dtypes.INT64)  # or what does not fit would depend on the array's length
    return x.astype(dtype)


ASTYPE = declare("astype", Family.CAST, _cast, _convert)
BITCAST = declare("bitcast", Family.CAST, _cast, lambda x, dtype: x.view(dtype))
TRANSPOSE = declare("transpose", Family.RELABEL, _permuted, _permute)
PERMUTE = declare("permute", Family.RELABEL, _permuted, _permute)
RESHAPE = declare("reshape", Family.RELABEL, _reshaped, _reshape)
SLICE = declare("slice", Family.REARRANGE, sliced, take)


class Shaping(Value):
    __slots__ = ()

    def astype(self, dtype: DTypeLike) -> Self:
        """The same values in another dtype. Floats round; a float becomes an integer by cutting.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.full((1,), 2049).astype("float16").astype("int32"))
        >>> show[1]()
        Tile(shape=(1,), dtype=int32)
        [2048]
        """
        dtype = dtypes.resolve(dtype)
        return self if dtype == self.dtype else self._made_by(ASTYPE, self, dtype=dtype)

    def bitcast(self, dtype: DTypeLike) -> Self:
        """The same bits, read as another dtype of the same size.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.full((1,), 1.0, "float16").bitcast("int16") >> 10)
        >>> show[1]()
        Tile(shape=(1,), dtype=int16)
        [15]
        """
        dtype = dtypes.resolve(dtype)
        if dtype.itemsize != self.dtype.itemsize or BOOL in (dtype, self.dtype):
            raise TileError(
                f"bitcast needs two numeric dtypes of one size, got {self.dtype} of "
                f"{8 * self.dtype.itemsize} bits and {dtype} of {8 * dtype.itemsize}. "
                "To convert the values, use .astype."
            )
        return self if dtype == self.dtype else self._made_by(BITCAST, self, dtype=dtype)

    @property
    def T(self) -> Self:
        """The tile with its last two axes swapped."""
        if self.ndim < 2:
            return self
        return self._made_by(TRANSPOSE, self, order=(*range(-self.ndim, -2), -1, -2))

    def transpose(self, *axes: Sides) -> Self:
        """The tile with its axes in another order, as in numpy. With none given, reversed.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.zeros((2, 3, 4)).transpose(2, 0, 1).shape)
        >>> show[1]()
        (4, 2, 3)
        """
        asked = sequence(axes[0] if len(axes) == 1 else axes) or range(self.ndim)[::-1]
        order = [axis_of(one, self.ndim, f"a tile of shape {self.shape}") for one in asked]
        if sorted(order) != list(range(self.ndim)):
            raise TileError(
                f"transpose must list each axis exactly once. The tile has shape {self.shape}, "
                f"and your list is {order}."
            )
        if order == [*range(self.ndim - 2), self.ndim - 1, self.ndim - 2]:
            return self.T
        if self._place:
            raise TileError("a placed tile can only have its last two axes swapped, with .T")
        return self._made_by(PERMUTE, self, order=tuple(axis - self.ndim for axis in order))

    def reshape(self, *shape: Sides) -> Self:
        """The same elements in another shape; one side may be -1, as in numpy.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.arange(6).reshape(2, -1))
        >>> show[1]()
        Tile(shape=(2, 3), dtype=int32)
        [[0 1 2]
         [3 4 5]]
        """
        asked = sizes(shape[0] if len(shape) == 1 else shape, "the new shape", least=-1)
        try:
            new = np.empty(self.shape, []).reshape(asked).shape  # its elements take no memory
        except ValueError:
            raise TileError(
                f"a tile of shape {self.shape} has {self.size} elements, so it cannot be "
                f"reshaped to {asked}"
            ) from None
        return self._made_by(RESHAPE, self, old=self.shape, new=new)

    def __getitem__(self, key: Any) -> Self:
        sides, parts = iter(self.shape), _full_key(key, self.shape)
        taken = tuple(x if x is None else _positions(x, next(sides), self.shape) for x in parts)
        shape = tuple(1 if x is None else len(x) for x in taken if not isinstance(x, int))
        in_order = all(x.step > 0 for x in taken if isinstance(x, range))
        if in_order and math.prod(shape) == self.size:
            return self._made_by(RESHAPE, self, old=self.shape, new=shape)
        return self._made_by(SLICE, self, key=taken)

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))


def _full_key(key: Any, shape: Shape) -> list[Any]:
    """A subscript with its `...`, written or implied, replaced by colons."""
    parts = list(key) if type(key) is tuple else [key]
    dots = [at for at, part in enumerate(parts) if part is ...]
    missing = len(shape) - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or len(dots) > 1:
        raise TileError(f"too many indices for a tile of shape {shape}")
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _positions(part: Any, side: int, shape: Shape) -> range | int:
    """The position, or the positions, that one part of a subscript takes from an axis."""
    what = "an index into a tile"
    if isinstance(part, Value):
        raise TileError(
            "a tile cannot be indexed by a tile. To pick elements of an array, use tl.gather. To "
            "pick from a tile, keep them with tl.where and then take the .sum."
        )
    try:
        if type(part) is not slice:
            return range(side)[operator.index(integer(part, what))]
        bounds = (x if x is None else integer(x, what) for x in (part.start, part.stop, part.step))
        if taken := range(side)[slice(*bounds)]:
            return taken
    except (IndexError, ValueError):
        pass
    raise TileError(
        f"the index {part} selects no element of an axis of length {side}. "
        f"The tile has shape {shape}."
    )
