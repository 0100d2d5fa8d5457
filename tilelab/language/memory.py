"""Moving tiles between arrays and the chip. Only such operations count as traffic.

atomics.py and indexed.py have more of them. All go through `read` and `write`, at the end.
"""

from functools import cache

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError
from tilelab.language.addressing import Mask, Target, box
from tilelab.language.arguments import Sides, asked_for, number, sizes
from tilelab.language.handles import Handle
from tilelab.language.placement import Asked
from tilelab.language.tile import Tile
from tilelab.language.varying import varying
from tilelab.trace.kinds import Family, Form, Kind, declare
from tilelab.trace.ops import Op

LOAD = declare("load", Family.LOAD)
STORE = declare("store", Family.STORE)
SCALAR = declare("scalar", Family.SCALAR)


def load(
    array: Handle,
    index: Sides,
    shape: Sides,
    fill: float = 0,
    *,
    mask: Mask = None,
    space: str | None = None,
    address: int | None = None,
    buffer: Sides | None = None,
) -> Tile:
    """Copy tile number `index` of `array`, where tiles have the given `shape`.

    Tile (i, k) of shape (tm, tk) starts at element (i*tm, k*tk). A tile that overhangs the edge
    keeps its shape, with `fill` in the overhang. Elements where `mask` is false are not read, and
    hold `fill` too. `space`, `address` and `buffer` place the tile in one of the on-chip memories:
    see docs/buffers.md.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show(x):
    ...     print(tl.load(x, (1,), (4,), fill=-1))
    >>> show[1](np.arange(6, dtype="int32"))
    Tile(shape=(4,), dtype=int32)
    [ 4  5 -1 -1]
    """
    source = box("load", array, index, sizes(shape, "a tile's shape"), mask)
    return read(LOAD, source, fill, asked_for(space, address, buffer))


def view(
    array: Handle,
    shape: Sides,
    offsets: Sides,
    fill: float = 0,
    *,
    mask: Mask = None,
    space: str | None = None,
    address: int | None = None,
    buffer: Sides | None = None,
) -> Tile:
    """`load`, addressed by element: the tile of this `shape` that starts at `offsets`.

    It may overhang on the left too, as the halo of a convolution does.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show(x):
    ...     print(tl.view(x, (3,), (2,)))
    ...     print(tl.view(x, (3,), (-1,)))
    >>> show[1](np.arange(10, 20, dtype="int32"))
    Tile(shape=(3,), dtype=int32)
    [12 13 14]
    Tile(shape=(3,), dtype=int32)
    [ 0 10 11]
    """
    source = box("view", array, offsets, sizes(shape, "a tile's shape"), mask, by_element=True)
    return read(LOAD, source, fill, asked_for(space, address, buffer))


def store(array: Handle, index: Sides, tile: Tile, *, mask: Mask = None) -> None:
    """Write `tile` as tile number `index` of `array`, dropping whatever overhangs the edge.

    Elements where `mask` is false are not written.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def fill(y):
    ...     tl.store(y, (1,), tl.full((4,), 7))
    >>> y = np.zeros(6)
    >>> fill[1](y)
    >>> y
    array([0., 0., 0., 0., 7., 7.])
    """
    write(STORE, box("store", array, index, tile, mask), tile)


def assemble(tile: Tile, offsets: Sides, array: Handle, *, mask: Mask = None) -> None:
    """`store`, addressed by element: write `tile` with its first element at `offsets`.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def fill(y):
    ...     tl.assemble(tl.full((4,), 7), (1,), y)
    >>> y = np.zeros(6)
    >>> fill[1](y)
    >>> y
    array([0., 7., 7., 7., 7., 0.])
    """
    write(STORE, box("assemble", array, offsets, tile, mask, by_element=True), tile)


def scalar(array: Handle, index: Sides) -> int:
    """One element of an integer array, as an int that may steer loops and address tiles.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def pick(work, x, y):
    ...     i = tl.program_id(0)
    ...     tl.store(y, (i,), tl.load(x, (tl.scalar(work, (i,)),), (2,)))
    >>> y = np.zeros(4)
    >>> pick[2](np.array([2, 0]), np.arange(6.0), y)
    >>> y
    array([4., 5., 0., 1.])
    """
    source = box("scalar", array, index, (1,) * getattr(array, "ndim", 0), None)
    if dtypes.is_float(array.dtype):
        raise TileError(
            f"tl.scalar reads integers, and {array.name} holds {array.dtype}. "
            "Use tl.load with a tile of one element."
        )
    tile = read(SCALAR, source, 0)
    values = tile._program.known(tile._op, tile._data)
    assert isinstance(values, np.ndarray), "count raises where it does not know a scalar"
    return varying(values.reshape(values.shape[: values.ndim - array.ndim]))  # type: ignore[no-any-return]


def read(kind: Kind, source: Target, fill: float, asked: Asked | None = None) -> Tile:
    """Record a read, and let the executor fetch the tile."""
    program, array = source.program, source.array
    op = _op(kind, source, source.operands)
    op.constants = (_fill(fill, array),)
    position = program.record(op, source.elements, asked)
    form = Form(source.shape, array.dtype, source.valid)
    return Tile(program, position, form, program.read(array, op))


def write(kind: Kind, target: Target, tile: Tile) -> None:
    """Record a write, and let the executor make it."""
    _check_write(kind, target.call, target.array, tile.dtype)
    op = _op(kind, target, (tile._op, *target.operands))
    target.program.record(op, target.elements)
    target.program.write(target.array, op, tile._data)


def _op(kind: Kind, at: Target, operands: tuple[int, ...]) -> Op:
    array = at.array
    return Op(kind, at.line, at.shape, array.dtype, operands, array=array.index, access=at.access)


def _fill(fill: float, array: Handle) -> Array:
    if type(fill) is int and fill == 0:
        return _zero(array.dtype)
    return number(fill, array.dtype, f"the fill for {array.name}")


@cache
def _zero(dtype: DType) -> Array:
    return np.zeros((), dtype)


def _check_write(kind: Kind, call: str, array: Handle, dtype: DType) -> None:
    if array._values is not None and not array._values.flags.writeable:
        raise TileError(
            f"tl.{call} needs a writable array, and {array.name} is read-only. "
            "Pass a copy, or a new array such as np.empty(shape, dtype)."
        )
    if array.repeats_elements and array.size:
        raise TileError(
            f"tl.{call} cannot write to {array.name}, because its elements share memory, "
            "as they do after np.broadcast_to. Pass a copy of the array."
        )
    to_integer = dtypes.is_float(dtype) and not dtypes.is_float(array.dtype)
    if to_integer or (array.dtype == dtypes.BOOL and dtype != dtypes.BOOL):
        raise TileError(
            f"a tile of {dtype} would lose its values in {array.name}, which holds "
            f'{array.dtype}. If you mean it, write tile.astype("{array.dtype}").'
        )
    if array.dtype == dtypes.BOOL and kind.family is Family.ATOMIC:
        raise TileError(f"tl.{call} needs an array of numbers, and {array.name} holds bool")
