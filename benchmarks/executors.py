"""The executors against numpy, on one BLAS thread: python benchmarks/executors.py"""

import numpy as np
from common import header, launch, medians
from threadpoolctl import threadpool_limits

import tilelab as tl


def operands(m, n, k):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, "float32") for shape in [(m, k), (k, n)])
    return a, b, np.empty((m, n), "float32")


def against_numpy(executor, sizes, side):
    a, b, c = operands(*sizes)
    if launch(executor, a, b, c, (side,) * 3).fallbacks or not np.allclose(c, a @ b, atol=1e-2):
        raise SystemExit(f"{executor} fell back, or gave a wrong result")
    ours, numpys = medians(lambda: launch(executor, a, b, c, (side,) * 3), lambda: a @ b)
    times = f"{1e3 * ours:.1f} ms against {1e3 * numpys:.1f} ms"
    print(f"{executor} {sizes}, tiles of {side}: {ours / numpys:.2f} times a @ b ({times})")


def counting():
    arrays = [
        tl.placeholder(shape, "float16") for shape in [(8192, 2048), (2048, 8192), (8192, 8192)]
    ]

    def count():
        trace = launch("count", *arrays, (128, 128, 32))
        return trace.bytes_read, trace.bytes_written, trace.useful_flops, trace.footprint

    print(f"count (8192, 8192, 2048), tiles of 128x128x32: {1e3 * medians(count)[0]:.1f} ms")


if __name__ == "__main__":
    header()
    with threadpool_limits(1):
        against_numpy("fast", (1024, 1024, 1024), 64)
        against_numpy("fast", (2048, 2048, 2048), 128)
        against_numpy("fast", (1000, 1030, 1010), 64)
        against_numpy("step", (512, 512, 512), 32)
        counting()
