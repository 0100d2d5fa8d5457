"""The tile: a small immutable array that lives on chip and belongs to one program."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError, describe
from tilelab.language import padding
from tilelab.language.arguments import axis_of, integer, sequence, sizes
from tilelab.language.arrays import Opaque
from tilelab.language.operators import Operators
from tilelab.language.padding import Valid
from tilelab.language.program import Deferred, Program, current, data_of, running
from tilelab.trace.ops import Place, Shape

INSTEAD = {
    "mean": "a mean would count the padding, so divide a sum",
    "itemsize": "write tile.dtype.itemsize",
    "nbytes": "write tile.size * tile.dtype.itemsize",
}


class Tile(Operators):
    """A value with a `shape`, a `dtype` and numpy's operators, as `tl.load` returns.

    Its data, if it has any, has the program's lanes as extra axes in front, each of length 1
    where the programs share their values.
    """

    __slots__ = ("_held", "_op", "_program", "_valid", "dtype", "shape")

    def __init__(
        self, program: Program, op: int, valid: Valid, data: Array | Deferred | None
    ) -> None:
        self._program = program
        self._op, self._valid, self._held = op, valid, data
        made = program.ops[op]
        self.shape: Shape = made.shape
        self.dtype: DType = made.dtype

    @property
    def _data(self) -> Any:
        return data_of(self._held)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _place(self) -> Place | None:
        return self._program.ops[self._op].place

    @property
    def space(self) -> str | None:
        """The on-chip memory that it has been placed in, if any."""
        return self._place.space if self._place else None

    @property
    def address(self) -> int | None:
        """Its address there, if the kernel chose one."""
        return self._place.address if self._place else None

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        if program := running.get():
            program.printing("a tile")
        header = f"Tile(shape={self.shape}, dtype={self.dtype})"
        return header if self._data is None or self._program.lanes else f"{header}\n{self._data}"

    def __format__(self, _: str) -> str:
        return repr(self)

    def _widened(self, rank: int) -> Any:
        """The data, with axes of length 1 between the lanes and the tile's own, up to `rank`."""
        data = self._data
        if data is None or rank == len(self.shape):
            return data
        lanes = data.shape[: data.ndim - len(self.shape)]
        return data.reshape(lanes + (1,) * (rank - len(self.shape)) + self.shape)

    def _derive(
        self,
        name: str,
        shape: Shape,
        valid: Valid,
        change: Callable[[Array, int], Any],
        dtype: DType | None = None,
        *,
        arithmetic: bool = False,
    ) -> "Tile":
        """A tile made from this one. `change` gets the data and the number of lanes in front."""
        program = current("a tile")
        owned(self, program, f"the tile in {name}")
        work = (self.size, padding.extents(self._valid, self.shape)) if arithmetic else (0, [0])
        op = program.record(name, shape, dtype or self.dtype, (self._op,), *work)
        if self._held is None:
            return Tile(program, op, valid, None)
        later = program.defer(op, [self._held])
        return Tile(program, op, valid, later or np.asarray(change(self._data, len(program.lanes))))

    def astype(self, dtype: Any) -> "Tile":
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
        if dtype == self.dtype:
            return self
        return self._derive("astype", self.shape, self._valid, lambda x, _: x.astype(dtype), dtype)

    @property
    def T(self) -> "Tile":
        """The tile with its last two axes swapped."""
        if self.ndim < 2:
            return self
        (*batch, rows, columns), (*rest, down, across) = self.shape, self._valid
        shape, valid = (*batch, columns, rows), (*rest, across, down)
        return self._derive("transpose", shape, valid, lambda x, _: x.swapaxes(-1, -2))

    def transpose(self, *axes: Any) -> "Tile":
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
                f"transpose needs each axis of a tile of {self.shape} once, got {order}"
            )
        if order == [*range(self.ndim - 2), self.ndim - 1, self.ndim - 2]:
            return self.T
        if self._place:
            raise TileError("a placed tile can only have its last two axes swapped, with .T")
        shape, valid = (tuple(x[one] for one in order) for x in (self.shape, self._valid))

        def permute(data: Array, lanes: int) -> Array:
            return data.transpose(*range(lanes), *(lanes + one for one in order))

        return self._derive("permute", shape, valid, permute)  # type: ignore[arg-type]

    def reshape(self, *shape: Any) -> "Tile":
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
            new = np.broadcast_to(False, self.shape).reshape(asked).shape
        except ValueError:
            raise TileError(
                f"a tile of shape {self.shape} has {self.size} elements, so it cannot be "
                f"reshaped to {asked}"
            ) from None
        valid = padding.reshaped(self._valid, self.shape, new)
        return self._derive("reshape", new, valid, lambda x, n: x.reshape(x.shape[:n] + new))

    def __getitem__(self, key: Any) -> "Tile":
        parts: list[Any] = []
        shape: list[int] = []
        valid: list[Any] = []
        axes = zip(self.shape, self._valid, strict=True)
        for part in _full_key(key, self.shape):
            side, extent = (1, None) if part is None else next(axes)
            taken = range(1) if part is None else _positions(part, side, self.shape)
            if isinstance(taken, range):
                shape.append(len(taken))
                valid.append(padding.sliced(extent, taken))
            parts.append(part if isinstance(taken, range) else taken)
        in_order = all(type(part) is not slice or (part.step or 1) > 0 for part in parts)
        name = "reshape" if in_order and math.prod(shape) == self.size else "slice"
        return self._derive(name, tuple(shape), tuple(valid), lambda x, _: x[(..., *parts)])

    def __iter__(self) -> Iterator["Tile"]:
        return (self[row] for row in range(len(self)))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        """The sum, padding included, in at least float32 or int32.

        >>> import tilelab as tl
        >>> @tl.kernel
        ... def show():
        ...     print(tl.arange(6).reshape(2, 3).sum(axis=1))
        >>> show[1]()
        Tile(shape=(2,), dtype=int32)
        [ 3 12]
        """
        return self._reduce("sum", np.add, dtypes.accumulator(self.dtype), axis, keepdims)

    def max(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        """The largest element, padding included: load with `fill=-np.inf` to leave it out.

        >>> import numpy as np, tilelab as tl
        >>> @tl.kernel
        ... def show(x):
        ...     print(tl.load(x, (0,), (4,), fill=-np.inf).max())
        >>> show[1](np.array([-3.0, -2.0]))
        Tile(shape=(), dtype=float64)
        -2.0
        """
        return self._reduce("max", np.maximum, self.dtype, axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        """The smallest element, padding included: load with `fill=np.inf` to leave it out.

        >>> import numpy as np, tilelab as tl
        >>> @tl.kernel
        ... def show(x):
        ...     print(tl.load(x, (0,), (4,), fill=np.inf).min())
        >>> show[1](np.array([3.0, 2.0]))
        Tile(shape=(), dtype=float64)
        2.0
        """
        return self._reduce("min", np.minimum, self.dtype, axis, keepdims)

    def _reduce(self, name: str, ufunc: np.ufunc, dtype: DType, axis: Any, keep: bool) -> "Tile":
        asked = range(self.ndim) if axis is None else sequence(axis)
        gone = {axis_of(one, self.ndim, f"a tile of shape {self.shape}") for one in asked}
        kept = [one for one in range(self.ndim) if keep or one not in gone]
        shape = tuple(1 if one in gone else self.shape[one] for one in kept)
        valid = tuple(None if one in gone else self._valid[one] for one in kept)

        def reduce(data: Array, lanes: int) -> Any:
            axes = tuple(lanes + one for one in gone)
            return ufunc.reduce(data.astype(dtype, copy=False), axes, dtype, keepdims=bool(keep))

        return self._derive(name, shape, valid, reduce, dtype, arithmetic=True)

    def __getattr__(self, name: str) -> NoReturn:
        hint = f"; {INSTEAD[name]}" if name in INSTEAD else ""
        raise AttributeError(
            f"a tile has no {name!r}, only shape, ndim, size, dtype, space, address, T, astype, "
            f"transpose, reshape, sum, max and min{hint}"
        )

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TileError(
            "a tile is a value and cannot be changed in place. Make a new one with "
            "tl.where(mask, new, old), or write to an array with tl.store."
        )

    def _no_python_value(self, *_: object, **__: object) -> NoReturn:
        raise TileError(
            "a tile's values cannot steer Python or leave the kernel. Use tl.where(mask, x, y) "
            "in place of `if`, (p) & (q) in place of `p and q`, tl.maximum(x, y) in place of "
            "max(x, y), tile.sum() in place of np.sum(tile), "
            "and tl.scalar to read an integer that may steer."
        )

    __bool__ = __int__ = __float__ = __index__ = __array__ = item = _no_python_value
    __array_function__ = _no_python_value


def owned(value: Any, program: Program, what: str) -> Tile:
    """`value`, which has to be one of the running program's own tiles."""
    if type(value) is not Tile:
        if isinstance(value, Opaque):
            value.refuse()
        raise TileError(
            f"{what} must be a tile, got {describe(value)}. Tiles come from tl.load, tl.zeros, "
            "tl.full and tl.arange."
        )
    if value._program is not program:
        raise TileError(
            f"{what} was made by another program. Programs share nothing on chip: pass values "
            "through an array, from one launch to the next."
        )
    return value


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
    try:
        if type(part) is not slice:
            return range(side)[operator.index(integer(part, what))]
        bounds = (x if x is None else integer(x, what) for x in (part.start, part.stop, part.step))
        if taken := range(side)[slice(*bounds)]:
            return taken
    except (IndexError, ValueError):
        pass
    raise TileError(f"the index {part} takes nothing from a side of {side}, in a tile of {shape}")
