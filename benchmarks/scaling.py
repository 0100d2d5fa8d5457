"""Time and memory at about ten times the work: python benchmarks/scaling.py"""

import math

import executors
from common import blas_threads, header, launch, medians, peak_bytes, row

import tilelab as tl

SPARE = 100e6  # bytes that `fast` may take beyond twice its operands


def product(side, dtype="float32", kernel=executors.matmul):
    def make(*sizes):
        m, n, k = sizes
        operands = (m + n) * k * tl.placeholder((), dtype).itemsize + 4 * m * n
        return executors.product(sizes, side, dtype, kernel)[0], operands

    return make


def addition(tile):
    return lambda *shape: (executors.addition(shape, tile)[0], 12 * math.prod(shape))


def stepping(*sizes):
    return executors.stepping(sizes, 32)[0], None


def counting(*sizes):
    return executors.counting(*sizes), None


def playing(m, n, k):
    """A launch of 3k/32 + 2 events a program: its hazards, its estimate and its player."""
    arrays = [tl.placeholder(shape, "float32") for shape in [(m, k), (k, n), (m, n)]]

    def work():
        trace = launch("count", *arrays, (32, 32, 32))
        return trace.hazards, tl.estimate(trace, "h100"), tl.explore.player(trace).close()

    return work, None


GROUPED = product(64, kernel=executors.grouped_matmul)
ROWS = [
    ("fast matmul, 128³ tiles", product(128), (2048,) * 3, (4480,) * 3),
    ("fast matmul, 64³ tiles", product(64), (1024,) * 3, (2240,) * 3),
    ("fast matmul, ragged", product(64), (1000, 1030, 1010), (2155, 2219, 2176)),
    ("fast matmul, 32³ tiles", product(32), (512,) * 3, (1120,) * 3),
    ("fast matmul, float16", product(64, "float16"), (1024,) * 3, (2240,) * 3),
    ("fast matmul, grouped", GROUPED, (1024,) * 3, (2240,) * 3),
    ("fast add, 1-D", addition((1024,)), (2**21,), (10 * 2**21,)),
    ("fast add, 4-D", addition((1, 2, 4, 128)), (4, 32, 64, 256), (40, 32, 64, 256)),
    ("step", stepping, (512,) * 3, (1120,) * 3),
    ("count", counting, (8192, 8192, 2048), (17664, 17664, 4416)),
    ("a trace of a million events", playing, (1024,) * 3, (2240,) * 3),
]


def main():
    print("Time for each unit of work at ten times the size, over that at the first")
    for label, make, *sizes in ROWS:
        (small, _), (large, operands) = (make(*one) for one in sizes)
        with blas_threads(1):
            before, after = medians(small, large, repeats=3)
            peaks = peak_bytes(small), peak_bytes(large)
        remark = f"memory {peaks[0] / 1e6:.1f} MB, then {peaks[1] / 1e6:.1f}"
        if operands:
            remark += f", {peaks[1] / (2 * operands + SPARE):.0%} of its allowance"
        row(label, after / before * math.prod(sizes[0]) / math.prod(sizes[1]), "×", remark=remark)


if __name__ == "__main__":
    header()
    main()
