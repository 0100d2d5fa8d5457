"""Moving tiles between arrays and the chip. These are the only operations that count as traffic."""

from functools import cache
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError, describe
from tilelab.hardware import GM
from tilelab.language import placement
from tilelab.language.arguments import integer, number, place_of, sequence, sizes
from tilelab.language.arrays import Handle
from tilelab.language.program import Program, Window, current, quickly, running
from tilelab.language.tile import Tile, owned
from tilelab.language.varying import Varying, values_of, varying
from tilelab.trace.ops import Ints, Shape


class OutsideArray(TileError):
    """A tile that has no element inside its array."""


def load(
    array: Any,
    index: Any,
    shape: Any,
    fill: Any = 0,
    *,
    space: Any = None,
    address: Any = None,
    buffer: Any = None,
) -> Tile:
    """Copy tile number `index` of `array`, where tiles have the given `shape`.

    Tile (i, k) of shape (tm, tk) starts at element (i*tm, k*tk). A tile that overhangs the edge
    keeps its shape, with `fill` in the overhang. `space`, `address` and `buffer` place it in one
    of the on-chip memories: see docs/buffers.md.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show(x):
    ...     print(tl.load(x, (1,), (4,), fill=-1))
    >>> show[1](np.arange(6, dtype="int32"))
    Tile(shape=(4,), dtype=int32)
    [ 4  5 -1 -1]
    """
    return _read("load", array, index, shape, fill, space, address, buffer)


def view(
    array: Any,
    shape: Any,
    offsets: Any,
    fill: Any = 0,
    *,
    space: Any = None,
    address: Any = None,
    buffer: Any = None,
) -> Tile:
    """`load`, addressed by element: the tile of this `shape` that starts at `offsets`.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def show(x):
    ...     print(tl.view(x, (3,), (2,)))
    >>> show[1](np.arange(10, 20, dtype="int32"))
    Tile(shape=(3,), dtype=int32)
    [12 13 14]
    """
    return _read("view", array, offsets, shape, fill, space, address, buffer)


def store(array: Any, index: Any, tile: Any) -> None:
    """Write `tile` as tile number `index` of `array`, dropping whatever overhangs the edge.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def fill(y):
    ...     tl.store(y, (1,), tl.full((4,), 7))
    >>> y = np.zeros(6)
    >>> fill[1](y)
    >>> y
    array([0., 0., 0., 0., 7., 7.])
    """
    _write("store", array, index, tile)


def assemble(tile: Any, offsets: Any, array: Any) -> None:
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
    _write("assemble", array, offsets, tile)


def atomic_add(array: Any, index: Any, tile: Any) -> None:
    """Add `tile` to tile number `index` of `array`. Several programs may add to the same place.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def sum_rows(x, y):
    ...     tl.atomic_add(y, (0, 0), tl.load(x, (tl.program_id(0), 0), (1, 2)))
    >>> y = np.zeros((1, 2))
    >>> sum_rows[3](np.ones((3, 2)), y)
    >>> y
    array([[3., 3.]])
    """
    _write("atomic_add", array, index, tile)


def scalar(array: Any, index: Any) -> Any:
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
    program = current("tl.scalar")
    if type(array) is not Handle:
        raise _not_an_array(array, "scalar")
    if dtypes.is_float(array.dtype):
        raise TileError(
            f"tl.scalar reads integers, and {array.name} holds {array.dtype}. "
            "Use tl.load with a tile of one element."
        )
    window = _locate(program, "scalar", array, index, (1,) * array.ndim)
    value = program.read_scalar(array, window)
    program.record("scalar", window.shape, array.dtype, (), 0, (1,), array.index, window.start)
    return value if isinstance(value, int) else varying(value)


@cache
def _zero(dtype: DType) -> Array:
    return np.zeros((), dtype)


def _read(
    call: str, array: Any, index: Any, shape: Any, fill: Any, space: Any, address: Any, buffer: Any
) -> Tile:
    program = running.get() or current(f"tl.{call}")
    if type(array) is not Handle:
        raise _not_an_array(array, call)
    window = _locate(program, call, array, index, sizes(shape, "a tile's shape"))
    (start, valid, shape), dtype, place = window, array.dtype, None
    zero = type(fill) is int and fill == 0
    fill = _zero(dtype) if zero else number(fill, dtype, f"the fill for {array.name}")
    if space is not None:
        placement.check_move(program.machine, GM, program.machine.space(space).name)
    if space is not None or address is not None or buffer is not None:
        place = place_of(program, shape, dtype, space, address, buffer)
    op = program.record("load", shape, dtype, (), 0, valid, array.index, start, place)
    return Tile(program, op, valid, program.read(array, window, fill))


def _write(call: str, array: Any, index: Any, tile: Any) -> None:
    program = current(f"tl.{call}")
    if type(array) is not Handle:
        raise _not_an_array(array, call)
    tile = owned(tile, program, f"what tl.{call} writes")
    window = _locate(program, call, array, index, tile.shape)
    _check_write(program, call, array, tile)
    name = "store" if call == "assemble" else call
    moved = window.valid, array.index, window.start
    program.record(name, tile.shape, array.dtype, (tile._op,), 0, *moved)
    program.write(array, window, tile._held, add=call == "atomic_add")


def _check_write(program: Program, call: str, array: Handle, tile: Tile) -> None:
    if program.really_runs and array._values is not None:
        if not array._values.flags.writeable:
            raise TileError(
                f"tl.{call} needs a writable array, and {array.name} is read-only. "
                "Pass a copy, or a new array such as np.empty(shape, dtype)."
            )
        if array.repeats_elements:
            raise TileError(f"tl.{call} cannot write {array.name}: its elements share memory")
    to_integer = dtypes.is_float(tile.dtype) and not dtypes.is_float(array.dtype)
    if to_integer or (array.dtype == dtypes.BOOL and tile.dtype != dtypes.BOOL):
        raise TileError(
            f"a tile of {tile.dtype} would lose its values in {array.name}, which holds "
            f'{array.dtype}. If you mean it, write tile.astype("{array.dtype}").'
        )
    if array.dtype == dtypes.BOOL and call == "atomic_add":
        raise TileError(f"tl.atomic_add needs an array of numbers, and {array.name} holds bool")


def _not_an_array(value: Any, call: str) -> TileError:
    advice = "Pass a numpy array at the launch, and use that parameter here."
    if type(value) is Tile:
        advice = "Are the arguments in order? Has the array's name been reused for a tile?"
    return TileError(
        f"tl.{call} needs one of the kernel's array arguments, got {describe(value)}. {advice}"
    )


def _locate(program: Program, call: str, array: Handle, index: Any, shape: Shape) -> Window:
    """Turn a tile index, or element offsets, into the place that it names in `array`."""
    by_tile = call in ("load", "store", "atomic_add")
    what, extents = "tile index" if by_tile else "element offset", array.shape
    if type(index) is not tuple:
        index = sequence(index)
    if not len(index) == len(shape) == len(extents):
        writes = call in ("store", "assemble", "atomic_add")
        raise TileError(
            f"{array.name} has shape {array.shape}, so tl.{call} needs {array.ndim} of each: got "
            f"{len(index)} in the {what} and {len(shape)} in the tile's shape {shape}"
            + ". tile[None] puts an axis of 1 in front"
            * (writes and len(shape) < len(extents))
        )
    index = program.index_for(array, index, shape, call)
    starts: tuple[Ints, ...] = ()
    valid: tuple[Ints, ...] = shape
    start: Ints
    inside: Ints
    for at in index:
        axis = len(starts)
        side, extent = shape[axis], extents[axis]
        stride = side if by_tile else 1
        if type(at) is int or type(at := integer(at, f"each {what} into {array.name}")) is int:
            start = at * stride
            if not 0 <= start < extent:
                raise _outside(array, index, shape, by_tile)
            inside = side if start + side <= extent else extent - start
        else:
            if at.low < 0 or at.high * stride >= extent:
                raise _outside(array, index, shape, by_tile)
            start, inside = _spans(at, stride, side, extent)
        starts += (start,)
        if inside is not side:
            valid = (*valid[:axis], inside, *valid[axis + 1 :])
    return quickly(Window, (starts, valid, shape))


def _spans(at: Varying, stride: int, side: int, extent: int) -> tuple[Array, Ints]:
    """Each program's first element along one axis, and how many of its `side` are inside."""
    key = stride, side, extent
    if key not in at.spans:
        start = at.values * stride
        whole = at.high * stride + side <= extent
        at.spans[key] = start, side if whole else np.minimum(side, extent - start)
    return at.spans[key]  # type: ignore[no-any-return]


def _outside(array: Handle, index: tuple[Any, ...], shape: Shape, by_tile: bool) -> OutsideArray:
    strides = shape if by_tile else (1,) * len(shape)
    counts = [-(-extent // stride) for extent, stride in zip(array.shape, strides, strict=True)]
    asked = np.broadcast_arrays(*(values_of(integer(at, "each index")) for at in index))
    bad = np.any([(at < 0) | (at >= n) for at, n in zip(asked, counts, strict=True)], axis=0)
    if not bad.all():  # the kernel may catch the error, and the other programs must not see it
        current("a program id").diverge(np.asarray(bad))
    first = tuple(int(at.flat[0]) for at in asked)
    last = tuple(count - 1 for count in counts)
    named = f"tile {first} of shape {shape}" if by_tile else f"element {first}"
    text = f"{named} is outside {array.name}, which has shape {array.shape}"
    if min(first) < 0:
        text += ". Indices do not count back from the end here, so none may be negative"
    elif by_tile and array.size:
        text += f". Its last tile of that shape is {last}"
    return OutsideArray(text)
