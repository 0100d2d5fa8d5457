import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXECUTORS, LAYOUTS, NUMERIC, counts, numbers

import tilelab as tl

batches = st.sampled_from([((), ()), ((2,), ()), ((1,), (3,)), ((2, 1), (3,)), ((2, 3), (2, 3))])


@given(
    st.tuples(*[st.integers(0, 9)] * 3),
    st.tuples(*[st.integers(1, 10)] * 3),
    batches,
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from(NUMERIC),
    st.sampled_from(LAYOUTS),
)
def test_matches_numpy_under_every_executor(sizes, tile, batch, trans, dtype, layout):
    m, n, k = sizes
    a, b = numbers((*batch[0], m, k), dtype, layout), numbers((*batch[1], k, n), dtype, seed=1)
    expected = a.astype(float) @ b.astype(float)
    stored = [x.swapaxes(-1, -2) if flag else x for x, flag in zip((a, b), trans, strict=True)]
    traces = []
    for executor in EXECUTORS:
        with tl.record(executor=executor) as trace:
            c = tl.matmul(*stored, tile=tile, a_trans=trans[0], b_trans=trans[1])
        assert c.shape == expected.shape
        if executor != "count":
            np.testing.assert_array_equal(c.astype(float), expected)
        traces.append(counts(trace))
        assert trace.useful_flops == 2 * expected.size * k
        assert trace.fallbacks == []
    assert traces[0] == traces[1] == traces[2]


@pytest.mark.parametrize(
    ("dtype", "asked", "given"),
    [
        ("float16", None, "float16"),
        ("bfloat16", "float32", "float32"),
        ("int8", None, "int32"),
        ("int8", np.float32, "float32"),
    ],
)
def test_output_dtypes(dtype, asked, given):
    a = numbers((3, 3), dtype)
    assert tl.matmul(a, a, out_dtype=asked).dtype == given


def test_sums_are_kept_in_float32():
    a = np.ones((1, 4100), "float16")
    assert tl.matmul(a, a.T, tile=(1, 1, 1), out_dtype="float32") == 4100


A = np.ones((4, 6), "float32")
LONG = np.broadcast_to(np.float32(1), (4, 10**11))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tl.matmul(A, A), r"\(m, k\) and \(k, n\), got \(4, 6\) and \(4, 6\)"),
        (lambda: tl.matmul(A, A.T, b_trans=True), r"\(m, k\) and \(n, k\)"),
        (lambda: tl.matmul(A, A[0]), r"b must have 2 to 4 axes, got shape \(6,\)"),
        (lambda: tl.matmul(A, A.T.astype(float)), "got float32 and float64"),
        (lambda: tl.matmul(A, A.T, tile=(2, 2)), r"three sides, \(m, n, k\), got \(2, 2\)"),
        (lambda: tl.matmul(A, A.T, tile=(2, 0, 2)), "1 or more"),
        (lambda: tl.matmul(A, A.T, tile=(2, 2.5, 2)), "whole number, got 2.5"),
        (lambda: tl.matmul(A, A.T, out_dtype="int32"), "would lose its values"),
        (lambda: tl.matmul(A, A.T, out_dtype="half"), "unknown dtype 'half'"),
        (lambda: tl.matmul(np.ones((2, 3, 3)), np.ones((3, 3, 3))), "batch axes"),
        (lambda: tl.matmul(LONG, LONG.T), "K loop may take at most 262,144 steps"),
        (lambda: tl.matmul([[1], [1, 2]], A), "array of numbers"),
        (lambda: tl.matmul(tl.placeholder((4, 4), "float32"), A), "placeholder.*count"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tl.TileError, match=message):
        call()
