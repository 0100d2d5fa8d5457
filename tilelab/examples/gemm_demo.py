"""The smallest matmul in explicit buffers, on the inputs of PTO-ISA's CPU demo."""

import time
from typing import Any

import numpy as np

from tilelab.dtypes import Array
from tilelab.examples.report import Options, Report
from tilelab.executors.kernel import kernel
from tilelab.executors.recording import record
from tilelab.language.buffers import move
from tilelab.language.memory import load, store
from tilelab.language.product import dot

M, K, N = 32, 16, 32
WARM_UP, REPEATS = 2, 50


def inputs() -> tuple[Array, Array]:
    a = np.arange(M * K, dtype="float32") % 13 * np.float32(0.1) - np.float32(0.5)
    b = np.arange(K * N, dtype="float32") % 7 * np.float32(0.2) - np.float32(0.3)
    return a.reshape(M, K), b.reshape(K, N)


@kernel
def repeated_product(a: Any, b: Any, c: Any, clock: list[float]) -> None:
    # Each space has its own address 0, so only the two tiles in Mat need different ones.
    left = move(load(a, (0, 0), (M, K), space="Mat", address=0), "Left", 0)
    right = move(load(b, (0, 0), (K, N), space="Mat", address=0x10000), "Right", 0)
    for _ in range(WARM_UP + REPEATS):
        product = dot(left, right, space="Acc", address=0)  # overwrites, so repeating is harmless
        clock.append(time.perf_counter())
    store(c, (0, 0), product)


def gemm_demo(options: Options) -> Report:
    """A 32×16×32 product in explicit buffers, timed and compared with a plain loop."""
    (a, b), c, clock = inputs(), np.empty((M, N), "float32"), list[float]()
    with record("step", "ascend910b"):
        repeated_product[1](a, b, c, clock)
    naive = [[sum(a[i, k] * b[k, j] for k in range(K)) for j in range(N)] for i in range(M)]
    report = Report()
    error = report.expect("against a naive loop", c, naive, within=1e-5)
    seconds, flops = (clock[-1] - clock[WARM_UP - 1]) / REPEATS, 2 * M * K * N
    gflops = flops / seconds / 1e9
    report.figures = dict(
        max_abs_diff=error, avg_ms=1e3 * seconds, matmul_flops=flops, gflops=gflops
    )
    report.lines.append(
        f"{flops:,} FLOPs in {1e3 * seconds:.3g} ms, the average of {REPEATS} after {WARM_UP} to "
        f"warm up: {gflops:.3g} GFLOP/s (measured, and mostly Python's overhead)"
    )
    if options.peak_gflops:
        report.figures |= dict(peak_gflops=options.peak_gflops, mfu=gflops / options.peak_gflops)
        report.lines.append(f"MFU {report.figures['mfu']:.3%} of {options.peak_gflops:g} GFLOP/s")
    else:
        report.lines.append("For an MFU, give this CPU's peak with --peak-gflops.")
    return report
