"""`tl.matmul`: the kernel of lab 02, with batches and transposed operands."""

from typing import Any

from tilelab import dtypes
from tilelab.errors import TileError
from tilelab.executors.kernel import kernel
from tilelab.kernels.host import fast_by_default, operand, output
from tilelab.language.arguments import sizes
from tilelab.language.arithmetic import broadcast, dot
from tilelab.language.functions import cdiv, program_id, zeros
from tilelab.language.memory import load, store
from tilelab.language.program import FEWER_STEPS, MOST_OPS
from tilelab.language.tile import Tile
from tilelab.trace.ops import Shape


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


@kernel
def matmul_tiles(a: Any, b: Any, c: Any, tile: Shape, a_trans: bool, b_trans: bool) -> None:
    tm, tn, tk = tile
    *batch, i, j = (program_id(axis) for axis in range(c.ndim))
    acc = zeros((tm, tn), dtypes.accumulator(a.dtype))
    for k in range(cdiv(a.shape[-2 if a_trans else -1], tk)):
        a_tile = _matrix_tile(a, batch, (i, k), (tm, tk), a_trans)
        b_tile = _matrix_tile(b, batch, (k, j), (tk, tn), b_trans)
        acc = dot(a_tile, b_tile, acc)
    store(c, (*batch, i, j), acc.reshape((1,) * len(batch) + (tm, tn)) if batch else acc)


def matmul_tile(tile: Any) -> tuple[int, int, int]:
    """A checked (m, n, k) tile."""
    sides = sizes(tile, "the tile")
    if len(sides) != 3:
        raise TileError(f"a matmul's tile has three sides, (m, n, k), got {sides}")
    return sides


def matmul_operands(a: Any, b: Any, a_trans: bool, b_trans: bool) -> tuple[Any, Any, Shape, int]:
    """The two as checked arrays, the shape of their product, and its k."""
    a, b = operand(a, "matmul's a", least_rank=2), operand(b, "matmul's b", least_rank=2)
    m, k = a.shape[-2:][:: -1 if a_trans else 1]
    b_k, n = b.shape[-2:][:: -1 if b_trans else 1]
    if k != b_k:
        expected = f"{'(k, m)' if a_trans else '(m, k)'} and {'(n, k)' if b_trans else '(k, n)'}"
        raise TileError(
            f"matmul needs shapes {expected}, got {a.shape} and {b.shape}: "
            f"a has k = {k} and b has k = {b_k}"
        )
    if a.dtype != b.dtype or a.dtype == dtypes.BOOL:
        raise TileError(
            f"matmul needs two arrays of one numeric dtype, got {a.dtype} and {b.dtype}; "
            "convert with .astype"
        )
    batch = broadcast([a.shape[:-2], b.shape[:-2]], "matmul, on the batch axes,")
    return a, b, (*batch, m, n), k


def matmul(
    a: Any,
    b: Any,
    tile: Any = (64, 64, 64),
    *,
    a_trans: bool = False,
    b_trans: bool = False,
    out_dtype: Any = None,
) -> Any:
    """`a @ b`, computed one (m, n, k) `tile` at a time. Up to two batch axes broadcast as in numpy.

    `a_trans` says that `a` is stored as (k, m), and `b_trans` that `b` is stored as (n, k). Sums
    are kept in at least float32 or int32. The result has the operands' dtype if they are floats,
    and that of the sums otherwise, unless `out_dtype` is given.

    >>> import numpy as np
    >>> matmul(np.ones((2, 3), "int8"), np.ones((2, 3), "int8"), tile=(2, 2, 2), b_trans=True)
    array([[3, 3],
           [3, 3]], dtype=int32)
    """
    a, b, (*batch, m, n), k = matmul_operands(a, b, a_trans, b_trans)
    tm, tn, _ = tile = matmul_tile(tile)
    dtype = dtypes.product(a.dtype) if out_dtype is None else dtypes.resolve(out_dtype)
    if dtype == dtypes.BOOL or (dtypes.is_float(a.dtype) and not dtypes.is_float(dtype)):
        raise TileError(
            f"a product of {a.dtype} would lose its values in out_dtype {dtype}; "
            f"the choices include {', '.join(dtypes.FLOATS)}"
        )
    if (steps := cdiv(k, tile[2])) > MOST_OPS // 8:
        limit = f"matmul's K loop may take {MOST_OPS // 8:,} steps"
        raise TileError(f"{limit}, and {steps:,} is more; {FEWER_STEPS}")
    c = output((*batch, m, n), dtype)
    with fast_by_default():
        matmul_tiles[*batch, cdiv(m, tm), cdiv(n, tn)](a, b, c, tile, a_trans, b_trans)
    return c
