"""The gallery under `fast`, against numpy: python benchmarks/standard_kernels.py"""

import statistics
import sys
from pathlib import Path

import numpy as np
from common import against, header, medians, row, thread_counts

import tilelab as tl

sys.path.append(str(Path(__file__).parent.parent))
from gallery import CASES


def under_fast(case):
    """A function to time, once the kernels are seen to be right."""

    def run():
        with tl.record(executor="fast"):
            case.run()

    run()
    for got, expected in zip(case.outputs, case.in_numpy(), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-2)
    return run


def main():
    for _ in thread_counts():
        ratios = []
        for name, make in CASES.items():
            case = make(large=True)
            ours, theirs = medians(under_fast(case), case.in_numpy, repeats=5)
            ratios.append(ours / theirs)
            row(name, ratios[-1], "×", 10, against(ours, theirs))
        row("geometric mean", statistics.geometric_mean(ratios), "×", 3)


if __name__ == "__main__":
    header()
    main()
