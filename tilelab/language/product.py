"""`tl.dot`: the matrix product of two tiles, added to an accumulator."""

import math
from collections.abc import Callable

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, FLOAT64, INT64, Array, DType
from tilelab.errors import TileError
from tilelab.language import padding
from tilelab.language.arguments import asked_for
from tilelab.language.arithmetic import broadcast
from tilelab.language.program import current
from tilelab.language.tile import Tile
from tilelab.language.values import owned
from tilelab.trace.kinds import Family, Form, Result, Shape, declare

Matmul = Callable[[Array, Array], Array]


def dot(
    a: Tile,
    b: Tile,
    acc: Tile | None = None,
    *,
    space: str | None = None,
    address: int | None = None,
) -> Tile:
    """`acc + a @ b` on the last two axes, rounded to `acc`'s dtype. It counts as 2mnk FLOPs.

    With no `acc` the result is float64 for float64, float32 for any other float,
    and int32 for int8. On placed tiles it then overwrites `address`; with `acc` it adds in place.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     a, b = tl.full((1, 3), 2, "float16"), tl.full((3, 2), 5, "float16")
    ...     print(tl.dot(a, b, tl.full((1, 2), 100)))
    >>> show[1]()
    Tile(shape=(1, 2), dtype=float32)
    [[130. 130.]]
    """
    program = current("tl.dot")
    tiles = [owned(a, program, "dot's first operand"), owned(b, program, "dot's second operand")]
    if acc is not None:
        tiles.append(owned(acc, program, "dot's accumulator"))
    return Tile._made_by(DOT, *tiles, asked=asked_for(space, address, None))


def _rule(a: Form, b: Form, acc: Form | None = None) -> Result:
    """The product's shape, dtype and FLOPs."""
    _check_factors(a.shape, b.shape, a.dtype, b.dtype)
    batch = broadcast([a.shape[:-2], b.shape[:-2]], "dot, on the axes before the last two,")
    shape = (*batch, a.shape[-2], b.shape[-1])
    if acc is not None:
        _check_accumulator(acc, a, b, shape)
    dtype = dtypes.accumulator(a.dtype) if acc is None else acc.dtype
    useful, valid = padding.of_product(a, b, acc, shape)
    return Result(Form(shape, dtype, valid), 2 * math.prod(shape) * a.shape[-1], useful)


def _multiply_add(
    a: Array, b: Array, acc: Array | None = None, matmul: Matmul = np.matmul
) -> Array:
    """`acc + a @ b`, worked out in a dtype wide enough for both, and rounded to that of `acc`."""
    wide = dtypes.accumulator(a.dtype)
    if acc is None:
        return multiply(matmul, a, b, wide)
    if a.dtype == b.dtype == acc.dtype == wide:
        return matmul(a, b) + acc
    wide = np.promote_types(wide, dtypes.accumulator(acc.dtype))
    total: Array = multiply(matmul, a, b, wide) + acc.astype(wide, copy=False)
    return total.astype(acc.dtype, copy=False)


def multiply(matmul: Matmul, a: Array, b: Array, wide: DType) -> Array:
    """A new array of `a @ b`, in the dtype `wide`."""
    if a.dtype.itemsize == 1 and not dtypes.is_float(a.dtype):
        # BLAS has no integer product, but float64 holds every such sum exactly.
        return matmul(a.astype(FLOAT64), b.astype(FLOAT64)).astype(INT64).astype(wide)
    return matmul(a.astype(wide, copy=False), b.astype(wide, copy=False))


DOT = declare("dot", Family.PRODUCT, _rule, _multiply_add)


def _check_factors(a: Shape, b: Shape, a_dtype: DType, b_dtype: DType) -> None:
    if len(a) < 2 or len(b) < 2:
        raise TileError(
            f"dot needs tiles with two or more axes, got {a} and {b}. "
            "t[None, :] makes a row of a 1-D tile, and t[:, None] a column."
        )
    if a[-1] != b[-2]:
        raise TileError(
            f"dot needs shapes (m, k) and (k, n), got {a} and {b}: the first has k = {a[-1]} and "
            f"the second has k = {b[-2]}"
        )
    both_float8 = (
        a_dtype.name in dtypes.FLOAT8S and b_dtype.name in dtypes.FLOAT8S
    )  # chips mix them
    if (a_dtype != b_dtype and not both_float8) or a_dtype == BOOL:
        raise TileError(
            f"dot needs two tiles of one numeric dtype, got {a_dtype} and {b_dtype}; "
            "convert with .astype"
        )


def _check_accumulator(acc: Form, a: Form, b: Form, shape: Shape) -> None:
    if acc.shape != shape:
        raise TileError(
            f"the product of {a.shape} and {b.shape} has shape {shape}, "
            f"but dot's accumulator has shape {acc.shape}"
        )
    if acc.dtype == BOOL or (dtypes.is_float(a.dtype) and not dtypes.is_float(acc.dtype)):
        raise TileError(
            f"a product of {a.dtype} tiles cannot be added to an accumulator of {acc.dtype}; "
            f"make it {dtypes.accumulator(a.dtype)}"
        )
