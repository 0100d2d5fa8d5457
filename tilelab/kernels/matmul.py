"""`tl.matmul`: checking its arguments, and launching the kernels that its schedule needs."""

import math
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import DType
from tilelab.errors import TileError
from tilelab.executors.call import Dealing, disposable
from tilelab.executors.recording import chosen_machine
from tilelab.kernels.launching import fast_by_default, operand, output
from tilelab.kernels.matmul_kernels import Recipe, matmul_fix_up, matmul_pieces, matmul_tiles
from tilelab.kernels.work_lists import work_lists
from tilelab.language.arguments import seed_of, switch
from tilelab.language.arithmetic import broadcast
from tilelab.language.program import FEWER_STEPS, MOST_OPS
from tilelab.schedulers.choosing import is_open_ended, on_cores
from tilelab.schedulers.problem import Gemm, factor, layout, matmul_dtypes
from tilelab.trace.ops import Shape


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


def _old_c(c: Any, beta: Any, shape: Shape) -> tuple[Any, float]:
    """The checked C, or None if it is not to be read, and beta."""
    beta = int(c is not None) if beta is None else factor(beta, "beta")
    if c is None:
        if beta != 0:
            raise TileError(f"beta is {beta}, and there is no c for it to multiply")
        return None, 0
    c = operand(c, "matmul's c", least_rank=1)
    sides = zip(c.shape[::-1], shape[::-1], strict=False)
    if c.ndim > len(shape) or any(side not in (1, wanted) for side, wanted in sides):
        raise TileError(f"c has shape {c.shape}, which does not broadcast to the product's {shape}")
    return (c if beta != 0 else None), beta


def epilogue_dtype(acc: DType, out: DType, c: DType | None, alpha: float, beta: float) -> DType:
    """The dtype in which alpha·acc + beta·C is worked out: the wider of the two, and 32 bits."""
    if dtypes.is_float(out):
        return dtypes.FLOAT64 if 8 in (acc.itemsize, out.itemsize) else dtypes.FLOAT32
    causes = [f"{name} is {x}" for name, x in (("alpha", alpha), ("beta", beta)) if x % 1 != 0]
    causes += [f"c holds {c}"] if c is not None and dtypes.is_float(c) else []
    if causes:
        raise TileError(
            f"{causes[0]}, and a result of {out} holds only whole numbers; make out_dtype a float"
        )
    return dtypes.INT64 if 8 in (acc.itemsize, out.itemsize) else dtypes.INT32


def matmul(
    a: Any,
    b: Any,
    tile: Any = (64, 64, 64),
    *,
    c: Any = None,
    alpha: float = 1,
    beta: float | None = None,
    a_trans: bool = False,
    b_trans: bool = False,
    acc_dtype: Any = None,
    out_dtype: Any = None,
    out_layout: str = "row",
    scheduler: Any = None,
    workers: int | None = None,
    splits: int | None = None,
    order: Any = None,
    deterministic: bool = True,
    seed: int | None = None,
) -> Any:
    """A new array of `alpha * a @ b + beta * c`, computed one (m, n, k) `tile` at a time.

    Up to two batch axes broadcast as in numpy. `a_trans` says that `a` is stored as (k, m), and
    `b_trans` that `b` is stored as (n, k). Sums are kept in at least float32 or int32. The result
    has the operands' dtype if they are floats of 16 bits or more, and that of the sums otherwise.
    docs/gemm.md describes every argument.

    >>> import numpy as np
    >>> ones = np.ones((2, 6), "int8")
    >>> matmul(ones, ones.T, tile=(2, 2, 2), c=[10, 20], scheduler="stream_k", workers=3)
    array([[16, 26],
           [16, 26]], dtype=int32)
    """
    a, b, shape, k = matmul_operands(a, b, a_trans, b_trans)
    *batch, m, n = shape
    acc, out = matmul_dtypes(a.dtype, acc_dtype, out_dtype)
    alpha, (c_in, beta) = factor(alpha, "alpha"), _old_c(c, beta, shape)
    wide = epilogue_dtype(acc, out, None if c_in is None else c_in.dtype, alpha, beta)
    if not dtypes.is_float(wide):
        alpha, beta = int(alpha), int(beta)
    seed, deterministic = seed_of(seed, "seed"), switch(deterministic, "deterministic")

    gemm = Gemm(m, n, k, a.dtype, math.prod(batch), acc, out)
    schedule = on_cores(gemm, tile, chosen_machine("toy").cores, scheduler, workers, splits, order)
    if schedule.steps > MOST_OPS // 8:
        limit = f"matmul's K loop may take at most {MOST_OPS // 8:,} steps"
        raise TileError(f"{limit}, and this one takes {schedule.steps:,}; {FEWER_STEPS}")
    how = Recipe(schedule.tile, schedule.steps, a_trans, b_trans, acc, alpha, beta, wide)
    workers = 0 if workers is None and is_open_ended(scheduler, splits) else schedule.workers

    result = output(shape, out, column_major=layout(out_layout) == "column")
    workspace = output((schedule.partials, *schedule.tile[:2]), acc) if schedule.partials else None
    with fast_by_default(), disposable(result, workspace):
        if schedule.in_grid_order:
            grid = (*batch, schedule.cut.rows, schedule.cut.columns)
            matmul_tiles._dealt(grid, Dealing(workers))(a, b, result, c_in, how)
            return result
        pieces, split = work_lists(schedule, None if deterministic else np.random.default_rng(seed))
        main = matmul_pieces._dealt(len(pieces), Dealing(workers, schedule.pieces.unit))
        main(a, b, result, c_in, workspace, pieces, how)
        if len(split):
            fix_up = matmul_fix_up._dealt(len(split), Dealing(is_fix_up=True))
            fix_up(workspace, result, c_in, split, how)
    return result
