"""Each scheduler's time under `fast`, against data-parallel's: python benchmarks/schedulers.py"""

from functools import partial

import numpy as np
from common import blas_threads, header, medians

import tilelab as tl

SIDE = 2048
SETTINGS = [
    dict(order="grouped"),
    dict(splits=2),
    dict(splits=8),
    dict(scheduler="stream_k", workers=4),
    *(dict(scheduler=name, workers=108) for name in ("stream_k", "one_tile", "two_tile")),
    dict(scheduler="stream_k", workers=132, deterministic=False),
    dict(scheduler="heuristic", workers=480),
]


def compare(dtype, tile):
    a, b = np.random.default_rng(0).integers(-5, 6, (2, SIDE, SIDE)).astype(dtype)
    runs = [partial(tl.matmul, a, b, tile, **settings) for settings in [{}, *SETTINGS]]
    expected = (a.astype(float) @ b.astype(float)).astype(dtype)
    if not all(np.array_equal(run(), expected) for run in runs):
        raise SystemExit("a scheduler gave a wrong result")
    plain, *others = medians(*runs, repeats=3)
    print(f"{SIDE}³ {dtype}, tiles of {tile}: data-parallel takes {1e3 * plain:.0f} ms")
    for settings, seconds in zip(SETTINGS, others, strict=True):
        print(f"  {seconds / plain:.2f} times that with {settings}")


if __name__ == "__main__":
    header()
    with blas_threads(1):
        compare("float32", (128, 128, 32))
        compare("float32", (64, 64, 64))
        compare("float16", (128, 128, 32))
