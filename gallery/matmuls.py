"""Matrix products on narrow types, on sparse blocks, and on a fixed number of programs."""

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


@tl.kernel
def int4_matmul(a, packed, scales, c, tm, tn, tk):
    """A byte of `packed` holds two weights of one column: from row r, and from row r + k/2."""
    i, j, half = tl.program_id(0), tl.program_id(1), packed.shape[0]
    acc = tl.zeros((tm, tn))
    for k in range(0, half, tk):
        both = tl.view(packed, (tk, tn), (k, j * tn), fill=0x88)  # 8 stands for a weight of 0
        low, high = (both & 15).astype("float32") - 8, (both >> 4).astype("float32") - 8
        in_half = k + tl.arange(tk) < half
        acc = tl.dot(tl.view(a, (tm, tk), (i * tm, k), mask=in_half), low, acc)
        acc = tl.dot(tl.view(a, (tm, tk), (i * tm, half + k)), high, acc)
    tl.store(c, (i, j), acc * tl.load(scales, j, tn))


@tl.kernel
def fp8_matmul(a, b, row_scales, column_scales, c, tm, tn, tk):
    """The operands were scaled to fit 8-bit floats. The sum is float32, and is scaled back."""
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn))
    for k in range(tl.cdiv(a.shape[1], tk)):
        acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
    tl.store(c, (i, j), acc * tl.load(row_scales, i, tm)[:, None] * tl.load(column_scales, j, tn))


@tl.kernel
def block_sparse_matmul(blocks, firsts, columns, b, c, side, tn):
    """A keeps only its blocks that are not zero. Row i of blocks has `firsts[i]` to the next."""
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((side, tn))
    for at in range(tl.scalar(firsts, i), tl.scalar(firsts, i + 1)):
        block = tl.load(blocks, (at, 0, 0), (1, side, side)).reshape(side, side)
        acc = tl.dot(block, tl.load(b, (tl.scalar(columns, at), j), (side, tn)), acc)
    tl.store(c, (i, j), acc)


@tl.kernel
def persistent_matmul(a, b, c, tm, tn, tk):
    """There is one program for each core, and it takes output tiles in turn."""
    across = tl.cdiv(c.shape[1], tn)
    for tile in range(tl.program_id(0), tl.cdiv(c.shape[0], tm) * across, tl.num_programs(0)):
        i, j = tile // across, tile % across
        acc = tl.zeros((tm, tn))
        for k in range(tl.cdiv(a.shape[1], tk)):
            acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
        tl.store(c, (i, j), acc)


def _sizes(large: bool) -> tuple[int, int, int, tuple[int, int, int], tuple[int, int]]:
    """m, n, k, the tile, and the grid of output tiles."""
    m, n, k, tile = (1024, 1024, 1024, (64, 64, 64)) if large else (35, 20, 74, (16, 16, 32))
    return m, n, k, tile, (tl.cdiv(m, tile[0]), tl.cdiv(n, tile[1]))


def int4_case(large: bool) -> Case:
    m, n, k, tile, (down, across) = _sizes(large)
    (a, scales), (c,) = normal((m, k), n), zeros((m, n))
    packed = np.random.default_rng(1).integers(0, 256, (k // 2, n), "uint8")
    return Case(
        [Launch(int4_matmul, (down, across), (a, packed, scales, c, *tile))],
        [c],
        lambda: [a @ (np.vstack([packed & 15, packed >> 4]).astype("float32") - 8) * scales],
        bytes_read=4 * m * k * across + k // 2 * n * down + 4 * n * down,
        bytes_written=4 * m * n,
    )


def fp8_case(large: bool) -> Case:
    m, n, k, tile, (down, across) = _sizes(large)
    (a, b), (c,) = normal((m, k), (k, n)), zeros((m, n))
    rows, columns = abs(a).max(axis=1) / 448, abs(b).max(axis=0) / 448
    a, b = (a / rows[:, None]).astype("float8_e4m3fn"), (b / columns).astype("float8_e4m3fn")
    return Case(
        [Launch(fp8_matmul, (down, across), (a, b, rows, columns, c, *tile))],
        [c],
        lambda: [a.astype("float32") @ b.astype("float32") * rows[:, None] * columns],
        bytes_read=m * (k + 4) * across + (k + 4) * n * down,
        bytes_written=4 * m * n,
    )


def block_sparse_case(large: bool) -> Case:
    down, deep, n, side, tn = (32, 32, 1024, 64, 128) if large else (4, 5, 20, 16, 16)
    kept = np.random.default_rng(1).random((down, deep)) < 0.25
    firsts = np.append(0, kept.sum(axis=1).cumsum()).astype("int32")
    columns = np.nonzero(kept)[1].astype("int32")
    (blocks, b), (c,) = (
        normal((len(columns), side, side), (deep * side, n)),
        zeros((down * side, n)),
    )
    across = tl.cdiv(n, tn)

    def in_numpy() -> list[np.ndarray]:
        result, panels = np.zeros((down, side, n), "float32"), b.reshape(deep, side, n)
        for row, column, block in zip(*np.nonzero(kept), blocks, strict=True):
            result[row] += block @ panels[column]
        return [result.reshape(c.shape)]

    return Case(
        [Launch(block_sparse_matmul, (down, across), (blocks, firsts, columns, b, c, side, tn))],
        [c],
        in_numpy,
        bytes_read=4 * (2 * down * across + len(blocks) * (across * (side**2 + 1) + side * n)),
        bytes_written=c.nbytes,
    )


def persistent_case(large: bool) -> Case:
    m, n, k, tile, cores = (
        (2048, 2048, 1024, (128, 128, 64), 132) if large else (*_sizes(False)[:4], 4)
    )
    (a, b), (c,) = normal((m, k), (k, n)), zeros((m, n))
    return Case(
        [Launch(persistent_matmul, cores, (a, b, c, *tile))],
        [c],
        lambda: [a @ b],
        bytes_read=4 * (m * k * tl.cdiv(n, tile[1]) + k * n * tl.cdiv(m, tile[0])),
        bytes_written=4 * m * n,
    )
