"""The label of a time speaks of that time, and of no other."""

import dataclasses

import numpy as np
import pytest
from support import ROOT, in_kernel, matmul

import tilelab as tl
from tilelab.model.gemm import counted

CUBE, TILE = tl.Gemm(4096, 4096, 4096), (128, 128, 64)


def arrays(count, shape=(4096, 4096), dtype="float16"):
    return [tl.placeholder(shape, dtype) for _ in range(count)]


def of(launch, machine="h100"):
    with tl.record("count") as trace:
        launch()
    return tl.estimate(trace, machine)


@tl.kernel
def cumsum(x, ones, y, is_loaded):
    i, carry = tl.program_id(0), tl.zeros((128, 1))
    upper = (tl.arange(128)[:, None] <= tl.arange(128)[None, :]).astype("float16")
    upper = tl.load(ones, (0, 0), (128, 128)) if is_loaded else upper
    for j in range(32):
        sums = tl.dot(tl.load(x, (i, j), (128, 128)), upper) + carry
        tl.store(y, (i, j), sums)
        carry = sums[:, 127:]


@tl.kernel
def softmax(x, y):
    t = tl.load(x, (tl.program_id(0), 0), (1, 4096)).astype("float32")
    t = tl.exp(t - t.max())
    tl.store(y, (tl.program_id(0), 0), t / t.sum())


@tl.kernel
def column_sums(x, y):
    tl.store(y, (0, tl.program_id(0)), tl.load(x, (0, tl.program_id(0)), (4096, 16))[:1])


@tl.kernel
def fill(y):
    tl.store(y, (tl.program_id(0), 0), tl.zeros((1, 4096)))


def attention(d=128, dtype="bfloat16", tile=(128, 128), **options):
    return lambda: tl.attention(*arrays(3, (32, 2048, d), dtype), tile=tile, **options)


@pytest.mark.parametrize("machine", ["a100", "h100"])
@pytest.mark.parametrize(
    ("launch", "kind"),
    [
        (lambda: tl.matmul(*arrays(2), TILE), "matmuls in given tiles"),
        (lambda: matmul[64, 64](*arrays(3), 64, 64, 32), "matmuls in given tiles"),
        (lambda: tl.add(*arrays(2), tile=(8, 512)), "elementwise, norm and softmax"),
        (lambda: softmax[4096](*arrays(2)), "elementwise, norm and softmax"),
        (attention(), "attention kernels"),
    ],
)
def test_a_measured_kind_gives_its_own_error(launch, kind, machine):
    result = of(launch, machine)
    assert (result.label, kind in result.accuracy) == ("modelled", True)


@pytest.mark.parametrize(
    ("launch", "why"),
    [
        (lambda: cumsum[32](*arrays(3), False), "no kernel of this kind"),
        (lambda: cumsum[32](*arrays(1), *arrays(1, (128, 128)), *arrays(1), True), "of this kind"),
        (lambda: column_sums[256](*arrays(1), *arrays(1, (1, 4096))), "no kernel of this kind"),
        (lambda: tl.add(*arrays(2, (64, 64))), "bound by DRAM"),
        (lambda: tl.add(*arrays(2), tile=(1024, 1)), "waste in sectors"),
        (lambda: tl.add(*arrays(2, dtype="int32"), tile=(8, 512)), "not measured in int32"),
        (lambda: tl.matmul(*arrays(2), TILE, splits=2), "splitting K"),
        (attention(d=32), "head size is 32"),
        (attention(tile=(16, 128)), "tiles of 16×128"),
        (attention(dtype="float32", tile=(64, 64)), "not measured in float32"),
        (lambda: fill[4096](*arrays(1)), "unvalidated"),
        (lambda: (tl.matmul(*arrays(2), TILE), tl.add(*arrays(2, (8, 8)))), "unvalidated"),
    ],
)
def test_any_other_kernel_is_unvalidated_and_says_why(launch, why):
    result = of(launch)
    assert result.accuracy.startswith("unvalidated: ")
    assert (why in result.accuracy, "median" in result.accuracy) == (True, False)


@pytest.mark.parametrize(
    ("gemm", "tile", "choices", "why"),
    [
        (CUBE, (48, 48, 64), {}, "tiles of 48×48 were not measured"),
        (CUBE, (64, 64, 256), {}, "tile k is 256, and was measured from"),
        (tl.Gemm(64, 4096, 4096), (64, 64, 64), {}, "m is 64, and was measured from"),
        (dataclasses.replace(CUBE, batch=3), TILE, {}, "batch is 3"),
        (dataclasses.replace(CUBE, dtype="int8"), TILE, {}, "not measured in int8"),
        (CUBE, TILE, dict(scheduler="stream_k"), "splitting K"),
        (CUBE, TILE, dict(workers=7), "splitting K"),
        (tl.Gemm(2**17, 2**17, 2**17), TILE, {}, "would not run"),
    ],
)
def test_a_gemm_outside_the_measurements_says_where(gemm, tile, choices, why):
    result = tl.estimate(gemm, "a100", tile, **choices)
    assert (result.label, why in result.accuracy) == ("modelled, unvalidated", True)
    if gemm.m == 4096:
        assert tl.estimate(counted(result.schedule), "a100").accuracy == result.accuracy


def test_with_no_tile_the_error_is_that_of_library_calls():
    assert "a library's matmuls" in tl.estimate(tl.Gemm(16, 4096, 4096), "h100").accuracy


def test_the_error_shown_is_the_evidences():
    machine = tl.load_machine("h100")
    worse = tuple(dataclasses.replace(one, median_error=0.77) for one in machine.evidence)
    result = tl.estimate(CUBE, dataclasses.replace(machine, evidence=worse), TILE)
    assert "a median of 77% off" in result.accuracy


@pytest.mark.parametrize(
    "machine", ["b200", "rtx4090", "mi300x", "toy", ROOT / "tests/released/dfc60c8/a100.toml"]
)
def test_a_machine_with_no_evidence_is_unvalidated(machine):
    assert tl.estimate(CUBE, machine, (64, 64, 32)).label == "modelled, unvalidated"
    trace = in_kernel(lambda x: tl.store(x, 0, tl.load(x, 0, 4)), np.ones(4))
    assert "unvalidated" in tl.estimate(trace, machine).accuracy
