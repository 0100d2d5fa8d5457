"""What the benchmarks share: a kernel as a student writes it, and fair timing."""

import contextlib
import os
import platform
import statistics
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_info

import tilelab as tl


@tl.kernel
def matmul(a, b, c, tm, tn, tk):
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn), "float32")
    for k in range(tl.cdiv(a.shape[1], tk)):
        acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
    tl.store(c, (i, j), acc)


def grid_of(array, tile):
    return tuple(tl.cdiv(size, side) for size, side in zip(array.shape, tile, strict=True))


def launch(executor, a, b, c, tile):
    with tl.record(executor=executor) as trace:
        matmul[grid_of(c, tile[:2])](a, b, c, *tile)
    return trace


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works, repeats=15):
    """Each one's median time, taken in turns so that a busy spell slows them all alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def peak_bytes(work):
    """The most that Python and numpy held at once, beyond what they held before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@contextlib.contextmanager
def blas_threads(threads):
    with tl.limit_threads(threads) as holds:
        if not holds:
            print("The limit on BLAS's threads does not hold here")
        yield


def thread_counts():
    """One BLAS thread, and then all of them."""
    most = [pool["num_threads"] for pool in threadpool_info()] or [os.cpu_count()]
    for threads in sorted({1, *most}):
        print(f"BLAS threads: {threads}")
        with blas_threads(threads):
            yield threads


def against(ours, theirs):
    return f"{1e3 * ours:.1f} ms against {1e3 * theirs:.1f}"


def row(label, figure, unit, most=None, remark="", least=None):
    """One figure, beside its target."""
    target = f"≤ {most:g}" if most else f"≥ {least:g}" if least else ""
    missed = (most and figure > most) or (least and figure < least)
    print(f"  {label:44}{figure:8.2f}{unit:4}{target:8}{'MISSED' if missed else '':8}{remark}")


def header():
    print(f"Measured with Python {platform.python_version()} and numpy {np.__version__}")
