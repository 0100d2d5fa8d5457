"""Under fast, a program id gives exactly what a Python int would."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ids, in_kernel

import tilelab as tl

NAMES = "add sub mul truediv floordiv mod and_ or_ xor lt le eq ne"
BINARY = [getattr(operator, name) for name in NAMES.split()] + [min, max]
leaves = st.sampled_from(
    ["i", "j", "i", "j", -3, 0, 1, 2, 7, True, 0.5, 2**40, 2**62, 10**30, np.int64(2)]
)
expressions = st.recursive(
    leaves,
    lambda inner: (
        st.tuples(st.sampled_from(BINARY), inner, inner)
        | st.tuples(
            st.sampled_from(
                [
                    operator.neg,
                    abs,
                    lambda x: ~x if isinstance(x, np.generic) else x,
                    bool,
                    int,
                    math.ceil,
                ]
            ),
            inner,
        )
        | st.tuples(
            st.sampled_from([operator.pow, operator.lshift, operator.rshift]),
            inner,
            st.sampled_from(["i", "j", -1, 3]),
        )
    ),
    max_leaves=6,
)


def evaluate(expression, i, j):
    if isinstance(expression, tuple):
        return expression[0](*(evaluate(part, i, j) for part in expression[1:]))
    return {"i": i, "j": j}.get(expression, expression)


def stored(function, executor):
    out = np.zeros((4, 3))

    def body(out):
        value = function(*ids(2))
        value = value % 1000003 if isinstance(value, int) else value
        tl.store(out, ids(2), tl.full((1, 1), value, "float64"))

    try:
        trace = in_kernel(body, out, executor=executor, grid=(4, 3))
    except (ArithmeticError, TypeError, ValueError):
        return None, None
    return out, trace


@settings(max_examples=400)
@given(expressions)
def test_any_expression(expression):
    stepped, fast = (
        stored(lambda i, j: evaluate(expression, i, j), x)[0] for x in ("step", "fast")
    )
    assert (stepped is None) == (fast is None)
    if stepped is not None:
        np.testing.assert_allclose(fast, stepped, rtol=1e-15)


@pytest.mark.parametrize(
    "function",
    [
        lambda i, j: (i == 1) + (j == 1),
        lambda i, j: divmod(i * 3 + j, 5)[1] - divmod(17, j + 1)[0],
        lambda i, j: np.int64(3) * i + np.float64(0.5) * j,
        lambda i, j: tl.where(i > j, tl.maximum(i, 2), tl.cdiv(j, 2)),
        lambda i, j: 2.0**-i + (1 << j),
        lambda i, j: isinstance(i, int) + isinstance(i / 2, float),
        lambda i, j: 1 * ~(i < np.int64(2)) + 2 * ((i < np.int64(2)) + (j < 1)),
        lambda i, j: 5 if i < 100 else 6,
    ],
)
def test_expressions_that_need_no_split(function):
    out, trace = stored(function, "fast")
    np.testing.assert_array_equal(out, stored(function, "step")[0])
    assert not trace.fallbacks


def test_ids_are_immutable():
    def function(i, j):
        i += 10
        return tl.program_id(0) + i

    assert stored(function, "fast")[0][:, 0].tolist() == [10, 12, 14, 16]


def test_overflow_gives_pythons_answer():
    out, _ = stored(lambda i, j: (i + 2) ** 40 * 2654435761, "fast")
    assert out[:, 0].tolist() == [(i + 2) ** 40 * 2654435761 % 1000003 for i in range(4)]
