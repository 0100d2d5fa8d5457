"""Kernels in which the data says where to read, or where to write."""

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


@tl.kernel
def histogram(x, counts, size):
    """Padding must not be counted, so it is filled with a value that the mask leaves out."""
    bins = tl.load(x, tl.program_id(0), size, fill=-1)
    tl.scatter_add(counts, (bins,), 1, mask=bins >= 0)


@tl.kernel
def embedding(table, tokens, y, tm, tn):
    i, j = tl.program_id(0), tl.program_id(1)
    rows, columns = tl.load(tokens, i, tm, fill=-1)[:, None], j * tn + tl.arange(tn)
    wanted = (rows >= 0) & (columns < table.shape[1])
    tl.store(y, (i, j), tl.gather(table, (rows, columns), mask=wanted))


def histogram_case(large: bool) -> Case:
    n, bins, size = (2**22, 256, 1024) if large else (75, 7, 32)
    x, counts = np.random.default_rng(0).integers(0, bins, n, "int32"), np.zeros(bins, "int32")
    return Case(
        [Launch(histogram, tl.cdiv(n, size), (x, counts, size))],
        [counts],
        lambda: [np.bincount(x, minlength=bins)],
        bytes_read=4 * 2 * n,  # an atomic reads its bin too
        bytes_written=4 * n,
    )


def embedding_case(large: bool) -> Case:
    words, n, m, tm, tn = (32_000, 768, 8192, 16, 256) if large else (30, 20, 11, 4, 8)
    (table,), (y,) = normal((words, n)), zeros((m, n))
    tokens = np.random.default_rng(1).integers(0, words, m, "int32")
    grid = tl.cdiv(m, tm), tl.cdiv(n, tn)
    return Case(
        [Launch(embedding, grid, (table, tokens, y, tm, tn))],
        [y],
        lambda: [table[tokens]],
        bytes_read=4 * (m * n + m * grid[1]),
        bytes_written=4 * m * n,
    )
