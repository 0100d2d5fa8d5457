"""What the benchmarks share: a kernel as a student writes it, and fair timing."""

import platform
import statistics
import time

import numpy as np

import tilelab as tl


@tl.kernel
def matmul(a, b, c, tm, tn, tk):
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn), "float32")
    for k in range(tl.cdiv(a.shape[1], tk)):
        acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
    tl.store(c, (i, j), acc)


def launch(executor, a, b, c, tile):
    with tl.record(executor=executor) as trace:
        matmul[tl.cdiv(c.shape[0], tile[0]), tl.cdiv(c.shape[1], tile[1])](a, b, c, *tile)
    return trace


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works, repeats=15):
    """Each one's median time, taken in turns so that a busy spell slows them all alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def header():
    print(f"Measured with Python {platform.python_version()} and numpy {np.__version__}")
