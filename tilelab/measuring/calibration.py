"""Measuring this computer: its peak FLOP/s, and the bandwidth of each cache and of memory."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from tilelab.errors import TileError, describe
from tilelab.hardware import ROLES, Machine
from tilelab.hardware.parsing import FORMAT, machine_from
from tilelab.language.arguments import at_least_one
from tilelab.threads import UNLIMITED, keep_accelerate_on_this_thread, limit_threads

USUAL_CACHES = {"L1": 2**15, "L2": 2**19, "L3": 2**23}
MEMORY_BYTES = 2**28, 2**29  # the least and the most that stand for "too large for any cache"
BURST_BYTES = 2**27  # that a thread reads in one call, so that Python's share of the time is small
MOST_SECONDS = 600


def cache_sizes() -> tuple[dict[str, int], bool]:
    """The bytes in one of each level of data cache, and whether the operating system said so."""
    sizes = {}
    for file in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        level, kind = (file.with_name(name).read_text().strip() for name in ("level", "type"))
        if kind != "Instruction":
            sizes[f"L{level}"] = 1024 * int(file.read_text().strip().removesuffix("K"))
    if sys.platform == "darwin":
        for level, name in (("L1", "l1d"), ("L2", "l2"), ("L3", "l3")):
            said = subprocess.run(["sysctl", "-n", f"hw.{name}cachesize"], capture_output=True)
            sizes[level] = int(said.stdout.strip() or 0)
    sizes = {level: size for level, size in sorted(sizes.items()) if size}
    return sizes or USUAL_CACHES, bool(sizes)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1))


def _best_rate(work: Callable[[], object], amount: float, seconds: float) -> float:
    """Other programs only ever slow a run down, so the fastest is the truest."""
    fastest, end = np.inf, time.perf_counter() + seconds
    for _ in range(10**6):
        start = time.perf_counter()
        work()
        fastest = min(fastest, (now := time.perf_counter()) - start)
        if now + fastest > end:
            break
    return amount / fastest


def _peak(dtype: str, seconds: float) -> float:
    """Matmuls of growing size, for as long as the next one can be afforded."""
    best = 0.0
    for side in (256, 512, 1024, 2048, 4096):
        if best and 2 * side**3 / best > seconds / 6:
            break
        a, b, c = np.ones((3, side, side), dtype)
        work = lambda a=a, b=b, c=c: np.matmul(a, b, out=c)  # noqa: E731
        best = max(best, _best_rate(work, 2 * side**3, seconds / 4))
    return best


def _read_rate(nbytes: int, threads: int, seconds: float) -> float:
    """Each thread reads its own `nbytes` over and over in one numpy call, in two ways."""
    rows = [np.ones(nbytes // 4, "float32") for _ in range(threads)]
    bursts = [np.broadcast_to(x, (max(1, BURST_BYTES // nbytes), len(x))) for x in rows]
    half = len(rows[0]) // 2
    ways = (
        lambda burst: burst.view("int32").max(axis=1),
        lambda burst: np.vecdot(burst[:, :half], burst[:, -half:]),
    )
    with ThreadPoolExecutor(threads, initializer=keep_accelerate_on_this_thread) as pool:
        runs = [lambda way=way: list(pool.map(way, bursts)) for way in ways]
        return max(_best_rate(run, threads * bursts[0].nbytes, seconds / 2) for run in runs)


def measure(threads: int | None, seconds: float, tick: Callable[[float], None]) -> dict[str, Any]:
    """The contents of a machine file. `tick` is told each share of the work as it is done."""
    threads = usable_cores() if threads is None else at_least_one(threads, "threads")
    if threads > (os.cpu_count() or 1):
        raise TileError(f"this computer runs {os.cpu_count()} threads at once, and not {threads}")
    if not (isinstance(seconds, int | float) and 0 < seconds <= MOST_SECONDS):
        raise TileError(
            f"seconds must be above 0 and up to {MOST_SECONDS}, got {describe(seconds)}"
        )
    with limit_threads(threads) as limited:
        if not limited:  # the peaks will be the whole CPU's, so the other figures have to be too
            threads = usable_cores()
    caches, reported = cache_sizes()
    *private, last = caches
    # Half of a level's size fits in it safely. The threads share the last level.
    each = {level: size // 2 for level, size in caches.items()}
    each[last] = max(each[last] // threads, 2 * caches[private[-1]] if private else 4096)
    each["memory"] = int(np.clip(8 * caches[last], *MEMORY_BYTES)) // threads
    peaks, rates = {}, {}
    with limit_threads(threads):
        for dtype in ("float32", "float64"):
            peaks[dtype] = _peak(dtype, 0.3 * seconds) / 1e12
            tick(0.3)
    with limit_threads(1):
        for level, nbytes in each.items():
            rates[level] = _read_rate(nbytes, threads, 0.4 * seconds / len(each)) / 1e9
            tick(0.4 / len(each))
    how = f"measured with numpy {np.__version__} on {threads} of the CPU's threads"
    if not limited:
        how = f"measured with numpy {np.__version__} on the whole CPU, since {UNLIMITED}"
    core = private[-1] if private else last
    return {
        "format": FORMAT,
        "description": f"this computer ({platform.machine()}), {how}",
        "accuracy": "unvalidated: the rates are measured, and no time model was fitted",
        "cores": threads,
        "launch_us": 0,
        "vector_tflops": peaks["float32"],
        "matrix_tflops": dict.fromkeys(("float16", "bfloat16"), peaks["float32"]) | peaks,
        "dram": {"gb_per_s": rates["memory"], "gib": psutil.virtual_memory().total / 2**30},
        "l2": {"gb_per_s": rates[last], "mib": caches[last] / 2**20},
        "caches": {x: {"kib": size / 1024, "gb_per_s": rates[x]} for x, size in caches.items()},
        "spaces": {f"{core} cache": {"kib": caches[core] / 1024, "holds": list(ROLES)}},
        "sources": {
            "matrix_tflops": "the fastest of several matmuls; 16-bit floats are widened to float32",
            "vector_tflops": "taken to be the float32 peak",
            "dram": "the fastest of several reads; the size as the system reports",
            "l2": f"the last level of cache, {last}",
            "caches": f"sizes {'as the system reports' if reported else 'assumed'}; reads timed",
        },
    }


def calibrate(threads: int | None = None, seconds: float = 6.0) -> Machine:
    """This computer as a machine, measured for about that long. `tilelab calibrate` also saves it.

    >>> calibrate(threads=1, seconds=0.2).cores
    1
    """
    return machine_from("host", measure(threads, seconds, lambda _: None))
