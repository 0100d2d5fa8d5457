import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from support import EXECUTORS, NUMERIC, counts, numbers

import tilelab as tl

OPERATIONS = [(tl.add, np.add), (tl.subtract, np.subtract), (tl.multiply, np.multiply)]


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0, max_side=5),
    st.data(),
    st.sampled_from(OPERATIONS),
    st.sampled_from(NUMERIC),
)
def test_matches_numpy_under_every_executor(shapes, data, operation, dtype):
    ours, numpys = operation
    a, b = (numbers(shape, dtype, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    tile = data.draw(st.none() | st.tuples(*[st.integers(1, 6)] * len(shapes.result_shape)))
    expected, traces = numpys(a, b), []
    for executor in EXECUTORS:
        with tl.record(executor=executor) as trace:
            result = ours(a, b, tile=tile)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        if executor != "count":
            np.testing.assert_array_equal(result, expected)
        assert (trace.useful_flops, trace.fallbacks) == (expected.size, [])
        traces.append(counts(trace))
    assert traces[0] == traces[1] == traces[2]


def test_scalars():
    x = numbers((3, 5), "float16")
    for result, expected in [
        (tl.subtract(2, x, tile=(2, 2)), 2 - x),
        (tl.scale(x, np.float64(0.5)), x / 2),
        (tl.relu(x, tile=(2, 4)), np.maximum(x, 0)),
        (tl.add(np.array([100], "int8"), np.int64(100)), np.array([200])),
        (tl.add(np.int8(100), np.int64(100)), np.array(200)),
        (tl.add(x, np.array(1e5)), x + np.array(1e5)),
        (tl.elementwise(tl.sigmoid, np.array([200], "uint8")), np.array([1.0])),
        (tl.add(2, 0.5), np.array(2.5)),
        (tl.add(2, np.float32(0.5)), np.array(2.5, "float32")),
    ]:
        np.testing.assert_array_equal(result, expected, strict=True)


def test_a_broadcast_row_is_read_once_per_row_of_tiles():
    with tl.record() as trace:
        tl.add(np.ones((6, 8), "int8"), np.ones(8, "int8"), tile=(2, 4))
    assert trace.bytes_read == 48 + 3 * 8


def test_ones_own_function_is_one_launch():
    x, y = numbers((5, 7)), numbers((7,), seed=1)
    with tl.record() as trace:
        result = tl.elementwise(lambda x, y, z: x * y > z, x, y, 1, tile=(2, 3))
    np.testing.assert_array_equal(result, x * y > 1, strict=True)
    assert (len(trace.launches), trace.bytes_written) == (1, 35)


X = np.ones((4, 6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tl.add(X, X.T), r"broadcast, got \(4, 6\) and \(6, 4\)"),
        (lambda: tl.add(X, X, tile=(2,)), r"needs 2 sides, got \(2,\)"),
        (lambda: tl.add(X, X, tile=(2, -1)), "1 or more"),
        (lambda: tl.add(X, "3"), "operand 2 must be an array of numbers, got '3'"),
        (lambda: tl.relu(np.ones((1,) * 5)), "0 to 4 axes"),
        (lambda: tl.scale(X, X), "factor must be a number"),
        (lambda: tl.elementwise(X, X), "needs a function"),
        (lambda: tl.elementwise(lambda x: 1, X), "must return a tile, got 1"),
        (lambda: tl.elementwise(lambda x: x.sum(), X), r"a tile of shape \(4, 6\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tl.TileError, match=message):
        call()
