"""Kernels, strategies and comparisons that several test files share."""

import importlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

import tilelab as tl
from tilelab import dtypes
from tilelab.schedulers.choosing import SCHEDULERS
from tilelab.schedulers.orders import ORDERS
from tilelab.trace.events import expand

ROOT = Path(__file__).parent.parent
EXECUTORS = ("step", "fast", "count")
NUMERIC = [name for name in dtypes.NAMES if name not in ("bool", *dtypes.FLOAT8S)]
LAYOUTS = ("row-major", "column-major", "strided", "reversed")


def optional(name):
    """Import an optional library. Without it the test or its file skips, but in CI it fails."""
    return importlib.import_module(name) if os.getenv("CI") else pytest.importorskip(name)


def sweep(usually, thoroughly):
    """How far a sweep goes: the second under `--hypothesis-profile thorough`."""
    return thoroughly if settings.default is settings.get_profile("thorough") else usually


@tl.kernel
def matmul(a, b, c, tm, tn, tk):
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn), "float32")
    for k in range(tl.cdiv(a.shape[1], tk)):
        acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
    tl.store(c, (i, j), acc)


def grid_for(shape, tile):
    return tuple(map(tl.cdiv, shape, tile))


def ids(rank):
    return tuple(tl.program_id(axis) for axis in range(rank))


def shapes(min_rank=1, max_rank=4, side=7):
    return st.lists(st.integers(1, side), min_size=min_rank, max_size=max_rank).map(tuple)


@st.composite
def shape_and_tile(draw, min_rank=1, max_rank=4):
    """Mostly ragged, and sometimes with a tile larger than the array."""
    shape = draw(shapes(min_rank, max_rank))
    return shape, tuple(draw(st.integers(1, side + 2)) for side in shape)


def numbers(shape, dtype="float32", layout="row-major", seed=0):
    """Small whole numbers, on which every dtype's arithmetic is exact."""
    dtype = dtypes.resolve(dtype)
    low, high = (0, 2) if dtype.kind == "b" else (0, 4) if dtype.kind == "u" else (-3, 4)
    values = np.random.default_rng(seed).integers(low, high, shape).astype(dtype)
    if layout == "column-major":
        return np.asfortranarray(values)
    if layout == "row-major":
        return values
    step = 2 if layout == "strided" else -1
    holder = np.zeros([abs(step) * side for side in shape], dtype)
    view = holder[(slice(None, None, step),) * len(shape)]
    view[...] = values
    return view


def counts(trace):
    """Everything that a trace says, down to each event."""
    events = [expand(launch) for launch in trace.launches]
    return {
        "totals": (trace.programs, trace.flops, trace.useful_flops, trace.footprint),
        "traffic": trace.traffic,
        "hazards": [(hazard.kind, hazard.array, hazard.elements) for hazard in trace.hazards],
        "ops": [[each.ops[at] for at in each.op] for each in events],
        "regions": [(each.start.tolist(), each.stop.tolist()) for each in events],
        "pieces": [[column.tolist() for column in each.moves] for each in events],
        "assumptions": trace.assumptions,
    }


def agree(launch, make_arrays, fallbacks=False, tolerance=0.0):
    """Run `launch` under each executor, on fresh arrays. Returns step's arrays and fast's trace."""
    runs = {}
    for executor in EXECUTORS:
        arrays = make_arrays()
        with tl.record(executor=executor) as trace:
            launch(*arrays)
        runs[executor] = arrays, trace
    stepped, reference = runs["step"]
    for executor, expected in (("fast", stepped), ("count", make_arrays())):
        arrays, trace = runs[executor]
        assert counts(trace) == counts(reference), executor
        for got, want in zip(arrays, expected, strict=True):
            np.testing.assert_allclose(
                got.astype(float), want.astype(float), rtol=tolerance, atol=tolerance
            )
    if fallbacks is not None:
        assert bool(runs["fast"][1].fallbacks) == fallbacks, runs["fast"][1].fallbacks
    return stepped, runs["fast"][1]


def in_kernel(body, *arrays, executor="step", grid=1):
    """Launch `body` as a kernel, ignoring what it returns. Gives the trace."""

    def wrapper(*arguments):
        body(*arguments)

    wrapper.__wrapped__ = body  # so that arrays take the names of its parameters
    with tl.record(executor=executor) as trace:
        tl.kernel(wrapper)[grid](*arrays)
    return trace


@st.composite
def scheduling(draw):
    """The arguments that choose a scheduler and an order."""
    name = draw(st.sampled_from(list(SCHEDULERS)))
    bands = st.builds(tl.schedulers.grouped, st.integers(1, 4))
    order = draw(st.one_of(st.none(), st.sampled_from(list(ORDERS)), bands))
    splits = draw(st.integers(1, 5)) if name in ("split_k", "heuristic") else None
    return dict(scheduler=name, workers=draw(st.integers(1, 9)), splits=splits, order=order)
