"""Kernels in which each result depends on its own position, and on a few elements near it."""

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


@tl.kernel
def dropout(x, y, rate, seed, size):
    """No mask is stored. The backward pass draws the same numbers again from the seed."""
    i = tl.program_id(0)
    keep = tl.rand(seed, i * size + tl.arange(size)) >= rate
    tl.store(y, i, tl.where(keep, tl.load(x, i, size) / (1 - rate), 0.0))


@tl.kernel
def rope(x, cosines, sines, y, tm, half):
    """Rotary position embedding: turn elements j and j + half of a head by that token's angle."""
    head, i = tl.program_id(0), tl.program_id(1)
    cos, sin = tl.load(cosines, (i, 0), (tm, half)), tl.load(sines, (i, 0), (tm, half))
    first = tl.load(x, (head, i, 0), (1, tm, half))
    second = tl.load(x, (head, i, 1), (1, tm, half))
    tl.store(y, (head, i, 0), first * cos - second * sin)
    tl.store(y, (head, i, 1), second * cos + first * sin)


@tl.kernel
def convolution(x, weights, y, tm, tn):
    """A 3×3 filter. Views that overhang an edge are filled with zeros, which is the padding."""
    i, j = tl.program_id(0), tl.program_id(1)
    total = tl.zeros((tm, tn))
    for down in range(3):
        for across in range(3):
            top, left = i * tm + down - 1, j * tn + across - 1
            reaches = (top < x.shape[0]) & (left < x.shape[1])  # the last tile's may not
            shifted = tl.view(x, (tm, tn), (top, left), mask=reaches)
            total += shifted * tl.load(weights, (down, across), (1, 1))
    tl.store(y, (i, j), total)


def _philox(seed: int, n: int) -> np.ndarray:
    """The first word of Philox4x32-10 for the counters 0 to n - 1, as floats in [0, 1)."""
    words, key = [np.arange(n, dtype="uint32"), *np.zeros((3, n), "uint32")], [seed, 0]
    for _ in range(10):
        first, second = (words[0] * np.uint64(0xD2511F53), words[2] * np.uint64(0xCD9E8D57))
        words = [
            (second >> 32).astype("uint32") ^ words[1] ^ key[0],
            second.astype("uint32"),
            (first >> 32).astype("uint32") ^ words[3] ^ key[1],
            first.astype("uint32"),
        ]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return np.where(words[0] >> 31, ~words[0], words[0]) / 2**31


def dropout_case(large: bool) -> Case:
    n, size = (2**21, 1024) if large else (75, 32)
    (x,), (y,) = normal(n), zeros(n)
    return Case(
        [Launch(dropout, tl.cdiv(n, size), (x, y, 0.25, 7, size))],
        [y],
        lambda: [np.where(_philox(7, n) >= 0.25, x / 0.75, 0)],
        bytes_read=4 * n,
        bytes_written=4 * n,
    )


def rope_case(large: bool) -> Case:
    heads, tokens, half, tm = (16, 2048, 64, 32) if large else (2, 11, 8, 4)
    angles = np.arange(tokens)[:, None] / 10_000 ** (np.arange(half) / half)
    cos, sin = np.cos(angles, dtype="float32"), np.sin(angles, dtype="float32")
    (x,), (y,) = normal((heads, tokens, 2 * half)), zeros((heads, tokens, 2 * half))
    first, second = x[..., :half], x[..., half:]
    return Case(
        [Launch(rope, (heads, tl.cdiv(tokens, tm)), (x, cos, sin, y, tm, half))],
        [y],
        lambda: [np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)],
        bytes_read=4 * heads * tokens * 4 * half,
        bytes_written=4 * heads * tokens * 2 * half,
    )


def convolution_case(large: bool) -> Case:
    m, n, tm, tn = (2048, 2048, 32, 128) if large else (9, 21, 4, 8)
    (x, weights), (y,) = normal((m, n), (3, 3)), zeros((m, n))
    grid = tl.cdiv(m, tm), tl.cdiv(n, tn)

    def in_numpy() -> list[np.ndarray]:
        padded = np.pad(x, 1)
        return [sum(weights[r, c] * padded[r : r + m, c : c + n] for r, c in np.ndindex(3, 3))]

    # Along one axis the tiles cover 0 to `reach`. Each shift moves that, and loses what overhangs.
    rows, columns = (
        sum(min(extent, reach + shift) - max(shift, 0) for shift in (-1, 0, 1))
        for extent, reach in ((m, grid[0] * tm), (n, grid[1] * tn))
    )
    return Case(
        [Launch(convolution, grid, (x, weights, y, tm, tn))],
        [y],
        in_numpy,
        bytes_read=4 * (rows * columns + 9 * grid[0] * grid[1]),
        bytes_written=4 * m * n,
    )
