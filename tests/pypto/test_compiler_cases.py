"""What the real compiler accepts, and its operation counts.

The figures are those of PyPTO 0.2.0, in SIM mode for the A2/A3 chip.
"""

import re
import warnings
from collections import Counter

import numpy as np
import pytest

import tilelab as tl
from tilelab import pypto

DTYPES = dict(fp32="float32", fp16="float16", int8="int8", int32="int32")

# dtypes, a, b, m, k, n, options | documented rules broken | chains, matmuls, loads, L1 panels
CUBE = """
fp32>fp32 2x2 2x2 32,32 64,64 64,64 | | 1 1 2 16x16:2
fp32>fp32 256x256 256x256 128,128 128,128 128,128 | | 4 8 16 128x128:16
fp32>fp32 256x256 256x256 256,256 128,128 64,64 | L0A | refused
fp32>fp32 256x256 256x256 64,64 128,128 256,256 | L0B | refused
fp16>fp32 256x256 256x256 256,256 64,64 256,256 | L0C | refused
fp16>fp16 256x256 256x256 256,256 64,64 256,256 | L0C | refused
fp32>fp32 32x32 32x32 512,512 512,512 512,512 | L0A L0B L0C L1 | 1 1 2 32x32:2
fp16>fp32 128x2048 2048x128 128,128 64,2048 128,128 | L1 | 1 32 64 2048x128:32,128x2048:32
fp16>fp32 128x1024 1024x128 128,128 64,1024 128,128 | | 1 16 2 1024x128:1,128x1024:1
fp16>fp32 1024x256 256x1024 128,1024 64,256 128,1024 | L1 | 64 256 128 256x128:64,128x256:64
fp16>fp32 512x512 512x512 128,128 64,256 256,256 | | 8 64 32 256x256:16,128x256:16
fp16>fp32 512x512 512x512 256,256 64,256 128,128 | | 8 64 32 256x128:16,256x256:16
fp16>fp32 512x512 512x512 128,128 128,512 128,128 | | 16 64 32 512x128:16,128x512:16
fp16>fp32 96x1536 1536x3072 96,96 64,1536,256 128,128 | | 24 576 168 256x128:144,96x1536:24
fp16>fp32 96x1536 1536x3072 96,96 64,256 128,128 | | 24 576 288 256x128:144,96x256:144
fp16>fp32 256x256 256x256 64,64 64,96 64,64 | l1_multiple_of_l0 | refused
fp16>fp32 256x256 256x256 128,64 64,64 64,64 | l1_multiple_of_l0 | refused
fp16>fp32 256x256 256x256 64,64 64,64 32,48 | l1_multiple_of_l0 | refused
fp16>fp32 256x256 256x256 64,64 64,128,96 64,64 | l1_multiple_of_l0 | refused
fp16>fp32 256x256 256x256 0,0 64,64 64,64 | positive | refused
fp32>fp32 32x32 32x32 32,32 8,8 32,32 | alignment | refused
fp16>fp32 48x48 48x48 32,32 32,32 24,24 | alignment | refused
int8>int32 64x64 64x64 32,32 16,16 32,32 | alignment | refused
int8>int32 64x64 64x64 32,32 32,32 16,16 | alignment | refused
int8>int32 64x64 64x64 32,32 32,32 32,32 | | 4 8 16 32x32:16
fp16>fp32 40x64 64x64 10,10 32,32 32,32 | alignment | 8 16 32 32x32:16,16x32:16
fp16>fp32 64x40 64x64 10,10 32,32 32,32 a_trans | alignment | refused
fp16>fp32 96x96 96x96 48,48 48,48 48,48 | | 4 8 16 48x48:16
fp32>fp32 70x40 40x50 32,32 16,32 32,32 | | 6 18 24 32x32:10,16x32:8,32x16:4,16x16:2
fp16>fp32 256x256 256x256 64,64 64,128 64,64 | | 16 64 64 128x64:32,64x128:32
fp16>fp32 256x256 256x256 64,128 64,128 64,128 | | 16 64 64 128x64:32,64x128:32
fp16>fp32 128x2048 2048x128 128,128 64,256 128,128 | | 1 32 16 256x128:8,128x256:8
fp16>fp32 128x2048 2048x128 128,128 64,256 128,128 enable_split_k | | 8 32 16 256x128:8,128x256:8
fp16>fp16 128x2048 2048x128 128,128 64,256 128,128 enable_split_k | split_k_dtype | refused
fp32>fp32 1x32x64 3x64x16 32,32 32,32 16,16 | | 3 6 12 32x16:6,32x32:6
fp32>fp32 2x32x64 3x64x16 32,32 32,32 16,16 | | refused
fp32>fp32 3x32x64 64x16 32,32 32,32 16,16 | | refused
fp16*fp32>fp32 32x32 32x32 32,32 32,32 32,32 | | refused
fp32>fp32 4x64x512 4x128x512 32,32 32,32 32,32 b_trans | | 32 512 1024 32x32:1024
fp32>fp32 4x64x512 4x128x512 64,64 128,128 128,128 b_trans | | 4 16 32 128x128:16,64x128:16
fp16>fp32 128x4096 4096x128 128,128 64,4096 128,128 | L1 | refused
fp16>fp32 128x2048 2048x128 128,128 64,1024 128,128 | | 1 32 4 1024x128:2,128x1024:2
"""

# operation, dtype, shape, tile | tiles in UB
VECTOR = """
add fp32 1x2x3 5x3x16 | 1x2x8:1
add fp32 8x12 4x3 | 4x8:8
add fp16 8x32 4x8 | 4x16:8
add fp32 8x32 8 | refused
add fp32 8x32 1x4x8 | 1x8:64
add fp32 8x32 4x8x16 | 4x8:8
add fp32 2x2x2x2x8 1x1x1x2x8 | refused
add fp32 8x32 0x8 | refused
add fp32 10x20 4x8 | 4x8:6,2x8:3
add fp32 256x256 64x256 | 64x256:4
add fp32 192x256 96x256 | 96x256:2
add fp32 256x256 128x256 | refused
add fp32 256x256 256x256 | refused
add fp32 8x8 1024x1024 | 8x8:1
sum fp32 8x12 4x3 | refused
add fp32 4x32x64x256 1x2x4x128 | 1x2x4x128:2048
add fp32 4x32x64x256 2x4x8x256 | 2x4x8x256:128
"""


def numbers(text):
    return tuple(map(int, re.split("[x,]", text)))


def tally(text):
    return {numbers(shape): int(n) for shape, n in (one.split(":") for one in text.split(","))}


def random(shape, dtype):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(DTYPES[dtype])


def ops(trace, wanted):
    """Each op that is wanted, once for each program that ran it."""
    groups = [group for launch in trace.launches for group in launch.groups]
    return [op for group in groups for op in group.ops if wanted(op) for _ in range(group.programs)]


@pytest.mark.parametrize("case", CUBE.strip().splitlines())
def test_cube_tiles(case):
    (kinds, a, b, m, k, n, *options), rules, expected = (x.split() for x in case.split("|"))
    *inputs, out = re.split("[*>]", kinds)
    a, b = random(numbers(a), inputs[0]), random(numbers(b), inputs[-1])
    pypto.set_cube_tile_shapes(*map(numbers, (m, k, n)), "enable_split_k" in options)
    turned = {name: name in options for name in ("a_trans", "b_trans")}
    if expected == ["refused"]:
        with pytest.raises(tl.TileError, match=f"rule {rules[0]}" if rules else "matmul"):
            pypto.matmul(a, b, DTYPES[out], **turned)
        return
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        tl.record("fast") as trace,
    ):
        c = pypto.matmul(a, b, DTYPES[out], **turned)
    assert [re.search(r"rule (\w+)", str(one.message))[1] for one in caught] == rules
    assert {one.filename for one in caught} <= {__file__}
    right = a.astype(float) @ (b.mT if turned["b_trans"] else b).astype(float)
    np.testing.assert_array_equal(c, right)
    dots = ops(trace, lambda op: op.name == "dot")
    panels = ops(trace, lambda op: op.name == "load" and op.place.space == "L1")
    chains = sum(len(op.operands) == 2 for op in dots)
    assert [chains, len(dots), len(panels)] == list(map(int, expected[:3]))
    assert Counter(op.place.shape[-2:] for op in panels) == tally(expected[3])
    assert len(ops(trace, lambda op: op.name == "add")) == (
        7 if options == ["enable_split_k"] else 0
    )


@pytest.mark.filterwarnings("ignore::tilelab.pypto.TileRuleWarning")
@pytest.mark.parametrize("case", VECTOR.strip().splitlines())
def test_vector_tiles(case):
    name, dtype, shape, tile, _, expected = case.split()
    x = random(numbers(shape), dtype)
    pypto.set_vec_tile_shapes(*numbers(tile))
    if expected == "refused":
        with pytest.raises(tl.TileError):
            pypto.add(x, x) if name == "add" else pypto.sum(x, -1)
        return
    with tl.record("fast") as trace:
        np.testing.assert_array_equal(pypto.add(x, x), 2 * x)
    adds = ops(trace, lambda op: op.name == "add")
    assert Counter(op.place.shape for op in adds) == tally(expected)
    assert trace.programs == len(adds)
