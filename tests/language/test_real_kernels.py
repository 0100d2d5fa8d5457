"""The values, hazards and messages of indexed access, scans, 8-bit floats and torch's tensors."""

import math

import numpy as np
import pytest
from support import EXECUTORS, optional

import tilelab as tl
from tilelab import dtypes


def hazards(executor, body, programs=2):
    with tl.record(executor) as trace:
        tl.kernel(body)[programs](np.zeros(8, "float32"))
    return [hazard.kind for hazard in trace.hazards]


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize(
    ("body", "programs", "expected"),
    [
        (lambda y: tl.scatter(y, (2 * tl.arange(4) + tl.program_id(0),), 1), 2, []),
        (lambda y: tl.scatter(y, (tl.arange(4) + 3 * tl.program_id(0),), 1), 2, ["write-write"]),
        (lambda y: tl.scatter(y, (tl.arange(4) // 2,), 1), 1, ["write-write"]),
        (lambda y: tl.scatter_add(y, (tl.arange(4) // 2,), 1), 2, []),
        (lambda y: tl.store(y, 0, tl.zeros(8), mask=tl.arange(8) % 2 == tl.program_id(0)), 2, []),
        (lambda y: tl.store(y, 0, tl.zeros(8), mask=tl.arange(8) == 3), 2, ["write-write"]),
        (lambda y: tl.store(y, tl.program_id(0), tl.view(y, 4, 1)), 2, ["read-write"]),
        (lambda y: tl.atomic_max(y, 0, tl.zeros(8)), 2, []),
        (
            lambda y: tl.atomic_max(y, 0, tl.zeros(8)) or tl.atomic_add(y, 0, tl.zeros(8)),
            2,
            ["atomic-atomic"],
        ),
    ],
)
def test_hazards(executor, body, programs, expected):
    assert hazards(executor, body, programs) == expected


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda y: tl.gather(y, (tl.arange(9),)), "index 8 is outside axis 0 of y"),
        (lambda y: tl.gather(y, (tl.arange(2) - 1,)), "do not count back"),
        (lambda y: tl.gather(y, (tl.zeros(2),)), "must hold integers"),
        (lambda y: tl.gather(y, (tl.arange(2) < 1,)), "Give it as mask="),
        (lambda y: tl.gather(y, (0, 0)), "one index for each axis"),
        (lambda y: tl.load(y, tl.arange(2), 2), "use tl.gather"),
        (lambda y: tl.load(y, 0, 2, mask=tl.arange(2)), "a mask is a bool tile"),
        (lambda y: tl.load(y, 0, 2, mask=tl.arange(3) < 1), "does not broadcast"),
        (lambda y: tl.view(y, 2, -2), "is outside y"),
        (lambda y: tl.zeros(2).bitcast("int8"), "int8"),
        (lambda y: tl.concatenate([tl.zeros((2, 2)), tl.zeros((2, 3))], 0), r"\(2, 3\)"),
        (lambda y: tl.rand(0, tl.zeros(2)), "integer"),
        (lambda y: np.cumsum(tl.zeros(2)), r"\.cumsum"),
        (lambda y: np.sort(tl.zeros(2)), r"tl\.sort"),
        (lambda y: np.concatenate([tl.zeros(2)] * 2), r"tl\.concatenate"),
        (lambda y: np.take(y, tl.arange(2)), r"tl\.gather"),
    ],
)
def test_a_mistake_is_named(executor, body, message):
    with pytest.raises(tl.TileError, match=message):
        hazards(executor, body)


@pytest.mark.parametrize(("dtype", "error"), [("float32", 2e-7), ("float64", 1e-15)])
def test_erf(dtype, error):
    x = np.array([*np.linspace(-7, 7, 1001), np.inf, -np.inf, 1e-30], dtype)
    np.testing.assert_allclose(tl.elementwise(tl.erf, x), list(map(math.erf, x)), rtol=error)


@pytest.mark.parametrize("name", dtypes.FLOAT8S)
def test_8_bit_floats_multiply_as_floats_and_at_the_chips_rate(name):
    a = np.full((4, 8), 0.25).astype(dtypes.resolve(name))
    assert tl.matmul(a, a.T, out_dtype="float32").tolist() == [[0.5] * 4] * 4

    def seconds(dtype, machine="h100"):
        with tl.record("count") as trace:
            tl.matmul(*[tl.placeholder((8192, 8192), dtype)] * 2, tile=(128, 256, 64))
        return tl.estimate(trace, machine).seconds

    assert 1.5 < seconds("float16") / seconds(name) < 2.1
    with pytest.raises(tl.TileError, match=name):
        seconds(name, "a100")


@pytest.mark.parametrize("executor", ["step", "fast"])
@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn", "int64"])
def test_a_kernel_reads_and_writes_torch_tensors(executor, name):
    torch = optional("torch")
    x = torch.arange(6).reshape(2, 3).to(getattr(torch, name)).T
    y = torch.zeros(3, 2, dtype=x.dtype)

    @tl.kernel
    def double(x, y):
        at = tl.program_id(0), 0
        tl.store(y, at, tl.load(x, at, (2, 2)) * 2)

    with tl.record(executor):
        double[2](x, y)
    assert y.float().tolist() == [[0, 6], [2, 8], [4, 10]]
