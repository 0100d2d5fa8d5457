"""Tiles compute what numpy would, in the dtypes that the language promises."""

import numpy as np
import pytest
from support import agree, in_kernel

import tilelab as tl

X = np.arange(1, 25, dtype="float32").reshape(2, 3, 4) / 8


@pytest.mark.parametrize(
    "function",
    [
        # Not ** 2, which numpy 2.0 rounds in one way for the operator and in another for np.power.
        lambda t: (2 - t) * (t + 1) / (3 / t) ** 3 + abs(-t) % 0.7 + t // 0.3,
        lambda t: (t > 1) & ~(t >= 2) | (t == 0.5) ^ (t != t),
        lambda t: np.float32(2) * np.tanh(t) + np.maximum(t, 1),
        lambda t: t[:, None, 1:, ::2],
        lambda t: t[..., -1],
        lambda t: t[1, ::-1, None],
        lambda t: t.reshape(-1, 6),
        lambda t: t.reshape((4, 6))[1:3],
        lambda t: t.sum(),
        lambda t: t.sum(axis=(0, -1), keepdims=True),
        lambda t: t.max(1) - t.min(axis=1),
        lambda t: (t * 8).astype("int8") << 1,
        lambda t: t @ t[0].reshape(4, 3),
        lambda t: sum(t),
    ],
)
def test_expressions_match_numpy(function):
    expected = np.stack([function(X), function(X * 2)])

    @tl.kernel
    def kernel(x, out):
        result = function(tl.load(x, (tl.program_id(0), 0, 0), X.shape))
        assert (result.shape, result.dtype) == (expected.shape[1:], expected.dtype)
        tl.store(out, (tl.program_id(0),) + (0,) * result.ndim, result[None])

    (_, out), _ = agree(
        kernel[2], lambda: (np.concatenate([X, X * 2]), np.zeros_like(expected)), tolerance=1e-6
    )
    np.testing.assert_allclose(out, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        *[(name, getattr(np, name)) for name in ["abs", "ceil", "cos", "exp", "exp2", "floor"]],
        *[(name, getattr(np, name)) for name in ["log", "log2", "sin", "sqrt", "tanh"]],
        ("rsqrt", lambda x: x**-0.5),
        ("sigmoid", lambda x: 0.5 + 0.5 * np.tanh(x / 2)),
    ],
)
def test_functions_on_tiles_and_numbers(name, reference):
    function = getattr(tl, name)
    np.testing.assert_allclose(tl.elementwise(function, X), reference(X), rtol=1e-5, atol=1e-7)
    assert function(2.5) == pytest.approx(reference(2.5))


def ones(dtype):
    return tl.full((2, 2), 1, dtype)


@pytest.mark.parametrize("executor", ["step", "fast"])
@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda: ones("float16") * np.float64(0.5) + tl.program_id(0), "float16"),
        (lambda: ones("bfloat16") * 0.5 / (tl.program_id(0) + 0.5), "bfloat16"),
        (lambda: tl.where(ones("bool"), ones("bfloat16"), -np.inf), "bfloat16"),
        (lambda: tl.where(ones("bool"), 0, -np.inf), "float32"),
        (lambda: tl.where(ones("bool"), 0, tl.program_id(0)), "int32"),
        (lambda: ones("int8") + tl.program_id(0), "int8"),
        (lambda: ones("int8") < 1000, "bool"),
        (lambda: ones("int8") * 0.5, "float64"),
        (lambda: ones("float16") + ones("float32"), "float32"),
        (lambda: ones("float16").sum(), "float32"),
        (lambda: ones("bool").sum(), "int32"),
        (lambda: ones("float16").max(), "float16"),
        (lambda: tl.dot(ones("float16"), ones("float16")), "float32"),
        (lambda: tl.dot(ones("bfloat16"), ones("bfloat16")), "float32"),
        (lambda: tl.dot(ones("float64"), ones("float64")), "float64"),
        (lambda: tl.dot(ones("int8"), ones("int8")), "int32"),
        (lambda: tl.dot(ones("float32"), ones("float32"), ones("bfloat16")), "bfloat16"),
    ],
)
def test_result_dtypes(make, dtype, executor):
    def body():
        tile = make()
        assert tile.dtype == dtype
        assert tile._data is None or tile._data.dtype == dtype

    assert not in_kernel(body, executor=executor, grid=2).fallbacks


def test_transpose_acts_on_the_last_two_axes():
    out = np.zeros((2, 4, 3), "float32")
    in_kernel(lambda x, out: tl.store(out, (0, 0, 0), tl.load(x, (0, 0, 0), x.shape).T), X, out)
    np.testing.assert_array_equal(out, X.swapaxes(1, 2))


def test_int8_products_do_not_wrap():
    a = np.full((2, 3000), -128, "int8")
    assert tl.matmul(a, a.T, tile=(2, 2, 2048))[0, 0] == 3000 * 128 * 128


def test_a_store_rounds_between_float_types():
    out = np.zeros(1, "float16")
    in_kernel(lambda out: tl.store(out, 0, tl.full(1, 2049.1, "float64")), out)
    assert out[0] == 2050
