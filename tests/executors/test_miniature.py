"""The manual's miniature of `step` agrees with the real one."""

import re
import types

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, grid_for, matmul, shapes

import tilelab as tl

PAGE = {}
exec(
    "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/miniature.md").read_text("utf-8"), re.S)
    ),
    PAGE,
)


@given(shapes(3, 3), shapes(3, 3), st.sampled_from(["float16", "float32"]))
def test_the_miniature_gives_steps_values_ops_bytes_and_flops(sizes, tile, dtype):
    (m, n, k), rng = sizes, np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(dtype) for shape in [(m, k), (k, n)])
    (ours, real), grid = np.zeros((2, m, n), dtype), grid_for((m, n), tile[:2])
    same_code = types.FunctionType(matmul.__wrapped__.__code__, {"tl": PAGE["mini"]})
    ops = PAGE["launch"](same_code, grid, a, b, ours, *tile)
    with tl.record() as trace:
        matmul[grid](a, b, real, *tile)
    assert np.array_equal(ours, real)
    (group,) = trace.launches[0].groups
    assert [op.name for op in ops] == [op.name for op in group.written_ops] * trace.programs
    moved = [sum(op.nbytes for op in ops if op.name == name) for name in ("load", "store")]
    assert moved == [trace.bytes_read, trace.bytes_written]
    assert sum(op.flops for op in ops) == trace.flops
