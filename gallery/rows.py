"""Kernels that work along the rows of a matrix."""

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


@tl.kernel
def cross_entropy(logits, labels, losses, tm, tn):
    """log(sum(exp(row))) - row[label], in one pass. The sum shrinks whenever the maximum grows."""
    i = tl.program_id(0)
    top, total = tl.full(tm, -np.inf), tl.zeros(tm)
    for j in range(tl.cdiv(logits.shape[1], tn)):
        tile = tl.load(logits, (i, j), (tm, tn), fill=-np.inf)
        new_top = tl.maximum(top, tile.max(axis=1))
        total = total * tl.exp(top - new_top) + tl.exp(tile - new_top[:, None]).sum(axis=1)
        top = new_top
    rows = i * tm + tl.arange(tm)
    right = tl.gather(logits, (rows, tl.load(labels, i, tm)), mask=rows < logits.shape[0])
    tl.store(losses, i, top + tl.log(total) - right)


@tl.kernel
def cumsum(x, y, tm, tn):
    i = tl.program_id(0)
    carry = tl.zeros((tm, 1))
    for j in range(tl.cdiv(x.shape[1], tn)):
        tile = tl.load(x, (i, j), (tm, tn))
        tl.store(y, (i, j), carry + tile.cumsum(axis=1))
        carry += tile.sum(axis=1, keepdims=True)


@tl.kernel
def top_k(x, values, positions, k, tm, tn):
    """Take each row's largest element k times, and strike it out each time."""
    i = tl.program_id(0)
    rows = tl.load(x, (i, 0), (tm, tn), fill=-np.inf)
    for rank in range(k):
        best = rows.argmax(axis=1, keepdims=True)
        tl.store(values, (i, rank), rows.max(axis=1, keepdims=True))
        tl.store(positions, (i, rank), best)
        rows = tl.where(tl.arange(tn) == best, -np.inf, rows)


def cross_entropy_case(large: bool) -> Case:
    m, n, tm, tn = (512, 8192, 8, 1024) if large else (11, 40, 4, 16)
    (logits,), (losses,) = normal((m, n)), zeros(m)
    labels = np.random.default_rng(1).integers(0, n, m, "int32")

    def in_numpy() -> list[np.ndarray]:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return [np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(m), labels]]

    return Case(
        [Launch(cross_entropy, tl.cdiv(m, tm), (logits, labels, losses, tm, tn))],
        [losses],
        in_numpy,
        bytes_read=4 * (m * n + 2 * m),
        bytes_written=4 * m,
    )


def cumsum_case(large: bool) -> Case:
    m, n, tm, tn = (512, 8192, 8, 1024) if large else (7, 37, 4, 16)
    (x,), (y,) = normal((m, n)), zeros((m, n))
    return Case(
        [Launch(cumsum, tl.cdiv(m, tm), (x, y, tm, tn))],
        [y],
        lambda: [x.cumsum(axis=1)],
        bytes_read=4 * m * n,
        bytes_written=4 * m * n,
    )


def top_k_case(large: bool) -> Case:
    m, n, k, tm, tn = (8192, 256, 8, 16, 256) if large else (9, 13, 3, 4, 16)
    (x,), (values,), positions = normal((m, n)), zeros((m, k)), np.zeros((m, k), "int32")

    def in_numpy() -> list[np.ndarray]:
        found = np.argpartition(-x, k, axis=1)[:, :k]
        order = np.argsort(-np.take_along_axis(x, found, 1), axis=1)
        found = np.take_along_axis(found, order, 1)
        return [np.take_along_axis(x, found, 1), found]

    return Case(
        [Launch(top_k, tl.cdiv(m, tm), (x, values, positions, k, tm, tn))],
        [values, positions],
        in_numpy,
        bytes_read=4 * m * n,
        bytes_written=8 * m * k,
    )
