"""Sectors, sweeps and queues, against lists of every address."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXECUTORS, LAYOUTS, grid_for, ids, in_kernel, numbers, shape_and_tile

import tilelab as tl
from tilelab.trace import regions, sectors, sweeps
from tilelab.trace.ops import READS
from tilelab.trace.queues import longest_queue
from tilelab.trace.sectors import in_tiles, sector_bytes


def addresses(x):
    """Of each element, from the array's lowest."""
    found = sum(at * stride for at, stride in zip(np.indices(x.shape), x.strides, strict=True))
    return found - found.min()


def by_listing(x, tile, sector):
    boxes = itertools.product(
        *([slice(at, at + t) for at in range(0, n, t)] for n, t in zip(x.shape, tile, strict=True))
    )
    return sector * sum(len(np.unique(addresses(x)[box] // sector)) for box in boxes)


@settings(max_examples=150)
@given(
    shape_and_tile(),
    st.sampled_from(["int8", "float16", "float64"]),
    st.sampled_from(LAYOUTS),
    st.sampled_from([8, 32, 128]),
    st.sampled_from(EXECUTORS),
    st.booleans(),
)
def test_the_count_is_exact(sizes, dtype, layout, sector, executor, flat):
    (shape, tile), x = sizes, numbers(sizes[0], dtype, layout)
    grid = grid_for(shape, tile)

    def body(x):
        index, rest = list(ids(1 if flat else x.ndim)), tl.program_id(0)
        if flat:
            index = [rest // np.prod(grid[at + 1 :], dtype=int) % n for at, n in enumerate(grid)]
        tl.load(x, index, tile)

    (launch,) = in_kernel(
        body, x, executor=executor, grid=int(np.prod(grid)) if flat else grid
    ).launches
    assert sector_bytes(launch, READS, sector) == [by_listing(x, tile, sector)]


@settings(max_examples=200)
@given(
    st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 70)),
    st.tuples(st.integers(1, 2), st.integers(1, 9), st.integers(1, 70)),
    st.sampled_from(["int8", "float32"]),
    st.sampled_from([1, 32, 128]),
)
def test_the_formula_is_exact(shape, tile, dtype, sector):
    x = np.zeros(shape, dtype)
    sector = max(sector, x.itemsize)
    assert in_tiles(shape, tile, x.itemsize, sector) == by_listing(x, tile, sector)


def test_a_trace_has_sector_bytes_and_its_other_counts_stay():
    x = tl.placeholder((64, 64), "float32")
    traces = {}
    for tile in (1, 64), (64, 1):
        with tl.record("count") as traces[tile]:
            tl.relu(x, tile=tile)
    assert [trace.bytes_read for trace in traces.values()] == [x.nbytes] * 2
    assert [trace.sector_bytes for trace in traces.values()] == [2 * x.nbytes, 16 * x.nbytes]


@settings(max_examples=100)
@given(
    st.tuples(st.integers(1, 5), st.integers(1, 5)),
    st.lists(st.integers(-3, 4), min_size=4, max_size=4),
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
    st.booleans(),
)
def test_a_sweep_covers_what_its_programs_do(grid, steps, tile, flat):
    """Boxes that repeat, overlap, leave gaps, go backwards and go slantwise."""
    x, seen = np.zeros((58, 58), "int8"), np.zeros((58, 58), bool)

    def corner(i, j):
        return 24 + steps[0] * i + steps[1] * j, 25 + steps[2] * i + steps[3] * j

    for i, j in np.ndindex(grid):
        top, left = corner(i, j)
        seen[top : top + tile[0], left : left + tile[1]] = True

    def body(x):
        tl.view(x, tile, corner(*(divmod(tl.program_id(0), grid[1]) if flat else ids(2))))

    trace = in_kernel(body, x, executor="count", grid=grid[0] * grid[1] if flat else grid)
    (launch,), (group,) = trace.launches, trace.groups
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regions, "MANY_PROGRAMS", 0)
        patch.setattr(sweeps, "CHUNK", 3)
        assert sweeps.sweep_of(launch, group, group.ops[0].start, tile)
        assert regions.distinct_bytes(launch, [0], READS) == seen.sum()


@pytest.mark.parametrize("rows_listed", [0, sectors.MOST_ROWS_LISTED], ids=["sampled", "listed"])
def test_a_box_that_many_programs_load_is_fetched_once(rows_listed, monkeypatch):
    monkeypatch.setattr(sectors, "MOST_ROWS_LISTED", rows_listed)

    def body(x):
        tl.load(x, (0, 2 * (tl.program_id(0) ** 2 % 4)), (64, 4))  # two strips, of half a sector

    trace = in_kernel(body, np.zeros((64, 256), "float32"), executor="count", grid=20)
    (launch,) = trace.launches
    assert sectors.in_union(launch, regions.regions(launch, [0], READS), 32) == 2 * 64 * 32


def test_uneven_steps_are_no_sweep():
    trace = in_kernel(
        lambda x: tl.load(x, tl.program_id(0) ** 2, 1), np.zeros(99), executor="count", grid=8
    )
    (launch,), (group,) = trace.launches, trace.groups
    assert sweeps.sweep_of(launch, group, group.ops[0].start, (1,)) is None


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize(
    "place",
    [lambda p: 0, lambda p: p, lambda p: p % 4, lambda p: 8 * p, lambda p: 8 * p * (p % 7 == 0)],
    ids=["one", "neighbours", "four", "apart", "skewed"],
)
def test_the_queue_is_the_busiest_sectors(executor, place):
    def body(y):
        for _ in range(3):
            tl.atomic_add(y, place(tl.program_id(0)), tl.full((1,), 1))

    (launch,) = in_kernel(body, np.zeros(512, "float32"), executor=executor, grid=64).launches
    assert longest_queue(launch, 32, 32) == 3 * max(
        Counter(place(p) // 8 for p in range(64)).values()
    )


def test_a_line_takes_a_turn_for_each_sector():
    def body(y):
        tl.atomic_add(y, tl.program_id(0) % 2, tl.full((64,), 1))

    (launch,) = in_kernel(body, np.zeros(128, "float32"), grid=10).launches
    assert longest_queue(launch, 32, 128) == 5 * 4
