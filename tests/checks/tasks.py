"""The checks that the broken and the correct kernels are put through."""

import numpy as np

import tilelab as tl
from tilelab.checks import KernelCheck

MNK = [dict(m=40, n=28, k=56, tm=16, tn=8, tk=12), dict(m=5, n=33, k=19, tm=8, tn=16, tk=4)]
MN = [dict(m=40, n=28, tm=16, tn=8), dict(m=7, n=50, tm=8, tn=16)]
AB, C = {"a": "m k", "b": "k n"}, {"c": "m n"}


def by_output_tile(m, n, tm, tn):
    return tl.cdiv(m, tm), tl.cdiv(n, tn)


def by_rows(m, tm):
    return tl.cdiv(m, tm)


def check(inputs, outputs, spec, cases, grid=by_output_tile, **more):
    return KernelCheck(
        "f", inputs=inputs, outputs=outputs, spec=spec, cases=cases, grid=grid, **more
    )


MATMUL = check(AB, C, lambda a, b: a @ b, MNK)
THRIFTY_MATMUL = check(
    *(AB, C, lambda a, b: a @ b, MNK),
    max_bytes_read=lambda m, n, k, tm, tn: 4 * k * (m * tl.cdiv(n, tn) + n * tl.cdiv(m, tm)),
    max_bytes_written=lambda m, n: 4 * m * n,
    max_footprint=lambda tm, tn, tk: 4 * (tm * tn + tm * tk + tk * tn),
)
MATMUL_BT = check({"a": "m k", "b": "n k"}, C, lambda a, b: a @ b.T, MNK)
HALF_MATMUL = check(AB, C, lambda a, b: a @ b, [{**MNK[0], "k": 1030, "tk": 8}], dtype="float16")
LAYER = check({**AB, "bias": "n"}, C, lambda a, b, bias: np.maximum(a @ b + bias, 0), MNK)
AFFINE = check({**AB, "bias": "n"}, C, lambda a, b, bias: a @ b + bias, MNK)
ADD = check({"a": "m n", "b": "m n"}, C, lambda a, b: a + b, MN)
TRANSPOSE = check({"x": "m n"}, {"y": "n m"}, lambda x: x.T, MN)
ROW_SUM = check({"x": "m n"}, {"y": "m"}, lambda x: x.sum(1), MN, by_rows)
ROW_MAX = check({"x": "m n"}, {"y": "m"}, lambda x: x.max(1), MN, by_rows)
SUM_AND_MAX = check({"x": "m n"}, {"y": "m"}, lambda x: x.sum(1) + x.max(1), MN, by_rows)
BATCHED = check(
    {"a": "s m k", "b": "s k n"}, {"c": "s m n"}, lambda a, b: a @ b, [dict(s=2, **MNK[0])], None
)
INT_ROW_MIN = check({"x": "m n"}, {"y": "m"}, lambda x: x.min(1), MN, by_rows, dtype="int32")
SOFTMAX = check(
    {"x": "m n"}, {"y": "m n"}, lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), MN, by_rows
)
SHIFT = check({"x": "n"}, {"x": "n"}, lambda x: np.append(x[1:], 0), [dict(n=22, t=4)], None)


def tiles(a, b, tm, tn, tk):
    """This program's pairs of tiles along k."""
    i, j = tl.program_id(0), tl.program_id(1)
    for k in range(tl.cdiv(a.shape[1], tk)):
        yield tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn))


def here():
    return tl.program_id(0), tl.program_id(1)


def one_step(a, b, tm, tn, tk):
    """The product of one pair of tiles, in a grid whose third axis runs along k."""
    (i, j), k = here(), tl.program_id(2)
    return tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)))


def split_grid(a, c, tm, tn, tk):
    return (*by_output_tile(*c.shape, tm, tn), tl.cdiv(a.shape[1], tk))
