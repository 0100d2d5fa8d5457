"""The executors against numpy: python benchmarks/executors.py"""

import numpy as np
from common import against, grid_of, header, launch, matmul, medians, peak_bytes, row, thread_counts

import tilelab as tl
from tilelab.executors import fast


@tl.kernel
def grouped_matmul(a, b, c, tm, tn, tk):
    rows, columns = tl.cdiv(c.shape[0], tm), tl.cdiv(c.shape[1], tn)
    group, place = divmod(tl.program_id(0), 8 * columns)
    height = tl.minimum(rows - 8 * group, 8)
    i, j = 8 * group + place % height, place // height
    acc = tl.zeros((tm, tn), "float32")
    for k in range(tl.cdiv(a.shape[1], tk)):
        acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
    tl.store(c, (i, j), acc)


@tl.kernel
def add(a, b, c, tile):
    index = [tl.program_id(axis) for axis in range(len(tile))]
    tl.store(c, index, tl.load(a, index, tile) + tl.load(b, index, tile))


def random(*shapes, dtype="float32"):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, "float32").astype(dtype, copy=False) for shape in shapes]


def checked(kernel, grid, arguments, reference, executor="fast"):
    """Two functions to time, once the kernel is seen to be right and not to fall back."""
    output = arguments[2]

    def ours():
        fast.kept.clear()  # so that each launch is timed as if it were the first
        with tl.record(executor=executor) as trace:
            kernel[grid](*arguments)
        return trace

    fallbacks, got = ours().fallbacks, output.copy()
    if fallbacks or not np.allclose(got, reference(), atol=1e-2):
        raise SystemExit(f"{kernel} gave a wrong result, or fell back: {fallbacks}")
    return ours, reference


def product(sizes, side, dtype="float32", kernel=matmul):
    m, n, k = sizes
    (a, b), c = random((m, k), (k, n), dtype=dtype), np.empty((m, n), "float32")
    rows, columns = grid_of(c, (side, side))
    grid = (rows, columns) if kernel is matmul else rows * columns

    def reference():
        return a.astype("float32", copy=False) @ b.astype("float32", copy=False)

    return checked(kernel, grid, (a, b, c, side, side, side), reference)


def addition(shape, tile):
    a, b, c = random(shape, shape, shape)
    return checked(add, grid_of(c, tile), (a, b, c, tile), lambda: np.add(a, b, out=c))


def stepping(sizes, side):
    m, n, k = sizes
    a, b, c = random((m, k), (k, n), (m, n))

    def bare_loop():
        for i in range(0, m, side):
            for j in range(0, n, side):
                acc = np.zeros((side, side), "float32")
                for at in range(0, k, side):
                    acc += a[i : i + side, at : at + side] @ b[at : at + side, j : j + side]
                c[i : i + side, j : j + side] = acc
        return c

    arguments = a, b, c, side, side, side
    return checked(matmul, grid_of(c, (side, side)), arguments, bare_loop, "step")


def counting(m, n, k):
    arrays = [tl.placeholder(shape, "float16") for shape in [(m, k), (k, n), (m, n)]]

    def count():
        trace = launch("count", *arrays, (128, 128, 32))
        return trace.bytes_read, trace.bytes_written, trace.useful_flops, trace.footprint

    return count


ROWS = [
    ("fast matmul 2048³, 128³ tiles", 1.25, lambda: product((2048,) * 3, 128)),
    ("fast matmul 1024³, 64³ tiles", 1.5, lambda: product((1024,) * 3, 64)),
    ("fast matmul 1000×1030×1010, 64³ tiles", 1.8, lambda: product((1000, 1030, 1010), 64)),
    ("fast matmul 512³, 32³ tiles", 2.5, lambda: product((512,) * 3, 32)),
    ("fast matmul 1024³ in float16", 2, lambda: product((1024,) * 3, 64, "float16")),
    ("fast matmul 1024³, grouped", 3, lambda: product((1024,) * 3, 64, kernel=grouped_matmul)),
    ("fast add 2²¹, tiles of 1024", 3, lambda: addition((2**21,), (1024,))),
    ("fast add 4×32×64×256", 5, lambda: addition((4, 32, 64, 256), (1, 2, 4, 128))),
    ("step 512³, 32³ tiles", 10, lambda: stepping((512,) * 3, 32)),
]


def main():
    for _ in thread_counts():
        for label, most, make in ROWS:
            ours, theirs = medians(*make())
            row(label, ours / theirs, "×", most, against(ours, theirs))
    count = counting(8192, 8192, 2048)
    row("count 8192×8192×2048", 1e3 * medians(count)[0], " ms", 20)
    row("count 8192×8192×2048, memory", peak_bytes(count) / 1e6, " MB", 50)


if __name__ == "__main__":
    header()
    main()
