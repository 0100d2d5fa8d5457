"""Limiting the threads of BLAS, the library that numpy multiplies with.

threadpoolctl does that for OpenBLAS and MKL. But numpy's wheels for macOS 14 and later use Apple's
Accelerate (see numpy 2.0.0's release notes), which threadpoolctl cannot reach. From macOS 15,
Accelerate has a switch between one thread and as many as it chooses. Each thread has its own
switch: see https://developer.apple.com/documentation/accelerate/blassetthreading(_:)
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from tilelab.language.arguments import at_least_one

ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
SINGLE_THREADED = 1  # of the enum BLAS_THREADING, in Accelerate's thread_api.h
UNLIMITED = "Apple's Accelerate chose how many threads numpy multiplied on"


def _accelerate() -> ctypes.CDLL | None:
    """Accelerate, if numpy uses it."""
    built_with = np.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"]
    return ctypes.CDLL(ACCELERATE) if built_with == "accelerate" else None


@contextmanager
def limit_threads(threads: int) -> Iterator[bool]:
    """A `with` block in which numpy multiplies on at most `threads` threads.

    It gives whether the limit holds. On a Mac it may not, and it covers only the calling thread.

    >>> import os
    >>> with limit_threads(os.cpu_count()) as holds:
    ...     print(holds, np.ones(3) @ np.ones(3))
    True 3.0
    """
    from threadpoolctl import threadpool_limits

    threads = at_least_one(threads, "threads")
    with threadpool_limits(threads), ExitStack() as leaving:
        if (accelerate := _accelerate()) is None or threads >= (os.cpu_count() or 1):
            yield True
        elif threads == 1 and hasattr(accelerate, "BLASSetThreading"):
            leaving.callback(accelerate.BLASSetThreading, accelerate.BLASGetThreading())
            yield accelerate.BLASSetThreading(SINGLE_THREADED) == 0
        else:
            yield False


def keep_accelerate_on_this_thread() -> None:
    """For a new thread, which `limit_threads(1)` does not cover on a Mac."""
    if (accelerate := _accelerate()) and hasattr(accelerate, "BLASSetThreading"):
        accelerate.BLASSetThreading(SINGLE_THREADED)
