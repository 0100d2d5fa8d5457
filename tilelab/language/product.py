"""`tl.dot`: the matrix product of two tiles, added to an accumulator."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, FLOAT64, INT64, Array, DType
from tilelab.errors import TileError
from tilelab.language import padding, placement
from tilelab.language.arguments import address_of
from tilelab.language.arithmetic import broadcast
from tilelab.language.program import Program, current, data_of
from tilelab.language.tile import Tile, owned
from tilelab.trace.ops import Shape


def dot(a: Any, b: Any, acc: Any = None, *, space: Any = None, address: Any = None) -> Tile:
    """`acc + a @ b` on the last two axes, rounded to `acc`'s dtype. It counts as 2mnk FLOPs.

    With no `acc` the result is float32 for float32, float16 and bfloat16, float64 for float64,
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
    a, b = owned(a, program, "dot's first operand"), owned(b, program, "dot's second operand")
    if acc is None:
        sources, before = (a._op, b._op), None  # type: tuple[tuple[int, ...], Any]
    else:
        owned(acc, program, "dot's accumulator")
        sources, before = (a._op, b._op, acc._op), acc._valid
    shape, dtype, flops = _dot_result(a.shape, b.shape, a.dtype, b.dtype)
    if acc is not None and (acc.shape != shape or acc.dtype != dtype):
        _check_accumulator(acc, a, b, shape)
        dtype = acc.dtype
    follow = padding.of_product if program.lanes else padding.of_one_product
    useful, valid = follow(a._valid, a.shape, b._valid, b.shape, before, shape)
    place, placed = None, program.has_buffers and any(program.ops[at].place for at in sources)
    if placed or space is not None or address is not None:
        operands = [program.ops[at] for at in sources]
        place = placement.of_product(program.machine, operands, shape, space, address_of(address))
    op = program.record("dot", shape, dtype, sources, flops, useful, -1, (), place)
    if not program.has_data:
        return Tile(program, op, valid, None)
    x, y, z = a._held, b._held, None if acc is None else acc._held
    if program.lanes:
        if later := program.defer(op, [x, y] if acc is None else [x, y, z]):
            return Tile(program, op, valid, later)
        x, y, z = a._widened(len(shape)), b._widened(len(shape)), data_of(z)
    return Tile(program, op, valid, _multiply_add(program, x, y, z, dtype))


@cache
def _dot_result(a: Shape, b: Shape, a_dtype: DType, b_dtype: DType) -> tuple[Shape, DType, int]:
    """The product's shape, dtype and FLOPs."""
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
    if a_dtype != b_dtype or a_dtype == BOOL:
        raise TileError(
            f"dot needs two tiles of one numeric dtype, got {a_dtype} and {b_dtype}; "
            "convert with .astype"
        )
    batch = broadcast([a[:-2], b[:-2]], "dot, on the axes before the last two,")
    shape = (*batch, a[-2], b[-1])
    return shape, dtypes.accumulator(a_dtype), 2 * math.prod(shape) * a[-1]


def _check_accumulator(acc: Tile, a: Tile, b: Tile, shape: Shape) -> None:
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


def multiply(matmul: Callable[[Array, Array], Array], a: Array, b: Array, wide: DType) -> Array:
    """A new array of `a @ b`, in the dtype `wide`."""
    if a.dtype.itemsize == b.dtype.itemsize == 1:
        # BLAS has no integer product, but float64 holds every such sum exactly.
        return matmul(a.astype(FLOAT64), b.astype(FLOAT64)).astype(INT64).astype(wide)
    return matmul(a.astype(wide, copy=False), b.astype(wide, copy=False))


def _multiply_add(program: Program, a: Any, b: Any, acc: Any, dtype: DType) -> Array:
    """`acc + a @ b`, worked out in a dtype wide enough for both and rounded to `dtype`."""
    if a.dtype is dtype and dtype.itemsize >= 4:
        total = program.matmul(a, b)
    else:
        wide = np.promote_types(dtypes.accumulator(a.dtype), dtypes.accumulator(dtype))
        total = multiply(program.matmul, a, b, wide)
        acc = acc if acc is None else acc.astype(wide, copy=False)
    if acc is not None:
        if not program.lanes or np.broadcast_shapes(total.shape, acc.shape) == total.shape:
            total += acc
        else:  # the accumulator differs between programs that share the product
            total = total + acc
    return total if total.dtype is dtype else total.astype(dtype)
