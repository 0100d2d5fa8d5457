"""Taking views of a tensor, adding to each, and putting the results back together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab import pypto
from tilelab.examples.report import Options, Report

SPELLINGS: dict[str, Callable[[Any, Any, int], None]] = {
    "assemble(t, offsets, out)": lambda out, t, at: pypto.assemble(t, [0, at], out),
    "out.assemble(t, offsets)": lambda out, t, at: out.assemble(t, [0, at]),
    "out[0:, c:] = t": lambda out, t, at: out.__setitem__(np.s_[0:, at:], t),
    "out[0:8, c:c+8] = t": lambda out, t, at: out.__setitem__(np.s_[0:8, at : at + 8], t),
}


def in_each_spelling(_: Options) -> Report:
    """View, add and assemble over 8×32, in each spelling."""
    report, values = Report(), np.arange(8 * 32, dtype="float32").reshape(8, 32)
    x = pypto.from_torch(values)
    for spelling, write in SPELLINGS.items():
        out = pypto.from_torch(np.full((8, 32), 3, "float32"))
        with pypto.function("add_one", x, out):
            pypto.set_vec_tile_shapes(8, 8)
            for i in pypto.loop(4, name="columns", idx_name="i"):
                write(out, pypto.add(pypto.view(x, [8, 8], [0, 8 * i]), 1.0), 8 * i)
        report.expect(spelling, out, values + 1)
    moved, assigned = (pypto.tensor([8, 32], pypto.DT_FP32) for _ in range(2))
    moved.move(pypto.add(x, 1.0))
    assigned[:] = pypto.add(x, 1.0)
    report.expect("out.move(t)", moved, values + 1)
    report.expect("out[:] = t", assigned, values + 1)
    return report


def in_part(_: Options) -> Report:
    """The same over 24 elements, with the last 8 left untouched."""
    report, x = Report(), pypto.from_torch(np.ones(24, "float32"))
    out = pypto.tensor([24], pypto.DT_FP32)
    with pypto.function("add_one", x, out):
        pypto.set_vec_tile_shapes(8)
        for i in pypto.loop(3, name="tiles", idx_name="i"):
            if pypto.cond(i < 2):
                out[8 * i :] = pypto.add(pypto.view(x, [8], [8 * i]), 1.0)
    report.expect("out[8 * i:] = t", out, [2] * 16 + [0] * 8)
    return report
