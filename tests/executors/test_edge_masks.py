"""Masks at the ragged edges of large arrays, as a Triton programmer writes them."""

import numpy as np
import pytest
from support import EXECUTORS

import tilelab as tl


@tl.kernel
def product(a, b, c, side, limit):
    i, j, along = tl.program_id(0), tl.program_id(1), tl.arange(side)
    acc = tl.zeros((side, side))
    for k in range(tl.cdiv(len(b), side)):
        inside = k * side + along < (limit or len(b))
        left = tl.load(a, (i, k), (side, side), mask=inside if limit else None)
        right = tl.load(b, (k, j), (side, side), mask=inside[:, None] if limit else None)
        acc = tl.dot(left, right, acc)
    tl.store(c, (i, j), acc)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_mask_that_hides_only_overhang_changes_no_estimate(executor):
    def figures(limit):
        a, b, c = (np.ones((150, 150), "float16") for _ in range(3))
        with tl.record(executor) as trace:
            product[3, 3](a, b, c, 64, limit)
        assert executor == "count" or (c == (limit or 150)).all()
        return trace.bytes_read, trace.sector_bytes, tl.estimate(trace, "a100").seconds

    assert figures(150) == pytest.approx(figures(None), rel=1e-9)
    assert figures(149)[0] == 2 * 3 * 150 * 149 * 2


@pytest.mark.parametrize(
    ("mask", "elements"),
    [
        (lambda i, j: True, 100_001**2),
        (lambda i, j: i * 128 + tl.arange(128)[:, None] < 99_000, 99_000 * 100_001),
        (lambda i, j: i == j, 781 * 128**2 + 33**2),
    ],
)
def test_a_masked_load_of_a_huge_ragged_array_is_counted_at_once(mask, elements):
    @tl.kernel
    def kernel(x):
        i, j = tl.program_id(0), tl.program_id(1)
        tl.load(x, (i, j), (128, 128), mask=mask(i, j))

    with tl.record("count") as trace:
        kernel[782, 782](tl.placeholder((100_001, 100_001), "int8"))
    assert (trace.bytes_read, trace.fallbacks, trace.assumptions) == (elements, [], [])
