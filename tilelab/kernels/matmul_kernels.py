"""The kernels behind `tl.matmul`. `c` is the output, and `c_in` is the C of beta·C, or None."""

from typing import Any, NamedTuple

from tilelab.dtypes import DType
from tilelab.executors.kernel import kernel
from tilelab.language.constants import zeros
from tilelab.language.grid import cdiv, program_id, unravel
from tilelab.language.memory import load, scalar, store
from tilelab.language.product import dot
from tilelab.language.tile import Tile
from tilelab.trace.ops import Shape


class Recipe(NamedTuple):
    """What is the same for every program."""

    tile: Shape
    steps: int  # along the whole of K
    a_trans: bool
    b_trans: bool
    acc_dtype: DType
    alpha: float
    beta: float
    epilogue_dtype: DType


def _matrix_tile(array: Any, batch: list[Any], index: Any, shape: Shape, transposed: bool) -> Tile:
    """A 2-D tile of this program's matrix in `array`, whose batch axes may be broadcast."""
    sides = array.shape[:-2]
    mine = [
        0 if n == 1 else at for n, at in zip(sides, batch[len(batch) - len(sides) :], strict=True)
    ]
    if transposed:
        index, shape = index[::-1], shape[::-1]
    tile = load(array, (*mine, *index), (1,) * len(sides) + shape)
    tile = tile.reshape(shape) if sides else tile
    return tile.T if transposed else tile


def _main_loop(a: Any, b: Any, index: list[Any], first: Any, steps: Any, how: Recipe) -> Tile:
    """The sum over `steps` K steps, from `first`, for the output tile at `index`."""
    (*batch, i, j), (tm, tn, tk) = index, how.tile
    acc = zeros((tm, tn), how.acc_dtype)
    for k in range(first, first + steps):
        a_tile = _matrix_tile(a, batch, (i, k), (tm, tk), how.a_trans)
        b_tile = _matrix_tile(b, batch, (k, j), (tk, tn), how.b_trans)
        acc = dot(a_tile, b_tile, acc)
    return acc


def _epilogue(acc: Tile, c: Any, c_in: Any, index: list[Any], how: Recipe) -> None:
    """Store alpha·acc + beta·C. This happens once for each output tile, on its whole sum."""
    shape = (1,) * (c.ndim - 2) + acc.shape
    result = acc.reshape(shape) if c.ndim > 2 else acc
    if how.alpha != 1:
        result = how.alpha * result.astype(how.epilogue_dtype)
    if c_in is not None:
        axes = list(zip(c_in.shape, index[-c_in.ndim :], shape[-c_in.ndim :], strict=True))
        at, sides = zip(*((0, 1) if n == 1 else (x, side) for n, x, side in axes), strict=True)
        old = load(c_in, at, sides).astype(how.epilogue_dtype)
        result = result.astype(how.epilogue_dtype) + (old if how.beta == 1 else how.beta * old)
    store(c, index, result)


def _index_of(position: Any, c: Any, how: Recipe) -> list[Any]:
    """An output tile's index, from its position with the last axis fastest."""
    return unravel(position, (*c.shape[:-2], *map(cdiv, c.shape[-2:], how.tile)))


@kernel
def matmul_tiles(a: Any, b: Any, c: Any, c_in: Any, how: Recipe) -> None:
    """One program for each output tile: the kernel of lab 02."""
    index = [program_id(axis) for axis in range(c.ndim)]
    _epilogue(_main_loop(a, b, index, 0, how.steps, how), c, c_in, index, how)


@kernel
def matmul_pieces(
    a: Any, b: Any, c: Any, c_in: Any, workspace: Any, work: Any, how: Recipe
) -> None:
    """One program for each piece of a schedule. A partial sum goes to a slot in `workspace`."""
    position, first, steps, slot = (scalar(work, (program_id(0), column)) for column in range(4))
    index = _index_of(position, c, how)
    acc = _main_loop(a, b, index, first, steps, how)
    if steps == how.steps:
        _epilogue(acc, c, c_in, index, how)
    else:
        store(workspace, (slot, 0, 0), acc[None])


@kernel
def matmul_fix_up(workspace: Any, c: Any, c_in: Any, work: Any, how: Recipe) -> None:
    """One program for each split tile. It adds the partial sums in the order of their slots."""
    position, slot, partials = (scalar(work, (program_id(0), column)) for column in range(3))
    shape = (1, *how.tile[:2])
    acc = load(workspace, (slot, 0, 0), shape)
    for later in range(1, partials):
        acc = acc + load(workspace, (slot + later, 0, 0), shape)
    _epilogue(acc[0], c, c_in, _index_of(position, c, how), how)
