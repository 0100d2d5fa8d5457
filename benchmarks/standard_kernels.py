"""The gallery under `fast`, against numpy: python benchmarks/standard_kernels.py [--triton]

With --triton, each kernel's export also runs once under Triton's interpreter. That takes minutes.
"""

import os
import runpy
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import against, header, medians, row, seconds, thread_counts

import tilelab as tl
from tilelab.executors import fast

sys.path.append(str(Path(__file__).parent.parent))
from gallery import CASES


def check(case):
    for got, expected in zip(case.outputs, case.in_numpy(), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-2)


def under_fast(case):
    """A function to time, once the kernels are seen to be right."""

    def run():
        fast.kept.clear()  # so that each launch is timed as if it were the first
        with tl.record(executor="fast"):
            case.run()

    run()
    check(case)
    return run


def interpreted_seconds(case):
    """Of the launches alone, without the export."""
    import torch

    def shared(x):
        if not isinstance(x, np.ndarray):
            return x
        return torch.from_numpy(x.view("uint8")).view(getattr(torch, x.dtype.name))

    total = 0
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for kernel, grid, arguments in case.launches:
            file = Path(folder, f"{kernel.__name__}.py")
            file.write_text(tl.to_triton(kernel, *arguments, grid=grid), "utf-8")
            launch = runpy.run_path(str(file))["launch"]
            total += seconds(partial(launch, grid, *map(shared, arguments)))
    check(case)
    return total


def main(with_triton=False):
    for threads in thread_counts():
        ratios = []
        for name, make in CASES.items():
            case = make(large=True)
            ours, theirs = medians(under_fast(case), case.in_numpy, repeats=5)
            ratios.append(ours / theirs)
            remark = against(ours, theirs)
            if with_triton and threads == 1:
                remark += f"; interpreted: {interpreted_seconds(make(large=True)) / theirs:.0f}×"
            row(name, ratios[-1], "×", 10, remark)
        row("geometric mean", statistics.geometric_mean(ratios), "×", 3)


if __name__ == "__main__":
    header()
    if with_triton := "--triton" in sys.argv:
        os.environ["TRITON_INTERPRET"] = "1"  # before Triton is imported
        from tilelab.export.child import mend_interpreter

        mend_interpreter()
    main(with_triton)
